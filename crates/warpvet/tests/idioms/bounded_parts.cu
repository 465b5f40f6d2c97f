// A value that is no member of a maximum or a sum is bounded by it only if it is small enough.

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(o) >= 1
//@ requires -1e30f <= y && y <= 0 && fabsf(x) <= 1e30f
__global__ void over_a_magnitude(float *o, float x, float y) {
    float share = x / fmaxf(1.f, fabsf(x));
    o[0] = share * share;
}
// FAILS IF `share = x` BECOMES `share = y`

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(o) >= 1
//@ requires 0 <= y && y <= 1e10f && fabsf(x) <= 1e8f
__global__ void over_a_root(float *o, float x, float y) {
    o[0] = expf(x / sqrtf(fmaxf(1e10f, x * x)));
}
// FAILS IF `expf(x` BECOMES `expf(y`

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(o) >= 1 && 0 <= x && x <= 10
__global__ void rest_of_a_sum(float *o, float x, int c) {
    float whole = c ? 5.f : x, part = c ? 0.f : x;
    o[0] = sqrtf(whole - part);
}
// FAILS IF `5.f` BECOMES `-5.f`
