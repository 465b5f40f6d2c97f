//! The bytes of one object and their shadows, made a page at a time when first touched.

use rustc_hash::FxHashMap;
use warpvet_ir::{Initial, Inst, Space};

use super::history::{CELL_BYTES, Cell, History, Part};
use super::{Accessor, Conflict, Placed, Touch, Window, overlap, width_mask};
use crate::lanes::{LANES, Lanes, Mask, filter, first, lanes};
use crate::machine::ThreadId;
use crate::taint::{Origin, Tag};

const PAGE_BYTES: u64 = 4096;
/// In a live launch, a block's object of up to this many bytes is one page.
const MAX_FLAT: u64 = 4 << 20;
/// Spare bytes after a page's last, so that any value can be read as a whole word.
const SLACK: usize = 8;

/// One copy of an object, or all the threads' copies of a private one, side by side.
pub struct Store<'a> {
    pub placed: &'a Placed<'a>,
    bytes: u64,
    /// A page has `1 << page_shift` bytes.
    page_shift: u32,
    /// Of a shared object in one page: no byte before this offset is undefined.
    defined_until: usize,
    pages: Vec<Page>,
    directory: FxHashMap<u64, usize>,
    /// The number and position of the page last used.
    recent: (u64, usize),
    history: History,
    /// The time of the last write, plus one.
    written_until: u32,
    postponed: Vec<PostponedRead>,
    has_tags: bool,
    footprint: u64,
}

/// A store's bytes, and their undefined bits if any may be.
#[derive(Clone, Copy)]
pub struct Flat {
    pub data: *mut u8,
    pub undefined: Option<*mut u8>,
}

/// A warp's read of shared memory that is not yet in the history. Only a write before the next
/// barrier could race with it, and in most kernels none comes.
struct PostponedRead {
    inst: Inst,
    time: u32,
    warp: u8,
    width: u8,
    lanes: Mask,
    offsets: [u32; LANES],
}

const MAX_POSTPONED: usize = 1 << 13;

/// Each shadow is empty until it has something to say.
struct Page {
    start: u64,
    /// With the slack.
    length: usize,
    /// Empty if the bytes are in a region.
    data: Vec<u8>,
    undefined: Vec<u8>,
    /// For each byte, an [`Origin`], or a [`Window`] with [`WINDOW_NOTE`].
    notes: Vec<u32>,
    cells: Vec<Cell>,
}

const WINDOW_NOTE: u32 = 1 << 31;

/// The part of a [`Tag`] that one byte holds.
#[derive(Clone, Copy)]
pub struct Mark {
    pub undefined: u8,
    pub origin: Origin,
    pub window: Option<Window>,
}

impl<'a> Store<'a> {
    pub fn new(placed: &'a Placed<'a>, threads: u64, is_live: bool) -> Self {
        let is_private = placed.object.space == Space::Private;
        let bytes = if is_private { placed.stride() * threads } else { placed.bytes };
        let is_flat = is_live && placed.region.is_none() && bytes <= MAX_FLAT;
        Store {
            placed,
            bytes,
            page_shift: PAGE_BYTES.max(if is_flat { bytes } else { 0 }).next_power_of_two().ilog2(),
            defined_until: 0,
            pages: Vec::new(),
            directory: FxHashMap::default(),
            recent: (u64::MAX, 0),
            history: History::default(),
            written_until: 0,
            postponed: Vec::new(),
            has_tags: false,
            footprint: 0,
        }
    }

    #[inline]
    fn page_bytes(&self) -> u64 {
        1 << self.page_shift
    }

    /// The store's memory, if it is in one piece and no byte's mark says more than "unwritten".
    #[inline(always)]
    pub fn flat(&mut self) -> Option<Flat> {
        if let Some((region, _)) = self.placed.region {
            let data = region.addresses.start as *mut u8;
            return (!self.has_tags).then_some(Flat { data, undefined: None });
        }
        if self.bytes > self.page_bytes() {
            return None;
        }
        let (index, _) = self.find(0);
        let page = &mut self.pages[index];
        if !page.undefined.is_empty() && self.placed.object.space == Space::Shared {
            let rest = &page.undefined[self.defined_until..self.bytes as usize];
            let (words, tail) = rest.as_chunks::<8>();
            let defined = words.iter().take_while(|&&word| word == [0; 8]).count();
            self.defined_until += 8 * defined;
            if defined == words.len() && tail.iter().all(|&byte| byte == 0) {
                page.undefined.clear();
            }
        }
        let undefined = (!page.undefined.is_empty()).then_some(page.undefined.as_mut_ptr());
        page.notes.is_empty().then_some(Flat { data: page.data.as_mut_ptr(), undefined })
    }

    /// Returns to the state in which the kernel began.
    pub fn reset(&mut self) {
        self.pages.clear();
        self.defined_until = 0;
        self.directory.clear();
        self.history.clear();
        self.postponed.clear();
        (self.recent, self.written_until, self.footprint) = ((u64::MAX, 0), 0, 0);
    }

    pub fn footprint(&self) -> u64 {
        self.footprint + self.history.footprint() + size_of_val(self.postponed.as_slice()) as u64
    }

    /// Each page's offset and bytes.
    pub fn into_pages(self) -> Vec<(u64, Vec<u8>)> {
        let trim = |mut page: Page| {
            page.data.truncate(page.data.len() - SLACK);
            (page.start, page.data)
        };
        self.pages.into_iter().map(trim).collect()
    }

    /// The position of the page that holds `offset`, and of the byte within it.
    #[inline]
    fn find(&mut self, offset: u64) -> (usize, usize) {
        if self.recent.0 != offset >> self.page_shift {
            self.turn_to(offset >> self.page_shift);
        }
        (self.recent.1, (offset & (self.page_bytes() - 1)) as usize)
    }

    fn turn_to(&mut self, number: u64) {
        let index = *self.directory.entry(number).or_insert(self.pages.len());
        if index == self.pages.len() {
            let start = number << self.page_shift;
            let page =
                Page::new(self.placed, start, self.page_bytes().min(self.bytes - start) as usize);
            self.footprint += (page.data.len() + page.undefined.len() + size_of::<Page>()) as u64;
            self.pages.push(page);
        }
        self.recent = (number, index);
    }

    /// The value at `offset`, and whether any of its bytes has a [`Mark`].
    #[inline]
    pub fn read(&mut self, offset: u64, width: u64) -> (u64, bool) {
        if let Some((region, _)) = self.placed.region {
            let (bits, is_whole) = region.read_written(offset, width);
            return (bits, self.has_tags || !is_whole);
        }
        if (offset & (self.page_bytes() - 1)) + width > self.page_bytes() {
            return self.read_across_pages(offset, width);
        }
        let (index, at) = self.find(offset);
        let page = &self.pages[index];
        let is_undefined =
            !page.undefined.is_empty() && word(&page.undefined, at) & width_mask(width) != 0;
        let is_noted = !page.notes.is_empty() && page.notes[at] != 0;
        (word(&page.data, at) & width_mask(width), is_undefined || is_noted)
    }

    /// Does [`Self::read`] for many lanes, and gives those that may have marks.
    #[inline]
    pub fn read_lanes(&mut self, offsets: &Lanes, mask: Mask, width: u64, out: &mut Lanes) -> Mask {
        let (leader, page_bytes) = (offsets[first(mask)], self.page_bytes());
        let strays = |all, &offset| all | (offset ^ leader) | ((offset + width - 1) ^ leader);
        let is_paged = self.placed.region.is_none();
        if is_paged && mask == Mask::MAX && offsets.iter().fold(0, strays) < self.page_bytes() {
            let (index, _) = self.find(leader);
            let (page, bits) = (&self.pages[index], width_mask(width));
            let at = |offset: &u64| (offset & (page_bytes - 1)) as usize;
            out.iter_mut()
                .zip(offsets)
                .for_each(|(out, offset)| *out = word(&page.data, at(offset)) & bits);
            let is_undefined = !page.undefined.is_empty()
                && offsets.iter().fold(0, |all, offset| all | word(&page.undefined, at(offset)))
                    & bits
                    != 0;
            if !is_undefined && page.notes.is_empty() {
                return 0;
            }
        }
        filter(mask, |lane| {
            let (bits, is_marked) = self.read(offsets[lane], width);
            out[lane] = bits;
            is_marked
        })
    }

    #[cold]
    fn read_across_pages(&mut self, offset: u64, width: u64) -> (u64, bool) {
        let bytes = (0..width).rev().map(|byte| self.read(offset + byte, 1));
        bytes.fold((0, false), |all, byte| (all.0 << 8 | byte.0, all.1 || byte.1))
    }

    /// Writes a value with no tag, and gives the one that it replaces.
    #[inline]
    pub fn write(&mut self, offset: u64, width: u64, bits: u64) -> u64 {
        if let Some((region, _)) = self.placed.region {
            let old = region.read(offset, width);
            region.write(offset, width, bits);
            if self.has_tags {
                self.tag(offset, width, Tag::default());
            }
            return old;
        }
        if (offset & (self.page_bytes() - 1)) + width > self.page_bytes() {
            return self.write_across_pages(offset, width, bits);
        }
        let (index, at) = self.find(offset);
        let page = &mut self.pages[index];
        if !page.undefined.is_empty() {
            replace(&mut page.undefined, at, width, 0);
        }
        if !page.notes.is_empty() {
            page.notes[at..at + width as usize].fill(0);
        }
        replace(&mut page.data, at, width, bits)
    }

    #[cold]
    fn write_across_pages(&mut self, offset: u64, width: u64, bits: u64) -> u64 {
        let bytes = (0..width).rev().map(|byte| self.write(offset + byte, 1, bits >> (8 * byte)));
        bytes.fold(0, |all, byte| all << 8 | byte)
    }

    pub fn mark(&mut self, offset: u64) -> Mark {
        if let Some((region, _)) = self.placed.region {
            let is_written = region.is_written(offset..offset + 1);
            if !is_written || !self.directory.contains_key(&(offset >> self.page_shift)) {
                let undefined = if is_written { 0 } else { 0xff };
                return Mark { undefined, origin: Origin::UNREAD, window: None };
            }
        }
        let (index, at) = self.find(offset);
        let page = &self.pages[index];
        let note = page.notes.get(at).copied().unwrap_or(0);
        let window = (note & WINDOW_NOTE != 0).then_some(Window(note as u16));
        Mark {
            undefined: page.undefined.get(at).copied().unwrap_or(0),
            origin: if window.is_some() { Origin::UNREAD } else { Origin(note) },
            window,
        }
    }

    /// Gives a tag to the value that was just written.
    pub fn tag(&mut self, offset: u64, width: u64, tag: Tag) {
        (self.has_tags, self.defined_until) = (true, 0);
        for (offset, undefined) in (offset..offset + width).zip(tag.undefined.to_le_bytes()) {
            let (index, at) = self.find(offset);
            let page = &mut self.pages[index];
            let note = match tag.window {
                _ if undefined != 0 => tag.origin.0,
                Some(window) => WINDOW_NOTE | u32::from(window.0),
                None => 0,
            };
            if undefined != 0 || !page.undefined.is_empty() {
                shadow(&mut page.undefined, page.length, &mut self.footprint)[at] = undefined;
            }
            if note != 0 || !page.notes.is_empty() {
                shadow(&mut page.notes, page.length, &mut self.footprint)[at] = note;
            }
        }
    }

    /// Makes the copy of a private object that starts at `start` unset again.
    pub fn forget(&mut self, start: u64) {
        let (copy, page_bytes) = (start..start + self.placed.bytes, self.page_bytes());
        for number in start / self.page_bytes()..copy.end.div_ceil(self.page_bytes()) {
            let Some(&index) = self.directory.get(&number) else { continue };
            let page = &mut self.pages[index];
            shadow(&mut page.undefined, page.length, &mut self.footprint);
            let offsets = overlap(&copy, &(page.start..page.start + page_bytes));
            let here = (offsets.start - page.start) as usize..(offsets.end - page.start) as usize;
            page.undefined[here.clone()].fill(0xff);
            page.notes.get_mut(here.clone()).unwrap_or_default().fill(0);
            if !self.placed.object.element.padding.is_empty() {
                let padding = here.zip(offsets).filter(|it| self.placed.is_padding(it.1 - start));
                padding.for_each(|(at, _)| page.undefined[at] = 0);
            }
        }
    }

    /// Looks for races with an access, and records it. `changed` has the bits that a write flips.
    #[inline]
    pub fn watch(
        &mut self,
        offset: u64,
        width: u64,
        changed: u64,
        by: &Accessor,
        found: &mut Vec<Conflict>,
    ) {
        if by.touch.writes {
            self.written_until = self.written_until.max(by.time.saturating_add(1));
            if !self.postponed.is_empty() {
                self.record_postponed(by);
            }
        }
        self.for_cells(offset, width, changed, |history, cell, part| {
            history.access(cell, part, by, found);
        });
    }

    /// Takes note of a read by many lanes, if it is sure to race with nothing so far. Otherwise
    /// each lane must be watched.
    #[inline]
    pub fn watch_later(&mut self, offsets: &Lanes, lanes: Mask, width: u64, by: &Accessor) -> bool {
        let is_shared = self.placed.object.space == Space::Shared;
        if !is_shared || by.touch != Touch::READ || self.written_until > by.barrier {
            return false;
        }
        if self.postponed.len() == MAX_POSTPONED
            || self.postponed.last().is_some_and(|read| read.time < by.barrier)
        {
            self.record_postponed(by);
        }
        let Accessor { inst, time, thread: ThreadId { warp, .. }, .. } = *by;
        let mut read =
            PostponedRead { inst, time, warp, width: width as u8, lanes, offsets: [0; LANES] };
        read.offsets.iter_mut().zip(offsets).for_each(|(short, &offset)| *short = offset as u32);
        self.postponed.push(read);
        true
    }

    /// Moves the reads since the last barrier into the history.
    fn record_postponed(&mut self, now: &Accessor) {
        let mut postponed = std::mem::take(&mut self.postponed);
        for read in postponed.iter().filter(|read| read.time >= now.barrier) {
            for lane in lanes(read.lanes) {
                let thread = ThreadId { warp: read.warp, lane: lane as u8, ..now.thread };
                let by = Accessor {
                    thread,
                    inst: read.inst,
                    touch: Touch::READ,
                    time: read.time,
                    clock: None,
                    ..*now
                };
                self.for_cells(
                    read.offsets[lane].into(),
                    read.width.into(),
                    0,
                    |history, cell, part| {
                        history.record_read(cell, part, &by);
                    },
                );
            }
        }
        postponed.clear();
        self.postponed = postponed;
    }

    /// Completes an asynchronous access.
    pub fn land(&mut self, offset: u64, width: u64, by: &Accessor) {
        self.for_cells(offset, width, 0, |history, cell, part| history.land(cell, part, by));
    }

    #[inline(always)]
    fn for_cells(
        &mut self,
        offset: u64,
        width: u64,
        changed: u64,
        mut visit: impl FnMut(&mut History, &mut Cell, Part),
    ) {
        if offset + width <= self.placed.focus.start || offset >= self.placed.focus.end {
            return;
        }
        let skipped = offset % CELL_BYTES;
        let mut offset = offset - skipped;
        let mut bytes = ((1u32 << width) - 1) << skipped;
        let mut changed = nonzero_bytes(changed) << skipped;
        while bytes != 0 {
            let (index, at) = self.find(offset);
            let page = &mut self.pages[index];
            let count = page.length / CELL_BYTES as usize;
            let cells = shadow(&mut page.cells, count, &mut self.footprint);
            let part = Part { offset, bytes: bytes as u8 & 0xf, changed: changed as u8 & 0xf };
            visit(&mut self.history, &mut cells[at / CELL_BYTES as usize], part);
            (offset, bytes, changed) = (offset + CELL_BYTES, bytes >> 4, changed >> 4);
        }
    }
}

impl Page {
    fn new(placed: &Placed, start: u64, length: usize) -> Self {
        let (data, undefined, notes, cells) = Default::default();
        let blank = Page { start, length: length + SLACK, data, undefined, notes, cells };
        if placed.region.is_some() {
            return blank;
        }
        let (mut data, mut undefined) = (vec![0; length + SLACK], Vec::new());
        let range = start..start + length as u64;
        let is_private = placed.object.space == Space::Private;
        let period = if is_private { placed.stride() } else { u64::MAX };
        let is_unset = placed.object.initial == Initial::Unset;
        if is_unset {
            undefined = vec![0xff; length + SLACK];
        }
        let is_blank = is_unset
            && placed.object.element.padding.is_empty()
            && placed.contents.pieces().is_empty();
        let copies = if is_blank { 0..0 } else { start / period..range.end.div_ceil(period) };
        for origin in copies.map(|copy| copy * period) {
            let part = overlap(&range, &(origin..origin.saturating_add(period)));
            let here = (part.start - start) as usize..(part.end - start) as usize;
            let part = part.start - origin..part.end - origin;
            placed.initial_bytes(part.start, &mut data[here.clone()]);
            if is_unset {
                let given = placed.contents.within(part.clone());
                let given = given.iter().flat_map(|piece| overlap(&piece.bytes, &part));
                for offset in given.chain(part.clone().filter(|&at| placed.is_padding(at))) {
                    undefined[here.start + (offset - part.start) as usize] = 0;
                }
            }
        }
        Page { data, undefined, ..blank }
    }
}

/// A page's shadow, made now if this is its first use.
#[inline]
fn shadow<'s, T: Clone + Default>(
    shadow: &'s mut Vec<T>,
    length: usize,
    footprint: &mut u64,
) -> &'s mut [T] {
    if shadow.is_empty() {
        *shadow = vec![T::default(); length];
        *footprint += (length * size_of::<T>()) as u64;
    }
    shadow
}

#[inline]
fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().expect("the range has eight bytes"))
}

#[inline]
fn replace(bytes: &mut [u8], at: usize, width: u64, bits: u64) -> u64 {
    let (old, mask) = (word(bytes, at), width_mask(width));
    bytes[at..at + 8].copy_from_slice(&(old & !mask | bits & mask).to_le_bytes());
    old & mask
}

/// One bit for each byte that is not zero.
#[inline]
fn nonzero_bytes(bits: u64) -> u32 {
    const LOW_SEVEN: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    let top_bits = (((bits & LOW_SEVEN) + LOW_SEVEN) | bits) & !LOW_SEVEN;
    // The product has the eight top bits side by side in its last byte.
    (top_bits.wrapping_mul(0x0002_0408_1020_4081) >> 56) as u32
}
