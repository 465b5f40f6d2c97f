// The driver's own API, with a module of PTX.
// RUN: | 32 | clean | | 5 36 6
// RUN: | 33 | out-of-bounds
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>

#define OK(call) ((call) == CUDA_SUCCESS ? (void)0 : (printf("line %d\n", __LINE__), exit(9)))

static const char PTX[] =
    ".version 8.0\n.target sm_75\n.address_size 64\n"
    ".global .align 4 .u32 starts[2] = {5, 6};\n"
    ".visible .entry count(.param .u64 y) {\n"
    ".reg .b32 %r<3>; .reg .b64 %rd<3>;\n"
    "ld.param.u64 %rd0, [y];\n ld.global.u32 %r1, [starts];\n mov.u32 %r0, %tid.x;\n"
    "mul.wide.u32 %rd1, %r0, 4;\n add.u64 %rd2, %rd0, %rd1;\n add.u32 %r2, %r0, %r1;\n"
    "st.global.u32 [%rd2], %r2;\n ret;\n}\n";

int main(int count, char **words) {
    CUcontext context;
    CUmodule module;
    CUfunction function;
    CUdeviceptr y, starts;
    int back[32], second;
    size_t bytes = sizeof y;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &y, CU_LAUNCH_PARAM_BUFFER_SIZE, &bytes, 0};
    OK(cuInit(0));
    OK(cuCtxCreate(&context, NULL, 0, 0));
    OK(cuModuleLoadData(&module, PTX));
    OK(cuModuleGetFunction(&function, module, "count"));
    OK(cuModuleGetGlobal(&starts, NULL, module, "starts"));
    OK(cuMemAlloc(&y, sizeof back));
    OK(cuLaunchKernel(function, 1, 1, 1, atoi(words[1]), 1, 1, 0, NULL, NULL, extra));
    OK(cuMemcpyDtoH(back, y, sizeof back));
    OK(cuMemcpyDtoH(&second, starts + 4, sizeof second));
    printf("%d %d %d\n", back[0], back[31], second);
    OK(cuMemFree(y));
    OK(cuCtxDestroy(context));
}
