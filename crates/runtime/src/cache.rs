//! Keeps what was worked out about each kernel on disk. A file that cannot be read or written is
//! only a miss.

use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;
use warpvet_guard::{Launch, Options, Variant};

use crate::loader;

/// The variants that are kept for each place in a kernel's order. A new one replaces an old one.
const WAYS: u8 = 16;

/// One kernel's folder.
pub struct Cache(PathBuf);

impl Cache {
    pub fn of(root: &Path, code: &blake3::Hash, entry: &str, options: &Options) -> Cache {
        let build = fs::metadata(loader::own_file().path()).ok();
        let build = build.map(|file| (file.size(), file.mtime(), file.mtime_nsec()));
        let key = blake3::hash(format!("{build:?} {code} {entry} {options:?}").as_bytes());
        Cache(root.join("kernels").join(&key.to_hex()[..32]))
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.0.join(name)).ok()?).ok()
    }

    pub fn put(&self, name: &str, value: &impl Serialize) {
        serde_json::to_vec(value).map(|bytes| replace(&self.0.join(name), &bytes)).ok();
    }

    /// A variant that was made after at most `earlier` others. Later ones prove less, so they
    /// would make this run slower than it is with no cache.
    pub fn variant(&self, earlier: usize, launch: &Launch) -> Option<Variant> {
        let names = fs::read_dir(&self.0).ok()?.filter_map(|file| {
            let name = file.ok()?.file_name().into_string().ok()?;
            Some((name.split_once('-')?.0.parse().ok()?, name))
        });
        let mut names: Vec<(usize, _)> = names.filter(|(place, _)| *place <= earlier).collect();
        names.sort();
        let mut variants = names.iter().filter_map(|(_, name)| self.get::<Variant>(name));
        variants.find(|variant| variant.admits(launch))
    }

    pub fn put_variant(&self, earlier: usize, launch: &Launch, variant: &Variant) {
        let name = |way: u8| format!("{earlier}-{way}.json");
        let free = (0..WAYS).find(|&way| !self.0.join(name(way)).exists());
        let way = free.unwrap_or(blake3::hash(launch.params).as_bytes()[0] % WAYS);
        self.put(&name(way), variant);
    }
}

/// Other processes see all of `bytes` or none.
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}
