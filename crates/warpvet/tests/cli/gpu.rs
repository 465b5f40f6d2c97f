//! `replay` for a real GPU. What needs one is skipped where there is none.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

fn launch(name: &str) -> PathBuf {
    repository().join(format!("crates/warpvet/tests/gpu/{name}.toml"))
}

fn replay(project: &Project, name: &str, flags: &str) -> Run {
    Run::of(project.command(&format!("replay {flags}")).arg(launch(name)))
}

fn has_gpu() -> bool {
    let opened = warpvet_driver::Gpu::open().map(drop);
    opened.inspect_err(|why| eprintln!("skipped: {why}")).is_ok()
}

#[test]
fn a_packed_launch_needs_no_compiler() {
    let project = Project::new();
    replay(&project, "arguments", "--pack packed.toml").exits(0);
    let packed = fs::read_to_string(project.path("packed.toml")).unwrap();
    assert!(packed.contains(".entry _ZN6filter5apply"), "{packed}");
    let run = |text: String| {
        let project = Project::new().with("l.toml", text.replace("arguments.cu", "gone.cu"));
        Run::of(project.command("replay l.toml").env("WARPVET_CLANG", "none"))
    };
    run(packed.clone()).exits(0).says("result: clean");
    run(packed.replace("len = 100", "len = 50")).exits(1).says("error[out-of-bounds]");
    run(packed.replace("block0:", "")).exits(2).says("pack it again");
    run(packed.replace("by = \"", "by = \"0")).exits(2).says("gone.cu");
}

#[test]
fn the_gpu_agrees_with_the_simulator() {
    if !has_gpu() {
        return drop(replay(&Project::new(), "arguments", "--on gpu").exits(2));
    }
    for name in ["arguments", "arithmetic", "library"] {
        replay(&Project::new(), name, "--on gpu").exits(0).says("compared with the simulator");
    }
}

#[test]
fn the_audit_agrees_with_the_table() {
    let run = Project::new().run("math --audit acosf");
    if has_gpu() {
        run.exits(0).says("all 2^32")
    } else {
        run.exits(2)
    };
}
