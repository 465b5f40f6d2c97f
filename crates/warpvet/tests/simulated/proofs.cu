// Launches whose own data shows no fault, one scenario for each argument.
#include <cstring>
#include <initializer_list>

__global__ void shift(const int *x, int *y, int n, int seed) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = x[i - 1] ^ seed;
}
__global__ void gather(const int *index, int *y) { y[threadIdx.x] = index[index[threadIdx.x]]; }
__global__ void guarded(const int *x, int *y) {
    if (x[threadIdx.x])
        y[threadIdx.x] = 0;
}
//@ requires forall k in 0..32: 0 <= index[k] && index[k] < 32
__global__ void promised(const int *index, int *y) { y[threadIdx.x] = index[index[threadIdx.x]]; }
__global__ void halve(float *y, float by) { y[threadIdx.x] /= by; }
//@ requires len(x) >= 32
__global__ void in_place(const int *x, int *y) { y[threadIdx.x] = x[threadIdx.x]; }
__global__ void count(const int *x, int *total) {
    if (x[threadIdx.x])
        atomicAdd(total, 1);
}

int main(int, char **argv) {
    auto is = [&](const char *name) { return !strcmp(argv[1], name); };
    int *x, *y;
    for (int **buffer : {&x, &y}) {
        cudaMalloc(buffer, 100 * sizeof(int));
        cudaMemset(*buffer, 0, 100 * sizeof(int));
    }
    for (int round = 0; round < 12 && is("sizes"); round++)
        shift<<<2, 64>>>(x + 1, y, 97 + round % 3, round);
    if (is("gather"))
        gather<<<1, 32>>>(x, y);
    if (is("promised"))
        promised<<<1, 32>>>(x, y);
    if (is("apart") || is("overlapping"))
        guarded<<<1, 32>>>(x, x + (is("apart") ? 32 : 31));
    if (is("float"))
        halve<<<1, 32>>>((float *)y, 2);
    if (is("in_place"))
        in_place<<<1, 32>>>(x, x);
    if (is("unwritten"))
        cudaMalloc(&y, sizeof(int));
    if (is("written") || is("unwritten"))
        count<<<1, 32>>>(x, y);
    return cudaDeviceSynchronize();
}
