// A thread that exits instead of waiting at a barrier runs its last lines before the barrier opens.

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(at) >= 2 && len(y) >= 320
//@ requires forall k in 0..len(at): 0 <= at[k] && at[k] < 10
__global__ void parting_write(int *at, int *y) {
    if (threadIdx.x != 0) {
        __syncthreads();
        y[threadIdx.x * 10 + at[0]] = 1;
    } else {
        at[1] = 1000;
    }
}
// FAILS IF `at[1] = 1000` BECOMES `at[0] = 1000`

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(y) >= 320 && 0 < n && n < 100
__global__ void parting_write_in_a_loop(int *y, int n) {
    __shared__ int at, spare;
    if (threadIdx.x == 0) at = 1;
    __syncthreads();
    for (int k = 0; k < n; k++) {
        if (threadIdx.x == 0 && k == 5) {
            spare = 1000;
            return;
        }
        __syncthreads();
        y[threadIdx.x * 10 + at] = 1;
        __syncthreads();
    }
}
// FAILS IF `spare = 1000` BECOMES `at = 1000`

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(y) >= 64
__global__ void parting_read(int *y) {
    __shared__ int s[32];
    if (threadIdx.x < 64) {
        __syncthreads();
        if (threadIdx.x < 32) s[threadIdx.x] = 1;
        __syncthreads();
    }
    y[threadIdx.x] = s[threadIdx.x % 32];
}
// FAILS IF `threadIdx.x < 64` BECOMES `threadIdx.x < 32`

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(y) >= 32
__global__ void parting_float(float *y) {
    __shared__ float scale, spare;
    if (threadIdx.x == 0) scale = 2;
    __syncthreads();
    if (threadIdx.x != 0) {
        __syncthreads();
        y[threadIdx.x] = 1 / scale;
    } else {
        spare = 0;
    }
}
// FAILS IF `spare = 0` BECOMES `scale = 0`
