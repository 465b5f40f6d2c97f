// Activations, guards and conversions.

#include <cassert>
#include <cuda_fp16.h>

//@ requires len(x) >= blockDim.x && forall k in 0..blockDim.x: fabsf(x[k]) <= 1e12f
__global__ void gelu(float *x)
{
    float v = x[threadIdx.x], inner = 0.7978845608f * (v + 0.044715f * v * v * v);
    x[threadIdx.x] = 0.5f * v * (1.0f + tanhf(inner));
}
// FAILS IF `tanhf(inner)` BECOMES `(expf(2 * inner) - 1) / (expf(2 * inner) + 1)`
// FAILS IF `1e12f` BECOMES `1e14f`

//@ requires len(x) >= blockDim.x && forall k in 0..blockDim.x: isfinite(x[k])
__global__ void silu(float *x)
{
    float v = x[threadIdx.x];
    x[threadIdx.x] = v / (1.0f + expf(-v));
}
// FAILS IF `v / (1.0f + expf(-v))` BECOMES `v * expf(v) / (1.0f + expf(v))`
// FAILS IF `1.0f +` BECOMES `1.0f -`

//@ requires len(x) >= blockDim.x && forall k in 0..blockDim.x: fabs(x[k]) <= 1e300
__global__ void softplus(double *x)
{
    double v = x[threadIdx.x];
    x[threadIdx.x] = v > 20.0 ? v : log1p(exp(v));
}
// FAILS IF `20.0` BECOMES `800.0`

//@ requires len(x) >= blockDim.x && len(y) >= blockDim.x
//@ requires forall k in 0..blockDim.x: fabsf(x[k]) <= 1e10f && fabsf(y[k]) <= 1e10f
__global__ void guarded_quotient(float *x, const float *y)
{
    float divisor = y[threadIdx.x] - 0.25f;
    if (fabsf(divisor) > 1e-20f)
        x[threadIdx.x] /= divisor;
}
// FAILS IF `fabsf(divisor) > 1e-20f` BECOMES `y[threadIdx.x] != 0.0f`

//@ requires len(x) >= blockDim.x && forall k in 0..blockDim.x: fabsf(x[k]) <= 1e10f
__global__ void sinc(float *x)
{
    float v = x[threadIdx.x];
    x[threadIdx.x] = v != 0.0f ? sinf(v) / v : 1.0f;
}
// FAILS IF `sinf` BECOMES `cosf`

//@ requires len(x) >= blockDim.x && len(table) >= 64
//@ requires forall k in 0..blockDim.x: fabsf(x[k]) <= 1e30f
__global__ void periodic_lookup(float *x, const float *table)
{
    float v = x[threadIdx.x];
    x[threadIdx.x] = table[(int)((v - floorf(v)) * 63.0f)];
}
// FAILS IF `floorf` BECOMES `truncf`

//@ requires len(x) >= blockDim.x && len(counts) >= bins && 0 < bins && bins <= 4096
//@ requires forall k in 0..blockDim.x: 0.0f <= x[k] && x[k] < 1.0f
__global__ void histogram(const float *x, unsigned *counts, int bins)
{
    atomicAdd(&counts[(int)(x[threadIdx.x] * bins)], 1u);
}
// FAILS IF `x[k] < 1.0f` BECOMES `x[k] <= 1.0f`

//@ requires len(sum) >= blockDim.x && len(count) >= blockDim.x
//@ requires forall k in 0..blockDim.x: 0 <= count[k] && fabsf(sum[k]) <= 1e30f
__global__ void means(float *sum, const int *count)
{
    if (count[threadIdx.x] > 0)
        sum[threadIdx.x] /= count[threadIdx.x];
}
// FAILS IF `] > 0)` BECOMES `] >= 0)`

//@ requires len(p) >= blockDim.x && forall k in 0..blockDim.x: 0.0f <= p[k] && p[k] <= 1.0f
__global__ void entropy(float *p)
{
    float q = fminf(fmaxf(p[threadIdx.x], 1e-7f), 1.0f - 1e-7f);
    p[threadIdx.x] = -q * logf(q) - (1.0f - q) * logf(1.0f - q);
}
// FAILS IF `1.0f - 1e-7f` BECOMES `1.0f - 1e-8f`

//@ requires len(g) >= blockDim.x && len(v) >= blockDim.x && 1 <= step && 0.0f <= beta && beta <= 0.9999f
//@ requires forall k in 0..blockDim.x: fabsf(g[k]) <= 1e4f && 0.0f <= v[k] && v[k] <= 1e8f
__global__ void adam(float *g, float *v, float beta, int step)
{
    int i = threadIdx.x;
    v[i] = beta * v[i] + (1 - beta) * g[i] * g[i];
    g[i] /= sqrtf(v[i] / (1 - powf(beta, step))) + 1e-8f;
}
// FAILS IF `1 <= step` BECOMES `0 <= step`
// FAILS IF `(1 - beta) * g[i]` BECOMES `(0.5f - beta) * g[i]`

//@ requires 0 < width && width <= 4096 && len(in) >= width && len(out) >= blockDim.x
__global__ void resize(const unsigned char *in, unsigned char *out, int width)
{
    float p = fmaxf((threadIdx.x + 0.5f) * width / blockDim.x - 0.5f, 0.0f), share = p - (int)p;
    int left = min((int)p, width - 1);
    float a = in[left], b = in[min(left + 1, width - 1)];
    out[threadIdx.x] = (unsigned char)(a + share * (b - a) + 0.5f);
}
// FAILS IF `(b - a) + 0.5f` BECOMES `(b - a) + 1.0f`

//@ requires len(x) >= blockDim.x && len(y) >= blockDim.x && may_be_nonfinite(x)
__global__ void saturating_cast(const float *x, int *y)
{
    float v = isnan(x[threadIdx.x]) ? 0.0f : x[threadIdx.x];
    y[threadIdx.x] = v > 1e9f ? 1000000000 : v < -1e9f ? -1000000000 : (int)v;
}
// FAILS IF `isnan` BECOMES `isinf`

//@ requires len(x) >= blockDim.x && 1e-3f <= scale && scale <= 1e3f
__global__ void scale_halves(half2 *x, float scale)
{
    float2 v = __half22float2(x[threadIdx.x]);
    v.x = fminf(fmaxf(v.x * scale, -65504.0f), 65504.0f);
    v.y = fminf(fmaxf(v.y * scale, -65504.0f), 65504.0f);
    x[threadIdx.x] = __hmul2(__float22half2_rn(v), __float2half2_rn(0.5f));
}
// FAILS IF `v.y * scale, -65504.0f` BECOMES `v.y * scale, -65536.0f`

//@ requires len(x) >= blockDim.x && forall k in 0..blockDim.x: fabsf(x[k]) <= 3.0f
__global__ void asserted(float *x)
{
    float square = x[threadIdx.x] * x[threadIdx.x];
    assert(square >= 0.0f && square < 10.0f);
    float next = square + 1.0f;
    //@ assert next > 0.5f
    x[threadIdx.x] = next;
}
// FAILS IF `< 10.0f` BECOMES `< 9.0f`
// FAILS IF `> 0.5f` BECOMES `> 1.0f`

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(x) >= 32 && 0.1f <= s && s <= 10.0f
//@ requires forall k in 0..32: fabsf(x[k]) <= 1e3f
__global__ void gaussian(float *x, float s) {
    float d = x[threadIdx.x];
    x[threadIdx.x] = expf(-d * d) + expf(-0.5f * d * d) + expf(-d / s * (d / s));
}
// FAILS IF `-d * d` BECOMES `-d * -d`
// FAILS IF `-0.5f * d` BECOMES `-0.5f * s`
// FAILS IF `-d / s` BECOMES `-d / -s`

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(x) >= 64 && len(y) >= 32
__global__ void gradient_size(const unsigned char *x, float *y) {
    int across = x[threadIdx.x] - x[threadIdx.x + 1], down = x[threadIdx.x] - x[threadIdx.x + 32];
    y[threadIdx.x] = sqrtf(across * across + down * down);
}
// FAILS IF `across * across` BECOMES `3 * across * down`

template <int N> __device__ float scaled() { return N * 1e38f; }
//@ requires blockDim.x == 1 && gridDim.x == 1 && len(y) >= 4 && 0 <= n && n < 2
__global__ void folded_constants(float *y, int n) {
    constexpr float lowest = -INFINITY, big = 1e19f;
    float table[2] = {NAN, big * 2};
    y[0] = n ? lowest : HUGE_VALF;
    y[1] = table[n];
    y[2] = scaled<3>();
    y[3] = n < 2 ? big * big : y[0];
    if (n == 2) y[3] = big * 1e20f;
}
// FAILS IF `big * 2` BECOMES `big * 1e20f`
// FAILS IF `scaled<3>()` BECOMES `scaled<4>()`
// FAILS IF `scaled<3>()` BECOMES `-1e300`
// FAILS IF `scaled<3>()` BECOMES `lowest - lowest`
// FAILS IF `n == 2` BECOMES `n == 1`
