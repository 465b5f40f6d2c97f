// The runtime's calls, each scenario checking its own results.
// RUN: | properties | clean
// RUN: | pitched | clean
// RUN: | volume | clean
// RUN: | symbols | clean
// RUN: | arguments | clean
// RUN: | events | clean
// RUN: | forked_capture | clean
// RUN: | broken_capture | clean
// RUN: | update | clean
// RUN: | cooperative | clean
// RUN: | too_cooperative | invalid-launch | | cudaErrorCooperativeLaunchTooLarge
// RUN: | last_error | clean
// RUN: | sticky | assertion | | sticks
// RUN: | array | partial | `cudaMallocArray`, which the simulator does not support | not supported
// RUN: | pointer_in_variable | partial | `aimed`
// RUN: | version | clean
#include <cooperative_groups.h>

#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define EXPECT(condition) ((condition) ? (void)0 : (printf("line %d\n", __LINE__), exit(9)))
#define OK(call) EXPECT((call) == cudaSuccess)

constexpr int N = 64;
__device__ int table[4] = {1, 2, 3, 4};
__device__ int unused = 7;
static __constant__ float weight = 0.5f;
__device__ int *aimed = table;

struct Mixed {
    char tag;
    double scale;
    int *to;
    short steps[3];
};
struct Empty {};

__global__ void add(int *y, int value) { y[threadIdx.x] += value; }
static __global__ void weigh(int *y) { y[threadIdx.x] = table[threadIdx.x % 4] / weight; }
template <class T> __global__ void unpack(Empty, bool flag, Mixed mixed, T last) {
    *mixed.to = flag + mixed.tag + mixed.scale + mixed.steps[2] + last;
}
__global__ void aim(int *y) { *y = *aimed; }
__global__ void compiled_for(int *y) {
#ifdef __CUDA_ARCH__
    *y = __CUDA_ARCH__;
#endif
}
__global__ void insist(int value) { assert(value); }
__global__ void give_up() { __trap(); }
__global__ void rotate(int *y) {
    int next = y[(blockIdx.x + 1) % gridDim.x];
    cooperative_groups::this_grid().sync();
    y[blockIdx.x] = next;
}

static int *y;
static cudaStream_t first, second;

static void properties() {
    cudaDeviceProp device;
    OK(cudaGetDeviceProperties(&device, 0));
    EXPECT(device.major == 9 && device.warpSize == 32 && device.maxGridSize[2] == 65535);
    EXPECT(device.sharedMemPerBlockOptin == 227 << 10 && device.totalConstMem == 64 << 10);
    EXPECT(device.cooperativeLaunch && device.clusterLaunch && !device.pageableMemoryAccess);
    int blocks, grid, block;
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 256, 0));
    OK(cudaOccupancyMaxPotentialBlockSize(&grid, &block, add));
    EXPECT(blocks == 8 && block == 1024 && grid == 2 * device.multiProcessorCount);
    cudaPointerAttributes managed, plain;
    OK(cudaPointerGetAttributes(&managed, y + 1));
    OK(cudaPointerGetAttributes(&plain, &blocks));
    EXPECT(managed.type == cudaMemoryTypeManaged && plain.type == cudaMemoryTypeUnregistered);
}

static void pitched() {
    char *rows, back[3][5];
    size_t pitch;
    OK(cudaMallocPitch(&rows, &pitch, 5, 3));
    OK(cudaMemcpy2D(rows, pitch, "abcdefghijklmno", 5, 5, 3, cudaMemcpyHostToDevice));
    OK(cudaMemset2D(rows + 1, pitch, '-', 2, 2));
    OK(cudaMemcpy2D(back, 5, rows, pitch, 5, 3, cudaMemcpyDeviceToHost));
    EXPECT(!memcmp(back, "a--def--ijklmno", 15));
    EXPECT(cudaMemcpy2D(back, 4, rows, pitch, 5, 3, cudaMemcpyDefault) == cudaErrorInvalidPitchValue);
}

static void volume() {
    char text[] = "abcdefgh", back[3 * 3 * 3];
    cudaMemcpy3DParms in = {}, out = {};
    OK(cudaMalloc3D(&in.dstPtr, make_cudaExtent(3, 3, 3)));
    OK(cudaMemset3D(in.dstPtr, '.', make_cudaExtent(3, 3, 3)));
    in.srcPtr = make_cudaPitchedPtr(text, 2, 2, 2), in.dstPos = make_cudaPos(1, 1, 1);
    in.extent = make_cudaExtent(2, 2, 2), in.kind = cudaMemcpyHostToDevice;
    out.srcPtr = in.dstPtr, out.dstPtr = make_cudaPitchedPtr(back, 3, 3, 3);
    out.extent = make_cudaExtent(3, 3, 3), out.kind = cudaMemcpyDeviceToHost;
    OK(cudaMemcpy3D(&in));
    OK(cudaMemcpy3D(&out));
    EXPECT(!memcmp(back, ".............ab.cd....ef.gh", sizeof back));
}

static void symbols() {
    int value = 10;
    OK(cudaMemcpyToSymbol(table, &value, sizeof value, sizeof value));
    weigh<<<1, N>>>(y);
    OK(cudaMemcpyFromSymbol(&value, unused, sizeof value));
    EXPECT(value == 7 && y[0] == 2 && y[1] == 20);
    EXPECT(cudaMemcpyFromSymbol(&value, value, 1) == cudaErrorInvalidSymbol);
    OK(cudaDeviceReset());
    OK(cudaMemcpyFromSymbol(&value, table, sizeof value, sizeof value));
    EXPECT(value == 2);
}

static void arguments() {
    unpack<<<1, 1>>>(Empty(), true, Mixed{10, 100, y, {0, 0, 1000}}, 10000ll);
    OK(cudaDeviceSynchronize());
    EXPECT(y[0] == 11111);
}

static void events() {
    cudaEvent_t start, end;
    float elapsed;
    OK(cudaEventCreate(&start));
    OK(cudaEventCreate(&end));
    EXPECT(cudaEventElapsedTime(&elapsed, start, end) == cudaErrorInvalidResourceHandle);
    OK(cudaEventRecord(start, first));
    add<<<1, N, 0, first>>>(y, 1);
    OK(cudaEventRecord(end, first));
    OK(cudaStreamAddCallback(first, [](cudaStream_t, cudaError_t, void *) { y[0] *= 5; }, 0, 0));
    OK(cudaStreamSynchronize(first));
    OK(cudaEventElapsedTime(&elapsed, start, end));
    EXPECT(elapsed > 0 && y[0] == 5);
}

static cudaError_t capture(cudaGraph_t *graph, int value, bool joins = true) {
    cudaEvent_t event;
    OK(cudaEventCreate(&event));
    OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
    OK(cudaEventRecord(event, first));
    OK(cudaStreamWaitEvent(second, event));
    add<<<1, N / 2, 0, first>>>(y, value);
    add<<<1, N / 2, 0, second>>>(y + N / 2, 2 * value);
    OK(cudaEventRecord(event, second));
    if (joins)
        OK(cudaStreamWaitEvent(first, event));
    OK(cudaLaunchHostFunc(first, [](void *) { y[0] += y[N - 1]; }, nullptr));
    return cudaStreamEndCapture(first, graph);
}

static void graphs(bool updates) {
    cudaGraph_t graph, other;
    cudaGraphExec_t instance;
    cudaGraphExecUpdateResultInfo result;
    OK(capture(&graph, 1));
    EXPECT(y[0] == 0);
    OK(cudaGraphInstantiate(&instance, graph));
    if (updates) {
        OK(cudaGraphCreate(&other, 0));
        EXPECT(cudaGraphExecUpdate(instance, other, &result) == cudaErrorGraphExecUpdateFailure);
        OK(capture(&other, 10));
        OK(cudaGraphExecUpdate(instance, other, &result));
    }
    OK(cudaGraphLaunch(instance, first));
    OK(cudaStreamSynchronize(first));
    EXPECT(y[0] == (updates ? 30 : 3));
}

static void broken_capture() {
    cudaGraph_t graph;
    EXPECT(capture(&graph, 1, false) == cudaErrorStreamCaptureUnjoined);
    OK(cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal));
    EXPECT(cudaStreamSynchronize(first) == cudaErrorStreamCaptureUnsupported);
    EXPECT(cudaStreamEndCapture(first, &graph) == cudaErrorStreamCaptureInvalidated);
}

static void cooperative(int blocks) {
    void *values[] = {&y};
    y[1] = 1, y[0] = 2;
    cudaError_t status = cudaLaunchCooperativeKernel((void *)rotate, blocks, 1, values);
    puts(cudaGetErrorName(status));
    OK(cudaDeviceSynchronize());
    EXPECT(status || (y[0] == 1 && y[blocks - 1] == 2));
}

int main(int, char **argv) {
    auto is = [&](const char *name) { return !strcmp(argv[1], name); };
    OK(cudaMallocManaged(&y, N * sizeof(int)));
    memset(y, 0, N * sizeof(int));
    OK(cudaStreamCreate(&first));
    OK(cudaStreamCreate(&second));
#define SCENARIO(name) is(#name) ? name() : (void)0
    SCENARIO(properties), SCENARIO(pitched), SCENARIO(volume), SCENARIO(symbols);
    SCENARIO(arguments), SCENARIO(events), SCENARIO(broken_capture);
    if (is("forked_capture") || is("update"))
        graphs(is("update"));
    if (is("cooperative") || is("too_cooperative"))
        cooperative(is("cooperative") ? 4 : 100000);
    if (is("version")) {
        cudaFuncAttributes attributes;
        OK(cudaFuncGetAttributes(&attributes, compiled_for));
        compiled_for<<<1, 1>>>(y);
        OK(cudaDeviceSynchronize());
        EXPECT(y[0] == 10 * attributes.ptxVersion);
    }
    if (is("last_error")) {
        EXPECT(cudaSetDevice(7) == cudaErrorInvalidDevice);
        OK(cudaDeviceSynchronize());
        EXPECT(cudaPeekAtLastError() && cudaGetLastError() && !cudaGetLastError());
    }
    if (is("sticky")) {
        insist<<<1, 1>>>(0);
        EXPECT(cudaDeviceSynchronize() == cudaErrorAssert && cudaMalloc(&y, 4) == cudaErrorAssert);
        OK(cudaDeviceReset());
        OK(cudaMalloc(&y, 4));
        give_up<<<1, 1>>>();
        EXPECT(cudaDeviceSynchronize() == cudaErrorLaunchFailure);
        puts("sticks");
    }
    if (is("array")) {
        cudaArray_t array;
        cudaChannelFormatDesc channels = cudaCreateChannelDesc<float>();
        cudaMallocArray(&array, &channels, 8, 8);
        puts(cudaGetErrorString(cudaGetLastError()));
    }
    if (is("pointer_in_variable")) {
        aim<<<1, 1>>>(y);
        EXPECT(cudaGetLastError() == cudaErrorNotSupported);
    }
}
