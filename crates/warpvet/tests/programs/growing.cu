// Vectors that grow in loops: by one element, by a row, and only sometimes.
#include <vector>

#include "support.h"

__global__ void gather(const int *places, const unsigned *table, unsigned *out, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = table[places[i]];
}

template <typename T> T *upload(const T *values, size_t count) {
    T *device;
    CHECK(cudaMalloc(&device, count * sizeof(T)));
    CHECK(cudaMemcpy(device, values, count * sizeof(T), cudaMemcpyHostToDevice));
    return device;
}

int main(int argc, char **argv) {
    const int n = parse_size(argc, argv, 1, 1000), width = parse_size(argc, argv, 2, 1000);
    std::vector<int> places;
    for (int i = 0; i < n; i++) places.push_back(n - 1 - i);
    std::vector<unsigned> table, chosen;
    for (int row = 0; row < n; row++)
        for (int column = 0; column < width; column++) table.push_back(column);
    for (int i = 0; i < n; i++)
        if (i % 3 == 1) chosen.push_back(i);
    upload(chosen.data(), chosen.size());
    unsigned *out;
    CHECK(cudaMalloc(&out, n * sizeof(unsigned)));
    const int *first = places.data();
    gather<<<(n + 63) / 64, 64>>>(upload(first, n), upload(table.data(), n * width), out, n);
}
// FAILS IF `int i = 0; i < n; i++) places` BECOMES `int i = 1; i < n; i++) places`: out-of-bounds
// FAILS IF `push_back(n - 1 - i)` BECOMES `push_back(i == 2 ? n : 0)`: out-of-bounds
// FAILS IF `table.push_back(column);` BECOMES `if (column != 2) table.push_back(column);`: out-of-bounds
// FAILS IF `chosen.size()` BECOMES `n`: out-of-bounds
// FAILS IF `places.data();` BECOMES `places.data(); for (int i = 0; i < n; i++) places.push_back(0);`: use-after-free
// FAILS IF `places.push_back(n - 1 - i);` BECOMES `{ if (i > 2) places.clear(); places.push_back(0); }`: uninitialized
// FAILS IF `for (int i = 0; i < n; i++) places.push_back(n - 1 - i);` BECOMES `int *last = 0; for (int i = 0; i < n; i++) { if (i == 9) *last = -1; places.push_back(0); last = &places.back(); }`: out-of-bounds
// FAILS IF `std::vector<int> places;` BECOMES `std::vector<int> places(1, n > 9 ? -1 : 0);`: out-of-bounds
