"""A Numba kernel."""

# RUN: | 100 | clean
# RUN: | 101 | out-of-bounds
import sys

import numpy

numpy.row_stack = numpy.vstack  # numba-cuda uses a name that NumPy has dropped.
from numba import cuda


@cuda.jit(lineinfo=True)
def number(y):
    y[cuda.grid(1)] = cuda.grid(1)  # FAULT: out-of-bounds


y = cuda.device_array(100, numpy.int32)
number[1, int(sys.argv[1])](y)
print(y.copy_to_host().sum())
