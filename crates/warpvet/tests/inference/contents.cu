// Ranges, order and distinctness of what buffers hold.

__global__ void gather(const int *idx, const float *table, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = table[idx[i]];
}
// NEEDS gridDim.x * blockDim.x <= 2147483647
// NEEDS len(idx) >= n
// NEEDS len(y) >= n
// NEEDS forall k in 0..n: 0 <= idx[k] && idx[k] < len(table)

__global__ void scatter(const int *idx, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[idx[i]] = x[i];
}
// NEEDS gridDim.x * blockDim.x <= 2147483647
// NEEDS len(idx) >= n
// NEEDS len(x) >= n
// NEEDS distinct(idx, 0..n)
// NEEDS forall k in 0..n: 0 <= idx[k] && idx[k] < len(y)

__global__ void segments(const int *offsets, int *owner, int rows) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r < rows)
        for (int j = offsets[r]; j < offsets[r + 1]; j++)
            owner[j] = r;
}
// NEEDS gridDim.x * blockDim.x <= 2147483647
// NEEDS len(offsets) >= rows + 1
// NEEDS forall k in 0..rows: 0 <= offsets[k] && offsets[k] <= offsets[k + 1]
// NEEDS forall k in 1..rows + 1: offsets[k] <= len(owner)

__global__ void sparse(const int *offsets, const int *cols, const int *x, int *y, int rows) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows)
        return;
    int best = 0;
    for (int j = offsets[r]; j < offsets[r + 1]; j++)
        best = max(best, x[cols[j]]);
    y[r] = best;
}
// NEEDS gridDim.x * blockDim.x <= 2147483647
// NEEDS len(offsets) >= rows + 1
// NEEDS len(y) >= rows
// NEEDS forall k in 0..rows: 0 <= offsets[k]
// NEEDS forall k in 0..len(cols): 0 <= cols[k] && cols[k] < len(x)
// NEEDS forall k in 1..rows + 1: offsets[k] <= len(cols)

__global__ void histogram(const int *keys, unsigned *counts, int n) {
    __shared__ unsigned bins[64];
    if (threadIdx.x == 0)
        for (int b = 0; b < 64; b++)
            bins[b] = 0;
    __syncthreads();
    for (int i = threadIdx.x; i < n; i += blockDim.x)
        atomicAdd(&bins[keys[i]], 1);
    __syncthreads();
    if (threadIdx.x == 0)
        counts[0] = bins[0];
}
// NEEDS n + blockDim.x <= 2147483647
// NEEDS len(keys) >= n
// NEEDS len(counts) >= 1
// NEEDS forall k in 0..n: 0 <= keys[k] && keys[k] <= 63

struct Run {
    int first, count;
};

__global__ void fields(const Run *runs, const int *x, int *y) {
    int best = 0;
    for (int j = 0; j < runs[threadIdx.x].count; j++)
        best = max(best, x[runs[threadIdx.x].first + j]);
    y[threadIdx.x] = best;
}
// NEEDS len(runs) >= blockDim.x
// NEEDS len(y) >= blockDim.x
// NEEDS forall k in 0..blockDim.x: ((const int *)runs)[2 * k + 1] + ((const int *)runs)[2 * k] <= 2147483647
// NEEDS forall k in 0..blockDim.x: 0 <= ((const int *)runs)[2 * k] && ((const int *)runs)[2 * k + 1] + ((const int *)runs)[2 * k] <= len(x)

__global__ void pick(const int *rows, const int *which, int *y, long long pitch) {
    y[blockIdx.x] = rows[blockIdx.x * pitch + which[blockIdx.x]];
}
// NEEDS 0 < pitch
// NEEDS pitch * gridDim.x <= 9223372036854775807
// NEEDS len(which) >= gridDim.x
// NEEDS len(y) >= gridDim.x
// NEEDS forall k in 0..gridDim.x: 0 <= which[k] && (gridDim.x - 1) * pitch + which[k] < len(rows)
