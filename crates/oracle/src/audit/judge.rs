//! Decides whether a result is right, and keeps the evidence.

use std::collections::BTreeMap;

use rayon::prelude::*;
use warpvet_driver::Error;
use warpvet_ir::math;
use warpvet_ir::{Kind, Type, eval};

use super::Subject;
use crate::{Function, Operands};

/// What a result can disagree with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standard {
    /// The results and faults that proofs allow for.
    Table,
    /// NVIDIA's error bound.
    Bound,
    /// Whether C gives a finite number, an infinity or NaN.
    C,
}

#[derive(Clone, Copy, Debug)]
pub struct Sample {
    pub operands: Operands,
    pub result: u64,
    /// warpvet's own result.
    pub expected: u64,
    pub ulps: u64,
    pub absolute: f64,
    pub bound: math::Error,
    /// The error, as a multiple of the bound.
    pub share: f64,
}

pub struct Audit {
    pub function: Function,
    pub tried: u64,
    pub is_exhaustive: bool,
    /// The sample closest to its bound, among those with a bound in ulps, and among the others.
    pub worst: [Option<Sample>; 2],
    pub disagreements: BTreeMap<Standard, Vec<Sample>>,
}

impl Audit {
    pub(super) fn new(function: Function) -> Self {
        Audit {
            function,
            tried: 0,
            is_exhaustive: false,
            worst: [None; 2],
            disagreements: BTreeMap::new(),
        }
    }

    /// Evaluates and judges each of `operands`.
    pub(super) fn test(
        &mut self,
        subject: &dyn Subject,
        operands: &[Operands],
    ) -> Result<Vec<Sample>, Error> {
        let (function, precise) = (&self.function, self.function.precise());
        let results = subject.evaluate(function, operands)?;
        let judged: Vec<_> = (operands.par_iter().zip(results))
            .map(|(&operands, result)| {
                let sample = measure(function, operands, result);
                (sample, disagreements(function, &precise, &sample))
            })
            .collect();
        for &(sample, broken) in &judged {
            broken.into_iter().flatten().for_each(|standard| self.record(standard, sample));
            let worst = &mut self.worst[usize::from(sample.bound.absolute > 0.0)];
            if sample.bound.absolute.is_finite()
                && worst.is_none_or(|worst| sample.share > worst.share)
            {
                *worst = Some(sample);
            }
        }
        Ok(judged.into_iter().map(|(sample, _)| sample).collect())
    }

    pub(super) fn record(&mut self, standard: Standard, sample: Sample) {
        self.disagreements.entry(standard).or_default().push(sample);
    }
}

fn measure(function: &Function, operands: Operands, result: u64) -> Sample {
    let (expected, bound) = (function.evaluate(operands), function.stated_error(operands));
    let [given, wanted] = [result, expected].map(|bits| function.value(bits));
    let mut sample =
        Sample { operands, result, expected, ulps: 0, absolute: 0.0, bound, share: 0.0 };
    if given.is_nan() || wanted.is_nan() || given == wanted {
        return sample;
    }
    sample.ulps = eval::steps(function.ty, given, wanted);
    sample.absolute = (given - wanted).abs();
    // A bound of no ulps is broken by one.
    let in_ulps = sample.ulps as f64 / bound.ulps.max(0.5);
    sample.share =
        if bound.absolute > 0.0 { in_ulps.min(sample.absolute / bound.absolute) } else { in_ulps };
    sample
}

fn disagreements(
    function: &Function,
    precise: &Function,
    sample: &Sample,
) -> [Option<Standard>; 3] {
    let Sample { operands, result, bound, .. } = *sample;
    let ((allowed, faults), given) = (function.image(operands), function.value(result));
    let is_allowed = allowed.contains(given)
        && faults.is_superset(function.faults(operands, result) & Kind::nonfinite());
    // warpvet evaluates in `f64`, and so is not exact there.
    let own = function
        .math()
        .filter(|_| function.ty == Type::F64 && bound.ulps > 0.0)
        .map(math::MathFn::own_error);
    let is_own = own.is_some_and(|own| {
        sample.ulps as f64 <= bound.ulps + own.ulps || sample.absolute <= own.absolute
    });
    let is_past_bound = bound.documented && sample.share > 1.0 && !is_own;
    let in_c = if function == precise { sample.expected } else { precise.evaluate(operands) };
    let class = |value: f64| (value.is_nan(), value.is_infinite().then_some(value > 0.0));
    [
        (!is_allowed).then_some(Standard::Table),
        is_past_bound.then_some(Standard::Bound),
        (class(given) != class(function.value(in_c))).then_some(Standard::C),
    ]
}
