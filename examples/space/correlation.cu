// The correlation coefficient of two 8-bit images. usage: correlation [SIDE]

#include "common.cuh"

constexpr int kThreads = 256;
// The sums of a, b, a * a, b * b and a * b.
constexpr int kMoments = 5;

__global__ void add_moments(const uint8_t *a, const uint8_t *b, unsigned long long *moments, int pixels) {
    __shared__ unsigned long long partial[kMoments][kThreads];
    const int t = threadIdx.x;
    const int i = blockIdx.x * kThreads + t;
    const unsigned p = i < pixels ? a[i] : 0, q = i < pixels ? b[i] : 0;
    partial[0][t] = p;
    partial[1][t] = q;
    partial[2][t] = p * p;
    partial[3][t] = q * q;
    partial[4][t] = p * q;
    __syncthreads();
    for (int half = kThreads / 2; half > 0; half /= 2) {
        if (t < half)
            for (int m = 0; m < kMoments; ++m)
                partial[m][t] += partial[m][t + half];
        __syncthreads();
    }
    if (t < kMoments)
        atomicAdd(&moments[t], partial[t][0]);
}

// A flat image correlates with nothing.
__global__ void coefficient(const unsigned long long *moments, double *result, int pixels) {
    const double n = pixels, a = moments[0], b = moments[1];
    const double spread = (n * moments[2] - a * a) * (n * moments[3] - b * b);
    *result = spread >= 1.0 ? (n * moments[4] - a * b) / sqrt(spread) : 0.0;
}

static double reference(const std::vector<uint8_t> &a, const std::vector<uint8_t> &b) {
    double mean_a = 0, mean_b = 0, aa = 0, bb = 0, ab = 0;
    for (size_t i = 0; i < a.size(); ++i) {
        mean_a += static_cast<double>(a[i]) / a.size();
        mean_b += static_cast<double>(b[i]) / b.size();
    }
    for (size_t i = 0; i < a.size(); ++i) {
        aa += (a[i] - mean_a) * (a[i] - mean_a);
        bb += (b[i] - mean_b) * (b[i] - mean_b);
        ab += (a[i] - mean_a) * (b[i] - mean_b);
    }
    return aa * bb > 1e-9 ? ab / std::sqrt(aa * bb) : 0;
}

int main(int argc, char **argv) {
    const int side = argument(argc, argv, 1, 37, 1, 8192);
    const int pixels = side * side;
    const std::vector<int> scene = noise<int>(pixels, 100, 1), grain = noise<int>(pixels, 25, 2);
    std::vector<uint8_t> first(pixels), second(pixels);
    for (int i = 0; i < pixels; ++i) {
        first[i] = 128 + scene[i];
        second[i] = 128 + scene[i] + grain[i];
    }
    const DeviceArray<uint8_t> a(first), b(second);
    const DeviceArray<unsigned long long> moments(kMoments);
    const DeviceArray<double> result(1);
    check(cudaMemset(moments.data, 0, kMoments * sizeof(unsigned long long)));
    add_moments<<<blocks_for(pixels, kThreads), kThreads>>>(a.data, b.data, moments.data, pixels);
    coefficient<<<1, 1>>>(moments.data, result.data, pixels);
    return matches("correlation", result.download(), std::vector<double>(1, reference(first, second)), 1e-6) ? 0 : 1;
}
