#include "check.h"

// Buffers have 4096 bytes.

kernel void three_lanes_are_packed(global int *p) {
  vstore3((int3)(1, 2, 3), 1, p);
  CHECK(p[2] == 0 && p[3] == 1 && p[5] == 3 && p[6] == 0);
  SAME(vload4(1, p + 1), (int4)(3, 0, 0, 0));
  SAME(vload3(0, p + 1021), (int3)(0));
}

// expect out-of-bounds
kernel void last_lane_outside(global int *p) { p[0] = vload4(0, p + 1021).x; }

kernel void halves(global half *p) {
  global ushort *bits = (global ushort *)p;
  vstore_half(1.f, 1, p);
  vstore_half2_rtp((float2)(1.0001f, -1.0001f), 1, p);
  CHECK(bits[1] == 0x3c00 && bits[2] == 0x3c01 && bits[3] == 0xbc00);
  SAME(vload_half2(0, p + 1), (float2)(1, 1 + 0x1p-10f));
  vstorea_half3((double3)(2), 1, p);
  CHECK(bits[3] == 0xbc00 && bits[4] == 0x4000 && bits[7] == 0);
  SAME(vloada_half3(1, p), (float3)(2));
}

// expect misaligned
kernel void aligned_halves(global half *p, global float4 *out) { *out = vloada_half4(0, p + 2); }

kernel void shuffles() {
  SAME(shuffle((int4)(10, 11, 12, 13), (uint2)(3, 5)), (int2)(13, 11));
  SAME(shuffle2((float2)(1, 2), (float2)(3, 4), (uint4)(3, 2, 4, 1)), (float4)(4, 3, 1, 2));
}

// run block=4
kernel void each_item_writes_its_own_lane(global int4 *p) {
  switch (get_local_id(0)) {
  case 0: p->x = 1; break;
  case 1: p->y = 2; break;
  case 2: p->zw = (int2)(3, 4); break;
  }
}
