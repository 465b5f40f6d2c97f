// Arithmetic on CUDA's vector types. These are templates, so that they cost little to parse and
// give way to a file's own definitions.
#pragma once

namespace gv {
template <class V, int N> struct vector {};
template <class V> struct scalar_of {};
#define GV_VECTOR(name, element, n)                            \
  template <> struct vector<name##n, n> { using type = name##n; }; \
  template <> struct scalar_of<name##n> { using type = element; };
#define GV_VECTORS(name, element) \
  GV_VECTOR(name, element, 2) GV_VECTOR(name, element, 3) GV_VECTOR(name, element, 4)
GV_VECTORS(float, float)
GV_VECTORS(double, double)
GV_VECTORS(int, int)
GV_VECTORS(uint, unsigned)
template <class V, int N> using of = typename vector<V, N>::type;
template <class V> using scalar = typename scalar_of<V>::type;

template <class V, class F> __device__ of<V, 2> zip(V a, V b, F f) {
  return {f(a.x, b.x), f(a.y, b.y)};
}
template <class V, class F> __device__ of<V, 3> zip(V a, V b, F f) {
  return {f(a.x, b.x), f(a.y, b.y), f(a.z, b.z)};
}
template <class V, class F> __device__ of<V, 4> zip(V a, V b, F f) {
  return {f(a.x, b.x), f(a.y, b.y), f(a.z, b.z), f(a.w, b.w)};
}
template <class V> __device__ of<V, 2> splat(scalar<V> s) { return {s, s}; }
template <class V> __device__ of<V, 3> splat(scalar<V> s) { return {s, s, s}; }
template <class V> __device__ of<V, 4> splat(scalar<V> s) { return {s, s, s, s}; }
template <class V> __device__ scalar<of<V, 2>> sum(V v) { return v.x + v.y; }
template <class V> __device__ scalar<of<V, 3>> sum(V v) { return v.x + v.y + v.z; }
template <class V> __device__ scalar<of<V, 4>> sum(V v) { return v.x + v.y + v.z + v.w; }
}

#define GV_GENERIC template <class V, class S = gv::scalar<V>> __device__
#define GV_BINARY(name, result) \
  GV_GENERIC V name(V u, V v) { return gv::zip(u, v, [](S a, S b) -> S { return result; }); }
#define GV_UNARY(name, result) \
  GV_GENERIC V name(V v) { return gv::zip(v, v, [](S a, S) -> S { return result; }); }
#define GV_OPERATOR(op)                                                              \
  GV_BINARY(operator op, a op b)                                                     \
  GV_GENERIC V operator op(V v, gv::scalar<V> s) { return v op gv::splat<V>(s); }    \
  GV_GENERIC V operator op(gv::scalar<V> s, V v) { return gv::splat<V>(s) op v; }    \
  template <class V, class W, class = gv::scalar<V>>                                 \
  __device__ void operator op##=(V &v, W w) { v = v op w; }
GV_OPERATOR(+)
GV_OPERATOR(-)
GV_OPERATOR(*)
GV_OPERATOR(/)
GV_UNARY(operator-, -a)
GV_UNARY(fabs, fabs(a))
GV_UNARY(floorf, floorf(a))
GV_BINARY(min, min(a, b))
GV_BINARY(max, max(a, b))
GV_BINARY(fminf, fminf(a, b))
GV_BINARY(fmaxf, fmaxf(a, b))

GV_GENERIC S dot(V u, V v) { return gv::sum(u * v); }
GV_GENERIC S length(V v) { return sqrt(dot(v, v)); }
GV_GENERIC V normalize(V v) { return v * rsqrt(dot(v, v)); }
GV_GENERIC V reflect(V ray, V normal) { return ray - 2 * normal * dot(normal, ray); }
GV_GENERIC V cross(V u, V v) {
  return {u.y * v.z - u.z * v.y, u.z * v.x - u.x * v.z, u.x * v.y - u.y * v.x};
}
GV_GENERIC V clamp(V v, gv::scalar<V> low, gv::scalar<V> high) {
  return min(max(v, gv::splat<V>(low)), gv::splat<V>(high));
}
template <class T> __device__ T clamp(T x, T low, T high) { return min(max(x, low), high); }
template <class T> __device__ T lerp(T from, T to, float t) { return from + t * (to - from); }

#define GV_MAKE(name, S)                                                                           \
  template <class = void> __device__ name##2 make_##name##2(S s) { return {s, s}; }                \
  template <class = void> __device__ name##3 make_##name##3(S s) { return {s, s, s}; }             \
  template <class = void> __device__ name##4 make_##name##4(S s) { return {s, s, s, s}; }          \
  template <class V, class = gv::scalar<V>> __device__ name##2 make_##name##2(V v) {               \
    return {S(v.x), S(v.y)};                                                                       \
  }                                                                                                \
  template <class V, class = decltype(V::z)> __device__ name##3 make_##name##3(V v) {              \
    return {S(v.x), S(v.y), S(v.z)};                                                               \
  }                                                                                                \
  template <class V, class = decltype(V::w)> __device__ name##4 make_##name##4(V v) {              \
    return {S(v.x), S(v.y), S(v.z), S(v.w)};                                                       \
  }                                                                                                \
  template <class = void> __device__ name##3 make_##name##3(name##2 v, S z = 0) {                  \
    return {v.x, v.y, z};                                                                          \
  }                                                                                                \
  template <class = void> __device__ name##4 make_##name##4(name##3 v, S w = 0) {                  \
    return {v.x, v.y, v.z, w};                                                                     \
  }
GV_MAKE(float, float)
GV_MAKE(int, int)
GV_MAKE(uint, unsigned)
