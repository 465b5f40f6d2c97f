// Shared tiles that threads fill for each other.

#include <cstdint>
#include <cuda_pipeline.h>

//@ requires 0 < w && w <= 8192 && 0 < h && h <= 8192 && blockDim.x == 16 && blockDim.y == 16
//@ requires gridDim.x == (w + 15) / 16 && gridDim.y == (h + 15) / 16 && len(in) >= w * h && len(out) >= w * h
__global__ void halo_blur(const uint8_t *in, uint8_t *out, int w, int h) {
    __shared__ uint8_t tile[20][20];
    int x0 = blockIdx.x * 16, y0 = blockIdx.y * 16;
    for (int i = threadIdx.y * 16 + threadIdx.x; i < 400; i += 256) {
        int r = i / 20, c = i % 20;
        int y = min(max(y0 + r - 2, 0), h - 1), x = min(max(x0 + c - 2, 0), w - 1);
        tile[r][c] = in[y * w + x];
    }
    __syncthreads();
    int x = x0 + threadIdx.x, y = y0 + threadIdx.y;
    if (x >= w || y >= h) return;
    int sum = 0;
    for (int dy = 0; dy < 5; dy++) for (int dx = 0; dx < 5; dx++) sum += tile[threadIdx.y + dy][threadIdx.x + dx];
    out[y * w + x] = sum / 25;
}
// FAILS IF `i < 400` BECOMES `i < 399`
// FAILS IF `h - 1), x` BECOMES `h), x`

//@ requires 0 < n && n <= 10000000 && blockDim.x == 256 && gridDim.x == (n + 255) / 256 && len(in) >= n && len(out) >= n
__global__ void halo_1d(const unsigned *in, unsigned *out, int n) {
    __shared__ unsigned s[256 + 6];
    int t = threadIdx.x, i = blockIdx.x * 256 + t;
    s[t + 3] = i < n ? in[i] : 0;
    if (t < 3) { s[t] = i >= 3 && i - 3 < n ? in[i - 3] : 0; s[t + 259] = i + 256 < n ? in[i + 256] : 0; }
    __syncthreads();
    unsigned sum = 0;
    for (int k = -3; k <= 3; k++) sum += s[t + 3 + k];
    if (i < n) out[i] = sum;
}
// FAILS IF `if (t < 3)` BECOMES `if (t < 2)`

//@ requires 0 < n && n <= 1000000 && 0 < tiles && tiles <= 1000 && blockDim.x == 128 && gridDim.x <= 16
//@ requires len(x) >= gridDim.x * tiles * 128 && len(out) >= gridDim.x * 128
__global__ void double_buffer(const unsigned *x, unsigned *out, int n, int tiles) {
    __shared__ unsigned s[2][128];
    int t = threadIdx.x; x += blockIdx.x * tiles * 128;
    s[0][t] = x[t];
    __syncthreads();
    unsigned acc = 0; int cur = 0;
    for (int k = 0; k < tiles; k++) {
        if (k + 1 < tiles) s[cur ^ 1][t] = x[(k + 1) * 128 + t];
        for (int j = 0; j < 128; j++) acc += s[cur][j];
        __syncthreads();
        cur ^= 1;
    }
    out[blockIdx.x * 128 + t] = acc;
}
// FAILS IF `s[cur ^ 1][t]` BECOMES `s[cur][t]`
// FAILS IF `k + 1 < tiles` BECOMES `k < tiles`

//@ requires 0 < tiles && tiles <= 1000 && blockDim.x == 128 && gridDim.x <= 16 && len(x) >= gridDim.x * tiles * 128 && len(out) >= gridDim.x * 128
__global__ void two_stage(const unsigned *x, unsigned *out, int tiles) {
    __shared__ unsigned s[2][128];
    int t = threadIdx.x; x += blockIdx.x * tiles * 128; unsigned acc = 0;
    __pipeline_memcpy_async(&s[0][t], x + t, 4); __pipeline_commit();
    for (int k = 0; k < tiles; k++) {
        if (k + 1 < tiles) { __pipeline_memcpy_async(&s[(k + 1) & 1][t], x + (k + 1) * 128 + t, 4); __pipeline_commit(); __pipeline_wait_prior(1); }
        else __pipeline_wait_prior(0);
        __syncthreads();
        acc += s[k & 1][127 - t];
        __syncthreads();
    }
    out[blockIdx.x * 128 + t] = acc;
}
// FAILS IF `wait_prior(1)` BECOMES `wait_prior(2)`
// FAILS IF `wait_prior(0)` BECOMES `wait_prior(1)`

//@ requires 0 < d && d <= 128 && 0 < bc && bc <= 64 && 0 < n && n <= 4096 && n % bc == 0 && blockDim.x == bc && gridDim.x <= 64
//@ requires bytes(raw) >= 4 * (2 * bc * d + bc * bc) && len(q) >= gridDim.x * n * d && len(k) >= gridDim.x * n * d && len(o) >= gridDim.x * n
__global__ void carved(const unsigned *q, const unsigned *k, unsigned *o, int n, int d, int bc) {
    extern __shared__ __align__(16) char raw[];
    unsigned *Q = (unsigned *)raw, *K = Q + bc * d, *S = K + bc * d;
    int t = threadIdx.x, base = blockIdx.x * n * d;
    for (int j = 0; j < n / bc; j++) {
        for (int x = 0; x < d; x++) K[t * d + x] = k[base + j * bc * d + t * d + x];
        __syncthreads();
        for (int i = 0; i < n / bc; i++) {
            for (int x = 0; x < d; x++) Q[t * d + x] = q[base + i * bc * d + t * d + x];
            for (int y = 0; y < bc; y++) { unsigned s = 0; for (int x = 0; x < d; x++) s += Q[t * d + x] * K[y * d + x]; S[t * bc + y] = s; }
            unsigned m = 0;
            for (int y = 0; y < bc; y++) m = max(m, S[t * bc + y]);
            o[blockIdx.x * n + i * bc + t] += m;
        }
        __syncthreads();
    }
}
// FAILS IF `+ bc * bc)` BECOMES `+ bc * d)`

//@ requires blockDim.x == 512 && gridDim.x <= 4096 && len(keys) >= gridDim.x * 512
__global__ void bitonic(int *keys) {
    __shared__ int s[512];
    unsigned t = threadIdx.x;
    s[t] = keys[blockIdx.x * 512 + t];
    __syncthreads();
    for (unsigned k = 2; k <= 512; k <<= 1)
        for (unsigned j = k >> 1; j > 0; j >>= 1) {
            unsigned p = t ^ j;
            if (p > t && ((t & k) == 0) == (s[t] > s[p])) { int v = s[t]; s[t] = s[p]; s[p] = v; }
            __syncthreads();
        }
    keys[blockIdx.x * 512 + t] = s[t];
}
// FAILS IF `p > t &&` BECOMES ``

//@ requires blockDim.x == 256 && gridDim.x <= 100 && len(x) >= gridDim.x * 512
__global__ void bit_reverse(int *x) {
    __shared__ int s[512]; x += blockIdx.x * 512;
    for (int i = threadIdx.x; i < 512; i += 256) s[__brev(i) >> 23] = x[i];
    __syncthreads();
    for (int i = threadIdx.x; i < 512; i += 256) x[i] = s[i];
}
// FAILS IF `>> 23` BECOMES `>> 24`

//@ requires blockDim.x == 128 && gridDim.x <= 100 && len(x) >= gridDim.x * 1024 && len(y) >= gridDim.x * 1024
__global__ void swizzle128(const uint4 *x, uint4 *y) {
    __shared__ uint4 s[1024];
    for (int i = threadIdx.x; i < 1024; i += 128) s[i ^ ((i >> 3) & 7)] = x[blockIdx.x * 1024 + i];
    __syncthreads();
    for (int j = 0; j < 8; j++) { int i = threadIdx.x * 8 + j; y[blockIdx.x * 1024 + j * 128 + threadIdx.x] = s[i ^ ((i >> 3) & 7)]; }
}
// FAILS IF `s[i ^ ((i >> 3) & 7)] = x` BECOMES `s[i | ((i >> 3) & 7)] = x`
