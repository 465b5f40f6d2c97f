#include "neighbour.cuh"
#include <far.cuh>

/* //@ requires nonsense ( */
const char *text = "//@ requires nonsense (";
const char *raw = R"x(
//@ requires nonsense ( )"
)x";
//@{
//@param n the café count
//@}

#if 0
//@ require nonsense (, isn't read
#endif
#ifdef UNDEFINED
//@ requires nonsense (
//@ requires n > 100
#else
//@ requires n > 1
#endif
//@ requires n > 2 &&   // a remark
//@     n > 3
//@   && n > 4;
//@ requires n > 5 \
//@     && n > 6
#ifdef UNDEFINED
__global__ void branches(long *x, long n) {
#else
__global__ void branches(int *x, int n) {
#endif
#ifdef UNDEFINED
    //@ assert n > 200
    //@ assert n > 300
#endif
    x[n + 1] = 0;
}

namespace a {
__global__ void declared(int *const data, int count) { data[count] = 0; }
}
namespace b {
__global__ void declared(int *data, int count) { data[count] = 0; }
}

//@ allow misaligned: the whole kernel
__global__ void waivers(int *x, int n)
{
    x[0] = n + 1; //@ allow int-overflow: café
    //@ allow out-of-bounds, data-race: the next
    //@     statement
    if (n > 0)
        for (int i = 0; i < n; i++) x[i] = 0;
    else {
        x[1] = 0;
    }
    x[2] = 0;
}
