// What kernels written for GPUVerify expect of OpenCL C beyond the standard.
#pragma once

#include "annotations.h"

// From AMD's extension cl_ext_atomic_counters_32.
typedef volatile __global uint *counter32_t;
