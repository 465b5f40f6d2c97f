// The product of two matrices. usage: matrix_product [ROWS] [COLUMNS] [INNER]

#include "matrix_product.cuh"

// C = A B, for A of m by w and B of w by n, in quantised integers.
//@ requires 0 < m && m <= 4096 && 0 < n && n <= 4096 && 0 < w && w <= 4096
//@ requires len(a) >= m * w && len(b) >= w * n && len(c) >= m * n && uninitialized(c)
//@ requires blockDim.x == kTile && gridDim.x == (n + kTile - 1) / kTile
//@ requires blockDim.y == kTile && gridDim.y == (m + kTile - 1) / kTile
//@ ensures forall r in 0..m: forall s in 0..n: c[r * n + s] == sum j in 0..w: a[r * w + j] * b[j * n + s]
__global__ void integer_product(const int8_t *a, const int8_t *b, int *c, int m, int n, int w) {
    const int row = blockIdx.y * kTile + threadIdx.y;
    const int col = blockIdx.x * kTile + threadIdx.x;
    if (row >= m || col >= n)
        return;
    int total = 0;
    for (int k = 0; k < w; ++k)
        total += a[row * w + k] * b[k * n + col];
    c[row * n + col] = total;
}

int main(int argc, char **argv) {
    const int m = argument(argc, argv, 1, 33, 1, 4096);
    const int n = argument(argc, argv, 2, 20, 1, 4096);
    const int w = argument(argc, argv, 3, 37, 1, 4096);
    const dim3 grid(blocks_for(n, kTile), blocks_for(m, kTile)), block(kTile, kTile);

    const std::vector<int8_t> p = noise<int8_t>(m * w, 127, 1), q = noise<int8_t>(w * n, 127, 2);
    const DeviceArray<int8_t> device_p(p), device_q(q);
    const DeviceArray<int> exact(m * n);
    integer_product<<<grid, block>>>(device_p.data, device_q.data, exact.data, m, n, w);
    const bool integers = matches("integer", exact.download(), product_reference<int>(p, q, m, n, w));

    const std::vector<float> a = noise<float>(m * w, 1, 3), b = noise<float>(w * n, 1, 4);
    const DeviceArray<float> device_a(a), device_b(b), c(m * n);
    tiled_product<<<grid, block>>>(device_a.data, device_b.data, c.data, m, n, w);
    const bool floats = matches("tiled", c.download(), product_reference<double>(a, b, m, n, w), 1e-3);
    return integers && floats ? 0 : 1;
}
