#include "check.h"

// run block=8
kernel void there_and_back(global int *p, global int *q) {
  local int tile[8];
  int id = get_local_id(0);
  p[2 * id] = id;
  barrier(CLK_GLOBAL_MEM_FENCE);
  prefetch(p, 16);
  event_t in = async_work_group_strided_copy(tile, p, 8, 2, 0);
  wait_group_events(1, &in);
  CHECK(tile[7 - id] == 7 - id);
  event_t out[2];
  out[0] = async_work_group_strided_copy(q, tile, 8, 3, 0);
  out[1] = async_work_group_copy(q + 100, tile, 8, 0);
  async_work_group_copy(q + 200, tile, 8, out[0]);
  wait_group_events(2, out);
  CHECK(q[3 * id] == id && q[100 + id] == id && q[200 + id] == id);
}

// run block=8
kernel void in_a_loop(global float16 *p, int n) {
  local float16 tile[2];
  for (int i = 0; i < n; i++) {
    event_t in = async_work_group_copy(tile, p + i, 2, 0);
    wait_group_events(1, &in);
    SAME(tile[1], (float16)(0));
    barrier(CLK_LOCAL_MEM_FENCE);
  }
}

// run block=8
// expect data-race
kernel void a_barrier_does_not_wait(global int *p, global int *q) {
  local int tile[8];
  event_t in = async_work_group_copy(tile, p, 8, 0);
  barrier(CLK_LOCAL_MEM_FENCE);
  q[get_local_id(0)] = tile[get_local_id(0)];
  wait_group_events(1, &in);
}

// run block=8
// expect data-race
kernel void source_not_ready(global int *p) {
  local int tile[8];
  tile[get_local_id(0)] = 1;
  event_t out = async_work_group_copy(p, tile, 8, 0);
  wait_group_events(1, &out);
}

// run block=8
// expect barrier-divergence
kernel void not_every_item_copies(global int *p, local int *tile) {
  if (get_local_id(0) < 4) async_work_group_copy(tile, p, 8, 0);
}

// expect out-of-bounds
kernel void three_lanes_are_copied_as_four(global int3 *p) {
  local int tile[7];
  event_t in = async_work_group_copy((local int3 *)tile, p, 2, 0);
  wait_group_events(1, &in);
}

// expect unknown
kernel void waiting_for_one_of_two(global int *p, local int *a, local int *b) {
  event_t first = async_work_group_copy(a, p, 8, 0), second = async_work_group_copy(b, p, 8, 0);
  wait_group_events(1, &second);
}

// run block=8
// expect barrier-divergence
kernel void joining_different_events(global int *p, local int *a) {
  event_t first = async_work_group_copy(a, p, 8, 0), second = async_work_group_copy(a + 8, p, 8, 0);
  async_work_group_copy(a + 16, p, 8, *(get_local_id(0) < 4 ? &first : &second));
}
