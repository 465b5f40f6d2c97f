// Waiting for a work-group's copies orders them, and no other access.

//@ requires get_local_size(0) == 32 && get_num_groups(0) == 1 && len(x) >= 32 && len(y) >= 32
__kernel void staged(__global const int *x, __global int *y) {
    __local int in[32], own[32], out[32];
    int t = get_local_id(0);
    own[t] = t;
    event_t loaded = async_work_group_copy(in, x, 32, 0);
    wait_group_events(1, &loaded);
    out[t] = in[31 - t] ^ own[t];
    barrier(CLK_LOCAL_MEM_FENCE);
    event_t stored = async_work_group_copy(y, out, 32, 0);
    wait_group_events(1, &stored);
}
// FAILS IF `^ own[t]` BECOMES `^ own[31 - t]`
// FAILS IF `wait_group_events(1, &loaded);` BECOMES `out[t] = in[t]; wait_group_events(1, &loaded);`
// FAILS IF `CLK_LOCAL_MEM_FENCE` BECOMES `CLK_GLOBAL_MEM_FENCE`

//@ requires get_local_size(0) == 1 && get_num_groups(0) == 1 && len(x) >= 1
__kernel void vector_sign(__global uint4 *x) {
    x[0] = as_uint4(as_uint4(x[0]) + 1);
}
// FAILS IF `as_uint4(x[0])` BECOMES `as_int4(x[0])`
// FAILS IF `as_uint4(x[0])` BECOMES `convert_int4(x[0])`
// FAILS IF `as_uint4(x[0])` BECOMES `vload4(0, (__global int *)x)`

//@ requires get_local_size(0) == 32 && get_num_groups(0) <= 4 && len(x) >= 256 && 0 < n && n < 32
__kernel void same_arguments(__global const int *x, int n) {
    __local int tile[64];
    event_t loaded = async_work_group_copy(tile + n, x + 32 * get_group_id(0), n, 0);
    wait_group_events(1, &loaded);
    printf("%d %s\n", n, "copied");
}
// FAILS IF `get_group_id(0), n` BECOMES `get_group_id(0), get_local_id(0)`
// FAILS IF `tile + n` BECOMES `tile + get_local_id(0) / 16`
