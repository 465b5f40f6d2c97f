"""CuPy's generated kernels, and one of the user's."""

# RUN: | 1024 | clean
# RUN: | 1025 | data-race
import sys

import cupy

SOURCE = 'extern "C" __global__ void number(int *y) { y[blockIdx.x % 1024] = blockIdx.x; }'
y = cupy.zeros(1024, dtype=cupy.int32)
cupy.RawKernel(SOURCE, "number")((int(sys.argv[1]),), (1,), (y,))
print(cupy.sqrt(y * 2).get().sum())
