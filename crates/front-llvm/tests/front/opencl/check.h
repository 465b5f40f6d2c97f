#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define CHECK(condition) if (!(condition)) __builtin_trap()
// For vectors.
#define SAME(a, b) CHECK(all((a) == (b)))
#define NEAR(a, b) CHECK(fabs((a) - (b)) < 1e-5f)
