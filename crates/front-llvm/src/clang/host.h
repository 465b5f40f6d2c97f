// What host code is compiled with.
#ifdef __cplusplus
#if __has_include(<bits/c++config.h>)
// The code of `std::string` is then in the program, where it can be followed.
#include <bits/c++config.h>
#undef _GLIBCXX_EXTERN_TEMPLATE
#define _GLIBCXX_EXTERN_TEMPLATE -1
#endif
#ifndef __CUDA__
extern "C" void __warpvet_assume(bool);
#endif
#else
void __warpvet_assume(_Bool);
#endif
