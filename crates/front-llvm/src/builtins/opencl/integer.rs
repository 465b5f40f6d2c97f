//! The integer functions. None of them overflows.

use warpvet_ir::BinaryOp::{Add, Max, Min, Mul, MulHigh, Or, Shl, Shr, Sub};
use warpvet_ir::Sign::{self, Signed, Unsigned};
use warpvet_ir::{Builder, Comparison, Op, Type, UnaryOp, Value};

use super::{Call, Scalars, Signature};
use crate::builtins::generic::{absolute, funnel_shift, overflowing, saturating};
use crate::builtins::libdevice;

pub fn lift(call: &mut Call, signature: &Signature) -> Option<Scalars> {
    signature.lane.filter(|ty| ty.is_int())?;
    call.each_lane(|b, args, ty| lane(b, signature.name, signature.sign, args, ty))
}

fn lane(b: &mut Builder, name: &str, sign: Sign, args: &[Value], ty: Type) -> Option<Value> {
    let as_in_cuda = |b: &mut Builder, name: &str, args: &[Value]| {
        let prefix = if sign == Unsigned { "u" } else { "" };
        libdevice::integer(b, &format!("{prefix}{name}"), args, ty)
    };
    Some(match (name, args) {
        ("min" | "max" | "hadd" | "rhadd" | "mul24" | "clz", _) => as_in_cuda(b, name, args)?,
        ("popcount", _) => as_in_cuda(b, "popc", args)?,
        ("ctz", &[x]) => b.value(Op::Unary(UnaryOp::TrailingZeros), &[x], ty),
        ("abs", &[x]) if sign == Unsigned => x,
        ("abs", &[x]) => absolute(b, x, false),
        ("abs_diff", &[x, y]) => {
            let zero = b.constant(ty, 0);
            as_in_cuda(b, "sad", &[x, y, zero])?
        }
        ("add_sat", &[x, y]) => saturating(b, Add, sign, x, y),
        ("sub_sat", &[x, y]) => saturating(b, Sub, sign, x, y),
        ("clamp", &[x, low, high]) => {
            let raised = b.binary(Max(sign), x, low);
            b.binary(Min(sign), raised, high)
        }
        ("mul_hi", &[x, y]) => b.binary(MulHigh(sign), x, y),
        ("mad_hi" | "mad24", &[x, y, addend]) => {
            let product = lane(b, &name.replace("mad", "mul"), sign, &[x, y], ty)?;
            b.binary(Add, product, addend)
        }
        ("mad_sat", &[x, y, addend]) => saturating_mad(b, sign, x, y, addend),
        ("rotate", &[x, count]) => funnel_shift(b, true, x, x, count),
        ("upsample", &[high, low]) => {
            let [high, low] = [high, low].map(|half| b.resize(half, ty, Unsigned));
            let high = b.binary_const(Shl, high, (ty.bits() / 2).into());
            b.binary(Or, high, low)
        }
        _ => return None,
    })
}

/// Works out the sum in two words, and then clamps it to one.
fn saturating_mad(b: &mut Builder, sign: Sign, x: Value, y: Value, addend: Value) -> Value {
    let ty = b.ty(x);
    let (least, greatest) = ty.limits(sign);
    let [zero, least, greatest] = [0, least, greatest].map(|limit| b.constant(ty, limit as u64));
    let extension = |b: &mut Builder, word| match sign {
        Signed => b.binary_const(Shr(Signed), word, (ty.bits() - 1).into()),
        Unsigned => zero,
    };
    let (low, high) = (b.binary(Mul, x, y), b.binary(MulHigh(sign), x, y));
    let (low, carries) = overflowing(b, Add, Unsigned, low, addend);
    let (carry, addend_high) = (b.resize(carries, ty, Unsigned), extension(b, addend));
    let high = b.binary(Add, high, carry);
    let high = b.binary(Add, high, addend_high);
    let fitting = extension(b, low);
    let fits = b.compare(Comparison::Eq, high, fitting);
    let is_negative = b.compare(Comparison::Lt(sign), high, zero);
    let limit = b.select(is_negative, least, greatest);
    b.select(fits, low, limit)
}
