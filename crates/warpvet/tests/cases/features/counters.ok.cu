// Each addition to a counter claims its own places.

//@ requires blockDim.x == 64 && gridDim.x <= 10000 && 0 <= n && n <= 1000000
//@ requires len(x) >= n && len(out) >= n && len(count) == 1 && count[0] == 0
__global__ void compact(const int *x, int *out, int *count, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        if (x[i] > 0) out[atomicAdd(count, 1)] = i;
}

//@ requires blockDim.x == 64 && gridDim.x <= 10000 && len(out) >= 2ll * room && len(count) == 1
//@ requires room <= 1000000
__global__ void pairs(int *out, unsigned *count, unsigned room) {
    unsigned slot = atomicAdd(count, 2);
    if (slot < room) {
        out[slot] = threadIdx.x;
        out[slot + 1] = blockIdx.x;
    }
}

//@ requires blockDim.x == 64 && gridDim.x <= 100 && 0 <= n && n <= 1000000
//@ requires len(y) >= n && len(next) == 1 && next[0] == 0
__global__ void work_queue(unsigned *y, int *next, int n) {
    while (true) {
        int i = atomicAdd(next, 1);
        if (i >= n) break;
        y[i] += 1;
    }
}

//@ requires blockDim.x == 64 && gridDim.x <= 100 && len(x) >= 64
__global__ void shared_counter(const int *x) {
    __shared__ int count, kept[64];
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    if (x[threadIdx.x] > 0) kept[atomicAdd(&count, 1)] = threadIdx.x;
}
