// A histogram of bytes, with atomics in local and then in global memory.
#include "host.h"

static const char *source = SOURCE(
kernel void histogram(global const uchar *in, global uint *bins, int n) {
  local uint own[256];
  int t = get_local_id(0);
  own[t] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&own[in[i]]);
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&bins[t], own[t]);
});

int main(int argc, char **argv) {
  int n = 10000000 * start(argc, argv, source);
  unsigned char *values = malloc(n);
  unsigned expected[256] = {0}, bins[256] = {0};
  for (int i = 0; i < n; i++) expected[values[i] = below(256)]++;
  cl_mem in = buffer(n, values), out = buffer(sizeof bins, bins);
  cl_kernel k = kernel("histogram");
  SET(k, 0, in), SET(k, 1, out), SET(k, 2, n);
  launch(k, multiple(n / 64.0, 256), 1, 256, 1);
  fetch(out, sizeof bins, bins);
  for (int i = 0; i < 256; i++) REQUIRE(bins[i] == expected[i]);
  return finish();
}
