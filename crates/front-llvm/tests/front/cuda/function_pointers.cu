__device__ int twice(int x) { return 2 * x; }

// scalars 1
// expect assertion
__global__ void may_be_a_known_function(int (*f)(int)) { assert(f != twice); }

// scalars 0
// expect assertion
__global__ void may_be_null(int (*f)(int)) { assert(f); }

// expect unknown
__global__ void may_be_another_function(int (*f)(int), int *out) { *out = f(1); }
