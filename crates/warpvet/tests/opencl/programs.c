// Building: logs, options, binaries, linking, and what a kernel says of itself.
#include "harness.h"

static int result_of(cl_program program) {
    cl_kernel kernel = kernel_of(program, "k");
    cl_mem x = counting(1);
    SET(kernel, 0, x);
    OK(RUN(queue, kernel, 1, PLAIN));
    OK(clReleaseKernel(kernel));
    return int_at(x, 0);
}

static cl_program reloaded(cl_program program) {
    size_t size;
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, NULL));
    const unsigned char *binary = malloc(size);
    OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    cl_program copy = clCreateProgramWithBinary(context, 1, &device, &size, &binary, NULL, &status);
    OK(status);
    return copy;
}

static void options(void) {
    cl_program program = from_source("kernel void k(global int *x) {\n *x = VALUE;\n}");
    EXPECT(clBuildProgram(program, 0, NULL, "", NULL, NULL) == CL_BUILD_PROGRAM_FAILURE);
    EXPECT(strstr(log_of(program), ":2:7: error: use of undeclared identifier 'VALUE'"));
    EXPECT(!clCreateKernel(program, "k", &status) && status == CL_INVALID_PROGRAM_EXECUTABLE);
    EXPECT(clBuildProgram(program, 0, NULL, "-o x", NULL, NULL) == CL_INVALID_BUILD_OPTIONS);
    const char *given = "-D \"VALUE=__OPENCL_C_VERSION__ + 1\" -cl-mad-enable -cl-nv-verbose";
    OK(clBuildProgram(program, 1, &device, given, NULL, NULL));
    EXPECT(result_of(program) == 121);
    cl_program copy = reloaded(program);
    OK(clBuildProgram(copy, 0, NULL, NULL, NULL, NULL));
    EXPECT(result_of(copy) == 121);
}

static void extensions(void) {
    const char *source = "#if !defined(cl_khr_fp64) || defined(cl_amd_media_ops)\n#error\n#endif\n"
                         "kernel void k(global int *x) { *x = 2.5 * (*x + 2); }";
    EXPECT(result_of(build(source, "-cl-fast-relaxed-math -cl-denorms-are-zero")) == 5);
}

static void linking(void) {
    cl_program header = from_source("int square(int);");
    cl_program library = from_source("int square(int a) { return a * a; }");
    cl_program user = from_source("#include \"m/s.h\"\nkernel void k(global int *x) { *x = square(9); }");
    const char *name = "m/s.h";
    OK(clCompileProgram(library, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    OK(clCompileProgram(user, 0, NULL, NULL, 1, &header, &name, NULL, NULL));
    library = clLinkProgram(context, 0, NULL, "-create-library", 1, &library, NULL, NULL, &status);
    OK(status);
    cl_program inputs[] = {reloaded(library), user, library};
    cl_program linked = clLinkProgram(context, 0, NULL, NULL, 2, inputs, NULL, NULL, &status);
    OK(status);
    EXPECT(result_of(linked) == 81);
    linked = clLinkProgram(context, 0, NULL, NULL, 3, inputs, NULL, NULL, &status);
    EXPECT(status == CL_LINK_PROGRAM_FAILURE && strstr(log_of(linked), "defines a name"));
}

static void queries(void) {
    const char *source = "kernel void other(void) {}\n"
                         "__attribute__((reqd_work_group_size(4, 2, 1)))\n"
                         "kernel void k(const global uint *restrict in) {\n"
                         "    volatile local int tile[8];\n"
                         "    tile[get_local_id(1) * 4 + get_local_id(0)] = *in;\n"
                         "}";
    cl_program program = build(source, NULL);
    char text[64];
    OK(clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES, sizeof text, text, NULL));
    EXPECT(!strcmp(text, "other;k"));
    cl_kernel both[2];
    OK(clCreateKernelsInProgram(program, 2, both, NULL));
    OK(clReleaseProgram(program));
    OK(clGetKernelArgInfo(both[1], 0, CL_KERNEL_ARG_TYPE_NAME, sizeof text, text, NULL));
    EXPECT(!strcmp(text, "uint*"));
    cl_ulong number;
    OK(clGetKernelArgInfo(both[1], 0, CL_KERNEL_ARG_TYPE_QUALIFIER, 8, &number, NULL));
    EXPECT(number == (CL_KERNEL_ARG_TYPE_CONST | CL_KERNEL_ARG_TYPE_RESTRICT));
    OK(clGetKernelWorkGroupInfo(both[1], device, CL_KERNEL_LOCAL_MEM_SIZE, 8, &number, NULL));
    EXPECT(number == 32);
    size_t sizes[3];
    OK(clGetKernelWorkGroupInfo(both[1], NULL, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, 24, sizes, NULL));
    EXPECT(sizes[0] == 4 && sizes[1] == 2 && sizes[2] == 1);
    EXPECT(clGetDeviceInfo(device, CL_DEVICE_NAME, 2, text, NULL) == CL_INVALID_VALUE);
}

int main(void) {
    start();
    options();
    extensions();
    linking();
    queries();
    puts("ok");
}
