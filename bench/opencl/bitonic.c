// A bitonic sort in global memory, with one launch for each stage.
#include "host.h"

static const char *source = SOURCE(
kernel void stage(global int *data, int size, int gap) {
  int t = get_global_id(0), low = 2 * t - (t & (gap - 1)), high = low + gap;
  int a = data[low], b = data[high];
  if ((a > b) == ((low & size) == 0)) {
    data[low] = b;
    data[high] = a;
  }
});

int main(int argc, char **argv) {
  int n = 1 << (int)ceil(log2(131072 * start(argc, argv, source)));
  int *values = random_ints(n, 1 << 30);
  long long sum = 0;
  for (int i = 0; i < n; i++) sum += values[i];
  cl_mem data = buffer(4L * n, values);
  cl_kernel k = kernel("stage");
  for (int size = 2; size <= n; size *= 2) {
    for (int gap = size / 2; gap > 0; gap /= 2) {
      SET(k, 0, data), SET(k, 1, size), SET(k, 2, gap);
      launch(k, n / 2, 1, 256, 1);
    }
  }
  fetch(data, 4L * n, values);
  for (int i = 0; i < n; sum -= values[i++]) REQUIRE(i == 0 || values[i - 1] <= values[i]);
  REQUIRE(sum == 0);
  return finish();
}
