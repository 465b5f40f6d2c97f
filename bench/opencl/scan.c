// An exclusive prefix sum: Blelloch's in each group, and then the same over the groups' totals.
#include "host.h"

static const char *source = SOURCE(
kernel void scan(global int *data, global int *totals, int n) {
  local int tile[512];
  int t = get_local_id(0), base = get_group_id(0) * 512, gap = 1;
  for (int i = t; i < 512; i += 256) tile[i] = base + i < n ? data[base + i] : 0;
  for (int active = 256; active > 0; active /= 2, gap *= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < active) tile[gap * (2 * t + 2) - 1] += tile[gap * (2 * t + 1) - 1];
  }
  if (t == 0) {
    totals[get_group_id(0)] = tile[511];
    tile[511] = 0;
  }
  for (int active = 1; active < 512; active *= 2) {
    gap /= 2;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < active) {
      int a = gap * (2 * t + 1) - 1, b = gap * (2 * t + 2) - 1, left = tile[a];
      tile[a] = tile[b];
      tile[b] += left;
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = t; i < 512; i += 256) if (base + i < n) data[base + i] = tile[i];
}
kernel void add(global int *data, global const int *totals, int n) {
  int i = get_global_id(0);
  if (i < n) data[i] += totals[i / 512];
});

static void scan(cl_mem data, int n) {
  int groups = (n + 511) / 512;
  cl_mem totals = buffer(groups * sizeof(int), NULL);
  cl_kernel first = kernel("scan"), second = kernel("add");
  SET(first, 0, data), SET(first, 1, totals), SET(first, 2, n);
  launch(first, groups * 256, 1, 256, 1);
  if (groups == 1) return;
  scan(totals, groups);
  SET(second, 0, data), SET(second, 1, totals), SET(second, 2, n);
  launch(second, groups * 512, 1, 256, 1);
}

int main(int argc, char **argv) {
  int n = 640000 * start(argc, argv, source);
  int *values = random_ints(n, 8), *sums = malloc(n * sizeof(int));
  cl_mem data = buffer(n * sizeof(int), values);
  scan(data, n);
  fetch(data, n * sizeof(int), sums);
  for (int i = 0, sum = 0; i < n; sum += values[i++]) REQUIRE(sums[i] == sum);
  return finish();
}
