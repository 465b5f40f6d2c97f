#include "check.h"

// run block=4,3,2 grid=2,5,1
kernel void places(global int *seen) {
  CHECK(get_work_dim() == 3 && get_global_size(1) == 15 && get_num_groups(0) == 2);
  for (uint axis = 0; axis < 5; axis++) {
    CHECK(get_global_id(axis) == get_group_id(axis) * get_local_size(axis) + get_local_id(axis));
    CHECK(get_local_size(axis) == (axis < 3 ? 4 - axis : 1) && get_global_offset(axis) == 0);
  }
  CHECK(get_global_id(3) == 0 && get_global_size(3) == 1);
  CHECK(get_local_linear_id() == (get_local_id(2) * 3 + get_local_id(1)) * 4 + get_local_id(0));
  CHECK(get_global_linear_id() == (get_global_id(2) * 15 + get_global_id(1)) * 8 + get_global_id(0));
}

// names block=xz grid=x
kernel void constant_axes(global int *out) { out[get_global_id(0)] = get_local_size(2); }

int id_along(int axis) { return get_group_id(axis); }

// names block= grid=y
kernel void axis_through_a_call(global int *out) { out[id_along(1)] = 1; }

#define EXCHANGE(p, flags)                        \
  p[get_local_id(0)] = get_local_id(0);           \
  barrier(flags);                                 \
  CHECK(p[get_local_id(0) ^ 1] == (get_local_id(0) ^ 1))

// run block=64
kernel void local_argument(local int *p) { EXCHANGE(p, CLK_LOCAL_MEM_FENCE); }

// run block=64
kernel void flags_in_a_variable(global int *p, int n) { EXCHANGE(p, n / 20); }

// run block=64
// expect data-race
kernel void local_flag_for_global_memory(global int *p) { EXCHANGE(p, CLK_LOCAL_MEM_FENCE); }

// run block=64
// expect data-race
kernel void global_flag_for_local_memory() {
  local int p[64];
  EXCHANGE(p, CLK_GLOBAL_MEM_FENCE);
}

// run block=64
// expect barrier-divergence
kernel void exit_does_not_arrive() {
  if (get_local_id(0) == 63) return;
  work_group_barrier(CLK_LOCAL_MEM_FENCE);
}

// run block=20,2 grid=2
kernel void work_group_functions() {
  int rank = get_local_linear_id();
  CHECK(work_group_any(rank == 39) && !work_group_any(0));
  CHECK(work_group_all(rank + 1) && !work_group_all(rank));
  CHECK(work_group_broadcast(rank * 0.5f, 3, 1) == 11.5f);
  CHECK(work_group_reduce_add(rank) == 780 && work_group_reduce_min(rank - 5) == -5);
  CHECK(work_group_reduce_max((uint)rank - 5) == UINT_MAX);
  CHECK(work_group_scan_inclusive_add(1.0) == rank + 1);
  CHECK(work_group_scan_exclusive_max(rank) == (rank ? rank - 1 : INT_MIN));
}

// run block=64
// expect data-race
kernel void a_reduction_orders_no_memory(local int *p) {
  p[get_local_id(0)] = 1;
  CHECK(work_group_reduce_add(1) == 64 * p[get_local_id(0) ^ 1]);
}

// run block=40
kernel void sub_group_functions(local int *p) {
  int lane = get_sub_group_local_id(), size = get_sub_group_size();
  CHECK(get_num_sub_groups() == 2 && size == (get_sub_group_id() ? 8 : 32));
  CHECK(sub_group_any(lane == 7) && !sub_group_all(lane));
  CHECK(sub_group_broadcast(get_local_id(0), 2) == get_sub_group_id() * 32 + 2);
  CHECK(sub_group_reduce_add(1) == size && sub_group_reduce_max(lane * 1.f) == size - 1);
  CHECK(sub_group_scan_inclusive_add(2L) == 2 * lane + 2);
  CHECK(sub_group_scan_exclusive_min(-lane) == (lane ? 1 - lane : INT_MAX));
  CHECK(sub_group_shuffle_xor(lane, 1) == (lane ^ 1));
  p[get_local_id(0)] = lane;
  sub_group_barrier(CLK_LOCAL_MEM_FENCE);
  CHECK(p[get_local_id(0) ^ 1] == (lane ^ 1));
}
