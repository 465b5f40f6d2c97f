// Sizes in constant memory, and a struct on the device that holds a pointer.
#include <vector>

#include "support.h"

struct Shape {
    int count, radius;
};
struct Signal {
    unsigned *samples;
    int length;
};

__constant__ Shape shape;
__constant__ unsigned weights[9] = {1, 2, 1};

__global__ void blur(const Signal *in, unsigned *out) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= shape.count) return;
    unsigned sum = 0;
    for (int k = 0; k <= 2 * shape.radius; k++)
        sum += weights[k] * in->samples[min(i + k, in->length - 1)];
    out[i] = sum;
}

int main(int argc, char **argv) {
    const Shape own = {parse_size(argc, argv, 1, 100000), parse_size(argc, argv, 2, 4)};
    const size_t bytes = own.count * sizeof(unsigned);
    std::vector<unsigned> host(own.count, 1);
    Signal signal = {host.data(), own.count}, *in;
    unsigned *out, total = 0;
    CHECK(cudaMalloc(&signal.samples, bytes));
    CHECK(cudaMemset(signal.samples, 0, bytes));
    CHECK(cudaMalloc(&in, sizeof signal));
    CHECK(cudaMalloc(&out, bytes));
    CHECK(cudaMemcpy(in, &signal, sizeof signal, cudaMemcpyHostToDevice));
    CHECK(cudaMemcpyToSymbol(shape, &own, sizeof own));
    blur<<<(own.count + 63) / 64, 64>>>(in, out);
    CHECK(cudaMemcpy(host.data(), out, bytes, cudaMemcpyDeviceToHost));
    for (unsigned value : host) total += value;
    printf("%u\n", total);
}
// FAILS IF `2, 4)}` BECOMES `2, 5)}`: out-of-bounds
// FAILS IF `host.data(), own.count}` BECOMES `host.data(), own.count + 1}`: out-of-bounds
// FAILS IF `CHECK(cudaMalloc(&in,` BECOMES `signal.samples = host.data(); CHECK(cudaMalloc(&in,`: address-space
// FAILS IF `    blur<<<` BECOMES `cudaFree(signal.samples); blur<<<`: use-after-free
// FAILS IF `    blur<<<` BECOMES `int more = 1 + own.count; cudaMemcpy(&in->length, &more, 4, cudaMemcpyDefault); blur<<<`: out-of-bounds
// FAILS IF `CHECK(cudaMemset(signal.samples, 0, bytes));` BECOMES ``: uninitialized
// FAILS IF `CHECK(cudaMemcpyToSymbol(shape, &own, sizeof own));` BECOMES ``: uninitialized
