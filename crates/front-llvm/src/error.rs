//! Why a file gave no kernels.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Missing(#[from] warpvet_toolchain::Missing),
    #[error("cannot read {}: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("cannot tell the language of {}: its name must end in .cu, .cuh, .cl, .ptx, .ll or .bc, or it must be C++ that includes <sycl/sycl.hpp>", .0.display())]
    UnknownLanguage(PathBuf),
    #[error("{} is a binary or UTF-16 file, not source code in UTF-8", .0.display())]
    Binary(PathBuf),
    #[error("{} is CUDA, which does not run on {device}", path.display())]
    NotNvidia { path: PathBuf, device: &'static str },
    #[error("cannot run {}: {cause}", program.display())]
    Clang { program: PathBuf, cause: io::Error },
    #[error("cannot load {}: {cause}", library.display())]
    Llvm { library: PathBuf, cause: String },
    /// With clang's diagnostics, each of which has its file and line.
    #[error("{} does not compile\n{diagnostics}", path.display())]
    Compile { path: PathBuf, diagnostics: String },
    #[error(
        "{} needs PyTorch's headers: put a `python3` that has torch on PATH, or name its \
         `torch/include` with -I\n{diagnostics}",
        path.display()
    )]
    NoTorch { path: PathBuf, diagnostics: String },
    #[error(transparent)]
    Contract(#[from] warpvet_contract::Error),
    #[error("cannot write a temporary file: {0}")]
    Temporary(io::Error),
    #[error("{} is not LLVM IR for a GPU: {cause}", path.display())]
    InvalidIr { path: PathBuf, cause: String },
    #[error("cannot link the host code of {}: {cause}", path.display())]
    Link { path: PathBuf, cause: String },
    #[error("{} has no kernel", .0.display())]
    NoKernel(PathBuf),
}
