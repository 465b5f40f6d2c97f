//! Folders, compilation databases, templates and the other kinds of input.

use serde_json::json;

use crate::support::*;

const TEMPLATE: &str = "\
//@ requires blockDim.x == 32 && gridDim.x == 1 && len(y) == 32
template <typename T, int STEP> __global__ void fill(T *y) {
    y[threadIdx.x + STEP] = 0;
}
";

#[test]
fn a_folder_goes_on_past_a_file_that_does_not_compile() {
    let project = (Project::new().with("a/broken.cu", "nonsense").with("b/safe.cu", SAFE))
        .with("b/host_only.cu", "int main() {}")
        .with("c.cu", OVERRUN)
        .with(".hidden/k.cu", BARE);
    let run = project.run("prove . --format json -j 3").exits(2).says("broken.cu:1");
    assert_eq!(run.kernel_names(), ["safe", "overrun"]);
    assert_eq!((&run.json()["status"], items(&run.json()["errors"]).count()), (&json!("error"), 1));
    project.run("prove b").exits(0);
}

#[test]
fn kernels_are_chosen_by_name() {
    let project = Project::new().with("k.cu", [SAFE, OVERRUN].concat());
    assert_eq!(
        project.run("prove k.cu --kernel ^s --format json").exits(0).kernel_names(),
        ["safe"]
    );
}

#[test]
fn a_kernel_in_a_shared_header_is_reported_once() {
    let project = (Project::new().with("k.cuh", SAFE))
        .with("a.cu", "#include \"k.cuh\"\n")
        .with("b.cu", "#include \"k.cuh\"\n");
    assert_eq!(project.run("prove . a.cu --format json").exits(0).kernel_names(), ["safe"]);
}

#[test]
fn a_compilation_database_gives_files_and_flags() {
    let command = "nvcc -forward-unknown-to-host-compiler --options-file flags.rsp -O3 \
        -gencode arch=compute_80,code=sm_80 -Xcompiler -fPIC,-DHOST -x cu -c ../src/k.cpp -o k.o";
    let source = "#if __CUDA_ARCH__ == 800 && defined(HOST)\n#include <kernel.h>\n#endif\n";
    let project = Project::new();
    let database = json!([
        {"directory": project.path("build"), "file": "../src/k.cpp", "command": command},
        {"directory": project.path(""), "file": "main.cpp", "arguments": ["c++", "-c", "main.cpp"]},
        {"directory": project.path(""), "file": "bad.cu", "arguments": ["nvcc", "-c", "bad.cu"]},
    ]);
    let project = (project.with("build/compile_commands.json", database.to_string()))
        .with("build/flags.rsp", "-I\"../my inc\"\n")
        .with("my inc/kernel.h", SAFE)
        .with("src/k.cpp", source)
        .with("bad.cu", OVERRUN);
    assert_eq!(
        project.run("prove -p build --format json").exits(1).kernel_names(),
        ["overrun", "safe"]
    );
    project.run("prove -p build/compile_commands.json src").exits(0);
    project.run("prove -p build main.cpp").exits(2).says("main.cpp");
}

#[test]
fn the_architecture_in_the_flags_sets_the_limits_on_launches() {
    let source = "//@ requires 0 < n && n <= 100000 && bytes(scratch) == n
        __global__ void k(int n) { extern __shared__ char scratch[]; if (threadIdx.x == 0) scratch[0] = 0; }";
    let project = Project::new().with("k.cu", source);
    project.run("prove k.cu -- -arch=sm_90").exits(0);
    project.run("prove k.cu -- -arch=sm_75").exits(1).says("error[invalid-launch]");
}

#[test]
fn a_template_is_unchecked_until_it_is_instantiated() {
    let project = Project::new().with("k.cu", TEMPLATE).with("safe.cu", SAFE);
    project.run("prove k.cu").exits(2).says("--instantiate 'fill<");
    assert_eq!(
        project.run("prove . --format json").exits(0).json()["unchecked"][0]["name"],
        "fill"
    );
    project.run("prove . --instantiate 'fill<float, 0>'").exits(0).says("fill<float, 0>");
    project.run("prove . --instantiate 'absent<1>'").exits(2).says("absent");

    let run = project.run("prove k.cu --instantiate 'fill<char, 1>' --format json").exits(1);
    Run::of(project.command("replay").arg(run.faults()[0]["witness"]["file"].as_str().unwrap()))
        .exits(1);
}

#[test]
fn ptx_takes_its_contract_from_flags() {
    let ptx = "\
.version 8.0
.target sm_80
.address_size 64
.visible .entry fill(.param .u64 y) {
    .reg .b32 %r<2>;
    .reg .b64 %rd<4>;
    ld.param.u64 %rd1, [y];
    mov.u32 %r1, %tid.x;
    mul.wide.u32 %rd2, %r1, 4;
    add.s64 %rd3, %rd1, %rd2;
    st.global.u32 [%rd3], %r1;
    ret;
}
";
    let project = Project::new().with("k.ptx", ptx);
    let prove =
        |bytes| project.run(&format!("prove k.ptx --block 32 --requires 'bytes(y) == {bytes}'"));
    prove(128).exits(0).says("cannot express it: int-overflow");
    prove(124).exits(1).says("k.ptx:11");
}

#[test]
fn llvm_ir_takes_its_contract_from_flags() {
    let ir = r#"
target triple = "nvptx64-nvidia-cuda"
declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define ptx_kernel void @fill(ptr %y) {
  %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %cell = getelementptr i32, ptr %y, i32 %t
  store i32 %t, ptr %cell
  ret void
}
"#;
    let project = Project::new().with("k.ll", ir);
    let flags = "--block 32 --grid 1 --format json --requires";
    project.run(&format!("prove k.ll {flags} 'bytes(y) == 128'")).exits(0);
    let faults = project.run(&format!("prove k.ll {flags} 'bytes(y) == 124'")).exits(1).faults();
    Run::of(project.command("replay").arg(faults[0]["witness"]["file"].as_str().unwrap())).exits(1);
}

#[test]
fn host_code_that_is_named_beside_opencl_is_left_out() {
    let project = Project::new().with("main.c", "int main() {}").with("k.cl", "kernel void k() {}");
    project.run("prove main.c k.cl").exits(0).says("main.c is left out");
    project.run("prove main.c").exits(2).says("cannot tell the language");
}
