#pragma once

#include "common.cuh"

constexpr int kTile = 16;

// C = A B, for A of m by w and B of w by n, through shared tiles.
__global__ void tiled_product(const float *a, const float *b, float *c, int m, int n, int w) {
    __shared__ float left[kTile][kTile], right[kTile][kTile];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int row = blockIdx.y * kTile + ty;
    const int col = blockIdx.x * kTile + tx;
    float total = 0.0f;
    for (int start = 0; start < w; start += kTile) {
        left[ty][tx] = row < m && start + tx < w ? saturated(a[row * w + start + tx]) : 0.0f;
        right[ty][tx] = col < n && start + ty < w ? saturated(b[(start + ty) * n + col]) : 0.0f;
        __syncthreads();
        for (int k = 0; k < kTile; ++k)
            total += left[ty][k] * right[k][tx];
        __syncthreads();
    }
    if (row < m && col < n)
        c[row * n + col] = total;
}

template <typename Sum, typename T>
std::vector<Sum> product_reference(const std::vector<T> &a, const std::vector<T> &b, int m, int n, int w) {
    std::vector<Sum> c(m * n);
    for (int row = 0; row < m; ++row)
        for (int k = 0; k < w; ++k)
            for (int col = 0; col < n; ++col)
                c[row * n + col] += static_cast<Sum>(a[row * w + k]) * b[k * n + col];
    return c;
}
