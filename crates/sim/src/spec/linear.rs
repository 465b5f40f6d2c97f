//! Integers that depend on quantified variables: a sum of multiples of them, plus an interval.
//! Any operation gives `None` if it overflows or has no useful bound.

use num_integer::Integer;
use smallvec::SmallVec;
use warpvet_ir::eval;
use warpvet_ir::spec::{IntOp, Relation};

/// The numbers from `low` to `high`, with both.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub fn new(low: i128, high: i128) -> Option<Self> {
        (low <= high).then_some(Interval { low, high })
    }

    pub fn point(value: i128) -> Self {
        Interval { low: value, high: value }
    }

    pub fn is_point(self) -> bool {
        self.low == self.high
    }

    pub fn halves(self) -> Option<(Self, Self)> {
        let middle = Integer::div_floor(&self.low.checked_add(self.high)?, &2);
        Interval::new(self.low, middle).zip(Interval::new(middle + 1, self.high))
    }

    /// The result of an operation that is monotone in each operand.
    fn corners(self, op: IntOp, other: Self) -> Option<Self> {
        let at = |a, b| eval::int_op(op, a, b);
        let all = [
            at(self.low, other.low)?,
            at(self.low, other.high)?,
            at(self.high, other.low)?,
            at(self.high, other.high)?,
        ];
        Interval::new(all.into_iter().min()?, all.into_iter().max()?)
    }
}

#[derive(Clone, Debug)]
pub struct Linear {
    rest: Interval,
    /// The multiple of each variable, outermost first.
    slopes: SmallVec<[i128; 2]>,
}

/// The numbers that a quantifier's variable stands for.
pub struct Variable {
    pub range: Interval,
    /// Its least and greatest value in terms of the outer variables, if it depends on them.
    pub limits: Option<[Linear; 2]>,
}

impl From<Interval> for Variable {
    fn from(range: Interval) -> Self {
        Variable { range, limits: None }
    }
}

impl From<Interval> for Linear {
    fn from(rest: Interval) -> Self {
        Linear { rest, slopes: SmallVec::new() }
    }
}

impl Linear {
    pub fn variable(depth: usize, range: Interval) -> Self {
        if range.is_point() {
            return range.into();
        }
        Linear {
            rest: Interval::point(0),
            slopes: (0..=depth).map(|at| (at == depth).into()).collect(),
        }
    }

    pub fn exact(&self) -> Option<i128> {
        (self.rest.is_point() && self.slopes.iter().all(|&slope| slope == 0))
            .then_some(self.rest.low)
    }

    pub fn hull(&self, bound: &[Variable]) -> Option<Interval> {
        let loose =
            self.slopes.iter().zip(bound).try_fold(self.rest, |sum, (&slope, variable)| {
                sum.corners(IntOp::Add, variable.range.corners(IntOp::Mul, Interval::point(slope))?)
            })?;
        if self.slopes.iter().zip(bound).all(|(_, variable)| variable.limits.is_none()) {
            return Some(loose);
        }
        let (low, high) = (self.extreme(bound, false)?.low, self.extreme(bound, true)?.high);
        Interval::new(low.max(loose.low), high.min(loose.high))
    }

    /// Replaces each variable, innermost first, by the limit that makes the value greatest or least.
    fn extreme(&self, bound: &[Variable], greatest: bool) -> Option<Interval> {
        let mut value = self.clone();
        while let Some(slope) = value.slopes.pop() {
            let variable = bound.get(value.slopes.len())?;
            let limit = match &variable.limits {
                Some(limits) => limits[usize::from((slope > 0) == greatest)].times(slope)?,
                None => Linear::from(variable.range).times(slope)?,
            };
            value = value.add(IntOp::Add, &limit)?;
        }
        Some(value.rest)
    }

    pub fn add(&self, op: IntOp, other: &Linear) -> Option<Linear> {
        let slope = |of: &Linear, depth| of.slopes.get(depth).copied().unwrap_or(0);
        let depths = 0..self.slopes.len().max(other.slopes.len());
        let slopes = depths.map(|depth| eval::int_op(op, slope(self, depth), slope(other, depth)));
        Some(Linear {
            rest: self.rest.corners(op, other.rest)?,
            slopes: slopes.collect::<Option<_>>()?,
        })
    }

    pub fn plus(&self, constant: i128) -> Option<Linear> {
        self.add(IntOp::Add, &Interval::point(constant).into())
    }

    pub fn times(&self, factor: i128) -> Option<Linear> {
        let slopes = self.slopes.iter().map(|slope| slope.checked_mul(factor));
        let rest = self.rest.corners(IntOp::Mul, Interval::point(factor))?;
        Some(Linear { rest, slopes: slopes.collect::<Option<_>>()? })
    }

    /// The quotient, if `divisor` is known to divide every value.
    pub fn divided_exactly(&self, divisor: i128) -> Option<Linear> {
        let divide =
            |value: i128| (value.checked_rem(divisor)? == 0).then(|| value.checked_div(divisor))?;
        let rest = Interval::point(divide(self.rest.low).filter(|_| self.rest.is_point())?);
        Some(Linear {
            rest,
            slopes: self.slopes.iter().map(|&slope| divide(slope)).collect::<Option<_>>()?,
        })
    }

    /// The sum over a range of the variable at `depth`, on which alone the value may depend.
    pub fn sum(&self, depth: usize, range: Interval) -> Option<i128> {
        let count = range.high.checked_sub(range.low)?.checked_add(1)?;
        let indices = range.low.checked_add(range.high)?.checked_mul(count)? / 2;
        let rising = indices.checked_mul(self.slopes.get(depth).copied().unwrap_or(0))?;
        rising.checked_add(self.rest.low.checked_mul(count)?).filter(|_| self.rest.is_point())
    }

    pub fn apply(&self, op: IntOp, other: &Linear, bound: &[Variable]) -> Option<Linear> {
        let interval = match (op, self.exact(), other.exact()) {
            (_, Some(a), Some(b)) => Interval::point(eval::int_op(op, a, b)?),
            (IntOp::Add | IntOp::Sub, ..) => return self.add(op, other),
            (IntOp::Mul, Some(factor), _) => return other.times(factor),
            (IntOp::Mul, _, Some(factor)) => return self.times(factor),
            (IntOp::Shl, _, Some(count)) => return self.times(eval::int_op(op, 1, count)?),
            (IntOp::Div, _, Some(divisor))
                if let Some(quotient) = self.divided_exactly(divisor) =>
            {
                return Some(quotient);
            }
            (IntOp::Rem, _, Some(divisor)) if self.divided_exactly(divisor).is_some() => {
                Interval::point(0)
            }
            _ => bounds(op, self.hull(bound)?, other.hull(bound)?)?,
        };
        Some(interval.into())
    }

    /// The truth of a comparison, if it is the same for all values.
    pub fn compare(&self, relation: Relation, other: &Linear, bound: &[Variable]) -> Option<bool> {
        let (low, high) = match self.exact().zip(other.exact()) {
            Some((a, b)) => (a.cmp(&b), a.cmp(&b)),
            None => {
                let difference = self.add(IntOp::Sub, other)?.hull(bound)?;
                (difference.low.cmp(&0), difference.high.cmp(&0))
            }
        };
        let holds = |order: std::cmp::Ordering| match relation {
            Relation::Eq => order.is_eq(),
            Relation::Ne => order.is_ne(),
            Relation::Lt => order.is_lt(),
            Relation::Le => order.is_le(),
            Relation::Gt => order.is_gt(),
            Relation::Ge => order.is_ge(),
        };
        let between = if low < high { low.max(std::cmp::Ordering::Equal) } else { low };
        (holds(low) == holds(high) && holds(low) == holds(between)).then_some(holds(low))
    }
}

fn bounds(op: IntOp, a: Interval, b: Interval) -> Option<Interval> {
    match op {
        IntOp::Div | IntOp::Rem if b.low <= 0 && 0 <= b.high => None,
        IntOp::Rem => {
            let most = b.low.checked_abs()?.max(b.high.checked_abs()?) - 1;
            Interval::new(a.low.clamp(-most, 0), a.high.clamp(0, most))
        }
        IntOp::And | IntOp::Or | IntOp::Xor if a.low < 0 || b.low < 0 => None,
        IntOp::And => Interval::new(0, a.high.min(b.high)),
        IntOp::Or | IntOp::Xor => Interval::new(0, a.high.checked_add(b.high)?),
        _ => a.corners(op, b),
    }
}
