//! The math and common functions. Those that C has too are CUDA's.

use std::f64::consts::PI;

use warpvet_ir::FloatOp::{self, Abs, CopySign, Div, Fma, Max, Min, Mul, Sub};
use warpvet_ir::FloatRelation::{Equal, Greater, Less};
use warpvet_ir::{BinaryOp, Builder, CastOp, FloatMode, Op, Rounding, Sign, Type, Value, eval};

use super::control::{differs, equals};
use super::relational::relates;
use super::{Call, Scalars, Signature};
use crate::builtins::generic::{INFINITE, in_classes, is_nan};
use crate::builtins::libdevice::{self, float, math, number, store};

pub fn lift(call: &mut Call, signature: &Signature) -> Option<Scalars> {
    let name = signature.name;
    // What a function gives through its pointer is a vector too.
    let second_result = match name {
        "frexp" | "remquo" | "lgamma_r" => Type::I32,
        _ => signature.lane?,
    };
    let mut offsets = (0..).step_by(second_result.bytes() as usize);
    call.each_lane(|b, args, ty| {
        let (mut args, offset) = (args.to_vec(), offsets.next()?);
        if let Some(pointer) = args.last_mut().filter(|last| b.ty(**last) == Type::Ptr) {
            *pointer = b.offset(*pointer, offset);
        }
        let approximated = name.strip_prefix("native_").or(name.strip_prefix("half_"));
        let name = approximated.unwrap_or(name);
        (approximated.and_then(|_| math(b, &format!("fast_{name}"), &args, ty)))
            .or_else(|| math(b, name, &args, ty))
            .or_else(|| common(b, name, &args, ty))
            .or_else(|| derived(b, name, &args, ty))
            .or_else(|| with_second_result(b, name, &args, ty))
    })
}

/// Arithmetic that rounds to nearest.
pub fn nearest(b: &mut Builder, op: FloatOp, args: &[Value]) -> Value {
    float(b, op, Rounding::NearestEven, args)
}

/// `x * y + z`, fused or not.
pub fn mad(b: &mut Builder, x: Value, y: Value, z: Value) -> Value {
    let mode = FloatMode { loose: true, ..FloatMode::default() };
    b.value(Op::Float(Fma, mode), &[x, y, z], b.ty(x))
}

fn with_number(b: &mut Builder, op: FloatOp, x: Value, y: f64) -> Value {
    let y = number(b, b.ty(x), y);
    nearest(b, op, &[x, y])
}

fn common(b: &mut Builder, name: &str, args: &[Value], ty: Type) -> Option<Value> {
    if !ty.is_float() {
        return None;
    }
    let [zero, one] = [0.0, 1.0].map(|value| number(b, ty, value));
    Some(match (name, args) {
        ("min", [_, _]) => nearest(b, Min, args),
        ("max", [_, _]) => nearest(b, Max, args),
        ("clamp", &[x, low, high]) => {
            let raised = nearest(b, Max, &[x, low]);
            nearest(b, Min, &[raised, high])
        }
        ("degrees", &[x]) => with_number(b, Mul, x, 180.0 / PI),
        ("radians", &[x]) => with_number(b, Mul, x, PI / 180.0),
        ("mix", &[from, to, share]) => {
            let distance = nearest(b, Sub, &[to, from]);
            mad(b, distance, share, from)
        }
        ("step", &[edge, x]) => {
            let is_below = relates(b, x, Less, edge);
            b.select(is_below, zero, one)
        }
        ("smoothstep", &[low, high, x]) => {
            let [part, whole] = [x, high].map(|end| nearest(b, Sub, &[end, low]));
            let share = nearest(b, Div, &[part, whole]);
            let t = common(b, "clamp", &[share, zero, one], ty)?;
            let [minus_two, three] = [-2.0, 3.0].map(|value| number(b, ty, value));
            let (square, falling) = (nearest(b, Mul, &[t, t]), mad(b, minus_two, t, three));
            nearest(b, Mul, &[square, falling])
        }
        ("sign", &[x]) => {
            let (is_signed, is_nan) = (relates(b, x, Less | Greater, zero), is_nan(b, x));
            let (unit, otherwise) = (nearest(b, CopySign, &[one, x]), b.select(is_nan, zero, x));
            b.select(is_signed, unit, otherwise)
        }
        _ => return None,
    })
}

/// Math functions that C lacks, or defines in another way.
fn derived(b: &mut Builder, name: &str, args: &[Value], ty: Type) -> Option<Value> {
    Some(match (name, args) {
        ("acospi" | "asinpi" | "atanpi" | "atan2pi", _) => {
            let angle = math(b, name.strip_suffix("pi")?, args, ty)?;
            with_number(b, Div, angle, PI)
        }
        ("mad", &[x, y, z]) => mad(b, x, y, z),
        ("recip", &[x]) => {
            let one = number(b, ty, 1.0);
            math(b, "fast_divide", &[one, x], ty)?
        }
        ("maxmag" | "minmag", &[x, y]) => {
            let (wins, tie) = if name == "maxmag" { (Greater, Max) } else { (Less, Min) };
            let [size_x, size_y] = [x, y].map(|value| nearest(b, Abs, &[value]));
            let (x_wins, y_wins) =
                (relates(b, size_x, wins, size_y), relates(b, size_y, wins, size_x));
            let tied = nearest(b, tie, args);
            let otherwise = b.select(y_wins, y, tied);
            b.select(x_wins, x, otherwise)
        }
        ("nan", [_]) => number(b, ty, f64::NAN),
        ("pown", &[x, power]) => {
            let size = nearest(b, Abs, &[x]);
            let size = math(b, "pow", &[size, power], ty)?;
            signed_if_odd(b, size, power, x)
        }
        ("powr", &[x, y]) => power_of_positive(b, x, y)?,
        ("rootn", &[x, degree]) => root(b, x, degree)?,
        ("ilogb", &[x]) => {
            let (exponent, is_nan) = (libdevice::parts(b, name, args, ty)?, is_nan(b, x));
            let greatest = b.constant(ty, i32::MAX as u64);
            b.select(is_nan, greatest, exponent)
        }
        _ => return None,
    })
}

fn is_odd(b: &mut Builder, n: Value) -> Value {
    let low_bit = b.binary_const(BinaryOp::And, n, 1);
    differs(b, low_bit, 0)
}

fn signed_if_odd(b: &mut Builder, size: Value, n: Value, sign: Value) -> Value {
    let (is_odd, signed) = (is_odd(b, n), nearest(b, CopySign, &[size, sign]));
    b.select(is_odd, signed, size)
}

/// NaN if `is_undefined`. An operation makes it, so that it has an `fp-invalid` check.
fn unless_undefined(b: &mut Builder, is_undefined: Value, value: Value) -> Value {
    let ty = b.ty(value);
    let [outside, inside] = [-1.0, 1.0].map(|operand| number(b, ty, operand));
    let operand = b.select(is_undefined, outside, inside);
    let nan = nearest(b, FloatOp::Sqrt, &[operand]);
    b.select(is_undefined, nan, value)
}

/// It is NaN wherever `y * log2(x)` is.
fn power_of_positive(b: &mut Builder, x: Value, y: Value) -> Option<Value> {
    let ty = b.ty(x);
    let [zero, one] = [0.0, 1.0].map(|value| number(b, ty, value));
    let size = nearest(b, Abs, &[x]);
    let mut power = math(b, "pow", &[size, y], ty)?;
    let [x_is_zero, y_is_zero, x_is_one] =
        [(x, zero), (y, zero), (x, one)].map(|(value, to)| relates(b, value, Equal, to));
    let [x_is_infinite, y_is_infinite] = [x, y].map(|value| in_classes(b, value, INFINITE));
    let mut is_undefined = relates(b, x, Less, zero);
    for (p, q) in [(x_is_zero, y_is_zero), (x_is_infinite, y_is_zero), (x_is_one, y_is_infinite)] {
        let both = b.binary(BinaryOp::And, p, q);
        is_undefined = b.binary(BinaryOp::Or, is_undefined, both);
    }
    for operand in [x, y] {
        let is_nan = is_nan(b, operand);
        power = b.select(is_nan, operand, power);
    }
    Some(unless_undefined(b, is_undefined, power))
}

fn root(b: &mut Builder, x: Value, degree: Value) -> Option<Value> {
    let ty = b.ty(x);
    let [zero, one] = [0.0, 1.0].map(|value| number(b, ty, value));
    let divisor = b.cast(CastOp::IntToFloat(Sign::Signed, Rounding::NearestEven), degree, ty);
    let (size, power) = (nearest(b, Abs, &[x]), nearest(b, Div, &[one, divisor]));
    let size = math(b, "pow", &[size, power], ty)?;
    let root = signed_if_odd(b, size, degree, x);
    let low_bit = b.binary_const(BinaryOp::And, degree, 1);
    let (is_even, is_negative) = (equals(b, low_bit, 0), relates(b, x, Less, zero));
    let (has_none, is_zeroth) =
        (b.binary(BinaryOp::And, is_even, is_negative), equals(b, degree, 0));
    let is_undefined = b.binary(BinaryOp::Or, has_none, is_zeroth);
    Some(unless_undefined(b, is_undefined, root))
}

fn with_second_result(b: &mut Builder, name: &str, args: &[Value], ty: Type) -> Option<Value> {
    let (first, second, to) = match (name, args) {
        ("modf" | "frexp" | "remquo", _) => return libdevice::parts(b, name, args, ty),
        ("sincos", &[x, to]) => (math(b, "sin", &[x], ty)?, math(b, "cos", &[x], ty)?, to),
        ("fract", &[x, to]) => (fraction(b, x)?, math(b, "floor", &[x], ty)?, to),
        ("lgamma_r", &[x, to]) => (math(b, "lgamma", &[x], ty)?, gamma_sign(b, x)?, to),
        _ => return None,
    };
    store(b, to, second);
    Some(first)
}

/// `x - floor(x)`, kept below 1.
fn fraction(b: &mut Builder, x: Value) -> Option<Value> {
    let ty = b.ty(x);
    let (is_infinite, zero) = (in_classes(b, x, INFINITE), number(b, ty, 0.0));
    let signed_zero = nearest(b, CopySign, &[zero, x]);
    let finite = b.select(is_infinite, signed_zero, x);
    let whole = math(b, "floor", &[finite], ty)?;
    let (part, below_one) =
        (nearest(b, Sub, &[finite, whole]), b.constant(ty, eval::from_f64(ty, 1.0) - 1));
    let (part, is_ordinary) =
        (nearest(b, Min, &[part, below_one]), relates(b, finite, Less | Greater, zero));
    Some(b.select(is_ordinary, part, finite))
}

/// Gamma is negative where `floor(x)` is negative and odd, and has no sign at its poles.
fn gamma_sign(b: &mut Builder, x: Value) -> Option<Value> {
    let ty = b.ty(x);
    let (whole, zero) = (math(b, "floor", &[x], ty)?, number(b, ty, 0.0));
    let half = with_number(b, Mul, whole, 0.5);
    let whole_half = math(b, "floor", &[half], ty)?;
    let (is_positive, is_pole) = (relates(b, x, Greater, zero), relates(b, x, Equal, whole));
    let is_even = relates(b, half, Equal, whole_half);
    let [plus, none, minus] = [1, 0, u64::MAX].map(|bits| b.constant(Type::I32, bits));
    let alternating = b.select(is_even, plus, minus);
    let otherwise = b.select(is_pole, none, alternating);
    Some(b.select(is_positive, plus, otherwise))
}
