//! The contract language, which `docs/contracts.md` describes.
//!
//! `syntax` parses a clause and `lower` makes it a [`warpvet_ir::spec`] condition. Its names are
//! resolved in one of two ways:
//!
//! - A clause in a source file is found by `source`. An [`Overlay`] has the compiler resolve its
//!   names in the kernel's scope, and then binds the answers in the lifted kernel.
//! - [`require`] adds a clause to a lifted kernel, and knows only the names that the kernel keeps.

mod edit;
mod error;
mod lex;
mod lower;
mod names;
mod overlay;
mod query;
mod require;
mod source;
mod syntax;

pub use edit::{NoPlace, write_requires};
pub use error::Error;
pub use overlay::{File, Identify, MARKER, Overlay, PRELUDE, lift_marker};
pub use require::require;
pub use source::defines_main;
pub use source::{Kernelness, Outline};
