// One level of the reversible 9/7 integer wavelet transform, by lifting, with the signal mirrored
// at its ends. usage: wavelet [PAIRS OF SAMPLES]

#include "common.cuh"

constexpr int kThreads = 256;

__host__ __device__ inline int mirrored(int i, int n) { return i < 0 ? -i : i < n ? i : 2 * (n - 1) - i; }

// How far each odd sample lies from a cubic through its even neighbours.
__host__ __device__ inline int detail(const int16_t *x, int j, int pairs) {
    const int n = 2 * pairs;
    const int near = x[2 * j] + x[mirrored(2 * j + 2, n)];
    const int far = x[mirrored(2 * j - 2, n)] + x[mirrored(2 * j + 4, n)];
    return x[2 * j + 1] - ((9 * near - far + 8) >> 4);
}

__global__ void high_pass(const int16_t *x, int *high, int pairs) {
    const int j = blockIdx.x * kThreads + threadIdx.x;
    if (j < pairs)
        high[j] = detail(x, j, pairs);
}

__global__ void low_pass(const int16_t *x, const int *high, int *low, int pairs) {
    const int j = blockIdx.x * kThreads + threadIdx.x;
    if (j < pairs) {
        const int64_t details = static_cast<int64_t>(high[max(j - 1, 0)]) + high[j];
        low[j] = x[2 * j] - static_cast<int>((2 - details) >> 2);
    }
}

int main(int argc, char **argv) {
    const int pairs = argument(argc, argv, 1, 300, 3, 50000000);
    const std::vector<int16_t> signal = noise<int16_t>(2 * pairs, 32767, 1);
    const DeviceArray<int16_t> x(signal);
    const DeviceArray<int> high(pairs), low(pairs);
    high_pass<<<blocks_for(pairs, kThreads), kThreads>>>(x.data, high.data, pairs);
    low_pass<<<blocks_for(pairs, kThreads), kThreads>>>(x.data, high.data, low.data, pairs);

    // The transform is reversible, so the reference undoes it.
    const std::vector<int> d = high.download(), c = low.download();
    std::vector<int16_t> restored(2 * pairs);
    for (int j = 0; j < pairs; ++j)
        restored[2 * j] = c[j] + ((2 - d[j > 0 ? j - 1 : 0] - d[j]) >> 2);
    for (int j = 0; j < pairs; ++j)
        restored[2 * j + 1] = d[j] - detail(restored.data(), j, pairs);
    return matches("wavelet", restored, signal) ? 0 : 1;
}
