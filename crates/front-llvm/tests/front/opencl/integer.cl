#include "check.h"

// expect assertion
kernel void a_false_check_is_seen() { SAME(abs((int2)(-1, 2)), (uint2)(1, 3)); }

kernel void magnitudes() {
  CHECK(abs(INT_MIN) == 0x80000000u);
  CHECK(abs(0xfffffffeu) == 0xfffffffeu);
  SAME(abs((char2)(-128, 5)), (uchar2)(128, 5));
  CHECK(abs_diff(INT_MIN, INT_MAX) == UINT_MAX);
  CHECK(abs_diff(1u, UINT_MAX) == UINT_MAX - 1);
  SAME(min((int3)(-1, 2, 9), 3), (int3)(-1, 2, 3));
  CHECK(max(1u, 0x80000000u) == 0x80000000u);
  CHECK(max(1L, LONG_MIN) == 1);
  SAME(clamp((short4)(-9, 0, 4, 9), (short)-2, (short)5), (short4)(-2, 0, 4, 5));
}

kernel void saturation() {
  SAME(add_sat((char2)(100, -100), (char2)(100, -100)), (char2)(127, -128));
  SAME(add_sat((uchar2)(200, 1), (uchar2)(100, 2)), (uchar2)(255, 3));
  CHECK(sub_sat(1u, 2u) == 0);
  CHECK(sub_sat(0L, LONG_MIN) == LONG_MAX);
  CHECK(mad_sat(LONG_MAX, 2L, LONG_MIN) == LONG_MAX - 1);
  CHECK(mad_sat(LONG_MIN, 2L, 5L) == LONG_MIN);
  CHECK(mad_sat(ULONG_MAX, 1UL, 1UL) == ULONG_MAX);
}

// run block=256
kernel void every_byte_against_wide_arithmetic() {
  char x = get_local_id(0);
  uchar u = x;
  for (int step = -128; step < 128; step += 17) {
    char y = step;
    uchar v = y;
    CHECK(mad_sat(x, (char)3, y) == clamp(x * 3 + y, -128, 127));
    CHECK(mad_sat(u, (uchar)2, v) == min(u * 2 + v, 255));
    CHECK(hadd(x, y) == (x + y) >> 1 && hadd(u, v) == (u + v) >> 1);
    CHECK(rhadd(x, y) == (x + y + 1) >> 1 && rhadd(u, v) == (u + v + 1) >> 1);
    CHECK(mul_hi(x, y) == (x * y) >> 8 && mul_hi(u, v) == (u * v) >> 8);
    CHECK(rotate(u, v) == (uchar)(u << (v & 7) | u >> (8 - (v & 7))));
  }
}

kernel void products() {
  CHECK(mul24(-3, 0x7fffff) == -3 * 0x7fffff);
  CHECK(mul24(0xffffffu, 0x1000u) == 0xfffff000u);
  CHECK(mad24(2, 3, INT_MAX) == INT_MIN + 5);
  CHECK(mul_hi(ULONG_MAX, 2UL) == 1 && mul_hi(-1L, 2L) == -1);
  CHECK(mad_hi(0x80000000u, 8u, 1u) == 5);
}

kernel void bits() {
  CHECK(clz((uchar)1) == 7 && clz((short)0) == 16 && clz(1L) == 63);
  CHECK(ctz(8) == 3 && ctz((uchar)0) == 8);
  SAME(popcount((int2)(-1, 6)), (int2)(32, 2));
  CHECK(rotate(0x80000001u, 33u) == 3 && rotate(1, -1) == INT_MIN);
  CHECK(upsample((char)-1, (uchar)0x80) == -128);
  CHECK(upsample(1u, 0x80000000u) == 0x180000000UL);
}
