#include "check.h"

// expect assertion
// has assert("n < 10")
__global__ void failed_assert(int n) { assert(n < 10); }

__device__ int positive(int n) { if (n < 0) return 1; }

// expect assertion
__global__ void missing_return(int *p, int n) { *p = positive(n); }

// expect assertion
__global__ void false_assumption(int n) { __builtin_assume(n < 10); }

// expect assertion
__global__ void reached(int n) { if (n) __builtin_unreachable(); }

// has assume
__global__ void own_assumption(int n) { __warpvet_assume(n > 10); }

__global__ void switches(int n) {
  int total = 0;
  for (int i = n; i < n + 4; i++) {
    switch (i) {
      case 40: total += 1;
      case 41: total += 10; break;
      case 43: continue;
      default: total += 100;
    }
  }
  CHECK(total == 121);
}

__device__ int factorial(int n) { return n < 2 ? 1 : n * factorial(n - 1); }

// expect unknown
// has a recursive call of `factorial`
__global__ void recursion(int *p, int n) { *p = factorial(n); }

__device__ void elsewhere(int *);

// expect unknown
// has a call of `elsewhere`, which has no definition
__global__ void undefined(int *p) { elsewhere(p); }

// expect unknown
__global__ void strange_assembly() { asm volatile("frobnicate.b32;"); }

__device__ int up(int x) { return x + 1; }
__device__ int down(int x) { return x - 1; }

__global__ void function_pointers(int n) {
  int (*const table[])(int) = {up, down};
  CHECK((n > 0 ? up : down)(n) == 41 && table[n / 40](n) == 39);
}

struct Shape { __device__ virtual int sides(int) { return 0; } };
struct Polygon : Shape { __device__ int sides(int n) override { return n; } };

// lacks unknown
__global__ void virtual_call(int n) {
  Polygon polygon;
  Shape &shape = polygon;
  CHECK(shape.sides(n) == 40);
}

// expect out-of-bounds
__global__ void printed_operands(int *p) { printf("%d\n", p[5000]); }

static __global__ void internal() {}

namespace { __global__ void anonymous() {} }

// has kernel "tools::scaled<float, 4>"
namespace tools { template <class T, int N> __global__ void scaled(T *p) { *p *= N; } }

template <class T> void launch(T *p) { tools::scaled<T, 4> << <1, max(1, 2) >> > (p); }
void host(float *p) { launch(p); cudaThreadSynchronize(); }

// names block=y grid=
__global__ void named_axis(int *p) { p[threadIdx.y] = 0; }

// names block= grid=xyz
__global__ void copied_axes(int *p) { dim3 grid = gridDim; *p = grid.x; }

// has max_threads(96)
__global__ void __launch_bounds__(96, 2) bounded() {}

__device__ __managed__ int total;

__global__ void nvcc_habits(int n) {
  static_assert(__CUDACC_VER_MAJOR__ >= 12, "");
#pragma unroll n
  for (register int i = 0; i < n; i++) total += 2;
#pragma unroll
  CHECK(total == 80);
}
