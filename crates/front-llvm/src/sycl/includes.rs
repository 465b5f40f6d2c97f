//! Tells a SYCL source from other C++, without compiling it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use crate::clang::{flags, scan};

/// How the names of SYCL's headers start, and of libraries that include them.
pub const HEADERS: [&str; 6] =
    ["sycl/", "sycl.hpp", "CL/sycl", "syclcompat", "dpct/", "oneapi/dpl/"];

/// Whether a file includes SYCL's header, itself or through the user's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Inclusion {
    No,
    /// Only inside an `#if`.
    Perhaps,
    Yes,
}

pub fn inclusion(path: &Path, flags: &[OsString]) -> Inclusion {
    let flags = flags::parse(flags);
    let folders = Vec::from_iter(flags::folders(&flags).map(|(folder, _)| folder));
    let mut pending = vec![(path.to_owned(), Inclusion::Yes)];
    let (mut seen, mut found) = (FxHashSet::<(PathBuf, bool)>::default(), Inclusion::No);
    while let Some((file, reached)) = pending.pop().filter(|_| found != Inclusion::Yes) {
        let Ok(real) = file.canonicalize() else { continue };
        if !seen.insert((real, reached == Inclusion::Yes)) {
            continue;
        }
        for (name, is_conditional) in scan::includes(&std::fs::read(&file).unwrap_or_default()) {
            let reached = if is_conditional { Inclusion::Perhaps } else { reached };
            if HEADERS.iter().any(|start| name.starts_with(start)) {
                found = found.max(reached);
                continue;
            }
            let places = file.parent().into_iter().chain(folders.iter().copied());
            let header = places.map(|folder| folder.join(&name)).find(|path| path.is_file());
            pending.extend(header.map(|header| (header, reached)));
        }
    }
    found
}
