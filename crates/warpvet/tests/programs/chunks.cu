// Streams that work on separate chunks of pinned and device memory.
#include "support.h"

constexpr int kStreams = 4;

__global__ void square(unsigned *values, int count) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) values[i] *= values[i];
}

int main(int argc, char **argv) {
    const int chunk = parse_size(argc, argv, 1, 100000), n = chunk * kStreams;
    unsigned *host, *device, total = 0;
    CHECK(cudaMallocHost(&host, n * sizeof(unsigned)));
    CHECK(cudaMalloc(&device, n * sizeof(unsigned)));
    for (int i = 0; i < n; i++) host[i] = i;
    cudaStream_t streams[kStreams];
    for (cudaStream_t &stream : streams) CHECK(cudaStreamCreate(&stream));
    for (int s = 0; s < kStreams; s++) {
        const int first = s * chunk;
        const size_t bytes = chunk * sizeof(unsigned);
        CHECK(cudaMemcpyAsync(device + first, host + first, bytes, cudaMemcpyHostToDevice, streams[s]));
        square<<<(chunk + 127) / 128, 128, 0, streams[s]>>>(device + first, chunk);
        CHECK(cudaMemcpyAsync(host + first, device + first, bytes, cudaMemcpyDeviceToHost, streams[s]));
    }
    for (int s = 0; s < kStreams; s++) CHECK(cudaStreamSynchronize(streams[s]));
    for (int i = 0; i < n; i++) total += host[i];
    printf("%u\n", total);
    CHECK(cudaFreeHost(host));
    CHECK(cudaFree(device));
}
// FAILS IF `s < kStreams; s++) CHECK(cudaStreamSync` BECOMES `s < 3; s++) CHECK(cudaStreamSync`: missing-sync
// FAILS IF `0, streams[s]>>>` BECOMES `0, streams[0]>>>`: missing-sync
// FAILS IF `>>>(device + first, chunk)` BECOMES `>>>(device, chunk)`: missing-sync
// FAILS IF `cudaFreeHost(host)` BECOMES `cudaFree(host)`: invalid-free
