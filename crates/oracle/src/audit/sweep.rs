//! Tries every operand of a function that has few enough.

use std::ops::RangeInclusive;

use rayon::prelude::*;
use warpvet_driver::Error;
use warpvet_ir::Kind;
use warpvet_ir::math::{self, FloatRange, Library};

use super::{Audit, Sample, Standard, Subject};
use crate::Function;

/// A bucket is at most a thirty-second of a binade, and so has one sign.
const BUCKET: u32 = 1 << 18;

pub(super) fn all_halves(subject: &dyn Subject, audit: &mut Audit) -> Result<(), Error> {
    (audit.tried, audit.is_exhaustive) = (1 << 16, true);
    audit.test(subject, &Vec::from_iter((0..1 << 16).map(|bits| [bits, 0, 0]))).map(drop)
}

/// Each bucket's suspects are judged one by one, and then against the range that the prover
/// computes for the whole bucket.
pub(super) fn all_singles(subject: &dyn Subject, audit: &mut Audit) -> Result<(), Error> {
    (audit.tried, audit.is_exhaustive) = (1 << 32, true);
    let buckets = buckets(&audit.function);
    let suspects = subject.suspects(&audit.function, &buckets)?;
    let operands = Vec::from_iter(suspects.iter().flatten().map(|&bits| [bits.into(), 0, 0]));
    let samples = audit.test(subject, &operands)?;
    let mut rest = &samples[..];
    let by_bucket = Vec::from_iter(suspects.iter().filter_map(|own| rest.split_off(..own.len())));
    let escaped: Vec<Sample> = (buckets.par_iter().zip(by_bucket))
        .filter_map(|(bucket, samples)| outside_image(&audit.function, bucket, samples))
        .collect();
    escaped.into_iter().for_each(|sample| audit.record(Standard::Table, sample));
    Ok(())
}

fn outside_image(
    function: &Function,
    bucket: &RangeInclusive<u32>,
    samples: &[Sample],
) -> Option<Sample> {
    let [first, last] =
        [bucket.start(), bucket.end()].map(|&bits| FloatRange::point(f32::from_bits(bits).into()));
    let (allowed, faults) =
        math::image(function.math()?, function.ty, Library::Cuda, &[first.union(last)]);
    samples.iter().copied().find(|&Sample { operands, result, .. }| {
        !allowed.contains(function.value(result))
            || !faults.is_superset(function.faults(operands, result) & Kind::nonfinite())
    })
}

/// All bit patterns, cut so that one error bound holds throughout each bucket, which lies wholly
/// inside or outside the domain.
fn buckets(function: &Function) -> Vec<RangeInclusive<u32>> {
    let rules = |bits: u32| {
        let in_domain =
            function.math().map(|math| math.entry().domain.contains(f32::from_bits(bits).into()));
        (function.stated_error([bits.into(), 0, 0]), in_domain)
    };
    let mut buckets = Vec::new();
    for whole in (0..=u32::MAX).step_by(BUCKET as usize) {
        let (mut first, end) = (whole, whole + (BUCKET - 1));
        while rules(first) != rules(end) {
            let (mut last, mut other) = (first, end);
            while other - last > 1 {
                let middle = last.midpoint(other);
                *(if rules(middle) == rules(first) { &mut last } else { &mut other }) = middle;
            }
            buckets.push(first..=last);
            first = other;
        }
        buckets.push(first..=end);
    }
    buckets
}
