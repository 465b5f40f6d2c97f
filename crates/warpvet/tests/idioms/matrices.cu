// Tensor cores.
#include <mma.h>

using namespace nvcuda;

__device__ unsigned shared(const void *p) { return __cvta_generic_to_shared(p); }

//@ requires blockDim.x == 32 && gridDim.x <= 64 && gridDim.y <= 64 && 0 < k && k <= 1024 && k % 16 == 0
//@ requires len(a) >= 16 * gridDim.y * k && len(b) >= 16 * gridDim.x * k && len(c) >= 256 * gridDim.x * gridDim.y
__global__ void fragments(const half *a, const half *b, float *c, int k) {
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> fa;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> fb;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
    wmma::fill_fragment(sum, 0.0f);
    for (int i = 0; i < k; i += 16) {
        wmma::load_matrix_sync(fa, a + 16 * blockIdx.y * k + i, k);
        wmma::load_matrix_sync(fb, b + 16 * blockIdx.x * k + i, k);
        wmma::mma_sync(sum, fa, fb, sum);
    }
    int n = 16 * gridDim.x;
    wmma::store_matrix_sync(c + 16 * blockIdx.y * n + 16 * blockIdx.x, sum, n, wmma::mem_row_major);
}
// FAILS IF `i < k;` BECOMES `i <= k;`

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(x) >= 32 && len(y) >= 32
__global__ void swizzled_rows(const uint4 *x, uint4 *y) {
    __shared__ uint4 s[32];
    unsigned t = threadIdx.x;
    s[(t & 24) | ((t & 7) ^ (t >> 3))] = x[t];
    __syncwarp();
    uint4 v;
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w) : "r"(shared(&s[t ^ (t >> 2)])));
    y[t] = v;
}
// FAILS IF `__syncwarp();` BECOMES `;`
// FAILS IF `^ (t >> 3)` BECOMES `| (t >> 3)`

__device__ unsigned long long descriptor(const void *p) {
    return (shared(p) & 0x3ffff) >> 4 | 8ull << 16 | 16ull << 32;
}

//@ requires blockDim.x == 128 && gridDim.x == 1 && n <= 100 && len(x) >= 128 * n && len(y) >= 128
__global__ void warpgroup(const uint4 *x, float4 *y, int n) {
    __shared__ alignas(128) uint4 a[128], b[16];
    float4 d = {};
    for (int i = 0; i < n; i++) {
        a[threadIdx.x] = x[128 * i + threadIdx.x];
        if (threadIdx.x < 16) b[threadIdx.x] = x[threadIdx.x];
        __syncthreads(); // filled
        asm volatile("wgmma.fence.sync.aligned;");
        asm volatile("wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
                     : "+f"(d.x), "+f"(d.y), "+f"(d.z), "+f"(d.w) : "l"(descriptor(a)), "l"(descriptor(b)));
        asm volatile("wgmma.commit_group.sync.aligned;");
        asm volatile("wgmma.wait_group.sync.aligned 0;");
        __syncthreads();
    }
    y[threadIdx.x] = d;
}
// FAILS IF `__syncthreads(); // filled` BECOMES `;`
// FAILS IF `aligned 0;` BECOMES `aligned 1;`
// FAILS IF `descriptor(a)` BECOMES `descriptor(a + 1)`
