// The fast Fourier transform of a real signal, one launch for each stage. usage: fft [LOG2 OF LENGTH]

#include "fft.cuh"

constexpr int kThreads = 128;

__global__ void reorder(const float *signal, float2 *z, int bits) {
    const int i = blockIdx.x * kThreads + threadIdx.x;
    if (i < 1 << bits)
        z[i] = make_float2(signal[bit_reversed(i, bits)], 0.0f);
}

__global__ void join(float2 *z, int pairs, int half) {
    const int i = blockIdx.x * kThreads + threadIdx.x;
    if (i / half < pairs)
        butterfly(z, i, half);
}

int main(int argc, char **argv) {
    const int bits = argument(argc, argv, 1, 9, 1, 22);
    const int n = 1 << bits;
    const std::vector<float> samples = noise<float>(n, 1000, 1);
    const DeviceArray<float> signal(samples);
    const DeviceArray<float2> z(n);
    reorder<<<blocks_for(n, kThreads), kThreads>>>(signal.data, z.data, bits);
    for (int half = 1; half < n; half *= 2)
        join<<<blocks_for(n / 2, kThreads), kThreads>>>(z.data, n / (2 * half), half);

    // The reference is quadratic, so it gives about 32 of the bins.
    const int step = n / 32 + 1;
    const std::vector<float2> spectrum = z.download();
    std::vector<float> bins;
    for (int bin = 0; bin < n; bin += step) {
        bins.push_back(spectrum[bin].x);
        bins.push_back(spectrum[bin].y);
    }
    const std::vector<double> exact(samples.begin(), samples.end());
    return matches("fft", bins, transform_reference(exact, step), 1e-3) ? 0 : 1;
}
