// Two-dimensional convolution. usage: convolution [SIDE] [RADIUS]

#include "convolution.cuh"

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
