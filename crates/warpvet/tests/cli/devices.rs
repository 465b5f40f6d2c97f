//! Device profiles, and `--device portable`.

use warpvet_ir::device::DEVICES;

use crate::support::*;

const FOLDS: &str = "\
kernel void folds() {
    uint lane = get_sub_group_local_id(), size = get_sub_group_size(), rank = get_local_id(0);
    uint start = get_sub_group_id() * get_max_sub_group_size();
    //@ assert start + lane == rank && lane < size
    uint sum = sub_group_reduce_add(rank), before = sub_group_scan_exclusive_add(1u);
    //@ assert sum == size * start + size * (size - 1) / 2 && before == lane
    uint first = sub_group_broadcast(rank, 0), last = sub_group_broadcast(rank, size - 1);
    //@ assert first == start && last == start + size - 1
    int any = sub_group_any(rank == 70), all = sub_group_all(rank != 3);
    //@ assert (any != 0) == (start <= 70 && 70 < start + size) && (all != 0) == (start > 3)
    uint width = get_max_sub_group_size();
    //@ assert width == WIDTH
}
";

const SHAPE: &str = "//@ requires get_local_size(0) == 128 && get_num_groups(0) == 1\n";

#[test]
fn sub_group_functions_are_right_at_every_width() {
    check_all(&[("sm_90", 32), ("gfx942", 64), ("xe-lp", 8), ("xe-hpc", 16)], |(device, width)| {
        let launch = "version = 1\nsource = 'k.cl'\nkernel = 'folds'\ngrid = 2\nblock = 100\n";
        let source = format!("#define WIDTH {width}\n{FOLDS}");
        let project = Project::new().with("k.cl", source).with("l.toml", launch);
        project.run(&format!("replay l.toml --device {device}")).exits(0);
    });
}

#[test]
fn a_wide_sub_group_proves_no_less_and_no_more_than_is_true() {
    let kernel = |claim| {
        let body = format!("int most = sub_group_reduce_max((int)get_local_id(0));\n{claim}\n");
        Project::new().with("k.cl", format!("{SHAPE}kernel void k(local int *a) {{\n{body}}}\n"))
    };
    kernel("if (most == 5) most++;").run("prove k.cl --device gfx942").exits(0);
    for claim in ["//@ assert most % 64 == 31", "//@ assert most == 0"] {
        let project = kernel(claim);
        project.run("prove k.cl --device gfx942 --infer").exits(1);
        let witness = project.path("warpvet-witnesses").read_dir().unwrap().next().unwrap();
        Run::of(project.command("replay").arg(witness.unwrap().path())).exits(1);
    }
}

#[test]
fn portable_names_the_devices_that_a_kernel_fails_on() {
    let source = format!(
        "{SHAPE}kernel void by_lane() {{
            local int cells[16][32];
            cells[get_sub_group_id()][get_sub_group_local_id()] = get_local_id(0);
        }}
        {SHAPE}__attribute__((intel_reqd_sub_group_size(16))) kernel void sixteen() {{}}
        //@ requires get_local_size(0) == 1024
        kernel void large() {{}}
        {SHAPE}kernel void anywhere() {{}}\n"
    );
    let project = Project::new().with("k.cl", source);
    let run = project.run("prove k.cl --device portable --format json").exits(1);
    assert_eq!(run.kernel_names(), ["by_lane", "sixteen", "large", "anywhere"]);
    let faults = run.faults();
    let messages = Vec::from_iter(faults.iter().map(|fault| fault["message"].as_str().unwrap()));
    let ends = [
        "(on gfx942, but not on sm_90, sm_75, xe-lp or xe-hpc)",
        "has 32 (on sm_90, sm_75 and gfx942, but not on xe-lp or xe-hpc)",
        "allows 1 to 512 (on xe-lp, but not on sm_90, sm_75, gfx942 or xe-hpc)",
    ];
    assert_eq!(messages.len(), ends.len(), "{messages:#?}");
    assert!(messages.iter().zip(ends).all(|(own, end)| own.ends_with(end)), "{messages:#?}");
}

#[test]
fn a_language_or_type_that_a_device_lacks_is_an_error() {
    let project = Project::new().with("k.cu", SAFE).with("k.cl", "kernel void k(double x) {}\n");
    project.run("prove k.cu --device gfx942").exits(2).says("does not run on gfx942");
    project.run("prove k.cl --device portable").exits(2).says("on xe-lp, ");
    project.run("prove k.cl --device xe-hpc").exits(0);
}

#[test]
fn the_manual_lists_every_profile() {
    let page = std::fs::read_to_string(repository().join("docs/devices.md")).unwrap();
    for device in &DEVICES {
        let sizes = Vec::from_iter(device.sub_groups.iter().map(u32::to_string)).join(", ");
        let (threads, shared) = (device.max_threads, device.max_shared >> 10);
        let row =
            format!("| `{}` | {} | {sizes} | {threads} | {shared} |", device.name, device.product);
        assert!(page.contains(&row), "{row}");
    }
}

#[test]
fn a_portable_run_tries_each_device_that_has_the_language() {
    let opencl = r#"#include <CL/cl.h>
        #include <stdio.h>
        const char *source = "kernel void k(global int *y) { y[get_sub_group_id()] = 1; }";
        int main() {
            cl_platform_id platform; cl_device_id device; size_t items = 64, most;
            clGetPlatformIDs(1, &platform, 0);
            clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, 0);
            clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof most, &most, 0);
            cl_context context = clCreateContext(0, 1, &device, 0, 0, 0);
            cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, 0, 0);
            cl_program program = clCreateProgramWithSource(context, 1, &source, 0, 0);
            clBuildProgram(program, 1, &device, "-cl-std=CL3.0", 0, 0);
            cl_kernel kernel = clCreateKernel(program, "k", 0);
            cl_mem y = clCreateBuffer(context, CL_MEM_READ_WRITE, 4 * 2, 0, 0);
            clSetKernelArg(kernel, 0, sizeof y, &y);
            clEnqueueNDRangeKernel(queue, kernel, 1, 0, &items, &items, 0, 0, 0);
            clFinish(queue);
            puts("done");
            return most < 1024 ? 7 : 0;
        }"#;
    let cuda = "__global__ void k(int *y) {\n#if __CUDA_ARCH__ < 800\ny++;\n#endif\n*y = 0; }\n\
        int main() { int *y; cudaMalloc(&y, 4); k<<<1, 1>>>(y); cudaDeviceSynchronize(); }\n";
    let project = Project::new().with("p.c", opencl).with("p.cu", cuda);
    let run = project.run("run --device portable p.c").exits(1);
    assert_eq!(run.stdout, "done\n");
    run.says("(on xe-lp and xe-hpc, but not on sm_90, sm_75 or gfx942)")
        .says("exited with status 7 (on xe-lp, but not on");
    project.run("run --device portable p.cu").exits(1).says("(on sm_75, but not on sm_90)");
}

#[test]
fn a_lane_that_the_specification_leaves_undefined_proves_nothing() {
    let cases = [
        ("sub_group_broadcast(1u, 7)", 0),
        ("sub_group_broadcast(1u, get_sub_group_id() % 8)", 0),
        ("sub_group_broadcast(1u, 16)", 3),
        ("sub_group_broadcast(1u, get_sub_group_local_id())", 1),
    ];
    check_all(&cases, |(value, status)| {
        let source =
            format!("{SHAPE}kernel void k() {{\nuint x = {value};\n//@ assert x == 1\n}}\n");
        let run = Project::new().with("k.cl", source).run("prove k.cl --device xe-lp");
        // The simulator may choose a value that breaks it.
        assert!(
            run.status == Some(*status) || (*status, run.status) == (3, Some(1)),
            "{}",
            run.printed()
        );
    });
}

#[test]
fn cuda_compiles_for_the_newest_devices() {
    check_all(&["sm_100", "sm_110", "sm_120"], |device| {
        let launch = "version = 1\nsource = 'k.cu'\nkernel = 'safe'\ngrid = 1\nblock = 32\n";
        let launch = format!("{launch}[args]\ny = {{ len = 32 }}\n");
        let project = Project::new().with("k.cu", SAFE).with("l.toml", launch);
        project.run(&format!("replay l.toml --device {device} --pack packed.toml")).exits(0);
    });
}
