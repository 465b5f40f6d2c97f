// Images, against values that are worked out from the specification's formulas.
#include <math.h>

#include "harness.h"

static const char *source =
    "kernel void sample(read_only image2d_t from, sampler_t how, float2 at, global float4 *to) {\n"
    "    *to = read_imagef(from, how, at);\n"
    "}\n"
    "kernel void paint(write_only image2d_t to, float4 colour) {\n"
    "    write_imagef(to, (int2)(get_global_id(0), 0), colour);\n"
    "}\n"
    "constant sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;\n"
    "kernel void whole(read_only image3d_t from, write_only image1d_array_t to) {\n"
    "    int4 sum = read_imagei(from, (int4)(1, 0, 1, 0)) + read_imagei(from, border, (int4)(-1));\n"
    "    write_imagei(to, (int2)(get_image_depth(from), 1), sum * 10);\n"
    "}\n";

static cl_program program;
static const size_t zero[3];

static cl_mem image_of(cl_image_format format, cl_image_desc shape, void *host) {
    cl_mem made =
        clCreateImage(context, host ? CL_MEM_COPY_HOST_PTR : 0, &format, &shape, host, &status);
    OK(status);
    return made;
}

static cl_float4 sample(cl_mem image, cl_bool is_normalized, int addressing, int filter, float x,
                        float y) {
    cl_kernel kernel = kernel_of(program, "sample");
    cl_sampler how = clCreateSampler(context, is_normalized, addressing, filter, &status);
    cl_float2 at = {{x, y}};
    cl_float4 got;
    cl_mem to = buffer_of(CL_MEM_WRITE_ONLY, sizeof got, NULL);
    SET(kernel, 0, image);
    SET(kernel, 1, how);
    SET(kernel, 2, at);
    SET(kernel, 3, to);
    OK(RUN(queue, kernel, 1, PLAIN));
    OK(clEnqueueReadBuffer(queue, to, CL_TRUE, 0, sizeof got, &got, PLAIN));
    return got;
}

static void sampling(void) {
    float texels[2][5] = {{1, 2, 4, 8}, {16, 32, 64, 128}};
    const cl_image_desc shape = {CL_MEM_OBJECT_IMAGE2D, 4, 2, .image_row_pitch = 20};
    cl_mem image = image_of((cl_image_format){CL_R, CL_FLOAT}, shape, texels);
    const struct { int is_normalized, addressing, filter; float x, y, red; } cases[] = {
        {0, CL_ADDRESS_NONE, CL_FILTER_NEAREST, 2.9, 1, 64},
        {0, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, -3, 1e30, 16},
        {0, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST, 4, 0, 0},
        {0, CL_ADDRESS_CLAMP, CL_FILTER_LINEAR, 4, 0.5, 4},
        {0, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR, 1.75, 1, 21.25},
        {1, CL_ADDRESS_REPEAT, CL_FILTER_NEAREST, -0.125, 2.25, 8},
        {1, CL_ADDRESS_REPEAT, CL_FILTER_LINEAR, 1, 0.25, 4.5},
        {1, CL_ADDRESS_MIRRORED_REPEAT, CL_FILTER_NEAREST, 1.375, -0.25, 4},
        {1, CL_ADDRESS_MIRRORED_REPEAT, CL_FILTER_LINEAR, 1, 0.25, 8},
    };
    for (int i = 0; i < sizeof cases / sizeof *cases; ++i) {
        cl_float4 got = sample(image, cases[i].is_normalized, cases[i].addressing, cases[i].filter,
                               cases[i].x, cases[i].y);
        EXPECT((got.x == cases[i].red && got.y == 0 && got.w == 1) || !printf("case %d\n", i));
    }
}

// A kernel's write and the host's fill give the same bytes, and a read undoes either.
static void formats(void) {
    cl_image_format all[256];
    cl_uint count;
    OK(clGetSupportedImageFormats(context, 0, CL_MEM_OBJECT_IMAGE2D, 256, all, &count));
    cl_kernel paint = kernel_of(program, "paint");
    const cl_float4 colour = {{0.25, -0.5, 0.75, 1}};
    SET(paint, 1, colour);
    for (cl_image_format *format = all; format < all + count; ++format) {
        const int type = format->image_channel_data_type, order = format->image_channel_order;
        if (type >= CL_SIGNED_INT8 && type <= CL_UNSIGNED_INT32) continue;
        cl_mem image = image_of(*format, (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 1, 2}, NULL);
        SET(paint, 0, image);
        OK(RUN(queue, paint, 1, PLAIN));
        OK(clEnqueueFillImage(queue, image, &colour, (size_t[]){0, 1, 0}, (size_t[]){1, 1, 1}, PLAIN));
        unsigned char rows[2][16] = {0};
        OK(clEnqueueReadImage(queue, image, CL_TRUE, zero, (size_t[]){1, 2, 1}, 16, 0, rows, PLAIN));
        EXPECT(!memcmp(rows[0], rows[1], 16));
        EXPECT(order != CL_BGRA || type != CL_UNORM_INT8 || !memcmp(rows, "\xbf\0\x40\xff", 4));
        cl_float4 got = sample(image, 0, CL_ADDRESS_NONE, CL_FILTER_NEAREST, 0, 0);
        EXPECT(fabsf(got.x - (order == CL_A ? 0 : 0.25f)) < 0.005f);
        EXPECT(fabsf(got.w - (order == CL_INTENSITY ? 0.25f : 1)) < 0.005f);
    }
}

static void integers(void) {
    signed char texels[2][1][2][2] = {[1][0][1] = {-5, 20}};
    const cl_image_format format = {CL_RG, CL_SIGNED_INT8};
    cl_mem from = image_of(format, (cl_image_desc){CL_MEM_OBJECT_IMAGE3D, 2, 1, 2}, texels);
    cl_mem to = image_of(format, (cl_image_desc){CL_MEM_OBJECT_IMAGE1D_ARRAY, 3, 0, 0, 2}, NULL);
    cl_kernel whole = kernel_of(program, "whole");
    EXPECT(clSetKernelArg(whole, 0, sizeof to, &to) == CL_INVALID_ARG_VALUE);
    SET(whole, 0, from);
    SET(whole, 1, to);
    OK(RUN(queue, whole, 1, PLAIN));
    const size_t origin[] = {2, 1, 0}, one[] = {1, 1, 1};
    size_t row, slice;
    signed char *view =
        clEnqueueMapImage(queue, to, CL_TRUE, CL_MAP_READ, origin, one, &row, &slice, PLAIN, &status);
    EXPECT(view[0] == -50 && view[1] == 127);
    OK(clEnqueueUnmapMemObject(queue, to, view, PLAIN));

    cl_mem buffer = counting(2);
    OK(clEnqueueCopyImage(queue, to, from, origin, zero, one, PLAIN));
    OK(clEnqueueCopyImageToBuffer(queue, from, buffer, zero, (size_t[]){1, 1, 2}, 4, PLAIN));
    EXPECT(int_at(buffer, 1) == 0x7fce);
}

int main(void) {
    start();
    program = build(source, NULL);
    sampling();
    formats();
    integers();
    puts("ok");
}
