// Any number of batches on two streams, of which the last is short.
#include <algorithm>
#include "support.h"

__global__ void number(unsigned *values, int first, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[first + i] = first + i;
}

int main(int argc, char **argv) {
    const int n = parse_size(argc, argv, 1, 1000000), batch = 256;
    unsigned *values, total = 0;
    CHECK(cudaMallocManaged(&values, n * sizeof(unsigned)));
    cudaStream_t streams[2];
    CHECK(cudaStreamCreate(&streams[0]));
    CHECK(cudaStreamCreate(&streams[1]));
    for (int first = 0, turn = 0; first < n; first += batch, turn++)
        number<<<2, batch / 2, 0, streams[turn % 2]>>>(values, first, std::min(batch, n - first));
    CHECK(cudaDeviceSynchronize());
    for (int i = 0; i < n; i++) total += values[i];
    printf("%u\n", total);
}
// FAILS IF `cudaDeviceSynchronize()` BECOMES `cudaStreamSynchronize(streams[0])`: missing-sync
// FAILS IF `first += batch` BECOMES `first += batch - 1`: missing-sync
// FAILS IF `first += batch` BECOMES `first += batch + 1`: uninitialized
// FAILS IF `std::min(batch, n - first)` BECOMES `batch`: out-of-bounds
