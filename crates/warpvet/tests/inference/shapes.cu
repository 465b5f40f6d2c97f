// The launch's shape, and how scalars relate.

#include <cassert>

__global__ void fits_tile(const int *x, int *y) {
    __shared__ int tile[128];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = tile[0];
}

__global__ void fills_tile(const int *x, int *y) {
    __shared__ int tile[128];
    tile[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = tile[127 - threadIdx.x];
}

__global__ void whole_warps(unsigned *y) {
    unsigned sum = y[threadIdx.x];
    for (int offset = 16; offset > 0; offset /= 2)
        sum += __shfl_xor_sync(0xffffffff, sum, offset);
    y[threadIdx.x] = sum;
}

__global__ void pitched(int *y, int width, int pitch) {
    if (threadIdx.x < width)
        y[(long long)blockIdx.x * pitch + threadIdx.x] = threadIdx.x;
}

__global__ void vectors(float *y, int cols) {
    float4 *row = (float4 *)(y + (long long)blockIdx.x * cols);
    for (int c = threadIdx.x; c < cols / 4; c += blockDim.x)
        row[c] = make_float4(0, 0, 0, threadIdx.x);
}

__global__ void divides(unsigned *y, unsigned by, int shift) {
    y[threadIdx.x] = (y[threadIdx.x] / by) << shift;
}

__global__ void asserts(int *y, int n) {
    assert(n % 2 == 0);
    y[threadIdx.x] = n;
}

__global__ void planes(int *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = 1;
    y[i + n] = 2;
}

__global__ void stencil(const int *x, int *y, int n) {
    unsigned i = threadIdx.x;
    if (i < n)
        y[i] = x[i == n - 1 ? i : i + 1];
}

__global__ void swap_axes(const int *x, int *y, int a, int b, int c) {
    int i = threadIdx.x;
    if (i < a * b * c) {
        int rest = i % (b * c);
        y[i / (b * c) * b * c + rest % c * b + rest / c] = x[i];
    }
}
