// Unlike nvcc, clang takes `__device__ __shared__` in a function only if it is also `static`.
#pragma once

#undef __shared__
#define __shared__ static __attribute__((shared))
