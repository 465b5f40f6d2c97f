// A small network for one channel of a CIFAR-10 image, chained from the other programs' kernels. Its
// weights are noise, so its classes mean nothing. usage: cifar10

#include "convolution.cuh"
#include "matrix_product.cuh"
#include "max_pool.cuh"
#include "normalisation.cuh"
#include "relu.cuh"
#include "softmax.cuh"

constexpr int kSide = 32, kFeatures = (kSide / 4) * (kSide / 4), kHidden = 48, kClasses = 10;

static dim3 square_grid(int side) { return dim3(blocks_for(side, 16), blocks_for(side, 16)); }

// Convolves, rectifies, pools and normalises an image into one of half its side.
static void extract(const float *image, const std::vector<float> &taps, float *out, int side) {
    const int pixels = side * side, half = side / 2;
    const DeviceArray<float> weights(taps), convolved(pixels), rectified(pixels), pooled(half * half);
    tiled_convolve<<<square_grid(side), dim3(16, 16)>>>(image, weights.data, convolved.data, side, 1);
    relu<<<blocks_for(pixels, 256), 256>>>(convolved.data, rectified.data, pixels);
    max_pool<<<square_grid(half), dim3(16, 16)>>>(rectified.data, pooled.data, half, 2);
    normalise<<<blocks_for(half * half, 256), 256>>>(pooled.data, out, 1, half * half);
    check(cudaDeviceSynchronize());
}

static void dense(const float *in, const std::vector<float> &matrix, float *out, int inputs, int outputs) {
    const DeviceArray<float> weights(matrix);
    tiled_product<<<dim3(1, blocks_for(outputs, kTile)), dim3(kTile, kTile)>>>(weights.data, in, out, outputs, 1, inputs);
    check(cudaDeviceSynchronize());
}

static std::vector<float> extract_reference(const std::vector<float> &image, const std::vector<float> &taps, int side) {
    const std::vector<float> rectified = relu_reference(convolution_reference(image, taps, side, 1));
    return normalisation_reference(max_pool_reference(rectified, side / 2, 2), 1, side * side / 4);
}

int main() {
    const std::vector<float> image = noise<float>(kSide * kSide, 1, 1);
    const std::vector<float> taps1 = noise<float>(9, 1, 2), taps2 = noise<float>(9, 1, 3);
    const std::vector<float> matrix1 = noise<float>(kHidden * kFeatures, 0.5, 4);
    const std::vector<float> matrix2 = noise<float>(kClasses * kHidden, 0.5, 5);

    const DeviceArray<float> input(image), coarse(kSide * kSide / 4), features(kFeatures);
    const DeviceArray<float> hidden(kHidden), active(kHidden), scores(kClasses), classes(kClasses);
    extract(input.data, taps1, coarse.data, kSide);
    extract(coarse.data, taps2, features.data, kSide / 2);
    dense(features.data, matrix1, hidden.data, kFeatures, kHidden);
    relu<<<blocks_for(kHidden, 256), 256>>>(hidden.data, active.data, kHidden);
    dense(active.data, matrix2, scores.data, kHidden, kClasses);
    softmax<<<1, 32>>>(scores.data, classes.data, kClasses);

    std::vector<float> layer = extract_reference(extract_reference(image, taps1, kSide), taps2, kSide / 2);
    layer = relu_reference(product_reference<float>(matrix1, layer, kHidden, 1, kFeatures));
    layer = product_reference<float>(matrix2, layer, kClasses, 1, kHidden);
    return matches("cifar10", classes.download(), softmax_reference(layer, kClasses), 1e-4) ? 0 : 1;
}
