//// 1:18: `N` is not a parameter or constant
//@ requires n < N
template <int M> __global__ void k(int n) {}
template __global__ void k<1>(int);
//// 2:14: `s` is not a number
struct S { int a; };
//@ requires s > 0
template <class T> __global__ void k(T s) {}
template __global__ void k<S>(S);
//// 1:18: use `bytes(p)`
//@ requires len(p) > 0
__global__ void k(void *p) {}
//// 1:14: a pointer in memory
//@ requires planes[0][0][0] > 0
__global__ void k(int ***planes) {}
//// 3:15: range-based
__global__ void k() {
int a[2] = {};
//@ invariant true
for (int v : a) {}
}
