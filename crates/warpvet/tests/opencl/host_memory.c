// Memory that the program lends, and sub-groups that diverge, with one finding on each marked line.
#include "harness.h"

static const char *source =
    "kernel void get(global int *y, constant int *x) { y[get_global_id(0)] = x[0]; }\n"
    "kernel void scan(global int *y, int n) {\n"
    "    if (get_global_id(0) >= n) return;\n"
    "    y[get_global_id(0)] = sub_group_scan_inclusive_add(1);\n" // FAULT: warp-mask
    "}\n";

int main(void) {
    start();
    cl_program program = build(source, "-cl-std=CL3.0");
    cl_kernel get = kernel_of(program, "get"), scan = kernel_of(program, "scan");
    cl_mem x = counting(64), y = buffer_of(0, 256, NULL);
    SET(get, 0, y), SET(get, 1, x), SET(scan, 0, y);
    OK(RUN(queue, get, 63, PLAIN));
    int *view = clEnqueueMapBuffer(queue, y, CL_TRUE, CL_MAP_READ, 0, 256, PLAIN, NULL);
    EXPECT(view[62] == 0);
    EXPECT(view[63] == 0); // FAULT: uninitialized
    OK(clEnqueueUnmapMemObject(queue, y, view, PLAIN));

    int *values = calloc(64, sizeof(int)), *early = calloc(64, sizeof(int));
    EXPECT(!clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 260, values, NULL)); // FAULT: out-of-bounds
    EXPECT(clEnqueueReadBuffer(queue, x, CL_TRUE, 0, 256, values + 1, PLAIN)); // FAULT: out-of-bounds
    OK(clEnqueueWriteBuffer(queue, x, CL_FALSE, 0, 256, early, PLAIN));
    free(early); // FAULT: use-after-free
    cl_mem lent = buffer_of(CL_MEM_USE_HOST_PTR, 256, values), large = counting(20000);
    SET(get, 1, lent);
    OK(RUN(queue, get, 1, PLAIN));
    OK(clFinish(queue));
    free(values);
    OK(RUN(queue, get, 1, PLAIN)); // FAULT: use-after-free
    SET(get, 1, large);
    EXPECT(RUN(queue, get, 1, PLAIN)); // FAULT: invalid-launch

    int n = 40;
    SET(scan, 1, n);
    OK(RUN(queue, scan, 64, PLAIN));
    puts("ok");
}
