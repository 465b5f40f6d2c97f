#pragma once

#include "common.cuh"

// Reduces a square image to n by n, each pixel the greatest of a window of s by s.
//@ requires 0 < n && n <= 2048 && 0 < s && s <= 8
//@ requires len(x) >= n * s * n * s && len(y) >= n * n && uninitialized(y)
//@ requires blockDim.x == 16 && blockDim.y == 16 && gridDim.x == (n + 15) / 16 && gridDim.y == gridDim.x
//@ ensures forall r in 0..n: forall c in 0..n: forall i in 0..s: forall j in 0..s:
//@     y[r * n + c] >= x[(r * s + i) * n * s + c * s + j]
//@ ensures forall r in 0..n: forall c in 0..n: exists i in 0..s: exists j in 0..s:
//@     y[r * n + c] == x[(r * s + i) * n * s + c * s + j]
__global__ void max_pool(const float *x, float *y, int n, int s) {
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n || col >= n)
        return;
    const float *window = x + row * s * n * s + col * s;
    float best = window[0];
    for (int i = 0; i < s; ++i)
        for (int j = 0; j < s; ++j)
            best = fmaxf(best, window[i * n * s + j]);
    y[row * n + col] = best;
}

inline std::vector<float> max_pool_reference(const std::vector<float> &x, int n, int s) {
    std::vector<float> y(n * n, -INFINITY);
    for (int row = 0; row < n * s; ++row)
        for (int col = 0; col < n * s; ++col)
            y[row / s * n + col / s] = std::fmax(y[row / s * n + col / s], x[row * n * s + col]);
    return y;
}
