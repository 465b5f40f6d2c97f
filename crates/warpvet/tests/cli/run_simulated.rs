//! `warpvet run` for CUDA on the simulator, over the programs in `tests/gpu` and `tests/simulated`.

use std::path::Path;
use std::process::Command;

use warpvet_ir::Kind;

use crate::run_gpu::{check_on, read, runs, works};
use crate::support::*;

/// The first line builds the program, and the others find it in the cache.
fn check_source(name: &str) {
    let (source, text) = read(name);
    let check = |line: &&str| check_on("sim", &[&source, Path::new("--")], &source, line);
    let lines = runs(&text, "sim");
    check(&lines[0]);
    check_all(&lines, check);
}

#[test]
fn planted_faults_are_found() {
    check_source("planted_faults.cu");
}

#[test]
fn workloads_give_right_answers() {
    check_source("workloads.cu");
}

#[test]
fn math_inside_its_domain_is_clean() {
    check_source("math.cu");
}

#[test]
fn streams_graphs_and_allocations_are_followed() {
    check_source("host.cu");
}

#[test]
fn the_hosts_own_accesses_are_checked() {
    check_source("../simulated/host_accesses.cu");
}

#[test]
fn the_hosts_memory_has_bounds_a_life_and_unwritten_bytes() {
    check_source("../simulated/host_memory.cu");
}

#[test]
fn a_run_that_a_signal_ends_is_partial() {
    let source = "#include <csignal>\n__global__ void k() {}\n\
        int main() { k<<<1, 1>>>(); raise(SIGKILL); }\n";
    let run = Project::new().with("a.cu", source).run("run --on sim a.cu");
    run.says("the work that the signal cut short").says("result: partial");
}

#[test]
fn the_runtime_behaves_as_cudas() {
    check_source("../simulated/runtime.cu");
}

#[test]
fn the_driver_runs_ptx() {
    check_source("../simulated/driver.c");
}

#[test]
fn nvccs_programs_run_from_their_ptx() {
    if !works("nvcc", &["--version"]) {
        return;
    }
    let project = Project::new();
    let build = |flags: &str, source: &Path| {
        let mut nvcc = Command::new("nvcc");
        nvcc.args(["-g", "-lineinfo", "-o"]).args([&project.path("program"), source]);
        Run::of(nvcc.args(flags.split_whitespace())).exits(0);
        project.path("program")
    };
    for (name, flags) in
        [("host.cu", ""), ("../simulated/runtime.cu", "-default-stream per-thread")]
    {
        let (source, text) = read(name);
        let program = build(&format!("-cudart shared {flags}"), &source);
        check_all(&runs(&text, "sim"), |line| check_on("sim", &[&program], &source, line));
    }
    build("", &read("builds.cu").0);
    project.run("run --on sim ./program 32").exits(3).says("build with `-cudart shared`");
}

#[test]
fn a_program_of_several_files_is_built_again_when_a_header_changes() {
    let kernels = "#include \"size.h\"\n//@ requires n <= LIMIT\n\
        __global__ void count(int *y, int n) { y[threadIdx.x] = n; }\n\
        extern \"C\" void launch(int *y, int n) { count<<<1, SIZE>>>(y, n); }\n";
    let main = "#include <cuda_runtime.h>\n#include <stdio.h>\nvoid launch(int *, int);\n\
        int main(int count, char **words) { int *y, last; cudaMalloc((void **)&y, 128);\n\
        launch(y, count); cudaMemcpy(&last, y + 31, 4, cudaMemcpyDeviceToHost); printf(\"%d\", last); }\n";
    let project = Project::new().with("a b.cu", kernels).with("main.c", main);
    let project = project.with("inc/size.h", "#define SIZE 32\n");
    let run = "run --on sim main.c 'a b.cu' -I inc -DLIMIT=2 -O2 -arch=native -lcudart -lm --";
    assert_eq!(project.run(&format!("{run} x")).exits(0).stdout, "2");
    project.run(&format!("{run} x y")).exits(1).says("breaks `requires n <= LIMIT`");
    let project = project.with("inc/size.h", "#define SIZE 33\n");
    project.run(run).exits(1).says("--> a b.cu:3");
    project.run("run --on sim main.c").exits(2).says("launch");
    project.with("bad.cu", "int").run("run --on sim bad.cu").exits(2).says("bad.cu:1");
}

#[test]
fn a_variable_of_another_file_is_not_made_up() {
    let main = "extern __device__ int seven;\n__global__ void get(int *y) { *y = seven; }\n\
        int main() { int *y; cudaMalloc(&y, 4); get<<<1, 1>>>(y); }\n";
    let project = Project::new().with("a.cu", main).with("b.cu", "__device__ int seven = 7;\n");
    project.run("run --on sim a.cu b.cu -rdc=true").exits(3).says("defined in another file");
}

#[test]
fn the_on_board_programs_give_right_answers() {
    let folder = std::fs::read_dir(repository().join("examples/space")).unwrap();
    let mut programs = Vec::from_iter(folder.map(|entry| entry.unwrap().path()));
    programs.retain(|path| path.extension().is_some_and(|extension| extension == "cu"));
    check_all(&programs, |program| check_on("sim", &[program], program, "| | clean"));
}

#[test]
fn the_manual_is_right_about_the_host() {
    check_all(&Vec::from_iter(Kind::host() - Kind::IgnoredError), |&kind| {
        let blocks = code_blocks(warpvet_report::manual_page(kind));
        let examples = blocks.zip([kind.to_string(), "clean".into()]);
        for ((_, code), expected) in examples.filter(|((language, _), _)| *language == "cuda") {
            let project = Project::new().with("example.cu", code);
            let source = project.path("example.cu");
            check_on("sim", &[&source], &source, &format!("--checks +{kind} | | {expected}"));
        }
    });
}
