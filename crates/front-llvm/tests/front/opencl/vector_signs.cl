#include "check.h"

typedef struct { float weight; int2 at; } Cell;

// expect int-overflow
kernel void signed_variable(int n) { int4 v = INT_MAX; v += n; }

kernel void unsigned_variable(uint n) { uint4 v = INT_MAX; v += n; SAME(v, (uint4)0x80000027u); }

// expect int-overflow
kernel void signed_field(global Cell *p) { p->at = INT_MIN; p->at = -p->at; }

// expect int-overflow
kernel void signed_literals(global float2 *p, int n) {
  *p = convert_float2((int2)(n, n) * (int2)(1 << 30, 1));
}

kernel void wrapping_idiom(int n) {
  int4 a = INT_MAX, b = n;
  int4 sum = as_int4(as_uint4(a) + as_uint4(b));
  SAME(sum, (int4)(INT_MIN + 39));
}

static short2 twice(short2 v) { return v + v; }

// expect int-overflow
kernel void through_a_call(short n) { twice((short2)(n, 20000)); }

// run block=2
kernel void lanes_of_one_vector(global int2 *p) {
  if (get_local_id(0)) p->x += 1; else p->y += 1;
}

// run block=2
// expect data-race
kernel void whole_vector(global int2 *p) {
  if (get_local_id(0)) p->x = 1; else *p = 2;
}

kernel void wide_shift_is_masked(int n) { CHECK((1 << n) == 256); }

// has i32 name("v.z")
// has param c.at.y i32 signed
// has object @scratch shared
// has object @table constant
kernel void parameters(uint3 v, Cell c, local int *scratch, constant float *table) {}
