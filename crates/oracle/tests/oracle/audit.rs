//! The audit finds the faults that are planted in a library.

use std::ops::RangeInclusive;

use warpvet_driver::Error;
use warpvet_oracle::audit::{Report, Standard, Subject, audit};
use warpvet_oracle::{Function, Operands};

/// The simulator's library, with each result changed by a function of the operands and of it.
struct Planted(fn([f32; 2], f32) -> f32);

impl Subject for Planted {
    fn evaluate(&self, function: &Function, operands: &[Operands]) -> Result<Vec<u64>, Error> {
        let float = |bits: u64| f32::from_bits(bits as u32);
        let result =
            |&own: &Operands| self.0([own[0], own[1]].map(float), float(function.evaluate(own)));
        Ok(operands.iter().map(|own| result(own).to_bits().into()).collect())
    }

    fn suspects(
        &self,
        _: &Function,
        buckets: &[RangeInclusive<u32>],
    ) -> Result<Vec<Vec<u32>>, Error> {
        let covered: u64 =
            buckets.iter().map(|bucket| u64::from(bucket.end() - bucket.start()) + 1).sum();
        assert_eq!(covered, 1 << 32);
        Ok(buckets.iter().map(|bucket| vec![*bucket.start(), *bucket.end()]).collect())
    }
}

fn report(name: &str, library: Planted) -> Report {
    let audits = vec![audit(&library, &Function::named(name).unwrap()).unwrap()];
    Report { gpu: "a stand-in".into(), compiler: "rustc".into(), seconds: 0.0, audits }
}

fn broken(report: &Report) -> Vec<Standard> {
    report.audits[0].disagreements.keys().copied().collect()
}

fn off_by(ulps: u32, result: f32) -> f32 {
    if result.is_normal() && result.abs() < 1e30 {
        f32::from_bits(result.to_bits() + ulps)
    } else {
        result
    }
}

#[test]
fn an_error_is_allowed_up_to_the_bound() {
    let within = report("acosf", Planted(|_, result| off_by(2, result)));
    assert_eq!(broken(&within), []);
    assert!(within.text().contains("all 2^32  2 of 2 ulps"), "{}", within.text());
    let past = report("acosf", Planted(|_, result| off_by(3, result)));
    assert!(broken(&past).contains(&Standard::Bound));
}

#[test]
fn a_wrong_class_at_the_end_of_the_domain_is_found() {
    let report =
        report("acosf", Planted(|[x, _], result| if x == 1.0 { f32::NAN } else { result }));
    assert_eq!(broken(&report), [Standard::Table, Standard::C]);
    assert!(!report.table_holds());
    assert!(report.text().contains("acosf(1.0) is nan; C gives 0.0"), "{}", report.text());
}

#[test]
fn the_search_finds_a_fault_that_needs_two_operands() {
    let naive =
        Planted(|[x, y], result| if result.is_finite() { (x * x + y * y).sqrt() } else { result });
    assert_eq!(broken(&report("hypotf", naive)), [Standard::Table, Standard::Bound, Standard::C]);
}
