// Clang computes both sides, so an overflow in one says nothing of whether it is chosen.

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(y) == 1 && n == 0
__global__ void side_not_taken(float *y, int n) { *y = n ? -(1e38f * 10.0f) : 0.0f; }
