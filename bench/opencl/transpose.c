// A transpose through a padded tile of local memory.
#include "host.h"

static const char *source = SOURCE(
kernel void transpose_tiles(global const float *in, global float *out, int n) {
  local float tile[16][17];
  int x = get_local_id(0), y = get_local_id(1);
  int left = get_group_id(0) * 16, top = get_group_id(1) * 16;
  tile[y][x] = in[(top + y) * n + left + x];
  barrier(CLK_LOCAL_MEM_FENCE);
  out[(left + y) * n + top + x] = tile[x][y];
});

int main(int argc, char **argv) {
  int n = multiple(1664 * sqrt(start(argc, argv, source)), 16);
  size_t bytes = sizeof(float) * n * n;
  float *in = random_floats(n * n), *out = malloc(bytes);
  cl_mem from = buffer(bytes, in), to = buffer(bytes, NULL);
  cl_kernel k = kernel("transpose_tiles");
  SET(k, 0, from), SET(k, 1, to), SET(k, 2, n);
  launch(k, n, n, 16, 16);
  fetch(to, bytes, out);
  for (int i = 0; i < n * n; i += 7) REQUIRE(out[i] == in[i % n * n + i / n]);
  return finish();
}
