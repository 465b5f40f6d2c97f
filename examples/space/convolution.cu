// Two-dimensional convolution. usage: convolution [SIDE] [RADIUS]

#include "convolution.cuh"

// The same as tiled_convolve, straight from the definition.
__global__ void convolve(const float *x, const float *weights, float *y, int n, int radius) {
    const int row = blockIdx.y * blockDim.y + threadIdx.y;
    const int col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n || col >= n)
        return;
    const int side = 2 * radius + 1;
    float total = 0.0f;
    for (int i = 0; i < side; ++i) {
        for (int j = 0; j < side; ++j) {
            const int r = row + radius - i, c = col + radius - j;
            if (0 <= r && r < n && 0 <= c && c < n)
                total += saturated(weights[i * side + j]) * saturated(x[r * n + c]);
        }
    }
    y[row * n + col] = total;
}

int main(int argc, char **argv) {
    const int n = argument(argc, argv, 1, 37, 1, 8192);
    const int radius = argument(argc, argv, 2, 2, 0, kMaxRadius);
    const std::vector<float> image = noise<float>(n * n, 1, 1);
    const std::vector<float> taps = noise<float>((2 * radius + 1) * (2 * radius + 1), 1, 2);
    const DeviceArray<float> x(image), weights(taps), plain(n * n), tiled(n * n);
    const dim3 grid(blocks_for(n, kPatch), blocks_for(n, kPatch)), block(kPatch, kPatch);
    convolve<<<grid, block>>>(x.data, weights.data, plain.data, n, radius);
    tiled_convolve<<<grid, block>>>(x.data, weights.data, tiled.data, n, radius);

    const std::vector<float> expected = convolution_reference(image, taps, n, radius);
    const bool first = matches("plain", plain.download(), expected, 1e-4);
    return matches("tiled", tiled.download(), expected, 1e-4) && first ? 0 : 1;
}
