#pragma once

#include "common.cuh"

//@ requires 0 < n && n <= 100000000 && len(x) >= n && len(y) >= n && uninitialized(y)
//@ requires blockDim.x == 256 && gridDim.x == (n + 255) / 256
//@ ensures forall k in 0..n: y[k] == fmaxf(x[k], 0.0f)
__global__ void relu(const float *x, float *y, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = x[i] > 0.0f ? x[i] : 0.0f;
}

inline std::vector<float> relu_reference(std::vector<float> x) {
    for (float &value : x)
        value = std::fmax(value, 0.0f);
    return x;
}
