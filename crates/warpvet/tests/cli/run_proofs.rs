//! `warpvet run --prove`.

use serde_json::Value;

use crate::support::*;

fn run(flags: &str, scenario: &str) -> Run {
    let source = repository().join("crates/warpvet/tests/simulated/proofs.cu");
    let project = Project::new();
    Run::of(project.command(&format!("run --on sim {flags}")).arg(source).args(["--", scenario]))
}

fn report(flags: &str, scenario: &str, status: i32) -> Value {
    serde_json::from_str(&run(&format!("--format json {flags}"), scenario).exits(status).stderr)
        .unwrap()
}

#[test]
fn launches_are_proved_at_their_sizes() {
    for scenario in ["sizes", "promised", "apart", "float"] {
        assert_eq!(report("--prove", scenario, 0)["proofs"]["status"], "proved", "{scenario}");
    }
    run("--prove", "sizes").exits(0).says("12 launches checked, for all data: proved");
}

#[test]
fn other_data_can_break_a_clean_launch() {
    for (scenario, kind) in [("gather", "out-of-bounds"), ("overlapping", "data-race")] {
        run("", scenario).exits(0);
        let finding = &report("--prove", scenario, 1)["findings"][0];
        assert_eq!((&finding["kind"], &finding["verdict"]), (&kind.into(), &"failed".into()));
        assert!(items(&finding["related"]).any(|place| place["note"] == "launched here"));
    }
}

#[test]
fn only_deciding_numbers_count_toward_the_limit() {
    run("--prove --prove-limit 3", "sizes").exits(0);
    run("--prove --prove-limit 2", "sizes").exits(3).says("other sizes than its first 2");
    run("--timeout 1", "sizes").exits(2).says("only with --prove");
}

#[test]
fn what_a_proof_is_not_told_of_a_launch_is_neither_proved_nor_failed() {
    run("--prove", "written").exits(0);
    for (scenario, kind) in [("unwritten", "uninitialized"), ("in_place", "data-race")] {
        let finding = &report("--prove", scenario, 3)["findings"][0];
        assert_eq!((&finding["kind"], &finding["verdict"]), (&kind.into(), &"unproved".into()));
    }
}

#[test]
fn a_witness_of_a_launch_is_saved_and_replays() {
    let source = repository().join("crates/warpvet/tests/simulated/proofs.cu");
    let project = Project::new();
    for (scenario, kind) in [("gather", "out-of-bounds"), ("overlapping", "data-race")] {
        let mut command = project.command("run --on sim --prove --witness-dir w --format json");
        let run = Run::of(command.arg(&source).args(["--", scenario])).exits(1);
        let report: Value = serde_json::from_str(&run.stderr).unwrap();
        let file = report["findings"][0]["witness"]["file"].as_str().unwrap();
        assert!(file.starts_with("w/"), "{file}");
        project.run(&format!("replay {file}")).exits(1).says(&format!("error[{kind}]"));
    }
}
