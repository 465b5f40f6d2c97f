// Kernels that must compute the same from source and from optimised PTX. Each is run by one
// block of 64 threads, on 256 random words `in` and 256 zeros `out`.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define KERNEL(name) extern "C" __global__ void name(const unsigned *in, unsigned *out)

KERNEL(integers) {
  unsigned t = threadIdx.x, a = in[t], b = in[t + 64];
  unsigned long long wide = (unsigned long long)a * b + in[t + 128];
  out[t] = (a >> 5 & 0x7ff) + (a << 7 | a >> 25) + a / 7 + (int)b % 10 + (a & b | ~a & t);
  out[t + 64] = wide / (b | 1) + (wide >> 41) + (signed char)a * (short)b;
  out[t + 128] = (a < b ? a : b) + ((int)a > (int)b) + (a ^ ~b) % 3 + (b >> 24 | b << 8 & 0xff0000);
}

KERNEL(floats) {
  unsigned t = threadIdx.x;
  float x = in[t] % 1000, y = in[t + 64] % 64 + 1.0f;
  __half2 pair = __hmul2(__floats2half2_rn(x, y), __float2half2_rn(0.5f));
  __nv_bfloat16 small = __hadd(__float2bfloat16(x), __float2bfloat16(y));
  out[t] = (unsigned)(x / y * 16) + (unsigned)((double)x / y) + (x > y);
  out[t + 64] = __half_as_ushort(__hmax(pair.x, pair.y)) << 16 | __bfloat16_as_ushort(small);
}

KERNEL(shared_memory) {
  __shared__ uint4 first[64];
  __shared__ unsigned second[64];
  unsigned t = threadIdx.x;
  first[t] = reinterpret_cast<const uint4 *>(in)[t];
  second[t] = t;
  __syncthreads();
  const unsigned *row = t % 2 ? second : &first[t / 2].x;
  unsigned sum = 0;
  for (const unsigned *p = row; p != row + t % 13; ++p) sum = sum * 3 + *p;
  out[t] = sum + __syncthreads_count(sum % 2);
}

struct Range {
  const unsigned *start;
  unsigned char length;
  unsigned long long seed;
};

__device__ __noinline__ Range narrowed(Range range, unsigned *sum) {
  for (unsigned i = 0; i < range.length; ++i) *sum += range.start[i] ^ range.seed >> i;
  return {range.start + 1, (unsigned char)(range.length / 2), range.seed * 5};
}

KERNEL(calls_and_locals) {
  unsigned t = threadIdx.x, counts[4] = {};
  Range range = {in + t, (unsigned char)(t % 9), in[t] * 0x10001ull};
  while (range.length > 0) range = narrowed(range, &counts[range.length % 4]);
  switch (in[t] % 6) {
    case 0: out[t] = counts[0]; break;
    case 1: out[t] = counts[1] + 1; return;
    case 2: out[t + 64] = counts[2]; break;
    case 4: out[t] = range.seed >> 20; break;
    default: out[t] = counts[t % 4];
  }
  out[t + 128] = *range.start;
}

KERNEL(warps_and_atomics) {
  unsigned t = threadIdx.x, sum = in[t];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  out[t] = sum + __ballot_sync(~0u, in[t] % 3) + __shfl_up_sync(~0u, in[t], 3, 8);
  atomicAdd(&out[64 + in[t] % 8], t);
  atomicMax(&out[80], in[t]);
}

KERNEL(assembly) {
  __shared__ __align__(16) unsigned tile[256];
  unsigned t = threadIdx.x, low, high;
  unsigned own = __cvta_generic_to_shared(tile + 4 * t);
  asm volatile("cp.async.cg.shared.global [%0], [%1], %2; cp.async.wait_all;" ::"r"(own), "l"(in + 4 * t), "n"(16) : "memory");
  __syncthreads();
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];" : "=r"(low), "=r"(high) : "r"(own) : "memory");
  asm volatile("add.cc.u32 %0, %0, %1;" : "+r"(low) : "r"(in[t]));
  asm volatile("addc.u32 %0, %0, 0;" : "+r"(high));
  asm("{ .reg .pred p; setp.lt.u32 p, %1, %0; @p xor.b32 %0, %0, %1; }" : "+r"(low) : "r"(high));
  out[t] = low;
  out[t + 64] = high;
}
