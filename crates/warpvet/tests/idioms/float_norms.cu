// Normalisations, whose divisor is kept from zero and grows with the data.

#include <cuda_fp16.h>

__device__ float warp_sum(float v)
{
    for (int d = 16; d > 0; d /= 2)
        v += __shfl_xor_sync(~0u, v, d);
    return v;
}

//@ requires 0 < cols && cols <= 16384 && blockDim.x == 32 && gridDim.x <= 65535
//@ requires len(x) >= gridDim.x * cols && len(y) >= gridDim.x * cols
//@ requires len(gain) >= cols && len(bias) >= cols && 1e-12f <= eps && eps <= 1.0f
//@ requires forall k in 0..gridDim.x * cols: fabsf(x[k]) <= 1e12f
//@ requires forall k in 0..cols: fabsf(gain[k]) <= 100.0f && fabsf(bias[k]) <= 100.0f
__global__ void layer_norm(const float *x, const float *gain, const float *bias, float *y, int cols,
                           float eps)
{
    x += blockIdx.x * cols;
    float sum = 0.0f, squares = 0.0f;
    for (int c = threadIdx.x; c < cols; c += 32)
        sum += x[c];
    float mean = warp_sum(sum) / cols;
    for (int c = threadIdx.x; c < cols; c += 32)
        squares += (x[c] - mean) * (x[c] - mean);
    float scale = rsqrtf(warp_sum(squares) / cols + eps);
    for (int c = threadIdx.x; c < cols; c += 32)
        y[blockIdx.x * cols + c] = (x[c] - mean) * scale * gain[c] + bias[c];
}
// FAILS IF `1e-12f <= eps` BECOMES `0.0f <= eps`
// FAILS IF `(x[c] - mean) * (x[c] - mean)` BECOMES `x[c] * x[c] - mean * mean`
// FAILS IF `1e12f` BECOMES `1e20f`

//@ requires 0 < cols && cols <= 8192 && blockDim.x == 32 && gridDim.x <= 65535
//@ requires len(x) >= gridDim.x * cols && len(y) >= gridDim.x * cols
//@ requires forall k in 0..gridDim.x * cols: fabsf(x[k]) <= 60000.0f
__global__ void rms_norm(const half *x, half *y, int cols)
{
    int base = blockIdx.x * cols;
    float squares = 0.0f;
    for (int c = threadIdx.x; c < cols; c += 32) {
        float v = __half2float(x[base + c]);
        squares += v * v;
    }
    float scale = rsqrtf(warp_sum(squares) / cols + 1e-6f);
    for (int c = threadIdx.x; c < cols; c += 32)
        y[base + c] = __float2half(__half2float(x[base + c]) * scale);
}
// FAILS IF ` + 1e-6f` BECOMES ``
// FAILS IF `squares += v * v` BECOMES `squares += __half2float(__float2half(v * v))`
// FAILS IF `squares += v * v` BECOMES `squares = v * v`

//@ requires 0 < n && n <= 100000 && 0 < dim && dim <= 4096
//@ requires blockDim.x == 128 && gridDim.x == (n + 127) / 128
//@ requires len(a) >= n * dim && len(b) >= n * dim && len(angle) >= n
//@ requires forall k in 0..n * dim: fabsf(a[k]) <= 1e6f && fabsf(b[k]) <= 1e6f
__global__ void cosine_similarity(const float *a, const float *b, float *angle, int n, int dim)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    float ab = 0.0f, aa = 0.0f, bb = 0.0f;
    for (int d = 0; d < dim; d++) {
        float u = a[i * dim + d], v = b[i * dim + d];
        ab += u * v;
        aa += u * u;
        bb += v * v;
    }
    float cosine = ab / fmaxf(sqrtf(aa) * sqrtf(bb), 1e-8f);
    angle[i] = acosf(fminf(fmaxf(cosine, -1.0f), 1.0f));
}
// FAILS IF `1e-8f` BECOMES `0.0f`
// FAILS IF `fminf(fmaxf(cosine, -1.0f), 1.0f)` BECOMES `cosine`

//@ requires blockDim.x == 64 && len(v) >= 64
//@ requires forall k in 0..4 * blockDim.x: fabsf(((const float *)v)[k]) <= 1e18f
__global__ void unit_vectors(float4 *v)
{
    float4 p = v[threadIdx.x];
    float length = sqrtf(p.x * p.x + p.y * p.y + p.z * p.z);
    if (length > 0.0f)
        v[threadIdx.x] = make_float4(p.x / length, p.y / length, p.z / length, length);
}
// FAILS IF `length > 0.0f` BECOMES `p.x != 0.0f`
// FAILS IF `1e18f` BECOMES `1e20f`

//@ requires len(a) >= blockDim.x && len(b) >= blockDim.x && len(share) >= blockDim.x
//@ requires forall k in 0..blockDim.x: 0.0f <= a[k] && a[k] <= 1e30f && 0.0f <= b[k] && b[k] <= 1e30f
__global__ void shares(const float *a, const float *b, unsigned char *share)
{
    int i = threadIdx.x;
    float total = a[i] + b[i];
    share[i] = total > 0.0f ? (unsigned char)(a[i] / total * 255.0f) : 0;
}
// FAILS IF `0.0f <= b[k]` BECOMES `-1.0f <= b[k]`
// FAILS IF `255.0f` BECOMES `256.0f`

//@ requires 0 < n && n <= 8192 && blockDim.x == 32 && len(x) >= n && len(q) >= n
//@ requires forall k in 0..n: fabsf(x[k]) <= 1e4f
__global__ void quantize(const float *x, signed char *q, int n)
{
    float top = 0.0f;
    for (int c = threadIdx.x; c < n; c += 32)
        top = fmaxf(top, fabsf(x[c]));
    for (int d = 16; d > 0; d /= 2)
        top = fmaxf(top, __shfl_xor_sync(~0u, top, d));
    for (int c = threadIdx.x; c < n; c += 32)
        q[c] = (signed char)rintf(x[c] * 127.0f / fmaxf(top, 1e-8f));
}
// FAILS IF `127.0f` BECOMES `128.0f`
// FAILS IF `fabsf(x[c])` BECOMES `x[c]`

//@ requires 0 < n && n <= 4096 && len(x) >= n && len(y) >= n
//@ requires forall k in 0..n: fabsf(x[k]) <= 1e4f
__global__ void stretch(const float *x, unsigned char *y, int n)
{
    float lo = x[0], hi = x[0];
    for (int c = 1; c < n; c++) {
        lo = fminf(lo, x[c]);
        hi = fmaxf(hi, x[c]);
    }
    float range = hi - lo;
    for (int c = 0; c < n; c++)
        y[c] = range > 1e-6f ? (unsigned char)((x[c] - lo) / range * 255.0f) : 0;
}
// FAILS IF `range > 1e-6f` BECOMES `true`
// FAILS IF `fmaxf(hi, x[c])` BECOMES `x[c]`

//@ requires len(x) >= blockDim.x && len(counts) >= bins && 0 < bins && bins <= 4096
//@ requires -1e6f <= lo && lo < hi && hi <= 1e6f && hi - lo >= 1e-3f
__global__ void histogram_between(const float *x, unsigned *counts, float lo, float hi, int bins)
{
    float v = x[threadIdx.x];
    if (v < lo || v > hi)
        return;
    int bin = (int)((v - lo) / (hi - lo) * bins);
    atomicAdd(&counts[min(bin, bins - 1)], 1u);
}
// FAILS IF `min(bin, bins - 1)` BECOMES `bin`
// FAILS IF ` || v > hi` BECOMES ``
