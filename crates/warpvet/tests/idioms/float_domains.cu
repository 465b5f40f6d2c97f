// Functions that give NaN outside their domain. `isfinite` says that the data may have any size.

//@ requires len(x) >= 1 && forall k in 0..1: -1.0f <= x[k] && x[k] <= 1.0f
__global__ void of_acosf(float *x) { *x = acosf(*x); }
// FAILS IF `-1.0f <= x[k] && x[k] <= 1.0f` BECOMES `isfinite(x[k])`

//@ requires len(x) >= 1 && forall k in 0..1: 1.0f <= x[k] && x[k] <= 1e38f
__global__ void of_acoshf(float *x) { *x = acoshf(*x); }
// FAILS IF `1.0f <= x[k] && x[k] <= 1e38f` BECOMES `isfinite(x[k])`

//@ requires len(x) >= 1 && forall k in 0..1: -1.0f <= x[k] && x[k] <= 1.0f
__global__ void of_asinf(float *x) { *x = asinf(*x); }
// FAILS IF `-1.0f <= x[k] && x[k] <= 1.0f` BECOMES `isfinite(x[k])`

//@ requires len(x) >= 1 && forall k in 0..1: -0.999f <= x[k] && x[k] <= 0.999f
__global__ void of_atanhf(float *x) { *x = atanhf(*x); }
// FAILS IF `-0.999f <= x[k] && x[k] <= 0.999f` BECOMES `isfinite(x[k])`

//@ requires len(x) >= 1 && forall k in 0..1: 1e-38f <= x[k] && x[k] <= 1e38f
__global__ void of_logf(float *x) { *x = logf(*x); }
// FAILS IF `1e-38f <= x[k] && x[k] <= 1e38f` BECOMES `isfinite(x[k])`

//@ requires len(x) >= 1 && forall k in 0..1: 1e-38f <= x[k] && x[k] <= 1e38f
__global__ void of_log10f(float *x) { *x = log10f(*x); }
// FAILS IF `1e-38f <= x[k] && x[k] <= 1e38f` BECOMES `isfinite(x[k])`

//@ requires len(x) >= 1 && forall k in 0..1: -0.999f <= x[k] && x[k] <= 1e38f
__global__ void of_log1pf(float *x) { *x = log1pf(*x); }
// FAILS IF `-0.999f <= x[k] && x[k] <= 1e38f` BECOMES `isfinite(x[k])`

//@ requires len(x) >= 1 && forall k in 0..1: 1e-38f <= x[k] && x[k] <= 1e38f
__global__ void of_log2f(float *x) { *x = log2f(*x); }
// FAILS IF `1e-38f <= x[k] && x[k] <= 1e38f` BECOMES `isfinite(x[k])`

//@ requires len(x) >= 1 && forall k in 0..1: 0.0f <= x[k] && x[k] <= 1e38f
__global__ void of_sqrtf(float *x) { *x = sqrtf(*x); }
// FAILS IF `0.0f <= x[k] && x[k] <= 1e38f` BECOMES `isfinite(x[k])`

//@ requires len(x) >= 1 && forall k in 0..1: 1e-30f <= x[k] && x[k] <= 35.0f
__global__ void of_tgammaf(float *x) { *x = tgammaf(*x); }
// FAILS IF `1e-30f <= x[k] && x[k] <= 35.0f` BECOMES `isfinite(x[k])`

//@ requires len(x) >= 1 && forall k in 0..1: 1e-30f <= x[k] && x[k] <= 1e38f
__global__ void of_y0f(float *x) { *x = y0f(*x); }
// FAILS IF `1e-30f <= x[k] && x[k] <= 1e38f` BECOMES `isfinite(x[k])`

//@ requires len(x) >= 1 && forall k in 0..1: 1e-30f <= x[k] && x[k] <= 1e38f
__global__ void of_y1f(float *x) { *x = y1f(*x); }
// FAILS IF `1e-30f <= x[k] && x[k] <= 1e38f` BECOMES `isfinite(x[k])`
