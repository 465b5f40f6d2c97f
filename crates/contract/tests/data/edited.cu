//@ requires new > 0
//@ requires new < 9
__global__ void wanted_first(int n) {}

// A café's kernel.
//@ requires old > 0
//@ requires new > 0
//@ requires new < 9
template <class T,
          int N = (1 > 2)>
static __global__ void __launch_bounds__(N)
wanted_template(T *x)
{
}

INSTANTIATE(first)

namespace inner {
	//@ requires new > 0
	//@ requires new < 9
	KERNEL void wanted_indented(int n) {}
__global__ void untouched(int n) {}
}

#ifdef BOUNDED
__launch_bounds__(64)
#endif
//@ requires new > 0
//@ requires new < 9
__global__ void wanted_after_directive(int n) {}
