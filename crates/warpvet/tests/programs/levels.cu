// A host function that calls itself for each level of a reduction.
#include "support.h"

__global__ void first_of_each(const unsigned *values, unsigned *firsts) {
    firsts[blockIdx.x] = values[blockIdx.x * 32];
}

void reduce(const unsigned *values, int n) {
    const int groups = (n + 31) / 32;
    unsigned *firsts;
    CHECK(cudaMalloc(&firsts, groups * sizeof(unsigned)));
    first_of_each<<<groups, 1>>>(values, firsts);
    if (groups > 1) reduce(firsts, groups);
    CHECK(cudaFree(firsts));
}

int main(int argc, char **argv) {
    const int n = parse_size(argc, argv, 1, 100000);
    unsigned *values;
    CHECK(cudaMalloc(&values, n * sizeof(unsigned)));
    CHECK(cudaMemset(values, 0, n * sizeof(unsigned)));
    reduce(values, n);
}
// FAILS IF `reduce(firsts, groups)` BECOMES `reduce(firsts, groups + (n == 1024))`: out-of-bounds
