// Two sets of buffers, of which the host fills one while the device works on the other.
#include "support.h"

constexpr int kSize = 256;

__global__ void twice(unsigned *values) { values[threadIdx.x] *= 2; }

int main(int argc, char **argv) {
    const int frames = parse_size(argc, argv, 1, 1000);
    unsigned *host[2], *device[2];
    cudaStream_t streams[2];
    for (int k = 0; k < 2; k++) {
        CHECK(cudaMallocHost(&host[k], kSize * sizeof(unsigned)));
        CHECK(cudaMalloc(&device[k], kSize * sizeof(unsigned)));
        CHECK(cudaStreamCreate(&streams[k]));
    }
    for (int frame = 0; frame < frames; frame++) {
        const int k = frame % 2;
        CHECK(cudaStreamSynchronize(streams[k]));
        for (int i = 0; i < kSize; i++) host[k][i] = frame;
        CHECK(cudaMemcpyAsync(device[k], host[k], 4 * kSize, cudaMemcpyHostToDevice, streams[k]));
        twice<<<1, kSize, 0, streams[k]>>>(device[k]);
    }
}
// FAILS IF `Synchronize(streams[k])` BECOMES `Synchronize(streams[0])`: missing-sync
// FAILS IF `host[k][i] = frame` BECOMES `host[k & i][i] = frame`: missing-sync
// FAILS IF `for (int i = 0; i < kSize; i++) host` BECOMES `for (int i = 0; i < kSize; i++) if (k == 0) host`: uninitialized
