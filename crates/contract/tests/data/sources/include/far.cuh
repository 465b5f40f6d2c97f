#pragma once

//@ requires len(x) >= 7
static __global__ void far(int *x) { x[6] = 0; }
