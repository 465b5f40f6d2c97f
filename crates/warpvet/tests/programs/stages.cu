// Doubling strides, an optional buffer, a scratch buffer for each round, and padded structs.
#include "support.h"

struct Item {
    char tag;
    unsigned value;
};

__global__ void unpack(const Item *items, unsigned *values, const unsigned *bias, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) values[i] = items[i].value + items[i].tag + (bias ? *bias : 0);
}

__global__ void scan(const unsigned *in, unsigned *out, int n, int stride) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out[i] = in[i] + (i >= stride ? in[i - stride] : 0);
}

int main(int argc, char **argv) {
    const int n = parse_size(argc, argv, 1, 1000), blocks = (n - 1) / 256 + 1;
    Item *items = new Item[n], *d_items;
    for (int i = n - 1; i >= 0; i--) items[i].tag = 1, items[i].value = i;
    unsigned *values, *bias = nullptr;
    CHECK(cudaMalloc(&d_items, n * sizeof(Item)));
    CHECK(cudaMalloc(&values, n * sizeof(unsigned)));
    CHECK(cudaMemcpy(d_items, items, n * sizeof(Item), cudaMemcpyHostToDevice));
    if (argc > 2) {
        CHECK(cudaMalloc(&bias, sizeof(unsigned)));
        CHECK(cudaMemset(bias, 0, sizeof(unsigned)));
    }
    unpack<<<blocks, 256>>>(d_items, values, bias, n);
    for (int stride = 1; stride < n; stride *= 2) {
        unsigned *scratch;
        CHECK(cudaMalloc(&scratch, n * sizeof(unsigned)));
        scan<<<blocks, 256>>>(values, scratch, n, stride);
        CHECK(cudaMemcpy(values, scratch, n * sizeof(unsigned), cudaMemcpyDeviceToDevice));
        CHECK(cudaFree(scratch));
    }
    CHECK(cudaFree(bias));
    delete[] items;
}
// FAILS IF `items[i].tag = 1, ` BECOMES ``: uninitialized
// FAILS IF `CHECK(cudaMemset(bias, 0, sizeof(unsigned)));` BECOMES ``: uninitialized
// FAILS IF `cudaFree(scratch)` BECOMES `cudaFree(values)`: use-after-free
// FAILS IF `(bias ? *bias : 0)` BECOMES `*bias`: out-of-bounds
