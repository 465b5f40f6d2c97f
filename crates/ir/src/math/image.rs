//! What a function can give on intervals.
//!
//! It is evaluated at the ends of its monotonic pieces, and each value is widened by the library's
//! error. The answer may be too large, never too small.

use smallvec::SmallVec;

use super::{Accuracy, FloatRange, Library, MathFn, Poles, Shape};
use crate::eval::unrounded;
use crate::{Format, Kind, Kinds, Type};

/// Where the gamma function is least, among positive operands.
const GAMMA_TURN: f64 = 1.461_632_144_968_362_3;

/// Every result that `library` may give for `operands` of type `ty`, those of faults included, and
/// every fault that they may cause.
pub fn image(
    function: MathFn,
    ty: Type,
    library: Library,
    operands: &[FloatRange],
) -> (FloatRange, Kinds) {
    let [x, y] =
        [0, 1].map(|index| operands.get(index).map_or(FloatRange::EMPTY, |x| x.tightened(ty)));
    let mut image = Image::new(function, ty, library);
    match function {
        MathFn::Pow => image.power(x, y, y.lo == y.hi && y.lo.fract() == 0.0),
        MathFn::FastPow => image.fast_power(x, y),
        MathFn::FastTan => image.fast_tangent(x),
        _ if function.arity() == 2 => image.binary(x, y),
        _ => image.unary(x),
    }
    image.finish()
}

/// As [`image`], for `pow` with an exponent that is known to be an integer.
pub fn integer_power(
    ty: Type,
    library: Library,
    x: FloatRange,
    y: FloatRange,
) -> (FloatRange, Kinds) {
    let mut image = Image::new(MathFn::Pow, ty, library);
    image.power(x.tightened(ty), y.tightened(ty), true);
    image.finish()
}

type Points = SmallVec<[f64; 16]>;

struct Image {
    function: MathFn,
    ty: Type,
    library: Library,
    format: Format,
    results: FloatRange,
    faults: Kinds,
}

impl Image {
    fn new(function: MathFn, ty: Type, library: Library) -> Self {
        let (format, results, faults) = (Format::of(ty), FloatRange::EMPTY, Kinds::empty());
        Image { function, ty, library, format, results, faults }
    }

    fn finish(mut self) -> (FloatRange, Kinds) {
        if self.results.has_numbers() && self.results.magnitudes().lo < self.format.least_normal {
            self.faults |= Kind::FpUnderflow | Kind::FpSubnormal;
            if self.results.contains(0.0) && self.function.entry().range.lo < 0.0 {
                self.faults |= Kind::FpNegativeZero;
            }
        }
        (self.results, self.faults & self.function.faults(self.ty))
    }

    /// The ends of `range` and of its finite part, zero and its neighbours, and any of `more`.
    fn points(&self, range: FloatRange, more: &[f64]) -> Points {
        let (tiniest, largest) = (self.format.tiniest(), self.format.largest);
        let fixed = [range.lo, range.hi, f64::NAN, 0.0, -0.0, tiniest, -tiniest, largest, -largest];
        let mut points = Points::new();
        for &point in fixed.iter().chain(more).filter(|&&point| range.contains(point)) {
            if points.iter().all(|known| known.to_bits() != point.to_bits()) {
                points.push(point);
            }
        }
        points
    }

    /// Includes the function's value at one point.
    fn sample(&mut self, x: f64, y: f64) {
        let exact = unrounded(self.function, self.ty, x, y);
        let last = if self.function.arity() == 1 { x } else { y };
        let is_finite = x.is_finite() && y.is_finite();
        if exact.is_nan() {
            self.results.nan = true;
            if !x.is_nan() && !y.is_nan() {
                self.faults |= Kind::FpInvalid;
            }
        } else if exact.is_infinite() && (!is_finite || self.function.entry().poles.contain(x, y)) {
            self.results = self.results.union(FloatRange::point(exact));
            if is_finite {
                self.faults |= Kind::FpDivByZero;
            }
        } else {
            self.include(last, exact);
        }
    }

    /// Includes a true value that finite operands give, the last of which is `x`.
    fn include(&mut self, x: f64, exact: f64) {
        let allowed = self.function.allowed(self.ty, self.library, x, exact);
        if allowed.magnitudes().hi.is_infinite() {
            self.faults |= Kind::FpOverflow;
        }
        self.results = self.results.union(allowed);
    }

    fn include_up_to(&mut self, x: f64, size: f64) {
        self.include(x, -size);
        self.include(x, size);
    }

    fn unary(&mut self, x: FloatRange) {
        use MathFn::*;
        let is_exponential =
            matches!(self.function, Exp | Exp2 | Exp10 | FastExp | FastExp2 | FastExp10);
        if is_exponential && x == FloatRange::point(0.0) {
            self.results = FloatRange::point(1.0);
            return;
        }
        let entry = self.function.entry();
        let mut more = Points::from_slice(&[entry.domain.lo, entry.domain.hi]);
        if let Poles::At(poles) = entry.poles {
            let inward = 1.0 - self.format.epsilon / 2.0;
            more.extend(poles.iter().flat_map(|&pole| [pole, pole * inward]));
        }
        if let Accuracy::Split { within, .. } = self.function.accuracy(self.ty, self.library) {
            more.extend([within.lo, within.lo.next_down(), within.hi, within.hi.next_up()]);
        }
        let finite = x.intersection(entry.domain).intersection(FloatRange::finite(self.ty));
        if finite.lo < finite.hi {
            self.between_ends(entry.shape, finite, &mut more);
        }
        self.points(x, &more).into_iter().for_each(|point| self.sample(point, 0.0));
    }

    /// Includes the extremes inside `x`, or adds the points at which they lie to `more`.
    fn between_ends(&mut self, shape: Shape, x: FloatRange, more: &mut Points) {
        let size = x.magnitudes().hi;
        // No float of any type is close enough to a pole to give more.
        let near_pole = 8192.0 / self.format.epsilon;
        match shape {
            Shape::Monotonic | Shape::Irregular => {}
            Shape::Wave { quarter } => match multiples(x, quarter) {
                Some(turns) => {
                    more.extend(turns.map(|turn| (turn as f64 * quarter).clamp(x.lo, x.hi)))
                }
                None => self.include_up_to(size, 1.0),
            },
            Shape::Tangent { quarter } => {
                if multiples(x, quarter).is_none_or(|mut turns| turns.any(|turn| turn % 2 != 0)) {
                    self.include_up_to(size, near_pole);
                    if self.function.entry().poles == Poles::HalfIntegers {
                        self.results = self.results.union(FloatRange::NUMBERS);
                        self.faults |= Kind::FpDivByZero;
                    }
                }
            }
            Shape::Fading { turn, peak } => {
                more.extend([-turn, turn]);
                if size > turn {
                    self.include_up_to(turn, peak);
                    self.include_up_to(size, peak);
                }
            }
            Shape::Gamma => {
                let pole = x.hi.min(-1.0).floor();
                more.extend([GAMMA_TURN, pole]);
                if x.lo >= 0.0 {
                    return;
                }
                if self.function == MathFn::Lgamma {
                    // By the reflection formula. Past `1 / epsilon` every float is a pole.
                    let mirrored = 1.0 - x.lo.max(-self.format.epsilon.recip());
                    self.include(x.lo, -unrounded(self.function, self.ty, mirrored, 0.0) - 1.0);
                    self.include(x.lo, near_pole.ln());
                } else {
                    self.include_up_to(x.lo, if x.contains(pole) { near_pole } else { 0.0 });
                }
            }
        }
    }

    fn grid(&mut self, x: FloatRange, y: FloatRange) {
        let huge = self.format.least_normal.recip();
        let more = if self.function == MathFn::FastDivide { &[-huge, huge][..] } else { &[] };
        let ys = self.points(y, more);
        for x in self.points(x, &[]) {
            ys.iter().for_each(|&y| self.sample(x, y));
        }
    }

    fn binary(&mut self, x: FloatRange, y: FloatRange) {
        // The time to evaluate a Bessel function grows with its order.
        const MAX_ORDER: f64 = 128.0;
        let is_bessel = matches!(self.function, MathFn::Jn | MathFn::Yn);
        if is_bessel && x.has_numbers() && x.hi >= 2.0 && y.has_numbers() {
            self.recurrence(x.hi, y);
        }
        let is_high = is_bessel && x.has_numbers() && x.hi > MAX_ORDER;
        self.grid(if is_high { FloatRange { lo: x.lo.min(0.0), hi: 0.0, ..x } } else { x }, y);
        if !self.results.has_numbers() {
            return;
        }
        let (dividend, divisor) = (x.magnitudes().hi, y.magnitudes().hi);
        let is_point = x.lo == x.hi && y.lo == y.hi && !is_high;
        let most = self.format.largest;
        match self.function {
            _ if is_point => {}
            MathFn::Fmod => {
                self.include(0.0, x.lo.min(0.0).max(-divisor).max(-most));
                self.include(0.0, x.hi.max(0.0).min(divisor).min(most));
            }
            MathFn::Remainder => self.include_up_to(0.0, dividend.min(divisor / 2.0).min(most)),
            // Between equal operands the step changes its direction.
            MathFn::Nextafter => {
                let common = x.intersection(y);
                self.results = self.results.union(common);
                for end in [x.lo, x.hi].into_iter().filter(|_| common.has_numbers()) {
                    [-most, most].into_iter().for_each(|toward| self.sample(end, toward));
                }
            }
            MathFn::Jn | MathFn::Yn => {
                self.include_up_to(0.0, 1.0);
                if is_high && self.function == MathFn::Yn {
                    self.include(0.0, f64::NEG_INFINITY);
                }
            }
            _ => {}
        }
    }

    /// CUDA reaches higher orders of Bessel functions in steps that divide by the operand. Near
    /// zero they overflow into NaN for `jn`, and `yn` may stop early or turn its sign.
    fn recurrence(&mut self, order: f64, operand: FloatRange) {
        if self.function == MathFn::Jn && operand.magnitudes().lo < order * 1e-13 {
            self.results.nan = true;
            self.faults |= Kind::FpInvalid;
        } else if self.function == MathFn::Yn && operand.magnitudes().lo < self.format.least_normal
        {
            self.results = self.results.union(FloatRange::NUMBERS);
        }
    }

    fn power(&mut self, x: FloatRange, y: FloatRange, is_integer: bool) {
        self.grid(x.magnitudes(), y);
        if x.contains(1.0) || x.contains(-1.0) {
            self.grid(FloatRange::point(1.0), y);
        }
        if !y.has_numbers() || !x.has_numbers() {
            self.results.nan |= y.nan && x.has_numbers() && x != FloatRange::point(1.0);
            return;
        }
        let is_even = y.lo == y.hi && y.lo % 2.0 == 0.0;
        if x.lo < 0.0 && !is_even {
            self.results = self.results.union(FloatRange::new(-self.results.hi, -self.results.lo));
        } else if x.lo == 0.0 && !is_even && y.lo < 0.0 {
            self.results.lo = f64::NEG_INFINITY;
        }
        if x.lo < 0.0 {
            self.results.nan |= !is_integer || y.nan;
            if !is_integer {
                self.faults |= Kind::FpInvalid;
            }
        }
    }

    /// The image of a function that this one is made of. Only its NaNs are faults of the whole.
    fn part(&mut self, function: MathFn, operands: &[FloatRange]) -> (FloatRange, Kinds) {
        let (results, faults) = image(function, self.ty, self.library, operands);
        self.faults |= faults & Kind::FpInvalid;
        (results, faults)
    }

    /// `exp2(y * log2(x))`.
    fn fast_power(&mut self, x: FloatRange, y: FloatRange) {
        let (logarithm, _) = self.part(MathFn::FastLog2, &[x]);
        let mut exponent = FloatRange::EMPTY;
        for a in self.points(logarithm, &[]) {
            for b in self.points(y, &[]) {
                let [low, high] =
                    [-1.0, 1.0].map(|side| a * b * (1.0 + side * self.format.epsilon));
                exponent = exponent.union(FloatRange::point(low)).union(FloatRange::point(high));
                if low.is_nan() && !a.is_nan() && !b.is_nan() {
                    self.faults |= Kind::FpInvalid;
                }
            }
        }
        let [lo, hi] = [exponent.lo, exponent.hi].map(|end| end.clamp(-4096.0, 4096.0));
        let (lo, hi) = (lo - self.format.tiniest(), hi + self.format.tiniest());
        self.results = self.part(MathFn::FastExp2, &[FloatRange { lo, hi, ..exponent }]).0;
        if self.results.hi == f64::INFINITY {
            self.faults |= Kind::FpOverflow;
            if x.contains(0.0) && y.lo < 0.0 {
                self.faults |= Kind::FpDivByZero;
            }
        }
    }

    /// `sin(x) * (1 / cos(x))`. The two are never both zero.
    fn fast_tangent(&mut self, x: FloatRange) {
        let [sine, cosine] = [MathFn::FastSin, MathFn::FastCos].map(|part| self.part(part, &[x]).0);
        let (results, faults) = image(MathFn::FastDivide, self.ty, self.library, &[sine, cosine]);
        self.results = FloatRange { nan: sine.nan, ..results };
        if !faults.is_disjoint(Kind::FpOverflow | Kind::FpDivByZero) {
            self.faults |= Kind::FpOverflow;
        }
    }
}

/// The integers `k` for which `k * step` may lie in `x`, unless they span a period or are too
/// large to tell.
fn multiples(x: FloatRange, step: f64) -> Option<std::ops::RangeInclusive<i64>> {
    let size = x.magnitudes().hi;
    let slack = size * 1e-15;
    let (first, last) = ((x.lo / step - slack).ceil(), (x.hi / step + slack).floor());
    (size < 1e6 && last - first < 4.0).then_some(first as i64..=last as i64)
}
