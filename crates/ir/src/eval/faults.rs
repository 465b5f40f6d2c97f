//! The faults of float operations.

use super::float::{integral, round_to, to_f64};
use super::{float, unrounded};
use crate::{AtomicOp, CastOp, FloatMode, FloatOp, Format, Kind, Kinds, Op, Rounding, Type};

/// The float faults that `op` has for some operands of type `from`, when its result has type `to`.
pub fn float_checks(op: &Op, from: Type, to: Type) -> Kinds {
    use Kind::*;
    let sum = FpInvalid | FpOverflow | FpSubnormal;
    match *op {
        Op::Float(FloatOp::Add | FloatOp::Sub, mode) => {
            let is_plain = !mode.flush && mode.rounding != Rounding::Down;
            if is_plain { sum } else { sum | Kind::tiny() }
        }
        Op::Atomic(AtomicOp::Add, _) if to.is_float() => sum,
        Op::Float(FloatOp::Mul | FloatOp::Fma, _) => sum | Kind::tiny(),
        Op::Float(FloatOp::Div, _) => Kind::nonfinite() | Kind::tiny(),
        Op::Float(FloatOp::Sqrt, _) => FpInvalid.into(),
        Op::Float(FloatOp::Neg | FloatOp::Round | FloatOp::CopySign, _) => FpNegativeZero.into(),
        Op::Math(function) => function.faults(from),
        Op::Cast(CastOp::FloatToInt(..)) => Conversion.into(),
        Op::Cast(CastOp::IntToFloat(sign, _)) => {
            kind_if(from.limits(sign).1 as f64 > Format::of(to).largest, FpOverflow)
        }
        Op::Cast(CastOp::FloatToFloat { saturate, .. }) => {
            let (old, new) = (Format::of(from), Format::of(to));
            kind_if(!saturate && new.largest < old.largest, FpOverflow)
                | kind_if(!saturate && to == Type::E4M3, FpInvalid)
                | kind_if(new.tiniest() > old.tiniest(), Kind::tiny())
        }
        _ => Kinds::empty(),
    }
}

/// The float faults of one execution of `op`, on `operands` of type `from`, that gave `result` of
/// type `to`. The operands of an atomic are the old value and its own, and its result is what it
/// leaves in memory.
pub fn float_faults(op: &Op, from: Type, to: Type, operands: &[u64], result: u64) -> Kinds {
    if let Op::Cast(CastOp::FloatToInt(sign, rounding)) = *op {
        let (value, (least, greatest)) = (to_f64(from, operands[0]), to.limits(sign));
        let fits = (least as f64..(greatest + 1) as f64).contains(&integral(value, rounding));
        return kind_if(!fits, Kind::Conversion);
    }
    let value = if to.is_float() { to_f64(to, result) } else { 1.0 };
    if value.is_finite() && value.abs() >= Format::of(to).least_normal {
        return Kinds::empty();
    }
    let faults = match op {
        Op::Cast(CastOp::IntToFloat(..)) => kind_if(!value.is_finite(), Kind::FpOverflow),
        _ if from.is_float() => Execution { op, from, to, operands }.faults(value),
        _ => Kinds::empty(),
    };
    faults & float_checks(op, from, to)
}

fn kind_if(holds: bool, kinds: impl Into<Kinds>) -> Kinds {
    if holds { kinds.into() } else { Kinds::empty() }
}

struct Execution<'a> {
    op: &'a Op,
    from: Type,
    to: Type,
    operands: &'a [u64],
}

impl Execution<'_> {
    fn any(&self, test: impl Fn(f64) -> bool) -> bool {
        self.operands.iter().any(|&bits| test(to_f64(self.from, bits)))
    }

    fn pair(&self) -> [f64; 2] {
        [0, 1].map(|index| self.operands.get(index).map_or(0.0, |&bits| to_f64(self.from, bits)))
    }

    /// `result` is not a normal number.
    fn faults(&self, result: f64) -> Kinds {
        let from_finite = !self.any(|x| !x.is_finite());
        // `e4m3` has NaN in place of infinity.
        let too_large = result.is_infinite() || matches!(self.op, Op::Cast(_));
        if !result.is_finite() && too_large && from_finite {
            return if self.is_at_pole() { Kind::FpDivByZero } else { Kind::FpOverflow }.into();
        }
        let is_negative_zero = |x: f64| x == 0.0 && x.is_sign_negative();
        let (old, new) = (Format::of(self.from), Format::of(self.to));
        kind_if(result.is_nan() && !self.any(f64::is_nan), Kind::FpInvalid)
            | kind_if(result == 0.0 && from_finite && self.is_nonzero(), Kind::FpUnderflow)
            | kind_if(
                new.is_subnormal(result) && !self.any(|x| old.is_subnormal(x)),
                Kind::FpSubnormal,
            )
            | kind_if(is_negative_zero(result) && !self.any(is_negative_zero), Kind::FpNegativeZero)
    }

    fn is_at_pole(&self) -> bool {
        let [x, y] = self.pair();
        match *self.op {
            Op::Float(FloatOp::Div, mode) => {
                y == 0.0 || mode.flush && Format::of(self.from).is_subnormal(y)
            }
            Op::Math(function) => function.entry().poles.contain(x, y),
            _ => false,
        }
    }

    /// Whether the exact result is other than zero.
    fn is_nonzero(&self) -> bool {
        let [x, y] = self.pair();
        if let Op::Math(function) = *self.op {
            return unrounded(function, self.from, x, y) != 0.0
                || function.entry().underflows && !self.any(|x| x == 0.0);
        }
        [Rounding::Up, Rounding::Down].into_iter().any(|rounding| {
            let mode = FloatMode { rounding, ..FloatMode::default() };
            let bits = match *self.op {
                Op::Float(op, _) => float(op, mode, self.from, self.operands),
                Op::Cast(_) => round_to(self.to, x, rounding),
                _ => 0,
            };
            to_f64(self.to, bits) != 0.0
        })
    }
}
