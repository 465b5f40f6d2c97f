// A launch cannot give the second level of pointers, so nothing is proved and nothing fails.

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(planes) == 1 && len(planes[0]) == 1
__global__ void two_levels(int ***planes) { planes[0][0][0] = 0; }

//@ requires blockDim.x == 1 && gridDim.x == 1 && len(addresses) == 1
__global__ void from_a_number(const unsigned long long *addresses) { *(int *)addresses[0] = 0; }
