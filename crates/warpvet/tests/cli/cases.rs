//! The twins in `tests/cases`, and the examples.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::*;

pub fn sources_in(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension != "md")).collect()
}

fn name_of(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

fn twins(which: &str) -> Vec<PathBuf> {
    let all = sources_in(&repository().join("crates/warpvet/tests/cases"));
    all.into_iter().filter(|path| name_of(path).contains(which)).collect()
}

/// The kinds and lines of a file's `// FAULT: a|b` comments.
pub fn marks(source: &str) -> Vec<(&str, usize)> {
    let marked = source.lines().zip(1..).filter_map(|(line, number)| {
        Some((line.split_once("// FAULT: ")?.1.split_whitespace().next()?, number))
    });
    marked.flat_map(|(kinds, number)| kinds.split('|').map(move |kind| (kind, number))).collect()
}

pub fn touches(fault: &Value, kind: &str, line: &Value) -> bool {
    let mut places = items(&fault["related"]).chain([&fault["location"]]);
    fault["kind"] == kind && places.any(|place| place["line"] == *line)
}

#[test]
fn bad_twins_fail_where_marked_and_their_witnesses_replay() {
    check_all(&twins(".bad."), |case| {
        let project = Project::new();
        let faults = Run::of(project.command("prove --format json").arg(case)).exits(1).faults();
        let source = std::fs::read_to_string(case).unwrap();
        let is_found =
            |&(kind, line): &(&str, usize)| faults.iter().any(|f| touches(f, kind, &line.into()));
        assert!(marks(&source).iter().any(is_found), "{case:?}: {faults:#?}");
        for fault in &faults {
            let witness = fault["witness"]["file"].as_str().unwrap();
            let replayed = Run::of(project.command("replay --format json").arg(witness)).exits(1);
            let (kind, line) = (fault["kind"].as_str().unwrap(), &fault["location"]["line"]);
            assert!(
                replayed.faults().iter().any(|f| touches(f, kind, line)),
                "{}",
                replayed.stdout
            );
        }
    });
}

#[test]
fn ok_twins_are_proved() {
    check_all(&twins(".ok."), |case| {
        Run::of(Project::new().command("prove").arg(case)).exits(0);
    });
}

#[test]
fn examples_with_a_contract_are_silver() {
    let mut examples = sources_in(&repository().join("examples"));
    examples.retain(|path| !name_of(path).starts_with("buggy_"));
    examples.retain(|path| !path.starts_with(repository().join("examples/space")));
    examples.retain(|path| std::fs::read_to_string(path).unwrap().contains("//@ requires"));
    check_all(&examples, |example| {
        Run::of(Project::new().command("prove").arg(example)).exits(0).says("level silver");
    });
}

/// Each kernel in `features` stands alone, so each must have its file's verdict.
#[test]
fn every_kernel_of_a_feature_has_its_verdict() {
    let mut cases = sources_in(&repository().join("crates/warpvet/tests/cases/features"));
    cases.retain(|case| !name_of(case).contains(".ok."));
    check_all(&cases, |case| {
        let run = Run::of(Project::new().command("prove --no-infer --format json").arg(case));
        let verdict = if name_of(case).contains(".bad.") { "failed" } else { "unproved" };
        for kernel in items(&run.json()["kernels"]) {
            assert_eq!(kernel["status"], verdict, "{}", kernel["name"]);
        }
        let faults = run.faults();
        for (kind, line) in marks(&std::fs::read_to_string(case).unwrap()) {
            assert!(faults.iter().any(|f| touches(f, kind, &line.into())), "{case:?}:{line}");
        }
    });
}
