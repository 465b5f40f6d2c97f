// Indexes whose range the host sets, and a table in constant memory.
#include <vector>
#include "support.h"

__constant__ int weights[3];
__device__ unsigned total;

__global__ void gather(const int *values, const int *places, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&total, values[places[i]] / weights[i % 3]);
}

int main(int argc, char **argv) {
    const int n = parse_size(argc, argv, 1, 100000), table[] = {1, 2, 5};
    std::vector<int> places(n);
    for (int i = 0; i < n; i++) places[i] = rand() % n;
    int *d_values, *d_places;
    CHECK(cudaMalloc(&d_values, n * sizeof(int)));
    CHECK(cudaMalloc(&d_places, n * sizeof(int)));
    CHECK(cudaMemset(d_values, 1, n * sizeof(int)));
    CHECK(cudaMemcpy(d_places, places.data(), n * sizeof(int), cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyToSymbol(weights, table, sizeof table));
    gather<<<(n + 63) / 64, 64>>>(d_values, d_places, n);
    unsigned result;
    CHECK(cudaMemcpyFromSymbol(&result, total, sizeof result));
    return result == 0;
}
// FAILS IF `rand() % n` BECOMES `n - i`: out-of-bounds
// FAILS IF `{1, 2, 5}` BECOMES `{1, 0, 5}`: div-by-zero
// FAILS IF `{1, 2, 5}` BECOMES `{1, 2, 5, 7}`: out-of-bounds
// FAILS IF `d_values, 1, n * sizeof(int)` BECOMES `d_values, 1, n`: uninitialized
