// The workloads of the GPU tests, printing what each one's first launch costs in time and memory.
// A workload makes its timing events just before that launch, and waits for the device just after.
#include <chrono>
#include <cstdio>
#include <cuda_runtime.h>

using Clock = std::chrono::steady_clock;
static Clock::time_point start;
static size_t buffers, free_before, total;

static cudaError_t before_launch(cudaEvent_t *event) {
    cudaError_t status = cudaEventCreate(event);
    cudaMemGetInfo(&free_before, &total);
    start = Clock::now();
    return status;
}

static cudaError_t after_launch() {
    cudaError_t status = cudaDeviceSynchronize();
    std::chrono::duration<double> seconds = Clock::now() - start;
    size_t free_after;
    cudaMemGetInfo(&free_after, &total);
    printf("FIRST %f %zu %zu\n", seconds.count(), buffers, free_before - free_after);
    return status;
}

#define cudaEventCreate before_launch
#define cudaDeviceSynchronize after_launch
#define cudaMalloc(pointer, bytes) (buffers += (bytes), cudaMalloc(pointer, bytes))
#include "../crates/warpvet/tests/gpu/workloads.cu"
