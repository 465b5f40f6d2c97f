//! The process's memory that kernels may use, and which of its bytes are written.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use super::bits::Bits;
use super::blank;
use super::track::{Scratch, Spare};
use crate::memory::overlap;

#[derive(Default)]
pub struct Regions {
    by_start: BTreeMap<u64, Region>,
    pub(crate) spare: Spare,
}

/// What a region holds at first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// Data, and the host may write more unseen. No byte of it ever counts as unwritten.
    Written,
    /// Nothing, and only kernels and copies write it.
    Unwritten,
    /// [Blank](blank) words, which the host may write unseen. It starts at a whole word.
    Blank,
}

pub struct Region {
    pub addresses: Range<u64>,
    /// A bit for each byte, or none once all are written.
    pub(super) written: Option<Bits>,
    /// Every byte before this offset is written.
    settled: u64,
    start: Start,
    pub(super) scratch: OnceLock<Scratch>,
}

impl Region {
    #[inline]
    pub fn bytes(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    /// The address of `bytes` bytes at `offset`, which must be inside.
    #[inline]
    pub(super) fn at(&self, offset: u64, bytes: u64) -> *mut u8 {
        assert!(offset <= self.bytes() && bytes <= self.bytes() - offset);
        (self.addresses.start + offset) as *mut u8
    }

    /// The value of `width` bytes, from 1 to 8.
    #[inline]
    pub fn read(&self, offset: u64, width: u64) -> u64 {
        let (at, mut bytes) = (self.at(offset, width), [0; 8]);
        // SAFETY: `Regions::insert` was promised this memory.
        unsafe {
            match width {
                4 => return at.cast::<u32>().read_unaligned().into(),
                8 => return at.cast::<u64>().read_unaligned(),
                _ => at.copy_to(bytes.as_mut_ptr(), width as usize),
            }
        }
        u64::from_le_bytes(bytes)
    }

    /// As [`Self::read`], with zeros for unwritten bytes. Says whether there are none.
    #[inline]
    pub fn read_written(&self, offset: u64, width: u64) -> (u64, bool) {
        let bits = self.read(offset, width);
        if self.is_written(offset..offset + width) {
            return (bits, true);
        }
        let written = (0..width).filter(|byte| self.is_written(offset + byte..offset + byte + 1));
        (written.fold(0, |all, byte| all | bits & 0xff << (8 * byte)), false)
    }

    #[inline]
    pub fn write(&self, offset: u64, width: u64, bits: u64) {
        let at = self.at(offset, width);
        // SAFETY: as in `read`.
        unsafe {
            match width {
                4 => at.cast::<u32>().write_unaligned(bits as u32),
                8 => at.cast::<u64>().write_unaligned(bits),
                _ => at.copy_from(bits.to_le_bytes().as_ptr(), width as usize),
            }
        }
        self.mark_written(offset..offset + width);
    }

    #[inline]
    pub fn mark_written(&self, offsets: Range<u64>) {
        if let Some(written) = &self.written {
            written.add_all(offsets);
        }
    }

    /// The bytes from an offset that is a multiple of 64, and which of them are written.
    pub(super) fn contents(&self, Range { start, end }: Range<u64>) -> (&[u8], Vec<u64>) {
        let words = start as usize / 64..end.div_ceil(64) as usize;
        let written = self.written.iter().flat_map(|bits| words.clone().map(|at| bits.word(at)));
        let (at, bytes) = (self.at(start, end - start), (end - start) as usize);
        // SAFETY: as in `read`.
        (unsafe { std::slice::from_raw_parts(at, bytes) }, written.collect())
    }

    /// Puts back what [`Self::contents`] gave. No `bytes` stands for zeros.
    pub(super) fn restore(&self, Range { start, end }: Range<u64>, bytes: &[u8], written: &[u64]) {
        let (at, length) = (self.at(start, end - start), (end - start) as usize);
        // SAFETY: as in `read`, and no launch is running.
        let to = unsafe { std::slice::from_raw_parts_mut(at, length) };
        match bytes {
            // A page that was only read may be in memory that cannot be written.
            _ if to == bytes => {}
            [] => to.iter_mut().filter(|byte| **byte != 0).for_each(|byte| *byte = 0),
            _ => to.copy_from_slice(bytes),
        }
        for (index, &word) in (start as usize / 64..).zip(written) {
            self.written.iter().for_each(|bits| bits.set_word(index, word));
        }
    }

    #[inline]
    pub fn is_all_written(&self) -> bool {
        self.written.is_none()
    }

    #[inline]
    pub fn is_written(&self, offsets: Range<u64>) -> bool {
        self.written.as_ref().is_none_or(|written| {
            written.has_all(offsets.clone())
                || self.start == Start::Blank && {
                    self.notice_stores(offsets.clone());
                    written.has_all(offsets)
                }
        })
    }

    /// Marks the bytes around `offsets` that are no longer blank.
    #[cold]
    fn notice_stores(&self, offsets: Range<u64>) {
        let Some(written) = self.written.as_ref().filter(|_| self.start == Start::Blank) else {
            return;
        };
        let (base, end) =
            (self.addresses.start, offsets.end.next_multiple_of(64).min(self.bytes()));
        let mut from = offsets.start / 64 * 64;
        // SAFETY: as in `read`.
        let is_blank = |run: &Range<u64>| unsafe {
            blank::are_few(&self.addresses) || blank::has_company(run, &self.addresses)
        };
        for gap in unsafe { blank::candidates(base + from..base + end) }.filter(is_blank) {
            written.add_all(from..gap.start - base);
            from = gap.end - base;
        }
        written.add_all(from..end);
    }

    /// The offsets of those of `addresses` that are in it.
    fn offsets(&self, addresses: &Range<u64>) -> Range<u64> {
        let Range { start, end } = overlap(addresses, &self.addresses);
        start - self.addresses.start..end.max(start) - self.addresses.start
    }

    /// Drops the bits once all are set. Over all calls, it reads each of them once.
    fn settle(&mut self) {
        let Some(written) = &self.written else { return };
        self.settled = written.find(self.settled..self.bytes(), false);
        if self.settled == self.bytes() {
            self.written = None;
        }
    }
}

impl Regions {
    /// Adds memory, in place of any that it overlaps.
    ///
    /// # Safety
    /// It can be read and written for as long as it is here.
    pub unsafe fn insert(&mut self, addresses: Range<u64>, start: Start) {
        while let Some((&start, known)) = self.by_start.range(..addresses.end).next_back()
            && known.addresses.end > addresses.start
        {
            self.by_start.remove(&start);
        }
        let written = (start != Start::Written).then(|| Bits::new(addresses.end - addresses.start));
        let region = Region { addresses, written, settled: 0, start, scratch: OnceLock::new() };
        self.by_start.insert(region.addresses.start, region);
    }

    pub fn remove(&mut self, start: u64) {
        self.by_start.remove(&start);
    }

    /// The region that an address is in or just past.
    pub(crate) fn find(&self, address: u64) -> Option<&Region> {
        let (_, region) = self.by_start.range(..=address).next_back()?;
        (address <= region.addresses.end).then_some(region)
    }

    fn find_mut(&mut self, address: u64) -> Option<&mut Region> {
        let (_, region) = self.by_start.range_mut(..=address).next_back()?;
        (address <= region.addresses.end).then_some(region)
    }

    /// The addresses of that region.
    pub fn around(&self, address: u64) -> Option<Range<u64>> {
        self.find(address).map(|region| region.addresses.clone())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Region> {
        self.by_start.values()
    }

    pub(super) fn settle(&mut self, address: u64) {
        self.find_mut(address).into_iter().for_each(Region::settle);
    }

    /// Of the region that `address` is in.
    pub fn mark_all_written(&mut self, address: u64) {
        let Some(region) = self.find_mut(address) else { return };
        if region.written.take().is_some() && region.start == Start::Blank {
            // SAFETY: as in `Region::read`.
            unsafe { blank::clear(region.addresses.clone()) };
        }
    }

    /// How the region that holds `address` started.
    pub fn start_of(&self, address: u64) -> Option<Start> {
        self.find(address)
            .filter(|region| address < region.addresses.end)
            .map(|region| region.start)
    }

    /// Whether all of these are, if they are in one region.
    pub fn is_written(&self, addresses: Range<u64>) -> bool {
        self.find(addresses.start).is_none_or(|region| {
            let (start, end) = (region.addresses.start, addresses.end.min(region.addresses.end));
            addresses.is_empty() || region.is_written(addresses.start - start..end - start)
        })
    }

    /// Only the region of the first address is affected.
    pub fn mark_written(&mut self, addresses: Range<u64>) {
        let Some(region) = self.find_mut(addresses.start) else { return };
        let offsets = region.offsets(&addresses);
        if offsets == (0..region.bytes()) {
            region.written = None;
        } else if let Some(written) = &mut region.written {
            written.assign(offsets, true);
            region.settle();
        }
    }

    /// The stretches of `addresses` that nothing has written, in the region of the first.
    pub fn unwritten(&self, addresses: Range<u64>) -> Vec<Range<u64>> {
        let Some(region) = self.find(addresses.start) else { return Vec::new() };
        let (offsets, base) = (region.offsets(&addresses), region.addresses.start);
        region.notice_stores(offsets.clone());
        let gaps = region.written.iter().flat_map(|written| written.runs(offsets.clone(), false));
        gaps.map(|gap| base + gap.start..base + gap.end).collect()
    }

    /// Only the region of the first address is affected.
    pub fn mark_unwritten(&mut self, addresses: Range<u64>) {
        let Some(region) = self.find_mut(addresses.start).filter(|it| it.start != Start::Written)
        else {
            return;
        };
        let (offsets, bytes) = (region.offsets(&addresses), region.bytes());
        let written = region.written.get_or_insert_with(|| {
            let mut all = Bits::new(bytes);
            all.assign(0..bytes, true);
            all
        });
        region.settled = region.settled.min(offsets.start);
        written.assign(offsets, false);
    }
}
