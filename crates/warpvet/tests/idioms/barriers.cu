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

//@ requires 0 < n && n <= 8 && blockDim.x == 8 && gridDim.x == 1 && len(x) >= n && len(order) >= 8
__global__ void argsort(const float *x, int *order, int n) {
    __shared__ int row[8];
    int own = threadIdx.x;
    row[own] = own;
    __syncthreads();
    for (int k = 2; k <= 8; k *= 2)
        for (int j = k / 2; j > 0; j /= 2) {
            if ((own ^ j) > own) {
                int a = row[own], b = row[own ^ j];
                if (own & k ? b >= n || (a < n && x[a] < x[b]) : a >= n || (b < n && x[a] > x[b]))
                    row[own] = b, row[own ^ j] = a;
            }
            __syncthreads();
        }
    order[own] = row[own];
}
// FAILS IF `row[own] = b, row[own ^ j] = a;` BECOMES `{ row[own] = b, row[own ^ j] = a; __syncthreads(); }`
