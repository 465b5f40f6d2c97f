#pragma once

#include "common.cuh"

constexpr int kMaxRadius = 7;
constexpr int kPatch = 16;

// Convolves an image of n by n with weights of 2 * radius + 1 a side. Outside, the image is zero.
// Each block reads its pixels and their halo once, into shared memory.
__global__ void tiled_convolve(const float *x, const float *weights, float *y, int n, int radius) {
    __shared__ float tile[kPatch + 2 * kMaxRadius][kPatch + 2 * kMaxRadius];
    const int top = blockIdx.y * kPatch, left = blockIdx.x * kPatch;
    const int tx = threadIdx.x, ty = threadIdx.y;
    for (int i = ty; i < kPatch + 2 * radius; i += kPatch) {
        for (int j = tx; j < kPatch + 2 * radius; j += kPatch) {
            const int r = top + i - radius, c = left + j - radius;
            tile[i][j] = 0 <= r && r < n && 0 <= c && c < n ? saturated(x[r * n + c]) : 0.0f;
        }
    }
    __syncthreads();
    if (top + ty >= n || left + tx >= n)
        return;
    const int side = 2 * radius + 1;
    float total = 0.0f;
    for (int i = 0; i < side; ++i)
        for (int j = 0; j < side; ++j)
            total += saturated(weights[i * side + j]) * tile[ty + 2 * radius - i][tx + 2 * radius - j];
    y[(top + ty) * n + left + tx] = total;
}

inline std::vector<float> convolution_reference(const std::vector<float> &x, const std::vector<float> &weights, int n,
                                                int radius) {
    const int side = 2 * radius + 1;
    std::vector<float> y(n * n);
    for (int at = 0; at < n * n; ++at) {
        for (int tap = 0; tap < side * side; ++tap) {
            const int r = at / n + radius - tap / side, c = at % n + radius - tap % side;
            if (0 <= r && r < n && 0 <= c && c < n)
                y[at] += weights[tap] * x[r * n + c];
        }
    }
    return y;
}
