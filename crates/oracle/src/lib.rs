//! Holds warpvet's model against a real GPU.
//!
//! [`audit`] tests the math table, which [`describe`] puts into words, and [`replay`] the simulator.

pub mod audit;
pub mod describe;
mod function;
pub mod replay;

pub use function::{Function, Operands};
