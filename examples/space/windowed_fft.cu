// A spectrogram: the transform of each Hann-weighted window of a signal, one block for each, in
// shared memory. usage: windowed_fft [WINDOWS] [HOP]

#include "fft.cuh"

constexpr int kBits = 8;
constexpr int kWindow = 1 << kBits;

__global__ void transform_windows(const float *signal, float2 *spectra, int hop) {
    __shared__ float2 z[kWindow];
    for (int i = threadIdx.x; i < kWindow; i += kWindow / 2) {
        const int from = bit_reversed(i, kBits);
        const float weight = 0.5f - 0.5f * cospif(2.0f * from / kWindow);
        z[i] = make_float2(weight * saturated(signal[blockIdx.x * hop + from]), 0.0f);
    }
    for (int half = 1; half < 1 << kBits; half *= 2) {
        __syncthreads();
        butterfly(z, threadIdx.x, half);
    }
    __syncthreads();
    for (int i = threadIdx.x; i < kWindow; i += kWindow / 2)
        spectra[blockIdx.x * kWindow + i] = z[i];
}

int main(int argc, char **argv) {
    const int windows = argument(argc, argv, 1, 3, 1, 65536);
    const int hop = argument(argc, argv, 2, 100, 1, kWindow);
    const std::vector<float> samples = noise<float>((windows - 1) * hop + kWindow, 1000, 1);
    const DeviceArray<float> signal(samples);
    const DeviceArray<float2> spectra(windows * kWindow);
    transform_windows<<<windows, kWindow / 2>>>(signal.data, spectra.data, hop);

    std::vector<float> parts;
    for (const float2 bin : spectra.download()) {
        parts.push_back(bin.x);
        parts.push_back(bin.y);
    }
    std::vector<double> expected, weighted(kWindow);
    for (int window = 0; window < windows; ++window) {
        for (int i = 0; i < kWindow; ++i)
            weighted[i] = (0.5 - 0.5 * std::cos(2 * M_PI * i / kWindow)) * samples[window * hop + i];
        for (const double part : transform_reference(weighted, 1))
            expected.push_back(part);
    }
    return matches("windowed fft", parts, expected, 1e-3) ? 0 : 1;
}
