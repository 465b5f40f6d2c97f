#pragma once

namespace a {
//@ requires len(p) > n
//@ allow div-by-zero: on the prototype
__global__ void declared(int *p, int n);
}
