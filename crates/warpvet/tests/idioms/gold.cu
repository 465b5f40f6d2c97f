// Kernels whose `ensures` clauses are proved for all sizes.

//@ requires 0 < n && n <= 1000000 && len(x) >= n && len(y) >= n
//@ requires blockDim.x == 256 && gridDim.x == (n + 255) / 256
//@ ensures forall k in 0..n: y[k] == fmaxf(x[k], 0.0f)
__global__ void relu(const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] > 0.0f ? x[i] : 0.0f;
}
// FAILS IF `x[i] > 0.0f` BECOMES `x[i] > 1.0f`
// FAILS IF `x[i] : 0.0f` BECOMES `x[i] : x[i]`
// FAILS IF `i < n` BECOMES `i < n - 1`

//@ requires 0 < n && n <= 1000000 && len(y) >= n + 1 && gridDim.x <= 1024
//@ requires forall k in 0..n: 0 <= y[k] && y[k] <= 1000
//@ ensures forall k in 0..n: y[k] == 2 * old(y[k]) + 1
//@ ensures y[n] == old(y[n])
__global__ void in_place(int *y, int n) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) y[i] += y[i] + 1;
}
// FAILS IF `i += gridDim.x` BECOMES `i += 2 * gridDim.x`
// FAILS IF `y[n] == old(y[n])` BECOMES `y[n - 1] == old(y[n - 1])`

//@ requires 0 < n && n <= 1000000 && len(x) >= n && len(y) >= n && blockDim.x == 64 && gridDim.x == (n + 63) / 64
//@ ensures forall k in 0..n: y[k] == (x[k] > 9 ? 9 : x[k])
__global__ void overwritten(const unsigned *x, unsigned *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    y[i] = x[i];
    if (x[i] > 9) y[i] = 9;
}
// FAILS IF `if (x[i] > 9)` BECOMES `if (x[i] > 10)`

//@ requires 0 < n && n <= 1000000 && len(x) >= n && len(y) >= n && blockDim.x == 64 && gridDim.x == (n + 63) / 64
//@ ensures forall k in 0..n: y[k] == (x[k] + 1) % 256
__global__ void narrowed(const unsigned char *x, unsigned char *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = x[i] + 1;
}
// FAILS IF `(x[k] + 1) % 256` BECOMES `x[k] + 1`

//@ requires 0 < n && n <= 1000000 && 0 < taps && taps <= 1024 && len(x) >= n && len(h) >= taps && len(y) >= n + taps - 1
//@ requires blockDim.x == 256 && gridDim.x == (n + taps + 254) / 256
//@ requires forall k in 0..n: -1000 <= x[k] && x[k] <= 1000
//@ requires forall k in 0..taps: -1000 <= h[k] && h[k] <= 1000
//@ ensures forall k in 0..n + taps - 1: y[k] == sum j in 0..taps: (0 <= k - j && k - j < n ? h[j] * x[k - j] : 0)
__global__ void fir(const int *x, const int *h, int *y, int n, int taps) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, total = 0;
    if (i >= n + taps - 1) return;
    for (int j = 0; j < taps; j++)
        if (j <= i && i - j < n) total += h[j] * x[i - j];
    y[i] = total;
}
// FAILS IF `j <= i` BECOMES `j < i`
// FAILS IF `total = 0` BECOMES `total = 1`
// FAILS IF `j < taps;` BECOMES `j < taps - 1;`

//@ requires 0 < m && m <= 2048 && 0 < n && n <= 2048 && 0 < w && w <= 2048 && len(a) >= m * w && len(b) >= w * n && len(c) >= m * n
//@ requires blockDim.x == 16 && blockDim.y == 16 && gridDim.x == (n + 15) / 16 && gridDim.y == (m + 15) / 16
//@ requires forall k in 0..m * w: -1000 <= a[k] && a[k] <= 1000
//@ requires forall k in 0..w * n: -1000 <= b[k] && b[k] <= 1000
//@ ensures forall r in 0..m: forall s in 0..n: c[r * n + s] == (sum j in 0..w: a[r * w + j] * b[j * n + s])
__global__ void product(const int *a, const int *b, int *c, int m, int n, int w) {
    int row = blockIdx.y * 16 + threadIdx.y, col = blockIdx.x * 16 + threadIdx.x, total = 0;
    if (row >= m || col >= n) return;
    for (int k = 0; k < w; k++) total += a[row * w + k] * b[k * n + col];
    c[row * n + col] = total;
}
// FAILS IF `b[k * n + col]` BECOMES `b[col * w + k]`
// FAILS IF `total +=` BECOMES `total =`

//@ requires 0 < n && n <= 2048 && 0 < s && s <= 8 && len(x) >= n * s * n * s && len(y) >= n * n
//@ requires blockDim.x == 16 && blockDim.y == 16 && gridDim.x == (n + 15) / 16 && gridDim.y == gridDim.x
//@ ensures forall r in 0..n: forall c in 0..n: forall i in 0..s: forall j in 0..s: y[r * n + c] >= x[(r * s + i) * n * s + c * s + j]
//@ ensures forall r in 0..n: forall c in 0..n: exists i in 0..s: exists j in 0..s: y[r * n + c] == x[(r * s + i) * n * s + c * s + j]
__global__ void max_pool(const float *x, float *y, int n, int s) {
    int row = blockIdx.y * 16 + threadIdx.y, col = blockIdx.x * 16 + threadIdx.x;
    if (row >= n || col >= n) return;
    float best = x[row * s * n * s + col * s];
    for (int a = 0; a < s; a++)
        for (int b = 0; b < s; b++) best = fmaxf(best, x[(row * s + a) * n * s + col * s + b]);
    y[row * n + col] = best;
}
// FAILS IF `int b = 0` BECOMES `int b = 1`
// FAILS IF `best = x[row * s * n * s + col * s]` BECOMES `best = 0.0f`
// FAILS IF `fmaxf(best` BECOMES `fminf(best`

//@ requires 0 < n && n <= 2048 && 0 < s && s <= 64 && len(x) >= (n + s) * (n + s) && len(y) >= n * n
//@ requires blockDim.x == 128 && gridDim.x == (n * n + 127) / 128
//@ ensures forall r in 0..n: forall c in 0..n: y[r * n + c] == (sum i in 0..s: sum j in 0..s: x[(r + i) * (n + s) + c + j])
__global__ void box(const unsigned char *x, int *y, int n, int s) {
    int cell = blockIdx.x * blockDim.x + threadIdx.x, total = 0;
    if (cell >= n * n) return;
    for (int a = 0; a < s; a++)
        for (int b = 0; b < s; b++) total += x[(cell / n + a) * (n + s) + cell % n + b];
    y[cell] = total;
}
// FAILS IF `int b = 0` BECOMES `int b = 1`
// FAILS IF `b < s` BECOMES `b <= a`

//@ requires 0 < rows && rows <= 4096 && 0 < cols && cols <= 4096 && len(x) >= rows * cols && len(y) >= rows
//@ requires blockDim.x == 64 && gridDim.x == (rows + 63) / 64
//@ ensures forall r in 0..rows: forall c in 0..cols: y[r] <= x[r * cols + c]
//@ ensures forall r in 0..rows: exists c in 0..cols: y[r] == x[r * cols + c]
__global__ void row_min(const int *x, int *y, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    int least = x[row * cols];
    for (int k = 1; k < cols; k++)
        if (x[row * cols + k] < least) least = x[row * cols + k];
    y[row] = least;
}
// FAILS IF `k = 1` BECOMES `k = 2`
