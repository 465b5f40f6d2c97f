// What kernels written for GPUVerify expect of CUDA, and current toolkits do not declare.
#pragma once

#include "annotations.h"
#include "cuda_opaque.h"
#include "cuda_vectors.h"

typedef unsigned char uchar;

// GPUVerify's target has 32 bits, and files repeat these definitions.
typedef unsigned gv_size_t, gv_clock_t;
#define size_t gv_size_t
#define clock_t gv_clock_t

template <class = void> __device__ float saturate(float x) { return __saturatef(x); }

#ifdef GV_BODILESS_FUNCTIONS
#define GV_BODILESS(type, name, ...) __device__ type name(__VA_ARGS__) { return gv::any<type>(); }
GV_BODILESS_FUNCTIONS
#endif
