// Blocks of a cluster, and each other's shared memory.
#include <cooperative_groups.h>

namespace cg = cooperative_groups;

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(y) >= 32 * gridDim.x
__cluster_dims__(2, 1, 1) __global__ void neighbour(int *y) {
    __shared__ int s[32];
    cg::cluster_group cluster = cg::this_cluster();
    s[threadIdx.x] = blockIdx.x + 1;
    cluster.sync(); // filled
    int *theirs = cluster.map_shared_rank(s, cluster.block_rank() ^ 1);
    y[blockIdx.x * 32 + threadIdx.x] = theirs[31 - threadIdx.x];
    cluster.sync(); // read
}
// FAILS IF `cluster.sync(); // filled` BECOMES `__syncthreads();`
// FAILS IF `cluster.sync(); // read` BECOMES `__syncthreads();`
// FAILS IF `block_rank() ^ 1` BECOMES `block_rank() + 1`
// FAILS IF `31 - threadIdx.x` BECOMES `32 - threadIdx.x`
// FAILS IF `s[threadIdx.x] =` BECOMES `if (cluster.block_rank() == 0) s[threadIdx.x] =`
// FAILS IF `cluster.sync(); // read` BECOMES `s[threadIdx.x] = 0; cluster.sync();`

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(keys) >= 32 * gridDim.x && len(bins) == 128
__cluster_dims__(4, 1, 1) __global__ void histogram(const unsigned *keys, int *bins) {
    __shared__ int s[32];
    cg::cluster_group cluster = cg::this_cluster();
    s[threadIdx.x] = 0;
    cluster.sync();
    unsigned bin = keys[blockIdx.x * 32 + threadIdx.x] % 128;
    atomicAdd(cluster.map_shared_rank(s, bin / 32) + bin % 32, 1);
    cluster.sync();
    atomicAdd(bins + cluster.block_rank() * 32 + threadIdx.x, s[threadIdx.x]);
}
// FAILS IF `atomicAdd(cluster.map_shared_rank(s, bin / 32) + bin % 32, 1)` BECOMES `cluster.map_shared_rank(s, bin / 32)[threadIdx.x] += 1`

//@ requires blockDim.x == 32 && gridDim.x <= 1000 && len(x) >= 32 * gridDim.x && len(y) >= 32 * gridDim.x
__cluster_dims__(2, 1, 1) __global__ void split_barrier(int *x, int *y, int steps) {
    cg::cluster_group cluster = cg::this_cluster();
    for (int step = 0; step < steps; step++) {
        x[blockIdx.x * 32 + threadIdx.x] = step + 1;
        cluster.barrier_arrive();
        cluster.barrier_wait();
        y[blockIdx.x * 32 + threadIdx.x] = x[(blockIdx.x ^ 1) * 32 + threadIdx.x];
        cluster.sync();
    }
}
// FAILS IF `(blockIdx.x ^ 1)` BECOMES `(blockIdx.x + 2) % gridDim.x`
// FAILS IF `cluster.barrier_arrive();` BECOMES `cluster.barrier_arrive(); x[blockIdx.x * 32 + threadIdx.x] = 0;`
