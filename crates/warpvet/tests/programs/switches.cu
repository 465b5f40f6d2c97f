// One-letter options in a struct on the heap, and a switch that changes what is copied.
#include <unistd.h>
#include "support.h"

struct Settings {
    int size, window;
    bool keeps;
};

__global__ void pool(const unsigned *in, unsigned *out, int count, int window) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) out[i] = in[i * window] + in[i * window + window - 1];
}

static bool parse(int argc, char **argv, Settings *settings) {
    for (int option; (option = getopt(argc, argv, "s:w:k")) != -1;) {
        switch (option) {
        case 's': settings->size = atoi(optarg); break;
        case 'w': settings->window = atoi(optarg); break;
        case 'k': settings->keeps = true; break;
        default: return false;
        }
    }
    return 0 < settings->window && settings->window <= settings->size && settings->size < 100000;
}

int main(int argc, char **argv) {
    Settings *settings = (Settings *)calloc(1, sizeof(Settings));
    if (!parse(argc, argv, settings)) return 2;
    const int size = settings->size, count = size / settings->window;
    unsigned *in, *out;
    CHECK(cudaMalloc(&in, size * sizeof(unsigned)));
    CHECK(cudaMalloc(&out, count * sizeof(unsigned)));
    CHECK(cudaMemset(in, 0, size * sizeof(unsigned)));
    pool<<<(size + 31) / 32, 32>>>(in, out, count, settings->window);
    if (settings->keeps) CHECK(cudaMemcpy(in, out, count * sizeof(unsigned), cudaMemcpyDefault));
}
// FAILS IF `(in, out, count, settings` BECOMES `(in, out, size, settings`: out-of-bounds
// FAILS IF `0 < settings->window` BECOMES `0 <= settings->window`: div-by-zero
// FAILS IF `cudaMemcpy(in, out, count` BECOMES `cudaMemcpy(in, out, 2 * size`: out-of-bounds
