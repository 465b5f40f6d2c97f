//! Spares a source file its compilation, if nothing that clang read for it has changed.

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::Result;
use blake3::{Hash, Hasher};
use regex::Regex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use warpvet_front_llvm::{Dependencies, Unit};
use warpvet_toolchain::Toolchain;

use super::Cache;
use crate::load::Source;

/// The most folders in the name of an included file that are watched for a header that hides it.
const DEEPEST: u32 = 6;

/// What one run has seen of the file system. Files share most of their headers.
pub(super) struct Seen {
    start: SystemTime,
    files: Memo<Option<FileState>>,
    folders: Memo<Arc<BTreeSet<OsString>>>,
}

#[derive(Clone, Copy)]
struct FileState {
    hash: Hash,
    /// Whether its meaning can turn on a file that is never read, or on the clock.
    is_fickle: bool,
}

impl Cache {
    /// The kernels of `source` whose names match.
    pub fn load(
        &self,
        source: &Source,
        names: Option<&Regex>,
        toolchain: &Toolchain,
    ) -> Result<Unit> {
        self.compile(source, &("unit", names.map(Regex::as_str)), || {
            let unit = source.load(names, toolchain)?;
            let dependencies = unit.dependencies.clone();
            Ok((unit, dependencies))
        })
    }

    /// What `compile` makes of `source`. `what` tells it from other things that are made of that.
    pub fn compile<T: Serialize + DeserializeOwned>(
        &self,
        source: &Source,
        what: &impl Serialize,
        compile: impl FnOnce() -> Result<(T, Dependencies)>,
    ) -> Result<T> {
        let Source { path, flags, device, instantiate, requires } = source;
        let search_paths = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"].map(std::env::var_os);
        let options = (flags.words(), device.name, instantiate, requires);
        let key = (what, path, std::env::current_dir().ok(), search_paths, options);
        let entry = self.entry(&key).filter(|_| !source.is_compiled());
        if let Some((state, dependencies, made)) = entry.as_ref().and_then(|entry| entry.read())
            && self.seen.state(&dependencies) == Some(state)
        {
            return Ok(made);
        }
        let (made, dependencies) = compile()?;
        if let Some(entry) = entry
            && let Some(state) = self.seen.state(&dependencies)
            && self.seen.is_settled(&dependencies)
        {
            entry.write(&(state, &dependencies, &made));
        }
        Ok(made)
    }
}

impl Seen {
    pub fn new() -> Self {
        Seen { start: SystemTime::now(), files: Memo::default(), folders: Memo::default() }
    }

    /// A hash of the files, and of where else a header of the same name exists.
    fn state(&self, Dependencies { own, libraries, folders }: &Dependencies) -> Option<[u8; 32]> {
        own.first()?;
        let mut hasher = Hasher::new();
        for (index, path) in own.iter().chain(libraries).enumerate() {
            let file = self.files.get(path, || FileState::of(path))?;
            if file.is_fickle && index < own.len() {
                return None;
            }
            hasher.update(file.hash.as_bytes());
        }
        let names: BTreeSet<&OsStr> = own.iter().chain(libraries).flatten().collect();
        let beside = own.iter().filter_map(|path| path.parent());
        for folder in BTreeSet::from_iter(folders.iter().map(PathBuf::as_path).chain(beside)) {
            self.hash_namesakes(folder, &names, DEEPEST, &mut hasher);
        }
        Some(hasher.finalize().into())
    }

    fn hash_namesakes(
        &self,
        folder: &Path,
        names: &BTreeSet<&OsStr>,
        depth: u32,
        hasher: &mut Hasher,
    ) {
        let listing = self.folders.get(folder, || {
            let entries = fs::read_dir(folder).into_iter().flatten().flatten();
            Arc::new(entries.map(|entry| entry.file_name()).collect())
        });
        for name in names.iter().filter(|&&name| depth > 0 && listing.contains(name)) {
            let path = folder.join(name);
            hasher.update(path.as_os_str().as_encoded_bytes()).update(b"\0");
            self.hash_namesakes(&path, names, depth - 1, hasher);
        }
    }

    /// Whether no file has been saved during this run, which clang may or may not have seen.
    fn is_settled(&self, dependencies: &Dependencies) -> bool {
        dependencies.own.iter().chain(&dependencies.libraries).all(|path| {
            let modified = path.metadata().and_then(|metadata| metadata.modified());
            modified.is_ok_and(|time| time < self.start)
        })
    }
}

impl FileState {
    fn of(path: &Path) -> Option<Self> {
        let text = fs::read(path).ok()?;
        let has = |word: &str| memchr::memmem::find(&text, word.as_bytes()).is_some();
        let is_fickle = ["__has_include", "__DATE__", "__TIME"].into_iter().any(has);
        Some(FileState { hash: blake3::hash(&text), is_fickle })
    }
}

struct Memo<T>(Mutex<HashMap<OsString, T>>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Memo(Mutex::default())
    }
}

impl<T: Clone> Memo<T> {
    fn get(&self, path: &Path, compute: impl FnOnce() -> T) -> T {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let found = known().get(path.as_os_str()).cloned();
        found.unwrap_or_else(|| {
            let value = compute();
            known().entry(path.into()).or_insert(value).clone()
        })
    }
}
