// Eight steps of a five-point stencil. A plane is its fixed point.
#include "host.h"

static const char *source = SOURCE(
kernel void relax(global const float *in, global float *out, int n) {
  int x = get_global_id(0), y = get_global_id(1), at = y * n + x;
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1)
    out[at] = in[at];
  else
    out[at] = 0.2f * (in[at] + in[at - 1] + in[at + 1] + in[at - n] + in[at + n]);
});

int main(int argc, char **argv) {
  int n = multiple(608 * sqrt(start(argc, argv, source)), 16);
  size_t bytes = sizeof(float) * n * n;
  float *grid = malloc(bytes);
  for (int i = 0; i < n * n; i++) grid[i] = i / n + 2 * (i % n);
  cl_mem grids[] = {buffer(bytes, grid), buffer(bytes, NULL)};
  cl_kernel k = kernel("relax");
  for (int step = 0; step < 8; step++) {
    SET(k, 0, grids[step % 2]), SET(k, 1, grids[1 - step % 2]), SET(k, 2, n);
    launch(k, n, n, 16, 16);
  }
  fetch(grids[1], bytes, grid);
  for (int i = 0; i < n * n; i++) REQUIRE(is_near(grid[i], i / n + 2 * (i % n)));
  return finish();
}
