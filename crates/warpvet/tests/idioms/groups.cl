// Work-group and sub-group functions.

//@ requires get_local_size(0) == 64 && get_num_groups(0) == 2 && len(x) >= 128
//@ requires forall k in 0..128: -1000 <= x[k] && x[k] <= 1000
__kernel void group_sums(__global int *x) {
    int own = x[get_global_id(0)];
    int whole = work_group_reduce_add(own) + 1, before = work_group_scan_exclusive_add(own);
    uint wrapped = work_group_reduce_add(0xf0000000u);
    x[get_global_id(0)] = whole ^ before ^ wrapped ^ sub_group_reduce_add(own);
}
// FAILS IF `reduce_add(own) + 1` BECOMES `reduce_add(1 << 25)`
// FAILS IF `exclusive_add(own)` BECOMES `exclusive_add(-(1 << 26))`
// FAILS IF `sub_group_reduce_add(own)` BECOMES `sub_group_reduce_add(1 << 28)`

//@ requires get_local_size(0) == 64 && get_num_groups(0) == 2 && len(x) >= 128 && 0 <= s && s < 63
__kernel void group_broadcast(__global int *x, int s) {
    x[get_global_id(0)] = work_group_broadcast(x[get_global_id(0)], s + get_group_id(0));
}
// FAILS IF `s < 63` BECOMES `s < 64`
// FAILS IF `s + get_group_id(0)` BECOMES `get_local_id(0) / 32`
