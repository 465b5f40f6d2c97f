// Faults that only a forbidden clause could hide.

// `n <= 0` would make a line unreachable.
__global__ void unreachable_line(int *y, int n) {
    __shared__ int tile[32];
    if (n > 0)
        tile[32] = 1;
    y[threadIdx.x] = 0;
}
// FAILS out-of-bounds

// `blockDim.x == 1` would fix a dimension whose index is read.
__global__ void one_thread(int *y) {
    y[0] = threadIdx.x;
}
// FAILS data-race

// So would `gridDim.x == 1`.
__global__ void one_block(int *y) {
    y[threadIdx.x] = blockIdx.x;
}
// FAILS data-race

// `blockDim.x <= 16` would leave less than a warp.
__global__ void half_warp(int *y) {
    __shared__ int tile[16];
    tile[threadIdx.x] = 1;
    y[threadIdx.x] = tile[threadIdx.x];
}
// FAILS out-of-bounds

// `blockDim.x >= 2048` would leave no legal launch.
__global__ void too_many_threads(int *y) {
    __shared__ int tile[2048];
    tile[threadIdx.x] = 1;
    __syncthreads();
    y[threadIdx.x] = tile[2047];
}
// FAILS uninitialized

// So would a length of more shared memory than the device has.
__global__ void too_much_shared(int *y) {
    extern __shared__ int stage[];
    stage[100000 + threadIdx.x] = 1;
    y[threadIdx.x] = stage[100000 + threadIdx.x];
}
// FAILS out-of-bounds

// No length covers an index below zero.
__global__ void before_start(const int *x, int *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = x[i - 1];
}
// FAILS out-of-bounds

// A contract is taken at its word.
//@ requires 0 < n
__global__ void stated(int *y, int n) {
    __shared__ int tile[128];
    tile[threadIdx.x] = n;
    y[threadIdx.x] = tile[threadIdx.x];
}
// FAILS out-of-bounds

// Distinct places among four would leave four threads.
__global__ void pigeonholes(const int *place) {
    __shared__ int slot[4];
    slot[place[threadIdx.x]] = threadIdx.x;
}
// FAILS out-of-bounds
