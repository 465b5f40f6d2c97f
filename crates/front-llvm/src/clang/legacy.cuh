// What CUDA once had and older programs still use. Included only if a file needs it.

#if CUDART_VERSION >= 12000
struct textureReference {
  int normalized;
  cudaTextureFilterMode filterMode;
  cudaTextureAddressMode addressMode[3];
  cudaChannelFormatDesc channelDesc;
};

template <class T, int Kind = 1, cudaTextureReadMode Mode = cudaReadModeElementType>
struct __attribute__((device_builtin_texture_type)) texture : textureReference {};

#ifdef __WARPVET_RUN__
extern "C" __attribute__((weak)) cudaError_t warpvet_unsupported(const char *);
#define __WARPVET_GONE { return warpvet_unsupported(__func__); }
#else
#define __WARPVET_GONE ;
#endif
template <class... Args> cudaError_t cudaBindTexture(size_t *, const Args &...) __WARPVET_GONE
template <class... Args> cudaError_t cudaBindTexture2D(size_t *, const Args &...) __WARPVET_GONE
template <class... Args> cudaError_t cudaBindTextureToArray(const Args &...) __WARPVET_GONE
template <class Texture> cudaError_t cudaUnbindTexture(const Texture &) __WARPVET_GONE

namespace __warpvet {
template <int Channels> struct floats;
template <> struct floats<1> { using type = float; };
template <> struct floats<2> { using type = float2; };
template <> struct floats<4> { using type = float4; };
template <class T> auto channels(T *texel) -> floats<sizeof(T) / sizeof(texel->x)>;
auto channels(...) -> floats<1>;

template <class T, cudaTextureReadMode> struct texel { using type = T; };
template <class T> struct texel<T, cudaReadModeNormalizedFloat> : decltype(channels((T *)0)) {};
}

// A fetch through a reference is one through an object, whose handle does not matter.
#define __WARPVET_FETCH(name)                                                                      \
  template <class T, int Kind, cudaTextureReadMode Mode, class... Coordinates>                     \
  __device__ auto name(const texture<T, Kind, Mode> &, Coordinates... at) {                        \
    return name<typename __warpvet::texel<T, Mode>::type>(cudaTextureObject_t(), at...);           \
  }
__WARPVET_FETCH(tex1Dfetch)
__WARPVET_FETCH(tex1D)
__WARPVET_FETCH(tex2D)
__WARPVET_FETCH(tex3D)
__WARPVET_FETCH(tex1DLayered)
__WARPVET_FETCH(tex2DLayered)
__WARPVET_FETCH(texCubemap)
#endif

#if CUDART_VERSION >= 13000
#define cudaThreadSynchronize cudaDeviceSynchronize
#define cudaThreadExit cudaDeviceReset
#define cudaThreadSetLimit cudaDeviceSetLimit
#define cudaThreadSetCacheConfig cudaDeviceSetCacheConfig

struct __warpvet_device_properties : cudaDeviceProp {
  int clockRate, memoryClockRate, deviceOverlap, kernelExecTimeoutEnabled, computeMode,
      maxTexture1DLinear, singleToDoublePrecisionPerfRatio, cooperativeMultiDeviceLaunch;
};
#ifdef __WARPVET_RUN__
inline cudaError_t cudaGetDeviceProperties(__warpvet_device_properties *__out, int __device) {
  // The numbers of the attributes that those fields hold.
  const int __keys[] = {13, 36, 15, 17, 20, 69, 87, 96};
  for (int __at = 0; __at < 8; __at++)
    cudaDeviceGetAttribute(&__out->clockRate + __at, (cudaDeviceAttr)__keys[__at], __device);
  return cudaGetDeviceProperties((cudaDeviceProp *)__out, __device);
}
#endif
#define cudaDeviceProp __warpvet_device_properties
#endif
