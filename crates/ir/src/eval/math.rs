//! The math library: each function in `f64`, then rounded to its type.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, PI, SQRT_2};

use super::float::{flushed, from_f64, nan, to_f64};
use crate::math::MathFn;
use crate::{Format, Type};

/// Bessel functions of a higher order take time in proportion, and are taken to have underflowed
/// or overflowed as they do for all but enormous operands.
const MAX_BESSEL_ORDER: f64 = 65536.0;

/// One of the results that the function's documented error allows.
pub fn math(function: MathFn, ty: Type, args: &[u64]) -> u64 {
    let [x, y] = std::array::from_fn(|i| args.get(i).map_or(0.0, |&bits| to_f64(ty, bits)));
    let result = unrounded(function, ty, x, y);
    if result.is_nan() { nan(ty, args) } else { from_f64(ty, result) }
}

/// The function's value in `f64`, before it is rounded to `ty`. One of one operand ignores `y`.
pub fn unrounded(function: MathFn, ty: Type, x: f64, y: f64) -> f64 {
    use MathFn::*;
    match function {
        Acos => libm::acos(x),
        Acosh if x < 1.0 => f64::NAN,
        Acosh => libm::acosh(x),
        Asin => libm::asin(x),
        Asinh => libm::asinh(x),
        Atan => libm::atan(x),
        Atanh => libm::atanh(x),
        Cbrt => libm::cbrt(x),
        Cos | FastCos => libm::cos(x),
        Cosh => libm::cosh(x),
        Cospi => cospi(x),
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        Erfcinv => erfcinv(x),
        Erfcx => erfcx(x),
        Erfinv => erfinv(x),
        Exp | FastExp => libm::exp(x),
        Exp10 | FastExp10 => libm::exp10(x),
        Exp2 | FastExp2 => libm::exp2(x),
        Expm1 => libm::expm1(x),
        J0 => libm::j0(x),
        J1 => libm::j1(x),
        Lgamma => libm::lgamma(x),
        Log | FastLog => libm::log(x),
        Log10 | FastLog10 => libm::log10(x),
        Log1p => libm::log1p(x),
        Log2 | FastLog2 => libm::log2(x),
        Logb if x == 0.0 => f64::NEG_INFINITY,
        Logb if !x.is_finite() => x.abs(),
        Logb => libm::ilogb(x).into(),
        Normcdf => normcdf(x),
        Normcdfinv => 0.0 - SQRT_2 * erfcinv(2.0 * x),
        Rcbrt => libm::cbrt(x).recip(),
        Rsqrt => x.sqrt().recip(),
        Sin | FastSin => libm::sin(x),
        Sinh => libm::sinh(x),
        Sinpi => sinpi(x),
        Tan | FastTan => libm::tan(x),
        Tanh | FastTanh => libm::tanh(x),
        Tanpi => sinpi(x) / cospi(x),
        Tgamma => libm::tgamma(x),
        Y0 => libm::y0(x),
        Y1 => libm::y1(x),
        CylBesselI0 => bessel_i(0.0, x.abs()),
        CylBesselI1 => bessel_i(1.0, x.abs()).copysign(x),
        Atan2 => libm::atan2(x, y),
        Fdim => libm::fdim(x, y),
        Fmod => libm::fmod(x, y),
        Hypot => libm::hypot(x, y),
        Jn | Yn if x < 0.0 => f64::NAN,
        Jn => libm::jn(x.min(MAX_BESSEL_ORDER) as i32, y),
        Yn => libm::yn(x.min(MAX_BESSEL_ORDER) as i32, y),
        Ldexp => libm::scalbn(x, y as i32),
        Nextafter if x.is_nan() || y.is_nan() => f64::NAN,
        Nextafter if x == y => y,
        Nextafter if x == 0.0 => Format::of(ty).tiniest().copysign(y),
        Nextafter if (y > x) != (x > 0.0) => to_f64(ty, from_f64(ty, x) - 1),
        Nextafter => to_f64(ty, from_f64(ty, x) + 1),
        Pow => libm::pow(x, y),
        Remainder => libm::remainder(x, y),
        Rhypot if libm::hypot(x, y) == f64::INFINITY => 0.5 / libm::hypot(x / 2.0, y / 2.0),
        Rhypot => libm::hypot(x, y).recip(),
        // The hardware multiplies by a reciprocal, which it flushes to zero.
        FastDivide if to_f64(ty, flushed(ty, from_f64(ty, y.recip()))) == 0.0 => {
            x * y.signum() * 0.0
        }
        FastDivide => x / y,
        // `exp2(y * log2(x))` has none of `pow`'s special cases.
        FastPow if (y * libm::log2(x)).is_nan() => f64::NAN,
        FastPow => libm::pow(x.abs(), y),
    }
}

/// The sine of `x + quarters / 2` half turns. The reduction is exact, and so are the zeros.
fn shifted_sinpi(x: f64, quarters: u32) -> f64 {
    let turn = x % 2.0;
    let nearest = (2.0 * turn).round();
    let angle = PI * (turn - nearest / 2.0);
    match (nearest as u32 + quarters) % 4 {
        0 => libm::sin(angle),
        1 => libm::cos(angle),
        2 => 0.0 - libm::sin(angle),
        _ => -libm::cos(angle),
    }
}

fn sinpi(x: f64) -> f64 {
    x.signum() * shifted_sinpi(x.abs(), 0)
}

fn cospi(x: f64) -> f64 {
    shifted_sinpi(x.abs(), 1)
}

fn normcdf(x: f64) -> f64 {
    // What `FRAC_1_SQRT_2` lacks.
    const REST: f64 = -4.833_646_656_726_457e-17;
    let z = -x * FRAC_1_SQRT_2;
    // In the tail, the rounding of `z` alone would cost hundreds of ulps.
    let lost =
        if (1.0..30.0).contains(&z) { (-x).mul_add(FRAC_1_SQRT_2, -z) - x * REST } else { 0.0 };
    (libm::erfc(z) - lost * FRAC_2_SQRT_PI * libm::exp(-z * z)) / 2.0
}

fn erfcx(x: f64) -> f64 {
    if x < 20.0 {
        let square = x * x;
        let lost = if x > -30.0 { x.mul_add(x, -square) } else { 0.0 };
        return libm::exp(square) * (1.0 + lost) * libm::erfc(x);
    }
    let fraction = (1..=12).rev().fold(x, |tail, k| x + f64::from(k) / 2.0 / tail);
    FRAC_2_SQRT_PI / 2.0 / fraction
}

fn erfinv(y: f64) -> f64 {
    if y.abs() > 0.5 {
        return erfcinv(1.0 - y.abs()).copysign(y);
    }
    let newton = |x: f64| x - (libm::erf(x) - y) * libm::exp(x * x) / FRAC_2_SQRT_PI;
    (0..6).fold(y / FRAC_2_SQRT_PI, |x, _| newton(x)).copysign(y)
}

fn erfcinv(y: f64) -> f64 {
    if y == 0.0 {
        f64::INFINITY
    } else if y > 1.5 {
        -erfcinv(2.0 - y)
    } else if y >= 0.5 {
        erfinv(1.0 - y)
    } else {
        // Newton's method on `log(erfc(x))`, which is concave and does not underflow.
        let target = libm::log(y);
        let newton =
            |x: f64| x + (libm::log(erfcx(x)) - x * x - target) * erfcx(x) / FRAC_2_SQRT_PI;
        (0..8).fold((-target).sqrt(), |x, _| newton(x))
    }
}

/// The modified Bessel function of order 0 or 1, by its power series, whose terms are positive.
fn bessel_i(order: f64, x: f64) -> f64 {
    let mut term = if order == 0.0 { 1.0 } else { x / 2.0 };
    let (mut sum, mut k) = (term, 1.0);
    while term > sum * f64::EPSILON / 4.0 {
        term *= x / (2.0 * k) * (x / (2.0 * (k + order)));
        sum += term;
        k += 1.0;
    }
    sum
}
