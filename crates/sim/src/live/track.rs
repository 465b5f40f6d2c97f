//! What one launch has done to one region.

use std::ops::Range;
use std::sync::OnceLock;

use super::bits::{Bits, words};
use super::{Footprint, Region, Use};

/// A page stands for this many granules.
const PAGE: u64 = 1 << 14;
/// The most pieces that are listed for one use of one region.
const MAX_PIECES: usize = 1 << 16;

pub struct Track<'a> {
    pub region: &'a Region,
    /// Accesses are to whole *granules* of `1 << shift` bytes.
    pub shift: u32,
    keeps_originals: bool,
    pages: OnceLock<Box<[OnceLock<Box<Page>>]>>,
}

struct Page {
    /// By [`Use`], a bit for each granule.
    used: [Bits; 3],
    /// Its bytes as the launch found them, once it is about to write any.
    original: OnceLock<Box<[u8]>>,
}

impl<'a> Track<'a> {
    pub fn new(region: &'a Region, granule: u64, keeps_originals: bool) -> Self {
        let shift = (granule | region.addresses.start).trailing_zeros();
        Track { region, shift, keeps_originals, pages: OnceLock::new() }
    }

    fn granules(&self, offsets: Range<u64>) -> Range<u64> {
        offsets.start >> self.shift..offsets.end.div_ceil(1 << self.shift)
    }

    /// The granules of a page.
    fn length(&self, page: u64) -> u64 {
        PAGE.min(self.granules(0..self.region.bytes()).end - page * PAGE)
    }

    fn page(&self, number: u64) -> &Page {
        let count = || self.granules(0..self.region.bytes()).end.div_ceil(PAGE);
        let pages = self.pages.get_or_init(|| (0..count()).map(|_| OnceLock::new()).collect());
        let bits = |_| Bits::new(self.length(number));
        pages[number as usize].get_or_init(|| {
            Box::new(Page { used: std::array::from_fn(bits), original: OnceLock::new() })
        })
    }

    pub fn note(&self, how: Use, offsets: Range<u64>) {
        const WORDS: usize = PAGE as usize / 64;
        for (index, bits) in words(self.granules(offsets)) {
            let (number, page) = ((index / WORDS) as u64, self.page((index / WORDS) as u64));
            page.used[how as usize].add(index % WORDS, bits);
            if how != Use::Read && self.keeps_originals {
                page.original.get_or_init(|| self.region.copy(self.offsets(number)));
            }
        }
    }

    fn offsets(&self, page: u64) -> Range<u64> {
        (page * PAGE) << self.shift..self.region.bytes().min(((page + 1) * PAGE) << self.shift)
    }

    /// A value as the launch found it.
    pub fn original(&self, offset: u64, width: u64) -> u64 {
        (offset..offset + width).rfold(0, |high, offset| {
            let number = (offset >> self.shift) / PAGE;
            let kept =
                self.pages.get().and_then(|pages| pages[number as usize].get()?.original.get());
            let byte = kept.map(|bytes| bytes[(offset - self.offsets(number).start) as usize]);
            high << 8 | byte.map_or_else(|| self.region.read(offset, 1), u64::from)
        })
    }

    pub fn list(&self, footprints: &mut Vec<Footprint>) {
        let Some(pages) = self.pages.get() else { return };
        let Range { start, end } = self.region.addresses;
        for how in [Use::Read, Use::Write, Use::Atomic] {
            let (first, mut is_exact) = (footprints.len(), true);
            let touched = (0..).zip(pages).filter_map(|(number, page)| Some((number, page.get()?)));
            for (number, page) in touched {
                let address = |granule| end.min(start + ((number * PAGE + granule) << self.shift));
                for run in page.used[how as usize].runs(0..self.length(number), true) {
                    let addresses = address(run.start)..address(run.end);
                    is_exact &= footprints.len() - first <= MAX_PIECES;
                    match footprints[first..].last_mut() {
                        Some(last) if !is_exact || last.addresses.end == addresses.start => {
                            last.addresses.end = addresses.end;
                            last.is_exact = is_exact;
                        }
                        _ => footprints.push(Footprint { addresses, how, is_exact }),
                    }
                }
            }
        }
    }
}
