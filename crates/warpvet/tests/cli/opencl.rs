//! `warpvet run` as an OpenCL platform, on the programs in `tests/opencl`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use warpvet_toolchain::Toolchain;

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

/// Builds a program as its user would, with no help from `run`.
fn compile(project: &Project, compiler: &str, arguments: &str, links_opencl: bool) {
    let mut command = Command::new(compiler);
    command.args(arguments.split(' ')).current_dir(project.path(""));
    if links_opencl {
        // It stands in for a loader that the machine need not have, and asks for its versions.
        let names = "clGetDeviceIDs clCreateContext clCreateCommandQueue clCreateProgramWithSource \
                     clBuildProgram clCreateKernel clCreateBuffer clSetKernelArg clEnqueueTask";
        let code = String::from_iter(names.split(' ').map(|it| format!("void {it}(void) {{}}\n")));
        std::fs::write(project.path("loader.c"), code).unwrap();
        std::fs::write(project.path("versions"), "OPENCL_1.0 { global: *; };").unwrap();
        let flags = "-Wl,-soname,libOpenCL.so.1,--version-script=versions";
        compile(project, "cc", &format!("loader.c -shared {flags} -o loader.so"), false);
        command.args(["loader.so", "-idirafter"]).arg(Toolchain::locate().opencl().unwrap());
    }
    Run::of(&mut command).exits(0);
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
        let (found, marked) = (blamed(&report, &bad, true), marks(&text(&bad)));
        assert!(!found.is_disjoint(&marked), "{report:#}");
        assert!(found.iter().all(|it| marked.iter().any(|mark| mark.1 == it.1)), "{report:#}");
    }
}

#[test]
fn lent_memory_and_sub_groups_are_checked() {
    check("host_memory.c", "");
}

#[test]
fn a_proof_keeps_to_the_flags_of_a_buffer() {
    let source = r#"#include "harness.h"
        int main(int count, char **words) {
            start();
            const char *text = "kernel void k(global int *x) { if (x[0] == 7) x[0] = 0; }";
            cl_kernel k = kernel_of(build(text, NULL), "k");
            cl_mem x = buffer_of(CL_MEM_COPY_HOST_PTR | (count > 1) * CL_MEM_READ_ONLY, 4, &count);
            SET(k, 0, x);
            return RUN(queue, k, 1, PLAIN);
        }"#;
    let project = project("harness.h").with("a.c", source);
    project.run("run --prove a.c").exits(0);
    project.run("run a.c -- read-only").exits(0);
    project.run("run --prove a.c -- read-only").exits(1).says("`x`, which is CL_MEM_READ_ONLY");
}

#[test]
fn the_hosts_own_accesses_are_checked() {
    check("host_accesses.c", "");
}

#[test]
fn a_kernel_from_a_file_is_checked_there() {
    let kernel = "// caf\u{e9}\r\n#include \"put.h\"\r\n//@ requires n != 2\r\n\
                  kernel void k(global int4 *x, int n) {\r\n\
                  \x20   x[FIRST].wzyx = n, x->y = 6 / n;\r\n    put((global int *)x, n);\r\n}\r\n";
    let project = project("from_file.cpp")
        .with("kernels/my k.cl", kernel)
        .with("kernels/a copy.cl", kernel.replace("x, n)", "x, 0)"))
        .with("kernels/put.h", "void put(global int *x, int i) {\n    x[i] = 0;\n}\n")
        .with(
            "aimed.cl",
            "global int a, *global p = &a;\nkernel void k(global int *x, int n) { *x = *p; }",
        )
        .with(
            "odd.cl",
            "int absent(int);\nkernel void k(global int *x, int n) { *x = absent(n); }",
        );
    compile(&project, "c++", "from_file.cpp -g -o app", true);
    run(&project, "./app 'kernels/my k.cl' 1", 0);
    run(&project, "--device xe-lp ./app 'kernels/my k.cl' 1", 0);
    for (n, kind, file, line) in [
        (0, "div-by-zero", "kernels/my k.cl", 5),
        (2, "precondition", "kernels/my k.cl", 3),
        (4, "out-of-bounds", "kernels/put.h", 2),
    ] {
        let (_, report) = run(&project, &format!("./app 'kernels/my k.cl' {n}"), 1);
        assert_eq!(blamed(&report, file, false), [(line, kind.into())].into(), "{report:#}");
    }
    // What was cached for the old header is not used.
    let project = project.with("kernels/put.h", "void put(global int *x, int i) {}");
    run(&project, "./app 'kernels/my k.cl' 4", 0);

    let (_, report) = run(&project, "--checks +leak ./app 'kernels/my k.cl' 1", 1);
    assert_eq!(blamed(&report, "from_file.cpp", false).len(), 5, "{report:#}");
    project.run("run ./app aimed.cl 1").exits(7).says("`p`, a variable that starts as an address");
    project.run("run ./app odd.cl 1").exits(7).says("`absent`").says("result: partial");
}

#[test]
fn the_platform_is_found_with_dlopen() {
    let project = project("lookup.c");
    compile(&project, "cc", "lookup.c -ldl -o app", false);
    for library in ["libOpenCL.so", "libOpenCL.so.1"] {
        assert_eq!(run(&project, &format!("./app {library}"), 0).0, "warpvet\n");
    }
}

#[test]
fn what_is_not_supported_is_named_and_refused() {
    let program = "#include \"harness.h\"\nint main(void) {\n start();\n\
                   EXPECT(!clCreatePipe(context, 0, 4, 4, NULL, &status) && status < 0);\n}";
    let project = project("harness.h").with("pipe.cpp", program);
    project.run("run pipe.cpp").exits(3).says("clCreatePipe, which is not supported");
}

#[test]
fn pyopencl_runs_with_its_arrays() {
    let has_it = Command::new("python3").args(["-c", "import pyopencl"]).output();
    if !has_it.is_ok_and(|output| output.status.success()) {
        return println!("skipped: the `python3` on PATH has no PyOpenCL");
    }
    check("arrays.py", "python3");
}

#[test]
fn a_program_starts_with_the_heap_of_a_native_run() {
    let source = "#include <stdio.h>\n#include <stdlib.h>\nint main(void) {\nint dirty = 0;\n\
        for (int size = 8; size < 4096; size += size / 2) {\nchar *fresh = malloc(size);\n\
        for (int i = 0; i < size; i++) dirty += fresh[i] != 0;\n}\nprintf(\"%d\", dirty);\n}\n";
    let project = Project::new().with("fresh.c", source);
    compile(&project, "cc", "fresh.c -o fresh", false);
    assert_eq!(run(&project, "--on sim ./fresh", 3).0, "0");
}
