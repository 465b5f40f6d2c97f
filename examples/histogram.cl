// Counts byte values: each work-group fills a local histogram, then adds it to the global one.

#define BINS 256

//@ requires 0 < n && n <= 1000000000
//@ requires get_local_size(0) == BINS && get_num_groups(0) == (n + BINS - 1) / BINS
//@ requires len(data) >= n && len(counts) >= BINS
__kernel void histogram(__global const uchar *data, __global uint *counts, int n)
{
    __local uint local_counts[BINS];
    int bin = get_local_id(0);
    int i = get_global_id(0);
    local_counts[bin] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (i < n)
        atomic_inc(&local_counts[data[i]]);
    barrier(CLK_LOCAL_MEM_FENCE);

    atomic_add(&counts[bin], local_counts[bin]);
}
