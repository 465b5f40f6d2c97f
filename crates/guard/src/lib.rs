//! Proves what it can of one launch of a PTX kernel, and splices guards for the rest into the PTX.
//!
//! This crate does no I/O and calls no driver. Its caller goes through these steps.
//!
//! 1. Once for a module, [`Module::parse`]. Once for a kernel, [`Module::kernel`], whose
//!    [`Interface`] says how its parameters are laid out and which variables it names.
//! 2. For each launch, describe it as a [`Launch`] and look for a [`Variant`] that
//!    [admits](Variant::admits) it. If there is none, [`Kernel::variant`] makes one. Interfaces and
//!    variants can be stored, keyed by the PTX, the entry and the [`Options`].
//! 3. [`Variant::effects`] says what the launch reads and writes.
//! 4. The variant's [`Schedule`] picks a [`Stage`]. If [`Variant::code`] has none for it, launch
//!    the original kernel. Otherwise load [`Code::ptx`] as a module (variants often share a text),
//!    copy the [constants](Interface::constants) into it, and launch [`ENTRY`] with the original
//!    parameters and then [`Variant::parameter`], and with [`Code::extra_shared`] more bytes of
//!    dynamic shared memory.
//! 5. At any time, [`Variant::faults`] reads what the launches so far have found, and
//!    [`Variant::unchecked`] says what they could not check.
//!
//! [`Known`] gives the simulator the same proofs, for a kernel from any front end.

mod launch;
mod module;
mod plan;
mod proof;
mod ptx;
mod report;
mod splice;
mod variant;

pub use launch::{Buffer, Launch, Source, Storage, written_shadow};
pub use module::{Constant, Interface, Kernel, Module};
pub use proof::{Input, Known, deciding_params};
pub use report::{Fault, Schedule};
pub use variant::{Code, Effect, Footprint, Stage, Variant};
use warpvet_ir::Kinds;

/// The name of the kernel in [`Code::ptx`].
pub const ENTRY: &str = "warpvet_guarded";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    pub enabled: Kinds,
    /// The most shared bytes that the device gives a block, once a program has opted in.
    pub max_shared: u32,
}

/// Why a kernel cannot be guarded at all. It should run untouched, and count as unchecked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("its PTX cannot be read: {0}")]
    Syntax(#[from] warpvet_front_ptx::Error),
    #[error("its module has no PTX for it")]
    NoEntry,
    #[error("{0}")]
    Unsupported(String),
}
