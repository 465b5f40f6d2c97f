// What the programs here share.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>

#define CHECK(call)                                                                                \
    do {                                                                                           \
        cudaError_t status = (call);                                                               \
        if (status != cudaSuccess) {                                                               \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(status));        \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

static int parse_size(int argc, char **argv, int position, long limit) {
    char *end = nullptr;
    const long value = strtol(position < argc ? argv[position] : "", &end, 10);
    if (*end != '\0' || value < 1 || value > limit) {
        fprintf(stderr, "a size must be in 1..%ld\n", limit);
        exit(2);
    }
    return static_cast<int>(value);
}
