//! Long rows of bits that several threads may set.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub struct Bits(Box<[AtomicU64]>);

/// The index of each word that has bits in `range`, with those bits.
#[inline]
pub fn words(range: Range<u64>) -> impl Iterator<Item = (usize, u64)> {
    let last = if range.is_empty() { 0 } else { range.end.div_ceil(64) };
    (range.start / 64..last).map(move |index| {
        let low = range.start.saturating_sub(index * 64);
        let high = (range.end - index * 64).min(64);
        (index as usize, u64::MAX >> (64 - (high - low)) << low)
    })
}

impl Bits {
    /// All clear. They take no memory until they are set.
    pub fn new(count: u64) -> Self {
        // SAFETY: zeros are a valid `AtomicU64`.
        Bits(unsafe { Box::new_zeroed_slice(count.div_ceil(64) as usize).assume_init() })
    }

    #[inline]
    pub fn word(&self, index: usize) -> u64 {
        self.0[index].load(Relaxed)
    }

    /// Sets bits of one word, and gives those of them that were set already.
    #[inline]
    pub fn add(&self, index: usize, bits: u64) -> u64 {
        match self.word(index) & bits {
            known if known == bits => known,
            _ => self.0[index].fetch_or(bits, Relaxed) & bits,
        }
    }

    #[inline]
    pub fn has_all(&self, range: Range<u64>) -> bool {
        words(range).all(|(index, bits)| self.word(index) & bits == bits)
    }

    #[inline]
    pub fn add_all(&self, range: Range<u64>) {
        words(range).for_each(|(index, bits)| _ = self.add(index, bits));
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
