// The softmax of each row of a matrix. usage: softmax [ROWS] [COLUMNS]

#include "softmax.cuh"

int main(int argc, char **argv) {
    const int rows = argument(argc, argv, 1, 5, 1, 16384);
    const int cols = argument(argc, argv, 2, 100, 1, 16384);
    const std::vector<float> scores = noise<float>(rows * cols, 200, 1);
    const DeviceArray<float> x(scores), y(rows * cols);
    softmax<<<rows, 32>>>(x.data, y.data, cols);
    return matches("softmax", y.download(), softmax_reference(scores, cols), 1e-5) ? 0 : 1;
}
