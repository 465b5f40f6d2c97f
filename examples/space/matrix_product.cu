// The product of two matrices. usage: matrix_product [ROWS] [COLUMNS] [INNER]

#include "matrix_product.cuh"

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
