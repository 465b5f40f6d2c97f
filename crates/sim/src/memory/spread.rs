//! Where the lanes of one access go, as runs of adjacent bytes.

use std::ops::Range;

use crate::lanes::{EachLane, LANES, Lanes, Mask, lanes};
use crate::vector::{fill, passing};

pub struct Spread<'a> {
    addresses: &'a Lanes,
    /// The address of offset 0.
    base: u64,
    width: u64,
    mask: Mask,
    /// The lanes that start where the lane before ends, and those that start where it starts.
    adjacent: Mask,
    repeats: Mask,
}

impl<'a> Spread<'a> {
    /// `width` is a power of two.
    #[inline(always)]
    pub fn new(addresses: &'a Lanes, base: u64, width: u64, mask: Mask) -> Self {
        let gap = |lane: usize| addresses[lane].wrapping_sub(addresses[lane.saturating_sub(1)]);
        let mut gaps = [0; LANES];
        fill(&mut gaps, gap);
        let paired = mask & mask << 1;
        let adjacent = passing(|lane| gaps[lane] == width) & paired;
        let repeats = if adjacent == paired { 0 } else { passing(|lane| gaps[lane] == 0) & paired };
        Spread { addresses, base, width, mask, adjacent, repeats }
    }

    /// With each lane as a run of its own, of any width.
    pub fn apart(addresses: &'a Lanes, base: u64, width: u64, mask: Mask) -> Self {
        Spread { addresses, base, width, mask, adjacent: 0, repeats: 0 }
    }

    /// Whether all of a warp's lanes are one run.
    #[inline(always)]
    pub fn is_contiguous(&self) -> bool {
        self.adjacent == Mask::MAX << 1
    }

    #[inline(always)]
    pub fn is_uniform(&self) -> bool {
        self.repeats == self.mask & (self.mask - 1)
    }

    /// The lanes, if each is a single granule and few are adjacent.
    #[inline(always)]
    pub fn scattered(&self, shift: u32) -> Option<Mask> {
        let is_scattered = self.width == 1 << shift && self.adjacent.count_ones() < 12;
        if is_scattered && self.repeats.count_ones() < 12 { Some(self.mask) } else { None }
    }

    #[inline(always)]
    pub fn offset(&self, lane: usize) -> u64 {
        self.addresses[lane].wrapping_sub(self.base)
    }

    /// The logarithm of the granules that one lane of a run has.
    #[inline(always)]
    pub fn granules(&self, shift: u32) -> u32 {
        if self.adjacent == 0 { 31 } else { self.width.trailing_zeros().saturating_sub(shift) }
    }

    /// The first lane and the offsets of each run. Of the lanes at one place it gives only the
    /// first, or two if it matters that there are several `threads`.
    #[inline(always)]
    pub fn runs(&self, threads: bool) -> Runs<'_> {
        let needless = self.repeats & if threads { self.repeats << 1 } else { Mask::MAX };
        let heads = self.mask & !self.adjacent & !(needless & !(self.adjacent >> 1));
        Runs { spread: self, heads: lanes(heads) }
    }
}

pub struct Runs<'a> {
    spread: &'a Spread<'a>,
    heads: EachLane,
}

impl Iterator for Runs<'_> {
    type Item = (u32, Range<u64>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (spread, lane) = (self.spread, self.heads.next()?);
        let (start, more) = (spread.offset(lane), (spread.adjacent >> lane >> 1).trailing_ones());
        Some((lane as u32, start..start + u64::from(more + 1) * spread.width))
    }
}
