//! The library functions that [`Op::Math`](crate::Op::Math) can call, and what is known of each.

mod accuracy;
mod image;
mod range;
mod table;

use strum::{Display, EnumIter, EnumString};

pub use self::accuracy::{Accuracy, Error, Library};
pub use self::image::{image, integer_power};
pub use self::range::FloatRange;
pub use self::table::{Entry, Poles, Shape};
use crate::{Spelling, Type};

/// A function of floats, named as in C. An integer operand (`ldexp`, `pown`, `jn`) is converted
/// to the float type first. `Fast` variants are the hardware's approximations.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    Display,
    EnumIter,
    EnumString,
    serde::Serialize,
    serde::Deserialize,
)]
#[strum(serialize_all = "snake_case")]
pub enum MathFn {
    Acos,
    Acosh,
    Asin,
    Asinh,
    Atan,
    Atanh,
    Cbrt,
    Cos,
    Cosh,
    Cospi,
    Erf,
    Erfc,
    Erfcinv,
    Erfcx,
    Erfinv,
    Exp,
    Exp10,
    Exp2,
    Expm1,
    J0,
    J1,
    Lgamma,
    Log,
    Log10,
    Log1p,
    Log2,
    Logb,
    Normcdf,
    Normcdfinv,
    Rcbrt,
    Rsqrt,
    Sin,
    Sinh,
    Sinpi,
    Tan,
    Tanh,
    Tanpi,
    Tgamma,
    Y0,
    Y1,
    CylBesselI0,
    CylBesselI1,
    FastCos,
    FastExp,
    FastExp10,
    FastExp2,
    FastLog,
    FastLog10,
    FastLog2,
    FastSin,
    FastTan,
    FastTanh,
    Atan2,
    Fdim,
    Fmod,
    Hypot,
    Jn,
    Ldexp,
    Nextafter,
    Pow,
    Remainder,
    Rhypot,
    Yn,
    FastDivide,
    FastPow,
}

impl MathFn {
    /// As a user of that language writes it for `ty`: `expf`, `__expf` or `native_exp`.
    pub fn spelled(self, ty: Type, spelling: Spelling) -> String {
        let name = self.to_string();
        let suffix = if ty == Type::F64 { "" } else { "f" };
        match (name.strip_prefix("fast_"), spelling) {
            (Some("divide"), Spelling::Cuda) => "__fdividef".to_owned(),
            (Some(base), Spelling::Cuda) => format!("__{base}{suffix}"),
            (Some(base), _) => format!("native_{base}"),
            (None, Spelling::Cuda) => name + suffix,
            (None, _) => name,
        }
    }

    pub fn arity(self) -> usize {
        if (self as u8) < (MathFn::Atan2 as u8) { 1 } else { 2 }
    }
}
