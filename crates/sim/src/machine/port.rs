//! One instruction's way into one object: moves values and their tags, and watches for races.

use warpvet_ir::{Kind, Space};

use super::order::ThreadOrder;
use super::registers::Registers;
use super::{Machine, ThreadId};
use crate::lanes::{Mask, lanes};
use crate::memory::{Accessor, Conflict, Placed, Store, Touch, Watch, width_mask};
use crate::program::{Instruction, Reg};
use crate::taint::{Origin, Origins, Source, Tag};

pub struct Port<'m, 'a> {
    pub store: &'m mut Store<'a>,
    pub registers: &'m mut Registers,
    pub accessor: Accessor<'m>,
    orders: &'m [ThreadOrder],
    origins: &'m mut Origins,
    conflicts: &'m mut Vec<Conflict>,
    /// The object's address, as the instruction sees it.
    base: u64,
    /// Where the object starts in the store.
    start: u64,
    is_watched: bool,
    /// Whether a value that is read in a race is garbage.
    spoils_races: bool,
    /// The distance between the threads' copies, if each has one.
    stride: u64,
    /// What becomes of bytes that nothing has written.
    unwritten: Unwritten,
    /// Lanes for which this object may lack a halted thread's writes.
    misled: Mask,
    has_changed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unwritten {
    Zero,
    Blamed,
    Garbage,
}

/// The store that the running block uses for the object at a position of the layout.
#[inline(always)]
pub fn store_of<'m, 'a>(
    globals: &'m mut [Store<'a>],
    own: &'m mut [Store<'a>],
    object: usize,
) -> &'m mut Store<'a> {
    match globals[object].placed.object.space {
        Space::Global | Space::Constant => &mut globals[object],
        Space::Shared | Space::Private => &mut own[object],
    }
}

/// Where a thread's copy of an object starts in its store.
pub fn own_copy(placed: &Placed, thread: ThreadId) -> u64 {
    if placed.object.space == Space::Private {
        placed.stride() * thread.rank()
    } else {
        placed.start
    }
}

impl<'a> Machine<'a> {
    /// Does `work` on an object as `step`, then reports the races that it found.
    #[inline]
    pub(super) fn with_port<T>(
        &mut self,
        step: &Instruction,
        object: usize,
        touch: Touch,
        work: impl FnOnce(&mut Port<'_, 'a>) -> T,
    ) -> T {
        let placed = &self.layout.objects[object];
        let space = placed.object.space;
        let is_contested = placed.is_contested();
        let unwritten = match step.checks.contains(Kind::Uninitialized) {
            false => Unwritten::Zero,
            true if self.omits_blocks && space == Space::Global && placed.written => {
                Unwritten::Garbage
            }
            true => Unwritten::Blamed,
        };
        let accessor = Accessor {
            thread: self.thread(0),
            inst: step.inst,
            touch,
            observes: touch.is_atomic() && self.program.effects.observing.contains(step.inst),
            time: self.block.now,
            barrier: self.block.barrier_time(space),
            clock: None,
            started: &self.started,
        };
        let warp = &self.block.warps[self.warp];
        let store = match placed.owner.map(|owner| (self.mate(owner.rank), owner.object)) {
            None => store_of(&mut self.globals, &mut self.block.stores, placed.home),
            Some((None, object)) => &mut self.block.stores[object],
            Some((Some(mate), object)) => &mut self.resident[mate].stores[object],
        };
        let mut port = Port {
            store,
            base: placed.base,
            start: placed.start,
            spoils_races: !self.goes_on,
            registers: &mut self.block.registers,
            accessor,
            orders: &warp.orders,
            origins: &mut self.origins,
            conflicts: &mut self.conflicts,
            is_watched: placed.watch == Watch::History
                && !step.checks.is_disjoint(Kind::DataRace | Kind::SameValueRace),
            stride: if space == Space::Private { placed.stride() } else { 0 },
            unwritten,
            misled: if is_contested { warp.misled } else { 0 },
            has_changed: false,
        };
        let result = work(&mut port);
        self.version += u64::from(port.has_changed);
        if !self.conflicts.is_empty() {
            self.report_races(step, object, touch);
        }
        result
    }
}

impl Port<'_, '_> {
    /// Acts as `lane` from now on, and gives the place in the store of that lane's `offset`.
    #[inline]
    fn enter(&mut self, lane: usize, offset: u64) -> u64 {
        self.accessor.thread.lane = lane as u8;
        self.accessor.clock = self.orders.get(lane).map(ThreadOrder::clock);
        self.start + self.stride * self.accessor.thread.rank() + offset
    }

    /// Does [`Self::load`] for many lanes, from the addresses in one register to another.
    pub fn load_lanes(&mut self, result: Reg, pointer: Reg, mask: Mask, width: u64) {
        let base = self.base;
        let mut places = *self.registers.lanes(pointer);
        let mut start = (self.start + self.stride * self.accessor.thread.rank()).wrapping_sub(base);
        for place in &mut places {
            *place = place.wrapping_add(start);
            start = start.wrapping_add(self.stride);
        }
        if self.is_watched && !self.store.watch_later(&places, mask, width, &self.accessor) {
            for lane in lanes(mask) {
                let (bits, tag) = self.load(lane, places[lane] - self.start, width);
                self.registers.set(result, lane, bits, tag);
            }
            return;
        }
        let marked =
            self.store.read_lanes(&places, mask, width, self.registers.result(result, mask));
        for lane in lanes(marked | self.misled & mask) {
            let (_, tag) = self.peek(lane, self.registers.lanes(pointer)[lane] - base, width);
            self.registers.set_tag(result, lane, tag);
        }
    }

    /// Reads as one access.
    #[inline]
    pub fn load(&mut self, lane: usize, offset: u64, width: u64) -> (u64, Tag) {
        let (bits, mut tag) = self.peek(lane, offset, width);
        if self.is_watched {
            let known = self.conflicts.len();
            self.store.watch(self.start + offset, width, 0, &self.accessor, self.conflicts);
            if self.conflicts.len() > known && self.spoils_races {
                tag = Tag::garbage(width_mask(width));
            }
        }
        (bits, tag)
    }

    /// Reads as the first half of an access that will write.
    #[inline]
    pub fn peek(&mut self, lane: usize, offset: u64, width: u64) -> (u64, Tag) {
        let at = self.enter(lane, offset);
        let (bits, is_marked) = self.store.read(at, width);
        if self.misled >> lane & 1 == 1 {
            return (bits, Tag::garbage(width_mask(width)));
        }
        (bits, if is_marked { self.gather_tag(at, offset, width) } else { Tag::default() })
    }

    #[cold]
    fn gather_tag(&mut self, at: u64, offset: u64, width: u64) -> Tag {
        let mut tag = Tag { window: self.store.mark(at).window, ..Tag::default() };
        let mut own = None;
        for byte in 0..width {
            let mark = self.store.mark(at + byte);
            tag.window = tag.window.filter(|&window| mark.window == Some(window));
            let origin = match (mark.origin, self.unwritten) {
                _ if mark.undefined == 0 => continue,
                (Origin::UNREAD, Unwritten::Zero) => continue,
                (Origin::UNREAD, Unwritten::Garbage) => Origin::GARBAGE,
                (Origin::UNREAD, Unwritten::Blamed) => *own.get_or_insert_with(|| {
                    let Accessor { inst, thread, .. } = self.accessor;
                    let from = self.base + offset + byte;
                    self.origins.single(Source { inst, thread, from })
                }),
                (origin, _) => origin,
            };
            tag.undefined |= u64::from(mark.undefined) << (8 * byte);
            tag.origin = self.origins.union(tag.origin, origin);
        }
        tag
    }

    #[inline]
    pub fn store(&mut self, lane: usize, offset: u64, width: u64, bits: u64, mut tag: Tag) {
        let at = self.enter(lane, offset);
        let changed = self.store.write(at, width, bits) ^ bits & width_mask(width);
        self.has_changed |= changed != 0;
        if self.misled >> lane & 1 == 1 && self.accessor.touch.is_atomic() {
            tag = Tag::garbage(width_mask(width));
        }
        if !tag.is_empty() {
            self.store.tag(at, width, tag);
        }
        if self.is_watched {
            self.store.watch(at, width, changed & !tag.undefined, &self.accessor, self.conflicts);
        }
    }

    /// Completes an asynchronous access.
    pub fn land(&mut self, lane: usize, offset: u64, width: u64) {
        let at = self.enter(lane, offset);
        if self.is_watched {
            self.store.land(at, width, &self.accessor);
        }
    }
}
