//! LLVM's intrinsics that belong to no target.

use smallvec::smallvec;
use warpvet_ir::BinaryOp::{self, Add, And, Max, Min, Mul, MulHigh, Or, Rem, Shl, Shr, Sub, Xor};
use warpvet_ir::Sign::{self, Signed, Unsigned};
use warpvet_ir::{
    Builder, CastOp, Comparison, FloatMode, FloatOp, FloatRelation, FloatRelations, Kind, Op,
    Rounding, Type, UnaryOp, Value, eval,
};

use super::opencl::control::equals;
use super::{Call, Scalars, libdevice};
use crate::lift::fail;

pub fn lift(call: &mut Call, name: &str) -> Option<Scalars> {
    let words: Vec<&str> = name.split('.').collect();
    let args = call.scalars();
    match (&words[..], &args[..]) {
        (
            ["lifetime" | "dbg" | "donothing" | "sideeffect" | "prefetch" | "stackrestore", ..],
            _,
        )
        | (
            ["experimental", "noalias", ..] | ["invariant", "end", ..] | ["var", "annotation", ..],
            _,
        ) => {}
        (["invariant", "start", ..] | ["stacksave", ..], _) => {
            return Some(smallvec![call.b.constant(Type::Ptr, 0)]);
        }
        (["expect" | "annotation" | "launder" | "strip" | "ptr" | "threadlocal", ..], _) => {
            return Some(call.args.first()?.values.clone());
        }
        (["is", "constant", ..], _) => return Some(smallvec![call.b.constant(Type::Bool, 0)]),
        (["readcyclecounter" | "readsteadycounter"], _) => {
            return Some(call.opaque(Op::Arbitrary("a clock".into())));
        }
        (["trap" | "debugtrap" | "ubsantrap"], _) => fail(call.b, warpvet_front_ptx::TRAP),
        (["assume"], &[condition]) => {
            call.b.effect(Op::Assert("the condition of `__builtin_assume`".into()), &[condition]);
        }
        (["assume"], &[_, pointer, align, ref offset @ ..]) => {
            let b = &mut *call.b;
            let address = b.reinterpret(pointer, Type::I64);
            let address = offset.iter().fold(address, |address, &offset| {
                let offset = b.resize(offset, Type::I64, Signed);
                b.binary(Sub, address, offset)
            });
            let align = b.resize(align, Type::I64, Unsigned);
            let excess = b.binary(Rem(Unsigned), address, align);
            let is_aligned = equals(b, excess, 0);
            let text = "the pointer has the alignment that `__builtin_assume_aligned` promises";
            b.effect(Op::Assert(text.into()), &[is_aligned]);
        }
        (["memcpy" | "memmove", ..], &[to, from, bytes, _]) => {
            let bytes = call.b.resize(bytes, Type::I64, Unsigned);
            let (to_align, from_align) = (call.args[0].align, call.args[1].align);
            call.b.effect(Op::Copy { to_align, from_align }, &[to, from, bytes]);
        }
        (["memset", ..], &[to, byte, bytes, _]) => {
            let bytes = call.b.resize(bytes, Type::I64, Unsigned);
            call.b.effect(Op::Fill { align: call.args[0].align }, &[to, byte, bytes]);
        }
        ([op, "with", "overflow", ..], &[a, b]) if call.args[0].ty.scalar().is_some() => {
            let (op, sign) = signed_op(op)?;
            let (result, overflowed) = overflowing(call.b, op, sign, a, b);
            return Some(smallvec![result, overflowed]);
        }
        (["vector", "reduce", op, ..], [first, rest @ ..]) => {
            call.args[0].ty.lane().scalar()?;
            let op = match *op {
                "and" => And,
                "or" => Or,
                "xor" => Xor,
                _ if call.b.ty(*first) == Type::Bool => return None,
                "add" => Add,
                "mul" => Mul,
                op => signed_op(op)?.0,
            };
            return Some(smallvec![
                rest.iter().fold(*first, |sum, &lane| call.b.binary(op, sum, lane))
            ]);
        }
        _ => return call.each_lane(|b, args, ty| lane(b, &words, args, ty)),
    }
    Some(smallvec![])
}

/// `sadd`, `umax` and so on.
fn signed_op(name: &str) -> Option<(BinaryOp, Sign)> {
    let (sign, op) = name.split_at_checked(1)?;
    let sign = [("s", Signed), ("u", Unsigned)].into_iter().find(|(letter, _)| *letter == sign)?.1;
    let ops = [("add", Add), ("sub", Sub), ("mul", Mul), ("min", Min(sign)), ("max", Max(sign))];
    Some((ops.into_iter().find(|(name, _)| *name == op)?.1, sign))
}

fn lane(b: &mut Builder, words: &[&str], args: &[Value], ty: Type) -> Option<Value> {
    let unary = |b: &mut Builder, op, x| b.value(Op::Unary(op), &[x], ty);
    Some(match (words, args) {
        (["is", "fpclass", ..], &[x, classes]) => in_classes(b, x, b.kernel.constant(classes)?),
        _ if ty == Type::Bool => return None,
        (["ctlz", ..], &[x, _]) => unary(b, UnaryOp::LeadingZeros, x),
        (["cttz", ..], &[x, _]) => unary(b, UnaryOp::TrailingZeros, x),
        (["ctpop", ..], &[x]) => unary(b, UnaryOp::CountOnes, x),
        (["bitreverse", ..], &[x]) => unary(b, UnaryOp::ReverseBits, x),
        (["bswap", ..], &[x]) => (0..ty.bytes()).fold(b.constant(ty, 0), |swapped, index| {
            let byte = b.binary_const(Shr(Unsigned), x, index * 8);
            let byte = b.binary_const(And, byte, 0xff);
            let raised = b.binary_const(Shl, swapped, 8);
            b.binary(Or, raised, byte)
        }),
        (["abs", ..], &[x, least_is_a_fault]) => {
            absolute(b, x, b.kernel.constant(least_is_a_fault) != Some(0))
        }
        ([name @ ("fshl" | "fshr"), ..], &[high, low, count]) => {
            funnel_shift(b, *name == "fshl", high, low, count)
        }
        ([op @ ("smin" | "smax" | "umin" | "umax"), ..], &[x, y]) => {
            b.binary(signed_op(op)?.0, x, y)
        }
        ([op @ ("sadd" | "ssub" | "uadd" | "usub"), "sat", ..], &[x, y]) => {
            let (op, sign) = signed_op(op)?;
            saturating(b, op, sign, x, y)
        }
        ([op @ ("scmp" | "ucmp"), ..], &[x, y]) => {
            let less = Comparison::Lt(if *op == "scmp" { Signed } else { Unsigned });
            let [above, below] = [(y, x), (x, y)].map(|(low, high)| {
                let holds = b.compare(less, low, high);
                b.resize(holds, ty, Unsigned)
            });
            b.binary(Sub, above, below)
        }
        ([op @ ("fptosi" | "fptoui"), "sat", ..], &[x]) => {
            let sign = if *op == "fptosi" { Signed } else { Unsigned };
            float_to_saturated(b, x, ty, sign, Rounding::TowardZero)
        }
        (["ptrmask", ..], &[pointer, mask]) => {
            let address = b.reinterpret(pointer, Type::I64);
            let masked = b.binary(And, address, mask);
            b.reinterpret(masked, Type::Ptr)
        }
        (["fmuladd", ..], _) => b.value(
            Op::Float(FloatOp::Fma, FloatMode { loose: true, ..FloatMode::default() }),
            args,
            ty,
        ),
        (["canonicalize", ..], &[x]) => x,
        ([op @ ("minimum" | "maximum"), ..], &[x, y]) => {
            let number =
                libdevice::math(b, if *op == "minimum" { "fmin" } else { "fmax" }, args, ty)?;
            let (x_is_nan, y_is_nan) = (is_nan(b, x), is_nan(b, y));
            let number = b.select(y_is_nan, y, number);
            b.select(x_is_nan, x, number)
        }
        (["minnum" | "minimumnum", ..], _) => libdevice::math(b, "fmin", args, ty)?,
        (["maxnum" | "maximumnum", ..], _) => libdevice::math(b, "fmax", args, ty)?,
        (["roundeven", ..], _) => libdevice::math(b, "rint", args, ty)?,
        ([name, ..], _) => libdevice::math(b, name, args, ty)?,
        _ => return None,
    })
}

/// Shifts `high` and `low` as one number, by `count` modulo their width. Gives the half that it
/// shifts toward.
pub fn funnel_shift(
    b: &mut Builder,
    is_left: bool,
    high: Value,
    low: Value,
    count: Value,
) -> Value {
    let ty = b.ty(high);
    let count = b.binary_const(Rem(Unsigned), count, ty.bits().into());
    let width = b.constant(ty, ty.bits().into());
    let rest = b.binary(Sub, width, count);
    let (left, right) = if is_left { (count, rest) } else { (rest, count) };
    let (high, low) = (b.binary(Shl, high, left), b.binary(Shr(Unsigned), low, right));
    b.binary(Or, high, low)
}

/// The nearest integer of type `ty`, or 0 for NaN.
pub fn float_to_saturated(
    b: &mut Builder,
    x: Value,
    ty: Type,
    sign: Sign,
    rounding: Rounding,
) -> Value {
    let is_nan = is_nan(b, x);
    let zero = b.constant(b.ty(x), 0);
    let number = b.select(is_nan, zero, x);
    b.cast(CastOp::FloatToInt(sign, rounding), number, ty)
}

pub fn is_nan(b: &mut Builder, x: Value) -> Value {
    b.value(Op::FloatCompare(FloatRelation::Unordered.into()), &[x, x], Type::Bool)
}

/// `|x|`. In C, that of the least integer overflows.
pub fn absolute(b: &mut Builder, x: Value, is_checked: bool) -> Value {
    let zero = b.constant(b.ty(x), 0);
    let negated =
        b.checked(Sub, zero, x, is_checked.then_some(Kind::IntOverflow).into_iter().collect());
    b.binary(Max(Signed), x, negated)
}

/// The wrapped result of `Add`, `Sub` or `Mul`, and whether it differs from the exact one.
pub fn overflowing(
    b: &mut Builder,
    op: BinaryOp,
    sign: Sign,
    x: Value,
    y: Value,
) -> (Value, Value) {
    let (result, ty) = (b.binary(op, x, y), b.ty(x));
    let zero = b.constant(ty, 0);
    let overflowed = match (op, sign) {
        (Mul, _) => {
            let high = b.binary(MulHigh(sign), x, y);
            let fitting = match sign {
                Signed => b.binary_const(Shr(Signed), result, (ty.bits() - 1).into()),
                Unsigned => zero,
            };
            b.compare(Comparison::Ne, high, fitting)
        }
        (Add, Unsigned) => b.compare(Comparison::Lt(Unsigned), result, x),
        (_, Unsigned) => b.compare(Comparison::Lt(Unsigned), x, y),
        (_, Signed) => {
            let fell = b.compare(Comparison::Lt(Signed), result, x);
            let (low, high) = if op == Add { (y, zero) } else { (zero, y) };
            let should_fall = b.compare(Comparison::Lt(Signed), low, high);
            b.binary(Xor, fell, should_fall)
        }
    };
    (result, overflowed)
}

/// `Add` or `Sub`, clamped to the type.
pub fn saturating(b: &mut Builder, op: BinaryOp, sign: Sign, x: Value, y: Value) -> Value {
    let ty = b.ty(x);
    let (result, overflowed) = overflowing(b, op, sign, x, y);
    let (least, greatest) = ty.limits(sign);
    let [zero, least, greatest] = [0, least, greatest].map(|limit| b.constant(ty, limit as u64));
    let limit = match (op, sign) {
        (Add, Unsigned) => greatest,
        (_, Unsigned) => least,
        (_, Signed) => {
            let is_negative = b.compare(Comparison::Lt(Signed), x, zero);
            b.select(is_negative, least, greatest)
        }
    };
    b.select(overflowed, limit, result)
}

/// The classes of `llvm.is.fpclass`.
pub const NAN: u64 = 0b11;
pub const INFINITE: u64 = 1 << 2 | 1 << 9;
pub const NORMAL: u64 = 1 << 3 | 1 << 8;
pub const FINITE: u64 = 0x3ff & !NAN & !INFINITE;

/// Whether the float `x` is in one of these classes.
pub fn in_classes(b: &mut Builder, x: Value, classes: u64) -> Value {
    let ty = b.ty(x);
    let infinity = eval::from_f64(ty, f64::INFINITY);
    let with_infinity = |b: &mut Builder, relations: FloatRelations| {
        let magnitude = b.value(Op::Float(FloatOp::Abs, FloatMode::default()), &[x], ty);
        let infinity = b.constant(ty, infinity);
        b.value(Op::FloatCompare(relations), &[magnitude, infinity], Type::Bool)
    };
    match classes {
        NAN => return is_nan(b, x),
        INFINITE => return with_infinity(b, FloatRelation::Equal.into()),
        FINITE => return with_infinity(b, FloatRelation::Less.into()),
        _ => {}
    }
    // Each class is a range of bit patterns.
    let int = Type::int(ty.bits()).unwrap_or(Type::I64);
    let (normal, sign) = (1 << infinity.trailing_zeros(), 1 << (ty.bits() - 1));
    let (quiet, last) = (infinity + normal / 2, sign - 1);
    let numbers = [(0, 0), (1, normal - 1), (normal, infinity - 1), (infinity, infinity)];
    let nans = [(infinity + 1, quiet - 1), (quiet, last)];
    let ranges = (numbers
        .into_iter()
        .zip(0..)
        .flat_map(|(range, i)| [(6 + i, 0, range), (5 - i, sign, range)]))
    .chain(nans.into_iter().zip(0..).flat_map(|(range, i)| [(i, 0, range), (i, sign, range)]));
    let bits = b.reinterpret(x, int);
    ranges.filter(|(class, ..)| classes >> class & 1 != 0).fold(
        b.constant(Type::Bool, 0),
        |found, (_, sign, (first, last))| {
            let distance = b.binary_const(Sub, bits, sign + first);
            let span = b.constant(int, last - first);
            let is_inside = b.compare(Comparison::Le(Unsigned), distance, span);
            b.binary(Or, found, is_inside)
        },
    )
}
