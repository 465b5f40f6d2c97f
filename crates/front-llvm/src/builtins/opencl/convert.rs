//! `convert_T`, with its optional saturation and rounding. Clang itself lowers `as_T`.

use warpvet_ir::BinaryOp::{Max, Min};
use warpvet_ir::{Builder, CastOp, Rounding, Sign, Type, Value};

use super::{Call, Scalars, Signature};
use crate::builtins::generic::float_to_saturated;

pub fn lift(call: &mut Call, signature: &Signature) -> Option<Scalars> {
    let (name, rounding) = split_rounding(signature.name.strip_prefix("convert_")?);
    let saturates = name.ends_with("_sat");
    let from_sign = signature.sign;
    let to_sign = if name.starts_with('u') { Sign::Unsigned } else { Sign::Signed };
    let to_float = rounding.unwrap_or(Rounding::NearestEven);
    let to_int = rounding.unwrap_or(Rounding::TowardZero);
    call.each_lane(|b, args, to| {
        let &[x] = args else { return None };
        Some(match (b.ty(x).is_float(), to.is_float()) {
            (true, true) if b.ty(x) == to => x,
            (true, true) => {
                b.cast(CastOp::FloatToFloat { rounding: to_float, saturate: false }, x, to)
            }
            (false, true) => b.cast(CastOp::IntToFloat(from_sign, to_float), x, to),
            (true, false) if saturates => float_to_saturated(b, x, to, to_sign, to_int),
            (true, false) => b.checked_cast(CastOp::FloatToInt(to_sign, to_int), x, to),
            (false, false) => {
                let x = if saturates { clamp_to(b, x, from_sign, to, to_sign) } else { x };
                b.resize(x, to, from_sign)
            }
        })
    })
}

/// Splits a suffix such as `_rtz` off a name.
pub fn split_rounding(name: &str) -> (&str, Option<Rounding>) {
    let modes = [
        ("_rte", Rounding::NearestEven),
        ("_rtz", Rounding::TowardZero),
        ("_rtp", Rounding::Up),
        ("_rtn", Rounding::Down),
    ];
    let split = |(suffix, mode)| Some((name.strip_suffix(suffix)?, Some(mode)));
    modes.into_iter().find_map(split).unwrap_or((name, None))
}

/// The nearest number to `x` that the other type can hold, still in the type of `x`.
fn clamp_to(b: &mut Builder, mut x: Value, sign: Sign, to: Type, to_sign: Sign) -> Value {
    let ((least, greatest), (low, high)) = (b.ty(x).limits(sign), to.limits(to_sign));
    if least < low {
        x = b.binary_const(Max(sign), x, low as u64);
    }
    if greatest > high {
        x = b.binary_const(Min(sign), x, high as u64);
    }
    x
}
