// Replaces each sample with its difference from the one before it in its block.
// It has two faults. docs/tutorial.md finds and mends them.

//@ requires 0 < n && n <= 1000000 && len(samples) >= n && len(deltas) >= n
//@ requires blockDim.x == 256 && gridDim.x == (n + 255) / 256
__global__ void delta(const unsigned *samples, unsigned *deltas, int n)
{
    __shared__ unsigned tile[256];
    int t = threadIdx.x;
    int i = blockIdx.x * blockDim.x + t;
    tile[t] = i < n ? samples[i] : 0;
    unsigned before = tile[t - 1];
    if (i < n)
        deltas[i] = tile[t] - before;
}
