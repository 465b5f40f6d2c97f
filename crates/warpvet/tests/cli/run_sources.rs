//! How `warpvet run` builds sources.

use std::fs;

use crate::support::*;

const SETTINGS: &str = "include = [\"my include\"]\ndefine = [\"SCALE=3\"]\n";

/// Only its header says which language it is in.
const MAIN: &str = "\
#include <stdio.h>
#include \"api.h\"
int main() { return printf(\"%d\\n\", SCALE * BASE) < 0; }
";

fn project(name: &str, api: &str) -> Project {
    Project::new()
        .with("app/warpvet.toml", SETTINGS)
        .with("app/my include/api.h", format!("#include <{api}>\n#define BASE 7\n"))
        .with(&format!("app/{name}"), MAIN)
}

#[test]
fn the_settings_beside_the_source_give_folders_and_macros() {
    check_all(&[("main.cpp", "cuda_runtime.h"), ("main.c", "CL/cl.h")], |(name, api)| {
        let project = project(name, api);
        let printed = |flags| project.run(&format!("run --on sim app/{name} {flags}")).stdout;
        assert_eq!((printed(""), printed("-DSCALE=2")), ("21\n".into(), "14\n".into()));
    });
}

#[test]
fn an_opencl_program_is_built_again_only_after_a_change() {
    let project = project("main.c", "CL/cl.h");
    let run = |project: &Project| {
        // With this flag, clang prints its command whenever it is run.
        let run = project.run("run app/main.c -v");
        (run.stdout, run.stderr.contains("clang version"))
    };
    assert_eq!(run(&project), ("21\n".into(), true));
    assert_eq!(run(&project), ("21\n".into(), false));
    let header = fs::read_to_string(project.path("app/my include/api.h")).unwrap();
    let project = project.with("app/my include/api.h", header.replace('7', "8"));
    assert_eq!(run(&project), ("24\n".into(), true));
    let project = project.with("app/api.h", header.replace('7', "9"));
    assert_eq!(run(&project), ("27\n".into(), true));
}

#[test]
fn misplaced_words_are_explained() {
    let project = Project::new().with("k.cu", SAFE).with("k.cl", "").with("plain.c", "");
    project.run("run k.cu 100").exits(2).says("arguments come after `--`");
    project.run("run k.cu --checks=data-race").exits(2).says("must come before the sources");
    project.run("run k.cl").exits(2).says("try `warpvet prove`");
    project.run("run plain.c").exits(2).says("includes no header of CUDA, OpenCL or SYCL");
}
