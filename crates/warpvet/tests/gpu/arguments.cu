// Each way in which a launch file passes something to a kernel.
namespace filter {
struct Window {
    char step;
    alignas(16) short ends[2];
    const float *samples;
};

__constant__ float weights[2];

//@ requires may_alias(out, tail) && aligned(out, 4) && aligned(tail, 4)
template <class T> __global__ void apply(bool negate, Window window, T scale, T *out, T *tail, int *count) {
    extern __shared__ float staged[];
    int i = threadIdx.x;
    staged[i] = window.samples[window.ends[0] + i * window.step];
    __syncthreads();
    out[i] = (negate ? -scale : scale) * staged[i ^ 1] + weights[i & 1];
    tail[i] = window.ends[1];
    if (count)
        atomicAdd(count, 1);
}
}
