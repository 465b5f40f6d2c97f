// Loops that update memory in place, and tables and counters that a kernel keeps for itself.

//@ requires 0 < n && n <= 1000000 && blockDim.x == 128 && 0 < gridDim.x && gridDim.x <= 1024
//@ requires len(x) >= n && len(y) >= n
//@ requires forall k in 0..n: fabsf(x[k]) <= 1e37f && fabsf(y[k]) <= 1e37f
__global__ void scale_in_place(const float *x, float *y, int n) {
    for (int i = blockIdx.x * 128 + threadIdx.x; i < n; i += gridDim.x * 128) {
        if (y[i] > 0) y[i] *= 4; else y[i] = 3 * y[i] + x[i];
    }
}
// FAILS IF `y[i] *= 4;` BECOMES `for (int k = 0; k < 3; k++) y[i] *= 4;`
// FAILS IF `4; else y[i] = 3` BECOMES `8; y[i] = 8`

//@ requires 0 < n && n <= 4096 && blockDim.x == 1 && gridDim.x == 1 && len(y) >= n + 1
//@ requires forall k in 0..n + 1: fabsf(y[k]) <= 1e37f
__global__ void shift_down(float *y, int n) {
    for (int i = 0; i < n; i++) y[i] = 8 * y[i + 1];
}
// FAILS IF `y[i] = 8 * y[i + 1]` BECOMES `y[i + 1] = 8 * y[i]`

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(x) >= 32 && len(y) >= 32
__global__ void local_table(const unsigned *x, unsigned *y) {
    int order[8] = {0, 4, 1, 5, 2, 6, 3, 7};
    y[threadIdx.x] = x[threadIdx.x] >> 4 * order[x[threadIdx.x] % 8];
}
// FAILS IF `3, 7}` BECOMES `3, 8}`
// FAILS IF `7};` BECOMES `7}; order[threadIdx.x % 8] += 1;`

//@ requires 0 < n && n <= 100000 && blockDim.x == 32 && gridDim.x == 1
//@ requires len(x) >= n && len(y) >= 512
__global__ void own_counts(const unsigned char *x, int *y, int n) {
    for (int b = 0; b < 16; b++) y[16 * threadIdx.x + b] = 0;
    for (int i = threadIdx.x; i < n; i += 32) y[16 * threadIdx.x + x[i] / 16] += 1;
}
// FAILS IF `b < 16` BECOMES `b < 15`
// FAILS IF `+= 1;` BECOMES `+= 1 << 30;`

//@ requires 0 < n && n <= 4096 && blockDim.x == 128 && gridDim.x == 1
//@ requires len(x) >= n && len(y) >= 1
__global__ void shared_count(const int *x, int *y, int n) {
    __shared__ int count;
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += 128) if (x[i] > 0) atomicAdd(&count, 1);
    __syncthreads();
    if (threadIdx.x == 0) *y = 100 / (count + 1);
}
// FAILS IF `&count, 1` BECOMES `&count, -1`
// FAILS IF `&count, 1` BECOMES `&count, 2147483647`

//@ requires 0 < n && n <= 4096 && blockDim.x == 128 && gridDim.x == 1
//@ requires len(x) >= n && len(y) >= 1
__global__ void last_match(const int *x, int *y, int n) {
    __shared__ int last;
    if (threadIdx.x == 0) last = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += 128) if (x[i] > 0) atomicMax(&last, i);
    __syncthreads();
    if (threadIdx.x == 0) *y = x[last];
}
// FAILS IF `&last, i` BECOMES `&last, i + 1`

//@ requires blockDim.x == 1 && gridDim.x == 1 && 0 < n && n <= 1000 && len(x) >= n && len(y) >= 1
__global__ void short_list(const int *x, int *y, int n) {
    int list[8], count = 0, all = 0;
    for (int j = 0; j < n; j++) if (x[j] > 0 && count < 8) list[count++] = j;
    for (int j = 0; j < count; j++) all ^= x[list[j]];
    *y = all;
}
// FAILS IF `j < count` BECOMES `j <= count && j < 8`
// FAILS IF `count = 0` BECOMES `count = 1`
// FAILS IF `list[count++] = j;` BECOMES `{ if (x[j] > 1) list[count] = j; count++; }`

//@ requires blockDim.x == 1 && gridDim.x == 1 && 0 < n && n <= 1000 && len(x) >= n && len(y) >= 1
__global__ void stack_of_marks(const int *x, int *y, int n) {
    int stack[16], top = 0;
    stack[top++] = 0;
    for (int j = 0; j < n; j++) {
        if (x[j] > 0 && top < 16) stack[top++] = x[j];
        else if (top > 0) *y = stack[--top];
    }
}
// FAILS IF `stack[--top]` BECOMES `stack[top-- % 16]`
// FAILS IF `stack[top++] = 0;` BECOMES `top++;`
// FAILS IF `if (x[j] > 0` BECOMES `int stack[16]; if (x[j] > 0`
