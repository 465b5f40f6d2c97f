//! Tests a GPU's math library against C, the math table and NVIDIA's error bounds.
//!
//! `sweep` and `search` choose the operands, and `judge` alone decides on each result, from
//! warpvet's own evaluation on the CPU.

mod gpu;
mod judge;
mod render;
mod search;
mod sweep;

use std::ops::RangeInclusive;

use warpvet_driver::Error;
use warpvet_ir::Type;

pub use self::gpu::{GpuLibrary, source};
pub use self::judge::{Audit, Sample, Standard};
pub use self::render::Report;
use crate::{Function, Operands};

/// An implementation of the math library.
pub trait Subject {
    fn evaluate(&self, function: &Function, operands: &[Operands]) -> Result<Vec<u64>, Error>;

    /// Tries each `f32` of each bucket of bit patterns, and names a few: if any operand of the
    /// bucket gives a wrong result, one of those does.
    fn suspects(
        &self,
        function: &Function,
        buckets: &[RangeInclusive<u32>],
    ) -> Result<Vec<Vec<u32>>, Error>;
}

pub fn audit(subject: &dyn Subject, function: &Function) -> Result<Audit, Error> {
    let mut audit = Audit::new(function.clone());
    match (function.ty, function.arity()) {
        (Type::F32, 1) => sweep::all_singles(subject, &mut audit)?,
        (Type::F16 | Type::BF16, 1) => sweep::all_halves(subject, &mut audit)?,
        _ => search::search(subject, &mut audit)?,
    }
    Ok(audit)
}
