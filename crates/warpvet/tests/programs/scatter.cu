// Places and segments that the host computes from the index, and that are therefore apart.
#include <vector>

#include "support.h"

__global__ void scatter(const int *places, unsigned *out) { out[places[blockIdx.x]] = blockIdx.x; }

__global__ void label_segments(const int *starts, unsigned *out) {
    for (int i = starts[blockIdx.x]; i < starts[blockIdx.x + 1]; i++) out[i] = blockIdx.x;
}

int *upload(const std::vector<int> &values) {
    int *device;
    CHECK(cudaMalloc(&device, values.size() * sizeof(int)));
    CHECK(cudaMemcpy(device, values.data(), values.size() * sizeof(int), cudaMemcpyHostToDevice));
    return device;
}

int main(int argc, char **argv) {
    const int n = parse_size(argc, argv, 1, 10000);
    std::vector<int> places(n), starts(n + 1);
    for (int i = 0; i < n; i++) places[i] = n - 1 - i;
    for (int i = 0; i <= n; i++) starts[i] = 3 * i;
    unsigned *out;
    CHECK(cudaMalloc(&out, 3 * n * sizeof(unsigned)));
    scatter<<<n, 1>>>(upload(places), out);
    label_segments<<<n, 1>>>(upload(starts), out);
}
// FAILS IF `n - 1 - i;` BECOMES `i % 16;`: data-race
// FAILS IF `i < n; i++) places[i] = n - 1 - i` BECOMES `i < n && i < 16; i++) places[i] = i`: data-race
// FAILS IF `    unsigned *out;` BECOMES `places[n / 2] = 0; unsigned *out;`: data-race
// FAILS IF `3 * i;` BECOMES `3 * (i % 8);`: data-race
// FAILS IF `    scatter<<<n, 1>>>(upload(places), out);` BECOMES `int *some = new int[n + 9], *copy; for (int i = 0; i < n; i++) some[i] = i; cudaMalloc(&copy, 4 * n + 36); cudaMemcpy(copy, some, 4 * n + 36, cudaMemcpyDefault); scatter<<<n, 1>>>(copy, out + 2 * n + 1);`: out-of-bounds
