//! Random kernels and contracts, with the simulator as the prover's oracle.
//!
//! `WARPVET_SEEDS=1000..50000` runs other seeds, and `WARPVET_SEEDS=17..18` shows one kernel.

mod accesses;
mod contract;
mod control;
mod expressions;
mod floats;
mod program;
mod threads;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::catch_unwind;
use std::time::Duration;

use fastrand::Rng;
use warpvet_ir::finding::{Finding, KernelReport, Verdict};
use warpvet_ir::launch::Launch;
use warpvet_ir::spec::Origin;
use warpvet_ir::{Inst, Kernel, Kind, Kinds};
use warpvet_prove::{Infer, Options, prove};
use warpvet_sim::{Fault, Simulator};
use warpvet_toolchain::Toolchain;

use self::program::{Probe, Program};

const SEEDS: Range<u64> = 0..200;
/// From here on, seeds give kernels that reduce and normalise floats.
const FLOAT_SEEDS: Range<u64> = 1_000_000_000..1_000_000_060;
const LAUNCHES: usize = 12;
/// More than the search for a witness takes. Some kernels never end.
const REPLAY_STEPS: u64 = 1 << 20;

fn pick<T: Clone>(rng: &mut Rng, items: &[T]) -> T {
    items[rng.usize(..items.len())].clone()
}

/// For launches that are known to satisfy the contract, which is dear to evaluate.
fn simulation() -> warpvet_sim::Options {
    // Termination is not proved.
    let enabled = Kind::defaults() - Kind::Precondition - Kind::Deadlock;
    warpvet_sim::Options { max_steps: 5000, enabled, ..Default::default() }
}

/// A kernel whose probe claims something that a run has shown to be just true or just false, and
/// in which most kinds of fault that the runs have shown are not checked.
fn near_miss(seed: u64, rng: &mut Rng) -> (Program, Vec<Launch>) {
    let logging = Program::new(seed, Probe::Log, Kinds::empty());
    let launches = logging.launches(rng, LAUNCHES);
    let simulator = Simulator::new(&logging.kernel);
    let (mut sighting, mut seen) = (None, Kinds::empty());
    for launch in launches.iter().take(LAUNCHES / 2) {
        let Ok(run) = simulator.run(launch, &simulation()) else { continue };
        sighting = sighting.or_else(|| logging.sighting(rng, launch, &run));
        seen.extend(run.faults.iter().map(|fault| fault.kind));
    }
    let probe = sighting.filter(|_| rng.u8(..4) > 0).map_or(Probe::None, Probe::Claim);
    let ignored = seen.iter().filter(|_| rng.bool()).collect();
    (Program::new(seed, probe, ignored), launches)
}

/// Each instruction has a line of its own, so a finding names its check.
fn admits(kernel: &Kernel, report: &KernelReport, fault: &Fault) -> bool {
    let line = |inst: Inst| kernel.sources.locations[kernel.insts[inst].loc].line;
    let ends: Vec<u32> = fault.inst.into_iter().chain(fault.other).map(line).collect();
    let is_at_an_end = |finding: &Finding| {
        let related = finding.related.iter().map(|related| &related.position);
        related.chain([&finding.position]).any(|position| ends.contains(&position.line))
    };
    // Threads that part at one barrier may be seen to differ only at a later one.
    let is_anywhere = (Kind::BarrierDivergence | Kind::ExitBeforeBarrier).contains(fault.kind);
    (report.findings.iter())
        .filter(|finding| finding.verdict >= Verdict::Unproved && finding.kind == fault.kind)
        .any(|finding| is_anywhere || is_at_an_end(finding))
}

/// A check may assume that no other has failed yet, so only a run's first fault counts. A fault
/// between threads is noticed some time after it has begun, and may be the true first.
fn false_proof<'a>(kernel: &Kernel, report: &KernelReport, run: &'a [Fault]) -> Option<&'a Fault> {
    let late = Kind::DataRace | Kind::BarrierDivergence | Kind::WarpMask | Kind::Uninitialized;
    let mut causes =
        run.iter().enumerate().filter(|(at, fault)| *at == 0 || late.contains(fault.kind));
    let is_excused = causes.any(|(_, fault)| admits(kernel, report, fault));
    run.first().filter(|first| first.inst.is_some() && !is_excused)
}

/// Gives the kernel's verdict, if any launch of it ran.
fn check(seed: u64, is_shown: bool) -> Option<Verdict> {
    let mut rng = Rng::with_seed(!seed);
    let (program, mut launches) = near_miss(seed, &mut rng);
    if is_shown {
        println!("{}", program.kernel);
    }
    let options = Options {
        enabled: program.enabled,
        infer: if program.is_partial { Infer::Always } else { Infer::Never },
        timeout: Duration::from_secs(1),
        z3: seed.is_multiple_of(16).then(|| Toolchain::locate().z3().unwrap()),
        ..Options::default()
    };
    let simulator = Simulator::new(&program.kernel);
    let report = prove(&program.kernel, &options)
        .inspect_err(|error| {
            let runs_through = |launch: &&Launch| {
                simulator
                    .run(launch, &simulation())
                    .is_ok_and(|run| run.excluded_by.is_none() && !run.is_cut_short)
            };
            assert_eq!(launches.iter().find(runs_through), None, "{error}");
        })
        .ok()?;
    for finding in report.findings.iter().filter(|finding| finding.verdict == Verdict::Failed) {
        let replay = warpvet_sim::Options { max_steps: REPLAY_STEPS, ..Default::default() };
        let run = simulator.run(finding.witness.as_ref().unwrap(), &replay).unwrap();
        let is_same =
            |found: &Finding| (found.kind, &found.position) == (finding.kind, &finding.position);
        // A run that was cut short may have missed the race that explains an unset read.
        let is_explained = finding.kind == Kind::Uninitialized
            && run.faults.iter().any(|fault| fault.kind == Kind::DataRace);
        assert!(
            is_explained || run.findings(&program.kernel).iter().any(is_same),
            "{finding:?} does not replay"
        );
    }
    let mut program = program;
    for clause in &report.inferred {
        warpvet_contract::require(&mut program.kernel, clause, Origin::Inferred).unwrap();
    }
    if !report.inferred.is_empty() {
        launches.clear();
    }
    if report.verdict < Verdict::Failed || launches.is_empty() {
        launches.extend(program.launches(&mut rng, 2 * LAUNCHES));
    }
    let (kernel, mut has_run) = (&program.kernel, false);
    let simulator = Simulator::new(kernel);
    for launch in &launches {
        let Ok(run) = simulator.run(launch, &simulation()) else { continue };
        has_run |= run.steps > 0;
        if let Some(fault) = false_proof(kernel, &report, &run.faults) {
            let (kind, inst) = (fault.kind, &kernel.insts[fault.inst.unwrap()]);
            let launch = if is_shown { format!("{launch:?}") } else { String::new() };
            panic!(
                "{kind} of {:?} {:?} is proved, but {}\n{launch}",
                inst.op, inst.args, fault.message
            );
        }
    }
    has_run.then_some(report.verdict)
}

#[test]
fn what_is_proved_never_faults() {
    check_all(SEEDS);
}

#[test]
fn what_is_proved_of_floats_never_faults() {
    check_all(FLOAT_SEEDS);
}

fn check_all(usual: Range<u64>) {
    let seeds = std::env::var("WARPVET_SEEDS").map_or(usual.clone(), |text| {
        let (start, end) = text.split_once("..").expect("WARPVET_SEEDS is START..END");
        start.parse().unwrap()..end.parse().unwrap()
    });
    // Over long runs, about a fifth of the float kernels are proved.
    let least_proved = if seeds == usual { 25 } else { 15 };
    let count = seeds.clone().count();
    let (mut verdicts, mut wrong) = (BTreeMap::<_, usize>::new(), Vec::new());
    for seed in seeds {
        match catch_unwind(|| check(seed, count == 1)) {
            Ok(verdict) => *verdicts.entry(verdict).or_default() += 1,
            Err(_) => {
                eprintln!("in seed {seed}");
                wrong.push(seed);
            }
        }
    }
    println!("{verdicts:?}");
    assert!(wrong.is_empty(), "seeds {wrong:?} went wrong");
    let share = |verdict| verdicts.get(&Some(verdict)).map_or(0, |found| 100 * found / count);
    let is_mixed = share(Verdict::Proved) >= least_proved && share(Verdict::Failed) >= 15;
    assert!(is_mixed || count < 100, "too few kernels are near misses");
}
