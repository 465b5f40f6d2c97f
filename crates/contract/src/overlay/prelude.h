// Included before a source whose contracts have become markers. A marker is a run of calls of
// `__warpvet_marker(site, query, answer)`, and one that passes the clause with its macros expanded.
#pragma clang system_header
// A fixed name keeps the temporary one out of kernels.
#line 1 "<contracts>"

#define __WARPVET_QUOTE(...) #__VA_ARGS__
#define __WARPVET_EXPAND(...) __WARPVET_QUOTE(__VA_ARGS__)

// A shape is a type's size times 256, plus a letter for its form.
#define __WARPVET_PACK(size, form) ((unsigned long)(size) * 256 + (form))

#ifdef __cplusplus

#ifdef __CUDA__
#define __WARPVET_ANYWHERE __attribute__((host, device))
#else
#define __WARPVET_ANYWHERE
#endif

struct __half;
struct __nv_bfloat16;

#if defined __SYCL_DEVICE_ONLY__
template <class __T> __attribute__((sycl_device)) void __warpvet_marker(int, int, __T);
#elif defined SYCL_LANGUAGE_VERSION
// The host sees the markers too, so that a lambda has the same captures on both sides.
template <class __T> void __warpvet_marker(int, int, __T) {}
#else
template <class __T> __WARPVET_ANYWHERE void __warpvet_marker(int, int, __T);
#endif

#ifdef SYCL_LANGUAGE_VERSION
namespace sycl { inline namespace _V1 { namespace detail { namespace half_impl { class half; } } } }
#endif

namespace __warpvet {

// Clang 22 crashes on `__remove_cv` in a default template argument.
template <class __T> struct __bare { typedef __T __type; };
template <class __T> struct __bare<const __T> { typedef __T __type; };
template <class __T> struct __bare<volatile __T> { typedef __T __type; };
template <class __T> struct __bare<const volatile __T> { typedef __T __type; };

template <class __T, bool = __is_enum(__T)> struct __plain { typedef __T __type; };
template <class __T> struct __plain<__T, true> { typedef __underlying_type(__T) __type; };

template <class __T, class = void> struct __size { enum : unsigned long { __value = 0 }; };
template <class __T> struct __size<__T, decltype(void(sizeof(__T)))> {
    enum : unsigned long { __value = sizeof(__T) };
};

template <class __T> constexpr char __form() {
    return __is_same(__T, bool)                                         ? 'b'
           : __is_integral(__T)                                         ? (__is_signed(__T) ? 'i' : 'u')
           : __is_same(__T, __nv_bfloat16) || __is_same(__T, __bf16)    ? 'B'
           : __is_same(__T, __half) || __is_floating_point(__T)         ? 'f'
           : __is_pointer(__T)                                          ? 'p'
           : __is_array(__T)                                            ? 'a'
                                                                        : '?';
}

// A type that contracts cannot use has no `__of`, so naming such a value is a compile error.
template <class __T, class __P, bool __Number = __is_arithmetic(__P),
          bool __Address = __is_pointer(__P) || __is_array(__P)>
struct __pass {};
template <class __T, class __P> struct __pass<__T, __P, true, false> {
    static __WARPVET_ANYWHERE __P __of(__T __x) { return (__P)__x; }
};
template <class __T, class __P> struct __pass<__T, __P, false, true> {
    static __WARPVET_ANYWHERE const volatile void *__of(const volatile void *__x) { return __x; }
};
template <class __T> struct __pass<__T, __half, false, false> {
    static __WARPVET_ANYWHERE _Float16 __of(const __T &__x) { return *(const _Float16 *)&__x; }
};
template <class __T> struct __pass<__T, __nv_bfloat16, false, false> {
    static __WARPVET_ANYWHERE __bf16 __of(const __T &__x) { return *(const __bf16 *)&__x; }
};

template <class __Q, class __T = typename __bare<__Q>::__type,
          class __P = typename __plain<__T>::__type, class = void>
struct __type : __pass<__T, __P> {
    enum : unsigned long { __shape = __WARPVET_PACK(__size<__T>::__value, __form<__P>()) };
};

#ifdef SYCL_LANGUAGE_VERSION
// An accessor stands for the pointer that is its last member.
template <class __Q, class __T, class __P>
struct __type<__Q, __T, __P, decltype(void(((__T *)0)->get_range()), void(((__T *)0)->begin()))> {
    static const volatile void *__of(const __T &__x) { return ((void *const *)(&__x + 1))[-1]; }
    enum : unsigned long { __shape = __WARPVET_PACK(sizeof(void *), 'p') };
};
// A `range` or an `id` is an array.
template <class __Q, class __T, class __P>
struct __type<__Q, __T, __P, decltype(void(__T::dimensions), void(((__T *)0)->get(0)))> {
    static const volatile void *__of(const __T &__x) { return &__x; }
    enum : unsigned long { __shape = __WARPVET_PACK(sizeof(__T), 'a') };
};
template <class __Q, class __P> struct __type<__Q, ::sycl::detail::half_impl::half, __P, void> {
    static _Float16 __of(const __P &__x) { return *(const _Float16 *)&__x; }
    enum : unsigned long { __shape = __WARPVET_PACK(2, 'f') };
};
#endif

} // namespace __warpvet

// Constant evaluation passes over a marker.
#define __WARPVET_RUN __builtin_is_constant_evaluated() ? (void)0 :
#define __WARPVET_VALUE(...) ::__warpvet::__type<__typeof__(__VA_ARGS__)>::__of(__VA_ARGS__)
#define __WARPVET_SHAPE(...) (unsigned long)::__warpvet::__type<__typeof__(__VA_ARGS__)>::__shape
#define __WARPVET_OFFSET(field, ...) __builtin_offsetof(__typeof__(__VA_ARGS__), field)

#else

#define __WARPVET_MARKER(T) __attribute__((overloadable)) void __warpvet_marker(int, int, T);
__WARPVET_MARKER(bool)
__WARPVET_MARKER(char)
__WARPVET_MARKER(signed char)
__WARPVET_MARKER(unsigned char)
__WARPVET_MARKER(short)
__WARPVET_MARKER(unsigned short)
__WARPVET_MARKER(int)
__WARPVET_MARKER(unsigned)
__WARPVET_MARKER(long)
__WARPVET_MARKER(unsigned long)
__WARPVET_MARKER(float)
#ifdef cl_khr_fp64
__WARPVET_MARKER(double)
#endif
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
__WARPVET_MARKER(half)
#pragma OPENCL EXTENSION cl_khr_fp16 : disable
#endif
__WARPVET_MARKER(const volatile __private void *)
__WARPVET_MARKER(const volatile __global void *)
__WARPVET_MARKER(const volatile __local void *)
__WARPVET_MARKER(const volatile __constant void *)
#ifdef __opencl_c_generic_address_space
__WARPVET_MARKER(const volatile __generic void *)
#endif

#define __WARPVET_IS(x, T) __builtin_types_compatible_p(__typeof__(x), T)
// An expression of the same class as `x`. A `half` may be pointed to where it may not be read.
#define __WARPVET_LIKE(x) __builtin_choose_expr(__WARPVET_IS(x, half), 0.0f, *(__typeof__(x) *)0)
#define __WARPVET_CLASS(x) __builtin_classify_type(__WARPVET_LIKE(x))
#define __WARPVET_DECAYS(x) !__WARPVET_IS(x, __typeof__(0, __WARPVET_LIKE(x)))
#define __WARPVET_SIGNED(x)                                                                        \
    (__WARPVET_IS(x, char) || __WARPVET_IS(x, signed char) || __WARPVET_IS(x, short) ||            \
     __WARPVET_IS(x, int) || __WARPVET_IS(x, long))
enum { __warpvet_last_integer = 3, __warpvet_bool, __warpvet_pointer, __warpvet_real = 8, __warpvet_vector = 19 };
#define __WARPVET_FORM(x)                                                                          \
    (__WARPVET_CLASS(x) <= __warpvet_last_integer ? (__WARPVET_SIGNED(x) ? 'i' : 'u')              \
     : __WARPVET_CLASS(x) == __warpvet_bool       ? 'b'                                            \
     : __WARPVET_CLASS(x) == __warpvet_real       ? 'f'                                            \
     : __WARPVET_CLASS(x) == __warpvet_vector     ? 'v'                                            \
     : __WARPVET_CLASS(x) == __warpvet_pointer    ? (__WARPVET_DECAYS(x) ? 'a' : 'p')              \
                                                  : '?')

#define __WARPVET_RUN
#define __WARPVET_VALUE(x) (x)
#define __WARPVET_SHAPE(x) __WARPVET_PACK(sizeof(x), __WARPVET_FORM(x))
// A vector's lanes have no offsets, so a struct stands in for it.
#define __WARPVET_OFFSET(field, x)                                                                 \
    (unsigned long)__builtin_offsetof(                                                             \
        __typeof__(__builtin_choose_expr(__WARPVET_CLASS(x) == __warpvet_vector,                   \
                                         *(struct { char field; } *)0, x)),                        \
        field)

#endif
