//! A process's side of its journal.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapOptions;
use serde::Serialize;

use crate::{Entry, JOURNAL, Place, Process, Settings};

/// Regions are multiples of this, and so of any size of page.
const REGION_BYTES: usize = 64 << 10;

pub struct Writer {
    journal: File,
    mapped: File,
    length: usize,
    counters: Region,
}

/// Zeroed bytes of the mapped file, which stay mapped for the life of the process.
#[derive(Clone, Debug, Default)]
pub struct Region {
    pub address: usize,
    pub place: Place,
}

impl Region {
    /// Takes its first `bytes`, if it has them.
    pub fn take(&mut self, bytes: usize) -> Option<Region> {
        let place = self.place.start..self.place.start + bytes;
        (bytes <= self.place.len()).then(|| {
            let address = self.address;
            (self.address, self.place.start) = (address + bytes, place.end);
            Region { address, place }
        })
    }
}

#[derive(Clone, Copy)]
pub struct Counter(&'static AtomicU64);

impl Counter {
    pub fn add_one(self) {
        self.add(1);
    }

    pub fn add(self, count: u64) {
        self.0.fetch_add(count, Ordering::Relaxed);
    }
}

impl Writer {
    pub fn create(settings: &Settings) -> io::Result<Writer> {
        let mut name = tempfile::Builder::new();
        let (journal, path) = name.suffix(JOURNAL).tempfile_in(&settings.journals)?.keep()?;
        let mapped = File::create_new(settings.mapped.join(path.file_name().unwrap_or_default()))?;
        let mut writer = Writer { journal, mapped, length: 0, counters: Region::default() };
        let value = |name: &String| Some((name.clone(), std::env::var(name).ok()?));
        let variables = settings.variables.iter().filter_map(value).collect();
        writer.write_line(&Process { id: std::process::id(), variables })?;
        Ok(writer)
    }

    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        self.write_line(entry)
    }

    fn write_line(&mut self, value: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(value)?;
        line.push(b'\n');
        self.journal.write_all(&line)
    }

    /// Whole pages, of at least `bytes`.
    pub fn region(&mut self, bytes: usize) -> io::Result<Region> {
        let place = self.length..self.length + bytes.max(1).next_multiple_of(REGION_BYTES);
        // Real zeros, so that a full file system is an error here and not a signal later.
        self.mapped.write_all_at(&vec![0; place.len()], place.start as u64)?;
        let mut options = MmapOptions::new();
        let map = options.offset(place.start as u64).len(place.len()).map_raw(&self.mapped)?;
        self.length = place.end;
        Ok(Region { address: std::mem::ManuallyDrop::new(map).as_mut_ptr() as usize, place })
    }

    /// Appends the entry that `describe` makes for a new counter.
    pub fn counted(&mut self, describe: impl FnOnce(Place) -> Entry) -> io::Result<Counter> {
        let slot = loop {
            match self.counters.take(size_of::<u64>()) {
                Some(slot) => break slot,
                None => self.counters = self.region(0)?,
            }
        };
        self.append(&describe(slot.place))?;
        // SAFETY: the slot is aligned, is never unmapped, and is handed out once.
        Ok(Counter(unsafe { AtomicU64::from_ptr(slot.address as *mut u64) }))
    }
}
