//! The math table. Overflow thresholds are not listed, since they follow from the values.

use std::f64::consts::{FRAC_PI_2, PI};

use super::{Accuracy, Error, FloatRange, MathFn};
use crate::{Kind, Kinds, Type};

const INF: f64 = f64::INFINITY;

#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// The last operands that give a number. `tgamma`, `pow` and the functions that divide have
    /// further exceptions.
    pub domain: FloatRange,
    pub poles: Poles,
    /// Holds every result but NaN, whatever its error.
    pub range: FloatRange,
    pub shape: Shape,
    /// Whether an `f32` or `f64` result can be too large.
    pub overflows: bool,
    /// Whether operands that are finite and not zero give zero only by underflow.
    pub underflows: bool,
    /// For `f32` and `f64`.
    pub cuda: [Accuracy; 2],
    /// None where OpenCL has no such function.
    pub opencl: Option<Error>,
}

/// The finite operands at which the exact result is infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Poles {
    At(&'static [f64]),
    NonPositiveIntegers,
    HalfIntegers,
    ZeroSecondOperand,
    BothZero,
    ZeroToNegativePower,
}

impl Poles {
    pub fn contain(self, x: f64, y: f64) -> bool {
        match self {
            Poles::At(poles) => poles.contains(&x),
            Poles::NonPositiveIntegers => x <= 0.0 && x.fract() == 0.0,
            Poles::HalfIntegers => x.fract().abs() == 0.5,
            Poles::ZeroSecondOperand => y == 0.0,
            Poles::BothZero => x == 0.0 && y == 0.0,
            Poles::ZeroToNegativePower => x == 0.0 && y < 0.0,
        }
    }
}

/// Where a function is monotonic.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// In each operand, on either side of zero.
    Monotonic,
    /// Between multiples of `quarter`.
    Wave { quarter: f64 },
    /// Between odd multiples of `quarter`, near which it grows without bound.
    Tangent { quarter: f64 },
    /// On either side of zero up to `turn`, and from there its size is at most `peak`.
    Fading { turn: f64, peak: f64 },
    /// On either side of its least positive value. Between negative integers its size is convex.
    Gamma,
    /// It has a rule of its own.
    Irregular,
}

impl MathFn {
    pub fn entry(self) -> Entry {
        use MathFn::*;
        let (unit, finite) = ((-1.0, 1.0), (-f64::MAX, f64::MAX));
        let (positive, angle) = ((0.0, INF), (-FRAC_PI_2, FRAC_PI_2));
        let exponential = |entry: Entry| entry.range(positive).overflows().underflows();
        let logarithm = |entry: Entry| entry.domain(positive).poles(Poles::At(&[0.0]));
        let wave =
            |entry: Entry, quarter| entry.domain(finite).range(unit).shape(Shape::Wave { quarter });
        let tangent =
            |entry: Entry, quarter| entry.domain(finite).shape(Shape::Tangent { quarter });
        let fading = |turn, peak| bessel().shape(Shape::Fading { turn, peak });
        match self {
            // Each starts with its error in ulps: in CUDA for `f32` and `f64`, and in OpenCL.
            Acos => ulps(2, 2, 4).domain(unit).range((0.0, PI * 1.001)),
            Acosh => ulps(4, 3, 4).domain((1.0, INF)).range(positive),
            Asin => ulps(2, 2, 4).domain(unit).range((angle.0 * 1.001, angle.1 * 1.001)),
            Asinh => ulps(3, 3, 4),
            Atan => ulps(2, 2, 5).range((angle.0 * 1.001, angle.1 * 1.001)),
            Atanh => ulps(3, 2, 5).domain(unit).poles(Poles::At(&[-1.0, 1.0])),
            Cbrt => ulps(1, 1, 2),
            Cos | Sin => wave(ulps(2, 2, 4), FRAC_PI_2),
            Cosh => ulps(2, 1, 4).range((1.0, INF)).overflows(),
            Cospi | Sinpi => wave(ulps(1, 2, 4), 0.5),
            Erf => ulps(2, 2, 16).range(unit),
            Erfc => ulps(4, 5, 16).range((0.0, 2.0)).underflows(),
            Erfcinv => cuda_ulps(4, 6).domain((0.0, 2.0)).poles(Poles::At(&[0.0, 2.0])),
            Erfcx => exponential(cuda_ulps(4, 4)),
            Erfinv => cuda_ulps(2, 5).domain(unit).poles(Poles::At(&[-1.0, 1.0])),
            Exp | Exp10 | Exp2 => exponential(ulps(2, 1, 3)),
            Expm1 => ulps(1, 1, 3).range((-1.0, INF)).overflows(),
            // CUDA's `j0f(0)` is just above 1.
            J0 => fading(3.8, 0.403).range((-1.0, 1.001)),
            J1 => fading(1.8, 0.582).range(unit),
            Lgamma => lgamma().poles(Poles::NonPositiveIntegers).shape(Shape::Gamma).overflows(),
            Log | Log2 => logarithm(ulps(1, 1, 3)),
            Log10 => logarithm(ulps(2, 1, 3)),
            Log1p => ulps(1, 1, 2).domain((-1.0, INF)).poles(Poles::At(&[-1.0])),
            Logb => ulps(0, 0, 0).poles(Poles::At(&[0.0])),
            Normcdf => cuda_ulps(5, 5).range((0.0, 1.0)).underflows(),
            Normcdfinv => cuda_ulps(5, 8).domain((0.0, 1.0)).poles(Poles::At(&[0.0, 1.0])),
            Rcbrt => cuda_ulps(1, 1).poles(Poles::At(&[0.0])),
            Rsqrt => logarithm(ulps(2, 1, 2)),
            Sinh => ulps(3, 2, 4).overflows(),
            Tan => tangent(ulps(4, 2, 5), FRAC_PI_2),
            Tanh => ulps(2, 1, 5).range(unit),
            Tanpi => tangent(ulps(6, 6, 6), 0.5).poles(Poles::HalfIntegers),
            Tgamma => {
                let entry = ulps(5, 10, 16).domain((-f64::MAX, INF)).poles(Poles::At(&[0.0]));
                entry.shape(Shape::Gamma).overflows().underflows()
            }
            Y0 => logarithm(fading(2.1, 0.521)),
            Y1 => logarithm(fading(3.6, 0.417)).overflows(),
            CylBesselI0 => cuda_ulps(6, 6).range(positive).overflows(),
            CylBesselI1 => cuda_ulps(6, 6).overflows(),
            FastCos => wave(fast_wave(-21.19), FRAC_PI_2),
            FastExp => exponential(fast(Accuracy::Growing { rate: 1.173 }, 0.0)),
            FastExp10 => exponential(fast(Accuracy::Growing { rate: 2.97 }, 0.0)),
            FastExp2 => exponential(fast(everywhere(2), 0.0)),
            FastLog => logarithm(fast_logarithm(-21.41, 3.0)),
            FastLog10 => logarithm(fast_logarithm(-24.0, 3.0)),
            FastLog2 => logarithm(fast_logarithm(-22.0, 2.0)),
            FastSin => wave(fast_wave(-21.41), FRAC_PI_2),
            FastTan => derived().domain(finite).overflows(),
            // A relative error of 2^-11.
            FastTanh => fast(everywhere(8192), 0.0).range(unit),
            Atan2 => ulps(3, 2, 6).range((-PI * 1.001, PI * 1.001)).underflows(),
            Fdim => ulps(0, 0, 0).range(positive).overflows(),
            Fmod | Remainder => ulps(0, 0, 0).shape(Shape::Irregular),
            Hypot => ulps(3, 2, 4).range(positive).overflows(),
            Jn => high_bessel().range((-1.0, 1.001)),
            Ldexp => ulps(0, 0, 0).overflows().underflows(),
            Nextafter => ulps(0, 0, 0),
            Pow => {
                let entry = ulps(4, 2, 16).poles(Poles::ZeroToNegativePower);
                entry.shape(Shape::Irregular).overflows().underflows()
            }
            Rhypot => exponential(cuda_ulps(2, 1)).poles(Poles::BothZero),
            Yn => high_bessel().domain(positive).poles(Poles::ZeroSecondOperand).overflows(),
            FastDivide => {
                fast(everywhere(2), 0.0).poles(Poles::ZeroSecondOperand).overflows().underflows()
            }
            FastPow => exponential(derived()).poles(Poles::ZeroToNegativePower),
        }
    }

    /// Whether this is one of the hardware's approximations.
    pub fn is_fast(self) -> bool {
        (MathFn::FastCos as u8..=MathFn::FastTanh as u8).contains(&(self as u8))
            || matches!(self, MathFn::FastDivide | MathFn::FastPow)
    }

    /// The faults that some operands of type `ty` may cause.
    pub fn faults(self, ty: Type) -> Kinds {
        use MathFn::*;
        let entry = self.entry();
        let has_gaps = matches!(self, Fmod | Remainder | Jn | Pow | FastDivide | FastPow);
        let kinds = [
            (Kind::FpInvalid, has_gaps || entry.domain != FloatRange::NUMBERS),
            (Kind::FpDivByZero, entry.poles != Poles::At(&[])),
            (Kind::FpOverflow, entry.overflows || ty < Type::BF16 && entry.range.hi == INF),
        ];
        kinds.into_iter().filter(|kind| kind.1).fold(Kind::tiny(), |all, kind| all | kind.0)
    }
}

impl Entry {
    fn new(cuda: [Accuracy; 2], opencl: Option<Error>) -> Self {
        Entry {
            domain: FloatRange::NUMBERS,
            poles: Poles::At(&[]),
            range: FloatRange::NUMBERS,
            shape: Shape::Monotonic,
            overflows: false,
            underflows: false,
            cuda,
            opencl,
        }
    }

    fn domain(self, (lo, hi): (f64, f64)) -> Self {
        Entry { domain: FloatRange::new(lo, hi), ..self }
    }

    fn range(self, (lo, hi): (f64, f64)) -> Self {
        Entry { range: FloatRange::new(lo, hi), ..self }
    }

    fn poles(self, poles: Poles) -> Self {
        Entry { poles, ..self }
    }

    fn shape(self, shape: Shape) -> Self {
        Entry { shape, ..self }
    }

    fn overflows(self) -> Self {
        Entry { overflows: true, ..self }
    }

    fn underflows(self) -> Self {
        Entry { underflows: true, ..self }
    }
}

fn everywhere(ulps: u16) -> Accuracy {
    Accuracy::Everywhere(Error::ulps(ulps.into()))
}

fn split((lo, hi): (f64, f64), inside: Error, outside: Error) -> Accuracy {
    Accuracy::Split { within: FloatRange::new(lo, hi), inside, outside }
}

fn ulps(single: u16, double: u16, opencl: u16) -> Entry {
    Entry { opencl: Some(Error::ulps(opencl.into())), ..cuda_ulps(single, double) }
}

fn cuda_ulps(single: u16, double: u16) -> Entry {
    Entry::new([single, double].map(everywhere), None)
}

fn bessel() -> Entry {
    let accuracy = |(ulps, far)| split((-8.0, 8.0), Error::ulps(ulps), Error::absolute(far));
    Entry::new([(9.0, 2.2e-6), (7.0, 5e-12)].map(accuracy), None)
}

/// NVIDIA bounds the error for only some orders.
fn high_bessel() -> Entry {
    Entry::new([8192.0, 1e9].map(|ulps| Accuracy::Everywhere(Error::assumed(ulps, 1e-3))), None)
        .shape(Shape::Irregular)
}

/// It has zeros at negative operands, near which no bound in ulps can hold.
fn lgamma() -> Entry {
    let unstated = Error::assumed(64.0, 1e-5);
    let accuracy = |(zeros, ulps)| split(zeros, unstated, Error::ulps(ulps));
    Entry::new([((-10.001, -2.264), 6.0), ((-23.0001, -2.2637), 4.0)].map(accuracy), Some(unstated))
}

/// OpenCL allows `half_` functions 8192 ulps, and leaves the error of `native_` ones to the
/// device. `absolute` is what its relaxed mode allows near a zero.
fn fast(cuda: Accuracy, absolute: f64) -> Entry {
    Entry::new([cuda; 2], Some(Error::assumed(8192.0, absolute)))
}

fn fast_wave(exponent: f64) -> Entry {
    fast(split((-PI, PI), Error::absolute(exponent.exp2()), Error::assumed(0.0, 2.0)), 1.0 / 2048.0)
}

fn fast_logarithm(exponent: f64, ulps: f64) -> Entry {
    fast(split((0.5, 2.0), Error::absolute(exponent.exp2()), Error::ulps(ulps)), 1.0 / 2048.0)
}

/// A function whose error follows from those that it is made of.
fn derived() -> Entry {
    Entry::new([Accuracy::Everywhere(Error::assumed(0.0, INF)); 2], None).shape(Shape::Irregular)
}
