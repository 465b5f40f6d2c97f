//! How far a library's result may lie from the true one.

use std::fmt;

use super::{FloatRange, MathFn};
use crate::{Format, Kernel, Spelling, Type};

/// Whose error bounds apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Library {
    /// "Mathematical Functions" in the CUDA C++ Programming Guide, version 13.
    Cuda,
    /// "Relative Error as ULPs" in the OpenCL C specification, for the full profile.
    OpenCl,
}

impl Library {
    pub fn of(kernel: &Kernel) -> Self {
        match kernel.rules.spelling {
            Spelling::Cuda => Library::Cuda,
            _ => Library::OpenCl,
        }
    }
}

/// A result differs from the correctly rounded one by at most `ulps` and `absolute` together.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Error {
    pub ulps: f64,
    pub absolute: f64,
    /// Otherwise the library states no bound, and this one is warpvet's assumption.
    pub documented: bool,
}

impl Error {
    pub(super) const fn ulps(ulps: f64) -> Self {
        Error { ulps, absolute: 0.0, documented: true }
    }

    pub(super) const fn absolute(absolute: f64) -> Self {
        Error { ulps: 0.0, absolute, documented: true }
    }

    pub(super) const fn assumed(ulps: f64, absolute: f64) -> Self {
        Error { ulps, absolute, documented: false }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let unit = if self.ulps == 1.0 { "ulp" } else { "ulps" };
        match (self.ulps, self.absolute) {
            (ulps, 0.0) => write!(f, "{ulps} {unit}"),
            (0.0, absolute) => write!(f, "{absolute:.1e}"),
            (ulps, absolute) => write!(f, "{ulps} {unit} + {absolute:.1e}"),
        }?;
        f.write_str(if self.documented { "" } else { " (assumed)" })
    }
}

/// The error of a function, by its last operand.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Accuracy {
    Everywhere(Error),
    /// `2 + floor(rate * |x|)` ulps.
    Growing {
        rate: f64,
    },
    Split {
        within: FloatRange,
        inside: Error,
        outside: Error,
    },
}

impl Accuracy {
    pub fn at(self, x: f64) -> Error {
        // Past this, each such function has long since overflowed or underflowed.
        const SATURATED: f64 = 160.0;
        match self {
            Accuracy::Everywhere(error) => error,
            Accuracy::Growing { rate } => {
                Error::ulps(2.0 + (rate * x.abs().min(SATURATED)).floor())
            }
            Accuracy::Split { within, inside, .. } if within.contains(x) => inside,
            Accuracy::Split { outside, .. } => outside,
        }
    }
}

impl MathFn {
    /// The error of warpvet's own evaluation in `f64`.
    pub fn own_error(self) -> Error {
        match self {
            // No bound in ulps holds near their zeros.
            MathFn::J0 | MathFn::J1 | MathFn::Y0 | MathFn::Y1 => Error::assumed(16.0, 1e-15),
            // A series of hundreds of terms.
            MathFn::CylBesselI0 | MathFn::CylBesselI1 => Error::assumed(1024.0, 0.0),
            _ => Error::assumed(16.0, 0.0),
        }
    }

    /// A type narrower than `f32` has the accuracy of `f32`, and a further error of its own.
    pub fn accuracy(self, ty: Type, library: Library) -> Accuracy {
        let entry = self.entry();
        match (library, entry.opencl) {
            (Library::OpenCl, Some(error)) => Accuracy::Everywhere(error),
            _ => entry.cuda[usize::from(ty == Type::F64)],
        }
    }

    /// The results of type `ty` that a library may give where the true value is `exact` and the
    /// last operand is `x`. An error in ulps never changes the sign, and no error leaves the
    /// function's range.
    pub fn allowed(self, ty: Type, library: Library, x: f64, exact: f64) -> FloatRange {
        const NARROW_ULPS: f64 = 4.0;
        let error = self.accuracy(ty, library).at(x);
        let (format, wide) = (Format::of(ty), Format::of(ty.max(Type::F32)));
        let size = exact.abs().min(format.largest * 2.0).min(f64::MAX);
        let ulp = |format: Format| (size * format.epsilon).max(format.tiniest());
        let (mut spread, mut absolute) = (0.0, error.absolute);
        if error != Error::ulps(0.0) {
            let own = self.own_error();
            spread = (error.ulps + 1.0) * ulp(wide) + own.ulps * ulp(Format::of(Type::F64));
            absolute += own.absolute;
            if ty < Type::F32 {
                spread += NARROW_ULPS * ulp(format);
                absolute += if self == MathFn::FastTanh { format.epsilon } else { 0.0 };
            }
        }
        let flushes = self.is_fast() && size - spread < format.least_normal;
        let least = if flushes { 0.0 } else { (size - spread).max(0.0) };
        let (lo, hi) = (least - absolute, exact.abs() + spread + absolute);
        let (lo, hi) = match exact {
            0.0 if !self.entry().underflows => (-absolute, absolute),
            _ if exact.is_sign_negative() => (-hi, -lo),
            _ => (lo, hi),
        };
        let range = self.entry().range;
        let [lo, hi] = [lo, hi].map(|end| match end.clamp(range.lo, range.hi) {
            end if end.abs() > format.largest => end * f64::INFINITY,
            end => crate::eval::to_f64(ty, crate::eval::from_f64(ty, end)),
        });
        // A value just past the largest may still be rounded down to it.
        let most = if size > format.largest * 1.5 { f64::INFINITY } else { format.largest };
        FloatRange::new(lo.min(most), hi.max(-most))
    }
}
