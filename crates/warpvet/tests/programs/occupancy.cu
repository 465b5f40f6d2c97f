// A block size that the runtime suggests, and a kernel that is picked as the program runs.
#include "support.h"

__global__ void count(unsigned *out, int n) {
    extern __shared__ unsigned staged[];
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
        staged[threadIdx.x] = i;
        out[i] = staged[threadIdx.x];
    }
}

template <int kBlock> __global__ void mirror(unsigned *values, int n) {
    __shared__ unsigned tile[kBlock];
    int i = blockIdx.x * kBlock + threadIdx.x;
    tile[threadIdx.x] = i < n ? values[i] : 0;
    __syncthreads();
    if (i < n) values[i] = tile[kBlock - 1 - threadIdx.x];
}

int main(int argc, char **argv) {
    int n = parse_size(argc, argv, 1, 100000), grid, block, resident;
    unsigned *values;
    CHECK(cudaMalloc(&values, n * sizeof(unsigned)));
    CHECK(cudaMemset(values, 0, n * sizeof(unsigned)));
    CHECK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, count, 0, 0));
    CHECK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, count, block, 0));
    count<<<grid * resident, block, block * sizeof(unsigned)>>>(values, n);
    const int threads = n < 100 ? 64 : 256;
    void *kernel = n < 100 ? (void *)mirror<64> : (void *)mirror<256>, *args[] = {&values, &n};
    CHECK(cudaLaunchKernel(kernel, (n + threads - 1) / threads, threads, args, 0, 0));
}
// FAILS IF `block * sizeof(unsigned)>>>` BECOMES `512 * sizeof(unsigned)>>>`: out-of-bounds
// FAILS IF `block, block * sizeof` BECOMES `2 * block, 2 * block * sizeof`: invalid-launch
// FAILS IF `kernel = n < 100` BECOMES `kernel = n <= 100`: out-of-bounds
