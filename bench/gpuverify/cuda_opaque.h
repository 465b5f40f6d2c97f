// Texture and surface references and cuRAND. What they return is any value of its type.
#pragma once

namespace gv {
// warpvet takes each reading of the clock to be any value.
template <class T> __device__ T any() {
  static_assert(sizeof(T) <= 32, "a texel has at most four 64-bit channels");
  const long long bits[] = {
      __nvvm_read_ptx_sreg_clock64(), sizeof(T) > 8 ? __nvvm_read_ptx_sreg_clock64() : 0,
      sizeof(T) > 16 ? __nvvm_read_ptx_sreg_clock64() : 0,
      sizeof(T) > 24 ? __nvvm_read_ptx_sreg_clock64() : 0};
  T value;
  __builtin_memcpy(&value, bits, sizeof(T));
  return value;
}

template <int Channels> struct floats;
template <> struct floats<1> { using type = float; };
template <> struct floats<2> { using type = float2; };
template <> struct floats<4> { using type = float4; };
template <class T> auto channels(T *v) -> char (*)[sizeof(T) / sizeof(v->x)];
auto channels(...) -> char (*)[1];

template <class T, cudaTextureReadMode> struct texel { using type = T; };
template <class T> struct texel<T, cudaReadModeNormalizedFloat> : floats<sizeof(*channels((T *)0))> {};

// All surfaces are taken to be one, which can only add races.
extern __device__ __align__(256) char surface_bytes[1ull << 40];
template <class T> __device__ void write_surface(T value, int x_bytes, int y, int z) {
  *(T *)(surface_bytes + ((long long)z * 4096 + y) * 65536 + x_bytes) = value;
}
}

template <class T, int Kind = 1, cudaTextureReadMode Mode = cudaReadModeElementType>
struct gv_texture {};
template <class T, int Kind = 1> struct gv_surface {};
// References are declared without `__device__`. Kernels may name them if they are constants.
#define texture const gv_texture
#define surface const gv_surface

#define GV_FETCH(name)                                                                 \
  template <class T, int Kind, cudaTextureReadMode Mode, class... Coordinates>         \
  __device__ typename gv::texel<T, Mode>::type name(const gv_texture<T, Kind, Mode> &, \
                                                    Coordinates...) {                  \
    return gv::any<typename gv::texel<T, Mode>::type>();                               \
  }
GV_FETCH(tex1Dfetch)
GV_FETCH(tex1D)
GV_FETCH(tex2D)
GV_FETCH(tex3D)
GV_FETCH(tex1DLayered)
GV_FETCH(tex2DLayered)
GV_FETCH(texCubemap)

#define GV_WRITE(name)                                                                           \
  template <class T, int Kind>                                                                   \
  __device__ void name(T value, const gv_surface<void, Kind> &, int x, int y = 0, int z = 0) {   \
    gv::write_surface(value, x, y, z);                                                           \
  }
GV_WRITE(surf1Dwrite)
GV_WRITE(surf2Dwrite)
GV_WRITE(surf3Dwrite)
GV_WRITE(surf2DLayeredwrite)

// Clang includes a part of the real cuRAND, if it is installed.
#define curandState gv_thread_generator
#define curandState_t gv_thread_generator
#define curandStateMtgp32 gv_block_generator
#define curandStateMtgp32_t gv_block_generator
// One thread's generator, which each draw changes.
struct curandState { unsigned long long bits; };
// One block's generator, which up to 256 threads draw from together.
struct curandStateMtgp32 { unsigned long long bits; };

namespace gv {
__device__ inline void advance(curandState *state) { state->bits += any<unsigned long long>(); }
__device__ inline void advance(curandStateMtgp32 *state) {
  __syncthreads();
  unsigned rank = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  if (rank % 256 == 0) state->bits += any<unsigned long long>();
  __syncthreads();
}
}

__device__ inline void curand_init(unsigned long long, unsigned long long, unsigned long long,
                                   curandState *state) {
  state->bits = gv::any<unsigned long long>();
}
#define GV_DRAW(type, name)                                \
  template <class State> __device__ type name(State *state) { \
    gv::advance(state);                                    \
    return gv::any<type>();                                \
  }
GV_DRAW(unsigned, curand)
GV_DRAW(float, curand_uniform)
GV_DRAW(float, curand_normal)
GV_DRAW(double, curand_uniform_double)
GV_DRAW(double, curand_normal_double)
