// PROVED 1 64 zeros:102 64
// FAULTY 1 64 zeros:102 32
// FAULTY 1 64 zeros:102 16
KERNEL two_barriers(int *out, int n) {
    if (threadIdx.x < n) {
        out[threadIdx.x] = 1;
        __syncthreads(); // <- barrier-divergence
        atomicAdd(out + 100, 1);
    } else {
        atomicAdd(out + 101, 1);
        __syncthreads(); // <- barrier-divergence
        out[threadIdx.x] = 3;
    }
}

// CLEAN 2 64 zeros:64 zeros:128
KERNEL uniform_by_data(const int *rounds, int *out) {
    for (int round = 0; round < rounds[threadIdx.x] + 3; round++) {
        __syncthreads();
        out[blockIdx.x * 64 + threadIdx.x] += __syncthreads_count(threadIdx.x < round);
    }
}

// PROVED 1 64 zeros:64 32
// PROVED 1 64 zeros:64 64 +exit-before-barrier
// FAULTY 1 64 zeros:64 32 +exit-before-barrier
// FAULTY 1 64 zeros:64 16 +exit-before-barrier
KERNEL some_exit(int *out, int n) {
    if (threadIdx.x < n) {
        out[threadIdx.x] = 1;
        __syncthreads(); // <- exit-before-barrier
        out[threadIdx.x] += 1;
    }
}

// PROVED 1 16 zeros:32
// FAULTY 1 32 zeros:32
KERNEL short_mask(int *out) {
    __syncwarp(0xffff); // <- warp-mask
    out[threadIdx.x] = 1;
}

// CLEAN 1 32 count:32 zeros:32 32 32
// CLEAN 1 32 count:32 zeros:32 20 19
// FAULTY 1 32 count:32 zeros:32 20 20
KERNEL absent_lane(const int *data, int *out, int present, int stored) {
    if (data[threadIdx.x] >= present)
        return;
    int next = __shfl_down_sync(~0u, data[threadIdx.x], 1); // <- warp-mask
    if (threadIdx.x < stored)
        out[threadIdx.x] = next;
}
