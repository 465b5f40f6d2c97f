// Reversals, set bits, and what a warp finds in its lanes.

//@ requires 1 <= bits && bits <= 24 && blockDim.x == 256 && gridDim.x == ((1 << bits) + 255) / 256
//@ requires len(x) >= 1 << bits && len(y) >= 1 << bits
__global__ void reverse_order(const int *x, int *y, int bits) {
    unsigned i = blockIdx.x * 256 + threadIdx.x;
    if (i < 1u << bits) y[__brev(i) >> (32 - bits)] = i;
}
// FAILS IF `i < 1u` BECOMES `i <= 1u`
// FAILS IF `32 - bits` BECOMES `31 - bits`

//@ requires 6 <= bits && bits <= 24 && blockDim.x == 64 && gridDim.x * 64 == 1 << bits
//@ requires len(x) >= 1 << bits
__global__ void reverse_in_place(int *x, int bits) {
    unsigned i = blockIdx.x * 64 + threadIdx.x, j = i;
    j = (j & 0x55555555) << 1 | j >> 1 & 0x55555555;
    j = (j & 0x33333333) << 2 | j >> 2 & 0x33333333;
    j = (j & 0x0f0f0f0f) << 4 | j >> 4 & 0x0f0f0f0f;
    j = (j & 0x00ff00ff) << 8 | j >> 8 & 0x00ff00ff;
    j = (j << 16 | j >> 16) >> (32 - bits);
    if (i < j) { int t = x[i]; x[i] = x[j]; x[j] = t; }
}
// FAILS IF `i < j` BECOMES `i != j`
// FAILS IF `(j & 0x33333333)` BECOMES `(j & 0x33333331)`

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(masks) >= 32 && len(out) >= 1024
__global__ void set_bits(const unsigned *masks, int *out) {
    int k = 0;
    for (unsigned w = masks[threadIdx.x]; w != 0; w &= w - 1) out[32 * threadIdx.x + k++] = __ffs(w);
}
// FAILS IF `k = 0` BECOMES `k = 1`
// FAILS IF `w != 0` BECOMES `w != 1`
// FAILS IF `w - 1` BECOMES `w - 2`

//@ requires 0 < n && n <= 32 && blockDim.x == 32 && gridDim.x == 1 && len(x) >= n && len(y) >= 32
__global__ void first_voter(const int *x, int *y, int n) {
    unsigned hits = __ballot_sync(~0u, threadIdx.x < n && x[threadIdx.x] > 0);
    if (hits) y[threadIdx.x] = x[__ffs(hits) - 1];
}
// FAILS IF `n && x` BECOMES `n + 1 && threadIdx.x == n || 0 && x`
// FAILS IF `if (hits)` BECOMES ``

//@ requires 0 < n && n <= 64 && blockDim.x == 64 && gridDim.x == 1
//@ requires len(x) >= n && len(counts) >= 256 && len(y) >= n
__global__ void equal_keys(const unsigned char *x, unsigned *counts, unsigned *y, int n) {
    unsigned live = __ballot_sync(~0u, threadIdx.x < n), first = 0;
    if (threadIdx.x >= n) return;
    unsigned key = x[threadIdx.x], peers = __match_any_sync(live, key), leader = __ffs(peers) - 1;
    if (threadIdx.x % 32 == leader) first = atomicAdd(&counts[key], __popc(peers));
    if (key != 7) y[threadIdx.x] = __shfl_sync(peers, first, leader);
    __syncwarp(live);
}
// FAILS IF `key != 7` BECOMES `threadIdx.x != 1`
// FAILS IF `first, leader` BECOMES `first, 0`

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(x) >= 32 && len(table) >= 256 && len(y) >= 32
__global__ void reduced_index(const unsigned char *x, const int *table, int *y) {
    unsigned own = x[threadIdx.x];
    y[threadIdx.x] = table[__reduce_max_sync(~0u, own)] ^ table[__reduce_add_sync(~0u, own / 32)];
}
// FAILS IF `own / 32` BECOMES `own / 16`
// FAILS IF `~0u, own)` BECOMES `~0u, own + 1)`

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(x) >= 32 && len(y) >= 32
__global__ void random_fraction(const unsigned *x, float *y) {
    y[threadIdx.x] = sqrtf(__uint_as_float(x[threadIdx.x] >> 9 | 0x3f800000) - 1.0f);
}
// FAILS IF `0x3f800000` BECOMES `0x3f000000`
