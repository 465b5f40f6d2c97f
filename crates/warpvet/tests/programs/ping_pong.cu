// A loop of launches that swaps two buffers, in a class on the heap.
#include <utility>
#include <vector>
#include "support.h"

__global__ void smooth(const unsigned *from, unsigned *to, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        to[i] = i == 0 || i == n - 1 ? from[i] : (from[i - 1] + from[i + 1]) / 2;
}

struct Field {
    int n;
    unsigned *now, *next;
    explicit Field(const std::vector<unsigned> &first) : n(first.size()) {
        CHECK(cudaMalloc(&now, n * sizeof(unsigned)));
        CHECK(cudaMalloc(&next, n * sizeof(unsigned)));
        CHECK(cudaMemcpy(now, first.data(), n * sizeof(unsigned), cudaMemcpyHostToDevice));
    }
    ~Field() { cudaFree(now), cudaFree(next); }
    void step() {
        smooth<<<8, 64>>>(now, next, n);
        std::swap(now, next);
    }
};

int main(int argc, char **argv) {
    std::vector<unsigned> values(parse_size(argc, argv, 1, 100000), 7);
    const int steps = parse_size(argc, argv, 2, 1000);
    Field *field = new Field(values);
    for (int step = 0; step < steps; step++) field->step();
    CHECK(cudaMemcpy(values.data(), field->now, values.size() * 4, cudaMemcpyDeviceToHost));
    delete field;
    for (unsigned value : values) printf("%u\n", value);
}
// FAILS IF `>>>(now, next, n)` BECOMES `>>>(now, now, n)`: data-race
// FAILS IF `std::swap(now, next)` BECOMES `now = next`: invalid-free
// FAILS IF `>>>(now, next, n)` BECOMES `>>>(next, now, n)`: uninitialized
// FAILS IF `values.size() * 4` BECOMES `values.size() * 8`: out-of-bounds
