//! Where an instruction came from.

use std::path::PathBuf;

use cranelift_entity::{PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct FileId(u32);
entity_impl!(FileId, "file");

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Loc(u32);
entity_impl!(Loc, "loc");

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFile {
    pub path: PathBuf,
    /// A header of the compiler, the toolkit or the system, not the user's own code.
    pub library: bool,
}

/// One frame of an inlining chain. Lines and columns count from 1; column 0 is unknown.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: FileId,
    pub line: u32,
    pub column: u32,
    /// The function that this place is in.
    pub function: std::sync::Arc<str>,
    /// The call that was inlined to get here.
    pub caller: Option<Loc>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sources {
    pub files: PrimaryMap<FileId, SourceFile>,
    pub locations: PrimaryMap<Loc, Location>,
}

impl Sources {
    /// `loc` and its callers, innermost first.
    pub fn chain(&self, loc: Loc) -> impl Iterator<Item = Loc> {
        std::iter::successors(Some(loc), |&loc| self.locations[loc].caller)
    }

    /// The innermost frame in the user's own code, or the outermost if there is none.
    pub fn user_frame(&self, loc: Loc) -> Loc {
        let is_own = |&loc: &Loc| !self.files[self.locations[loc].file].library;
        self.chain(loc).find(is_own).or_else(|| self.chain(loc).last()).unwrap_or(loc)
    }
}
