// Where machine integers and mathematical ones part.

#include <cassert>

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(y) >= 8
__global__ void wrapping_sum(int *y, unsigned start, unsigned count) {
    if (start < 8 && count < 8 - start) y[start] = y[count];
}
// FAILS IF `start < 8 && count < 8 - start` BECOMES `start + count < 8`
// FAILS IF `start < 8 && count` BECOMES `count`

//@ requires blockDim.x == 1 && gridDim.x == 1 && 1 <= n && n <= 100 && len(y) >= n
__global__ void counting_down(int *y, unsigned n) {
    for (unsigned i = n - 1; i < n; i--) y[i] = 0;
}
// FAILS IF `i < n` BECOMES `i >= 0`

//@ requires blockDim.x == 64 && gridDim.x == 1 && len(y) >= 4294967296
__global__ void wrapping_product(char *y) {
    y[threadIdx.x * (1u << 26)] = threadIdx.x;
}
// FAILS IF `<< 26` BECOMES `<< 27`

//@ requires blockDim.x == 256 && gridDim.x == 1 && len(y) >= 512
__global__ void narrowing(int *y) {
    unsigned char own = threadIdx.x;
    y[own] = threadIdx.x;
}
// FAILS IF `blockDim.x == 256` BECOMES `blockDim.x == 257`
// FAILS IF `unsigned char` BECOMES `signed char`

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(y) >= 8
__global__ void narrowed_guard(int *y, long long at) {
    if ((unsigned long long)at < 8) y[at] = 1;
}
// FAILS IF `(unsigned long long)at` BECOMES `(unsigned)at`

//@ requires blockDim.x == 1 && gridDim.x == 1 && 0 <= n && n <= 127 && len(y) >= n
__global__ void narrow_counter(int *y, int n) {
    for (signed char i = 0; i < n; i++) y[i] = 0;
}
// FAILS IF `n <= 127` BECOMES `n <= 128`

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(y) >= 1
__global__ void promotion(unsigned *y, unsigned short a) {
    y[0] = (unsigned)a * a;
}
// FAILS IF `(unsigned)a` BECOMES `a`

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(y) >= 5
__global__ void negative_remainder(int *y, int key) {
    y[(key % 5 + 5) % 5] = 1;
}
// FAILS IF `(key % 5 + 5) % 5` BECOMES `key % 5`

//@ requires blockDim.x == 8 && gridDim.x == 1 && len(y) >= 8
__global__ void negative_quotient(int *y) {
    int centred = 2 * (int)threadIdx.x - 7;
    y[(centred >> 1) + 4] = threadIdx.x;
}
// FAILS IF `centred >> 1` BECOMES `centred / 2`

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(y) >= 1
__global__ void least_by_minus_one(int *y, int a, int b) {
    if (b > 0 || b < -1) y[0] = a % b;
}
// FAILS IF `b < -1` BECOMES `b < 0`
