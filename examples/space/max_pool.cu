// Max pooling. usage: max_pool [OUTPUT SIDE] [STRIDE]

#include "max_pool.cuh"

int main(int argc, char **argv) {
    const int n = argument(argc, argv, 1, 5, 1, 2048);
    const int s = argument(argc, argv, 2, 2, 1, 8);
    const std::vector<float> image = noise<float>(n * s * n * s, 10, 1);
    const DeviceArray<float> x(image), y(n * n);
    max_pool<<<dim3(blocks_for(n, 16), blocks_for(n, 16)), dim3(16, 16)>>>(x.data, y.data, n, s);
    return matches("max pooling", y.download(), max_pool_reference(image, n, s)) ? 0 : 1;
}
