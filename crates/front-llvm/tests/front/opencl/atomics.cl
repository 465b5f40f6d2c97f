#include "check.h"

kernel void version_1(global int *p, global uint *u, global float *f, global long *wide) {
  CHECK(atomic_inc(p) == 0 && atomic_add(p, 9) == 1 && atomic_sub(p, 3) == 10);
  CHECK(atomic_dec(p) == 7 && atomic_min(p, -1) == 6 && atomic_xchg(p, 12) == -1);
  CHECK(atomic_and(p, 6) == 12 && atomic_or(p, 1) == 4 && atomic_xor(p, 7) == 5);
  CHECK(atomic_cmpxchg(p, 3, 8) == 2 && atomic_cmpxchg(p, 2, 8) == 2 && *p == 8);
  CHECK(atom_max(u, UINT_MAX) == 0 && *u == UINT_MAX);
  CHECK(atomic_xchg(f, 2.f) == 0 && *f == 2 && atom_dec(wide) == 0 && *wide == -1);
}

kernel void version_2(global atomic_int *p, global atomic_float *f, global atomic_flag *flag) {
  atomic_init(p, 5);
  CHECK(atomic_fetch_sub(p, 2) == 5 && atomic_exchange_explicit(p, 7, memory_order_relaxed) == 3);
  int expected = 1;
  CHECK(!atomic_compare_exchange_strong(p, &expected, 9) && expected == 7);
  CHECK(atomic_compare_exchange_strong_explicit(p, &expected, 9, memory_order_acq_rel,
                                                memory_order_relaxed, memory_scope_work_group));
  CHECK(atomic_load(p) == 9);
  float negative_zero = -0.f;
  CHECK(!atomic_compare_exchange_strong(f, &negative_zero, 1.f));
  CHECK(!atomic_flag_test_and_set(flag) && atomic_flag_test_and_set(flag));
  atomic_flag_clear(flag);
  CHECK(!atomic_flag_test_and_set(flag));
}

// run block=8 grid=2
kernel void device_scope(global atomic_int *p, global int *q) {
  atomic_fetch_add_explicit(p, 1, memory_order_relaxed);
  atomic_inc(q);
}

// run grid=2
// expect data-race
kernel void scope_too_narrow(global atomic_int *p) {
  atomic_fetch_add_explicit(p, 1, memory_order_relaxed, memory_scope_work_group);
}

void publish(global int *data, global atomic_int *flag, memory_order give, memory_order take) {
  if (get_group_id(0) == 0) {
    *data = 7;
    atomic_store_explicit(flag, 1, give);
  } else {
    while (!atomic_load_explicit(flag, take)) {}
    CHECK(*data == 7);
  }
}

// run grid=2
kernel void release_and_acquire(global int *data, global atomic_int *flag) {
  publish(data, flag, memory_order_release, memory_order_acquire);
}

// run grid=2
// expect data-race
kernel void release_alone(global int *data, global atomic_int *flag) {
  publish(data, flag, memory_order_release, memory_order_relaxed);
}

// run grid=2
kernel void fences(global int *data, global int *flag) {
  if (get_group_id(0) == 0) {
    *data = 7;
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_release, memory_scope_device);
    atomic_inc(flag);
  } else {
    while (!atomic_or(flag, 0)) {}
    atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_acquire, memory_scope_device);
    CHECK(*data == 7);
  }
}
