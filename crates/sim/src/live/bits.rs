//! Long rows of bits that several threads may set.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub struct Bits(Box<[AtomicU64]>);

/// The index of each word that has bits in `range`, with those bits.
#[inline(always)]
pub fn words(range: Range<u64>) -> Words {
    Words(range)
}

pub struct Words(Range<u64>);

impl Iterator for Words {
    type Item = (usize, u64);

    #[inline(always)]
    fn next(&mut self) -> Option<(usize, u64)> {
        let Range { start, end } = self.0;
        if start >= end {
            return None;
        }
        self.0.start = end.min((start | 63) + 1);
        Some(((start / 64) as usize, u64::MAX >> (64 - (self.0.start - start)) << (start % 64)))
    }
}

impl Bits {
    /// All clear. They take no memory until they are set.
    pub fn new(count: u64) -> Self {
        // SAFETY: zeros are a valid `AtomicU64`.
        Bits(unsafe { Box::new_zeroed_slice(count.div_ceil(64) as usize).assume_init() })
    }

    #[inline(always)]
    pub fn word(&self, index: usize) -> u64 {
        self.0[index].load(Relaxed)
    }

    #[inline(always)]
    pub fn add(&self, index: usize, bits: u64) {
        if self.word(index) & bits != bits {
            self.0[index].fetch_or(bits, Relaxed);
        }
    }

    #[inline(always)]
    pub fn has_all(&self, range: Range<u64>) -> bool {
        words(range).all(|(index, bits)| self.word(index) & bits == bits)
    }

    #[inline(always)]
    pub fn add_all(&self, range: Range<u64>) {
        for (index, bits) in words(range) {
            self.add(index, bits);
        }
    }

    pub fn set_word(&self, index: usize, bits: u64) {
        self.0[index].store(bits, Relaxed);
    }

    pub fn assign(&mut self, range: Range<u64>, value: bool) {
        for (index, bits) in words(range) {
            let word = self.0[index].get_mut();
            *word = if value { *word | bits } else { *word & !bits };
        }
    }

    /// The first position in `range` whose bit is `value`, or else its end.
    pub fn find(&self, range: Range<u64>, value: bool) -> u64 {
        let flip = if value { 0 } else { u64::MAX };
        let found = words(range.clone()).find_map(|(index, bits)| {
            let hits = (self.word(index) ^ flip) & bits;
            (hits != 0).then(|| index as u64 * 64 + u64::from(hits.trailing_zeros()))
        });
        found.unwrap_or(range.end)
    }

    /// The longest stretches in `range` whose bits are all `value`.
    pub fn runs(&self, mut range: Range<u64>, value: bool) -> impl Iterator<Item = Range<u64>> {
        std::iter::from_fn(move || {
            let start = self.find(range.clone(), value);
            range.start = self.find(start..range.end, !value);
            (start < range.end).then_some(start..range.start)
        })
    }
}

/// Bits that are listed and cleared in time that depends on how many are set.
pub struct Marks {
    bits: Bits,
    /// A bit for each group of words in which any may be set.
    groups: Bits,
}

impl Marks {
    const GROUP: usize = 16;
    const GROUP_BITS: u64 = 64 * Marks::GROUP as u64;

    pub fn new(count: u64) -> Self {
        let groups = count.div_ceil(Marks::GROUP_BITS);
        Marks { bits: Bits::new(groups * Marks::GROUP_BITS), groups: Bits::new(groups) }
    }

    #[inline(always)]
    pub fn word(&self, index: usize) -> u64 {
        self.bits.word(index)
    }

    #[inline(always)]
    pub fn add(&self, index: usize, bits: u64) {
        if self.word(index) & bits != bits {
            self.bits.0[index].fetch_or(bits, Relaxed);
            self.add_group(index);
        }
    }

    /// As [`Self::add`], while no other thread adds.
    #[inline(always)]
    pub fn add_alone(&self, index: usize, bits: u64) {
        if bits != 0 {
            self.bits.set_word(index, self.word(index) | bits);
            self.add_group(index);
        }
    }

    #[inline(always)]
    fn add_group(&self, index: usize) {
        self.groups.add(index / Marks::GROUP / 64, 1 << (index / Marks::GROUP % 64));
    }

    /// The stretches of bits among which are all that are set.
    fn stretches(&self) -> impl Iterator<Item = Range<u64>> {
        let groups = self.groups.runs(0..self.groups.0.len() as u64 * 64, true);
        groups.map(|groups| groups.start * Marks::GROUP_BITS..groups.end * Marks::GROUP_BITS)
    }

    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        self.stretches().flat_map(|stretch| self.bits.runs(stretch, true))
    }

    /// The position after the last bit that is set.
    pub fn end(&self) -> u64 {
        let last = self.stretches().last().map(|last| last.end - Marks::GROUP_BITS..last.end);
        last.and_then(|group| self.bits.runs(group, true).last()).map_or(0, |run| run.end)
    }

    pub fn clear(&self) {
        for stretch in self.stretches() {
            (stretch.start / 64..stretch.end / 64)
                .for_each(|at| self.bits.set_word(at as usize, 0));
            let groups = stretch.start / Marks::GROUP_BITS..stretch.end / Marks::GROUP_BITS;
            words(groups)
                .for_each(|(at, bits)| self.groups.set_word(at, self.groups.word(at) & !bits));
        }
    }
}
