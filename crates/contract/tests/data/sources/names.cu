#include <cuda_fp16.h>
#include <climits>
#include <limits>

#define LOOSE 10+2
#define TOTAL (w * h)
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define KERNEL extern "C" __global__

constexpr int kTile = 32;
static const float kLimit = 2.5f;
enum class Mode : unsigned char { Off, On = 200 };
namespace config { enum { Depth = -3 }; }
template <class T> struct Traits { static constexpr int kLanes = 16 / sizeof(T); };
struct Edge { short from; int to; float weights[3]; };
struct Shape { int dims[2]; float *out; bool flag; };
struct Limits { int low, high[2]; };
__constant__ Limits limits;
__constant__ int table[8];

//@ requires w < LOOSE * 2 && len(x) >= TOTAL
//@ requires gridDim.x == CEIL_DIV(w, kTile) && h <= INT_MAX
//@ requires forall k in 0..LOOSE: x[k] < kLimit
//@ requires mode == Mode::On && h > config::Depth && flag
KERNEL void __launch_bounds__(256) constants(float *x, int w, int h, Mode mode, bool flag) { x[w + h] = 0; }

//@ requires blockDim.x == N * Traits<T>::kLanes && bytes(p) >= n * sizeof(T)
//@ requires len(p) > 0 && p[0] < (T)3 && n < std::numeric_limits<short>::max()
template <class T, int N>
__global__ void templated(T *p, unsigned n)
{
    p[0] = N;
}
template __global__ void templated<double, 4>(double *, unsigned);

//@ requires forall k in 0..len(edges): edges[k].to < edges->from && edges[k].weights[2] > 0
//@ requires shape.dims[1] > 0 && len(shape.out) > 3 && !shape.flag
//@ requires forall d in 0..len(shape.dims): shape.dims[d] < 9
//@ requires limits.low < limits.high[1] && table[2] < len(table)
//@ requires h[0] < 1 && scale > 0 && v[1].z == 0
__global__ void fields(const Edge *edges, Shape shape, const __half *h, __half scale, float4 *v)
{
    shape.out[shape.dims[0]] = 0;
}

//@ requires len(scratch) >= kRows && len(bytes_) >= 4
__global__ void declared_inside(int *out)
{
    using Cell = long long;
    constexpr int kRows = 7;
    extern __shared__ Cell scratch[];
    if (threadIdx.x > 0) {
        extern __shared__ char bytes_[];
        *out = bytes_[0];
    }
    scratch[0] = 1;
}

constexpr int kDims[2] = {5, 600};
struct Base { int rows; };
struct Derived : Base { union { int cols; float scale; }; };

//@ requires d.rows == kDims[1] && d.cols < kDims[2]
__global__ void tables(Derived d) {}
