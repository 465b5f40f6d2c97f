//! The packages that pip installed with warpvet's own wheel.

use std::path::{Path, PathBuf};

use crate::install::Z3_VERSION;

/// Where NVIDIA's wheels unpack their part of a toolkit.
pub(crate) const CUDA_ROOT: &str = "nvidia/cu13";

/// A Python environment's root, which has `bin` and `lib`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Environment(Option<PathBuf>);

impl Environment {
    /// The one that `program` is in the `bin` of.
    pub fn of(program: Option<&Path>) -> Self {
        Environment(program.and_then(|program| program.ancestors().nth(2)).map(Path::to_owned))
    }

    /// Those that hold warpvet's wheel.
    fn package_folders(&self) -> impl Iterator<Item = PathBuf> {
        let pythons = self.0.iter().flat_map(|root| std::fs::read_dir(root.join("lib"))).flatten();
        let pythons = (pythons.flatten())
            .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b"python3"));
        pythons
            .flat_map(|entry| ["site-packages", "dist-packages"].map(|it| entry.path().join(it)))
            .filter(|folder| folder.join(CUDA_ROOT).join(crate::cuda::STAND_INS).is_dir())
    }

    pub fn cuda(&self) -> impl Iterator<Item = PathBuf> {
        self.package_folders().map(|folder| folder.join(CUDA_ROOT))
    }

    pub fn z3(&self) -> Option<PathBuf> {
        let record = format!("z3_solver-{Z3_VERSION}.dist-info");
        let is_installed = self.package_folders().any(|folder| folder.join(&record).is_dir());
        self.0.as_ref().filter(|_| is_installed).map(|root| root.join("bin/z3"))
    }
}
