//! Finds the library that watches a program, and has the program load it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::files;

const LIBRARY: &str = "libwarpvet_runtime.so";
const LIBRARY_VARIABLE: &str = "WARPVET_RUNTIME";

/// Cargo leaves the library in `deps`, and an installation has it beside the program or in `lib`.
pub fn find() -> Result<PathBuf> {
    let named = std::env::var_os(LIBRARY_VARIABLE).map(|path| vec![PathBuf::from(path)]);
    let folder = std::env::current_exe()?.with_file_name("");
    let usual = || ["deps", "", "../lib"].map(|place| folder.join(place).join(LIBRARY)).into();
    let found = named.unwrap_or_else(usual).into_iter().find(|path| path.is_file());
    let folder = folder.display();
    files::absolute(&found.with_context(|| {
        format!("cannot find {LIBRARY}: copy it to {folder}, or set {LIBRARY_VARIABLE} to its path")
    })?)
}

pub fn preload(
    command: &mut Command,
    scratch: &Path,
    others: impl Iterator<Item = PathBuf>,
) -> Result<()> {
    // The loader splits its list at these, and has no way to quote them.
    let is_plain = |path: &Path| !path.to_string_lossy().contains([' ', ':']);
    let mut library = find()?;
    if !is_plain(&library) {
        std::os::unix::fs::symlink(&library, scratch.join(LIBRARY))?;
        library = scratch.join(LIBRARY);
    }
    // What the user preloads, such as a sanitizer, may need to be first.
    let mut list = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    for library in [library].into_iter().chain(others) {
        ensure!(
            is_plain(&library),
            "{} cannot be preloaded: set TMPDIR to a path with no space or colon",
            library.display()
        );
        list.push(if list.is_empty() { "" } else { ":" });
        list.push(library);
    }
    command.env("LD_PRELOAD", list);
    Ok(())
}
