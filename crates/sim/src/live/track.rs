//! What one launch has done to one region, and how to take it back.

use std::ops::Range;
use std::sync::atomic::{Ordering, fence};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::bits::{Marks, words};
use super::{Footprint, Region, Use};
use crate::lanes::lanes;
use crate::memory::Spread;

/// What a launch may write is kept in pages of this many bytes. No line straddles two.
const PAGE: u64 = 16 << 10;
/// The most pages whose memory is held on to between launches.
const MAX_SPARE: usize = 4096;

/// The granules of one line that a block has used in each way.
pub struct Line {
    pub number: u64,
    pub used: [u64; 3],
}

impl Line {
    pub const GRANULES: u64 = 64;
}

/// Bits that each launch of a region leaves clear, so that none pays for the region's whole size.
pub struct Scratch {
    /// By [`Use`], a bit for each granule.
    used: [Marks; 3],
    /// A bit for each page.
    kept: Marks,
}

/// Memory for pages.
#[derive(Default)]
pub struct Spare(Mutex<Vec<Vec<u8>>>);

/// A page as the launch found it.
struct Page {
    /// Empty if they were all zero.
    bytes: Vec<u8>,
    written: Vec<u64>,
}

pub struct Track<'a> {
    pub region: &'a Region,
    /// Accesses are to whole *granules* of `1 << shift` bytes.
    pub shift: u32,
    /// Whether pages are kept before they are written.
    pub keeps_pages: bool,
    pages: Mutex<FxHashMap<u64, Page>>,
    /// Held while a block's lines are added.
    adding: Mutex<()>,
    spare: &'a Spare,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<'a> Track<'a> {
    pub fn new(region: &'a Region, granule: u64, spare: &'a Spare) -> Self {
        let shift = (granule | region.addresses.start).trailing_zeros();
        let (pages, adding) = Default::default();
        Track { region, shift, keeps_pages: true, pages, adding, spare }
    }

    #[inline(always)]
    fn scratch(&self) -> &'a Scratch {
        self.region.scratch.get_or_init(|| Scratch {
            used: std::array::from_fn(|_| Marks::new(self.region.bytes())),
            kept: Marks::new(self.region.bytes().div_ceil(PAGE)),
        })
    }

    /// Takes note of accesses that are about to be made, and that no screen sees.
    #[inline(always)]
    pub fn add(&self, how: Use, spread: &Spread) {
        let (used, shift) = (&self.scratch().used[how as usize], self.shift);
        if how != Use::Read && self.keeps_pages {
            for (_, Range { start, end }) in spread.runs(false) {
                (start / PAGE..end.div_ceil(PAGE)).for_each(|page| self.keep(page));
            }
        }
        if let Some(mask) = spread.scattered(shift) {
            for lane in lanes(mask) {
                let granule = spread.offset(lane) >> shift;
                used.add((granule / 64) as usize, 1 << (granule % 64));
            }
            return;
        }
        for (_, Range { start, end }) in spread.runs(false) {
            for (index, bits) in words(start >> shift..((end - 1) >> shift) + 1) {
                used.add(index, bits);
            }
        }
    }

    /// Takes note of all that a block has done. Says whether that conflicts with another's.
    pub fn add_block(&self, lines: &[Line], writes_agree: bool) -> bool {
        let (_alone, used) = (lock(&self.adding), &self.scratch().used);
        let mut conflicts = 0;
        for &Line { number, used: own @ [reads, writes, atomics] } in lines {
            let [read, written, updated] = used.each_ref().map(|used| used.word(number as usize));
            let rewritten = if writes_agree { 0 } else { written };
            conflicts |= reads & (written | updated) | atomics & (read | written);
            conflicts |= writes & (read | updated | rewritten);
            used.iter().zip(own).for_each(|(used, own)| used.add_alone(number as usize, own));
        }
        conflicts != 0
    }

    #[inline(always)]
    pub fn keep_line(&self, line: u64) {
        self.keep(((line * Line::GRANULES) << self.shift) / PAGE);
    }

    #[inline(always)]
    fn keep(&self, page: u64) {
        if self.keeps_pages
            && self.scratch().kept.word((page / 64) as usize) >> (page % 64) & 1 == 0
        {
            self.copy_page(page);
        }
        // Another thread's copy is complete before this one writes.
        fence(Ordering::Acquire);
    }

    fn offsets(&self, page: u64) -> Range<u64> {
        page * PAGE..self.region.bytes().min((page + 1) * PAGE)
    }

    #[cold]
    fn copy_page(&self, number: u64) {
        lock(&self.pages).entry(number).or_insert_with(|| {
            let (found, written) = self.region.contents(self.offsets(number));
            let mut bytes = Vec::new();
            if found.chunks(256).any(|chunk| chunk.iter().fold(0, |all, byte| all | byte) != 0) {
                bytes = lock(&self.spare.0).pop().unwrap_or_default();
                bytes.clear();
                bytes.extend_from_slice(found);
            }
            Page { bytes, written }
        });
        fence(Ordering::Release);
        self.scratch().kept.add((number / 64) as usize, 1 << (number % 64));
    }

    /// A value as the launch found it.
    pub fn original(&self, offset: u64, width: u64) -> u64 {
        let pages = lock(&self.pages);
        (offset..offset + width).rfold(0, |high, offset| {
            let byte =
                |page: &Page| page.bytes.get((offset % PAGE) as usize).map_or(0, |&it| it.into());
            high << 8
                | pages.get(&(offset / PAGE)).map_or_else(|| self.region.read(offset, 1), byte)
        })
    }

    /// Leaves the region as the launch found it.
    pub fn undo(&self) {
        for (&number, page) in lock(&self.pages).iter() {
            self.region.restore(self.offsets(number), &page.bytes, &page.written);
        }
        self.clear();
    }

    fn clear(&self) {
        let Some(scratch) = self.region.scratch.get() else { return };
        scratch.used.iter().chain([&scratch.kept]).for_each(Marks::clear);
        let (mut pages, mut spare) = (lock(&self.pages), lock(&self.spare.0));
        let copies = pages.drain().map(|(_, page)| page.bytes).filter(|bytes| !bytes.is_empty());
        let room = MAX_SPARE.saturating_sub(spare.len());
        spare.extend(copies.take(room));
    }

    /// Lists each use in at most `most` exact pieces, and then one that covers the rest.
    pub fn list(&self, most: usize, footprints: &mut Vec<Footprint>) {
        let Some(scratch) = self.region.scratch.get() else { return };
        let Range { start, end } = self.region.addresses;
        let address = |granule: u64| end.min(start + (granule << self.shift));
        for (how, used) in [Use::Read, Use::Write, Use::Atomic].into_iter().zip(&scratch.used) {
            for (count, run) in used.runs().enumerate() {
                let is_exact = count < most;
                let addresses =
                    address(run.start)..address(if is_exact { run.end } else { used.end() });
                footprints.push(Footprint { addresses, how, is_exact });
                if !is_exact {
                    break;
                }
            }
        }
    }
}

impl Drop for Track<'_> {
    fn drop(&mut self) {
        self.clear();
    }
}
