// Launches that write only part of a buffer, which is all that the next one reads.
#include "support.h"

__global__ void paint(uchar4 *image, size_t pitch, int width, int height) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= width || y >= height) return;
    uchar4 &pixel = ((uchar4 *)((char *)image + y * pitch))[x];
    pixel.x = x, pixel.y = y;
    pixel.z = 0;
    pixel.w = 255;
}

__global__ void sample(const uchar4 *image, unsigned *parts, int width) {
    parts[blockIdx.x * 32 + threadIdx.x] = image[width - 1].z;
}

__global__ void merge(const unsigned *parts, unsigned *totals, int rows) {
    unsigned total = 0;
    for (int row = 0; row < rows; row++) total += parts[row * 32 + threadIdx.x];
    totals[threadIdx.x] = total;
}

int main(int argc, char **argv) {
    const int width = parse_size(argc, argv, 1, 4096), height = parse_size(argc, argv, 2, 4096);
    const int rows = height < 8 ? height : 8;
    uchar4 *image;
    unsigned *parts, *totals;
    size_t pitch;
    CHECK(cudaMallocPitch(&image, &pitch, width * sizeof(uchar4), height));
    CHECK(cudaMalloc(&parts, 8 * 32 * sizeof(unsigned)));
    CHECK(cudaMalloc(&totals, 32 * sizeof(unsigned)));
    paint<<<dim3((width + 7) / 8, (height + 7) / 8), dim3(8, 8)>>>(image, pitch, width, height);
    sample<<<rows, 32>>>((uchar4 *)((char *)image + (height - 1) * pitch), parts, width);
    merge<<<1, 32>>>(parts, totals, rows);
}
// FAILS IF `pixel.z = 0;` BECOMES `if (x < 2) pixel.z = 0;`: uninitialized
// FAILS IF `(height + 7) / 8` BECOMES `(height + 15) / 16`: uninitialized
// FAILS IF `totals, rows)` BECOMES `totals, 8)`: uninitialized
// FAILS IF `parts[blockIdx.x * 32 + threadIdx.x] = image[width - 1].z;` BECOMES `if (image[width - 1].z) atomicExch(&parts[blockIdx.x * 32 + threadIdx.x], 0);`: uninitialized
