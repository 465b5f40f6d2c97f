#pragma once

#include "common.cuh"

constexpr int kReach = 2;
constexpr float kBias = 2.0f, kAlpha = 1e-4f, kBeta = 0.75f;

// Divides each value by a power of the energy at its pixel in the channels around its own.
__global__ void normalise(const float *x, float *y, int channels, int pixels) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= channels * pixels)
        return;
    const int channel = i / pixels, pixel = i % pixels;
    float energy = 0.0f;
    for (int c = max(channel - kReach, 0); c <= min(channel + kReach, channels - 1); ++c) {
        const float value = saturated(x[c * pixels + pixel]);
        energy += value * value;
    }
    y[i] = saturated(x[i]) / powf(kBias + kAlpha * energy, kBeta);
}

inline std::vector<float> normalisation_reference(const std::vector<float> &x, int channels, int pixels) {
    std::vector<float> y(x.size());
    for (int i = 0; i < channels * pixels; ++i) {
        double energy = 0;
        for (int c = 0; c < channels; ++c)
            if (std::abs(c - i / pixels) <= kReach)
                energy += std::pow(x[c * pixels + i % pixels], 2);
        y[i] = x[i] / std::pow(kBias + kAlpha * energy, kBeta);
    }
    return y;
}
