// A reader waits for a flag that the writer sets.
#include <cuda/atomic>

//@ requires blockDim.x == 1 && gridDim.x == 2 && len(data) == 1 && len(out) == 1 && len(flag) == 1
//@ requires flag[0] == 0
__global__ void message(int *data, int *flag, int *out) {
    if (blockIdx.x == 0) {
        data[0] = 42;
        __threadfence();
        atomicExch(flag, 1);
    } else {
        while (atomicAdd(flag, 0) == 0) {}
        __threadfence();
        out[0] = data[0];
    }
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(sums) >= 32 * gridDim.x && len(ready) >= gridDim.x
//@ requires forall k in 0..gridDim.x: ready[k] == 0
__global__ void chain(unsigned *sums, int *ready) {
    using Flag = cuda::atomic_ref<int, cuda::thread_scope_device>;
    if (threadIdx.x == 0 && blockIdx.x > 0)
        while (Flag(ready[blockIdx.x - 1]).load(cuda::memory_order_acquire) == 0) {}
    __syncthreads();
    unsigned before = blockIdx.x > 0 ? sums[(blockIdx.x - 1) * 32 + 31 - threadIdx.x] : 0;
    sums[blockIdx.x * 32 + threadIdx.x] = before + 1;
    __syncthreads();
    if (threadIdx.x == 0) Flag(ready[blockIdx.x]).store(1, cuda::memory_order_release);
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(x) >= 32 * gridDim.x && len(y) >= 32 * gridDim.x
//@ requires len(arrived) == 1 && arrived[0] == 0
__global__ void hand_made_grid_barrier(int *x, int *y, unsigned *arrived) {
    unsigned i = blockIdx.x * 32 + threadIdx.x;
    x[i] = 1;
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(arrived, 1);
        while (*(volatile unsigned *)arrived < gridDim.x) {}
        __threadfence();
    }
    __syncthreads();
    y[i] = x[32 * gridDim.x - 1 - i];
}
