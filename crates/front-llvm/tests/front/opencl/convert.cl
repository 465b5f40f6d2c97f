#include "check.h"

kernel void between_integers() {
  SAME(convert_uchar4((int4)(-1, 0, 255, 256)), (uchar4)(255, 0, 255, 0));
  SAME(convert_uchar4_sat((int4)(-1, 0, 255, 256)), (uchar4)(0, 0, 255, 255));
  SAME(convert_char2_sat((uint2)(UINT_MAX, 5)), (char2)(127, 5));
  CHECK(convert_ulong_sat((char)-1) == 0 && convert_ulong((char)-1) == ULONG_MAX);
  CHECK(convert_long_sat(ULONG_MAX) == LONG_MAX && convert_long(UINT_MAX) == 0xffffffffL);
}

kernel void to_integers() {
  float4 x = (float4)(2.5f, -2.5f, 3.5f, -0.7f);
  SAME(convert_int4(x), (int4)(2, -2, 3, 0));
  SAME(convert_int4_rte(x), (int4)(2, -2, 4, -1));
  SAME(convert_int4_rtp(x), (int4)(3, -2, 4, 0));
  SAME(convert_int4_rtn(x), (int4)(2, -3, 3, -1));
  SAME(convert_uchar3_sat_rte((float3)(300, -4, NAN)), (uchar3)(255, 0, 0));
  CHECK(convert_long_sat((double)NAN) == 0 && convert_long_sat(-INFINITY) == LONG_MIN);
}

kernel void to_floats() {
  CHECK(convert_float(16777217) == 16777216.f && convert_float_rtp(16777217) == 16777218.f);
  CHECK(convert_float_rtz(UINT_MAX) == 4294967040.f);
  CHECK(convert_float_rtn(0.1) < 0.1 && convert_float_rtp(0.1) > 0.1);
  SAME(convert_double2((float2)(0.5f, -1)), (double2)(0.5, -1));
}

kernel void reinterpretation(int n) {
  CHECK(as_uint(n / 40.f) == 0x3f800000);
  SAME(as_uchar4(0x04030200 + n), (uchar4)(40, 2, 3, 4));
  SAME(as_int3((float4)(0, 0, n / 40.f, 7)), (int3)(0, 0, 0x3f800000));
}
