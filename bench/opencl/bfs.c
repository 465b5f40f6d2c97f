// A breadth-first search of a random graph, level by level, with a queue that atomics fill.
#include "host.h"

static const char *source = SOURCE(
kernel void expand(global const int *starts, global const int *edges, global int *levels,
                   global const int *frontier, global int *next, global int *count, int size,
                   int level) {
  int i = get_global_id(0);
  if (i >= size) return;
  int node = frontier[i];
  for (int edge = starts[node]; edge < starts[node + 1]; edge++) {
    int other = edges[edge];
    if (atomic_cmpxchg(&levels[other], -1, level) == -1) next[atomic_inc(count)] = other;
  }
});

int main(int argc, char **argv) {
  int n = 560000 * start(argc, argv, source), size = 1, zero = 0;
  int *starts = calloc(n + 1, sizeof(int)), *levels = malloc(4 * n);
  for (int i = 0; i < n; i++) starts[i + 1] = starts[i] + 4 + below(9), levels[i] = i ? -1 : 0;
  int *edges = random_ints(starts[n], n);
  cl_mem graph[] = {buffer(4 * (n + 1), starts), buffer(4L * starts[n], edges), buffer(4 * n, levels)};
  int *zeros = calloc(n, sizeof(int));
  cl_mem queues[] = {buffer(4 * n, zeros), buffer(4 * n, zeros)}, count = buffer(4, NULL);
  cl_kernel k = kernel("expand");
  for (int level = 1; size > 0; level++) {
    REQUIRE(!clEnqueueWriteBuffer(queue, count, CL_TRUE, 0, 4, &zero, 0, NULL, NULL));
    for (int i = 0; i < 3; i++) SET(k, i, graph[i]);
    SET(k, 3, queues[level % 2]), SET(k, 4, queues[1 - level % 2]), SET(k, 5, count);
    SET(k, 6, size), SET(k, 7, level);
    launch(k, multiple(size, 128), 1, 128, 1);
    fetch(count, 4, &size);
  }
  fetch(graph[2], 4 * n, levels);
  for (int i = 0; i < n; i += 7)
    for (int edge = starts[i]; levels[i] >= 0 && edge < starts[i + 1]; edge++)
      REQUIRE(levels[edges[edge]] >= 0 && levels[edges[edge]] <= levels[i] + 1);
  return finish();
}
