// Reductions by CUB and cooperative groups are followed like any others.

#include <cfloat>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/block/block_reduce.cuh>
namespace cg = cooperative_groups;
using Reduce = cub::BlockReduce<float, 128>;

//@ requires 0 < cols && cols <= 8192 && blockDim.x == 128 && gridDim.x <= 65535
//@ requires len(x) >= gridDim.x * cols && len(y) >= gridDim.x * cols
//@ requires forall k in 0..gridDim.x * cols: fabsf(x[k]) <= 1e4f
__global__ void softmax_by_cub(const float *x, float *y, int cols)
{
    __shared__ Reduce::TempStorage storage;
    __shared__ float greatest, scale;
    int base = blockIdx.x * cols;
    float top = -FLT_MAX, sum = 0.0f;
    for (int c = threadIdx.x; c < cols; c += 128)
        top = fmaxf(top, x[base + c]);
    top = Reduce(storage).Reduce(top, cuda::maximum<>{});
    if (threadIdx.x == 0)
        greatest = top;
    __syncthreads();
    for (int c = threadIdx.x; c < cols; c += 128)
        sum += expf(x[base + c] - greatest);
    sum = Reduce(storage).Sum(sum);
    if (threadIdx.x == 0)
        scale = 1.0f / sum;
    __syncthreads();
    for (int c = threadIdx.x; c < cols; c += 128)
        y[base + c] = expf(x[base + c] - greatest) * scale;
}

//@ requires 0 < cols && cols <= 8192 && blockDim.x == 128 && gridDim.x <= 65535
//@ requires len(x) >= gridDim.x * cols && len(q) >= gridDim.x * cols
//@ requires forall k in 0..gridDim.x * cols: fabsf(x[k]) <= 1e4f
__global__ void quantize_by_cub(const float *x, signed char *q, int cols)
{
    __shared__ Reduce::TempStorage storage;
    __shared__ float shared_step;
    int base = blockIdx.x * cols;
    float top = 0.0f;
    for (int c = threadIdx.x; c < cols; c += 128)
        top = fmaxf(top, fabsf(x[base + c]));
    top = Reduce(storage).Reduce(top, [](float a, float b) { return fmaxf(a, b); });
    if (threadIdx.x == 0)
        shared_step = top / 127.0f;
    __syncthreads();
    float step = shared_step;
    for (int c = threadIdx.x; c < cols; c += 128)
        q[base + c] = step > 1e-20f ? (signed char)roundf(x[base + c] / step) : 0;
}
// FAILS IF `threadIdx.x == 0` BECOMES `threadIdx.x == 32`

//@ requires 0 < cols && cols <= 4096 && blockDim.x == 32 && gridDim.x <= 65535
//@ requires len(x) >= gridDim.x * cols && len(loss) >= gridDim.x && len(label) >= gridDim.x
//@ requires forall k in 0..gridDim.x * cols: fabsf(x[k]) <= 1e4f
//@ requires forall k in 0..gridDim.x: 0 <= label[k] && label[k] < cols
__global__ void cross_entropy(const float *x, const int *label, float *loss, int cols)
{
    auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    x += blockIdx.x * cols;
    float top = -INFINITY, sum = 0.0f, own = x[label[blockIdx.x]];
    for (int c = warp.thread_rank(); c < cols; c += 32)
        top = fmaxf(top, x[c]);
    top = cg::reduce(warp, top, cg::greater<float>());
    for (int c = warp.thread_rank(); c < cols; c += 32)
        sum += __expf(x[c] - top);
    sum = cg::reduce(warp, sum, cg::plus<float>());
    if (warp.thread_rank() == 0)
        loss[blockIdx.x] = top + __logf(sum) - own;
}
// FAILS IF `top + __logf(sum) - own` BECOMES `-logf(expf(own - top) / sum)`
