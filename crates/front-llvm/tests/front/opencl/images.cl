#include "check.h"

// Each size of an image is 40.

constant sampler_t clamped = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
#define HERE (int2)(get_global_id(0), get_global_id(1))

// run block=8,8 grid=5,5
kernel void copy(read_only image2d_t from, write_only image2d_t to, sampler_t given) {
  SAME(get_image_dim(from), (int2)(get_image_width(to), 40));
  float4 outside = read_imagef(from, clamped, HERE - 1) + read_imagef(from, given, HERE + 99);
  write_imagef(to, HERE, read_imagef(from, HERE) + outside);
}

// run block=41
// expect out-of-bounds
kernel void write_past_a_row(write_only image2d_t to) { write_imagei(to, HERE, 1); }

// expect out-of-bounds
kernel void read_without_a_sampler(read_only image2d_t from, global uint4 *out) {
  *out = read_imageui(from, HERE - 1);
}

// run block=2,2
// expect data-race
kernel void one_texel(write_only image1d_t to) { write_imagei(to, get_local_id(0), get_local_id(1)); }

// run block=2
// expect data-race
kernel void read_a_neighbour(read_write image2d_t both) {
  write_imagei(both, HERE, read_imagei(both, HERE ^ (int2)(1, 0)));
}

// run block=4,4,4
kernel void volume(write_only image3d_t to, read_only image2d_array_t layers) {
  SAME(get_image_dim(to), (int4)(40, 40, 40, 0));
  SAME(get_image_dim(layers), (int2)(get_image_array_size(layers)));
  write_imageui(to, (int4)(HERE, get_global_id(2), 0), get_local_linear_id());
}
