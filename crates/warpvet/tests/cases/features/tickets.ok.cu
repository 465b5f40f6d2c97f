// The block that takes the last ticket finishes the work.
#include <cuda/atomic>

__device__ unsigned count;

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(parts) >= gridDim.x && len(out) == 1
//@ requires count == 0
__global__ void last_thread(int *parts, int *out) {
    if (threadIdx.x != 0) return;
    parts[blockIdx.x] = blockIdx.x + 1;
    __threadfence();
    if (atomicInc(&count, gridDim.x) == gridDim.x - 1) {
        __threadfence();
        int most = 0;
        for (unsigned b = 0; b < gridDim.x; b++) most = max(most, parts[b]);
        out[0] = most;
        count = 0;
    }
}

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(parts) >= 32 * gridDim.x && len(out) == 32
//@ requires count == 0
__global__ void last_block(int *parts, int *out) {
    __shared__ bool is_last;
    parts[blockIdx.x * 32 + threadIdx.x] = blockIdx.x + 1;
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) is_last = atomicAdd(&count, 1) == gridDim.x - 1;
    __syncthreads();
    if (is_last) {
        __threadfence();
        int most = 0;
        for (unsigned b = 0; b < gridDim.x; b++) most = max(most, parts[b * 32 + threadIdx.x]);
        out[threadIdx.x] = most;
    }
}

//@ requires blockDim.x == 1 && gridDim.x <= 1000 && len(parts) >= gridDim.x && len(out) == 1
//@ requires count == 0
__global__ void volatile_parts(volatile int *parts, int *out) {
    parts[blockIdx.x] = 1;
    __threadfence();
    if (atomicInc(&count, gridDim.x) == gridDim.x - 1) {
        out[0] = parts[0];
        count = 0;
    }
}

//@ requires blockDim.x == 1 && gridDim.x <= 100 && gridDim.y == 2
//@ requires len(parts) >= 2 * gridDim.x && len(out) >= gridDim.x && len(counts) >= gridDim.x
//@ requires forall k in 0..gridDim.x: counts[k] == 0
__global__ void ticket_for_each_column(int *parts, int *counts, int *out) {
    parts[2 * blockIdx.x + blockIdx.y] = 1;
    cuda::atomic_ref<int, cuda::thread_scope_device> ticket(counts[blockIdx.x]);
    if (ticket.fetch_add(1, cuda::memory_order_acq_rel) == 1)
        out[blockIdx.x] = parts[2 * blockIdx.x] ^ parts[2 * blockIdx.x + 1];
}
