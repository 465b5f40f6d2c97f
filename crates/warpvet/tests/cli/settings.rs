//! Flags and `warpvet.toml`.

use crate::support::*;

#[test]
fn a_bare_kernel_is_conditional() {
    let project = Project::new().with("k.cu", BARE);
    project.run("prove k.cu").exits(3).says("//@ requires len(y) >= n").says("termination");
    project.run("prove k.cu --fail-on failed").exits(0);
    project.run("prove k.cu --no-infer").exits(1);
}

#[test]
fn a_contract_can_come_from_flags_or_settings() {
    let project = Project::new().with("src/k.cu", BARE);
    project.run("prove src/k.cu --block 64 --grid 4 --requires 'len(y) >= 256'").exits(0);
    let settings = "block = 64\n[kernels.bare]\ngrid = [4]\nrequires = ['len(y) == 256']\n";
    let project = project.with("warpvet.toml", settings);
    project.run("prove src/k.cu").exits(0);
    project.run("prove src/k.cu --grid 5").exits(1);
}

#[test]
fn a_waiver_in_the_settings_is_listed_and_keeps_to_its_line() {
    let with_waiver = |line: &str| {
        let waiver =
            format!("[[kernels.overrun.allow]]\nkind = 'out-of-bounds'\nreason = 'padded'\n{line}");
        Project::new().with("k.cu", OVERRUN).with("warpvet.toml", waiver).run("prove k.cu")
    };
    with_waiver("").exits(0).says("waived: padded");
    with_waiver("line = 3").exits(0).says("waived: padded");
    with_waiver("line = 4").exits(1);
}

#[test]
fn checks_can_be_turned_off() {
    let project = Project::new().with("k.cu", OVERRUN);
    project.run("prove k.cu --checks -out-of-bounds").exits(0).says("taken to be apart");
    let project = project.with("warpvet.toml", "checks = 'data-race'");
    project.run("prove k.cu").exits(0);
    project.run("prove k.cu --checks +out-of-bounds").exits(1);
}

#[test]
fn a_witness_replays_from_anywhere_with_the_flags_that_made_it() {
    let source = "#include <step.h>\n__global__ void k(int *y) { y[threadIdx.x + STEP] = 0; }\n";
    let project = Project::new().with("k.cu", source).with("my inc/step.h", "#define STEP FAR\n");
    let flags = "-I 'my inc' -DFAR=1 --block 32 --grid 1 --requires 'len(y) == 32'";
    let run = project.run(&format!("prove k.cu {flags} --witness-dir w --format json")).exits(1);
    let witness = project.path(run.faults()[0]["witness"]["file"].as_str().unwrap());
    assert!(witness.starts_with(project.path("w")));
    Run::of(Project::new().command("replay").arg(witness)).exits(1).says("error[out-of-bounds]");
}

#[test]
fn a_witness_that_cannot_be_saved_does_not_lose_the_report() {
    let project = Project::new().with("k.cu", OVERRUN).with("taken", "");
    project
        .run("prove k.cu --witness-dir taken")
        .exits(1)
        .says("error[out-of-bounds]")
        .says("taken");
}

#[test]
fn the_report_can_go_to_a_file() {
    let project = Project::new().with("k.cu", SAFE);
    assert_eq!(
        project.run("prove k.cu --no-cache --format json -o out/r.json").exits(0).stdout,
        ""
    );
    let written = std::fs::read_to_string(project.path("out/r.json")).unwrap();
    assert!(written.contains(r#""status": "proved""#), "{written}");
}

#[test]
fn emitted_ir_reads_back() {
    let run = Project::new().with("k.cu", SAFE).run("prove k.cu --emit-ir").exits(0);
    assert_eq!(warpvet_ir::text::parse(&run.stdout).unwrap().name, "safe");
}

#[test]
fn a_table_for_no_kernel_is_reported_when_whole_folders_are_checked() {
    let tables = "[kernels.safe]\nblock = 32\n[kernels.sfae]\nblock = 64\n";
    let project = Project::new().with("k.cu", SAFE).with("warpvet.toml", tables);
    let warnings = project.run("prove .").exits(0).says("a table for `sfae`").stderr;
    assert_eq!(warnings.lines().count(), 1);
    assert_eq!(project.run("prove k.cu").exits(0).stderr, "");
}

#[test]
fn the_name_of_the_output_chooses_a_format_that_nothing_else_does() {
    let project = Project::new().with("k.cu", SAFE);
    let cases = [
        ("r.json", "", '{'),
        ("r.HTML", "", '<'),
        ("r.log", "", 'k'),
        ("t.json", "--format text", 'k'),
    ];
    for (file, flags, first) in cases {
        project.run(&format!("prove k.cu -o {file} {flags}")).exits(0);
        assert!(std::fs::read_to_string(project.path(file)).unwrap().starts_with(first), "{file}");
    }
}
