// A sum by a tree in local memory.
#include "host.h"

static const char *source = SOURCE(
kernel void reduce(global const int *in, global int *out, int n) {
  local int part[256];
  int t = get_local_id(0), i = get_global_id(0);
  part[t] = i < n ? in[i] : 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int reach = 128; reach > 0; reach /= 2) {
    if (t < reach) part[t] += part[t + reach];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (t == 0) out[get_group_id(0)] = part[0];
});

int main(int argc, char **argv) {
  int n = 1200000 * start(argc, argv, source), expected = 0, sum;
  int *values = random_ints(n, 8);
  for (int i = 0; i < n; i++) expected += values[i];
  cl_mem in = buffer(n * sizeof(int), values);
  cl_kernel k = kernel("reduce");
  for (int groups; n > 1; n = groups) {
    groups = (n + 255) / 256;
    cl_mem out = buffer(groups * sizeof(int), NULL);
    SET(k, 0, in), SET(k, 1, out), SET(k, 2, n);
    launch(k, groups * 256, 1, 256, 1);
    in = out;
  }
  fetch(in, sizeof sum, &sum);
  REQUIRE(sum == expected);
  return finish();
}
