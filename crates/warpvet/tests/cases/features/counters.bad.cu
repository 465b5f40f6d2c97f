// Each addition to a counter claims its own places.

//@ requires blockDim.x == 64 && gridDim.x <= 10000 && 0 <= n && n <= 1000000
//@ requires len(x) >= n && len(out) >= n && len(count) == 1 && count[0] == 1
__global__ void starts_at_one(const int *x, int *out, int *count, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        if (x[i] > 0) out[atomicAdd(count, 1)] = i; // FAULT: out-of-bounds
}

//@ requires blockDim.x == 64 && gridDim.x <= 10000 && 0 <= n && n <= 1000000
//@ requires len(x) >= n && len(out) >= n && len(count) == 1 && count[0] == 0
__global__ void adds_nothing(const int *x, int *out, int *count, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        if (x[i] > 0) out[atomicAdd(count, 0)] = i; // FAULT: data-race
}

//@ requires blockDim.x == 64 && gridDim.x <= 10000 && 64 < n && n <= 1000000
//@ requires len(x) >= n && len(out) >= n && len(count) == 1 && count[0] == 0
__global__ void also_subtracts(const int *x, int *out, int *count, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        { out[atomicAdd(count, 1) % n] = i; atomicSub(count, 1); } // FAULT: data-race
}

//@ requires blockDim.x == 64 && gridDim.x <= 10000 && len(out) >= 2ll * room && len(count) == 1
//@ requires room <= 1000000
__global__ void claims_one_and_writes_two(int *out, unsigned *count, unsigned room) {
    unsigned slot = atomicAdd(count, 1);
    if (slot < room) {
        out[slot] = threadIdx.x;
        out[slot + 1] = blockIdx.x; // FAULT: data-race
    }
}

//@ requires blockDim.x == 64 && gridDim.x <= 10000 && len(out) >= 2ll * room && len(count) == 1
//@ requires room <= 1000000
__global__ void wraps_around(int *out, unsigned *count, unsigned room) {
    unsigned slot = atomicAdd(count, 1u << 30);
    if (slot < room) {
        out[slot] = threadIdx.x; // FAULT: data-race
        out[slot + 1] = blockIdx.x;
    }
}

//@ requires blockDim.x == 64 && gridDim.x <= 10000 && len(out) >= 2ll * room && len(count) >= gridDim.x
//@ requires room <= 1000000
__global__ void a_counter_for_each_block(int *out, unsigned *count, unsigned room) {
    unsigned slot = atomicAdd(count + blockIdx.x, 2);
    if (slot < room) {
        out[slot] = threadIdx.x;
        out[slot + 1] = blockIdx.x; // FAULT: data-race
    }
}

//@ requires blockDim.x == 64 && gridDim.x <= 100 && len(x) >= 64
__global__ void one_place_short(const int *x) {
    __shared__ int count, kept[63];
    if (threadIdx.x == 0) count = 0;
    __syncthreads();
    if (x[threadIdx.x] > 0) kept[atomicAdd(&count, 1)] = threadIdx.x; // FAULT: out-of-bounds
}

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(out) >= 64
__global__ void a_counter_for_each_thread(int *out) {
    int count = 0;
    out[atomicAdd(&count, 1)] = threadIdx.x; // FAULT: assertion
}
