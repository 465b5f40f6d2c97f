// A stand-in for libcuda that keeps the driver's books and runs nothing.
//
// Device memory is addresses with nothing behind them. Every kernel takes a pointer and a 64-bit
// number. MOCK_REFUSE names a failure: `memory`, `version` or `kernel`.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef uint64_t u64;
typedef struct {
    void *function;
    unsigned shape[7];
    void **each, **extra, *kernel, *context;
    u64 values[2];
    void *places[2];
} Node;
typedef struct {
    unsigned flags;
    int is_capturing;
} Stream;

static int context, launches;
static u64 next_address = 1ull << 36;
static Node nodes[8];
static size_t node_count;

static int refuses(const char *what) {
    return getenv("MOCK_REFUSE") && !strcmp(getenv("MOCK_REFUSE"), what);
}
static int is_guarded(const char *text) { return strstr(text, "warpvet_guarded") != NULL; }
static int is_capturing(Stream *stream) { return (u64)stream > 2 && stream->is_capturing; }

int cuGetProcAddress_v2(const char *name, void **out, int version, u64 flags, int *result) {
    void *self = dlopen("libcuda.so.1", RTLD_NOW);
    void *(*look_up)(void *, const char *) = dlsym(dlopen("libc.so.6", RTLD_NOW), "dlsym");
    char suffixed[99];
    const char *suffixes[] = {flags == 2 ? "_ptsz" : "_v2", "_v2", ""};
    for (int i = 0; i < 3; i++) {
        sprintf(suffixed, "%s%s", name, suffixes[i]);
        if ((*out = look_up(self, suffixed)))
            return 0;
    }
    return 500;
}
int cuGetErrorName(int status, const char **out) { return *out = "MOCK_ERROR", 0; }
int cuGetErrorString(int status, const char **out) { return *out = "the mock says no", 0; }
int cuDeviceGetAttribute(int *out, int key, int device) {
    return *out = key == 75 ? 9 : key == 97 ? 227 << 10 : 0, 0;
}
int cuCtxGetCurrent(void **out) { return *out = &context, 0; }
int cuStreamGetCtx(void *stream, void **out) { return *out = &context, 0; }
int cuCtxSynchronize(void) { return refuses("kernel") && launches ? 719 : 0; }

int cuMemAlloc_v2(u64 *out, u64 bytes) {
    if (refuses("memory") && bytes > 8192)
        return 2;
    *out = __atomic_fetch_add(&next_address, (bytes + 511) / 512 * 512, __ATOMIC_RELAXED);
    return 0;
}
int cuMemAllocAsync(u64 *out, u64 bytes, void *stream) { return cuMemAlloc_v2(out, bytes); }
int cuMemHostGetDevicePointer_v2(u64 *out, u64 host, unsigned flags) { return *out = host, 0; }

int cuStreamCreate(Stream **out, unsigned flags) {
    return *out = calloc(1, sizeof(Stream)), (*out)->flags = flags, 0;
}
int cuStreamGetFlags(Stream *stream, unsigned *out) { return *out = stream->flags, 0; }
int cuStreamIsCapturing(Stream *stream, int *out) { return *out = is_capturing(stream), 0; }
int cuStreamBeginCapture_v2(Stream *stream, int mode) { return stream->is_capturing = 1, 0; }
int cuStreamEndCapture(Stream *stream, void **out) { return stream->is_capturing = 0, *out = nodes, 0; }
int cuEventCreate(void **out, unsigned flags) { return *out = malloc(1), 0; }

int cuModuleLoadDataEx(void **out, const char *image, unsigned count, int *keys, void **values) {
    return *out = malloc(1), is_guarded(image) && refuses("version") ? 222 : 0;
}
int cuLibraryLoadData(void **out, const char *image) { return *out = malloc(1), 0; }
int cuModuleGetFunction(char **out, void *module, const char *name) { return *out = strdup(name), 0; }
int cuLibraryGetKernel(char **out, void *library, const char *name) { return *out = strdup(name), 0; }
int cuFuncGetAttribute(int *out, int key, void *function) { return *out = key == 0 ? 1024 : 0, 0; }
int cuKernelGetAttribute(int *out, int key, void *kernel) { return cuFuncGetAttribute(out, key, kernel); }
int cuFuncGetParamInfo(void *function, size_t index, size_t *offset, size_t *bytes) {
    return *offset = 8 * index, *bytes = 8, index >= 2;
}
int cuKernelGetParamInfo(void *kernel, size_t index, size_t *offset, size_t *bytes) {
    return cuFuncGetParamInfo(kernel, index, offset, bytes);
}

static int launch(char *function, const unsigned *shape, Stream *stream, void **each) {
    if (shape[3] > 1024)
        return 1;
    if (is_capturing(stream)) {
        Node *node = &nodes[node_count++];
        node->function = function;
        memcpy(node->shape, shape, sizeof(node->shape));
        for (int i = 0; i < 2; i++)
            node->values[i] = *(u64 *)each[i], node->places[i] = &node->values[i];
        return node->each = node->places, 0;
    }
    return __atomic_add_fetch(&launches, 1, __ATOMIC_RELAXED), 0;
}
int cuLaunchKernelEx(unsigned *config, char *function, void **each) {
    return launch(function, config, ((Stream **)config)[4], each);
}
#define LAUNCH(name, null)                                                                         \
    int name(char *function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,      \
             unsigned bz, unsigned shared, Stream *stream, void **each) {                          \
        unsigned shape[] = {gx, gy, gz, bx, by, bz, shared};                                       \
        return launch(function, shape, stream ? stream : (Stream *)null, each);                    \
    }
LAUNCH(cuLaunchKernel, 1)
LAUNCH(cuLaunchKernel_ptsz, 2)

// There is one graph, and it has no edges.
int cuGraphInstantiateWithFlags(void **out, void *graph) { return *out = graph, 0; }
int cuGraphGetNodes(void *graph, Node **out, size_t *count) {
    for (size_t i = 0; out && i < node_count; i++)
        out[i] = &nodes[i];
    return *count = node_count, 0;
}
int cuGraphGetEdges_v2(void *graph, void *from, void *to, void *data, size_t *count) { return *count = 0, 0; }
int cuGraphKernelNodeGetParams_v2(Node *node, void *out) { return memcpy(out, node, 72), 0; }

// Each of the rest succeeds and leaves its results as they are. None shares another's address.
#define SUCCEEDS(name) int name(void) { return 0; }
SUCCEEDS(cuCtxGetDevice) SUCCEEDS(cuCtxPopCurrent_v2) SUCCEEDS(cuCtxPushCurrent_v2)
SUCCEEDS(cuCtxSetCurrent) SUCCEEDS(cuDeviceGet) SUCCEEDS(cuDeviceGetName)
SUCCEEDS(cuDevicePrimaryCtxGetState) SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuDevicePrimaryCtxRetain) SUCCEEDS(cuDriverGetVersion) SUCCEEDS(cuEventDestroy_v2)
SUCCEEDS(cuEventRecord) SUCCEEDS(cuFuncGetModule) SUCCEEDS(cuFuncGetName)
SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuGraphChildGraphNodeGetGraph)
SUCCEEDS(cuGraphEventRecordNodeGetEvent) SUCCEEDS(cuGraphEventWaitNodeGetEvent)
SUCCEEDS(cuGraphHostNodeGetParams) SUCCEEDS(cuGraphKernelNodeGetAttribute) SUCCEEDS(cuGraphLaunch)
SUCCEEDS(cuGraphMemcpyNodeGetParams) SUCCEEDS(cuGraphMemsetNodeGetParams)
SUCCEEDS(cuGraphNodeGetType) SUCCEEDS(cuInit) SUCCEEDS(cuKernelGetFunction)
SUCCEEDS(cuKernelGetName) SUCCEEDS(cuLaunchHostFunc) SUCCEEDS(cuLibraryGetGlobal)
SUCCEEDS(cuLibraryGetManaged) SUCCEEDS(cuMemAllocManaged) SUCCEEDS(cuMemFreeAsync)
SUCCEEDS(cuMemFree_v2) SUCCEEDS(cuMemHostRegister_v2) SUCCEEDS(cuMemHostUnregister)
SUCCEEDS(cuMemcpy3DAsync_v2) SUCCEEDS(cuMemcpyAsync) SUCCEEDS(cuMemcpyDtoH_v2)
SUCCEEDS(cuMemcpyHtoD_v2) SUCCEEDS(cuMemsetD16Async) SUCCEEDS(cuMemsetD2D16Async)
SUCCEEDS(cuMemsetD2D32Async) SUCCEEDS(cuMemsetD2D8Async) SUCCEEDS(cuMemsetD32Async)
SUCCEEDS(cuMemsetD8Async) SUCCEEDS(cuMemsetD8_v2) SUCCEEDS(cuModuleGetGlobal_v2)
SUCCEEDS(cuModuleUnload) SUCCEEDS(cuPointerGetAttributes) SUCCEEDS(cuStreamQuery)
SUCCEEDS(cuStreamSynchronize) SUCCEEDS(cuStreamWaitEvent)
SUCCEEDS(cuThreadExchangeStreamCaptureMode)
