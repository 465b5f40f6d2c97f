//! The user's files in one translation unit.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use warpvet_contract::File;

/// The first is the main file.
pub struct Files {
    files: Vec<File>,
    /// By canonical path.
    indexes: FxHashMap<PathBuf, usize>,
}

impl Files {
    pub fn new(path: &Path, bytes: Vec<u8>) -> Self {
        let indexes = fs::canonicalize(path).into_iter().map(|path| (path, 0)).collect();
        Files { files: vec![File { path: path.to_owned(), bytes }], indexes }
    }

    pub fn all(&self) -> &[File] {
        &self.files
    }

    pub fn index_of(&self, path: &Path) -> Option<usize> {
        self.indexes.get(&fs::canonicalize(path).ok()?).copied()
    }

    /// Adds a file if it exists and is new. The compiler reports those that cannot be read.
    fn add(&mut self, path: PathBuf) {
        if let Ok(canonical) = fs::canonicalize(&path)
            && !self.indexes.contains_key(&canonical)
            && canonical.is_file()
            && let Ok(bytes) = fs::read(&path)
        {
            self.indexes.insert(canonical, self.files.len());
            self.files.push(File { path, bytes });
        }
    }

    /// Adds what `#include "..."` lines name next to their own files. One that turns out not to be
    /// included does no harm.
    pub fn add_neighbours(&mut self) {
        let mut next = 0;
        while let Some(File { path, bytes }) = self.files.get(next) {
            let folder = path.parent().unwrap_or(Path::new(""));
            let names = bytes.split(|&byte| byte == b'\n').filter_map(quoted_include);
            let paths: Vec<PathBuf> =
                names.map(|name| folder.join(OsStr::from_bytes(name))).collect();
            paths.into_iter().for_each(|path| self.add(path));
            next += 1;
        }
    }

    /// Adds the headers that clang listed, one to a line, and says whether any is new.
    pub fn add_listed(&mut self, list: &Path) -> bool {
        let count = self.files.len();
        for line in fs::read(list).unwrap_or_default().split(|&byte| byte == b'\n') {
            self.add(OsStr::from_bytes(&unescape(line)).into());
        }
        self.files.len() > count
    }
}

fn quoted_include(line: &[u8]) -> Option<&[u8]> {
    let directive = line.trim_ascii_start().strip_prefix(b"#")?.trim_ascii_start();
    let quoted = directive.strip_prefix(b"include")?.trim_ascii_start().strip_prefix(b"\"")?;
    quoted.split(|&byte| byte == b'"').next()
}

/// Clang puts a backslash before each quote and backslash.
fn unescape(line: &[u8]) -> Vec<u8> {
    let mut bytes = line.iter().copied();
    std::iter::from_fn(|| {
        bytes.next().and_then(|byte| if byte == b'\\' { bytes.next() } else { Some(byte) })
    })
    .collect()
}
