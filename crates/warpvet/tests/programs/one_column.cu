// A matrix kernel that is launched for one column, so that rows and columns have the same stride.

__global__ void fill(int *matrix, int rows, int cols) {
    int row = blockIdx.y * 16 + threadIdx.y, col = blockIdx.x * 16 + threadIdx.x;
    if (row < rows && col < cols) matrix[row * cols + col] = row;
}

__global__ void copy(const int *from, int *to) { to[threadIdx.x] = from[threadIdx.x]; }

int main() {
    int *column, *result;
    cudaMalloc(&column, 48 * sizeof(int));
    cudaMalloc(&result, 48 * sizeof(int));
    fill<<<dim3(1, 3), dim3(16, 16)>>>(column, 48, 1);
    copy<<<1, 48>>>(column, result);
    cudaDeviceSynchronize();
}
// FAILS IF `(column, 48, 1)` BECOMES `(column, 47, 1)`: uninitialized
// FAILS IF `dim3(1, 3)` BECOMES `dim3(3, 2)`: uninitialized
// FAILS IF `col < cols)` BECOMES `col < cols && row != 17)`: uninitialized
