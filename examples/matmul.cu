// c = a * b for row-major matrices of any size, staged through tiles of shared memory.

#define TILE 16

//@ requires 0 < m && m <= 32768 && 0 < n && n <= 32768 && 0 < k && k <= 32768
//@ requires len(a) >= m * k && len(b) >= k * n && len(c) >= m * n
//@ requires blockDim.x == TILE && gridDim.x == (n + TILE - 1) / TILE
//@ requires blockDim.y == TILE && gridDim.y == (m + TILE - 1) / TILE
//@ requires forall i in 0..m * k: fabsf(a[i]) <= 1e17f
//@ requires forall i in 0..k * n: fabsf(b[i]) <= 1e17f
__global__ void matmul(const float *a, const float *b, float *c, int m, int n, int k)
{
    __shared__ float a_tile[TILE][TILE];
    __shared__ float b_tile[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * TILE + ty;
    int col = blockIdx.x * TILE + tx;

    float sum = 0.0f;
    for (int base = 0; base < k; base += TILE) {
        a_tile[ty][tx] = row < m && base + tx < k ? a[row * k + base + tx] : 0.0f;
        b_tile[ty][tx] = base + ty < k && col < n ? b[(base + ty) * n + col] : 0.0f;
        __syncthreads();
        for (int i = 0; i < TILE; i++)
            sum += a_tile[ty][i] * b_tile[i][tx];
        __syncthreads();
    }
    if (row < m && col < n)
        c[row * n + col] = sum;
}
