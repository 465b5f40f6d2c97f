#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_reduce.cuh>
#include <cuda/atomic>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

#include "check.h"

namespace cg = cooperative_groups;

// run block=32
__global__ void warp_operations() {
  int lane = threadIdx.x, same;
  CHECK(__shfl_sync(~0, lane, 3, 8) == (lane & 24) + 3 && __shfl_xor_sync(~0, lane, 1) == (lane ^ 1));
  CHECK(__shfl_up_sync(~0, lane, 1) == max(lane - 1, 0) && __ballot_sync(~0, lane < 4) == 15);
  CHECK(__any_sync(~0, lane == 9) && !__all_sync(~0, lane) && __reduce_add_sync(~0, lane) == 496);
  CHECK(__match_any_sync(~0, lane / 16) >> lane & 1 && __match_all_sync(~0, 1, &same) == ~0u && same);
  CHECK(__reduce_max_sync(~0, lane - 40) == -9 && __reduce_max_sync(~0, 1u - lane) == ~0u);
}

// run block=64
__global__ void counting_barriers() {
  CHECK(__syncthreads_count(threadIdx.x < 5) == 5 && __syncthreads_or(threadIdx.x == 63));
  CHECK(!__syncthreads_and(threadIdx.x));
}

// run block=64
// names block=x grid=
__global__ void block_reduce() {
  using Reduce = cub::BlockReduce<int, 64>;
  __shared__ Reduce::TempStorage scratch;
  int sum = Reduce(scratch).Sum(1);
  CHECK(threadIdx.x != 0 || sum == 64);
}

// run block=64
// names block=x grid=x
// lacks unknown
// lacks named_barrier
__global__ void groups(int *p) {
  cg::thread_block block = cg::this_thread_block();
  auto tile = cg::tiled_partition<16>(block);
  p[cg::this_grid().thread_rank()] = cg::reduce(tile, (int)tile.thread_rank(), cg::plus<int>());
  block.sync();
  CHECK(p[63 - block.thread_rank()] == 120);
}

__device__ void meet(cg::thread_group group) { group.sync(); }

// run block=64
__global__ void any_group() { meet(cg::tiled_partition(cg::this_thread_block(), 4)); }

// names block=xyz grid=
__global__ void group_axes(int *p) { *p = cg::this_thread_block().thread_index().y; }

// has grid_barrier checks(barrier-divergence)
__global__ void grid_barrier() { cg::this_grid().sync(); }

// has object @h global element(f16, 4)
// has param scale bf16
__global__ void halves(half2 *h, __nv_bfloat16 scale, int n) {
  *h = __floats2half2_rn(n, 0.5f);
  CHECK(__half2float(__hadd2(*h, *h).x) == 80 && float(h->y * half(3.0f)) == 1.5f);
  CHECK(float(__float2bfloat16(n) * __float2bfloat16(2)) == 80);
}

// has atomic(add, block release)
// lacks seq_cst
__global__ void scoped_atomic(int *p) {
  cuda::atomic_ref<int, cuda::thread_scope_block>(*p).fetch_add(1, cuda::memory_order_release);
}

// has async_copy(16)
__global__ void pipeline(int4 *p) {
  __shared__ int4 cell;
  __pipeline_memcpy_async(&cell, p, 16);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  CHECK(cell.w == 0);
}

// run block=32
// expect out-of-bounds
__global__ void matrix_fragments(half *a, float *c) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0.0f);
  load_matrix_sync(left, a, 16);
  load_matrix_sync(right, a, 16);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(c, sum, 72, mem_row_major);
}
