#define TILE 16
#define LAST (kCount - 1)
typedef struct { char tag; uint ids[2]; } Item;
enum { kCount = 5 };
__constant int kSide = 3;

//@ requires get_local_size(0) == TILE && get_global_size(1) <= LAST * kSide
//@ requires len(scratch) >= get_local_size(0) && len(halves) >= n && len(rows) == 4
//@ requires forall k in 0..n: items[k].ids[1] < n && colours[k].z >= FLT_MIN && size.y > items[k].tag
//@ requires may_alias(out, colours) && uninitialized(out) && aligned(out, 4) && out != NULL
__kernel __attribute__((reqd_work_group_size(TILE, 1, 1)))
void tiled(__global const Item *items, __global const float4 *colours, __global const half *halves,
           __global int *out, __local short *scratch, uint n, int2 size)
{
    __local int rows[4][TILE];
    //@ invariant i <= n && get_global_id(0) >= 0
    for (uint i = 0; i < n; i++) out[i] = rows[0][i] + 1;
}

//@ requires len(out) >= 1
kernel void inner(global int *out) { *out = 1; }

kernel void outer(global int *out) { inner(out + 1); }
