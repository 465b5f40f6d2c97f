// Passes until one value is left, with dynamic shared memory.
#include <numeric>
#include <vector>
#include "support.h"

template <class T> __global__ void reduce(const T *in, T *out, int n) {
    extern __shared__ unsigned partial[];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    partial[threadIdx.x] = i < n ? in[i] : 0;
    for (int step = blockDim.x / 2; step > 0; step /= 2) {
        __syncthreads();
        if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
    }
    if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}

int main(int argc, char **argv) {
    const int threads = 128;
    int n = parse_size(argc, argv, 1, 1000000);
    std::vector<unsigned> values(n);
    std::iota(values.begin(), values.end(), 0u);
    unsigned *in, *out, sum;
    CHECK(cudaMalloc(&in, n * sizeof(unsigned)));
    CHECK(cudaMalloc(&out, (n + threads - 1) / threads * sizeof(unsigned)));
    CHECK(cudaMemcpy(in, values.data(), n * sizeof(unsigned), cudaMemcpyDefault));
    while (n > 1) {
        const int blocks = (n + threads - 1) / threads;
        reduce<<<blocks, threads, threads * sizeof(unsigned)>>>(in, out, n);
        std::swap(in, out);
        n = blocks;
    }
    CHECK(cudaMemcpy(&sum, in, sizeof sum, cudaMemcpyDeviceToHost));
    printf("%u\n", sum);
}
// FAILS IF `threads, threads * sizeof(unsigned)>>>` BECOMES `threads, threads>>>`: out-of-bounds
// FAILS IF `&out, (n + threads - 1) / threads` BECOMES `&out, (n / threads + (n < 2))`: out-of-bounds
// FAILS IF `&sum, in` BECOMES `&sum, out`: uninitialized
