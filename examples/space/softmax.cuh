#pragma once

#include "common.cuh"

// One warp for each row.
__global__ void softmax(const float *x, float *y, int cols) {
    const int base = blockIdx.x * cols;
    float top = -kFullScale;
    for (int c = threadIdx.x; c < cols; c += 32)
        top = fmaxf(top, saturated(x[base + c]));
    for (int d = 16; d > 0; d /= 2)
        top = fmaxf(top, __shfl_xor_sync(0xffffffffu, top, d));

    float total = 0.0f;
    for (int c = threadIdx.x; c < cols; c += 32)
        total += expf(saturated(x[base + c]) - top);
    for (int d = 16; d > 0; d /= 2)
        total += __shfl_xor_sync(0xffffffffu, total, d);

    for (int c = threadIdx.x; c < cols; c += 32)
        y[base + c] = expf(saturated(x[base + c]) - top) / total;
}

// For values small enough that their exponentials fit a double.
inline std::vector<double> softmax_reference(const std::vector<float> &x, int cols) {
    std::vector<double> y(x.size()), totals(x.size() / cols);
    for (size_t i = 0; i < x.size(); ++i)
        totals[i / cols] += y[i] = std::exp(static_cast<double>(x[i]));
    for (size_t i = 0; i < x.size(); ++i)
        y[i] /= totals[i / cols];
    return y;
}
