//! Launch files that a person wrote.

use crate::support::*;

/// A launch of [`OVERRUN`], in `k.cu`.
pub const LAUNCH: &str = "\
version = 1
source = 'k.cu'
kernel = 'overrun'
grid = [1, 1, 1]
block = [32, 1, 1]

[args]
y = { len = 32 }
";

fn replay(source: &str, launch: &str, flags: &str) -> Run {
    Project::new()
        .with("k.cu", source)
        .with("l.toml", launch)
        .run(&format!("replay l.toml {flags}"))
}

#[test]
fn a_launch_fails_until_the_kernel_is_mended() {
    replay(OVERRUN, LAUNCH, "--on sim").exits(1).says("error[out-of-bounds]").says("k.cu:3");
    replay(&OVERRUN.replace(" + 1", ""), LAUNCH, "").exits(0).says("result: clean");
}

#[test]
fn a_trace_follows_the_faulting_thread() {
    let json = replay(OVERRUN, LAUNCH, "--trace --format json").exits(1).json();
    let last = items(&json["trace"]).last().unwrap();
    assert_eq!(last["line"], 3);
    assert!(last["note"].as_str().unwrap().contains("thread 31"), "{last}");
}

#[test]
fn a_run_that_cannot_finish_is_partial() {
    let source =
        "__device__ void elsewhere(int *);\n__global__ void overrun(int *y) { elsewhere(y); }";
    replay(source, LAUNCH, "").exits(3).says("elsewhere").says("result: partial");
    replay(source, LAUNCH, "--fail-on failed").exits(0);
}

#[test]
fn a_bad_launch_file_is_refused_with_its_line() {
    for (good, bad, message) in [
        ("y = ", "z = ", "l.toml:8"),
        ("len = 32", "len = -1", "l.toml:8"),
        ("[32, 1, 1]", "[32, 1", "l.toml:"),
        ("grid", "gird", "l.toml:4"),
        ("'overrun'", "'other'", "overrun"),
        ("k.cu", "gone.cu", "gone.cu"),
    ] {
        replay(OVERRUN, &LAUNCH.replace(good, bad), "").exits(2).says(message);
    }
    replay(OVERRUN, "\0\u{1}", "").exits(2).says("l.toml");
}
