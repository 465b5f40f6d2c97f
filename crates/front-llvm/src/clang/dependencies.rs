//! The files that a compilation read.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Dependencies {
    /// The source file and the user's own headers.
    pub own: Vec<PathBuf>,
    pub libraries: Vec<PathBuf>,
    /// The folders that the user's flags have clang search.
    pub folders: Vec<PathBuf>,
}

impl Dependencies {
    /// The flags that list the files in `listing`, in NMake's form, which has no escapes.
    pub fn listing_flags(listing: &Path) -> impl Iterator<Item = OsString> {
        let words = ["-sys-header-deps", "-MV", "-MT", "x", "-dependency-file"];
        super::frontend(words.map(OsString::from).into_iter().chain([listing.into()]))
    }

    /// Those of a compilation with `flags`, from its listing.
    pub fn listed(listing: &[u8], flags: &[OsString]) -> Self {
        let (libraries, own) =
            parse(listing).map(Path::to_owned).partition(|path| super::is_system_header(path));
        let flags = super::flags::parse(flags);
        let folders = super::flags::folders(&flags).map(|(path, _)| path.to_owned()).collect();
        Dependencies { own, libraries, folders }
    }
}

pub(super) fn parse(listing: &[u8]) -> impl Iterator<Item = &Path> {
    let pieces = listing.split(|&byte| byte == b'"').enumerate();
    let names = pieces.flat_map(|(index, piece)| {
        piece.split(move |byte| index % 2 == 0 && byte.is_ascii_whitespace())
    });
    let names = names.filter(|name| !matches!(*name, b"" | b"\\")).skip(1);
    names.map(|name| Path::new(OsStr::from_bytes(name)))
}
