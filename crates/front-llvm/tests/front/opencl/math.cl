#include "check.h"

kernel void as_in_c() {
  SAME(fmax((float2)(NAN, 3), 1.f), (float2)(1, 3));
  SAME(round((double2)(2.5, -2.5)), (double2)(3, -3));
  CHECK(rint(2.5f) == 2 && trunc(-1.5f) == -1 && sqrt((half)4) == 2);
  SAME(ldexp((float2)(1, 3), 4), (float2)(16, 48));
  NEAR(native_exp(1.f), M_E_F);
  NEAR(half_log2(8.f), 3);
  NEAR(native_divide(1.f, 4.f), native_recip(4.f));
  NEAR(native_rsqrt(4.f) + half_sqrt(4.f), 2.5f);
}

kernel void beyond_c() {
  NEAR(acospi(-1.f), 1);
  NEAR(atan2pi(1.f, -1.f), 0.75f);
  CHECK(mad(2.f, 3.f, 4.f) == 10);
  CHECK(maxmag(-3.f, 2.f) == -3 && minmag(-3.f, 2.f) == 2 && maxmag(-2.f, 2.f) == 2);
  CHECK(isnan(nan(1u)) && isnan(nan(1UL)));
  CHECK(pown(-2.f, 3) == -8 && pown(-1.f, INT_MAX) == -1 && pown(NAN, 0) == 1);
  CHECK(powr(2.f, 3.f) == 8 && powr(0.f, 2.f) == 0);
  NEAR(rootn(-8.f, 3), -2);
}

// without floats
kernel void outside_their_domains() {
  CHECK(isnan(powr(-1.f, 2.f)) && isnan(powr(0.f, 0.f)) && isnan(powr(1.f, INFINITY)));
  CHECK(isnan(powr(NAN, 0.f)) && isnan(powr(1.f, NAN)) && isnan(powr(INFINITY, 0.f)));
  CHECK(isnan(rootn(-8.f, 2)) && isnan(rootn(8.f, 0)));
  CHECK(ilogb(10.f) == 3 && ilogb(0.f) == FP_ILOGB0 && ilogb(NAN) == FP_ILOGBNAN);
}

// expect fp-invalid
kernel void even_root_of_a_negative(global float *y) { *y = rootn(-8.f, 2); }

// expect fp-invalid
kernel void power_of_a_negative(global float *y) { *y = powr(-8.f, 2.f); }

kernel void second_results() {
  float2 whole, cosine;
  int2 exponent, sign;
  SAME(fract((float2)(-1.25f, -1e-20f), &whole), (float2)(0.75f, 0x1.fffffep-1f));
  SAME(whole, (float2)(-2, -1));
  SAME(fract((float2)(INFINITY, 3), &whole), (float2)(0));
  SAME(modf((float2)(-1.25f, 2.5f), &whole), (float2)(-0.25f, 0.5f));
  SAME(whole, (float2)(-1, 2));
  SAME(frexp((double2)(8, 0.75), &exponent), (double2)(0.5, 0.75));
  SAME(exponent, (int2)(4, 0));
  SAME(sincos((float2)(0), &cosine), (float2)(0));
  SAME(cosine, (float2)(1));
  lgamma_r((float2)(-0.5f, -1.5f), &sign);
  SAME(sign, (int2)(-1, 1));
}

kernel void common() {
  SAME(clamp((float3)(-1, 0.5f, 2), 0.f, 1.f), (float3)(0, 0.5f, 1));
  NEAR(degrees(M_PI_F) / 180, radians(180.f) / M_PI_F);
  SAME(mix((float2)(0, 2), (float2)(4, 4), 0.25f), (float2)(1, 2.5f));
  SAME(step(1.f, (float3)(0, 1, 2)), (float3)(0, 1, 1));
  SAME(smoothstep(0.f, 4.f, (float3)(-1, 1, 9)), (float3)(0, 0.15625f, 1));
  SAME(sign((float4)(-3, NAN, 0, 0.1f)), (float4)(-1, 0, 0, 1));
  CHECK(signbit(sign(-0.f)) && min(1.f, 2.f) == 1);
}

kernel void geometric() {
  CHECK(dot((float4)(1, 2, 3, 4), (float4)(5, 6, 7, 8)) == 70 && dot(2.f, 3.f) == 6);
  SAME(cross((float4)(1, 2, 3, 9), (float4)(4, 5, 6, 9)), (float4)(-3, 6, -3, 0));
  CHECK(length(-2.f) == 2 && fast_length((float2)(3, 4)) == 5);
  NEAR(length((float2)(3e30f, 4e30f)) / 5e30f, 1);
  NEAR(distance((float3)(1, 1, 1), (float3)(2, 3, 3)), 3);
  NEAR(normalize((float2)(3, -4)).y, -0.8f);
  SAME(normalize((float2)(0)), fast_normalize((float2)(0)));
  SAME(normalize((float2)(-INFINITY, 5)), (float2)(-1, 0));
}

kernel void relational() {
  CHECK(isless(1.f, 2.f) == 1 && isnotequal(NAN, NAN) == 1 && islessgreater(NAN, 1.f) == 0);
  SAME(isgreaterequal((float3)(1, 2, NAN), (float3)(2)), (int3)(0, -1, 0));
  SAME(isinf((double2)(INFINITY, 1)), (long2)(-1, 0));
  SAME(isnormal((float4)(0, FLT_MIN, FLT_MIN / 2, INFINITY)), (int4)(0, -1, 0, 0));
  CHECK(isunordered(1.f, NAN) && isordered(1.f, 2.f) && isfinite(FLT_MAX));
  CHECK(any((int2)(1, -1)) == 1 && !any((int2)(1, 2)) && !all((char2)(-1, 1)) && !any(1));
  CHECK(select(1, 2, 1) == 2 && select(1.f, 2.f, 0u) == 1);
  SAME(select((int2)(1), (int2)(2), (uint2)(1, 0x80000000)), (int2)(1, 2));
  CHECK(bitselect(0x0f0f, 0x3333, 0x00ff) == 0x0f33 && bitselect(2.f, -1.f, -0.f) == -2);
}
