// The rectified linear unit. usage: relu [LENGTH]

#include "relu.cuh"

int main(int argc, char **argv) {
    const int n = argument(argc, argv, 1, 1000, 1, 100000000);
    const std::vector<float> input = noise<float>(n, 10, 1);
    const DeviceArray<float> x(input), y(n);
    relu<<<blocks_for(n, 256), 256>>>(x.data, y.data, n);
    return matches("relu", y.download(), relu_reference(input)) ? 0 : 1;
}
