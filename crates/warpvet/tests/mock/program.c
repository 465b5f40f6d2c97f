// Uses the driver as a CUDA runtime does. usage: program IMAGE SCENARIO
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

typedef uint64_t u64;
static void *driver, *library;
static u64 proc_flags;

static int (*find(const char *name))() {
    int (*get)() = dlsym(driver, "cuGetProcAddress_v2"), (*function)();
    if (get(name, &function, 13000, proc_flags, NULL))
        exit(printf("no %s\n", name));
    return function;
}
#define CU(name, ...) find("cu" #name)(__VA_ARGS__)

static void *stream(void) {
    void *made;
    return CU(StreamCreate, &made, 1), made;
}

// An expression, so that a finding has the line of its use.
#define LAUNCH(name, threads, stream, pointer, number)                                             \
    CU(LaunchKernel, kernel(name), 1, 1, 1, threads, 1, 1, 0, (void *)stream,                      \
       (void *[]){&(u64){pointer}, &(u64){number}}, NULL)

static void *kernel(const char *name) {
    static __thread void *known[128];
    if (!known[(int)*name])
        CU(LibraryGetKernel, &known[(int)*name], library, name);
    return known[(int)*name];
}

static void *fill_on_own_stream(void *address) { return LAUNCH("fill", 32, 0, (u64)address, 1), NULL; }

int main(int argc, char **argv) {
    static char image[1 << 20];
    fread(image, 1, sizeof(image), fopen(argv[1], "rb"));
    driver = dlopen("libcuda.so.1", RTLD_NOW);
    CU(LibraryLoadData, &library, image, NULL, NULL, 0, NULL, NULL, 0);
    u64 y;
    CU(MemAlloc, &y, 1024l); // allocated
    void *first = stream(), *second = stream(), *event;
    CU(EventCreate, &event, 0);
#define IS(name) !strcmp(argv[2], name)
    if (IS("halves") || IS("overlap") || IS("ordered")) {
        for (int round = 0; round < 3; round++) {
            LAUNCH("fill", 32, first, y, 1); // first
            CU(EventRecord, event, first);
            if (IS("ordered"))
                CU(StreamWaitEvent, second, event, 0);
            LAUNCH("fill", 32, second, y + (IS("halves") ? 128 : 124), 2); // second
            CU(CtxSynchronize);
        }
    } else if (IS("threads")) {
        proc_flags = 2;
        pthread_t other;
        fill_on_own_stream((void *)y);
        pthread_create(&other, NULL, fill_on_own_stream, (void *)y);
        pthread_join(other, NULL);
    } else if (IS("graph")) {
        void *graph;
        CU(StreamBeginCapture, first, 0);
        LAUNCH("fill", 32, first, y, 1);
        LAUNCH("fill", 32, first, y, 2); // captured
        CU(StreamEndCapture, first, &graph);
        CU(GraphInstantiateWithFlags, &graph, graph, 0l);
        CU(GraphLaunch, graph, second);
    } else if (IS("launch")) {
        printf("%d\n", LAUNCH(argv[3], atoi(argv[4]), 0, y, atoi(argv[5]))); // launched
    } else if (IS("tensor")) {
        // As PyTorch's libraries call each other: a block of a pool, then a tensor of 100 bytes.
        void (*take)() = dlsym(RTLD_DEFAULT, "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE");
        void (*wrap)() = dlsym(RTLD_DEFAULT, "_ZN3c1010TensorImplC1EONS_7StorageENS_"
                                             "14DispatchKeySetEN6caffe28TypeMetaE");
        u64 storage[] = {0, 1, y + 512, 0, 0, 1, 100};
        take(y + 512, 512l, 0l, 0l, 1);
        wrap(NULL, &(u64 *){storage}, 0l, 6l);
        LAUNCH("fill", 1, 0, y + 512, 1);
    } else if (IS("copy")) {
        CU(MemcpyHtoD, y + 1, image, 1024l); // copied
    } else if (IS("free")) {
        CU(MemFree, y); // freed
        CU(MemsetD8, y, 0, 4l); // filled
        CU(MemFree, y); // freed again
        fflush(stdout);
        raise(argc > 3 ? atoi(argv[3]) : 0);
    } else if (IS("ranks")) {
        for (char rank[] = "0"; *rank < '2'; ++*rank) {
            setenv("RANK", rank, 1);
            if (!fork())
                execl(argv[0], argv[0], argv[1], *rank == '0' ? "halves" : "copy", NULL);
            wait(NULL);
        }
        if (!fork())
            exit(0);
        wait(NULL);
    }
    return 0;
}
