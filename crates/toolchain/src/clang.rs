//! Recognises an installation of clang by its layout.

use std::path::PathBuf;

/// The version that is installed, and the oldest that compiles against CUDA 13's headers.
pub(crate) const MAJOR: u32 = 22;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clang {
    pub program: PathBuf,
    /// The libLLVM that this clang was built with.
    pub library: PathBuf,
    pub major: u32,
}

impl Clang {
    /// `program` must resolve to `PREFIX/bin/*`, with its own headers in `PREFIX/lib/clang/MAJOR`.
    pub(crate) fn at(program: PathBuf) -> Option<Clang> {
        let program = program.canonicalize().ok()?;
        let prefix = program.parent()?.parent()?;
        let versions = std::fs::read_dir(prefix.join("lib/clang")).ok()?;
        let major: u32 =
            versions.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).max()?;
        let names = [format!("libLLVM-{major}.so"), format!("libLLVM.so.{major}.1")];
        // Debian keeps the library outside the prefix, and links to it only in the -dev package.
        let multiarch = format!("../{}-linux-gnu", std::env::consts::ARCH);
        let library = (["lib", "lib64", &multiarch].iter())
            .flat_map(|folder| names.iter().map(move |name| prefix.join(folder).join(name)))
            .find(|path| path.is_file())?;
        (major >= MAJOR).then_some(Clang { program, library, major })
    }
}
