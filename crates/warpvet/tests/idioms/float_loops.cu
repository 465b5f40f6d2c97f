// Values that grow, or do not, over many iterations or many threads.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

//@ requires 0 < n && n <= 600 && len(x) >= n && len(total) >= 1
//@ requires forall k in 0..n: fabsf(x[k]) <= 50.0f
__global__ void half_sum(const half *x, half *total, int n)
{
    half sum = 0;
    for (int i = 0; i < n; i++)
        sum += x[i];
    *total = sum;
}
// FAILS IF `50.0f` BECOMES `200.0f`

//@ requires 0 < n && n <= 100000000 && len(x) >= n && len(total) >= 1 && fabsf(total[0]) <= 1e6f
//@ requires blockDim.x == 256 && gridDim.x == (n + 255) / 256
//@ requires forall k in 0..n: fabsf(x[k]) <= 1e14f
__global__ void atomic_sum(const __nv_bfloat16 *x, float *total, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        float v = __bfloat162float(x[i]);
        atomicAdd(total, v * v);
    }
}
// FAILS IF `1e14f` BECOMES `1e19f`

//@ requires 0 < steps && steps <= 1000000 && len(x) >= blockDim.x
//@ requires forall k in 0..blockDim.x: fabsf(x[k]) <= 1e6f
__global__ void moving_average(float *x, int steps)
{
    float mean = 0.0f;
    for (int i = 0; i < steps; i++)
        mean = 0.99f * mean + x[threadIdx.x];
    x[threadIdx.x] = mean;
}
// FAILS IF `0.99f` BECOMES `1.5f`

//@ requires 0 < years && years <= 5000 && len(x) >= blockDim.x
//@ requires forall k in 0..blockDim.x: fabsf(x[k]) <= 1e6f
__global__ void interest(float *x, int years)
{
    float balance = x[threadIdx.x];
    for (int i = 0; i < years; i++)
        balance *= 1.009f;
    x[threadIdx.x] = balance;
}
// FAILS IF `5000` BECOMES `20000`

//@ requires 1 < n && n <= 4096 && len(x) >= n && len(deviation) >= 1
//@ requires forall k in 0..n: fabsf(x[k]) <= 1e4f
__global__ void welford(const float *x, float *deviation, int n)
{
    float mean = 0.0f, squares = 0.0f;
    for (int i = 0; i < n; i++) {
        float delta = x[i] - mean;
        mean += delta / (i + 1);
        squares += delta * (x[i] - mean);
    }
    *deviation = sqrtf(fmaxf(squares, 0.0f) / (n - 1));
}
// FAILS IF `1 < n` BECOMES `0 < n`
// FAILS IF `delta / (i + 1)` BECOMES `delta * (i + 3)`

//@ requires 0 < n && n <= 100000 && blockDim.x == 128 && gridDim.x == (n + 127) / 128
//@ requires len(body) >= n && len(pull) >= n
//@ requires forall k in 0..n: fabsf(body[k].x) <= 1e3f && 0 <= body[k].y && body[k].y <= 1e3f
__global__ void gravity(const float2 *body, float *pull, int n)
{
    __shared__ float2 tile[128];
    int i = blockIdx.x * 128 + threadIdx.x;
    float own = body[min(i, n - 1)].x, sum = 0.0f;
    for (int start = 0; start < n; start += 128) {
        tile[threadIdx.x] = start + threadIdx.x < n ? body[start + threadIdx.x] : make_float2(0, 0);
        __syncthreads();
        for (int j = 0; j < 128; j++) {
            float gap = tile[j].x - own, inverse = rsqrtf(gap * gap + 1e-6f);
            sum += gap * tile[j].y * inverse * inverse * inverse;
        }
        __syncthreads();
    }
    if (i < n)
        pull[i] = sum;
}
// FAILS IF ` + 1e-6f` BECOMES ``

//@ requires blockDim.x == 32 && gridDim.x == 1 && len(c) >= 32 && len(steps) >= 32
//@ requires forall k in 0..32: fabsf(c[k].x) <= 2.0f && fabsf(c[k].y) <= 2.0f
__global__ void mandelbrot(const float2 *c, int *steps) {
    float x = 0, y = 0;
    int step = 0;
    for (; step < 1000 && x * x + y * y <= 4; step++) {
        float next = x * x - y * y + c[threadIdx.x].x;
        y = 2 * x * y + c[threadIdx.x].y;
        x = next;
    }
    steps[threadIdx.x] = step;
}
// FAILS IF `x * x + y * y <= 4` BECOMES `x * x + y * y >= 0`

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(out) >= 1 && fabsf(x) <= 1e3f && fabsf(y) <= 1e3f
__global__ void within_reach(float *out, float x, float y) {
    if (x * x + y * y < 4) *out = expf(x);
}
// FAILS IF `+ y * y` BECOMES `- y * y`
// FAILS IF `< 4` BECOMES `> 4`
