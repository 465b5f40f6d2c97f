#include "check.h"

// expect int-overflow
__global__ void signed_sum(int *p, int n) { *p = INT_MAX - 39 + n; }

// has checks(unsigned-wrap)
__global__ void unsigned_sum(unsigned n) { CHECK(0u - n == 4294967256u); }

// expect int-overflow
__global__ void constant_sum(int *p) { *p = 2147483647 + 1; }

// expect shift-range
__global__ void constant_shift(int *p) { *p = 1 << 33; }

// expect div-by-zero
__global__ void constant_quotient(int *p) { *p = 1 / 0; }

// expect int-overflow
__global__ void least_over_minus_one(int *p, int n) { *p = INT_MIN / (39 - n); }

// expect int-overflow
__global__ void absolute_least(int *p, int n) { *p = abs(INT_MIN + 40 - n); }

// expect shift-range
__global__ void wide_count(int *p, long n) { *p = 1 << (n << 32); }

__global__ void count_cast_by_the_user(long n) { CHECK(1 << (int)(n << 32) == 1); }

template <int N> __device__ int shifted(int x) { return N < 32 ? x << N : 0; }

__global__ void guarded_constant_shift(int n) { CHECK(shifted<40>(n) == 0); }

// lacks int-overflow
// lacks unsigned-wrap
__global__ void narrow_step_and_distance(short *p, short *q) { ++*p; *q = p - (p + *q); }

__global__ void integer_library(int n) {
  CHECK(__clz(n) == 26 && __ffs(n) == 4 && __ffsll(n - 40) == 0 && __popcll(-n) == 60);
  CHECK(__brev(n) == 0x14000000 && __mulhi(-n, n) == -1 && __umulhi(-n, n) == 39);
  CHECK(__mul24(0x1000000 + n, -2) == -80 && __sad(-n, n, 1) == 81);
  CHECK(__hadd(INT_MAX, n + 1) == 1073741844 && __urhadd(n, 1) == 21);
  CHECK(__byte_perm(0x33221100 + n, 0x77665544, 0x7150) == 0x77115528);
  CHECK(__funnelshift_l(0x80000000, n, 1) == 81 && __builtin_bswap32(n) == 0x28000000);
  CHECK(__builtin_rotateright32(n, n - 36) == 0x80000002 && llmin(-n, 1) == -40);
  int result;
  CHECK(__builtin_add_overflow(INT_MAX, n, &result) && !__builtin_sub_overflow(-1, n, &result));
  CHECK(__builtin_mul_overflow(1 << 26, n, &result) && !__builtin_mul_overflow(-9, n, &result));
}

__global__ void float_library(int n) {
  float x = n + 0.5f, whole, sine, cosine;
  CHECK(rintf(x) == 40 && roundf(x) == 41 && floorf(-x) == -41 && lround((double)x) == 41);
  CHECK(__float2int_ru(x) == 41 && __float_as_int(x) == 0x42220000 && __saturatef(x) == 1);
  CHECK(modff(x, &whole) == 0.5f && whole == 40 && ilogbf(x) == 5 && ldexpf(x, 1) == 81);
  int exponent;
  CHECK(frexpf(x, &exponent) == x / 64 && exponent == 6);
  sincosf(x - x, &sine, &cosine);
  CHECK(sine == 0 && cosine == 1 && isfinite(x) && !isnan(x) && signbit(-x));
  CHECK(__fadd_ru(x, 1e-20f) > x && __fadd_rn(x, 1e-20f) == x && norm3df(2, 3, n - 34) > 6.99f);
  CHECK(__hiloint2double(__double2hiint(x), __double2loint(x)) == x);
  CHECK(__builtin_isnormal(x) && !__builtin_isnormal(x * 1e-44f));
}

// has math(erf)
// has float(mul, loose)
// has float(div)
__global__ void floats(float *p) { *p = erff(*p) * p[1] / 3; }

__global__ void wide_integers(unsigned long n) {
  unsigned __int128 product = (unsigned __int128)-n * n + 1600;
  CHECK((unsigned long)(product >> 64) == 40 && (unsigned long)product == 0);
  CHECK(product > -n && (product << 3) - 1 < product * 8 && ((__int128)-(long)n * 3) >> 70 == -1);
}

__global__ void wide_division_and_shifts(unsigned long n) {
  unsigned __int128 square = (unsigned __int128)-n * -n, one = 1;
  CHECK(square % -(n + 3) == 9 && square / -n == -n && square / (square - 5) == 1);
  CHECK(square % (square - 5) == 5 && (one << (n + 60)) >> (n + 58) == 4);
}

// expect shift-range
__global__ void wide_shift(unsigned __int128 *p, int n) { *p <<= n + 88; }

struct __attribute__((packed)) Packed { unsigned low : 5; int high : 19; };

__global__ void bit_fields(Packed *p, int n) {
  Packed local;
  local.low = n;
  local.high = -n;
  *p = local;
  CHECK(p->low == 8 && p->high == -40);
}
