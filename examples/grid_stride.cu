// Clamps every element, whatever the shape of the launch.

//@ requires 0 <= n && n <= 1000000000 && len(x) >= n
//@ requires gridDim.x <= 65535
__global__ void clamp(float *x, int n, float low, float high)
{
    int stride = gridDim.x * blockDim.x;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride)
        x[i] = fminf(fmaxf(x[i], low), high);
}
