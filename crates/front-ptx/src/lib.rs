//! Reads PTX.
//!
//! [`syntax`] parses it without loss. [`Program`] lifts a module's kernels to IR, and
//! [`InlineAssembly`] lifts the pieces that CUDA source contains.

pub mod binary;
mod demangle;
mod elements;
mod error;
mod inline;
mod lift;
mod lines;
mod link;
mod program;
mod signature;
mod storage;
mod survey;
pub mod syntax;
mod variables;

pub use demangle::demangle;
pub use error::{Error, Position};
pub use inline::{Asm, InlineAssembly};
pub use lines::Lines;
pub use program::{Entry, Program, Slot, load};
pub use storage::{size as variable_size, variable_name};
pub use variables::ModuleVariable;

/// What a trap asserts. A device gives it another error than a failed `assert`.
pub const TRAP: &str = "no trap is reached";
