//! The CUDA driver, loaded at run time so that a program still starts where there is none.
//!
//! [`Api`] is the driver's own functions. [`Gpu`] uses them to run PTX in a context of its own.

mod api;
mod gpu;

pub use api::{Api, DevicePointer, Handle, Status};
pub use gpu::{Gpu, Memory, Module, Shape};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("cannot load NVIDIA's driver: {0}")]
    NoDriver(String),
    #[error("NVIDIA's driver is too old: it has no `{0}`")]
    NoFunction(&'static str),
    #[error("{description} ({name})")]
    Failed { status: Status, name: String, description: String },
    #[error("the driver cannot compile the PTX: {0}")]
    BadPtx(String),
    #[error("the kernel did not finish in time")]
    TimedOut,
}
