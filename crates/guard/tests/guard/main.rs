//! Guarded PTX is lifted again and run on the simulator, and assembled if `ptxas` is there.

mod cases;
mod device;
mod variants;
