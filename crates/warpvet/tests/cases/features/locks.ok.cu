// Accesses under a lock.
#include <cuda/atomic>

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(total) == 1 && len(lock) == 1 && lock[0] == 0
__global__ void spin_lock(unsigned *total, int *lock) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
    total[0] += 1;
    __threadfence();
    atomicExch(lock, 0);
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(keys) >= 32 * gridDim.x
//@ requires len(bins) == 8 && len(locks) == 8 && forall k in 0..8: locks[k] == 0
__global__ void lock_for_each_bin(const unsigned *keys, unsigned *bins, int *locks) {
    unsigned bin = keys[blockIdx.x * 32 + threadIdx.x] % 8;
    cuda::atomic_ref<int, cuda::thread_scope_device> lock(locks[bin]);
    for (bool done = false; !done;) {
        if (lock.exchange(1, cuda::memory_order_acquire) == 0) {
            bins[bin] += 1;
            lock.store(0, cuda::memory_order_release);
            done = true;
        }
    }
}
