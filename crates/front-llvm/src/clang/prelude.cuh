// What every CUDA file can use without including it.
#include <assert.h>
#include <stdio.h>

// Rules out the executions in which the condition is false.
extern "C" __host__ __device__ void __warpvet_assume(bool);
