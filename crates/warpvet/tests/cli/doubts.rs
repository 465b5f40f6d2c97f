//! What is neither proved nor failed: code that is not understood, values that are not modelled,
//! empty assumptions, and a solver that breaks down.

use std::os::unix::fs::PermissionsExt;

use warpvet_toolchain::Toolchain;

use crate::support::*;

/// A one-thread kernel on line 3, whose body is on line 4.
fn project(prelude: &str, body: &str) -> Project {
    let contract = "//@ requires blockDim.x == 1 && gridDim.x <= 100000 && len(y) >= 4";
    let kernel = "__global__ void k(int *y, unsigned a, unsigned b)";
    Project::new().with("k.cu", format!("{prelude}\n{contract}\n{kernel} {{\n{body}\n}}\n"))
}

#[test]
fn what_is_not_understood_is_unproved_and_named_whichever_kinds_are_checked() {
    let recursive = "__device__ int f(int n) { return n > 0 ? f(n / 2) : 0; }";
    let cases = [
        (recursive, "f(a);", "a recursive call of `f`"),
        ("__device__ int f(int n);", "f(a);", "a call of `f`, which has no definition"),
        ("", "asm volatile(\"frobnicate.b32 %0;\" :: \"r\"(a));", "frobnicate"),
    ];
    check_all(&cases, |(prelude, body, name)| {
        for checks in ["+unsigned-wrap", "barrier-divergence", "shift-range"] {
            project(prelude, body)
                .run(&format!("prove k.cu --checks={checks}"))
                .exits(3)
                .says(name);
        }
    });
}

#[test]
fn no_witness_rests_on_a_value_that_is_not_modelled() {
    let product = "using namespace nvcuda::wmma;
        fragment<matrix_a, 16, 16, 16, half, row_major> l;
        fragment<matrix_b, 16, 16, 16, half, row_major> r;
        fragment<accumulator, 16, 16, 16, float> sum;
        fill_fragment(l, 1.f), fill_fragment(r, 1.f), fill_fragment(sum, 0.f);
        mma_sync(sum, l, r, sum);
        assert(sum.x[0] > 1);";
    let cases = [
        ("#include <mma.h>", product),
        ("", "int q; remquof(7.f, 2.f, &q); assert(q != 0);"),
        ("", "assert(printf(\"%d\", 1) != 0);"),
    ];
    check_all(&cases, |(prelude, body)| {
        project(prelude, body).run("prove k.cu --checks assertion --no-infer").exits(3);
    });
}

#[test]
fn no_witness_leaves_out_a_block_that_breaks_an_assumption() {
    let project = project("", "//@ assume blockIdx.x < a\nassert(a > 1);");
    project.run("prove k.cu --no-infer --grid 100000").exits(3);
    project.run("prove k.cu --no-infer").exits(1);
}

#[test]
fn an_assumption_that_rules_out_every_run_is_an_error() {
    for body in ["//@ assume blockDim.x > 1\ny[9] = 0;", "__warpvet_assume(a < b && b < a);"] {
        project("", body).run("prove k.cu").exits(2).says("k.cu:4").says("cannot hold");
    }
    project("", "if (a > 5) {\n//@ assume a < 3\ny[1] = 0; }").run("prove k.cu").exits(0);
}

#[test]
fn kernels_in_library_headers_are_named_as_unchecked() {
    let header = "__global__ void theirs(int *y) { y[-1] = 0; }\n__global__ void empty() {}\n";
    let project = project("#include <library.h>", "").with("system/library.h", header);
    let run = project.run("prove k.cu -- -isystem system").exits(0);
    run.says("kernels in library headers are not checked: theirs");
}

#[test]
fn a_solver_that_hangs_or_dies_costs_one_check() {
    let body = "if (blockIdx.x == 0) assert((a ^ b) == (a | b) - (a & b));
        else assert(a + b == (a | b) + (a & b));";
    let z3 = Toolchain::locate().z3().unwrap();
    check_all(&["exec sleep 60", "exit 1"], |trouble| {
        let script = format!(
            "#!/bin/sh\n[ $1 = -in ] && mkdir tried && {trouble}\nexec \"$REAL_Z3\" \"$@\"\n"
        );
        let project = project("", body).with("z3", script);
        std::fs::set_permissions(project.path("z3"), PermissionsExt::from_mode(0o755)).unwrap();
        let mut command = project.command("prove k.cu --no-infer --format json");
        command.env("WARPVET_Z3", project.path("z3")).env("REAL_Z3", &z3);
        let report = Run::of(&mut command).exits(3).json();
        let assertions = &report["kernels"][0]["checks"]["assertion"];
        assert_eq!(*assertions, serde_json::json!({"proved": 1, "unproved": 1}));
    });
}

#[test]
fn a_cast_pointer_does_not_keep_its_vectors_sign() {
    let source = "__kernel void k(__global uint4 *x) { x[0] = as_uint4(*(__global int4 *)x + 1); }";
    Project::new().with("k.cl", source).run("prove k.cl").exits(3).says("signedness is lost");
}

#[test]
fn a_length_that_cannot_be_inferred_is_no_fault() {
    let source =
        "__global__ void k(int *t, const unsigned *x) { t[__popc(x[0]) * x[1] % x[2]] = 0; }";
    let run =
        Project::new().with("k.cu", source).run("prove k.cu --checks out-of-bounds --format json");
    assert_eq!(run.exits(3).faults().len(), 0);
}
