//! `warpvet run` as an OpenCL platform, on the programs in `tests/opencl`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::*;

fn path(name: &str) -> PathBuf {
    repository().join("crates/warpvet/tests/opencl").join(name)
}

fn text(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap()
}

/// A project that has the program, and the header that the programs share.
fn project(name: &str) -> Project {
    Project::new().with(name, text(name)).with("harness.h", text("harness.h"))
}

/// What the program printed, and the report.
#[track_caller]
fn run(project: &Project, arguments: &str, status: i32) -> (String, Value) {
    let run = project.run(&format!("run --format json {arguments}")).exits(status);
    let report = serde_json::from_str(&run.stderr);
    (run.stdout.clone(), report.unwrap_or_else(|_| panic!("no JSON in\n{}", run.printed())))
}

type Marks = BTreeSet<(u64, String)>;

fn marks(source: &str) -> Marks {
    let mark = |(line, number): (&str, u64)| Some((number, line.split_once(" FAULT: ")?.1.into()));
    source.lines().zip(1..).filter_map(mark).collect()
}

/// The findings' lines and kinds. With `related`, also the lines that they refer to.
fn blamed(report: &Value, name: &str, related: bool) -> Marks {
    let places = items(&report["findings"]).flat_map(|finding| {
        let others = items(&finding["related"]).filter(move |_| related);
        others.chain([&finding["location"]]).map(move |place| {
            let is_own = place["file"].as_str().unwrap().ends_with(name);
            let line = place["line"].as_u64().filter(|_| is_own).unwrap_or(0);
            (line, finding["kind"].as_str().unwrap().into())
        })
    });
    places.collect()
}

/// The program does what it expects, and has a finding on each marked line and on no other.
#[track_caller]
fn check(name: &str, flags: &str) {
    let marks = marks(&text(name));
    let (printed, report) =
        run(&project(name), &format!("{flags} {name}"), i32::from(!marks.is_empty()));
    assert_eq!((&*printed, blamed(&report, name, false)), ("ok\n", marks), "{report:#}");
}

#[test]
fn memory_holds_what_it_should() {
    check("memory.c", "");
}

#[test]
fn ordered_commands_are_clean() {
    check("order.c", "");
}

#[test]
fn programs_are_built_linked_and_described() {
    check("programs.c", "");
}

#[test]
fn images_follow_the_specification() {
    check("images.c", "");
}

#[test]
fn each_fault_is_found_on_its_own_line() {
    check("faults.c", "");
}

#[test]
fn a_faulty_twin_fails_and_the_other_is_clean() {
    for (name, size) in [("random_stream", 100), ("triangular_numbers", 64)] {
        let (good, bad) = (format!("{name}.ok.c"), format!("{name}.bad.c"));
        assert_eq!(run(&project(&good), &format!("{good} -- {size}"), 0).0, "ok\n");
        let (_, report) = run(&project(&bad), &format!("{bad} -lOpenCL -- {size}"), 1);
        assert_eq!(items(&report["findings"]).count(), 1, "{report:#}");
        assert!(!blamed(&report, &bad, true).is_disjoint(&marks(&text(&bad))), "{report:#}");
    }
}
