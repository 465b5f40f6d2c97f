// The speed of copies to, within and from the device. usage: bandwidth [WORDS]

#include <chrono>

#include "common.cuh"

// Copies 16 bytes at a time, and then the words that are left.
__global__ void copy_words(const uint32_t *from, uint32_t *to, int n) {
    const int first = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = first; i < n / 4; i += gridDim.x * blockDim.x)
        reinterpret_cast<uint4 *>(to)[i] = reinterpret_cast<const uint4 *>(from)[i];
    if (first < n % 4)
        to[n / 4 * 4 + first] = from[n / 4 * 4 + first];
}

template <typename Copy> static void measure(const char *name, size_t bytes, Copy copy) {
    const auto start = std::chrono::steady_clock::now();
    copy();
    check(cudaDeviceSynchronize());
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    std::printf("%s: %.2f GB/s\n", name, bytes / seconds.count() / 1e9);
}

int main(int argc, char **argv) {
    const int n = argument(argc, argv, 1, 4099, 1, 1 << 28);
    const size_t bytes = n * sizeof(uint32_t);
    std::vector<uint32_t> sent(n), received(n);
    for (int i = 0; i < n; ++i)
        sent[i] = i * 2654435761u;
    const DeviceArray<uint32_t> a(n), b(n);
    const int blocks = n < 1 << 20 ? blocks_for(n, 1024) : 1024;
    measure("to the device", bytes, [&] { check(cudaMemcpy(a.data, sent.data(), bytes, cudaMemcpyHostToDevice)); });
    measure("within the device", bytes, [&] { copy_words<<<blocks, 256>>>(a.data, b.data, n); });
    measure("from the device", bytes, [&] { check(cudaMemcpy(received.data(), b.data, bytes, cudaMemcpyDeviceToHost)); });
    return matches("copies", received, sent) ? 0 : 1;
}
