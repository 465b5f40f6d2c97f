//! How far a float operation is from a fault, for a search to descend on.

use super::{from_f64, to_f64};
use crate::math::{MathFn, Poles};
use crate::{CastOp, FloatOp, Format, Kind, Op, Type};

/// How many floats lie between an execution, given as for [`float_faults`](super::float_faults),
/// and one that has a fault of `kind`. It only guides: 0 does not promise a fault.
pub fn distance(kind: Kind, op: &Op, from: Type, to: Type, operands: &[u64], result: u64) -> u64 {
    let inf = f64::INFINITY;
    let ty = if to.is_float() { to } else { from };
    let outcome = if to.is_float() { to_f64(to, result).abs() } else { 0.0 };
    match kind {
        Kind::FpOverflow => return steps(ty, outcome, Format::of(ty).largest),
        // A zero that is no fault came from a zero, and leads nowhere.
        _ if Kind::tiny().contains(kind) && outcome == 0.0 => return u64::MAX / 2,
        _ if Kind::tiny().contains(kind) => return steps(ty, outcome, 0.0),
        _ => {}
    }
    let [x, y] = [0, 1].map(|index| operands.get(index).map_or(0.0, |&bits| to_f64(from, bits)));
    let gap = |a, b| steps(from, a, b);
    let both = |to: f64| gap(x.abs(), to).saturating_add(gap(y.abs(), to));
    let is_pole = kind == Kind::FpDivByZero;
    match *op {
        Op::Cast(CastOp::FloatToInt(sign, _)) => {
            let (least, greatest) = to.limits(sign);
            gap(x, least as f64 - 1.0).min(gap(x, greatest as f64 + 1.0))
        }
        Op::Float(FloatOp::Div, _) | Op::Math(MathFn::FastDivide) if is_pole => gap(y, 0.0),
        Op::Float(FloatOp::Div, _) | Op::Math(MathFn::FastDivide) => both(0.0).min(both(inf)),
        Op::Float(FloatOp::Sqrt, _) => gap(x, 0.0),
        Op::Math(function) => match (function, function.entry().poles) {
            (MathFn::Fmod | MathFn::Remainder | MathFn::Yn, _) => gap(y, 0.0),
            (MathFn::Pow | MathFn::FastPow | MathFn::Jn, _) => gap(x, 0.0),
            (MathFn::Tgamma, _) | (_, Poles::NonPositiveIntegers) => gap(x, x.round().min(0.0)),
            (_, Poles::HalfIntegers) if is_pole => gap(x, x.floor() + 0.5),
            (_, Poles::BothZero) => both(0.0),
            (_, Poles::At(poles)) if is_pole => {
                poles.iter().map(|&pole| gap(x, pole)).min().unwrap_or(u64::MAX)
            }
            _ => {
                let domain = function.entry().domain;
                let ends = [domain.lo, domain.hi].into_iter().filter(|end| end.is_finite());
                ends.map(|end| gap(x, end)).min().unwrap_or(u64::MAX)
            }
        },
        // Sums and products are invalid only once an operand is infinite.
        _ => operands
            .iter()
            .map(|&bits| gap(to_f64(from, bits).abs(), inf))
            .min()
            .unwrap_or(u64::MAX),
    }
}

/// How many floats of type `ty` it takes to get from `a` to `b`.
pub fn steps(ty: Type, a: f64, b: f64) -> u64 {
    let rank = |value: f64| i128::from(from_f64(ty, value.abs())) * value.signum() as i128;
    match a.is_nan() {
        true => u64::MAX,
        false => u64::try_from(rank(a).abs_diff(rank(b))).unwrap_or(u64::MAX),
    }
}
