// Each library function's results go to an array of its own, which is held to that function's bound.
constexpr int COUNT = 512;

#define UNARY(EACH) \
    EACH(acos) EACH(acosh) EACH(asin) EACH(asinh) EACH(atan) EACH(atanh) EACH(cbrt) EACH(cos) \
    EACH(cosh) EACH(cospi) EACH(erf) EACH(erfc) EACH(erfcinv) EACH(erfcx) EACH(erfinv) EACH(exp) \
    EACH(exp10) EACH(exp2) EACH(expm1) EACH(log) EACH(log10) EACH(log1p) EACH(log2) EACH(logb) \
    EACH(normcdfinv) EACH(rcbrt) EACH(rsqrt) EACH(sin) EACH(sinh) EACH(sinpi) EACH(tan) EACH(tanh)
#define BINARY(EACH) EACH(atan2) EACH(hypot) EACH(pow) EACH(rhypot)

#define DECLARE(name) __device__ float of_##name##f[COUNT]; __device__ double of_##name[COUNT];
UNARY(DECLARE) BINARY(DECLARE)

__global__ void library(const double *xs, const double *ys) {
    int i = threadIdx.x;
    double x = xs[i] * xs[i] * xs[i], y = ys[i];
#define ONE(name) of_##name##f[i] = name##f(x), of_##name[i] = name(x);
#define TWO(name) of_##name##f[i] = name##f(x, y), of_##name[i] = name(x, y);
    UNARY(ONE) BINARY(TWO)
}
