
// What the prelude only declares, for host code that is to be run.
extern "C" inline __host__ __device__ void __warpvet_assume(bool) {}

namespace __warpvet {
// The x at which erfc(x) is y.
inline double inverse_erfc(double __y) {
  if (!(0 < __y && __y < 2)) return __y == 0 ? HUGE_VAL : __y == 2 ? -HUGE_VAL : NAN;
  long double __low = -28, __high = 28;
  for (int __step = 0; __step < 128; __step++) {
    long double __middle = (__low + __high) / 2;
    (::erfcl(__middle) > __y ? __low : __high) = __middle;
  }
  return __y == 1 ? 0 : __low;
}
}

#define __WARPVET_DEFINE(name, value)                                   \
  template <class> __host__ double name(double __x) { return value; }   \
  template <class> __host__ float name##f(float __x) { return name<void>(__x); }
__WARPVET_DEFINE(rsqrt, 1 / ::sqrtl(__x))
__WARPVET_DEFINE(rcbrt, 1 / ::cbrtl(__x))
__WARPVET_DEFINE(sinpi, ::sinl(::fmodl(__x, 2) * M_PIl))
__WARPVET_DEFINE(cospi, ::cosl(::fmodl(__x, 2) * M_PIl))
__WARPVET_DEFINE(erfinv, __warpvet::inverse_erfc(1 - __x))
__WARPVET_DEFINE(erfcinv, __warpvet::inverse_erfc(__x))
__WARPVET_DEFINE(erfcx, ::expl((long double)__x * __x) * ::erfcl(__x))
__WARPVET_DEFINE(normcdf, ::erfcl(-__x * M_SQRT1_2l) / 2)
__WARPVET_DEFINE(normcdfinv, -M_SQRT2 * __warpvet::inverse_erfc(2 * __x))
