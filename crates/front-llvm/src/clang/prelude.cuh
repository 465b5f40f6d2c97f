// What every CUDA file can use without including it: what nvcc supplies and clang does not.
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

// Rules out the executions in which the condition is false.
extern "C" __host__ __device__ void __warpvet_assume(bool);

// So that code which tests nvcc's version takes the path that it takes when built.
#ifndef __CUDACC_VER_MAJOR__
#define __CUDACC_VER_MAJOR__ (CUDART_VERSION / 1000)
#define __CUDACC_VER_MINOR__ (CUDART_VERSION % 1000 / 10)
#define __CUDACC_VER_BUILD__ 0
#endif

// Cooperative groups offer clusters only to compilers that they know.
#define _CG_CLUSTER_INTRINSICS_AVAILABLE

// Clang drops this attribute for NVIDIA's targets, but keeps an annotation.
#undef __cluster_dims__
#define __cluster_dims__(...) __attribute__((annotate("warpvet.cluster", __VA_ARGS__)))

// To a kernel, a managed variable is a device variable that the host can change. The section
// tells one that the host may use from one that it may only name.
#undef __managed__
#define __managed__ __device__ __attribute__((section("managed")))

// All that follows is a template, so that any other declaration of the name is preferred.
namespace __warpvet {
template <class __T, bool = true> struct same { using type = __T; };
template <class __T> struct same<__T, false> {};
template <class __T> union unconstructed {
  __T value;
  __device__ unconstructed() {}
  __device__ ~unconstructed() {}
};
}

// As a call it leaves no infinity in the user's code, where one costs a second compile.
__host__ __device__ constexpr float __warpvet_inff() { return __builtin_inff(); }
#undef INFINITY
#define INFINITY (__warpvet_inff())

// Cache hints do not change what an access means.
#define __WARPVET_LOAD(name) \
  template <class __T> __device__ __T name(const __T *__from) { return *__from; }
#define __WARPVET_STORE(name)                                                     \
  template <class __T>                                                            \
  __device__ void name(__T *__to, typename __warpvet::same<__T>::type __value) {  \
    *__to = __value;                                                              \
  }
__WARPVET_LOAD(__ldg) __WARPVET_LOAD(__ldca) __WARPVET_LOAD(__ldcg)
__WARPVET_LOAD(__ldcs) __WARPVET_LOAD(__ldlu) __WARPVET_LOAD(__ldcv)
__WARPVET_STORE(__stwb) __WARPVET_STORE(__stcg) __WARPVET_STORE(__stcs) __WARPVET_STORE(__stwt)

// The host's versions of CUDA's own math functions.
#define __WARPVET_CHOICE(name, comparison)                                                         \
  template <class __A, class __B,                                                                  \
            class = typename __warpvet::same<void, (__is_arithmetic(__A) || __is_enum(__A)) &&     \
                                                   (__is_arithmetic(__B) || __is_enum(__B))>::type> \
  __host__ auto name(__A __a, __B __b) -> decltype(__a + __b) {                                    \
    return __a comparison __b ? __a : __b;                                                         \
  }
__WARPVET_CHOICE(min, <) __WARPVET_CHOICE(max, >)
#define __WARPVET_MATH(name)                             \
  template <class = void> __host__ double name(double);  \
  template <class = void> __host__ float name##f(float);
__WARPVET_MATH(rsqrt) __WARPVET_MATH(rcbrt) __WARPVET_MATH(sinpi) __WARPVET_MATH(cospi)
__WARPVET_MATH(erfinv) __WARPVET_MATH(erfcinv) __WARPVET_MATH(erfcx)
__WARPVET_MATH(normcdf) __WARPVET_MATH(normcdfinv)
