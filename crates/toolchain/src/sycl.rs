//! Recognises an installation of DPC++ by its layout.

use std::path::PathBuf;

/// The release that is installed.
pub(crate) const VERSION: &str = "2025.3";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sycl {
    /// `icpx`.
    pub program: PathBuf,
    /// The folder above `bin`, `include` and `lib`.
    pub root: PathBuf,
}

impl Sycl {
    pub(crate) fn at(program: PathBuf) -> Option<Sycl> {
        let program = program.canonicalize().ok()?;
        let root = program.parent()?.parent()?.to_owned();
        root.join("include/sycl/sycl.hpp").is_file().then_some(Sycl { program, root })
    }

    /// One of the programs that `icpx` itself runs.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.root.join("bin/compiler").join(name)
    }

    /// The folders below which the compiler names its own headers.
    pub fn header_folders(&self) -> [PathBuf; 2] {
        ["bin", "include"].map(|folder| self.root.join(folder))
    }
}
