// Typical, correct CUDA workloads. usage: workloads NAME [scale=1] [iters=5]
// Each checks its own result and prints the median steady-state time of one iteration (CUDA
// events). scale 0 = small (for racecheck), 1 = fills an H100.
// RUN: | saxpy 0 2 | clean
// RUN: | matmul 0 2 | clean
// RUN: | stencil 0 2 | clean
// RUN: | reduce 0 2 | clean
// RUN: | softmax 0 2 | clean
// RUN: | layernorm 0 2 | clean
// RUN: | histogram 0 2 | clean
// RUN: | spmv 0 2 | clean
// RUN: | nbody 0 2 | clean
// RUN: | transpose 0 2 | clean
// RUN: | launches 0 2 | clean
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_runtime.h>
#include <vector>
#define CK(x)                                                                                      \
    do {                                                                                           \
        cudaError_t e_ = (x);                                                                      \
        if (e_) {                                                                                  \
            printf("CUDA error %s at line %d\n", cudaGetErrorName(e_), __LINE__);                  \
            exit(2);                                                                               \
        }                                                                                          \
    } while (0)
using std::vector;
static int big = 1, iters = 5;
static unsigned long long seed = 88172645463325252ull;
static inline unsigned rnd() {
    seed ^= seed << 13;
    seed ^= seed >> 7;
    seed ^= seed << 17;
    return (unsigned)(seed >> 32);
}
static vector<float> randf(size_t n) {
    vector<float> v(n);
    for (auto &x : v)
        x = (rnd() >> 8) * (2.f / 16777216.f) - 1.f;
    return v;
}
template <class T> T *up(const vector<T> &h) {
    T *d;
    CK(cudaMalloc(&d, h.size() * sizeof(T)));
    CK(cudaMemcpy(d, h.data(), h.size() * sizeof(T), cudaMemcpyHostToDevice));
    return d;
}
template <class T> T *fresh(size_t n) {
    T *d;
    CK(cudaMalloc(&d, n * sizeof(T)));
    return d;
}
template <class T> vector<T> down(const T *d, size_t n) {
    vector<T> h(n);
    CK(cudaMemcpy(h.data(), d, n * sizeof(T), cudaMemcpyDeviceToHost));
    return h;
}
static bool close_to(double got, double want, double tol) {
    return std::fabs(got - want) <= tol * (1 + std::fabs(want));
}
static float last_ms;
template <class F> void timeit(F f) {
    cudaEvent_t a, b;
    CK(cudaEventCreate(&a));
    CK(cudaEventCreate(&b));
    f();
    CK(cudaGetLastError());
    CK(cudaDeviceSynchronize());
    vector<float> t(iters);
    for (auto &ms : t) {
        CK(cudaEventRecord(a));
        f();
        CK(cudaEventRecord(b));
        CK(cudaEventSynchronize(b));
        CK(cudaEventElapsedTime(&ms, a, b));
    }
    CK(cudaGetLastError());
    std::sort(t.begin(), t.end());
    last_ms = t[t.size() / 2];
}

__global__ void saxpy(int n, float a, const float *x, const float *y, float *z) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        z[i] = a * x[i] + y[i];
}
static bool run_saxpy() {
    int n = big ? 1 << 25 : 1 << 20;
    auto x = randf(n), y = randf(n);
    float *dx = up(x), *dy = up(y), *dz = fresh<float>(n);
    timeit([&] { saxpy<<<(n + 255) / 256, 256>>>(n, 2.f, dx, dy, dz); });
    auto z = down(dz, n);
    for (int i = 0; i < n; i++)
        if (!close_to(z[i], 2. * x[i] + y[i], 1e-6))
            return false;
    return true;
}

constexpr int T = 16;
__global__ void matmul(int n, const float *A, const float *B, float *C) {
    __shared__ float a[T][T], b[T][T];
    int tx = threadIdx.x, ty = threadIdx.y, r = blockIdx.y * T + ty, c = blockIdx.x * T + tx;
    float s = 0;
    for (int t = 0; t < n; t += T) {
        a[ty][tx] = A[r * n + t + tx];
        b[ty][tx] = B[(t + ty) * n + c];
        __syncthreads();
        for (int k = 0; k < T; k++)
            s += a[ty][k] * b[k][tx];
        __syncthreads();
    }
    C[r * n + c] = s;
}
static bool run_matmul() {
    int n = big ? 1024 : 256;
    auto A = randf(n * n), B = randf(n * n);
    float *dA = up(A), *dB = up(B), *dC = fresh<float>(n * n);
    timeit([&] { matmul<<<dim3(n / T, n / T), dim3(T, T)>>>(n, dA, dB, dC); });
    auto C = down(dC, n * n);
    for (int t = 0; t < 500; t++) {
        int r = rnd() % n, c = rnd() % n;
        double s = 0;
        for (int k = 0; k < n; k++)
            s += (double)A[r * n + k] * B[k * n + c];
        if (!close_to(C[r * n + c], s, 1e-3))
            return false;
    }
    return true;
}

__global__ void stencil(int n, const float *in, float *out) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= n || y >= n)
        return;
    int i = y * n + x;
    out[i] = (x == 0 || y == 0 || x == n - 1 || y == n - 1)
                 ? in[i]
                 : 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - n] + in[i + n]);
}
static bool run_stencil() {
    int n = big ? 4096 : 1024;
    auto h = randf((size_t)n * n);
    float *d = up(h), *o = fresh<float>((size_t)n * n);
    timeit([&] { stencil<<<dim3(n / 32, n / 8), dim3(32, 8)>>>(n, d, o); });
    auto r = down(o, (size_t)n * n);
    for (int y = 1; y < n - 1; y += 7)
        for (int x = 1; x < n - 1; x++) {
            int i = y * n + x;
            if (!close_to(r[i], .2 * (h[i] + h[i - 1] + h[i + 1] + h[i - n] + h[i + n]), 1e-5))
                return false;
        }
    return true;
}

__global__ void reduce(int n, const float *in, float *part) {
    __shared__ float s[256];
    int t = threadIdx.x, i = blockIdx.x * 512 + t;
    s[t] = (i < n ? in[i] : 0.f) + (i + 256 < n ? in[i + 256] : 0.f);
    __syncthreads();
    for (int w = blockDim.x / 2; w > 0; w >>= 1) {
        if (t < w)
            s[t] += s[t + w];
        __syncthreads();
    }
    if (t == 0)
        part[blockIdx.x] = s[0];
}
static bool run_reduce() {
    int n = big ? 1 << 24 : 1 << 20, nb = n / 512;
    auto h = randf(n);
    float *d = up(h), *p = fresh<float>(nb);
    timeit([&] { reduce<<<nb, 256>>>(n, d, p); });
    auto r = down(p, nb);
    for (int b = 0; b < nb; b++) {
        double s = 0;
        for (int k = 0; k < 512; k++)
            s += h[b * 512 + k];
        if (!close_to(r[b], s, 1e-4))
            return false;
    }
    return true;
}

__global__ void softmax(int rows, int cols, const float *in, float *out) {
    int row = blockIdx.x * (blockDim.x / 32) + threadIdx.x / 32, lane = threadIdx.x % 32;
    if (row >= rows)
        return;
    const float *x = in + (size_t)row * cols;
    float m = -INFINITY, s = 0;
    for (int c = lane; c < cols; c += 32)
        m = fmaxf(m, x[c]);
    for (int o = 16; o; o >>= 1)
        m = fmaxf(m, __shfl_xor_sync(~0u, m, o));
    for (int c = lane; c < cols; c += 32)
        s += expf(x[c] - m);
    for (int o = 16; o; o >>= 1)
        s += __shfl_xor_sync(~0u, s, o);
    for (int c = lane; c < cols; c += 32)
        out[(size_t)row * cols + c] = expf(x[c] - m) / s;
}
static bool run_softmax() {
    int rows = big ? 16384 : 1024, cols = 1024;
    auto h = randf((size_t)rows * cols);
    float *d = up(h), *o = fresh<float>(h.size());
    timeit([&] { softmax<<<rows / 8, 256>>>(rows, cols, d, o); });
    auto r = down(o, h.size());
    for (int y = 0; y < rows; y += 61) {
        double s = 0;
        for (int c = 0; c < cols; c++)
            s += exp(h[y * cols + c]);
        for (int c = 0; c < cols; c++)
            if (!close_to(r[y * cols + c] * s, exp(h[y * cols + c]), 1e-4))
                return false;
    }
    return true;
}

__device__ float block_sum(float v, float *s) {
    for (int o = 16; o; o >>= 1)
        v += __shfl_xor_sync(~0u, v, o);
    if (threadIdx.x % 32 == 0)
        s[threadIdx.x / 32] = v;
    __syncthreads();
    v = 0;
    for (int w = 0; w < 8; w++)
        v += s[w];
    __syncthreads();
    return v;
}
__global__ void layernorm(int cols, const float *in, const float *g, const float *b, float *out) {
    __shared__ float s[8];
    const float *x = in + (size_t)blockIdx.x * cols;
    float v = 0;
    for (int c = threadIdx.x; c < cols; c += 256)
        v += x[c];
    float mean = block_sum(v, s) / cols;
    v = 0;
    for (int c = threadIdx.x; c < cols; c += 256)
        v += (x[c] - mean) * (x[c] - mean);
    float rs = rsqrtf(block_sum(v, s) / cols + 1e-5f);
    for (int c = threadIdx.x; c < cols; c += 256)
        out[(size_t)blockIdx.x * cols + c] = (x[c] - mean) * rs * g[c] + b[c];
}
static bool run_layernorm() {
    int rows = big ? 8192 : 512, cols = 2048;
    auto h = randf((size_t)rows * cols), g = randf(cols), b = randf(cols);
    float *d = up(h), *dg = up(g), *db = up(b), *o = fresh<float>(h.size());
    timeit([&] { layernorm<<<rows, 256>>>(cols, d, dg, db, o); });
    auto r = down(o, h.size());
    for (int y = 0; y < rows; y += 61) {
        const float *x = &h[(size_t)y * cols];
        double m = 0, v = 0;
        for (int c = 0; c < cols; c++)
            m += x[c] / (double)cols;
        for (int c = 0; c < cols; c++)
            v += (x[c] - m) * (x[c] - m) / cols;
        for (int c = 0; c < cols; c++)
            if (!close_to(r[(size_t)y * cols + c], (x[c] - m) / sqrt(v + 1e-5) * g[c] + b[c], 1e-4))
                return false;
    }
    return true;
}

__global__ void histogram(int n, const unsigned char *in, unsigned *bins) {
    __shared__ unsigned s[256];
    s[threadIdx.x] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&s[in[i]], 1u);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], s[threadIdx.x]);
}
static bool run_histogram() {
    int n = big ? 1 << 25 : 1 << 20;
    vector<unsigned char> h(n);
    vector<unsigned> want(256);
    for (auto &x : h)
        want[x = rnd() & 255]++;
    unsigned char *d = up(h);
    unsigned *b = fresh<unsigned>(256);
    timeit([&] {
        CK(cudaMemsetAsync(b, 0, 1024));
        histogram<<<1056, 256>>>(n, d, b);
    });
    return down(b, 256) == want;
}

__global__ void spmv(int rows, const int *ptr, const int *col, const float *val, const float *x,
                     float *y) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows)
        return;
    float s = 0;
    for (int j = ptr[r]; j < ptr[r + 1]; j++)
        s += val[j] * x[col[j]];
    y[r] = s;
}
static bool run_spmv() {
    int n = big ? 1 << 20 : 1 << 16;
    vector<int> p(n + 1), c;
    for (int r = 0; r < n; r++) {
        for (int k = 8 + rnd() % 17; k; k--)
            c.push_back(rnd() % n);
        p[r + 1] = c.size();
    }
    auto v = randf(c.size()), x = randf(n);
    int *dp = up(p), *dc = up(c);
    float *dv = up(v), *dx = up(x), *dy = fresh<float>(n);
    timeit([&] { spmv<<<(n + 255) / 256, 256>>>(n, dp, dc, dv, dx, dy); });
    auto y = down(dy, n);
    for (int r = 0; r < n; r += 5) {
        double s = 0;
        for (int j = p[r]; j < p[r + 1]; j++)
            s += (double)v[j] * x[c[j]];
        if (!close_to(y[r], s, 1e-4))
            return false;
    }
    return true;
}

__global__ void nbody(int n, const float4 *p, float4 *acc) {
    __shared__ float4 s[256];
    int i = blockIdx.x * 256 + threadIdx.x;
    float4 me = p[i];
    float ax = 0, ay = 0, az = 0;
    for (int t = 0; t < n; t += 256) {
        s[threadIdx.x] = p[t + threadIdx.x];
        __syncthreads();
#pragma unroll 8
        for (int k = 0; k < 256; k++) {
            float4 q = s[k];
            float dx = q.x - me.x, dy = q.y - me.y, dz = q.z - me.z;
            float r = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f), f = q.w * r * r * r;
            ax += dx * f;
            ay += dy * f;
            az += dz * f;
        }
        __syncthreads();
    }
    acc[i] = make_float4(ax, ay, az, 0);
}
static bool run_nbody() {
    int n = big ? 33792 : 2048;
    auto h = randf(4 * n);
    float *d = up(h), *o = fresh<float>(4 * n);
    timeit([&] { nbody<<<n / 256, 256>>>(n, (float4 *)d, (float4 *)o); });
    auto r = down(o, 4 * n);
    for (int i = 0; i < n; i += 997) {
        double a = 0;
        for (int j = 0; j < n; j++) {
            double dx = h[4 * j] - h[4 * i], dy = h[4 * j + 1] - h[4 * i + 1],
                   dz = h[4 * j + 2] - h[4 * i + 2];
            a += dx * h[4 * j + 3] * pow(dx * dx + dy * dy + dz * dz + .01, -1.5);
        }
        if (!close_to(r[4 * i], a, 1e-2))
            return false;
    }
    return true;
}

__global__ void transpose(int n, const float *in, float *out) {
    __shared__ float t[32][33];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        t[threadIdx.y + j][threadIdx.x] = in[(y + j) * n + x];
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x;
    y = blockIdx.x * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += 8)
        out[(y + j) * n + x] = t[threadIdx.x][threadIdx.y + j];
}
static bool run_transpose() {
    int n = big ? 4096 : 1024;
    auto h = randf((size_t)n * n);
    float *d = up(h), *o = fresh<float>(h.size());
    timeit([&] { transpose<<<dim3(n / 32, n / 32), dim3(32, 8)>>>(n, d, o); });
    auto r = down(o, h.size());
    for (int y = 0; y < n; y += 13)
        for (int x = 0; x < n; x++)
            if (r[y * n + x] != h[x * n + y])
                return false;
    return true;
}

__global__ void bump(int *v) { v[threadIdx.x] += 1; }
static bool run_launches() {
    int n = big ? 10000 : 1000, *d = up(vector<int>(32));
    timeit([&] {
        for (int i = 0; i < n; i++)
            bump<<<1, 32>>>(d);
    });
    return down(d, 32) == vector<int>(32, n * (iters + 1));
}

int main(int argc, char **argv) {
    struct {
        const char *name;
        bool (*run)();
    } all[] = {
        {"saxpy", run_saxpy},         {"matmul", run_matmul},    {"stencil", run_stencil},
        {"reduce", run_reduce},       {"softmax", run_softmax},  {"layernorm", run_layernorm},
        {"histogram", run_histogram}, {"spmv", run_spmv},        {"nbody", run_nbody},
        {"transpose", run_transpose}, {"launches", run_launches}};
    if (argc > 2)
        big = atoi(argv[2]);
    if (argc > 3)
        iters = atoi(argv[3]);
    int ran = 0, bad = 0;
    for (auto &w : all)
        if (argc > 1 && (!strcmp(argv[1], w.name) || !strcmp(argv[1], "all"))) {
            bool ok = w.run();
            ran++;
            bad += !ok;
            printf("RESULT %s %s %.5f ms\n", w.name, ok ? "ok" : "WRONG", last_ms);
            fflush(stdout);
        }
    if (!ran) {
        printf("usage: workloads all");
        for (auto &w : all)
            printf("|%s", w.name);
        printf(" [scale 0|1] [iters]\n");
        return 2;
    }
    return bad != 0;
}
