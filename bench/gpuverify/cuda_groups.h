// Cooperative groups as CUDA 9 spelt them. The header is slow, so only its users include it.
#pragma once

#include <cooperative_groups.h>

namespace cooperative_groups {
template <class Group> __device__ void synchronize(const Group &group) { group.sync(); }
}
