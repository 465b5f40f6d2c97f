// Sums each block's slice of x with a tree in shared memory.

#define THREADS 256

//@ requires 0 < n && n <= 1000000000
//@ requires blockDim.x == THREADS && gridDim.x == (n + THREADS - 1) / THREADS
//@ requires len(x) >= n && len(sums) >= gridDim.x
//@ requires forall k in 0..n: fabsf(x[k]) <= 1e36f
__global__ void block_sums(const float *x, float *sums, int n)
{
    __shared__ float partial[THREADS];
    int t = threadIdx.x;
    int i = blockIdx.x * blockDim.x + t;
    partial[t] = i < n ? x[i] : 0.0f;
    __syncthreads();

    for (int stride = blockDim.x / 2; stride > 0; stride /= 2) {
        if (t < stride)
            partial[t] += partial[t + stride];
        __syncthreads();
    }
    if (t == 0)
        sums[blockIdx.x] = partial[0];
}
