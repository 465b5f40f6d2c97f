// Loops whose invariants are found, not given.

#include <cstdint>

//@ requires 0 < n && n <= 1000000000 && 0 < m && m <= 100000000 && blockDim.x == 256 && gridDim.x == (m + 255) / 256
//@ requires len(keys) >= n && len(q) >= m && len(out) >= m
__global__ void lower_bound(const int *keys, const int *q, int *out, int n, int m) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m) return;
    int lo = 0, hi = n, v = q[i];
    while (lo < hi) { int mid = lo + (hi - lo) / 2; if (keys[mid] < v) lo = mid + 1; else hi = mid; }
    out[i] = lo < n ? keys[lo] : -1;
}
// FAILS IF `lo < n ?` BECOMES `lo <= n ?`

//@ requires 0 < n && n <= 1000000 && 0 < k && k <= 16 && blockDim.x == 64 && gridDim.x <= 16
//@ requires len(x) >= gridDim.x * 64 * n && len(out) >= gridDim.x * 64 * k && k <= n
__global__ void topk(const int *x, int *out, int n, int k) {
    int best[16], count = 0;
    int row = blockIdx.x * 64 + threadIdx.x;
    for (int j = 0; j < k; j++) best[j] = -2147483647;
    for (int i = 0; i < n; i++) {
        int v = x[(size_t)row * n + i], p = k - 1;
        if (v <= best[p]) continue;
        while (p > 0 && best[p - 1] < v) { best[p] = best[p - 1]; p--; }
        best[p] = v; count++;
    }
    for (int j = 0; j < k; j++) out[row * k + j] = best[j] ^ count;
}
// FAILS IF `p > 0 &&` BECOMES `p >= 0 &&`
// FAILS IF `k <= 16` BECOMES `k <= 17`

//@ requires 0 < n && n <= 100000000 && 1 <= logcap && logcap <= 28 && blockDim.x == 128 && gridDim.x == (n + 127) / 128
//@ requires len(keys) >= n && len(table) >= (1 << logcap)
__global__ void hash_insert(const unsigned *keys, unsigned *table, int n, int logcap) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    unsigned cap = 1u << logcap, slot = (keys[i] * 2654435761u) >> (32 - logcap);
    for (unsigned tries = 0; tries < cap; tries++) {
        unsigned old = atomicCAS(&table[slot], 0u, keys[i]);
        if (old == 0 || old == keys[i]) return;
        slot = (slot + 1) & (cap - 1);
    }
}
// FAILS IF `& (cap - 1)` BECOMES `& cap`
// FAILS IF `1 <= logcap` BECOMES `0 <= logcap`

//@ requires 0 < n && n <= 1000000000 && blockDim.x <= 1024 && gridDim.x <= 1024 && len(x) >= n
__global__ void chunks(unsigned *x, int n) {
    int threads = gridDim.x * blockDim.x, per = (n + threads - 1) / threads, t = blockIdx.x * blockDim.x + threadIdx.x;
    int end = min(n, (t + 1) * per);
    for (unsigned *p = x + min(n, t * per); p != x + end; ++p) *p = 0;
}
// FAILS IF `p != x + end` BECOMES `p <= x + end`

//@ requires 0 < n && n <= 1000000 && blockDim.x == 64 && gridDim.x == (n + 63) / 64 && len(x) >= n && len(y) >= n
__global__ void digits(const unsigned *x, unsigned *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    char d[10]; int c = 0; unsigned v = x[i];
    do { d[c++] = v % 10; v /= 10; } while (v);
    unsigned r = 0;
    while (c--) r = r * 16 + d[c];
    unsigned a = x[i], b = r;
    while (b) { unsigned t = a % b; a = b; b = t; }
    y[i] = a;
}
// FAILS IF `d[10]` BECOMES `d[9]`

//@ requires 0 < n && n <= 512 && blockDim.x == n && gridDim.x <= 100 && len(s) >= 3 * (n + 1) && len(a) >= n && len(out) >= gridDim.x
__global__ void wavefront(const char *a, int *out, int n) {
    extern __shared__ int s[];
    int *p2 = s, *p1 = s + n + 1, *cur = p1 + n + 1, i = threadIdx.x + 1;
    for (int k = threadIdx.x; k < 3 * (n + 1); k += blockDim.x) s[k] = 0;
    __syncthreads();
    for (int d = 2; d <= 2 * n; d++) {
        int j = d - i;
        if (j >= 1 && j <= n) cur[i] = a[i - 1] == a[j - 1] ? (p2[i - 1] ^ 1) : max(p1[i], p1[i - 1]);
        __syncthreads();
        int *t = p2; p2 = p1; p1 = cur; cur = t;
    }
    if (i == n) out[blockIdx.x] = p1[n];
}
// FAILS IF `p1 = cur; cur = t` BECOMES `cur = t; p1 = cur`

//@ requires 0 < steps && steps <= 10000 && blockDim.x == 128 && gridDim.x <= 100 && len(x) >= gridDim.x * 128
__global__ void until_stable(unsigned *x, int steps) {
    __shared__ unsigned a[128], b[128]; __shared__ bool changed;
    unsigned *from = a, *to = b; int t = threadIdx.x;
    from[t] = x[blockIdx.x * 128 + t];
    for (int s = 0; s < steps; s++) {
        if (t == 0) changed = false;
        __syncthreads();
        to[t] = min(from[t], from[(t + 1) % 128]);
        if (to[t] != from[t]) changed = true;
        __syncthreads();
        unsigned *tmp = from; from = to; to = tmp;
        bool go = changed;
        __syncthreads();
        if (!go) break;
    }
    x[blockIdx.x * 128 + t] = from[t];
}
// FAILS IF `if (t == 0) changed = false;` BECOMES `if (t == 0 && s > 0) changed = false;`

//@ requires 0 < n && n <= 1000 && blockDim.x == n && gridDim.x == 1 && len(x) >= n && len(s) >= n
__global__ void odd_even(int *x, int n) {
    extern __shared__ int s[]; int t = threadIdx.x;
    s[t] = x[t]; __syncthreads();
    for (int p = 0; p < n; p++) {
        if ((t & 1) == (p & 1) && t + 1 < n && s[t] > s[t + 1]) { int v = s[t]; s[t] = s[t + 1]; s[t + 1] = v; }
        __syncthreads();
    }
    for (int m = n; m > 1; m = (m + 1) / 2) { if (t < m / 2) s[t] = max(s[t], s[t + (m + 1) / 2]); __syncthreads(); }
    x[t] = s[t];
}
// FAILS IF `(t & 1) == (p & 1) &&` BECOMES ``

//@ requires 0 <= n && n <= 1000000000 && aligned(dst, 1) && blockDim.x == 256 && gridDim.x <= 1024 && len(dst) >= n
__global__ void fill_bytes(char *dst, size_t n) {
    size_t t = blockIdx.x * blockDim.x + threadIdx.x, stride = gridDim.x * blockDim.x;
    size_t head = min(n, (16 - (size_t)dst % 16) % 16), body = (n - head) / 16;
    if (t < head) dst[t] = 0;
    for (size_t i = t; i < body; i += stride) ((int4 *)(dst + head))[i] = make_int4(0, 0, 0, 0);
    if (head + body * 16 + t < n) dst[head + body * 16 + t] = 0;
}
// FAILS IF `(16 - (size_t)dst % 16) % 16` BECOMES `(size_t)dst % 16`

//@ requires 0 < rows && 0 < cols && rows * cols <= 1000000 && blockDim.x % 32 == 0 && gridDim.x <= 1024 && len(y) >= rows * cols
__global__ void row_per_warp(int *y, int rows, int cols) {
    int warps = blockDim.x / 32, step = gridDim.x * warps;
    for (int r = blockIdx.x * warps + threadIdx.x / 32; r < rows; r += step)
        for (int c = threadIdx.x % 32; c < cols; c += 32) y[r * cols + c] = r;
}
// FAILS IF `r < rows` BECOMES `r <= rows`
// FAILS IF `r += step` BECOMES `r += step + 2147483648u`
