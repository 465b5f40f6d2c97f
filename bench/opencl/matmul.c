// A matrix product in tiles of local memory.
#include "host.h"

static const char *source = SOURCE(
kernel void matmul(global const float *a, global const float *b, global float *c, int n) {
  local float left[16][16], right[16][16];
  int x = get_local_id(0), y = get_local_id(1), col = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int t = 0; t < n; t += 16) {
    left[y][x] = a[row * n + t + x];
    right[y][x] = b[(t + y) * n + col];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + col] = sum;
});

int main(int argc, char **argv) {
  int n = multiple(192 * sqrt(start(argc, argv, source)), 16);
  size_t bytes = sizeof(float) * n * n;
  float *a = random_floats(n * n), *b = random_floats(n * n), *c = malloc(bytes);
  cl_mem da = buffer(bytes, a), db = buffer(bytes, b), dc = buffer(bytes, NULL);
  cl_kernel k = kernel("matmul");
  SET(k, 0, da), SET(k, 1, db), SET(k, 2, dc), SET(k, 3, n);
  launch(k, n, n, 16, 16);
  fetch(dc, bytes, c);
  for (int row = 0; row < n; row++) {
    int col = below(n);
    double sum = 0;
    for (int i = 0; i < n; i++) sum += a[row * n + i] * b[i * n + col];
    REQUIRE(is_near(c[row * n + col], sum));
  }
  return finish();
}
