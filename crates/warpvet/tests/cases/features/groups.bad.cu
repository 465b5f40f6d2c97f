// Barriers for some lanes, some warps, or the grid.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(y) >= 64
__global__ void past_the_tile(int *y) {
    __shared__ int s[64];
    auto tile = cg::tiled_partition<16>(cg::this_thread_block());
    s[threadIdx.x] = threadIdx.x;
    tile.sync();
    y[threadIdx.x] = s[threadIdx.x ^ 31]; // FAULT: data-race
}

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(y) >= 64
__global__ void two_masks(int *y) {
    __shared__ int s[64];
    if (threadIdx.x < 8) {
        s[threadIdx.x] = threadIdx.x;
        __syncwarp(threadIdx.x < 4 ? 0x0f : 0xf0);
        y[threadIdx.x] = s[7 - threadIdx.x]; // FAULT: data-race
    }
}

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(y) >= 64
__global__ void reduce_orders_nothing(unsigned *y) {
    auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    unsigned sum = cg::reduce(tile, y[threadIdx.x], cg::plus<unsigned>());
    if (tile.thread_rank() == 0) y[threadIdx.x + 7] = sum + tile.meta_group_rank(); // FAULT: data-race
}

//@ requires steps >= 2 && blockDim.x == 32 && gridDim.x <= 100 && len(x) >= 32 * gridDim.x && len(y) >= 32 * gridDim.x
__global__ void one_barrier_short(int *x, int *y, int steps) {
    cg::grid_group grid = cg::this_grid();
    unsigned i = blockIdx.x * 32 + threadIdx.x;
    for (int step = 0; step < steps; step++) {
        x[i] = step + 1;
        grid.sync();
        y[i] = x[32 * gridDim.x - 1 - i]; // FAULT: data-race
    }
}

//@ requires blockDim.x == 32 && gridDim.x == 2 && len(x) >= 32 * gridDim.x && len(y) >= 32 * gridDim.x
__global__ void a_block_stays_away(int *x, int *y, int steps) {
    cg::grid_group grid = cg::this_grid();
    unsigned i = blockIdx.x * 32 + threadIdx.x;
    if (blockIdx.x == 1) return;
    for (int step = 0; step < 1; step++) {
        x[i] = step + 1;
        grid.sync(); // FAULT: barrier-divergence
        y[i] = x[32 * gridDim.x - 1 - i];
    }
}

//@ requires blockDim.x == 128 && gridDim.x == 1 && len(y) >= 128
__global__ void past_the_group(int *y) {
    __shared__ int s[128];
    s[threadIdx.x] = threadIdx.x;
    asm volatile("bar.sync %0, 64;" ::"r"(1 + threadIdx.x / 64) : "memory");
    y[threadIdx.x] = s[threadIdx.x ^ 127]; // FAULT: data-race
}

//@ requires blockDim.x == 128 && gridDim.x == 1 && len(y) >= 128
__global__ void too_small_a_count(int *y) {
    __shared__ int s[128];
    s[threadIdx.x] = threadIdx.x;
    asm volatile("bar.sync %0, 32;" ::"r"(1 + threadIdx.x / 64) : "memory");
    y[threadIdx.x] = s[threadIdx.x ^ 63]; // FAULT: data-race
}
