// Ranges, order and distinctness of what buffers hold.

__global__ void gather(const int *idx, const float *table, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = table[idx[i]];
}

__global__ void scatter(const int *idx, const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[idx[i]] = x[i];
}

__global__ void segments(const int *offsets, int *owner, int rows) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r < rows)
        for (int j = offsets[r]; j < offsets[r + 1]; j++)
            owner[j] = r;
}

__global__ void sparse(const int *offsets, const int *cols, const int *x, int *y, int rows) {
    int r = blockIdx.x * blockDim.x + threadIdx.x;
    if (r >= rows)
        return;
    int best = 0;
    for (int j = offsets[r]; j < offsets[r + 1]; j++)
        best = max(best, x[cols[j]]);
    y[r] = best;
}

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

struct Run {
    int first, count;
};

__global__ void fields(const Run *runs, const int *x, int *y) {
    int best = 0;
    for (int j = 0; j < runs[threadIdx.x].count; j++)
        best = max(best, x[runs[threadIdx.x].first + j]);
    y[threadIdx.x] = best;
}
