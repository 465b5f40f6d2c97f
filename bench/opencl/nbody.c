// The pull of every body on every other, with vector types.
#include "host.h"

static const char *source = SOURCE(
kernel void pull(global const float4 *bodies, global float4 *forces, int n) {
  int i = get_global_id(0);
  float4 own = bodies[i], force = 0, space = (float4)(1, 1, 1, 0);
  for (int j = 0; j < n; j++) {
    float4 other = bodies[j], gap = (other - own) * space;
    float inverse = rsqrt(dot(gap, gap) + 0.01f);
    force += gap * (other.w * inverse * inverse * inverse);
  }
  forces[i] = force;
});

int main(int argc, char **argv) {
  int n = multiple(2752 * start(argc, argv, source), 64);
  float *bodies = random_floats(4 * n), *forces = malloc(16 * n);
  cl_mem in = buffer(16 * n, bodies), out = buffer(16 * n, NULL);
  cl_kernel k = kernel("pull");
  SET(k, 0, in), SET(k, 1, out), SET(k, 2, n);
  launch(k, n, 1, 64, 1);
  fetch(out, 16 * n, forces);
  for (int i = 0; i < n; i += 61) {
    double force = 0;
    for (int j = 0; j < n; j++) {
      double square = 0.01;
      for (int a = 0; a < 3; a++) square += pow(bodies[4 * j + a] - bodies[4 * i + a], 2);
      force += (bodies[4 * j] - bodies[4 * i]) * bodies[4 * j + 3] / (square * sqrt(square));
    }
    REQUIRE(is_near(forces[4 * i], force));
  }
  return finish();
}
