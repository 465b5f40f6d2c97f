// What every program here shares: arguments, device arrays, test data and the verdict.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

// Every float is saturated to this on its way in, so that no input, however corrupt, can overflow.
constexpr float kFullScale = 1e6f;

__host__ __device__ inline float saturated(float x) { return fminf(fmaxf(x, -kFullScale), kFullScale); }

inline void check(cudaError_t status) {
    if (status != cudaSuccess) {
        std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
        std::exit(1);
    }
}

// The argument at `index`, which must lie in least..most, or `usual` if there is none.
inline int argument(int argc, char **argv, int index, int usual, int least, int most) {
    const long value = index < argc ? std::strtol(argv[index], nullptr, 10) : usual;
    if (value < least || value > most) {
        std::fprintf(stderr, "argument %d must be in %d..%d\n", index, least, most);
        std::exit(2);
    }
    return static_cast<int>(value);
}

inline int blocks_for(int items, int per_block) { return (items + per_block - 1) / per_block; }

template <typename T> struct DeviceArray {
    T *data = nullptr;
    size_t count;

    explicit DeviceArray(size_t count) : count(count) { check(cudaMalloc(&data, count * sizeof(T))); }
    explicit DeviceArray(const std::vector<T> &from) : DeviceArray(from.size()) {
        check(cudaMemcpy(data, from.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    }
    DeviceArray(const DeviceArray &) = delete;
    ~DeviceArray() { check(cudaFree(data)); }

    std::vector<T> download() const {
        std::vector<T> to(count);
        check(cudaGetLastError());
        check(cudaMemcpy(to.data(), data, count * sizeof(T), cudaMemcpyDeviceToHost));
        return to;
    }
};

// Repeatable noise in -peak..peak.
template <typename T> std::vector<T> noise(size_t count, double peak, uint32_t seed) {
    std::vector<T> values(count);
    for (size_t i = 0; i < count; ++i) {
        seed = seed * 1664525u + 1013904223u;
        values[i] = static_cast<T>(((seed >> 8) / 8388608.0 - 1) * peak);
    }
    return values;
}

// Prints whether a result matches its reference.
template <typename T, typename U>
bool matches(const char *name, const std::vector<T> &result, const std::vector<U> &reference, double tolerance = 0) {
    bool same = result.size() == reference.size();
    for (size_t i = 0; same && i < result.size(); ++i) {
        const double expected = static_cast<double>(reference[i]);
        same = std::fabs(static_cast<double>(result[i]) - expected) <= tolerance * (1 + std::fabs(expected));
    }
    std::printf("%s: %s\n", name, same ? "ok" : "MISMATCH");
    return same;
}
