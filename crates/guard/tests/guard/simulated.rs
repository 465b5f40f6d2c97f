//! A launch on the simulator is the same without the checks that are proved for it.

use std::time::Duration;

use fastrand::Rng;
use warpvet_guard::{Input, Known};
use warpvet_ir::{Kernel, Kind};
use warpvet_sim::Options;
use warpvet_sim::live::Pointer;

use crate::process::Process;
use crate::random_kernels::generate;

#[test]
fn proved_checks_would_have_found_nothing() {
    const ROUNDS: usize = 120;
    let (mut rng, mut race_free) = (Rng::with_seed(5), 0);
    for _ in 0..ROUNDS {
        let (source, kernel, launch) = generate(&mut rng);
        let process = Process::of(&kernel, &launch);
        let input = |&Pointer { object, address, .. }: &Pointer| {
            let allocation = process.regions.around(address).unwrap();
            Input { object, address, end: allocation.end, allocation: allocation.start }
        };
        let known =
            Known::of(&kernel, &launch, &Vec::from_iter(process.pointers.iter().map(input)));
        let Some(lighter) = known.without_proved_checks(&kernel, Duration::from_secs(60)) else {
            continue;
        };
        let races = |kernel: &Kernel| kernel.checks().any(|check| check.kind == Kind::DataRace);
        race_free += usize::from(races(&kernel) && !races(&lighter));
        let plain = Options { is_plain: true, ..Options::of_programs() };
        let quick = Options { workers: 3, ..Options::of_programs() };
        let expected = process.observe(&kernel, &launch, &plain);
        let found = Process::of(&kernel, &launch).observe(&lighter, &launch, &quick);
        let difference = expected.iter().zip(&found).find(|(expected, found)| expected != found);
        assert!(expected == found, "{source}\n{difference:#?}");
    }
    assert!(race_free > ROUNDS / 4, "only {race_free} kernels are proved free of races");
}
