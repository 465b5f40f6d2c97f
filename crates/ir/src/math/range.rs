//! Intervals of floats.

use crate::{Format, Rounding, Type, eval};

/// The numbers from `lo` to `hi`, infinities included, and perhaps NaN. Zero stands for both its
/// signs. With `lo > hi` it holds no number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct FloatRange {
    pub lo: f64,
    pub hi: f64,
    pub nan: bool,
}

impl FloatRange {
    pub const EMPTY: Self = Self::new(f64::INFINITY, f64::NEG_INFINITY);
    /// Everything but NaN.
    pub const NUMBERS: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);
    pub const ALL: Self = FloatRange { nan: true, ..Self::NUMBERS };

    pub const fn new(lo: f64, hi: f64) -> Self {
        FloatRange { lo, hi, nan: false }
    }

    pub fn point(value: f64) -> Self {
        match value.is_nan() {
            true => FloatRange { nan: true, ..Self::EMPTY },
            false => Self::new(value, value),
        }
    }

    pub fn finite(ty: Type) -> Self {
        Self::new(-Format::of(ty).largest, Format::of(ty).largest)
    }

    pub fn has_numbers(self) -> bool {
        self.lo <= self.hi
    }

    pub fn contains(self, value: f64) -> bool {
        if value.is_nan() { self.nan } else { self.lo <= value && value <= self.hi }
    }

    pub fn union(self, other: Self) -> Self {
        let nan = self.nan || other.nan;
        match (self.has_numbers(), other.has_numbers()) {
            (_, false) => FloatRange { nan, ..self },
            (false, _) => FloatRange { nan, ..other },
            _ => FloatRange { lo: self.lo.min(other.lo), hi: self.hi.max(other.hi), nan },
        }
    }

    pub fn intersection(self, other: Self) -> Self {
        let (lo, hi) = (self.lo.max(other.lo), self.hi.min(other.hi));
        FloatRange { lo, hi, nan: self.nan && other.nan }
    }

    /// The absolute values.
    pub fn magnitudes(self) -> Self {
        if !self.has_numbers() {
            return self;
        }
        FloatRange { lo: self.lo.max(-self.hi).max(0.0), hi: self.hi.max(-self.lo), ..self }
    }

    /// The same values of type `ty`, between ends of that type.
    pub fn tightened(self, ty: Type) -> Self {
        let rounded = |end: f64, rounding| {
            let result = eval::to_f64(ty, eval::round_to(ty, end, rounding));
            if result.is_nan() { end } else { result }
        };
        FloatRange {
            lo: rounded(self.lo, Rounding::Up),
            hi: rounded(self.hi, Rounding::Down),
            ..self
        }
    }
}
