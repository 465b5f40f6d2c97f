// Two dimensions, sizes from floats, and a result that only the kernel writes.
#include <cmath>
#include "support.h"

__global__ void transpose(const int *in, int *out, int rows, int columns) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x < columns && y < rows) out[x * rows + y] = in[y * columns + x];
}

int main(int argc, char **argv) {
    const int rows = parse_size(argc, argv, 1, 4000), columns = parse_size(argc, argv, 2, 4000);
    const size_t bytes = sizeof(int) * rows * columns;
    int *matrix = (int *)malloc(bytes), *in, *out;
    for (int y = 0; y < rows; y++)
        for (int x = 0; x < columns; x++) matrix[y * columns + x] = x - y;
    CHECK(cudaMalloc(&in, bytes));
    CHECK(cudaMalloc(&out, bytes));
    CHECK(cudaMemcpy(in, matrix, bytes, cudaMemcpyHostToDevice));
    dim3 block(16, 16);
    dim3 grid(ceil(float(columns) / block.x), ceil(float(rows) / block.y));
    transpose<<<grid, block>>>(in, out, rows, columns);
    CHECK(cudaMemcpy(matrix, out, bytes, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(in));
    CHECK(cudaFree(out));
    printf("%d\n", matrix[rows * columns - 1]);
}
// FAILS IF `ceil(float(rows) / block.y)` BECOMES `floor(float(rows) / block.y)`: invalid-launch
// FAILS IF `ceil(float(rows)` BECOMES `ceil(float(columns)`: uninitialized
// FAILS IF `block(16, 16)` BECOMES `block(64, 32)`: invalid-launch
// FAILS IF `int y = 0; y < rows` BECOMES `int y = 1; y < rows`: uninitialized
// FAILS IF `bytes, cudaMemcpyHostToDevice` BECOMES `bytes, cudaMemcpyDeviceToHost`: address-space
// FAILS IF `cudaFree(out)` BECOMES `cudaFree(in)`: invalid-free
// FAILS IF `cudaFree(out)` BECOMES `cudaFree(out + 1)`: invalid-free
// FAILS IF `cudaFree(out)` BECOMES `cudaFree(matrix)`: invalid-free
// FAILS IF `matrix[rows * columns - 1]` BECOMES `out[0]`: use-after-free
// FAILS IF `1, 4000` BECOMES `1, 2000000`: invalid-launch
