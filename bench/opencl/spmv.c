// A sparse matrix in compressed rows of uneven length, times a vector.
#include "host.h"

static const char *source = SOURCE(
kernel void spmv(global const int *starts, global const int *columns, global const float *values,
                 global const float *x, global float *y, int n) {
  int row = get_global_id(0);
  if (row >= n) return;
  float sum = 0;
  for (int i = starts[row]; i < starts[row + 1]; i++) sum += values[i] * x[columns[i]];
  y[row] = sum;
});

int main(int argc, char **argv) {
  int n = 420000 * start(argc, argv, source);
  int *starts = calloc(n + 1, sizeof(int));
  for (int row = 0; row < n; row++) starts[row + 1] = starts[row] + 8 + below(17);
  int count = starts[n], *columns = random_ints(count, n);
  float *values = random_floats(count), *x = random_floats(n), *y = malloc(4 * n);
  cl_mem buffers[] = {buffer(4 * (n + 1), starts), buffer(4L * count, columns),
                      buffer(4L * count, values), buffer(4 * n, x), buffer(4 * n, NULL)};
  cl_kernel k = kernel("spmv");
  for (int i = 0; i < 5; i++) SET(k, i, buffers[i]);
  SET(k, 5, n);
  launch(k, multiple(n, 128), 1, 128, 1);
  fetch(buffers[4], 4 * n, y);
  for (int row = 0; row < n; row += 7) {
    double sum = 0;
    for (int i = starts[row]; i < starts[row + 1]; i++) sum += values[i] * x[columns[i]];
    REQUIRE(is_near(y[row], sum));
  }
  return finish();
}
