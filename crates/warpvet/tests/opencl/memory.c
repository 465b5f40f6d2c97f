// Buffers of every sort, and launches of every shape.
#include "harness.h"

static const char *source =
    "kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }\n"
    "kernel void place(global int *x) {\n"
    "    x[get_global_linear_id()] = get_work_dim() * 10000 + get_global_id(1) * 100\n"
    "        + get_global_id(0) - get_global_offset(2);\n"
    "}\n"
    "typedef struct { char tag; float4 v; short last; } Mixed;\n"
    "kernel void take(global int *x, Mixed m, int3 v, local int *tile, global int *none,\n"
    "                 constant int *table) {\n"
    "    tile[get_local_id(0)] = m.tag + m.v.w + m.last + v.z + (none == 0) + table[5];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    x[get_global_id(0)] = tile[0];\n"
    "}\n"
    "global int total = 7;\n"
    "kernel void count(global int *x) { *x = ++total; }\n"
    "typedef struct Node { global struct Node *next; int value; } Node;\n"
    "kernel void walk(global Node *first) {\n"
    "    for (global Node *n = first->next; n; n = n->next) first->value += n->value;\n"
    "}\n";

static cl_program program;
static cl_kernel twice;

static void parts(void) {
    cl_mem whole = counting(128);
    cl_buffer_region region = {128, 64};
    cl_mem part = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    OK(status);
    SET(twice, 0, part);
    OK(RUN(queue, twice, 16, PLAIN));
    EXPECT(int_at(whole, 31) == 31 && int_at(whole, 32) == 64 && int_at(whole, 48) == 48);
    region.origin = 4;
    clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, &status);
    EXPECT(status == CL_MISALIGNED_SUB_BUFFER_OFFSET);
    // The part keeps the whole alive, and so does a command that nothing has waited for.
    OK(clReleaseMemObject(whole));
    EXPECT(int_at(part, 1) == 66);
    OK(RUN(queue, twice, 16, PLAIN));
    OK(clReleaseMemObject(part));
}

static void copies(void) {
    cl_mem from = counting(64), to = buffer_of(0, 256, NULL);
    const short pattern[] = {1, 0};
    OK(clEnqueueFillBuffer(queue, to, pattern, 4, 0, 256, PLAIN));
    OK(clEnqueueCopyBuffer(queue, from, to, 40, 0, 8, PLAIN));
    EXPECT(int_at(to, 1) == 11 && int_at(to, 2) == 1);
    EXPECT(clEnqueueCopyBuffer(queue, to, to, 0, 4, 8, PLAIN) == CL_MEM_COPY_OVERLAP);
    const size_t zero[3] = {0}, origin[] = {8, 1, 1}, box[] = {8, 2, 2};
    int got[8];
    OK(clEnqueueReadBufferRect(queue, from, CL_TRUE, origin, zero, box, 16, 64, 0, 0, got, PLAIN));
    EXPECT(got[0] == 22 && got[3] == 27 && got[7] == 43);
    OK(clEnqueueWriteBufferRect(queue, to, CL_TRUE, zero, zero, box, 16, 64, 0, 0, got, PLAIN));
    // The two boxes are interleaved, and share no byte.
    OK(clEnqueueCopyBufferRect(queue, to, to, zero, origin, box, 16, 64, 16, 64, PLAIN));
    EXPECT(int_at(to, 22) == 22 && int_at(to, 43) == 43 && int_at(to, 44) == 1);
    cl_mem hidden = buffer_of(CL_MEM_HOST_NO_ACCESS, 4, NULL);
    EXPECT(clEnqueueWriteBuffer(queue, hidden, CL_TRUE, 0, 4, got, PLAIN) == CL_INVALID_OPERATION);
}

static void *map(cl_mem buffer, cl_map_flags flags, size_t offset, size_t bytes) {
    void *view = clEnqueueMapBuffer(queue, buffer, CL_TRUE, flags, offset, bytes, PLAIN, &status);
    OK(status);
    return view;
}

static void mappings(void) {
    cl_mem pinned = buffer_of(CL_MEM_ALLOC_HOST_PTR, 64, NULL);
    int *view = map(pinned, CL_MAP_WRITE, 0, 64);
    for (int i = 0; i < 16; ++i) view[i] = 3 * i;
    cl_mem other = buffer_of(0, 64, NULL);
    OK(clEnqueueWriteBuffer(queue, other, CL_FALSE, 0, 64, view, PLAIN));
    OK(clEnqueueUnmapMemObject(queue, pinned, view, PLAIN));
    SET(twice, 0, pinned);
    OK(RUN(queue, twice, 16, PLAIN));
    view = map(pinned, CL_MAP_READ, 8, 8);
    EXPECT(view[1] == 18);
    OK(clEnqueueUnmapMemObject(queue, pinned, view, PLAIN));
    SET(twice, 0, other);
    OK(RUN(queue, twice, 16, PLAIN));
    EXPECT(int_at(other, 15) == 90);
}

static void host_memory(void) {
    int values[32] = {[3] = 4, [20] = 5};
    cl_mem low = buffer_of(CL_MEM_USE_HOST_PTR, 64, values);
    cl_mem all = buffer_of(CL_MEM_USE_HOST_PTR, 96, values);
    SET(twice, 0, low);
    OK(RUN(queue, twice, 16, PLAIN));
    int *view = map(low, CL_MAP_READ | CL_MAP_WRITE, 12, 4);
    EXPECT(view == &values[3] && *view == 8);
    OK(clEnqueueUnmapMemObject(queue, low, view, PLAIN));
    OK(clReleaseMemObject(low));
    SET(twice, 0, all);
    OK(RUN(queue, twice, 24, PLAIN));
    EXPECT(int_at(all, 20) == 10);
    // A copy may run on past the part that a buffer has.
    OK(clEnqueueReadBuffer(queue, counting(32), CL_TRUE, 0, sizeof values, values, PLAIN));
    EXPECT(values[31] == 31);
    OK(clReleaseMemObject(all));
}

static void shapes(void) {
    cl_mem x = counting(42);
    cl_kernel place = kernel_of(program, "place");
    SET(place, 0, x);
    OK(clEnqueueNDRangeKernel(queue, place, 2, (size_t[]){5, 9}, (size_t[]){7, 6}, NULL, PLAIN));
    EXPECT(int_at(x, 0) == 20905 && int_at(x, 41) == 21411);
    OK(clEnqueueTask(queue, place, PLAIN));
    OK(RUN(queue, place, 0, PLAIN));
    EXPECT(int_at(x, 0) == 10000);
}

static void arguments(void) {
    cl_mem x = counting(8), table = counting(8);
    cl_kernel take = kernel_of(program, "take");
    struct { char tag; cl_float4 v; short last; } mixed = {1, {{0, 0, 0, 20}}, 300};
    cl_int3 v = {{0, 0, 4000}};
    SET(take, 0, x);
    SET(take, 1, mixed);
    EXPECT(clSetKernelArg(take, 2, 12, &v) == CL_INVALID_ARG_SIZE);
    SET(take, 2, v);
    OK(clSetKernelArg(take, 3, 32, NULL));
    OK(clSetKernelArg(take, 4, sizeof(cl_mem), NULL));
    SET(take, 5, table);
    EXPECT(clSetKernelArg(take, 6, 4, &v) == CL_INVALID_ARG_INDEX);
    OK(RUN(queue, clCloneKernel(take, NULL), 8, PLAIN));
    EXPECT(int_at(x, 7) == 4327);

    cl_kernel count = kernel_of(program, "count");
    SET(count, 0, x);
    OK(RUN(queue, count, 1, PLAIN));
    OK(RUN(queue, count, 1, PLAIN));
    EXPECT(int_at(x, 0) == 9);
}

static void shared(void) {
    struct Node { struct Node *next; int value; } *first, *second;
    first = clSVMAlloc(context, CL_MEM_SVM_FINE_GRAIN_BUFFER, sizeof *first, 0);
    second = clSVMAlloc(context, 0, sizeof *second, 0);
    *first = (struct Node){second, 1};
    OK(clEnqueueSVMMemFill(queue, second, "", 1, sizeof *second, PLAIN));
    OK(clEnqueueSVMMap(queue, CL_TRUE, CL_MAP_WRITE, second, sizeof *second, PLAIN));
    second->value = 41;
    OK(clEnqueueSVMUnmap(queue, second, PLAIN));
    cl_kernel walk = kernel_of(program, "walk");
    OK(clSetKernelArgSVMPointer(walk, 0, first));
    OK(clSetKernelExecInfo(walk, CL_KERNEL_EXEC_INFO_SVM_PTRS, sizeof second, &second));
    OK(RUN(queue, walk, 1, PLAIN));
    int sum;
    OK(clEnqueueSVMFree(queue, 1, (void **)&second, NULL, NULL, PLAIN));
    OK(clEnqueueSVMMemcpy(queue, CL_TRUE, &sum, &first->value, sizeof sum, PLAIN));
    EXPECT(sum == 42 && first->value == 42);
    clSVMFree(context, first);
}

int main(void) {
    start();
    program = build(source, "-cl-std=CL3.0");
    twice = kernel_of(program, "twice");
    parts();
    copies();
    mappings();
    host_memory();
    shapes();
    arguments();
    shared();
    puts("ok");
}
