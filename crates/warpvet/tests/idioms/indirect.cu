// Indexes that are loaded from memory.

#include <cstdint>

//@ requires 0 < rows && rows <= 1000000 && 0 <= nnz && nnz <= 1000000000 && blockDim.x == 128 && gridDim.x == (rows + 127) / 128
//@ requires len(ptr) >= rows + 1 && len(row_of) >= nnz
//@ requires forall k in 0..rows + 1: 0 <= ptr[k] && ptr[k] <= nnz
//@ requires forall k in 0..rows: ptr[k] <= ptr[k + 1]
__global__ void csr_to_coo(const int *ptr, int *row_of, int rows, int nnz) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r < rows) for (int j = ptr[r]; j < ptr[r + 1]; j++) row_of[j] = r;
}
// FAILS IF `0..rows: ptr[k] <=` BECOMES `2..rows: ptr[k] <=`
// FAILS IF `j < ptr[r + 1]` BECOMES `j <= ptr[r + 1]`

//@ requires 0 < n && n <= 1000000 && blockDim.x == 128 && gridDim.x == (n + 127) / 128
//@ requires len(idx) >= n && len(src) >= n && len(dst) >= n && distinct(idx, 0..n)
//@ requires forall k in 0..n: 0 <= idx[k] && idx[k] < n
__global__ void scatter(const int *idx, const int *src, int *dst, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) dst[idx[i]] = src[i];
}
// FAILS IF `distinct(idx, 0..n)` BECOMES `distinct(idx, 1..n)`

//@ requires 0 < n && n <= 100000000 && blockDim.x == 256 && gridDim.x == (n + 255) / 256 && len(x) >= n && len(out) >= n && len(base) >= gridDim.x + 1
//@ requires forall k in 0..gridDim.x: 0 <= base[k] && base[k] <= n - 256
__global__ void broadcast(const int *x, const int *base, int *out, int n) {
    __shared__ int start, chunk;
    if (threadIdx.x == 0) { start = base[blockIdx.x]; chunk = blockIdx.x * 256; }
    __syncthreads();
    int i = chunk + threadIdx.x;
    if (i < n) out[i] = x[start + threadIdx.x];
}
// FAILS IF `n - 256` BECOMES `n - 255`
// FAILS IF `blockIdx.x * 256;` BECOMES `blockIdx.x * 255;`

//@ requires 0 < n && n <= 65536 && 0 < v && v <= 100000 && blockDim.x == 64 && gridDim.x <= 64 && len(ids) >= n && len(t) >= v * 64 && len(out) >= gridDim.x * 64
//@ requires forall k in 0..n: 0 <= ids[k] && ids[k] < v
__global__ void staged_ids(const int *ids, const unsigned *t, unsigned *out, int n, int v) {
    __shared__ int s[64];
    unsigned acc = 0;
    for (int b = 0; b < n; b += 64) {
        if (b + threadIdx.x < n) s[threadIdx.x] = ids[b + threadIdx.x];
        __syncthreads();
        int m = min(64, n - b);
        for (int j = 0; j < m; j++) acc += t[s[j] * 64 + threadIdx.x];
        __syncthreads();
    }
    out[blockIdx.x * 64 + threadIdx.x] = acc;
}
// FAILS IF `min(64, n - b)` BECOMES `64`
// FAILS IF `ids[k] < v` BECOMES `ids[k] <= v`

//@ requires 0 < seqs && seqs <= 256 && 0 < bs && bs <= 64 && 0 < maxb && maxb <= 512 && 0 < pages && pages <= 100000 && blockDim.x == 64 && gridDim.x == seqs
//@ requires len(lens) >= seqs && len(table) >= seqs * maxb && len(cache) >= pages * bs * 64 && len(out) >= seqs * 64
//@ requires forall s in 0..seqs: 0 <= lens[s] && lens[s] <= maxb * bs
//@ requires forall k in 0..seqs * maxb: 0 <= table[k] && table[k] < pages
__global__ void paged(const int *lens, const int *table, const unsigned *cache, unsigned *out, int seqs, int bs, int maxb, int pages) {
    unsigned acc = 0;
    for (int p = 0; p < lens[blockIdx.x]; p++) acc += cache[((int64_t)table[blockIdx.x * maxb + p / bs] * bs + p % bs) * 64 + threadIdx.x];
    out[blockIdx.x * 64 + threadIdx.x] = acc;
}
// FAILS IF `lens[s] <= maxb * bs` BECOMES `lens[s] <= maxb * bs + 1`

//@ requires 0 < tokens && tokens <= 4096 && 0 < heads && heads <= 64 && 0 < hd && hd <= 256 && hd % 2 == 0 && 0 < maxpos && maxpos <= 65536
//@ requires gridDim.x == tokens && blockDim.x <= 512 && heads * hd <= stride && stride <= 100000
//@ requires len(pos) >= tokens && len(q) >= tokens * stride && len(cache) >= maxpos * hd
//@ requires forall k in 0..tokens: 0 <= pos[k] && pos[k] < maxpos
__global__ void rope(const int64_t *pos, unsigned *q, const unsigned *cache, int tokens, int heads, int hd, int64_t stride, int maxpos) {
    int half_ = hd / 2;
    const unsigned *c = cache + pos[blockIdx.x] * hd;
    for (int i = threadIdx.x; i < heads * half_; i += blockDim.x) {
        int h = i / half_, r = i % half_;
        unsigned *p = q + blockIdx.x * stride + h * hd;
        unsigned a = p[r], b = p[half_ + r];
        p[r] = a * c[r] - b * c[half_ + r];
        p[half_ + r] = b * c[r] + a * c[half_ + r];
    }
}
// FAILS IF `heads * hd <= stride` BECOMES `heads * hd <= stride + 1`
// FAILS IF `pos[k] < maxpos` BECOMES `pos[k] <= maxpos`
