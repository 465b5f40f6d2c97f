// A line that ends in `// KIND` has that fault, and no other line has any.
//@ requires may_be_nonfinite(odd)
kernel void faults(global float *y, float zero, float big, float odd) {
    *y++ = acos(big); // fp-invalid
    *y++ = ((float4)(1.0f) / (float4)(1.0f, zero, 1.0f, 1.0f)).y; // fp-div-by-zero
    *y++ = 0.f / 0.f; // fp-invalid
    *y++ = (int)3e10f; // conversion
    *y++ = convert_int(big); // conversion
    *y++ = convert_int_sat(big);
    *y++ = INFINITY + odd;
    *y++ = select(1.0f, log(zero), zero > 0.0f);
    *y++ = select(1.0f, log2(zero), zero == 0.0f); // fp-div-by-zero
    *y++ = 1.0f / (1.0f + native_exp(big));
    *y++ = 1.0f / exp(big); // fp-overflow
}
