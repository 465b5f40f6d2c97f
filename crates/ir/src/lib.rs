//! The kernel IR. Its rustdoc is its specification.
//!
//! A [`Kernel`] is the program of one GPU thread: a control-flow graph in SSA form over scalars,
//! with every call inlined. Each instruction lists the [`Kind`]s of fault that are checked on it,
//! so a [`Check`] is defined once and then proved or simulated.

mod builder;
mod check;
pub mod device;
pub mod diagram;
pub mod eval;
pub mod finding;
pub mod flow;
pub mod host;
mod kernel;
pub mod launch;
pub mod math;
mod object;
mod op;
pub mod printf;
pub mod provenance;
mod source;
pub mod spec;
pub mod text;
pub mod transform;
mod types;
mod uses;
mod validate;

pub use builder::{Builder, ShuffleMode};
pub use check::{Check, Kind, Kinds, Waiver};
pub use kernel::*;
pub use object::*;
pub use op::*;
pub use source::*;
pub use types::*;
pub use validate::{Invalid, Site, validate};
