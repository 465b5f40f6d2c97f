// One finding on each marked line, and no other.
#include "harness.h"

static const char *source =
    "kernel void clear(global int *x) {\n"
    "    x[get_global_id(0)] = 0;\n" // FAULT: out-of-bounds
    "}\n"
    "kernel void add(global int *x) { "
    "    x[get_global_id(0)] += 1; " // FAULT: uninitialized
    "}\n"
    "__attribute__((reqd_work_group_size(4, 1, 1))) kernel void four(void) {}\n"
    "kernel void corner(write_only image2d_t to) {\n"
    "    write_imagef(to, (int2)(get_image_width(to), 0), 1);\n" // FAULT: out-of-bounds
    "}\n"
    "kernel void grow(global int *x, int by) {\n"
    "    *x = by * by;\n" // FAULT: int-overflow
    "}\n"
    "kernel void astray(global int *x) {\n"
    "    local int tile[2];\n"
    "    event_t both[] = {async_work_group_copy(tile, x, 1, 0),\n"
    "                      async_work_group_copy(tile + 1, x, 1, 0)};\n"
    "    wait_group_events(1, both + get_local_id(0));\n" // FAULT: barrier-divergence
    "}\n";

static cl_program program;
static cl_kernel clear;

static void kernels(void) {
    const cl_buffer_region region = {0, 16};
    cl_mem part = clCreateSubBuffer(counting(64), 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    SET(clear, 0, part);
    OK(RUN(queue, clear, 5, PLAIN));

    cl_kernel add = kernel_of(program, "add");
    cl_mem half = buffer_of(0, 8, NULL), copy = counting(2);
    OK(clEnqueueFillBuffer(queue, half, "", 1, 0, 4, PLAIN));
    OK(clEnqueueCopyBuffer(queue, half, copy, 0, 0, 8, PLAIN));
    SET(add, 0, copy);
    OK(RUN(queue, add, 2, PLAIN));

    cl_kernel corner = kernel_of(program, "corner");
    const cl_image_format format = {CL_R, CL_FLOAT};
    cl_mem image = clCreateImage2D(context, 0, &format, 4, 4, 0, NULL, NULL);
    SET(corner, 0, image);
    OK(RUN(queue, corner, 1, PLAIN));
    const size_t origin[] = {3, 0, 0}, box[] = {2, 1, 1};
    EXPECT(clEnqueueFillImage(queue, image, box, origin, box, PLAIN)); // FAULT: out-of-bounds

    cl_kernel grow = kernel_of(program, "grow");
    const int by = 1 << 16;
    EXPECT(RUN(queue, grow, 1, PLAIN) == CL_INVALID_KERNEL_ARGS); // FAULT: invalid-launch
    SET(grow, 0, copy);
    SET(grow, 1, by);
    OK(RUN(queue, grow, 1, PLAIN));

    cl_kernel astray = kernel_of(program, "astray");
    SET(astray, 0, copy);
    OK(RUN(queue, astray, 2, PLAIN));
}

#define SIZED(kernel, global, local) \
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){global}, (size_t[]){local}, PLAIN)

static void launches(void) {
    cl_kernel four = kernel_of(program, "four");
    OK(RUN(queue, four, 8, PLAIN));
    EXPECT(SIZED(clear, 100, 64) == CL_INVALID_WORK_GROUP_SIZE); // FAULT: invalid-launch
    EXPECT(SIZED(clear, 4, 0) == CL_INVALID_WORK_GROUP_SIZE); // FAULT: invalid-launch
    EXPECT(SIZED(four, 8, 8) == CL_INVALID_WORK_GROUP_SIZE); // FAULT: invalid-launch
    EXPECT(SIZED(clear, 2048, 2048) == CL_INVALID_WORK_GROUP_SIZE); // FAULT: invalid-launch
}

static void order(void) {
    cl_command_queue other = new_queue(0), loose = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem x = counting(4);
    int got[4];
    SET(clear, 0, x);
    OK(RUN(queue, clear, 4, PLAIN));
    OK(clFlush(queue));
    OK(clEnqueueReadBuffer(other, x, CL_TRUE, 0, 16, got, PLAIN)); // FAULT: missing-sync
    OK(clFinish(queue));

    // A marker holds nothing back, and a read that does not block waits for nothing.
    OK(clEnqueueReadBuffer(loose, x, CL_FALSE, 0, 16, got, PLAIN));
    OK(clEnqueueMarkerWithWaitList(loose, PLAIN));
    OK(RUN(loose, clear, 4, PLAIN)); // FAULT: missing-sync
    OK(clFinish(loose));

    cl_event gate = clCreateUserEvent(context, NULL);
    OK(RUN(loose, clear, 4, 1, &gate, NULL)); // FAULT: ignored-error
    OK(clSetUserEventStatus(gate, -1));
}

static void memory(void) {
    cl_mem x = counting(4);
    int got[8];
    EXPECT(clEnqueueReadBuffer(queue, x, CL_TRUE, 4, 16, got, PLAIN)); // FAULT: out-of-bounds
    EXPECT(clEnqueueReadBuffer(queue, x, CL_TRUE, -4, 8, got, PLAIN)); // FAULT: out-of-bounds
    EXPECT(clEnqueueUnmapMemObject(queue, x, got, PLAIN)); // FAULT: invalid-free
    SET(clear, 0, x);
    OK(clReleaseMemObject(x));
    EXPECT(RUN(queue, clear, 4, PLAIN) == CL_INVALID_MEM_OBJECT); // FAULT: use-after-free
    EXPECT(clReleaseMemObject(x) == CL_INVALID_MEM_OBJECT); // FAULT: invalid-free
    OK(clReleaseProgram(program));
    EXPECT(clReleaseProgram(program) == CL_INVALID_PROGRAM); // FAULT: invalid-free

    int *shared = clSVMAlloc(context, 0, 16, 0);
    OK(clSetKernelArgSVMPointer(clear, 0, shared));
    OK(RUN(queue, clear, 4, PLAIN));
    clSVMFree(context, shared); // FAULT: use-after-free
    clSVMFree(context, shared); // FAULT: invalid-free
}

static void permissions(void) {
    cl_mem fixed = buffer_of(CL_MEM_READ_ONLY, 16, NULL), x = counting(4);
    SET(clear, 0, fixed);
    OK(RUN(queue, clear, 4, PLAIN)); // FAULT: address-space
    void *view = clEnqueueMapBuffer(queue, x, CL_TRUE, CL_MAP_READ, 8, 8, PLAIN, NULL);
    SET(clear, 0, x);
    OK(RUN(queue, clear, 2, PLAIN));
    OK(RUN(queue, clear, 3, PLAIN)); // FAULT: missing-sync
    OK(clEnqueueUnmapMemObject(queue, x, view, PLAIN));
    OK(RUN(queue, clear, 4, PLAIN));
}

int main(void) {
    start();
    program = build(source, NULL);
    clear = kernel_of(program, "clear");
    kernels();
    launches();
    order();
    permissions();
    memory();
    puts("ok");
}
