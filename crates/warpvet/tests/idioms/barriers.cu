// libcu++'s barrier.
#include <cuda/barrier>

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(y) >= 64
__global__ void block_barrier(unsigned *y, int n) {
    __shared__ unsigned s[64];
    __shared__ cuda::barrier<cuda::thread_scope_block> bar;
    if (threadIdx.x == 0) init(&bar, blockDim.x);
    __syncthreads();
    for (int i = 0; i < n; i++) {
        s[threadIdx.x] = i + 1;
        bar.arrive_and_wait();
        y[threadIdx.x] += s[63 - threadIdx.x];
        bar.wait(bar.arrive());
    }
}
// FAILS IF `bar.wait(bar.arrive());` BECOMES `;`
// FAILS IF `init(&bar, blockDim.x)` BECOMES `init(&bar, 32)`

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(x) >= 64 && len(y) >= 64
__global__ void with_bytes(const int *x, int *y) {
    __shared__ alignas(16) int s[64];
    __shared__ cuda::barrier<cuda::thread_scope_block> bar;
    if (threadIdx.x == 0) init(&bar, blockDim.x);
    __syncthreads();
    if (threadIdx.x == 0) cuda::memcpy_async(s, x, cuda::aligned_size_t<16>(256), bar);
    bar.arrive_and_wait();
    y[threadIdx.x] = s[63 - threadIdx.x];
}
// FAILS IF `bar.arrive_and_wait();` BECOMES `__syncthreads();`
