//! A quick test for races within one block, which may cry wolf but misses none.
//!
//! Each granule has one word: the ways in which it was used since the last barrier, and by which
//! thread, if only one. When that shows two threads in conflict, the launch is run again with a
//! [history](super::history) of the object, which knows about fences and finds the other access.
//!
//! For global memory, the words come in *lines* that are made as the block touches them. When the
//! block ends, its lines are held against those of the other blocks.

use rustc_hash::FxHashMap;

use super::Spread;
use crate::lanes::{LANES, Lanes, Mask, lanes};
use crate::live::{Line, Track, Use};
use crate::vector::fill;

/// A word has the thread, then a bit for each [`Use`], then the number of the barrier interval.
const THREAD: u32 = (1 << 11) - 1;
const SEVERAL: u32 = THREAD;
const USES: u32 = 11;
const INTERVAL: u32 = 14;
pub const MAX_THREADS: u64 = SEVERAL as u64;
const MAX_POSTPONED: usize = 1 << 12;

#[derive(Default)]
pub struct Screen {
    words: Vec<u32>,
    interval: u32,
    /// The time of the barrier that began it, or 0 if the block has not been here.
    barrier: u32,
    /// Of shared memory: the interval's accesses so far, for as long as all are reads, or all atomics.
    only_use: Option<Use>,
    is_mixed: bool,
    postponed: Vec<Postponed>,
    lines: Vec<Line>,
    directory: FxHashMap<u64, usize>,
    /// The position of the line last used.
    recent: usize,
}

struct Postponed {
    offsets: [u32; LANES],
    first_thread: u32,
    lanes: Mask,
    width: u32,
}

/// What is the same for all lanes of an access.
#[derive(Clone, Copy)]
pub struct Visit {
    pub how: Use,
    /// Of the warp.
    pub first_thread: u32,
    /// A granule has `1 << shift` bytes.
    pub shift: u32,
    /// The time of the block's last barrier for this address space.
    pub barrier: u32,
    /// Whether two writes do not conflict, because they store the same.
    pub writes_agree: bool,
}

/// A word to leave, with no thread yet, and the uses by others that conflict with it.
#[derive(Clone, Copy)]
struct Stamp {
    word: u32,
    conflicts: u32,
}

impl Stamp {
    /// Updates a word for `thread`. Gives the uses that are in conflict.
    #[inline(always)]
    fn leave(self, word: &mut u32, thread: u32) -> u32 {
        let (old, own) = (*word, self.word | thread);
        let is_current = (old ^ own) >> INTERVAL == 0;
        let is_another = is_current & ((old ^ own) & THREAD != 0);
        let past = if is_current { old } else { 0 };
        *word = own | past | if is_another { SEVERAL } else { 0 };
        if is_another { old & self.conflicts } else { 0 }
    }

    /// The same for adjacent words, from the `skipped`th of a run of lanes that each have
    /// `1 << spread` of them.
    #[inline(always)]
    fn leave_all(self, words: &mut [u32], thread: u32, skipped: u32, spread: u32) -> u32 {
        if let [only] = words {
            return self.leave(only, thread + (skipped >> spread));
        }
        let mut all = 0;
        for (index, word) in words.iter_mut().enumerate() {
            all |= self.leave(word, thread + ((index as u32).wrapping_add(skipped) >> spread));
        }
        all
    }
}

impl Screen {
    /// Whether the block has been here since [`Self::leave_block`].
    #[inline(always)]
    pub fn is_used(&self) -> bool {
        self.barrier != 0
    }

    #[inline(always)]
    fn stamp(&mut self, visit: Visit) -> Stamp {
        if visit.barrier != self.barrier {
            self.begin_interval(visit.barrier);
        }
        let bit = |how: Use| 1 << (USES + how as u32);
        let conflicts = match visit.how {
            Use::Write if !visit.writes_agree => {
                bit(Use::Read) | bit(Use::Write) | bit(Use::Atomic)
            }
            own => (bit(Use::Read) | bit(Use::Write) | bit(Use::Atomic)) & !bit(own),
        };
        Stamp { word: self.interval << INTERVAL | bit(visit.how), conflicts }
    }

    fn begin_interval(&mut self, barrier: u32) {
        (self.barrier, self.only_use, self.is_mixed) = (barrier, None, false);
        self.postponed.clear();
        self.interval += 1;
        if self.interval >> (u32::BITS - INTERVAL) != 0 {
            self.words.fill(0);
            self.interval = 1;
        }
    }

    /// Takes note of a read or an atomic in shared memory, if all so far were the same. In most
    /// kernels nothing else comes before the next barrier, so it is never looked at again.
    #[inline(always)]
    pub fn postpone(&mut self, visit: Visit, at: (&Lanes, u64), lanes: Mask, width: u64) -> bool {
        self.stamp(visit);
        self.is_mixed |= *self.only_use.get_or_insert(visit.how) != visit.how;
        if self.is_mixed || visit.how == Use::Write || self.postponed.len() == MAX_POSTPONED {
            return false;
        }
        let (first_thread, width) = (visit.first_thread, width as u32);
        let offsets = [0; LANES];
        let entry = self.postponed.push_mut(Postponed { offsets, first_thread, lanes, width });
        fill(&mut entry.offsets, |lane| at.0[lane].wrapping_sub(at.1) as u32);
        true
    }

    #[inline(never)]
    fn catch_up(&mut self, visit: Visit) {
        let stamp = self.stamp(visit);
        for read in &self.postponed {
            for lane in lanes(read.lanes) {
                let (offset, thread) = (read.offsets[lane], read.first_thread + lane as u32);
                for at in offset >> visit.shift..((offset + read.width - 1) >> visit.shift) + 1 {
                    stamp.leave(&mut self.words[at as usize], thread);
                }
            }
        }
        self.postponed.clear();
    }

    /// Takes note of an access to a shared object of `bytes`. Says whether it may race.
    #[inline(always)]
    pub fn in_shared(&mut self, visit: Visit, spread: &Spread, bytes: u64) -> bool {
        let stamp = self.stamp(visit);
        if self.words.is_empty() {
            self.words = vec![0; (bytes >> visit.shift) as usize + 1];
        }
        let first_use = *self.only_use.get_or_insert(visit.how);
        self.is_mixed |= first_use != visit.how;
        if self.is_mixed && !self.postponed.is_empty() {
            self.catch_up(Visit { how: first_use, ..visit });
        }
        if let Some(mask) = spread.scattered(visit.shift) {
            let mut conflicts = 0;
            for lane in lanes(mask) {
                let (offset, thread) = (spread.offset(lane), visit.first_thread + lane as u32);
                conflicts |= stamp.leave(&mut self.words[(offset >> visit.shift) as usize], thread);
                conflicts |= (offset & ((1 << visit.shift) - 1)) as u32;
            }
            return conflicts != 0;
        }
        let (mut conflicts, each) = (0, spread.granules(visit.shift));
        for (lane, offsets) in spread.runs(true) {
            let granules = offsets.start >> visit.shift..offsets.end.div_ceil(1 << visit.shift);
            let words = &mut self.words[granules.start as usize..granules.end as usize];
            conflicts |= stamp.leave_all(words, visit.first_thread + lane, 0, each);
            conflicts |= (offsets.start & ((1 << visit.shift) - 1)) as u32;
        }
        conflicts != 0
    }

    /// The same for global memory.
    #[inline(always)]
    pub fn in_global(&mut self, visit: Visit, spread: &Spread, track: &Track) -> bool {
        let stamp = self.stamp(visit);
        let (mut conflicts, each) = (0, spread.granules(visit.shift));
        for (lane, offsets) in spread.runs(true) {
            let (first, end) =
                (offsets.start >> visit.shift, offsets.end.div_ceil(1 << visit.shift));
            conflicts |= (offsets.start & ((1 << visit.shift) - 1)) as u32;
            let mut at = first;
            while at < end {
                let (line, start) = (self.line(at / Line::GRANULES, track), at % Line::GRANULES);
                let count = (end - at).min(Line::GRANULES - start);
                self.lines[line].used[visit.how as usize] |= u64::MAX >> (64 - count) << start;
                let words = &mut self.words[line * Line::GRANULES as usize + start as usize..];
                let (thread, skipped) = (visit.first_thread + lane, (at - first) as u32);
                conflicts |= stamp.leave_all(&mut words[..count as usize], thread, skipped, each);
                at += count;
            }
        }
        conflicts != 0
    }

    #[inline(always)]
    fn line(&mut self, number: u64, track: &Track) -> usize {
        if self.lines.get(self.recent).is_none_or(|line| line.number != number) {
            self.recent = *self.directory.entry(number).or_insert(self.lines.len());
            if self.recent == self.lines.len() {
                // The words of an earlier block's line are from an earlier interval.
                track.keep_line(number);
                self.lines.push(Line { number, used: [0; 3] });
                let length = self.words.len().max(self.lines.len() * Line::GRANULES as usize);
                self.words.resize(length, 0);
            }
        }
        self.recent
    }

    /// Says whether the block, which has ended, may race with another.
    pub fn leave_block(&mut self, track: Option<&Track>, writes_agree: bool) -> bool {
        let may_race = track.is_some_and(|track| track.add_block(&self.lines, writes_agree));
        self.lines.clear();
        self.directory.clear();
        self.barrier = 0;
        may_race
    }
}
