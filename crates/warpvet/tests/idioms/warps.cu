// Warp operations, and the libraries that are built on them.

#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_reduce.cuh>
#include <cub/warp/warp_reduce.cuh>
#include <mma.h>

namespace cg = cooperative_groups;

//@ requires 0 < n && n <= 100000000 && blockDim.x == 128 && gridDim.x == (n + 127) / 128 && len(x) >= n && len(out) >= n
__global__ void warp_scan(const unsigned *x, unsigned *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
    unsigned mask = __ballot_sync(~0u, i < n);
    if (i < n) {
        unsigned v = x[i];
        for (int d = 1; d < 32; d *= 2) { unsigned u = __shfl_up_sync(mask, v, d); if (lane >= d) v += u; }
        out[i] = v;
    }
}
// FAILS IF `__shfl_up_sync(mask` BECOMES `__shfl_down_sync(mask`

//@ requires 0 < n && n <= 100000000 && blockDim.x == 128 && gridDim.x == (n + 127) / 128 && len(x) >= n && len(out) >= n
__global__ void warp_compact(const int *x, int *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
    bool keep = i < n && x[i] > 0;
    unsigned mask = __ballot_sync(~0u, keep);
    if (keep) out[i - lane + __popc(mask & ((1u << lane) - 1))] = x[i];
}
// FAILS IF `(1u << lane) - 1` BECOMES `(1u << lane) / 2 - 1`

//@ requires 0 < n && n <= 100000000 && blockDim.x == 128 && gridDim.x == (n + 127) / 128 && len(x) >= n && len(out) >= (n + 31) / 32
__global__ void tile_reduce(const unsigned *x, unsigned *out, int n) {
    auto block = cg::this_thread_block();
    auto tile = cg::tiled_partition<32>(block);
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned v = i < n ? x[i] : 0;
    for (int d = tile.size() / 2; d > 0; d /= 2) v += tile.shfl_down(v, d);
    if (tile.thread_rank() == 0 && i < n) out[i / 32] = v;
}
// FAILS IF `== 0 && i < n` BECOMES `== 0`

//@ requires 0 < n && n <= 100000000 && blockDim.x == 256 && gridDim.x <= 1024 && len(x) >= n && len(out) >= 1
__global__ void cg_reduce(const unsigned *x, unsigned *out, int n) {
    auto grid = cg::this_grid(); auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    unsigned s = 0;
    for (size_t i = grid.thread_rank(); i < n; i += grid.size()) s += x[i];
    s = cg::reduce(warp, s, cg::plus<unsigned>());
    if (warp.thread_rank() == 0) atomicAdd(out, s);
}
// FAILS IF `i < n` BECOMES `i <= n`

//@ requires blockDim.x == 128 && gridDim.x <= 1000 && len(x) >= gridDim.x * 128 && len(out) >= gridDim.x * 8
__global__ void cub_warp(const unsigned *x, unsigned *out) {
    using R = cub::WarpReduce<unsigned, 16>;
    __shared__ typename R::TempStorage t[8];
    int g = threadIdx.x / 16;
    unsigned s = R(t[g]).Sum(x[blockIdx.x * 128 + threadIdx.x]);
    if (threadIdx.x % 16 == 0) out[blockIdx.x * 8 + g] = s;
}
// FAILS IF `% 16 == 0` BECOMES `% 8 == 0`

//@ requires 0 < n && n <= 100000000 && blockDim.x == 256 && gridDim.x == (n + 255) / 256 && len(x) >= n && len(out) >= gridDim.x
__global__ void cub_partial(const unsigned *x, unsigned *out, int n) {
    using R = cub::BlockReduce<unsigned, 256>;
    __shared__ typename R::TempStorage t;
    int i = blockIdx.x * 256 + threadIdx.x, valid = min(256, n - (int)blockIdx.x * 256);
    unsigned v = i < n ? x[i] : 0;
    unsigned s = R(t).Sum(v, valid);
    if (threadIdx.x == 0) out[blockIdx.x] = s;
}
// FAILS IF `threadIdx.x == 0` BECOMES `threadIdx.x <= 1`

//@ requires 0 < M && M <= 4096 && 0 < N && N <= 4096 && 0 < K && K <= 4096 && M % 16 == 0 && N % 16 == 0 && K % 16 == 0
//@ requires blockDim.x == 32 && gridDim.x == M / 16 && gridDim.y == N / 16 && len(a) >= M * K && len(b) >= K * N && len(c) >= M * N
__global__ void wmma_gemm(const half *a, const half *b, float *c, int M, int N, int K) {
    using namespace nvcuda::wmma;
    fragment<matrix_a, 16, 16, 16, half, row_major> fa; fragment<matrix_b, 16, 16, 16, half, row_major> fb; fragment<accumulator, 16, 16, 16, float> fc;
    fill_fragment(fc, 0.f);
    for (int k = 0; k < K; k += 16) { load_matrix_sync(fa, a + blockIdx.x * 16 * K + k, K); load_matrix_sync(fb, b + k * N + blockIdx.y * 16, N); mma_sync(fc, fa, fb, fc); }
    store_matrix_sync(c + blockIdx.x * 16 * N + blockIdx.y * 16, fc, N, mem_row_major);
}
// FAILS IF `K % 16 == 0` BECOMES `K % 8 == 0`

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(x) >= 64 && len(y) >= 2
__global__ void every_lane_stores(const float *x, float *y) {
    float v = x[threadIdx.x];
    for (int step = 16; step > 0; step /= 2) v = fmaxf(v, __shfl_xor_sync(~0u, v, step));
    y[threadIdx.x / 32] = v;
}
// FAILS IF `step = 16` BECOMES `step = 8`
// FAILS IF `__shfl_xor_sync` BECOMES `__shfl_down_sync`
// FAILS IF `y[threadIdx.x / 32]` BECOMES `y[0]`
