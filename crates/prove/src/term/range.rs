//! Integer intervals that saturate toward infinity.

use std::ops::{Add, Mul, Neg};

use num_integer::Integer;

/// As an upper end, no bound; negated, as a lower end, no bound.
pub const INFINITY: i128 = i128::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub lo: i128,
    pub hi: i128,
}

impl Range {
    pub const ALL: Range = Range { lo: -INFINITY, hi: INFINITY };
    pub const NATURAL: Range = Range { lo: 0, hi: INFINITY };

    #[inline]
    pub fn new(lo: i128, hi: i128) -> Self {
        Range { lo: lo.max(-INFINITY), hi: hi.max(-INFINITY) }
    }

    #[inline]
    pub fn point(value: i128) -> Self {
        Range::new(value, value)
    }

    #[inline]
    pub fn as_point(self) -> Option<i128> {
        (self.lo == self.hi && self.is_finite()).then_some(self.lo)
    }

    #[inline]
    pub fn is_finite(self) -> bool {
        self.lo > -INFINITY && self.hi < INFINITY
    }

    pub fn is_empty(self) -> bool {
        self.lo > self.hi
    }

    pub fn contains(self, value: i128) -> bool {
        self.lo <= value && value <= self.hi
    }

    pub fn within(self, other: Range) -> bool {
        other.lo <= self.lo && self.hi <= other.hi
    }

    /// The number of values, saturating.
    #[inline]
    pub fn count(self) -> i128 {
        self.hi.saturating_sub(self.lo).saturating_add(1).max(0)
    }

    #[inline]
    pub fn meet(self, other: Range) -> Range {
        Range { lo: self.lo.max(other.lo), hi: self.hi.min(other.hi) }
    }

    pub fn hull(self, other: Range) -> Range {
        Range { lo: self.lo.min(other.lo), hi: self.hi.max(other.hi) }
    }

    /// The quotients, rounded down, by the positive members of `divisor`.
    pub fn div_floor(self, divisor: Range) -> Range {
        let (least, most) = (divisor.lo.max(1), divisor.hi.max(1));
        let divide =
            |end: i128, by| if end.abs() == INFINITY { end } else { Integer::div_floor(&end, &by) };
        let lo = divide(self.lo.min(INFINITY - 1), if self.lo < 0 { least } else { most });
        let hi = divide(self.hi.max(1 - INFINITY), if self.hi < 0 { most } else { least });
        // An unbounded divisor takes even the largest dividend to 0 or -1.
        if most == INFINITY { Range::new(lo.min(0), hi.max(-1)) } else { Range::new(lo, hi) }
    }
}

impl From<(i128, i128)> for Range {
    fn from((lo, hi): (i128, i128)) -> Self {
        Range::new(lo, hi)
    }
}

impl Add for Range {
    type Output = Range;

    #[inline]
    fn add(self, other: Range) -> Range {
        let lo = if self.lo.min(other.lo) == -INFINITY {
            -INFINITY
        } else {
            self.lo.saturating_add(other.lo)
        };
        let hi = if self.hi.max(other.hi) == INFINITY {
            INFINITY
        } else {
            self.hi.saturating_add(other.hi)
        };
        Range::new(lo, hi)
    }
}

impl Neg for Range {
    type Output = Range;

    fn neg(self) -> Range {
        Range { lo: -self.hi, hi: -self.lo }
    }
}

impl Mul for Range {
    type Output = Range;

    #[inline]
    fn mul(self, other: Range) -> Range {
        if self.lo >= 0 && other.lo >= 0 {
            return Range { lo: product(self.lo, other.lo), hi: product(self.hi, other.hi) };
        }
        let [a, b] = [other.lo, other.hi].map(|end| product(self.lo, end));
        let [c, d] = [other.lo, other.hi].map(|end| product(self.hi, end));
        Range::new(a.min(b).min(c).min(d), a.max(b).max(c).max(d))
    }
}

#[inline]
fn product(a: i128, b: i128) -> i128 {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => i128::from(a) * i128::from(b),
        _ => a.saturating_mul(b).max(-INFINITY),
    }
}
