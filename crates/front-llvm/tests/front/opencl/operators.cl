#include "check.h"

// Scalar arguments are 40.

kernel void shift_counts_are_masked(int n) {
  CHECK(1 << n == 256 && 1 << 33 == 2 && 1L << n == 0x10000000000L);
  SAME((int2)(1, -512) << n, (int2)(256, -131072));
  SAME((uchar2)(3, 128) >> (uchar2)(9, 15), (uchar2)(1, 1));
}

// expect int-overflow
kernel void signed_vector_sum(global int4 *out, int n) { *out = (int4)(0, 0, INT_MAX, 0) + n; }

// expect int-overflow
kernel void signed_vector_product(global long2 *out, long n) { *out = (long2)(LONG_MAX / 2) * n; }

// expect int-overflow
kernel void signed_vector_negation(global int2 *out, int n) {
  int2 least = INT_MIN + 40 - n;
  *out = -least;
}

// expect int-overflow
kernel void signed_vector_in_memory(global int2 *out, int n) {
  out[0] = INT_MAX;
  out[0] += n;
}

// expect int-overflow
kernel void signed_vector_from_a_built_in(global int2 *out, uint n) {
  *out = convert_int2((uint2)(n)) * max((int2)(INT_MAX), 0);
}

kernel void unsigned_vectors_wrap(uint n) {
  uint4 most = UINT_MAX;
  SAME(most + n, (uint4)(39));
  int2 half_way = INT_MAX;
  SAME(as_uint2(half_way) + as_uint2(half_way), (uint2)(UINT_MAX - 1));
  SAME(abs(half_way) + abs(half_way), (uint2)(UINT_MAX - 1));
}

// expect div-by-zero
kernel void scalar_division(global int *out, int n) { *out = 7 / (n - 40); }

// expect div-by-zero
kernel void vector_remainder(global uint2 *out, uint n) { *out = (uint2)(7) % (uint2)(1, n - 40); }

constant short table[] = {3, 1, 4, 1, 5};

kernel void constant_table(int n) { CHECK(table[n / 10] == 5); }

// expect out-of-bounds
kernel void past_a_constant_table(global int *out, int n) { *out = table[n / 8]; }

kernel void printing(int n) { printf("%d %v2d\n", n, (int2)(n)); }
