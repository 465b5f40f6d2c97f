// The host side that the programs of bench/sim_speed.py share. Each takes the factor by which its
// buffers grow, and a comment for its kernels that keeps them out of any cache. It checks its own
// answer, and prints the bytes of its buffers on the device.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define SOURCE(...) #__VA_ARGS__
#define REQUIRE(condition) \
  ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(2)))
#define SET(kernel, index, value) REQUIRE(!clSetKernelArg(kernel, index, sizeof(value), &(value)))

static cl_context context;
static cl_command_queue queue;
static cl_program program;
static size_t device_bytes;

// Gives the program's scale.
static double start(int argc, char **argv, const char *source) {
  cl_platform_id platform;
  cl_device_id device;
  REQUIRE(!clGetPlatformIDs(1, &platform, NULL));
  REQUIRE(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  REQUIRE(context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL));
  REQUIRE(queue = clCreateCommandQueue(context, device, 0, NULL));
  const char *parts[] = {source, "// ", argc > 2 ? argv[2] : ""};
  REQUIRE(program = clCreateProgramWithSource(context, 3, parts, NULL, NULL));
  REQUIRE(!clBuildProgram(program, 1, &device, "", NULL, NULL));
  return argc > 1 ? atof(argv[1]) : 1;
}

static cl_kernel kernel(const char *name) {
  cl_kernel made = clCreateKernel(program, name, NULL);
  REQUIRE(made);
  return made;
}

// With no contents, it is unwritten.
static cl_mem buffer(size_t bytes, const void *contents) {
  cl_mem made = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL);
  REQUIRE(made);
  REQUIRE(!contents || !clEnqueueWriteBuffer(queue, made, CL_TRUE, 0, bytes, contents, 0, 0, 0));
  device_bytes += bytes;
  return made;
}

static void launch(cl_kernel kernel, size_t x, size_t y, size_t local_x, size_t local_y) {
  size_t global[] = {x, y}, local[] = {local_x, local_y};
  REQUIRE(!clEnqueueNDRangeKernel(queue, kernel, y > 1 ? 2 : 1, NULL, global, local, 0, 0, 0));
}

static void fetch(cl_mem from, size_t bytes, void *to) {
  REQUIRE(!clEnqueueReadBuffer(queue, from, CL_TRUE, 0, bytes, to, 0, NULL, NULL));
}

static int multiple(double size, int of) { return (int)ceil(size / of) * of; }

// The same on every run.
static unsigned below(unsigned limit) {
  static unsigned long long state = 1;
  state = state * 6364136223846793005ull + 1442695040888963407ull;
  return (state >> 32) * limit >> 32;
}

static int *random_ints(size_t count, unsigned limit) {
  int *values = malloc(count * sizeof(int));
  for (size_t i = 0; i < count; i++) values[i] = below(limit);
  return values;
}

static float *random_floats(size_t count) {
  float *values = malloc(count * sizeof(float));
  for (size_t i = 0; i < count; i++) values[i] = below(1024) / 1024.0f;
  return values;
}

static int is_near(double a, double b) { return fabs(a - b) <= 1e-3 * (1 + fabs(b)); }

static int finish(void) {
  printf("buffers %zu\n", device_bytes);
  return 0;
}
