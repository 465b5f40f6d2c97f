// Rows with a pitch, and a struct as an argument.
#include <vector>
#include "support.h"

struct Image {
    unsigned char *pixels;
    size_t pitch;
    int width, height;
};

__global__ void invert(Image image) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y;
    if (x < image.width) image.pixels[y * image.pitch + x] ^= 255;
}

int main(int argc, char **argv) {
    Image image = {nullptr, 0, parse_size(argc, argv, 1, 2000), parse_size(argc, argv, 2, 2000)};
    const int width = image.width, height = image.height;
    std::vector<unsigned char> pixels(width * height);
    CHECK(cudaMallocPitch(&image.pixels, &image.pitch, width, height));
    CHECK(cudaMemcpy2D(image.pixels, image.pitch, pixels.data(), width, width, height, cudaMemcpyHostToDevice));
    invert<<<dim3((width + 63) / 64, height), 64>>>(image);
    CHECK(cudaMemcpy2D(pixels.data(), width, image.pixels, image.pitch, width, height, cudaMemcpyDeviceToHost));
    return pixels[0];
}
// FAILS IF `y * image.pitch` BECOMES `y * image.width`: uninitialized
// FAILS IF `(pixels.data(), width, image` BECOMES `(pixels.data(), image.pitch, image`: out-of-bounds
