// Options in any order, a number from the standard input, and texts of the C++ library.
#include <cstring>
#include <iostream>
#include <string>
#include "support.h"

struct Settings {
    int size = 64, threads = 32;
} settings;

__global__ void fill(char *text, int n, int start) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (start <= i && i < n) text[i - start] = 'a';
}

int main(int argc, char **argv) {
    for (int i = 1; i + 1 < argc; i += 2) {
        if (strcmp(argv[i], "--size") == 0) settings.size = atoi(argv[i + 1]);
        else if (std::string(argv[i]) == "--threads") settings.threads = std::stoi(argv[i + 1]);
        else return 2;
    }
    int start;
    if (!(std::cin >> start) || start < 0 || start >= settings.size) return 2;
    if (settings.size > 1 << 20 || settings.threads < 1 || settings.threads > 1024) return 2;
    char *text;
    CHECK(cudaMalloc(&text, settings.size - start));
    int blocks = (settings.size + settings.threads - 1) / settings.threads;
    fill<<<blocks, settings.threads>>>(text, settings.size, start);
    std::cout << "filled " << settings.size << std::endl;
}
// FAILS IF `threads > 1024` BECOMES `threads > 2048`: invalid-launch
// FAILS IF `threads < 1 ` BECOMES `threads < 0 `: div-by-zero
// FAILS IF `text[i - start]` BECOMES `text[i]`: out-of-bounds
// FAILS IF `settings.size > 1 << 20 || ` BECOMES ``: int-overflow
