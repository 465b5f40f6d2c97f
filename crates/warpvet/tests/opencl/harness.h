// What the test programs share. Each prints "ok" once all that it expects has held.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(holds) \
    ((holds) ? (void)0 : (printf("line %d: %s\n", __LINE__, #holds), exit(9)))
#define OK(call) EXPECT((call) == CL_SUCCESS)
// Stands for the last three arguments of a command that has no events.
#define PLAIN 0, NULL, NULL
#define SET(kernel, index, value) OK(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_int status;

static cl_command_queue new_queue(cl_command_queue_properties flags) {
    const cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, flags, 0};
    cl_command_queue made = clCreateCommandQueueWithProperties(context, device, properties, &status);
    OK(status);
    return made;
}

static void start(void) {
    OK(clGetPlatformIDs(1, &platform, NULL));
    OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &device, NULL));
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    OK(status);
    queue = new_queue(0);
}

static cl_program from_source(const char *source) {
    cl_program made = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    OK(status);
    return made;
}

static const char *log_of(cl_program program) {
    static char text[4096];
    OK(clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL));
    return text;
}

static cl_program build(const char *source, const char *options) {
    cl_program made = from_source(source);
    EXPECT(clBuildProgram(made, 0, NULL, options, NULL, NULL) == CL_SUCCESS || !puts(log_of(made)));
    return made;
}

static cl_kernel kernel_of(cl_program program, const char *name) {
    cl_kernel made = clCreateKernel(program, name, &status);
    OK(status);
    return made;
}

static cl_mem buffer_of(cl_mem_flags flags, size_t bytes, void *host) {
    cl_mem made = clCreateBuffer(context, flags, bytes, host, &status);
    OK(status);
    return made;
}

// A buffer of `count` ints, each of which is its own index.
static cl_mem counting(int count) {
    int values[count];
    for (int i = 0; i < count; ++i) values[i] = i;
    return buffer_of(CL_MEM_COPY_HOST_PTR, sizeof values, values);
}

static int int_at(cl_mem buffer, size_t index) {
    int value;
    OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 4 * index, 4, &value, PLAIN));
    return value;
}

// Launches `count` work-items, in groups of a size that is left open.
#define RUN(queue, kernel, count, ...) \
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){count}, NULL, __VA_ARGS__)
