//! NVIDIA's libdevice, by name. It is never linked, so `acosf` stays one operation.

use smallvec::smallvec;
use warpvet_ir::BinaryOp::{Add, And, Max, Min, Mul, MulHigh, Or, Shl, Shr, Sub, Xor};
use warpvet_ir::Sign::{self, Signed, Unsigned};
use warpvet_ir::math::MathFn;
use warpvet_ir::{
    Access, Builder, CastOp, Comparison, FloatMode, FloatOp, FloatRelation, Op, Rounding, Type,
    UnaryOp, Value, eval,
};

use super::generic::{self, FINITE, INFINITE, NAN};
use super::{Call, Scalars};

/// `name` is without its `__nv_`.
pub fn lift(call: &mut Call, name: &str) -> Option<Scalars> {
    let (args, b) = (call.scalars(), &mut *call.b);
    let first = args.first().map(|&first| b.ty(first));
    let ty = call.result.scalar().or(first)?;
    // The `f` that ends a single-precision name.
    let base = match first == Some(Type::F32) || ty == Type::F32 {
        true => name.strip_suffix('f').unwrap_or(name),
        false => name,
    };
    if let ("sincos" | "sincospi" | "fast_sincos", &[x, sine, cosine]) = (base, &args[..]) {
        for (dropped, to) in [("cos", sine), ("sin", cosine)] {
            let value = math(b, &base.replacen(dropped, "", 1), &[x], ty)?;
            store(b, to, value);
        }
        return Some(smallvec![]);
    }
    let value = (math(b, base, &args, ty))
        .or_else(|| rounded(b, name, &args, ty))
        .or_else(|| parts(b, base, &args, ty))
        .or_else(|| integer(b, name, &args, ty))?;
    Some(smallvec![value])
}

pub fn store(b: &mut Builder, to: Value, value: Value) {
    b.effect(Op::Store(Access::plain(b.ty(value).bytes())), &[to, value]);
}

pub fn float(b: &mut Builder, op: FloatOp, rounding: Rounding, args: &[Value]) -> Value {
    b.value(Op::Float(op, FloatMode { rounding, ..FloatMode::default() }), args, b.ty(args[0]))
}

pub fn number(b: &mut Builder, ty: Type, value: f64) -> Value {
    b.constant(ty, eval::from_f64(ty, value))
}

/// A function of C's or CUDA's math library that takes and gives numbers, by the name of its
/// double-precision form.
pub fn math(b: &mut Builder, name: &str, args: &[Value], ty: Type) -> Option<Value> {
    use Rounding::{Down, NearestAway, NearestEven, TowardZero, Up};
    let float_ty = args.iter().map(|&arg| b.ty(arg)).find(|ty| ty.is_float())?;
    if args.iter().any(|&arg| b.ty(arg) == Type::Ptr) {
        return None;
    }
    let op = match name {
        "fabs" => Ok((FloatOp::Abs, NearestEven)),
        "sqrt" => Ok((FloatOp::Sqrt, NearestEven)),
        "fmin" => Ok((FloatOp::Min, NearestEven)),
        "fmax" => Ok((FloatOp::Max, NearestEven)),
        "copysign" => Ok((FloatOp::CopySign, NearestEven)),
        "fma" => Ok((FloatOp::Fma, NearestEven)),
        "ceil" => Ok((FloatOp::Round, Up)),
        "floor" => Ok((FloatOp::Round, Down)),
        "trunc" => Ok((FloatOp::Round, TowardZero)),
        "round" => Ok((FloatOp::Round, NearestAway)),
        "rint" | "nearbyint" => Ok((FloatOp::Round, NearestEven)),
        "lrint" | "llrint" | "lround" | "llround" if ty.is_int() => {
            let rounding = if name.ends_with("rint") { NearestEven } else { NearestAway };
            return Some(b.checked_cast(CastOp::FloatToInt(Signed, rounding), args[0], ty));
        }
        "saturate" => {
            let [zero, one] = [0.0, 1.0].map(|limit| number(b, float_ty, limit));
            let raised = float(b, FloatOp::Max, NearestEven, &[args[0], zero]);
            return Some(float(b, FloatOp::Min, NearestEven, &[raised, one]));
        }
        "norm3d" | "norm4d" | "rnorm3d" | "rnorm4d" => {
            let (&last, rest) = args.split_last()?;
            let rest = rest
                .iter()
                .copied()
                .reduce(|x, y| b.value(Op::Math(MathFn::Hypot), &[x, y], ty))?;
            let outer = if name.starts_with('r') { MathFn::Rhypot } else { MathFn::Hypot };
            return Some(b.value(Op::Math(outer), &[rest, last], ty));
        }
        "scalbn" => Err(MathFn::Ldexp),
        "powi" => Err(MathFn::Pow),
        "fast_fdivide" => Err(MathFn::FastDivide),
        _ => Err(name.parse().ok()?),
    };
    if ty != float_ty || args.len() != op.map_or_else(MathFn::arity, |(op, _)| op.arity()) {
        return None;
    }
    let args: Scalars = (args.iter())
        .map(|&arg| match b.ty(arg).is_int() {
            true => b.cast(CastOp::IntToFloat(Signed, NearestEven), arg, ty),
            false => arg,
        })
        .collect();
    Some(match op {
        Ok((op, rounding)) => float(b, op, rounding, &args),
        Err(function) => b.value(Op::Math(function), &args, ty),
    })
}

/// Arithmetic and conversions whose names end in a rounding mode: `fadd_rz`, `float2int_rd`.
fn rounded(b: &mut Builder, name: &str, args: &[Value], ty: Type) -> Option<Value> {
    let (name, mode) = name.rsplit_once('_')?;
    let modes = [
        ("rn", Rounding::NearestEven),
        ("rz", Rounding::TowardZero),
        ("rd", Rounding::Down),
        ("ru", Rounding::Up),
    ];
    let rounding = modes.into_iter().find(|(suffix, _)| *suffix == mode)?.1;
    if let (Some((from, to)), &[x]) = (name.split_once('2'), args) {
        let sign = if from.starts_with('u') || to.starts_with('u') { Unsigned } else { Signed };
        let (op, result) = match (b.ty(x).is_float(), ty.is_float()) {
            _ if to == "half" => (CastOp::FloatToFloat { rounding, saturate: false }, Type::F16),
            (true, true) => (CastOp::FloatToFloat { rounding, saturate: false }, ty),
            (true, false) => (CastOp::FloatToInt(sign, rounding), ty),
            (false, _) => (CastOp::IntToFloat(sign, rounding), ty),
        };
        let value = b.cast(op, x, result);
        return Some(b.reinterpret(value, ty));
    }
    let op = match (name.get(1..)?, args) {
        ("add", [_, _]) => FloatOp::Add,
        ("sub", [_, _]) => FloatOp::Sub,
        ("mul", [_, _]) => FloatOp::Mul,
        ("div", [_, _]) => FloatOp::Div,
        ("sqrt", [_]) => FloatOp::Sqrt,
        ("ma" | "maf" | "maf_ieee", [_, _, _]) => FloatOp::Fma,
        ("rsqrt", [_]) => return math(b, "rsqrt", args, ty),
        ("rcp", &[x]) => {
            let one = number(b, ty, 1.0);
            return Some(float(b, FloatOp::Div, rounding, &[one, x]));
        }
        _ => return None,
    };
    Some(float(b, op, rounding, args))
}

/// Functions that classify a float, take it apart or put it together.
pub fn parts(b: &mut Builder, name: &str, args: &[Value], ty: Type) -> Option<Value> {
    let class = |b: &mut Builder, x, classes| {
        let holds = generic::in_classes(b, x, classes);
        b.resize(holds, ty, Unsigned)
    };
    Some(match (name, args) {
        ("isnan" | "isnand", &[x]) => class(b, x, NAN),
        ("isinf" | "isinfd", &[x]) => class(b, x, INFINITE),
        ("finite" | "isfinited", &[x]) => class(b, x, FINITE),
        ("signbit" | "signbitd", &[x]) => {
            let bits = b.reinterpret(x, Type::int(b.ty(x).bits())?);
            let sign = b.binary_const(Shr(Unsigned), bits, (b.ty(x).bits() - 1).into());
            b.resize(sign, ty, Unsigned)
        }
        ("nan", [_]) => number(b, ty, f64::NAN),
        (_, &[x]) if name.contains("_as_") && b.ty(x).bits() == ty.bits() => b.reinterpret(x, ty),
        ("half2float", &[bits]) => {
            let half = b.reinterpret(bits, Type::F16);
            b.cast(
                CastOp::FloatToFloat { rounding: Rounding::NearestEven, saturate: false },
                half,
                ty,
            )
        }
        ("double2hiint" | "double2loint", &[x]) => {
            let bits = b.reinterpret(x, Type::I64);
            let half =
                b.binary_const(Shr(Unsigned), bits, if name.contains("hi") { 32 } else { 0 });
            b.resize(half, ty, Unsigned)
        }
        ("hiloint2double", &[high, low]) => {
            let bits = join_words(b, high, low);
            b.reinterpret(bits, ty)
        }
        ("modf", &[x, whole_part]) => {
            let whole = float(b, FloatOp::Round, Rounding::TowardZero, &[x]);
            store(b, whole_part, whole);
            let (is_infinite, zero) = (generic::in_classes(b, x, INFINITE), number(b, ty, 0.0));
            let [finite, whole] = [x, whole].map(|part| b.select(is_infinite, zero, part));
            let fraction = float(b, FloatOp::Sub, Rounding::NearestEven, &[finite, whole]);
            float(b, FloatOp::CopySign, Rounding::NearestEven, &[fraction, x])
        }
        ("frexp", &[x, exponent_part]) => {
            let (is_ordinary, below) = exponent(b, x);
            let zero = b.constant(Type::I32, 0);
            let exponent = b.binary_const(Add, below, 1);
            let exponent = b.select(is_ordinary, exponent, zero);
            store(b, exponent_part, exponent);
            let scale = b.binary(Sub, zero, exponent);
            math(b, "ldexp", &[x, scale], ty)?
        }
        ("ilogb", &[x]) => {
            let (is_ordinary, exponent) = exponent(b, x);
            let is_infinite = generic::in_classes(b, x, INFINITE);
            let [least, greatest] =
                [i32::MIN, i32::MAX].map(|limit| b.constant(Type::I32, limit as u64));
            let special = b.select(is_infinite, greatest, least);
            b.select(is_ordinary, exponent, special)
        }
        ("norm" | "rnorm", &[count, vector]) => {
            let count = b.kernel.constant(count).filter(|&count| count <= 1024)?;
            let mut length = number(b, ty, 0.0);
            for index in 0..count {
                let address = b.offset(vector, (index * ty.bytes()) as i64);
                let part = b.value(Op::Load(Access::plain(ty.bytes())), &[address], ty);
                let is_last = name == "rnorm" && index + 1 == count;
                length = math(b, if is_last { "rhypot" } else { "hypot" }, &[length, part], ty)?;
            }
            length
        }
        ("remquo", &[x, y, quotient_part]) => {
            let quotient =
                b.value(Op::Opaque("the quotient of `remquo`".into()), &[x, y], Type::I32);
            store(b, quotient_part, quotient);
            math(b, "remainder", &[x, y], ty)?
        }
        _ => return None,
    })
}

/// Whether `x` is finite and not zero, and if so its exponent.
fn exponent(b: &mut Builder, x: Value) -> (Value, Value) {
    let ty = b.ty(x);
    let [zero, one] = [0.0, 1.0].map(|value| number(b, ty, value));
    let unequal = Op::FloatCompare(FloatRelation::Less | FloatRelation::Greater);
    let (is_finite, is_nonzero) =
        (generic::in_classes(b, x, FINITE), b.value(unequal, &[x, zero], Type::Bool));
    let is_ordinary = b.binary(And, is_finite, is_nonzero);
    let ordinary = b.select(is_ordinary, x, one);
    let exponent = b.value(Op::Math(MathFn::Logb), &[ordinary], ty);
    (is_ordinary, b.cast(CastOp::FloatToInt(Signed, Rounding::TowardZero), exponent, Type::I32))
}

fn join_words(b: &mut Builder, high: Value, low: Value) -> Value {
    let [high, low] = [high, low].map(|word| b.resize(word, Type::I64, Unsigned));
    let high = b.binary_const(Shl, high, 32);
    b.binary(Or, high, low)
}

pub fn integer(b: &mut Builder, name: &str, args: &[Value], ty: Type) -> Option<Value> {
    let (name, sign): (_, Sign) =
        name.strip_prefix('u').map_or((name, Signed), |name| (name, Unsigned));
    let unary = |b: &mut Builder, op, x| {
        let result = b.value(Op::Unary(op), &[x], b.ty(x));
        b.resize(result, ty, Unsigned)
    };
    if !args.iter().all(|&arg| b.ty(arg).is_int()) {
        return None;
    }
    Some(match (name.trim_start_matches("ll").trim_end_matches("ll"), args) {
        ("abs", &[x]) => generic::absolute(b, x, true),
        ("min", &[x, y]) => b.binary(Min(sign), x, y),
        ("max", &[x, y]) => b.binary(Max(sign), x, y),
        ("mulhi" | "mul64hi", &[x, y]) => b.binary(MulHigh(sign), x, y),
        ("brev", &[x]) => unary(b, UnaryOp::ReverseBits, x),
        ("clz", &[x]) => unary(b, UnaryOp::LeadingZeros, x),
        ("popc", &[x]) => unary(b, UnaryOp::CountOnes, x),
        ("ffs", &[x]) => {
            let zeros = unary(b, UnaryOp::TrailingZeros, x);
            let (position, none) = (b.binary_const(Add, zeros, 1), b.constant(ty, 0));
            let zero = b.constant(b.ty(x), 0);
            let is_zero = b.compare(Comparison::Eq, x, zero);
            b.select(is_zero, none, position)
        }
        ("mul24", &[x, y]) => {
            let [x, y] = [x, y].map(|factor| match sign {
                Unsigned => b.binary_const(And, factor, 0xff_ffff),
                Signed => {
                    let raised = b.binary_const(Shl, factor, 8);
                    b.binary_const(Shr(Signed), raised, 8)
                }
            });
            b.binary(Mul, x, y)
        }
        ("sad", &[x, y, sum]) => {
            let (larger, smaller) = (b.binary(Max(sign), x, y), b.binary(Min(sign), x, y));
            let distance = b.binary(Sub, larger, smaller);
            b.binary(Add, distance, sum)
        }
        (name @ ("hadd" | "rhadd"), &[x, y]) => {
            let differing = b.binary(Xor, x, y);
            let half = b.binary_const(Shr(sign), differing, 1);
            let (base, step) = if name == "hadd" { (And, Add) } else { (Or, Sub) };
            let base = b.binary(base, x, y);
            b.binary(step, base, half)
        }
        ("byte_perm", &[low, high, selector]) => {
            let bytes = join_words(b, high, low);
            (0..4).fold(b.constant(ty, 0), |result, index| {
                let chosen = b.binary_const(Shr(Unsigned), selector, 4 * index);
                let chosen = b.binary_const(And, chosen, 7);
                let chosen = b.resize(chosen, Type::I64, Unsigned);
                let start = b.binary_const(Mul, chosen, 8);
                let byte = b.binary(Shr(Unsigned), bytes, start);
                let byte = b.resize(byte, ty, Unsigned);
                let byte = b.binary_const(And, byte, 0xff);
                let placed = b.binary_const(Shl, byte, 8 * index);
                b.binary(Or, result, placed)
            })
        }
        _ => return None,
    })
}
