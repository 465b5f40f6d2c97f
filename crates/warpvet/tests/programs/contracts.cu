// Launches that meet contracts, one of them by what the kernel before it ensures.
#include <vector>
#include "support.h"

//@ requires 0 < n && n <= 100000 && len(x) >= n && len(bins) >= n
//@ requires blockDim.x == 128 && gridDim.x == (n + 127) / 128
//@ requires forall k in 0..n: -1.0f <= x[k] && x[k] <= 1.0f
//@ ensures forall k in 0..n: 0 <= bins[k] && bins[k] < 2
__global__ void classify(const float *x, int *bins, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) bins[i] = x[i] * 2 > 0.5f;
}

//@ requires 0 < n && n <= 100000 && len(bins) >= n && len(counts) >= 2
//@ requires blockDim.x == 128 && gridDim.x == (n + 127) / 128
//@ requires forall k in 0..n: 0 <= bins[k] && bins[k] < 2
__global__ void count(const int *bins, unsigned *counts, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&counts[bins[i]], 1);
}

int main(int argc, char **argv) {
    const int n = parse_size(argc, argv, 1, 100000), blocks = (n + 127) / 128;
    std::vector<float> x(n);
    for (int i = 0; i < n; i++) x[i] = i % 100 / 50.0f - 1;
    float *d_x;
    int *bins;
    unsigned *counts;
    CHECK(cudaMalloc(&d_x, n * sizeof(float)));
    CHECK(cudaMalloc(&bins, n * sizeof(int)));
    CHECK(cudaMalloc(&counts, 2 * sizeof(unsigned)));
    CHECK(cudaMemcpy(d_x, x.data(), n * sizeof(float), cudaMemcpyHostToDevice));
    CHECK(cudaMemset(counts, 0, 2 * sizeof(unsigned)));
    classify<<<blocks, 128>>>(d_x, bins, n);
    count<<<blocks, 128>>>(bins, counts, n);
}
// FAILS IF `1, 100000)` BECOMES `1, 100001)`: precondition
// FAILS IF `50.0f - 1` BECOMES `50.0f - 2`: precondition
// FAILS IF `count<<<blocks, 128` BECOMES `count<<<blocks, 64`: precondition
// FAILS IF `    count<<<` BECOMES `    cudaMemset(bins, 1, 4); count<<<`: precondition
// FAILS IF `CHECK(cudaMemset(counts, 0, 2 * sizeof(unsigned)));` BECOMES ``: uninitialized
