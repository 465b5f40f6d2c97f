// What host code is compiled with.
#ifdef __cplusplus
#if __has_include(<bits/c++config.h>)
// The code of `std::string` is then in the program, where it can be followed.
#include <bits/c++config.h>
#undef _GLIBCXX_EXTERN_TEMPLATE
#define _GLIBCXX_EXTERN_TEMPLATE -1
#endif
#ifdef __CUDA__
// The section tells a variable that the host may use from one that it may only name.
#undef __managed__
#define __managed__ __device__ __attribute__((section("managed")))
#else
extern "C" void __warpvet_assume(bool);
#endif
#else
void __warpvet_assume(_Bool);
#endif
