// Softmax and log-sum-exp: the greatest element is subtracted, and so the sum is at least 1.

#include <cfloat>

//@ requires 0 < rows && rows <= 4096 && 0 < cols && cols <= 4096
//@ requires len(x) >= rows * cols && len(y) >= rows * cols
//@ requires blockDim.x == 64 && gridDim.x == (rows + 63) / 64
//@ requires forall k in 0..rows * cols: fabsf(x[k]) <= 1e30f
__global__ void softmax_by_thread(const float *x, float *y, int rows, int cols)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    const float *in = x + row * cols;
    float *out = y + row * cols;
    float top = -INFINITY;
    for (int c = 0; c < cols; c++)
        if (in[c] > top)
            top = in[c];
    float sum = 0.0f;
    for (int c = 0; c < cols; c++) {
        out[c] = expf(in[c] - top);
        sum += out[c];
    }
    for (int c = 0; c < cols; c++)
        out[c] /= sum;
}
// FAILS IF `in[c] - top` BECOMES `in[c]`
// FAILS IF `-INFINITY` BECOMES `0.0f`
// FAILS IF `in[c] > top` BECOMES `in[c] > top && c != 1`
// FAILS IF `sum += out[c]` BECOMES `sum += c == 0 ? 0.0f : out[c]`
// FAILS IF `sum += out[c]` BECOMES `sum += c == 1 ? 0.0f : out[c]`
// FAILS IF `1e30f` BECOMES `3e38f`

//@ requires 0 < cols && cols <= 50000 && blockDim.x == 128 && gridDim.x <= 4096
//@ requires len(x) >= gridDim.x * cols && len(y) >= gridDim.x * cols
//@ requires forall k in 0..gridDim.x * cols: -1e4f <= x[k] && x[k] <= 1e4f
__global__ void softmax_by_tree(const float *x, float *y, int cols)
{
    __shared__ float part[128];
    int t = threadIdx.x, base = blockIdx.x * cols;
    float top = -FLT_MAX;
    for (int c = t; c < cols; c += blockDim.x)
        top = fmaxf(top, x[base + c]);
    part[t] = top;
    __syncthreads();
    for (int s = blockDim.x / 2; s > 0; s >>= 1) {
        if (t < s)
            part[t] = fmaxf(part[t], part[t + s]);
        __syncthreads();
    }
    top = part[0];
    __syncthreads();
    float sum = 0.0f;
    for (int c = t; c < cols; c += blockDim.x)
        sum += __expf(x[base + c] - top);
    part[t] = sum;
    __syncthreads();
    for (int s = 64; s > 0; s >>= 1) {
        if (t < s)
            part[t] += part[t + s];
        __syncthreads();
    }
    float scale = 1.0f / part[0];
    for (int c = t; c < cols; c += blockDim.x)
        y[base + c] = __expf(x[base + c] - top) * scale;
}
// FAILS IF `top = part[0]` BECOMES `top = part[1]`
// FAILS IF `s = blockDim.x / 2; s > 0` BECOMES `s = blockDim.x / 2; s > 1`
// FAILS IF `s = 64; s > 0` BECOMES `s = 64; s > 1`

//@ requires 0 < cols && cols <= 50000 && blockDim.x == 256 && gridDim.x <= 4096
//@ requires len(x) >= gridDim.x * cols && len(out) >= gridDim.x
//@ requires forall k in 0..gridDim.x * cols: fabsf(x[k]) <= 1e6f
__global__ void log_sum_exp(const float *x, float *out, int cols)
{
    __shared__ float tops[8], sums[8];
    int lane = threadIdx.x % 32, warp = threadIdx.x / 32, base = blockIdx.x * cols;
    float top = -INFINITY;
    for (int c = threadIdx.x; c < cols; c += 256)
        top = fmaxf(top, x[base + c]);
    for (int d = 16; d > 0; d /= 2)
        top = fmaxf(top, __shfl_down_sync(~0u, top, d));
    if (lane == 0)
        tops[warp] = top;
    __syncthreads();
    top = tops[0];
    for (int w = 1; w < 8; w++)
        top = fmaxf(top, tops[w]);
    float sum = 0.0f;
    for (int c = threadIdx.x; c < cols; c += 256)
        sum += expf(x[base + c] - top);
    for (int d = 16; d > 0; d /= 2)
        sum += __shfl_xor_sync(~0u, sum, d);
    if (lane == 0)
        sums[warp] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int w = 1; w < 8; w++)
            sum += sums[w];
        out[blockIdx.x] = top + logf(sum);
    }
}
// FAILS IF `x[base + c] - top` BECOMES `x[base + c]`
// FAILS IF `top, d));` BECOMES `top, d & 30));`

//@ requires 0 < rows && rows <= 4096 && 0 < cols && cols <= 4096
//@ requires len(x) >= rows * cols && len(y) >= rows * cols
//@ requires blockDim.x == 64 && gridDim.x == (rows + 63) / 64
//@ requires forall k in 0..rows * cols: fabsf(x[k]) <= 1e4f
__global__ void online_softmax(const float *x, float *y, int rows, int cols)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    float top = -INFINITY, sum = 0.0f;
    for (int c = 0; c < cols; c++) {
        float v = x[row * cols + c], next = fmaxf(top, v);
        sum = sum * expf(top - next) + expf(v - next);
        top = next;
    }
    for (int c = 0; c < cols; c++)
        y[row * cols + c] = expf(x[row * cols + c] - top) / sum;
}
// FAILS IF `top = -INFINITY` BECOMES `top = 0.0f`
// FAILS IF `expf(top - next)` BECOMES `expf(next - top)`
// FAILS IF `+ expf(v - next)` BECOMES `+ expf(v - next - 200.0f)`

//@ requires 0 < n && n <= 4096 && blockDim.x == 32 && gridDim.x == 1 && len(x) >= n && len(y) >= n
//@ requires forall k in 0..n: fabsf(x[k]) <= 1e4f
__global__ void online_softmax_by_warp(const float *x, float *y, int n)
{
    float top = -1e30f, sum = 0.0f;
    for (int c = threadIdx.x; c < n; c += 32) {
        if (x[c] > top) {
            sum = sum * expf(top - x[c]) + 1.0f;
            top = x[c];
        } else {
            sum += expf(x[c] - top);
        }
    }
    for (int d = 16; d > 0; d /= 2) {
        float other = __shfl_xor_sync(~0u, top, d), next = fmaxf(top, other);
        sum = sum * expf(top - next) + __shfl_xor_sync(~0u, sum, d) * expf(other - next);
        top = next;
    }
    for (int c = threadIdx.x; c < n; c += 32)
        y[c] = expf(x[c] - top) / sum;
}
// FAILS IF `-1e30f` BECOMES `-INFINITY`
// FAILS IF `expf(other - next)` BECOMES `0.0f`

//@ requires 0 < cols && cols <= 1024 && blockDim.x == 32 && gridDim.x <= 65535
//@ requires len(x) >= gridDim.x * cols && len(y) >= gridDim.x * cols && len(keep) >= gridDim.x
//@ requires forall k in 0..gridDim.x * cols: fabsf(x[k]) <= 1e4f
//@ requires forall k in 0..gridDim.x: 1 <= keep[k] && keep[k] <= cols
__global__ void masked_softmax(const float *x, const int *keep, float *y, int cols)
{
    int base = blockIdx.x * cols, n = keep[blockIdx.x];
    float top = -INFINITY, sum = 0.0f;
    for (int c = threadIdx.x; c < cols; c += 32)
        top = fmaxf(top, c < n ? x[base + c] * 0.125f : -INFINITY);
    for (int d = 16; d > 0; d /= 2)
        top = fmaxf(top, __shfl_xor_sync(~0u, top, d));
    for (int c = threadIdx.x; c < cols; c += 32)
        sum += expf((c < n ? x[base + c] * 0.125f : -INFINITY) - top);
    for (int d = 16; d > 0; d /= 2)
        sum += __shfl_xor_sync(~0u, sum, d);
    for (int c = threadIdx.x; c < cols; c += 32)
        y[base + c] = c < n ? expf(x[base + c] * 0.125f - top) / sum : 0.0f;
}
// FAILS IF `1 <= keep` BECOMES `0 <= keep`

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(x) >= 128
//@ requires forall k in 0..128: fabsf(x[k]) <= 1e4f
__global__ void softmax_in_registers(float *x)
{
    float v[4], top = -INFINITY, sum = 0.0f;
    for (int j = 0; j < 4; j++) {
        v[j] = x[threadIdx.x + 32 * j];
        top = fmaxf(top, v[j]);
    }
    for (int d = 16; d > 0; d /= 2)
        top = fmaxf(top, __shfl_xor_sync(~0u, top, d));
    for (int j = 0; j < 4; j++) {
        v[j] = exp2f((v[j] - top) * 1.4427f);
        sum += v[j];
    }
    for (int d = 16; d > 0; d /= 2)
        sum += __shfl_xor_sync(~0u, sum, d);
    for (int j = 0; j < 4; j++)
        x[threadIdx.x + 32 * j] = v[j] / sum;
}
// FAILS IF `1.4427f` BECOMES `-1.4427f`

//@ requires len(a) >= blockDim.x && len(b) >= blockDim.x
//@ requires forall k in 0..blockDim.x: fabsf(a[k]) <= 1e6f && fabsf(b[k]) <= 1e6f
__global__ void log_add_exp(float *a, const float *b)
{
    int i = threadIdx.x;
    float top = fmaxf(a[i], b[i]);
    a[i] = top + logf(expf(a[i] - top) + expf(b[i] - top));
}
// FAILS IF `fmaxf` BECOMES `fminf`
// FAILS IF ` + expf(b[i] - top)` BECOMES ``

//@ requires 0 < n && n <= 4096 && blockDim.x == 32 && gridDim.x == 1 && len(x) >= n && len(y) >= n
//@ requires forall k in 0..n: fabsf(x[k]) <= 1e4f
__global__ void softmax_through_memory(const float *x, float *y, int n)
{
    float top = x[0];
    for (int c = 1; c < n; c++)
        top = fmaxf(top, x[c]);
    for (int c = threadIdx.x; c < n; c += 32)
        y[c] = expf(x[c] - top);
    float sum = 0.0f;
    for (int i = threadIdx.x; i < n; i += 32)
        sum += y[i];
    for (int d = 16; d > 0; d /= 2)
        sum += __shfl_xor_sync(~0u, sum, d);
    for (int c = threadIdx.x; c < n; c += 32)
        y[c] /= sum;
}
// FAILS IF `i < n` BECOMES `i < n - 1`
// FAILS IF `c = 1` BECOMES `c = 2`

//@ requires 0 < n && n <= 4096 && blockDim.x == 1 && gridDim.x == 1
//@ requires len(score) >= n && len(value) >= n && len(out) >= 1
//@ requires forall k in 0..n: fabsf(score[k]) <= 1e4f && fabsf(value[k]) <= 1e4f
__global__ void attention_by_tiles(const float *score, const float *value, float *out, int n) {
    float top = -INFINITY, sum = 0, mix = 0;
    for (int tile = 0; tile < n; tile += 32)
        for (int j = 0; j < min(32, n - tile); j++) {
            float s = score[tile + j], next = fmaxf(top, s), old = expf(top - next), p = expf(s - next);
            sum = sum * old + p;
            mix = mix * old + p * value[tile + j];
            top = next;
        }
    *out = mix / sum;
}
// FAILS IF `top = -INFINITY` BECOMES `top = 0`
// FAILS IF `j = 0` BECOMES `j = 1`
