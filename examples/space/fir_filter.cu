// A finite impulse response filter on 16-bit samples. usage: fir_filter [LENGTH] [TAPS]

#include "common.cuh"

constexpr int kThreads = 256;
constexpr int kMaxTaps = 256;

//@ requires 0 < n && n <= 100000000 && 0 < taps && taps <= kMaxTaps
//@ requires len(x) >= n && len(h) >= taps && len(y) >= n && uninitialized(y)
//@ requires blockDim.x == kThreads && gridDim.x == (n + kThreads - 1) / kThreads
//@ ensures forall k in 0..n: y[k] == sum j in 0..taps: (j <= k ? h[j] * x[k - j] : 0)
__global__ void filter(const int16_t *x, const int16_t *h, int64_t *y, int n, int taps) {
    const int i = blockIdx.x * kThreads + threadIdx.x;
    if (i >= n)
        return;
    int64_t total = 0;
    for (int j = 0; j < taps; ++j)
        if (j <= i)
            total += h[j] * x[i - j];
    y[i] = total;
}

// The same, with the block's samples and those just before them read once into shared memory.
__global__ void tiled_filter(const int16_t *x, const int16_t *h, int64_t *y, int n, int taps) {
    __shared__ int16_t samples[kMaxTaps + kThreads];
    const int first = blockIdx.x * kThreads, t = threadIdx.x;
    for (int i = t; i < taps + kThreads; i += kThreads) {
        const int from = first + i - taps;
        samples[i] = 0 <= from && from < n ? x[from] : 0;
    }
    __syncthreads();
    if (first + t >= n)
        return;
    int64_t total = 0;
    for (int j = 0; j < taps; ++j)
        total += h[j] * samples[t + taps - j];
    y[first + t] = total;
}

int main(int argc, char **argv) {
    const int n = argument(argc, argv, 1, 600, 1, 100000000);
    const int taps = argument(argc, argv, 2, 19, 1, kMaxTaps);
    const std::vector<int16_t> signal = noise<int16_t>(n, 32767, 1), response = noise<int16_t>(taps, 32767, 2);
    const DeviceArray<int16_t> x(signal), h(response);
    const DeviceArray<int64_t> plain(n), tiled(n);
    filter<<<blocks_for(n, kThreads), kThreads>>>(x.data, h.data, plain.data, n, taps);
    tiled_filter<<<blocks_for(n, kThreads), kThreads>>>(x.data, h.data, tiled.data, n, taps);

    std::vector<int64_t> expected(n);
    for (int j = 0; j < taps; ++j)
        for (int i = j; i < n; ++i)
            expected[i] += response[j] * signal[i - j];
    const bool first = matches("plain", plain.download(), expected);
    return matches("tiled", tiled.download(), expected) && first ? 0 : 1;
}
