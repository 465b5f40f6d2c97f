"""Uses PyOpenCL's arrays, and has one finding on each marked line."""

import numpy as np
import pyopencl as cl
import pyopencl.array

SOURCE = """
kernel void twice(global float *x) {
    x[get_global_id(0)] *= 2; // FAULT: out-of-bounds
}
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
values = np.arange(100, dtype=np.float32)
x = cl.array.to_device(queue, values)
cl.Program(context, SOURCE).build().twice(queue, (101,), None, x.data)
assert cl.array.sum(x + 1).get() == 2 * values.sum() + 100
print("ok")
