#pragma once

#include "common.cuh"

__device__ inline float2 saturated(float2 z) { return make_float2(saturated(z.x), saturated(z.y)); }

// Butterfly number `index` of the radix-2 stage that joins transforms of `half` points. It halves
// its results, so the transform is the mean of its terms and stays within full scale.
__device__ inline void butterfly(float2 *z, int index, int half) {
    const int offset = index % half;
    const int low = index / half * 2 * half + offset;
    float sine, cosine;
    sincospif(-static_cast<float>(offset) / half, &sine, &cosine);
    const float2 u = saturated(z[low]), v = saturated(z[low + half]);
    const float2 w = make_float2(v.x * cosine - v.y * sine, v.x * sine + v.y * cosine);
    z[low] = make_float2(0.5f * (u.x + w.x), 0.5f * (u.y + w.y));
    z[low + half] = make_float2(0.5f * (u.x - w.x), 0.5f * (u.y - w.y));
}

__device__ inline int bit_reversed(int index, int bits) { return __brev(index) >> (32 - bits); }

// Bins 0, step, 2 * step and so on of the transform of n points, as real and imaginary parts.
inline std::vector<double> transform_reference(const std::vector<double> &signal, int step) {
    const size_t n = signal.size();
    std::vector<double> bins;
    for (size_t bin = 0; bin < n; bin += step) {
        double real = 0, imaginary = 0;
        for (size_t i = 0; i < n; ++i) {
            const double angle = -2 * M_PI * (bin * i % n) / n;
            real += signal[i] * std::cos(angle) / n;
            imaginary += signal[i] * std::sin(angle) / n;
        }
        bins.push_back(real);
        bins.push_back(imaginary);
    }
    return bins;
}
