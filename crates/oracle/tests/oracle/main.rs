//! What can be tested with no GPU.

mod audit;
mod replay;
