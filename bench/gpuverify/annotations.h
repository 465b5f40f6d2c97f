// GPUVerify's annotations, for OpenCL C and CUDA.
//
// Preconditions become assumptions. Hints to GPUVerify's own prover are dropped unevaluated.
#pragma once

#define __implies(a, b) (!(a) || (b))
#define __ite(condition, a, b) ((condition) ? (a) : (b))
#define __is_pow2(x) (((x) & ((x) - 1)) == 0)
#define __mod_pow2(x, modulus) ((x) & ((modulus) - 1))
// A thread that evaluates an expression is enabled.
#define __enabled() 1

// Some terms speak of a second thread or of GPUVerify's access log, which one thread's code
// cannot. Each marks the enclosing annotation as inexpressible. Such an assumption is dropped,
// which can only lose proofs, and such an assertion is a call that warpvet reports as unknown.
#define GV_INEXPRESSIBLE(stand_in) (gv_inexpressible = 1, (stand_in))
#define __other_int(x) GV_INEXPRESSIBLE(x)
#define __other_bool(x) GV_INEXPRESSIBLE(x)
#define __uniform_int(x) GV_INEXPRESSIBLE(1)
#define __uniform_bool(x) GV_INEXPRESSIBLE(1)
#define __distinct_int(x) GV_INEXPRESSIBLE(1)
#define __distinct_bool(x) GV_INEXPRESSIBLE(1)
#define __all(x) GV_INEXPRESSIBLE(1)
#define __exclusive(x) GV_INEXPRESSIBLE(1)
#define __same_group GV_INEXPRESSIBLE(1)
#define __add_noovfl(...) GV_INEXPRESSIBLE(1)
#define __read(array) GV_INEXPRESSIBLE(1)
#define __write(array) GV_INEXPRESSIBLE(1)
#define __no_read(array) GV_INEXPRESSIBLE(1)
#define __no_write(array) GV_INEXPRESSIBLE(1)
#define __read_implies(array, x) GV_INEXPRESSIBLE(1)
#define __write_implies(array, x) GV_INEXPRESSIBLE(1)
#define __read_offset_bytes(array) GV_INEXPRESSIBLE(1)
#define __write_offset_bytes(array) GV_INEXPRESSIBLE(1)
#define __ptr_offset_bytes(pointer) GV_INEXPRESSIBLE(1)
#define __atomic_has_taken_value(...) GV_INEXPRESSIBLE(1)

#ifdef __CUDA__
#define GV_DEVICE __device__
#else
#define GV_DEVICE
#endif
GV_DEVICE void inexpressible_annotation(void);

#define __assume(...)                                \
  ({                                                 \
    bool gv_inexpressible = 0;                       \
    bool gv_holds = (__VA_ARGS__);                   \
    __warpvet_assume(gv_holds | gv_inexpressible);   \
  })
#define __requires __assume
#define __global_requires __assume

#define __assert(...)                                \
  ({                                                 \
    bool gv_inexpressible = 0;                       \
    bool gv_holds = (__VA_ARGS__);                   \
    if (gv_inexpressible) inexpressible_annotation(); \
    if (!gv_holds) __builtin_trap();                 \
  })
#define __global_assert __assert

// What a function with no body does to its arguments.
#define __reads_from(pointer) inexpressible_annotation()
#define __writes_to(pointer) inexpressible_annotation()
// A function that only axioms in Boogie describe.
#define DECLARE_UF_BINARY(name, left, right, result) GV_DEVICE result name(left, right)

// A sum that is assumed to fit its type.
#define GV_EXACT_SUM(type, a, b)                     \
  ({                                                 \
    long gv_sum = (long)(type)(a) + (type)(b);       \
    __warpvet_assume(gv_sum == (type)gv_sum);        \
    (type)gv_sum;                                    \
  })
#define __add_noovfl_int(a, b) GV_EXACT_SUM(int, a, b)
#define __add_noovfl_unsigned_int(a, b) GV_EXACT_SUM(unsigned, a, b)

#define GV_DROP(...) ((void)0)
#define __axiom(...) struct gv_dropped_axiom
#define __invariant GV_DROP
#define __global_invariant GV_DROP
#define __candidate_invariant GV_DROP
#define __candidate_global_invariant GV_DROP
#define __function_wide_invariant GV_DROP
#define __function_wide_candidate_invariant GV_DROP
#define __ensures GV_DROP
#define __global_ensures GV_DROP
#define __requires_fresh_array GV_DROP
#define __array_snapshot GV_DROP
#define __read_permission GV_DROP
#define __write_permission GV_DROP
#define __barrier_invariant_1 GV_DROP
#define __barrier_invariant_2 GV_DROP
#define __barrier_invariant_3 GV_DROP
#define __barrier_invariant_4 GV_DROP
#define __barrier_invariant_5 GV_DROP
#define __barrier_invariant_6 GV_DROP
#define __barrier_invariant_7 GV_DROP
#define __barrier_invariant_8 GV_DROP
#define __barrier_invariant_9 GV_DROP
#define __barrier_invariant_10 GV_DROP
#define __barrier_invariant_11 GV_DROP
#define __barrier_invariant_12 GV_DROP
#define __barrier_invariant_13 GV_DROP
#define __barrier_invariant_14 GV_DROP
#define __barrier_invariant_15 GV_DROP
#define __barrier_invariant_16 GV_DROP
#define __barrier_invariant_17 GV_DROP
#define __barrier_invariant_18 GV_DROP
#define __barrier_invariant_19 GV_DROP
#define __barrier_invariant_20 GV_DROP
#define __barrier_invariant_binary_1 GV_DROP
#define __barrier_invariant_binary_2 GV_DROP
#define __barrier_invariant_binary_3 GV_DROP
#define __barrier_invariant_binary_4 GV_DROP
