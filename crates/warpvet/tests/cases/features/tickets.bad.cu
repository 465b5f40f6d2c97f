// The block that takes the last ticket finishes the work.
#include <cuda/atomic>

__device__ unsigned count;

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(parts) >= gridDim.x && len(out) == 1
//@ requires count == 0
__global__ void no_release(int *parts, int *out) {
    if (threadIdx.x != 0) return;
    parts[blockIdx.x] = blockIdx.x + 1;
    if (atomicInc(&count, gridDim.x) == gridDim.x - 1) {
        __threadfence();
        int most = 0;
        for (unsigned b = 0; b < gridDim.x; b++) most = max(most, parts[b]); // FAULT: data-race
        out[0] = most;
        count = 0;
    }
}

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(parts) >= gridDim.x && len(out) == 1
//@ requires count == 0
__global__ void no_acquire(int *parts, int *out) {
    if (threadIdx.x != 0) return;
    parts[blockIdx.x] = blockIdx.x + 1;
    __threadfence();
    if (atomicInc(&count, gridDim.x) == gridDim.x - 1) {
        int most = 0;
        for (unsigned b = 0; b < gridDim.x; b++) most = max(most, parts[b]); // FAULT: data-race
        out[0] = most;
        count = 0;
    }
}

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(parts) >= gridDim.x && len(out) == 1
//@ requires count == 0
__global__ void narrow_fence(int *parts, int *out) {
    if (threadIdx.x != 0) return;
    parts[blockIdx.x] = blockIdx.x + 1;
    __threadfence_block();
    if (atomicInc(&count, gridDim.x) == gridDim.x - 1) {
        __threadfence();
        int most = 0;
        for (unsigned b = 0; b < gridDim.x; b++) most = max(most, parts[b]); // FAULT: data-race
        out[0] = most;
        count = 0;
    }
}

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(parts) >= gridDim.x && len(out) == 1
//@ requires count == 0
__global__ void one_too_early(int *parts, int *out) {
    if (threadIdx.x != 0) return;
    parts[blockIdx.x] = blockIdx.x + 1;
    __threadfence();
    if (atomicInc(&count, gridDim.x) == gridDim.x - 2) {
        __threadfence();
        int most = 0;
        for (unsigned b = 0; b < gridDim.x; b++) most = max(most, parts[b]); // FAULT: data-race
        out[0] = most;
        count = 0;
    }
}

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(parts) >= gridDim.x && len(out) == 1
//@ requires count == 1
__global__ void starts_at_one(int *parts, int *out) {
    if (threadIdx.x != 0) return;
    parts[blockIdx.x] = blockIdx.x + 1;
    __threadfence();
    if (atomicInc(&count, gridDim.x) == gridDim.x - 1) {
        __threadfence();
        int most = 0;
        for (unsigned b = 0; b < gridDim.x; b++) most = max(most, parts[b]); // FAULT: data-race
        out[0] = most;
        count = 0;
    }
}

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(parts) >= 32 * gridDim.x && len(out) == 32
//@ requires count == 0
__global__ void no_barrier(int *parts, int *out) {
    __shared__ bool is_last;
    parts[blockIdx.x * 32 + threadIdx.x] = blockIdx.x + 1;
    __threadfence();
    if (threadIdx.x == 0) is_last = atomicAdd(&count, 1) == gridDim.x - 1;
    __syncthreads();
    if (is_last) {
        __threadfence();
        int most = 0;
        for (unsigned b = 0; b < gridDim.x; b++) most = max(most, parts[b * 32 + threadIdx.x]); // FAULT: data-race
        out[threadIdx.x] = most;
    }
}

//@ requires blockDim.x == 1 && gridDim.x <= 100 && gridDim.y == 2
//@ requires len(parts) >= 2 * gridDim.x && len(out) >= gridDim.x && len(counts) >= gridDim.x
//@ requires forall k in 0..gridDim.x: counts[k] == 0
__global__ void relaxed(int *parts, int *counts, int *out) {
    parts[2 * blockIdx.x + blockIdx.y] = 1;
    cuda::atomic_ref<int, cuda::thread_scope_device> ticket(counts[blockIdx.x]);
    if (ticket.fetch_add(1, cuda::memory_order_relaxed) == 1)
        out[blockIdx.x] = parts[2 * blockIdx.x] ^ parts[2 * blockIdx.x + 1]; // FAULT: data-race
}

//@ requires blockDim.x == 1 && gridDim.x <= 100 && gridDim.y == 2
//@ requires len(parts) >= 2 * gridDim.x && len(out) >= gridDim.x && len(counts) >= gridDim.x
//@ requires forall k in 0..gridDim.x: counts[k] == 0
__global__ void one_ticket_for_all(int *parts, int *counts, int *out) {
    parts[2 * blockIdx.x + blockIdx.y] = 1;
    cuda::atomic_ref<int, cuda::thread_scope_device> ticket(counts[0]);
    if (ticket.fetch_add(1, cuda::memory_order_acq_rel) == 1)
        out[blockIdx.x] = parts[2 * blockIdx.x] ^ parts[2 * blockIdx.x + 1]; // FAULT: data-race
}
