// Buffers that free themselves, a launch through a lambda, and one buffer passed twice.
#include <array>
#include <memory>
#include "support.h"

template <class T> class Buffer {
    struct Free {
        void operator()(T *pointer) const { cudaFree(pointer); }
    };
    std::unique_ptr<T, Free> memory;

  public:
    explicit Buffer(size_t count) {
        T *pointer;
        CHECK(cudaMalloc(&pointer, count * sizeof(T)));
        CHECK(cudaMemset(pointer, 0, count * sizeof(T)));
        memory.reset(pointer);
    }
    T *get() const { return memory.get(); }
};

__global__ void step(const uint4 *in, uint4 *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i];
}

int main(int argc, char **argv) {
    cudaDeviceProp device;
    CHECK(cudaGetDeviceProperties(&device, 0));
    const int n = parse_size(argc, argv, 1, 100000), threads = device.maxThreadsPerBlock / 4;
    auto launch = [&](const unsigned *in, unsigned *out) {
        step<<<(n + threads - 1) / threads, threads>>>((const uint4 *)in, (uint4 *)out, n);
    };
    Buffer<unsigned> buffer(8 * n);
    unsigned *values = buffer.get();
    launch(values, values);
    launch(values, values + 4 * n);
    std::array<unsigned, 4> first;
    CHECK(cudaMemcpy(first.data(), values, sizeof first, cudaMemcpyDeviceToHost));
}
// FAILS IF `= buffer.get()` BECOMES `= Buffer<unsigned>(8 * n).get()`: use-after-free
// FAILS IF `launch(values, values);` BECOMES `launch(values, values + 4);`: data-race
// FAILS IF `values + 4 * n` BECOMES `values + 3 * n`: misaligned
// FAILS IF `launch(values, values);` BECOMES `launch(values, values); cudaFree(values);`: use-after-free
// FAILS IF `cudaMemcpy(first.data(), values` BECOMES `cudaMemcpy(values, first.data()`: address-space
