//! Compares a buffer's values.

use warpvet_ir::{Element, eval};
use warpvet_report::{BufferComparison, Difference};

use super::Tolerance;

const MAX_EXAMPLES: usize = 4;

/// Adds a buffer's next bytes to `comparison`: the GPU's, then the simulator's.
pub fn compare(
    comparison: &mut BufferComparison,
    element: &Element,
    tolerance: Tolerance,
    bytes: [&[u8]; 2],
) {
    let (ty, width) = (element.scalar.ty, element.scalar.ty.bytes());
    let [on_gpu, in_simulator] = bytes.map(|bytes| {
        bytes
            .chunks(width as usize)
            .map(|own| own.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    });
    for (index, (gpu, simulator)) in (comparison.values..).zip(on_gpu.zip(in_simulator)) {
        comparison.values += 1;
        if gpu == simulator
            || element.padding.iter().any(|gap| gap.contains(&(index * width % element.bytes)))
        {
            continue;
        }
        let [a, b] =
            [gpu, simulator].map(|bits| if ty.is_float() { eval::to_f64(ty, bits) } else { 0.0 });
        let ulps = (ty.is_float() && !a.is_nan() && !b.is_nan()).then(|| eval::steps(ty, a, b));
        // Which NaN an operation passes on is up to the compiler.
        let is_explained = a.is_nan() && b.is_nan()
            || match tolerance {
                Tolerance::Exact => false,
                Tolerance::Ulps(limit) => !ty.is_float() || ulps.is_some_and(|ulps| ulps <= limit),
                Tolerance::Unknown => true,
            };
        comparison.differing += 1;
        comparison.ulps = comparison.ulps.max(ulps);
        if !is_explained && comparison.unexplained == 0 {
            comparison.examples.clear();
        }
        comparison.unexplained += u64::from(!is_explained);
        if comparison.examples.len() < MAX_EXAMPLES && is_explained == (comparison.unexplained == 0)
        {
            let [gpu, simulator] =
                [gpu, simulator].map(|bits| format!("{} ({bits:#x})", element.scalar.show(bits)));
            comparison.examples.push(Difference { index, gpu, simulator });
        }
    }
}
