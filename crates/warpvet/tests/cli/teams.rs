//! Baselines, stale waivers and shards.

use serde_json::Value;

use crate::support::*;

const PROGRAM: &str = "\
__global__ void fill(int *y) { y[threadIdx.x] = 0; }
__global__ void spare(int *y) { y[0] = threadIdx.x; }
int main() {
    int *y;
    cudaMalloc(&y, 16 * sizeof(int));
    fill<<<1, 32>>>(y);
}
";

#[test]
fn only_new_findings_fail_a_run_with_a_baseline() {
    let project = Project::new().with("a.cu", OVERRUN).with("b.cu", BARE);
    project.run("prove . --format json -o old.json").exits(1);
    let prove = "prove . --baseline old.json";
    project.run(prove).exits(0).says("baseline: 0 new findings");

    let moved =
        format!("// new\n\n{}", OVERRUN.replace("    y[", "\ty[").replace("0;", "0; // why"));
    let project = project.with("a.cu", moved.replace('\n', "\r\n"));
    project.run(prove).exits(0);

    let project = project.with("b.cu", BARE.replace("i < n", "i <= n"));
    project.run(prove).exits(3);
    let project = project.with("b.cu", BARE).with("copy/a.cu", OVERRUN);
    project.run(prove).exits(1).says("baseline: 1 new finding,");

    project.run("prove . --baseline a.cu").exits(2).says("a.cu is not a JSON report");
    project.run("prove . --baseline none.json").exits(2).says("cannot read none.json");
}

#[test]
fn a_waiver_that_matches_no_check_is_reported() {
    let waived = |kind| OVERRUN.replace("    y[", &format!("    //@ allow {kind}: known\n    y["));
    let project = Project::new().with("a.cu", waived("out-of-bounds"));
    assert!(!project.run("prove a.cu").exits(0).stdout.contains("matches no check"));
    let project = project.with("a.cu", waived("div-by-zero"));
    project.run("prove a.cu").exits(1).says("the waiver of div-by-zero (known) matches no check");
    assert_eq!(project.run("prove a.cu --format json").json()["waivers"][0]["used"], false);
}

/// Without what depends on how the work was divided.
fn timeless(mut report: Value) -> Value {
    report["record"]["commands"].take();
    for kernel in report["kernels"].as_array_mut().unwrap() {
        kernel["seconds"].take();
    }
    for finding in report["findings"].as_array_mut().unwrap() {
        finding.pointer_mut("/witness/file").map(Value::take);
    }
    report
}

#[test]
fn merged_shards_equal_one_run() {
    let includer = "#include \"shared.cuh\"\n";
    let mut project =
        (Project::new().with("a.cu", SAFE).with("b.cu", OVERRUN).with("c.cu", includer))
            .with("d.cu", includer)
            .with("shared.cuh", BARE)
            .with("e.cl", "kernel void e(global int *y) { y[0] = get_global_id(0); }");
    for (shards, added) in [(7, ""), (2, PROGRAM)] {
        project = project.with("main.cu", added);
        let whole = project.run("prove . --format json").exits(1).json();
        let mut merge = "merge --format json".to_owned();
        for index in (1..=shards).rev() {
            let shard = project.run(&format!("prove . --shard {index}/{shards} -o {index}.json"));
            assert_ne!(shard.status, Some(2), "{}", shard.printed());
            merge += &format!(" {index}.json");
        }
        assert_eq!(timeless(project.run(&merge).exits(1).json()), timeless(whole));
    }
}

#[test]
fn merge_refuses_what_is_not_one_whole_job() {
    let project = Project::new().with("a.cu", SAFE);
    for shard in ["1/2 -o 1.json", "2/2 -o 2.json", "2/2 -o other.json --checks data-race"] {
        project.run(&format!("prove a.cu --shard {shard}")).exits(0);
    }
    project.run("merge 1.json 2.json").exits(0).says("1 kernel proved");
    project.run("merge 1.json").exits(2).says("1 of 2 shards are missing: 2");
    project.run("merge 1.json 1.json").exits(2).says("the same shard");
    project.run("merge 1.json other.json").exits(2).says("different inputs");
    project.run("prove a.cu --shard 0/2").exits(2).says("expected I/N");
    project.run("prove a.cu --kernel none --shard 1/1 -o none.json").exits(0);
    project.run("merge none.json").exits(2).says("nothing to check");
}

#[test]
fn a_shard_takes_whole_programs_and_compiles_only_their_kernels() {
    let (kernels, main) = PROGRAM.split_at(PROGRAM.find("int main").unwrap());
    let mut project = Project::new();
    for name in ["a", "b"] {
        let launcher = format!("{kernels}{}", main.replace("int main", &format!("void {name}")));
        let main = format!("void {name}();\nint main() {{ {name}(); }}\n");
        project = project.with(&format!("{name}/k.cu"), launcher);
        project = project.with(&format!("{name}/main.cpp"), main);
    }
    let whole = project.run("prove . --format json").exits(1).json();
    for (index, folder) in [(1, "a/"), (2, "b/")] {
        project.run(&format!("prove . --shard {index}/2 -o {index}.json")).exits(1);
        let own = project.run(&format!("prove . --shard {index}/2")).json();
        let sources = own["record"]["sources"].as_object().unwrap();
        assert!(sources.keys().all(|path| path.starts_with(folder)), "{sources:?}");
    }
    let merged = project.run("merge 1.json 2.json --format json").exits(1).json();
    assert_eq!(timeless(merged), timeless(whole));
}
