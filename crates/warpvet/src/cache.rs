//! Results that earlier runs left on disk.
//!
//! An entry is one file, named by the hash of all that it depends on, and replaced atomically. It
//! starts with a checksum. One that is missing, damaged or cannot be written only costs time.

mod compiled;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use blake3::{Hasher, OUT_LEN};
use serde::Serialize;
use serde::de::DeserializeOwned;
use warpvet_toolchain::{Part, Toolchain};

use self::compiled::Seen;
use crate::files;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// An entry that no run has used for this many days is removed.
const DAYS_KEPT: u32 = 30;

pub struct Cache {
    /// Without one, everything is made afresh.
    store: Option<Store>,
    seen: Seen,
}

struct Store {
    folder: PathBuf,
    /// Has been fed warpvet's own code and the tools that it runs.
    salt: Hasher,
}

struct Entry(PathBuf);

impl Cache {
    /// Opens `folder`, or else the user's own cache.
    pub fn open(folder: Option<PathBuf>, toolchain: &Toolchain) -> Self {
        let folder = folder.unwrap_or_else(|| toolchain.cache_dir().join("results"));
        Cache { store: Store::open(folder, toolchain), ..Cache::none() }
    }

    pub fn none() -> Self {
        Cache { store: None, seen: Seen::new() }
    }

    /// What `make` gives, which must depend only on `key`. It is kept if it `lasts`.
    pub fn remember<T: Serialize + DeserializeOwned>(
        &self,
        key: &impl Serialize,
        make: impl FnOnce() -> Result<T>,
        lasts: impl FnOnce(&T) -> bool,
    ) -> Result<T> {
        let entry = self.entry(key);
        if let Some(known) = entry.as_ref().and_then(Entry::read) {
            return Ok(known);
        }
        let made = make()?;
        entry.filter(|_| lasts(&made)).inspect(|entry| entry.write(&made));
        Ok(made)
    }

    fn entry(&self, key: &impl Serialize) -> Option<Entry> {
        let Store { folder, salt } = self.store.as_ref()?;
        let hash = salt.clone().update(&postcard::to_allocvec(key).ok()?).finalize();
        Some(Entry(folder.join(&hash.to_hex()[..48]).with_extension("result")))
    }
}

impl Store {
    fn open(folder: PathBuf, toolchain: &Toolchain) -> Option<Self> {
        let mut salt = Hasher::new();
        salt.update_mmap_rayon(std::env::current_exe().ok()?).ok()?;
        for part in [Part::Clang, Part::Z3, Part::Cuda, Part::Sycl] {
            let path = toolchain.find(part).ok();
            let size = path.as_ref().and_then(|path| Some(path.metadata().ok()?.len()));
            salt.update(format!("{path:?} {size:?}").as_bytes());
        }
        sweep(&folder);
        Some(Store { folder, salt })
    }
}

impl Entry {
    fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let bytes = fs::read(&self.0).ok()?;
        let (checksum, contents) = bytes.split_first_chunk::<OUT_LEN>()?;
        if *checksum != self.checksum(contents) {
            return None;
        }
        if is_older(&self.0, DAY) {
            fs::File::open(&self.0).and_then(|file| file.set_modified(SystemTime::now())).ok();
        }
        postcard::from_bytes(contents).ok()
    }

    fn write(&self, value: &impl Serialize) {
        if let Ok(contents) = postcard::to_allocvec(value) {
            files::replace(&self.0, &[&self.checksum(&contents), &contents[..]].concat()).ok();
        }
    }

    /// It covers the name, so that one entry's file cannot pass for another's.
    fn checksum(&self, contents: &[u8]) -> [u8; OUT_LEN] {
        let name = self.0.file_name().unwrap_or_default().as_encoded_bytes();
        Hasher::new().update(name).update(contents).finalize().into()
    }
}

/// Removes old entries, at most once a day.
fn sweep(folder: &Path) {
    let stamp = folder.join("warpvet-swept");
    if stamp.exists() && !is_older(&stamp, DAY) || files::replace(&stamp, b"").is_err() {
        return;
    }
    for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
        let is_own = path.extension().is_some_and(|extension| extension == "result")
            && path.file_stem().is_some_and(|stem| stem.len() == 48);
        if is_own && is_older(&path, DAYS_KEPT * DAY) {
            fs::remove_file(path).ok();
        }
    }
}

fn is_older(path: &Path, age: Duration) -> bool {
    let modified = path.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}
