// The host's end of a copy, and results that the device never wrote. Each scenario has a twin.
// RUN: | mended | clean | | 0 0 1 300 7
// RUN: | short_source | out-of-bounds | bytes 0..1200 of a host allocation of 1196 bytes
// RUN: | short_target | out-of-bounds | bytes 604..1204
// RUN: | freed_source | use-after-free
// RUN: | freed_target | use-after-free | is freed while
// RUN: | wrong_free | invalid-free
// RUN: | direction | address-space
// RUN: | symbol | out-of-bounds
// RUN: | reset | use-after-free
// RUN: | last_result | uninitialized | copied from the device
// RUN: | compared | uninitialized
// RUN: | managed_result | uninitialized
// RUN: | managed_sum | uninitialized | total[0]
// RUN: | round_trip | uninitialized | x[299]
// RUN: --checks -uninitialized | last_result | clean | | 1 0 1 300 7
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <vector>

constexpr int N = 300, BYTES = N * sizeof(int);
__constant__ int table[4];
struct Flags {
    unsigned low : 4, high : 4;
};

struct Hit {
    int id;
    double distance;
};

__global__ void measure(Hit *y) { y[threadIdx.x].id = 1, y[threadIdx.x].distance = threadIdx.x % 7; }
__global__ void count(int *y) { y[threadIdx.x] = threadIdx.x; }
__global__ void sum(int *total, const int *x) { atomicAdd(total, x[threadIdx.x] >= 0); }

int main(int, char **argv) {
    auto is = [&](const char *name) { return !strcmp(argv[1], name); };
    auto results = [&](const char *name) {
        int *y;
        cudaMalloc(&y, BYTES);
        count<<<1, N - is(name)>>>(y);
        return y;
    };
    auto wrong = [](const int *y) {
        int found = 0;
        for (int i = 0; i < N; i++)
            found += y[i] != i;
        return found;
    };
    int *device = results(""), *managed, *total;
    std::vector<int> expected(N), got(N), source(N - is("short_source"));
    std::iota(expected.begin(), expected.end(), 0);
    cudaMemcpy(device, source.data(), BYTES, cudaMemcpyHostToDevice);
    cudaMemcpy(&got[N / 2] + is("short_target"), device, BYTES / 2, cudaMemcpyDeviceToHost);
    cudaMemcpy(got.data(), device, 4, is("direction") ? cudaMemcpyHostToHost : cudaMemcpyDefault);
    cudaMemcpyToSymbol(table, got.data(), 4, is("symbol") ? 64 : 12);

    int *block = (int *)realloc(calloc(1, 4), BYTES);
    if (is("freed_source")) {
        free(block);
        return cudaMemcpy(device, block, BYTES, cudaMemcpyHostToDevice);
    }
    cudaHostRegister(block, BYTES, 0);
    cudaMemcpyAsync(block, device, BYTES, cudaMemcpyDeviceToHost);
    if (!is("freed_target"))
        cudaDeviceSynchronize();
    free(block);

    cudaMemcpy(got.data(), results("last_result"), BYTES, cudaMemcpyDeviceToHost);
    printf("%d ", wrong(got.data()));
    cudaMallocManaged(&managed, 2 * BYTES);
    count<<<1, N - is("managed_result")>>>(managed);
    cudaMemcpy(got.data(), results("compared"), BYTES, cudaMemcpyDeviceToHost);
    printf("%d %d ", wrong(managed), got == expected);

    // Sorting moves padding, which is no use of it.
    Hit *hits;
    cudaMallocManaged(&hits, N * sizeof(Hit));
    measure<<<1, N>>>(hits);
    std::vector<Hit> copied(N);
    cudaMemcpy(copied.data(), hits, N * sizeof(Hit), cudaMemcpyDeviceToHost);
    for (Hit *all : {hits, copied.data()})
        std::sort(all, all + N, [](Hit &a, Hit &b) { return a.id * a.distance < b.id * b.distance; });

    // A store in a library counts, even of zeros.
    cudaMallocManaged(&total, 8);
    if (!is("managed_sum"))
        sscanf("0", "%d", total);
    Flags *flags = (Flags *)(total + 1);
    flags->low = 7;
    cudaMemcpy(got.data(), results("round_trip"), BYTES, cudaMemcpyDeviceToHost);
    cudaMemcpy(device, got.data(), BYTES, cudaMemcpyHostToDevice);
    sum<<<1, N>>>(total, device);
    cudaDeviceSynchronize();
    printf("%d %d\n", *total, flags->low);

    if (is("wrong_free"))
        free(managed);
    if (is("reset"))
        cudaDeviceReset();
    count<<<1, 1>>>(device);
    cudaDeviceSynchronize();
}
