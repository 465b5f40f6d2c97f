// The host's own loads and stores, which are seen when warpvet builds the source.
// RUN: | waited | clean | | 5 5 7
// RUN: | early_read | missing-sync
// RUN: | early_compare | missing-sync
// RUN: | early_write | missing-sync
// RUN: | read_while_copied | clean
// RUN: | other_half | clean
// RUN: | managed | missing-sync
// RUN: | managed_variable | missing-sync
// RUN: | registered | missing-sync
// RUN: | polled | clean | | 5
// RUN: | callback | clean | | 5
// RUN: | device_pointer | address-space
// RUN: | freed | use-after-free
// RUN: | past_the_end | out-of-bounds
#include <atomic>
#include <cstdio>
#include <cstring>

constexpr int N = 256;
__managed__ int counter = 2;

__global__ void fill(int *y) { y[threadIdx.x] = 5; }
__global__ void bump() { counter += 5; }

static std::atomic<int> called;
static void show(void *x) {
    printf("%d\n", *(int *)x);
    called = 1;
}

int main(int, char **argv) {
    auto is = [&](const char *name) { return !strcmp(argv[1], name); };
    static int plain[N];
    int *device, *pinned, *managed;
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaMalloc(&device, sizeof plain);
    cudaMallocHost(&pinned, sizeof plain);
    cudaMallocManaged(&managed, sizeof plain);
    // These addresses are harmless now, and must not be taken to stay so.
    for (int i = 0; i < N; i++)
        pinned[i] = managed[i] = plain[i] + counter;
    fill<<<1, N, 0, stream>>>(device);
    auto fetch = [&](int *to, int count) {
        cudaMemcpyAsync(to, device, count * sizeof(int), cudaMemcpyDeviceToHost, stream);
    };
    if (is("waited")) {
        fetch(pinned, N);
        fill<<<1, N, 0, stream>>>(managed);
        bump<<<1, 1, 0, stream>>>();
        cudaStreamSynchronize(stream);
        printf("%d %d %d\n", pinned[3], managed[3], counter);
    } else if (is("early_read")) {
        fetch(pinned, N);
        printf("%d\n", pinned[3]); // FAULT: missing-sync
    } else if (is("early_compare")) {
        fetch(pinned, N);
        printf("%d\n", memcmp(plain, pinned, sizeof plain)); // FAULT: missing-sync
    } else if (is("early_write") || is("read_while_copied")) {
        cudaMemcpyAsync(device, pinned, sizeof plain, cudaMemcpyHostToDevice, stream);
        printf("%d\n", pinned[3]);
        if (is("early_write"))
            pinned[3] = 1; // FAULT: missing-sync
    } else if (is("other_half")) {
        fetch(pinned, N / 2 + 1);
        memset(pinned + N / 2 + 1, 0, (N / 2 - 1) * sizeof(int));
    } else if (is("managed")) {
        fill<<<1, N>>>(managed);
        printf("%d\n", managed[N - 1]); // FAULT: missing-sync
    } else if (is("managed_variable")) {
        bump<<<1, 1>>>();
        printf("%d\n", counter); // FAULT: missing-sync
    } else if (is("registered")) {
        cudaHostRegister(plain, sizeof plain, 0);
        fetch(plain, N);
        printf("%d\n", plain[3]); // FAULT: missing-sync
    } else if (is("polled")) {
        fetch(pinned, N);
        while (*(volatile int *)&pinned[N - 1] != 5) {
        }
        printf("%d\n", pinned[3]);
    } else if (is("callback")) {
        fetch(pinned, N);
        cudaLaunchHostFunc(stream, show, pinned);
        while (!called) {
        }
        pinned[0] = 0;
    } else if (is("device_pointer")) {
        printf("%d\n", device[0]); // FAULT: address-space
    } else if (is("freed")) {
        cudaFreeHost(pinned);
        pinned[0] = 1; // FAULT: use-after-free
    } else if (is("past_the_end")) {
        managed[N] = 1; // FAULT: out-of-bounds
    } else {
        return 2;
    }
}
