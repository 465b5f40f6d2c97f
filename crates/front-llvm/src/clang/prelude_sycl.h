// DPC++ 2025.3 crashes when it reads these built-ins back from a precompiled header. They serve
// only to assert that a kernel's captures can be copied to the device.
#define __builtin_num_fields(type) 0
#define __builtin_num_bases(type) 0
#define __builtin_field_type(type, index) index
#define __builtin_base_type(type, index) index

#ifdef __SYCL_DEVICE_ONLY__
__attribute__((sycl_device)) void __warpvet_assume(bool);
#else
// The integration header says so too, but comes after a precompiled header.
#define __SYCL_DISABLE_PARALLEL_FOR_RANGE_ROUNDING__ 1
inline void __warpvet_assume(bool) {}
#endif
