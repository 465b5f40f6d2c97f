// Variables of the device, shared memory that a launch sizes, and a comparison of whole vectors.
#include <vector>
#include "support.h"

__device__ unsigned table[64];
__managed__ unsigned finished;

__global__ void reverse(const unsigned *first, unsigned *values, int n) {
    extern __shared__ unsigned staged[];
    for (int i = threadIdx.x; i < n; i += blockDim.x) staged[i] = first[i % 64] + table[0];
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x) values[i] = staged[n - 1 - i];
    if (threadIdx.x == 0) finished = 1;
}

int main(int argc, char **argv) {
    const int n = parse_size(argc, argv, 1, 12288);
    std::vector<unsigned> result(n), expected(n);
    unsigned *first, *values;
    CHECK(cudaGetSymbolAddress((void **)&first, table));
    CHECK(cudaMalloc(&values, n * sizeof(unsigned)));
    reverse<<<1, 64, n * sizeof(unsigned)>>>(first, values, n);
    CHECK(cudaMemcpy(result.data(), values, n * sizeof(unsigned), cudaMemcpyDeviceToHost));
    const bool is_right = finished && result == expected;
    CHECK(cudaFree(values));
    CHECK(cudaDeviceReset());
    return !is_right;
}
// FAILS IF `1, 12288` BECOMES `1, 12289`: invalid-launch
// FAILS IF `>>>(first,` BECOMES `>>>(table,`: address-space
// FAILS IF `    CHECK(cudaMemcpy(` BECOMES `    if (finished) CHECK(cudaMemcpy(`: missing-sync
// FAILS IF `i < n; i += blockDim.x) values` BECOMES `i < n - 1; i += blockDim.x) values`: uninitialized
// FAILS IF `    CHECK(cudaFree(values));` BECOMES `    cudaDeviceReset(); cudaFree(values);`: invalid-free
