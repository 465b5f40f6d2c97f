// Replaces each sample with its difference from the one before it in its block.
// It has two faults. docs/tutorial.md finds and mends them.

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
