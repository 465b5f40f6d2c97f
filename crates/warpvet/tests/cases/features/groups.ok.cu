// Barriers for some lanes, some warps, or the grid.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(y) >= 64
__global__ void tile_sync(int *y) {
    __shared__ int s[64];
    auto tile = cg::tiled_partition<16>(cg::this_thread_block());
    s[threadIdx.x] = threadIdx.x;
    tile.sync();
    y[threadIdx.x] = s[threadIdx.x ^ 15];
}

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(y) >= 64
__global__ void partial_mask(int *y) {
    __shared__ int s[64];
    if (threadIdx.x < 8) {
        s[threadIdx.x] = threadIdx.x;
        __syncwarp(0xff);
        y[threadIdx.x] = s[7 - threadIdx.x];
    }
}

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(y) >= 64
__global__ void tile_reduce(unsigned *y) {
    auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    unsigned sum = cg::reduce(tile, y[threadIdx.x], cg::plus<unsigned>());
    tile.sync();
    if (tile.thread_rank() == 0) y[threadIdx.x + 7] = sum + tile.meta_group_rank();
}

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(y) >= 64
__global__ void coalesced(unsigned *y) {
    if (y[threadIdx.x] > 0) {
        auto active = cg::coalesced_threads();
        y[threadIdx.x] = active.shfl(active.size(), 0) + active.thread_rank();
    }
}

//@ requires blockDim.x == 32 && gridDim.x <= 100 && len(x) >= 32 * gridDim.x && len(y) >= 32 * gridDim.x
__global__ void grid_sync(int *x, int *y, int steps) {
    cg::grid_group grid = cg::this_grid();
    unsigned i = blockIdx.x * 32 + threadIdx.x;
    for (int step = 0; step < steps; step++) {
        x[i] = step + 1;
        grid.sync();
        y[i] = x[32 * gridDim.x - 1 - i];
        grid.sync();
    }
}

//@ requires blockDim.x == 128 && gridDim.x == 1 && len(y) >= 128
__global__ void named_barrier(int *y) {
    __shared__ int s[128];
    s[threadIdx.x] = threadIdx.x;
    asm volatile("bar.sync %0, 64;" ::"r"(1 + threadIdx.x / 64) : "memory");
    y[threadIdx.x] = s[threadIdx.x ^ 63];
}

//@ requires blockDim.x == 96 && gridDim.x == 1 && len(y) >= 96
__global__ void only_the_consumers(int *y) {
    __shared__ int s[96];
    if (threadIdx.x < 32) return;
    s[threadIdx.x] = threadIdx.x;
    asm volatile("bar.sync 1, 64;" ::: "memory");
    y[threadIdx.x] = s[127 - threadIdx.x];
}
