// Reductions and scans.

#include <cstdint>

//@ requires 0 < n && n <= 100000000
//@ requires 32 <= blockDim.x && blockDim.x <= 1024 && (blockDim.x & (blockDim.x - 1)) == 0
//@ requires gridDim.x == (n + blockDim.x - 1) / blockDim.x
//@ requires len(x) >= n && len(out) >= gridDim.x && len(s) >= blockDim.x
__global__ void reduce_dyn(const unsigned *x, unsigned *out, int n) {
    extern __shared__ unsigned s[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    s[t] = i < n ? x[i] : 0;
    __syncthreads();
    for (int h = blockDim.x / 2; h > 0; h >>= 1) { if (t < h) s[t] += s[t + h]; __syncthreads(); }
    if (t == 0) out[blockIdx.x] = s[0];
}
// FAILS IF `if (t < h) s[t] += s[t + h]; __syncthreads();` BECOMES `if (t < h) s[t] += s[t + h];`
// FAILS IF `len(s) >= blockDim.x` BECOMES `len(s) >= blockDim.x / 2`

//@ requires 0 < n && n <= 100000000 && blockDim.x == 256 && gridDim.x == (n + 255) / 256
//@ requires len(x) >= n && len(out) >= gridDim.x
//@ requires forall k in 0..n: -1000 <= x[k] && x[k] <= 1000
__global__ void reduce_int(const int *x, int *out, int n) {
    __shared__ int s[256];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    s[t] = i < n ? x[i] : 0;
    __syncthreads();
    for (int h = 128; h > 0; h >>= 1) { if (t < h) s[t] += s[t + h]; __syncthreads(); }
    if (t == 0) out[blockIdx.x] = s[0];
}
// FAILS IF `x[k] <= 1000` BECOMES `x[k] <= 8388608`
// FAILS IF `t < h)` BECOMES `t <= h)`

//@ requires 0 < n && n <= 100000000 && blockDim.x == 256 && gridDim.x == (n + 255) / 256
//@ requires len(x) >= n && len(out) >= 1
//@ requires forall k in 0..n: 0 <= x[k] && x[k] <= 1000
__global__ void warp_int(const int *x, int *out, int n) {
    __shared__ int w[32];
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x & 31, warp = threadIdx.x >> 5;
    int v = i < n ? x[i] : 0;
    for (int d = 16; d; d >>= 1) v += __shfl_down_sync(~0u, v, d);
    if (lane == 0) w[warp] = v;
    __syncthreads();
    if (warp == 0) {
        v = lane < blockDim.x / 32 ? w[lane] : 0;
        for (int d = 16; d; d >>= 1) v += __shfl_xor_sync(~0u, v, d);
        if (lane == 0) atomicAdd(out, v);
    }
}
// FAILS IF `x[k] <= 1000` BECOMES `x[k] <= 8388608`
// FAILS IF `lane < blockDim.x / 32 ?` BECOMES `lane <= blockDim.x / 32 ?`

//@ requires 0 < cols && cols <= 65536 && 0 < dim && dim <= 1024 && blockDim.x == 128 && gridDim.x <= 1024
//@ requires len(x) >= gridDim.x * cols && len(table) >= cols * dim && len(out) >= gridDim.x * dim
__global__ void argmax_gather(const int *x, const int *table, int *out, int cols, int dim) {
    __shared__ int best[128], where[128];
    int t = threadIdx.x, b = -2147483647 - 1, at = 0;
    for (int c = t; c < cols; c += 128) { int v = x[blockIdx.x * cols + c]; if (v > b) { b = v; at = c; } }
    best[t] = b; where[t] = at;
    __syncthreads();
    for (int h = 64; h > 0; h /= 2) {
        if (t < h && best[t + h] > best[t]) { best[t] = best[t + h]; where[t] = where[t + h]; }
        __syncthreads();
    }
    int row = where[0];
    for (int d = t; d < dim; d += 128) out[blockIdx.x * dim + d] = table[row * dim + d];
}
// FAILS IF `at = c;` BECOMES `at = c + 1;`
// FAILS IF `at = 0;` BECOMES `at = -1;`

//@ requires blockDim.x == 256 && gridDim.x <= 4096 && len(x) >= gridDim.x * 256
__global__ void hillis(unsigned *x) {
    __shared__ unsigned s[2][256];
    int t = threadIdx.x, in = 0;
    s[0][t] = x[blockIdx.x * 256 + t];
    __syncthreads();
    for (int d = 1; d < 256; d *= 2) {
        s[1 - in][t] = s[in][t] + (t >= d ? s[in][t - d] : 0);
        in = 1 - in;
        __syncthreads();
    }
    x[blockIdx.x * 256 + t] = s[in][t];
}
// FAILS IF `s[1 - in][t] =` BECOMES `s[in][t] =`

//@ requires blockDim.x == 128 && gridDim.x <= 1024 && len(x) >= gridDim.x * 128 && len(out) >= gridDim.x * 4
__global__ void syncwarp_reduce(const unsigned *x, unsigned *out) {
    __shared__ unsigned s[128];
    int t = threadIdx.x, lane = t & 31;
    s[t] = x[blockIdx.x * 128 + t];
    __syncwarp();
    for (int d = 16; d > 0; d >>= 1) { if (lane < d) s[t] += s[t + d]; __syncwarp(); }
    if (lane == 0) out[blockIdx.x * 4 + t / 32] = s[t];
}
// FAILS IF `s[t + d]; __syncwarp();` BECOMES `s[t + d];`

//@ requires 0 < n && n <= 1000000000 && 0 < bins && bins <= 4096 && gridDim.x <= 1024 && blockDim.x <= 1024
//@ requires len(x) >= n && len(hist) >= bins && len(local) >= bins
__global__ void hist_dyn(const unsigned *x, unsigned *hist, int n, int bins) {
    extern __shared__ unsigned local[];
    for (int b = threadIdx.x; b < bins; b += blockDim.x) local[b] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) atomicAdd(&local[x[i] % bins], 1u);
    __syncthreads();
    for (int b = threadIdx.x; b < bins; b += blockDim.x) if (local[b]) atomicAdd(&hist[b], local[b]);
}
// FAILS IF `b < bins; b += blockDim.x) local` BECOMES `b < bins; b += 2 * blockDim.x) local`

template <class T, int N> struct alignas(sizeof(T) * N) Pack { T v[N]; };
//@ requires 0 < rows && rows <= 65535 && 0 < cols && cols <= 32768 && cols % 8 == 0 && gridDim.x == rows && blockDim.x % 32 == 0
//@ requires len(x) >= rows * cols && len(y) >= rows * cols
__global__ void packed(const uint16_t *x, uint16_t *y, int rows, int cols) {
    auto *in = reinterpret_cast<const Pack<uint16_t, 8> *>(x + (size_t)blockIdx.x * cols);
    auto *out = reinterpret_cast<Pack<uint16_t, 8> *>(y + (size_t)blockIdx.x * cols);
    __shared__ unsigned part[32]; unsigned top = 0;
    for (int c = threadIdx.x; c < cols / 8; c += blockDim.x) { auto p = in[c]; for (int j = 0; j < 8; j++) top = max(top, (unsigned)p.v[j]); }
    for (int d = 16; d; d /= 2) top = max(top, __shfl_xor_sync(~0u, top, d));
    if (threadIdx.x % 32 == 0) part[threadIdx.x / 32] = top;
    __syncthreads();
    top = threadIdx.x % 32 < blockDim.x / 32 ? part[threadIdx.x % 32] : 0;
    for (int d = 16; d; d /= 2) top = max(top, __shfl_xor_sync(~0u, top, d));
    for (int c = threadIdx.x; c < cols / 8; c += blockDim.x) { auto p = in[c]; Pack<uint16_t, 8> q; for (int j = 0; j < 8; j++) q.v[j] = top - p.v[j]; out[c] = q; }
}
// FAILS IF `cols % 8 == 0` BECOMES `cols % 4 == 0`
// FAILS IF `% 32 < blockDim.x / 32` BECOMES `% 32 <= blockDim.x / 32`
