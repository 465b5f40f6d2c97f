// One program, built in each way that changes where its PTX is.
// BUILD: -arch=native
// BUILD: -arch=native -rdc=true
// BUILD: -cudart shared -default-stream per-thread -compress-mode speed
// BUILD: -G
// RUN: | 32 | clean
// RUN: | 33 | out-of-bounds
#include <cstdio>
#include <cstdlib>

__global__ void count(int *y) {
    y[threadIdx.x] = threadIdx.x; // FAULT: out-of-bounds
}

int main(int, char **argv) {
    int *y, last;
    cudaMalloc(&y, 32 * sizeof(int));
    count<<<1, atoi(argv[1])>>>(y);
    cudaMemcpy(&last, y + 31, sizeof(int), cudaMemcpyDeviceToHost);
    printf("%d\n", last);
}
