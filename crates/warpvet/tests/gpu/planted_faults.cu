// Tiny planted faults, one per argv[1]. compute-sanitizer reports the "ctl_" cases. All terminate.
// RUN: | global_race_blocks | data-race
// RUN: | global_race_inblock | data-race
// RUN: | overflow_into_live | out-of-bounds
// RUN: | overflow_by_one_1024 | out-of-bounds
// RUN: | shared_into_next | out-of-bounds
// RUN: | device_array_into_next | out-of-bounds
// RUN: | nan | fp-invalid fp-div-by-zero
// RUN: | int_div_zero | div-by-zero
// RUN: | stream_race | missing-sync
// RUN: | barrier_two_sites | barrier-divergence
// RUN: | shared_uninit | uninitialized
// RUN: | local_uninit | uninitialized
// RUN: | ctl_oob | out-of-bounds
// RUN: | ctl_shared_race | data-race
// RUN: | ctl_uninit | uninitialized
// RUN: | ctl_badmask | warp-mask
// RUN: | barrier_half_warp | clean
// RUN: --checks +exit-before-barrier | barrier_half_warp | exit-before-barrier
// RUN: | barrier_one_warp | clean
// RUN: --checks +exit-before-barrier | barrier_one_warp | exit-before-barrier
// RUN ON GPU: | signed_overflow | clean
// RUN ON SIM: | signed_overflow | int-overflow
#include <climits>
#include <cstdio>
#include <cstring>
#include <cuda_runtime.h>
__global__ void grace(int *p) {
    if (threadIdx.x == 0)
        p[0] = p[0] + 1;
}
__global__ void grace_blk(int *p) { p[0] = threadIdx.x; }
__global__ void store(int *p, long i) { p[i] = 7; }
__global__ void load(int *p, int *o) { o[0] = p[1]; }
__global__ void shov(int *o, int i) {
    __shared__ int a[32], b[32];
    a[threadIdx.x] = 1;
    b[threadIdx.x] = 2;
    __syncthreads();
    if (threadIdx.x == 0)
        a[i] = 99;
    __syncthreads();
    o[threadIdx.x] = a[threadIdx.x] * 1000 + b[threadIdx.x];
}
__global__ void locov(int *o, int i, int j) {
    int a[8], b[8];
    for (int k = 0; k < 8; k++) {
        a[k] = o[k] + 1;
        b[k] = o[k + 8] + 2;
    }
    a[i] = 99;
    b[j] += 0x100;
    int s = 0;
    for (int k = 0; k < 8; k++)
        s += a[(k + j) & 7] * 1000 + b[(k + j) & 7];
    o[0] = s;
}
__device__ int ga[32], gb[32];
__global__ void globov(int *o, long i) {
    gb[0] = 2;
    ga[i] = 99;
    o[0] = ((volatile int *)gb)[0];
}
__global__ void globdist(long *o) { o[0] = gb - ga; }
__global__ void mknan(float *o, float z) {
    o[0] = z / z;
    o[1] = 1 / z;
    o[2] = sqrtf(z - 1);
}
__global__ void idiv(int *o, int a, int z) { o[0] = a / z; }
__global__ void sov(int *o, int a) { o[0] = a + (int)blockDim.x; }
__global__ void fill(int *p, int v) { p[blockIdx.x * blockDim.x + threadIdx.x] = v; }
// Threads that skip the barrier leave the kernel, so it cannot hang.
__global__ void divbar(int *o, int n) {
    if (threadIdx.x < n) {
        o[threadIdx.x] = 1;
        __syncthreads();
        o[threadIdx.x] += 1;
    }
}
// Whole warps meet at two different barrier instructions (same hardware barrier): terminates.
__global__ void divbar2(int *o, int n) {
    if (threadIdx.x < n) {
        o[threadIdx.x] = 1;
        __syncthreads();
        atomicAdd(o + 100, 1);
    } else {
        atomicAdd(o + 101, 1);
        __syncthreads();
        o[threadIdx.x] = 3;
    }
}
__global__ void srace(int *o) {
    __shared__ int s[64];
    s[threadIdx.x] = threadIdx.x;
    o[threadIdx.x] = s[63 - threadIdx.x];
}
__global__ void suninit(int *o, int j) {
    __shared__ int s[64];
    if (threadIdx.x < 32)
        s[threadIdx.x] = 1;
    __syncthreads();
    o[threadIdx.x] = s[threadIdx.x + j];
}
__global__ void luninit(int *o, int i, int j) {
    int a[8];
    a[i] = o[1];
    a[i + 1] = o[2];
    o[0] = a[j];
}
__global__ void badmask(int *o) {
    __syncwarp(0xffff);
    o[threadIdx.x] = 1;
}
int main(int, char **v) {
    int *a, *b, *u;
    cudaMalloc(&a, 1024);
    cudaMalloc(&b, 1024);
    cudaMalloc(&u, 1024);
    cudaMemset(a, 0, 1024);
    cudaMemset(b, 0, 1024);
    cudaDeviceSynchronize();
    auto is = [&](const char *s) { return !strcmp(v[1], s); };
    if (is("global_race_blocks"))
        grace<<<64, 32>>>(a);
    else if (is("global_race_inblock"))
        grace_blk<<<1, 64>>>(a);
    else if (is("overflow_into_live")) {
        printf("b-a=%ld ints\n", (long)(b - a));
        store<<<1, 1>>>(a, (b - a) + 3);
    } else if (is("overflow_by_one_1024")) {
        printf("b-a=%ld ints\n", (long)(b - a));
        store<<<1, 1>>>(a, 256);
    } else if (is("shared_into_next"))
        shov<<<1, 32>>>(a, 33);
    else if (is("local_into_next"))
        locov<<<1, 1>>>(a, 9, 0);
    else if (is("device_array_into_next")) {
        long d;
        globdist<<<1, 1>>>((long *)b);
        cudaMemcpy(&d, b, 8, cudaMemcpyDeviceToHost);
        printf("gb-ga=%ld\n", d);
        globov<<<1, 1>>>(a, d);
    } else if (is("nan"))
        mknan<<<1, 1>>>((float *)a, 0.f);
    else if (is("int_div_zero"))
        idiv<<<1, 1>>>(a, 7, 0);
    else if (is("signed_overflow"))
        sov<<<1, 1>>>(a, INT_MAX);
    else if (is("stream_race")) {
        cudaStream_t s, t;
        cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking);
        cudaStreamCreateWithFlags(&t, cudaStreamNonBlocking);
        fill<<<1, 256, 0, s>>>(a, 1);
        fill<<<1, 256, 0, t>>>(a, 2);
    } else if (is("barrier_half_warp"))
        divbar<<<1, 64>>>(a, 16);
    else if (is("barrier_one_warp"))
        divbar<<<1, 64>>>(a, 32);
    else if (is("barrier_two_sites"))
        divbar2<<<1, 64>>>(a, 32);
    else if (is("shared_uninit"))
        suninit<<<1, 32>>>(a, 32);
    else if (is("local_uninit"))
        luninit<<<1, 1>>>(a, 0, 5);
    else if (is("ctl_oob")) {
        int *c;
        cudaMalloc(&c, 100);
        store<<<1, 1>>>(c, 25);
    } else if (is("ctl_shared_race"))
        srace<<<1, 64>>>(a);
    else if (is("ctl_uninit"))
        load<<<1, 1>>>(u, a);
    else if (is("ctl_badmask"))
        badmask<<<1, 32>>>(a);
    else
        return 2;
    cudaError_t e = cudaDeviceSynchronize();
    int h[4] = {}, g[4] = {};
    cudaMemcpy(h, a, 16, cudaMemcpyDeviceToHost);
    cudaMemcpy(g, b, 16, cudaMemcpyDeviceToHost);
    printf("RESULT %s a=%d,%d b=%d,%d,%d,%d\n", cudaGetErrorName(e), h[0], h[1], g[0], g[1], g[2],
           g[3]);
}
