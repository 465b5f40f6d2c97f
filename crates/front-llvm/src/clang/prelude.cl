// What every OpenCL file can use without including it.

// Rules out the executions in which the condition is false.
void __warpvet_assume(bool);
