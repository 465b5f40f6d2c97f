//! Options that the case files do not reach: stopping early, limits and the trace.

use std::time::Instant;

use warpvet_ir::{Kernel, Kind};
use warpvet_sim::{Options, SimError, Simulator, Stop, run};

use crate::shorthand::{expand, launch};

fn exchange(variants: &[&str]) -> Kernel {
    let source = r#"kernel "exchange" exit_arrives
        object @y global element(f32)
        param y pointer(@y)
        start:
          store(4) y[t], 1.5:f32
          barrier(true, true)
          v: f32 = load(4) y[1]
          +racy store(4) y[t], 2.0:f32
          +assume small: bool = lt(unsigned) b, 9:i32
          +assume assume small
          +fill fill(1) y, 0:i8, 40000000:i64
          exit"#;
    expand(source, variants).kernel
}

#[test]
fn a_run_can_stop_at_either_end_of_a_race() {
    let kernel = exchange(&["racy"]);
    let launch = launch(&kernel, "grid = 50; block = 2; args.y.len = 2");
    let simulator = Simulator::new(&kernel);
    let whole = simulator.run(&launch, &Options::default()).unwrap();
    for check in kernel.checks().filter(|check| check.kind == Kind::DataRace) {
        let options = Options { stop: Stop::At(check), ..Options::default() };
        let outcome = simulator.run(&launch, &options).unwrap();
        assert!(outcome.fault_of(check).is_some(), "{check:?}");
        assert!(outcome.steps * 10 < whole.steps);
    }
}

#[test]
fn a_run_does_not_stop_before_an_assumption_could_disown_its_fault() {
    let kernel = exchange(&["racy", "assume"]);
    let launch = launch(&kernel, "grid = 10; block = 2; args.y.len = 2");
    let outcome =
        run(&kernel, &launch, &Options { stop: Stop::AtAnyFault, ..Options::default() }).unwrap();
    assert!(outcome.faults.is_empty() && outcome.excluded_by.is_some());
}

#[test]
fn limits_are_errors() {
    let kernel = exchange(&["fill"]);
    let launch = launch(&kernel, "args.y.len = 10000000");
    let error = |options| run(&kernel, &launch, &options).unwrap_err();
    assert_eq!(
        error(Options { max_memory: 1 << 20, ..Options::default() }),
        SimError::Memory(1 << 20)
    );
    assert_eq!(error(Options { max_steps: 1000, ..Options::default() }), SimError::Steps(1000));
    assert_eq!(
        error(Options { deadline: Some(Instant::now()), ..Options::default() }),
        SimError::Deadline
    );
}

#[test]
fn a_launch_for_another_kernel_is_refused() {
    let kernel = exchange(&[]);
    let mut launch = launch(&kernel, "args.y.len = 2");
    launch.args.clear();
    assert!(matches!(run(&kernel, &launch, &Options::default()), Err(SimError::BadLaunch(_))));
}

#[test]
fn the_trace_follows_the_threads_of_a_fault() {
    let kernel = exchange(&["racy"]);
    let launch = launch(&kernel, "block = 3; args.y.len = 3");
    let trace = run(&kernel, &launch, &Options::default()).unwrap().faults.remove(0).threads;
    let events = run(&kernel, &launch, &Options { trace, ..Options::default() }).unwrap().trace;
    let (lines, deeds): (Vec<_>, Vec<_>) =
        events.iter().map(|event| event.text.as_str()).partition(|text| text.contains("runs line"));
    assert_eq!(lines[..2], ["thread 0 runs line 7", "thread 1 runs line 7"]);
    let expected = [
        "thread 0 writes 1.5 to y[0]",
        "thread 1 writes 1.5 to y[1]",
        "thread 0 reaches a barrier",
        "thread 1 reaches a barrier",
        "thread 0 reads 1.5 from y[1]",
        "thread 1 reads 1.5 from y[1]",
        "thread 1 writes y[1] and thread 0 reads it, with nothing to order them",
        "thread 0 writes 2.0 to y[0]",
        "thread 1 writes 2.0 to y[1]",
    ];
    assert_eq!(deeds, expected);
}

#[test]
fn faults_at_the_same_places_are_one_finding() {
    let source = r#"kernel "unrolled"
        object @y global element(i32)
        param y pointer(@y)
        start:
          store(4) y[0], t at 7:1
          store(4) y[1], t at 7:1
          store(4) y[2], t at 8:1
          exit"#;
    let kernel = expand(source, &[]).kernel;
    let outcome =
        run(&kernel, &launch(&kernel, "block = 2; args.y.len = 3"), &Options::default()).unwrap();
    let lines: Vec<_> =
        outcome.findings(&kernel).iter().map(|finding| finding.position.line).collect();
    assert_eq!((outcome.faults.len(), lines), (3, vec![7, 8]));
}
