//! Runs the files in `tests/cases`. Each holds kernels in [`shorthand`], and after each its runs:
//!
//! ```text
//! run +variant -disabled-kind; block = 4; args.x = [1, 2, 3]
//!   => out-of-bounds store: thread 3 writes x[3], but x has 3 elements
//! ```
//!
//! An expectation is a kind with the names of its lines and perhaps the message; `clean`;
//! `excluded`; `error: MESSAGE`; or a buffer's final `int`s, `x = [1, 2]`. A run must give exactly
//! the faults listed, under every schedule unless it names one. Messages and values are those of
//! the first schedule. A live launch must agree.

use std::collections::BTreeSet;

use warpvet_ir::launch::Launch;
use warpvet_ir::spec::Origin;
use warpvet_ir::{Kind, transform};
use warpvet_sim::{Fault, Options, Outcome, Simulator};

use crate::live;
use crate::shorthand::{self, Expanded};

const SCHEDULES: u64 = 6;
const MAX_STEPS: u64 = 400_000;

macro_rules! case_files {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            check_file(include_str!(concat!("../cases/", stringify!($name), ".txt")));
        }
    )*};
}

case_files!(
    arithmetic, barriers, bounds, contracts, control, floats, ordering, races, unset, warps
);

fn check_file(text: &str) {
    let mut failures = Vec::new();
    for case in text.split("\nkernel ").skip(1) {
        let mut parts = case.split("\nrun");
        let source = format!("kernel {}", parts.next().unwrap());
        assert!(case.contains("\nrun"), "no run for {source}");
        for run in parts {
            if let Err(found) = check_run(&source, run) {
                failures.push(format!(
                    "{}\nrun{}\n  {found}",
                    source.lines().next().unwrap(),
                    run.trim_end()
                ));
            }
        }
    }
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}

fn check_run(source: &str, run: &str) -> Result<(), String> {
    let mut lines = run.lines();
    let head = lines.next().unwrap();
    let (words, settings) = head.split_once(';').unwrap_or((head, ""));
    let expected: Vec<_> = lines.filter_map(|line| line.trim().strip_prefix("=> ")).collect();
    assert!(!expected.is_empty(), "no expectation for {run}");

    let (mut variants, mut enabled) = (Vec::new(), Kind::defaults() - Kind::floats());
    for word in words.split_whitespace() {
        match word[1..].parse::<Kind>() {
            Ok(kind) if word.starts_with('+') => enabled |= kind,
            Ok(kind) => enabled -= kind,
            Err(_) => variants.push(&word[1..]),
        }
    }
    let mut case = shorthand::expand(source, &variants);
    let file = shorthand::launch_file(settings);
    for clause in &file.header.requires {
        warpvet_contract::require(&mut case.kernel, clause, Origin::Contract).unwrap();
    }
    transform::select_checks(&mut case.kernel, enabled);
    let mut launch = file.bind(&case.kernel).map_err(|error| error.to_string())?;
    let options = Options { enabled, max_steps: MAX_STEPS, ..Options::default() };
    let simulator = Simulator::new(&case.kernel);
    let schedules = if settings.contains("schedule") { 1 } else { SCHEDULES };
    for round in 0..schedules {
        let found = match simulator.run(&launch, &options) {
            Ok(mut outcome) => {
                live::agrees(&case.kernel, &launch, &options, &outcome)?;
                simulator.explain(&launch, &options, &mut outcome.faults);
                observe(&case, &launch, &outcome, &expected)
            }
            Err(error) => vec![format!("error: {error}")],
        };
        let is_kept = |line: &&str| round == 0 || !line.contains(" = [");
        let shorten = |line: &str| {
            let has_message =
                expected.iter().any(|other| other.starts_with(&format!("{}:", summary(line))));
            if round == 0 && has_message { line.to_owned() } else { summary(line).to_owned() }
        };
        let set = |lines: Vec<&str>| {
            lines.into_iter().filter(is_kept).map(shorten).collect::<BTreeSet<_>>()
        };
        let faults = found.iter().filter(|line| !line.contains(" = [")).count();
        let wanted = expected.iter().filter(|line| !line.contains(" = [")).count();
        if faults != wanted
            || set(found.iter().map(String::as_str).collect()) != set(expected.clone())
        {
            return Err(format!(
                "schedule {} gave\n  => {}",
                launch.schedule,
                found.join("\n  => ")
            ));
        }
        launch.schedule += 1;
    }
    Ok(())
}

fn summary(line: &str) -> &str {
    line.split_once(':').map_or(line, |(summary, _)| summary)
}

fn observe(case: &Expanded, launch: &Launch, outcome: &Outcome, expected: &[&str]) -> Vec<String> {
    let mut found: Vec<_> = outcome.faults.iter().map(|fault| describe(case, fault)).collect();
    found.extend(outcome.excluded_by.map(|_| "excluded".to_owned()));
    found.extend(outcome.interrupted.iter().map(|error| format!("error: {error}")));
    if found.is_empty() {
        found.push("clean".to_owned());
    }
    for (name, _) in expected.iter().filter_map(|line| line.split_once(" = [")) {
        let (id, _) = case.kernel.objects.iter().find(|(_, object)| object.name == name).unwrap();
        let bytes = outcome.memory.read(launch, id, 0..launch.buffers[&id].bytes);
        let ints: Vec<_> = bytes.as_chunks().0.iter().map(|&int| i32::from_le_bytes(int)).collect();
        found.push(format!("{name} = {ints:?}"));
    }
    found
}

fn describe(case: &Expanded, fault: &Fault) -> String {
    let finding = fault.finding(&case.kernel);
    let places =
        [&finding.position].into_iter().chain(finding.related.iter().map(|end| &end.position));
    let mut names: Vec<_> =
        places.filter_map(|place| case.labels.get(&place.line).cloned()).collect();
    if matches!(fault.kind, Kind::DataRace | Kind::SameValueRace | Kind::BarrierDivergence) {
        names.sort();
    }
    names.insert(0, fault.kind.to_string());
    format!("{}: {}", names.join(" "), finding.message)
}
