// Memory that is not what it seems: mixed widths, overwritten inputs, and pointers that move.

#include <cassert>

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(y) >= 64 && len(out) >= 32
__global__ void byte_of_a_word(int *y, char *out) {
    y[2 * threadIdx.x + 1] = 1;
    out[threadIdx.x] = ((char *)y)[8 * threadIdx.x + 8 * (threadIdx.x < 31)];
}
// FAILS IF `+ 8 * (threadIdx.x < 31)` BECOMES `+ 15 * (threadIdx.x < 31)`

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(at) >= 2 && len(y) >= 8
__global__ void byte_over_a_word(int *at, int *y) {
    at[0] = 7;
    ((char *)at)[4] = 1;
    y[at[0]] = 1;
}
// FAILS IF `at)[4]` BECOMES `at)[3]`

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(y) >= 32
__global__ void half_written(int *y) {
    __shared__ int s[32];
    ((short *)s)[threadIdx.x] = 1;
    ((short *)s)[threadIdx.x + 32] = 2;
    __syncthreads();
    y[threadIdx.x] = s[threadIdx.x];
}
// FAILS IF `((short *)s)[threadIdx.x + 32]` BECOMES `((char *)s)[2 * threadIdx.x + 64]`

//@ requires blockDim.x == 1 && gridDim.x == 1 && 0 < n && n < 100
__global__ void moved_parts(int n) {
    __shared__ int s[2];
    s[0] = 1, s[1] = 256;
    __syncthreads();
    for (int k = 0; k < n; k++) {
        assert(s[1] <= 256);
        __syncthreads();
        s[1] = s[0];
        __syncthreads();
    }
}
// FAILS IF `s[1] = s[0]` BECOMES `((char *)s)[4] = ((char *)s)[0]`

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(at) >= 32 && len(x) >= 8 && len(y) >= 32
//@ requires forall k in 0..32: 0 <= at[k] && at[k] < 8
__global__ void overwritten_input(int *at, const int *x, int *y) {
    y[threadIdx.x] = x[at[threadIdx.x ^ 1]];
    __syncthreads();
    at[threadIdx.x] = 8;
}
// FAILS IF `y[threadIdx.x] = x` BECOMES `at[threadIdx.x] = 8; __syncthreads(); y[threadIdx.x] = x`

//@ requires blockDim.x == 1 && gridDim.x == 1 && 0 < n && n < 50 && len(at) >= n + 1 && len(y) >= 8
//@ requires forall k in 0..n: 0 <= at[k] && at[k] < 8
__global__ void overwritten_ahead(int *at, int *y, int n) {
    for (int k = 0; k < n; k++) {
        y[at[k]] = 1;
        at[k] = 8;
    }
}
// FAILS IF `at[k] = 8` BECOMES `at[k + 1] = 8`

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(at) >= 1 && len(other) >= 1 && len(y) >= 8
//@ requires 0 <= at[0] && at[0] < 8
__global__ void overwritten_by_an_alias(int *at, int *other, int *y) {
    other[0] = 8;
    y[at[0]] = 1;
}
// FAILS IF `at[0] < 8` BECOMES `at[0] < 8 && may_alias(at, other)`

//@ requires blockDim.x == 32 && gridDim.x == 1 && 0 < n && n < 100 && len(a) >= 32 && len(b) >= 32
__global__ void ping_pong(int *a, int *b, int n) {
    int *from = a, *to = b;
    for (int k = 0; k < n; k++) {
        to[threadIdx.x] = from[threadIdx.x ^ 1];
        __syncthreads();
        int *spare = from;
        from = to, to = spare;
    }
}
// FAILS IF `to = spare` BECOMES `to = b`

__device__ const int &larger(const int &a, const int &b) { return a < b ? b : a; }
//@ requires blockDim.x == 1 && gridDim.x == 1 && len(y) >= 1
__global__ void returned_reference(int *y, int a, int b) {
    y[0] = larger(a, b);
}
// FAILS IF `const int &b)` BECOMES `int b)`

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(y) >= 1
__global__ void finite_argument(float *y, float x) {
    y[0] = x * 0;
}
// FAILS IF `len(y) >= 1` BECOMES `len(y) >= 1 && may_be_nonfinite(x)`
