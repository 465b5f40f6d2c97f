// Accesses under a lock.
#include <cuda/atomic>

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(total) == 1 && len(lock) == 1 && lock[0] == 0
__global__ void no_acquire(unsigned *total, int *lock) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    total[0] += 1; // FAULT: data-race
    __threadfence();
    atomicExch(lock, 0);
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(total) == 1 && len(lock) == 1 && lock[0] == 0
__global__ void no_release(unsigned *total, int *lock) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
    total[0] += 1; // FAULT: data-race
    atomicExch(lock, 0);
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(total) == 1 && len(lock) == 1 && lock[0] == 0
__global__ void narrow_fence(unsigned *total, int *lock) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence_block();
    total[0] += 1; // FAULT: data-race
    __threadfence();
    atomicExch(lock, 0);
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(total) == 1 && len(lock) == 1 && lock[0] == 0
__global__ void never_taken(unsigned *total, int *lock) {
    while (atomicCAS(lock, 0, 0) != 0) {}
    __threadfence();
    total[0] += 1; // FAULT: data-race
    __threadfence();
    atomicExch(lock, 0);
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(total) == 1 && len(lock) == 1 && lock[0] == 0
__global__ void after_the_unlock(unsigned *total, int *lock) {
    while (atomicCAS(lock, 0, 1) != 0) {}
    __threadfence();
    total[0] += 1;
    __threadfence();
    atomicExch(lock, 0);
    total[0] += 2; // FAULT: data-race
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(keys) >= 32 * gridDim.x
//@ requires len(bins) == 8 && len(locks) == 8 && forall k in 0..8: locks[k] == 0
__global__ void two_locks_to_a_bin(const unsigned *keys, unsigned *bins, int *locks) {
    unsigned bin = keys[blockIdx.x * 32 + threadIdx.x] % 8;
    cuda::atomic_ref<int, cuda::thread_scope_device> lock(locks[bin]);
    for (bool done = false; !done;) {
        if (lock.exchange(1, cuda::memory_order_acquire) == 0) {
            bins[bin / 2] += 1; // FAULT: data-race
            lock.store(0, cuda::memory_order_release);
            done = true;
        }
    }
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(keys) >= 32 * gridDim.x
//@ requires len(bins) == 8 && len(locks) == 8 && forall k in 0..8: locks[k] == 0
__global__ void relaxed_unlock(const unsigned *keys, unsigned *bins, int *locks) {
    unsigned bin = keys[blockIdx.x * 32 + threadIdx.x] % 8;
    cuda::atomic_ref<int, cuda::thread_scope_device> lock(locks[bin]);
    for (bool done = false; !done;) {
        if (lock.exchange(1, cuda::memory_order_acquire) == 0) {
            bins[bin] += 1; // FAULT: data-race
            lock.store(0, cuda::memory_order_relaxed);
            done = true;
        }
    }
}
