// A line that ends in `// KIND` has that fault, and no other line has any.
#include <cuda_fp16.h>
#include <math.h>

__device__ float choose(bool first, float a, float b) { return first ? a : b; }
__device__ float sigmoid(float x) { return 1.0f / (1.0f + expf(-x)); }

//@ requires may_be_nonfinite(odd)
__global__ void faults(float *y, float zero, float big, float odd) {
    *y++ = zero / zero; // fp-invalid
    *y++ = big / zero; // fp-div-by-zero
    *y++ = logf(zero); // fp-div-by-zero
    *y++ = big * big; // fp-overflow
    *y++ = __half2float(__float2half(big)); // fp-overflow
    *y++ = (int)big; // conversion
    *y++ = __float2int_rn(big);

    // What the compiler folds.
    *y++ = 0.f / 0.f; // fp-invalid
    *y++ = 1.0 / 0.0; // fp-div-by-zero
    *y++ = (int)3e10f; // conversion
    *y++ = (unsigned char)-1.0; // conversion
    *y++ = (int)3e5f + 1.f / 4.f;
    *y++ = INFINITY;
    *y++ = NAN + odd;
    *y++ = fmaxf(-INFINITY, big) - INFINITY;
    *y++ = odd - odd; // fp-invalid

    // One fault is one finding.
    float first = (big + 1.0f) * big; // fp-overflow
    *y++ = (int)(first - first);

    // Discarded results.
    float inverse = 1.0f / zero;
    *y++ = zero != 0.0f ? 2.0f * inverse : 0.0f;
    *y++ = choose(zero > 0.0f, sqrtf(-big), 1.0f);
    *y++ = choose(zero == 0.0f, sqrtf(-2.0f - zero), 1.0f); // fp-invalid
    float ratio = (zero + zero) / zero;
    *y++ = isnan(ratio) ? 0.0f : ratio;
    float root = sqrtf(zero - 3.0f);
    if (zero > 3.0f)
        *y = root;
    y++;

    // Absorbed infinities.
    *y++ = sigmoid(-big);
    *y++ = big / (2.0f + __expf(big));
    *y++ = 1.0 / (1.0 + expf(big - 1.0f));
    *y++ = 1.0f / expf(big - 2e29f); // fp-overflow
    *y++ = fminf(expf(big - 3e29f), 1.0f); // fp-overflow
    *y++ = 1.0f / (1.0f + big * 1e20f); // fp-overflow
    float twice = expf(big - 4e29f); // fp-overflow
    *y++ = twice / (1.0f + twice);

    //@ allow fp-div-by-zero: an empty row has the score minus infinity
    *y++ = log2f(zero);
}
