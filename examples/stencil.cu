// One step of heat diffusion on the interior of a 3-D grid, with the seven-point stencil.

//@ requires 3 <= nx && nx <= 1024 && 3 <= ny && ny <= 1024 && 3 <= nz && nz <= 1024
//@ requires len(in) >= nx * ny * nz && len(out) >= nx * ny * nz
//@ requires blockDim.x == 8 && gridDim.x == (nx + 7) / 8
//@ requires blockDim.y == 8 && gridDim.y == (ny + 7) / 8
//@ requires blockDim.z == 4 && gridDim.z == (nz + 3) / 4
//@ requires 0.0f <= rate && rate <= 1.0f
//@ requires forall k in 0..nx * ny * nz: fabsf(in[k]) <= 1e30f
__global__ void diffuse(const float *in, float *out, int nx, int ny, int nz, float rate)
{
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < 1 || x >= nx - 1 || y < 1 || y >= ny - 1 || z < 1 || z >= nz - 1)
        return;

    int plane = nx * ny;
    int i = z * plane + y * nx + x;
    float around = in[i - 1] + in[i + 1] + in[i - nx] + in[i + nx] + in[i - plane] + in[i + plane];
    out[i] = in[i] + rate * (around - 6.0f * in[i]);
}
