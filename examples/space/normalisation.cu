// Local response normalisation. usage: normalisation [CHANNELS] [PIXELS]

#include "normalisation.cuh"

int main(int argc, char **argv) {
    const int channels = argument(argc, argv, 1, 7, 1, 256);
    const int pixels = argument(argc, argv, 2, 100, 1, 1 << 20);
    const std::vector<float> input = noise<float>(channels * pixels, 100, 1);
    const DeviceArray<float> x(input), y(channels * pixels);
    normalise<<<blocks_for(channels * pixels, 256), 256>>>(x.data, y.data, channels, pixels);
    return matches("normalisation", y.download(), normalisation_reference(input, channels, pixels), 1e-5) ? 0 : 1;
}
