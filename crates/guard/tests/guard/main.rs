//! Guarded PTX is lifted again and run on the simulator, and assembled if `ptxas` is there.

mod cases;
mod device;
mod simulated;
mod variants;

// The simulator's own helpers.
#[allow(dead_code, reason = "its tests use the rest")]
#[path = "../../../sim/tests/sim/process.rs"]
mod process;
#[path = "../../../sim/tests/sim/random_kernels.rs"]
mod random_kernels;
#[allow(dead_code, reason = "its tests use the rest")]
#[path = "../../../sim/tests/sim/shorthand.rs"]
mod shorthand;
