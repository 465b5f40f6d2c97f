// A reader waits for a flag that the writer sets.
#include <cuda/atomic>

//@ requires blockDim.x == 1 && gridDim.x == 2 && len(data) == 1 && len(out) == 1 && len(flag) == 1
//@ requires flag[0] == 0
__global__ void no_release(int *data, int *flag, int *out) {
    if (blockIdx.x == 0) {
        data[0] = 42;
        atomicExch(flag, 1);
    } else {
        while (atomicAdd(flag, 0) == 0) {}
        __threadfence();
        out[0] = data[0]; // FAULT: data-race
    }
}

//@ requires blockDim.x == 1 && gridDim.x == 2 && len(data) == 1 && len(out) == 1 && len(flag) == 1
//@ requires flag[0] == 0
__global__ void no_acquire(int *data, int *flag, int *out) {
    if (blockIdx.x == 0) {
        data[0] = 42;
        __threadfence();
        atomicExch(flag, 1);
    } else {
        while (atomicAdd(flag, 0) == 0) {}
        out[0] = data[0]; // FAULT: data-race
    }
}

//@ requires blockDim.x == 1 && gridDim.x == 2 && len(data) == 1 && len(out) == 1 && len(flag) == 1
//@ requires flag[0] == 1
__global__ void set_from_the_start(int *data, int *flag, int *out) {
    if (blockIdx.x == 0) {
        data[0] = 42;
        __threadfence();
        atomicExch(flag, 1);
    } else {
        while (atomicAdd(flag, 0) == 0) {}
        __threadfence();
        out[0] = data[0]; // FAULT: data-race
    }
}

//@ requires blockDim.x == 1 && gridDim.x == 2 && len(data) == 1 && len(out) == 1 && len(flag) == 1
//@ requires flag[0] == 0
__global__ void written_after_the_flag(int *data, int *flag, int *out) {
    if (blockIdx.x == 0) {
        data[0] = 42;
        __threadfence();
        atomicExch(flag, 1);
        data[0] = 43;
    } else {
        while (atomicAdd(flag, 0) == 0) {}
        __threadfence();
        out[0] = data[0]; // FAULT: data-race
    }
}

//@ requires blockDim.x == 1 && gridDim.x == 2 && len(data) == 1 && len(out) == 1 && len(flag) == 1
//@ requires flag[0] == 0
__global__ void set_by_the_reader(int *data, int *flag, int *out) {
    if (blockIdx.x == 0) {
        data[0] = 42;
        __threadfence();
        atomicExch(flag, 1);
    } else {
        atomicExch(flag, 1);
        while (atomicAdd(flag, 0) == 0) {}
        __threadfence();
        out[0] = data[0]; // FAULT: data-race
    }
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(sums) >= 32 * gridDim.x && len(ready) >= gridDim.x
//@ requires forall k in 0..gridDim.x: ready[k] == 0
__global__ void narrow_scope(unsigned *sums, int *ready) {
    using Flag = cuda::atomic_ref<int, cuda::thread_scope_block>;
    if (threadIdx.x == 0 && blockIdx.x > 0)
        while (Flag(ready[blockIdx.x - 1]).load(cuda::memory_order_acquire) == 0) {}
    __syncthreads();
    unsigned before = blockIdx.x > 0 ? sums[(blockIdx.x - 1) * 32 + 31 - threadIdx.x] : 0; // FAULT: data-race
    sums[blockIdx.x * 32 + threadIdx.x] = before + 1;
    __syncthreads();
    if (threadIdx.x == 0) Flag(ready[blockIdx.x]).store(1, cuda::memory_order_release);
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(sums) >= 32 * gridDim.x && len(ready) >= gridDim.x
//@ requires forall k in 0..gridDim.x: ready[k] == 0
__global__ void relaxed_load(unsigned *sums, int *ready) {
    using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
    if (threadIdx.x == 0 && blockIdx.x > 0)
        while (Flag(ready[blockIdx.x - 1]).load(cuda::memory_order_relaxed) == 0) {}
    __syncthreads();
    unsigned before = blockIdx.x > 0 ? sums[(blockIdx.x - 1) * 32 + 31 - threadIdx.x] : 0; // FAULT: data-race
    sums[blockIdx.x * 32 + threadIdx.x] = before + 1;
    __syncthreads();
    if (threadIdx.x == 0) Flag(ready[blockIdx.x]).store(1, cuda::memory_order_release);
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(sums) >= 32 * gridDim.x && len(ready) >= gridDim.x
//@ requires forall k in 0..gridDim.x: ready[k] == 0
__global__ void only_one_thread_released(unsigned *sums, int *ready) {
    using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
    if (threadIdx.x == 0 && blockIdx.x > 0)
        while (Flag(ready[blockIdx.x - 1]).load(cuda::memory_order_acquire) == 0) {}
    __syncthreads();
    unsigned before = blockIdx.x > 0 ? sums[(blockIdx.x - 1) * 32 + 31 - threadIdx.x] : 0; // FAULT: data-race
    sums[blockIdx.x * 32 + threadIdx.x] = before + 1;
    if (threadIdx.x == 0) Flag(ready[blockIdx.x]).store(1, cuda::memory_order_release);
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(sums) >= 32 * gridDim.x && len(ready) >= gridDim.x
//@ requires forall k in 0..gridDim.x: ready[k] == 0
__global__ void only_one_thread_acquired(unsigned *sums, int *ready) {
    using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
    if (threadIdx.x == 0 && blockIdx.x > 0)
        while (Flag(ready[blockIdx.x - 1]).load(cuda::memory_order_acquire) == 0) {}
    unsigned before = blockIdx.x > 0 ? sums[(blockIdx.x - 1) * 32 + 31 - threadIdx.x] : 0; // FAULT: data-race
    sums[blockIdx.x * 32 + threadIdx.x] = before + 1;
    __syncthreads();
    if (threadIdx.x == 0) Flag(ready[blockIdx.x]).store(1, cuda::memory_order_release);
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(x) >= 32 * gridDim.x && len(y) >= 32 * gridDim.x
//@ requires len(arrived) == 1 && arrived[0] == 0
__global__ void one_block_short(int *x, int *y, unsigned *arrived) {
    unsigned i = blockIdx.x * 32 + threadIdx.x;
    x[i] = 1;
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(arrived, 1);
        while (*(volatile unsigned *)arrived < gridDim.x - 1) {}
        __threadfence();
    }
    __syncthreads();
    y[i] = x[32 * gridDim.x - 1 - i]; // FAULT: data-race
}

//@ requires blockDim.x == 1 && gridDim.x == 2 && len(data) == 1 && len(out) == 1 && len(flag) == 1
//@ requires flag[0] == 0 && data[0] == 0
__global__ void first_contents_are_gone(int *data, int *flag, int *out) {
    if (blockIdx.x == 1) {
        while (atomicAdd(flag, 0) == 0) {}
        __threadfence();
        out[data[0]] = 0; // FAULT: out-of-bounds
    }
    if (blockIdx.x == 0) {
        data[0] = 42;
        __threadfence();
        atomicExch(flag, 1);
    }
}
