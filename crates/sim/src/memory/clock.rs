//! Vector clocks: which accesses of other threads a thread knows to be in its past.
//!
//! Each block has one counter, which advances whenever one of its threads synchronises, and an
//! access is stamped with its value. The barriers of a thread's own block are not recorded here,
//! so a kernel with no finer synchronisation never makes a clock.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::lanes::{LANES, Mask, filter, lanes};

/// Cheap to clone: copies share their entries until one changes.
#[derive(Clone, Default)]
pub struct Clock(Option<Rc<Entries>>);

/// An access is known if its stamp is below the entry for its block or for its thread.
#[derive(Clone, Default)]
struct Entries {
    blocks: FxHashMap<u32, u32>,
    warps: FxHashMap<(u32, u8), [u32; LANES]>,
}

impl Clock {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn len(&self) -> usize {
        self.0.as_ref().map_or(0, |entries| entries.blocks.len() + entries.warps.len())
    }

    fn entries_mut(&mut self) -> &mut Entries {
        Rc::make_mut(self.0.get_or_insert_default())
    }

    /// Those of a warp's `lanes` whose accesses at `time` are known.
    pub fn knows(&self, block: u32, warp: u8, lanes: Mask, time: u32) -> Mask {
        let Some(entries) = &self.0 else { return 0 };
        if entries.blocks.get(&block).is_some_and(|&barrier| time < barrier) {
            return lanes;
        }
        let times = entries.warps.get(&(block, warp));
        times.map_or(0, |times| filter(lanes, |lane| time < times[lane]))
    }

    /// Learns of everything that a block did to global memory before `time`.
    pub fn learn_block(&mut self, block: u32, time: u32) {
        let known = self.entries_mut().blocks.entry(block).or_default();
        *known = time.max(*known);
    }

    /// Learns of everything that these lanes did before `time`.
    pub fn learn_lanes(&mut self, block: u32, warp: u8, mask: Mask, time: u32) {
        let known = self.entries_mut().warps.entry((block, warp)).or_default();
        lanes(mask).for_each(|lane| known[lane] = known[lane].max(time));
    }

    /// Drops what a barrier of `block` has made redundant.
    pub fn forget_lanes_of(&mut self, block: u32) {
        if !self.is_empty() {
            self.entries_mut().warps.retain(|key, _| key.0 != block);
        }
    }

    pub fn is_same(&self, other: &Clock) -> bool {
        self.0.as_ref().map(Rc::as_ptr) == other.0.as_ref().map(Rc::as_ptr)
    }

    pub fn join(&mut self, other: &Clock) {
        if self.is_same(other) {
            return;
        }
        let mut smaller = other.clone();
        if self.len() < smaller.len() {
            std::mem::swap(self, &mut smaller);
        }
        let Some(smaller) = smaller.0 else { return };
        for (&block, &time) in &smaller.blocks {
            self.learn_block(block, time);
        }
        for (&key, times) in &smaller.warps {
            let known = self.entries_mut().warps.entry(key).or_default();
            known.iter_mut().zip(times).for_each(|(known, &time)| *known = time.max(*known));
        }
    }
}
