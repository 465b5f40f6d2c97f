//! Race detection by happens-before.
//!
//! Every four bytes keep lists of the accesses that a later one could still race with. One record
//! stands for any lanes of a warp that ran one instruction between the same synchronisations. A
//! record is dropped only when another would reveal the same race, with one exception: a cell
//! keeps at most [`MAX_WRITES`] unordered writes. So a reported race is always real.

use warpvet_ir::{Inst, Scope};

use super::Clock;
use crate::lanes::{Mask, first};
use crate::machine::ThreadId;

pub const CELL_BYTES: u64 = 4;

/// The time of an asynchronous copy that has not been waited for. Nothing comes after it.
pub const IN_FLIGHT: u32 = u32::MAX;

/// The time of a finished copy that the whole block knows of. It is before the block's start.
pub const LONG_AGO: u32 = 0;
pub const BLOCK_START: u32 = 1;

const MAX_WRITES: usize = 64;
/// How far into a list an access looks for a record that it can share or replace.
const SEARCH_DEPTH: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Touch {
    pub writes: bool,
    /// The threads with which the access is atomic. A plain one has [`Scope::Thread`].
    pub scope: Scope,
}

impl Touch {
    pub const READ: Touch = Touch { writes: false, scope: Scope::Thread };
    pub const WRITE: Touch = Touch { writes: true, scope: Scope::Thread };

    pub fn is_atomic(self) -> bool {
        self.scope != Scope::Thread
    }

    /// The scope of a cluster of several blocks has been widened by now.
    pub fn spans_blocks(self) -> bool {
        self.scope >= Scope::Device
    }
}

/// A block that has started. Blocks are numbered in that order.
pub struct Started {
    pub index: [u32; 3],
    /// It has ended without releasing anything, so nothing will ever be ordered after it.
    pub sealed: bool,
}

/// A thread in the act of accessing memory.
pub struct Accessor<'a> {
    pub thread: ThreadId,
    pub inst: Inst,
    pub touch: Touch,
    /// Whether it is a read-modify-write whose result is used. The atomic writes before it then
    /// precede whatever follows it, with no fence.
    pub observes: bool,
    pub time: u32,
    /// The time of the block's last barrier for this address space.
    pub barrier: u32,
    pub clock: Option<&'a Clock>,
    pub started: &'a [Started],
}

/// An access that races with an earlier one.
#[derive(Clone, Copy)]
pub struct Conflict {
    pub thread: ThreadId,
    pub offset: u64,
    pub earlier: Inst,
    pub earlier_thread: ThreadId,
    pub earlier_touch: Touch,
    pub in_flight: bool,
    pub same_value: bool,
}

/// The heads of the lists of plain reads, plain writes and atomics.
pub type Cell = [Link; 3];
const READS: usize = 0;
const WRITES: usize = 1;
const ATOMICS: usize = 2;

/// A record's position plus one, or 0 at the end of a list.
type Link = u32;

#[derive(Clone, Copy)]
struct Record {
    next: Link,
    block: u32,
    time: u32,
    inst: Inst,
    lanes: Mask,
    warp: u8,
    /// One bit for each byte of the cell.
    bytes: u8,
    touch: Touch,
}

/// The part of an access that falls in one cell.
#[derive(Clone, Copy)]
pub struct Part {
    /// Of the cell's first byte.
    pub offset: u64,
    pub bytes: u8,
    /// The bytes whose value a write changes.
    pub changed: u8,
}

#[derive(Default)]
pub struct History {
    records: Vec<Record>,
    free: Link,
    has_narrow_atomics: bool,
}

impl Accessor<'_> {
    /// The lanes of a record that are not known to come before this access.
    #[inline]
    fn unordered(&self, record: &Record) -> Mask {
        let mut lanes = record.lanes;
        if record.block == self.thread.block {
            if record.time < self.barrier {
                return 0;
            }
            if record.warp == self.thread.warp && record.time != IN_FLIGHT {
                lanes &= !self.thread.mask();
            }
        }
        match self.clock {
            Some(clock) if lanes != 0 => {
                lanes & !clock.knows(record.block, record.warp, lanes, record.time)
            }
            _ => lanes,
        }
    }

    #[inline]
    fn shares_warp(&self, record: &Record) -> bool {
        record.block == self.thread.block && record.warp == self.thread.warp
    }

    fn conflict(&self, record: &Record, lanes: Mask, part: Part) -> Option<Conflict> {
        let (own, other, common) = (self.touch, record.touch, record.bytes & part.bytes);
        let in_scope =
            record.block == self.thread.block || own.spans_blocks() && other.spans_blocks();
        let both_atomic = own.is_atomic() && other.is_atomic() && in_scope;
        (common != 0 && (own.writes || other.writes) && !both_atomic).then(|| Conflict {
            thread: self.thread,
            offset: part.offset + u64::from(common.trailing_zeros()),
            earlier: record.inst,
            earlier_thread: ThreadId {
                block: record.block,
                warp: record.warp,
                lane: first(lanes) as u8,
            },
            earlier_touch: other,
            in_flight: record.time == IN_FLIGHT,
            same_value: own == Touch::WRITE && other == Touch::WRITE && common & part.changed == 0,
        })
    }
}

impl History {
    pub fn clear(&mut self) {
        self.records.clear();
        (self.free, self.has_narrow_atomics) = (0, false);
    }

    pub fn footprint(&self) -> u64 {
        (self.records.capacity() * size_of::<Record>()) as u64
    }

    /// Checks an access against a cell's earlier ones, and records it.
    #[inline]
    pub fn access(
        &mut self,
        cell: &mut Cell,
        part: Part,
        by: &Accessor,
        found: &mut Vec<Conflict>,
    ) {
        if by.touch == Touch::READ {
            self.check(cell[WRITES], part, by, found);
            self.check(cell[ATOMICS], part, by, found);
            self.insert(&mut cell[READS], part.bytes, by);
        } else if by.touch == Touch::WRITE {
            for head in cell.iter_mut().filter(|head| **head != 0) {
                self.overwrite(head, part, by, found);
            }
            self.insert(&mut cell[WRITES], part.bytes, by);
        } else {
            self.has_narrow_atomics |= !by.touch.spans_blocks();
            self.check(cell[WRITES], part, by, found);
            if by.touch.writes {
                self.check(cell[READS], part, by, found);
            }
            if self.has_narrow_atomics {
                self.check(cell[ATOMICS], part, by, found);
            }
            if by.observes && by.touch.spans_blocks() {
                self.retain(&mut cell[ATOMICS], |record| {
                    !(record.touch.writes && record.touch.spans_blocks())
                        || record.bytes != part.bytes
                });
            }
            self.insert(&mut cell[ATOMICS], part.bytes, by);
        }
    }

    /// Records a plain read that is known to race with nothing before it.
    pub fn record_read(&mut self, cell: &mut Cell, part: Part, by: &Accessor) {
        self.insert(&mut cell[READS], part.bytes, by);
    }

    /// Turns the thread's asynchronous access into one that has happened now, or such a one into
    /// one of long ago.
    pub fn land(&mut self, cell: &mut Cell, part: Part, by: &Accessor) {
        let head = &mut cell[if by.touch.writes { WRITES } else { READS }];
        let mut was_recorded = false;
        self.retain(head, |record| {
            let is_due = (record.time == IN_FLIGHT) != (by.time == LONG_AGO);
            if is_due && record.inst == by.inst && by.shares_warp(record) {
                was_recorded |= record.lanes & by.thread.mask() != 0;
                record.lanes &= !by.thread.mask();
            }
            record.lanes != 0
        });
        if was_recorded {
            self.insert(head, part.bytes, by);
        }
    }

    #[inline(always)]
    fn check(&self, mut link: Link, part: Part, by: &Accessor, found: &mut Vec<Conflict>) {
        while link != 0 {
            let record = &self.records[link as usize - 1];
            let lanes = by.unordered(record);
            if lanes != 0 {
                found.extend(by.conflict(record, lanes, part));
            }
            link = record.next;
        }
    }

    /// Checks a plain write against a list, and drops what it supersedes. A write whose value is
    /// replaced goes too, so that those which stay all wrote what memory now holds.
    fn overwrite(&mut self, head: &mut Link, part: Part, by: &Accessor, found: &mut Vec<Conflict>) {
        let mut kept = 0;
        self.retain(head, |record| {
            let lanes = by.unordered(record);
            if lanes != 0 {
                found.extend(by.conflict(record, lanes, part));
            }
            if lanes == 0 || record.touch == Touch::WRITE && record.bytes & part.changed != 0 {
                record.bytes &= !part.bytes;
            }
            kept += usize::from(record.bytes != 0);
            record.bytes != 0 && kept <= MAX_WRITES
        });
    }

    #[inline]
    fn retain(&mut self, head: &mut Link, mut keep: impl FnMut(&mut Record) -> bool) {
        let (mut previous, mut link) = (0, *head);
        while link != 0 {
            let record = &mut self.records[link as usize - 1];
            let next = record.next;
            if keep(record) {
                previous = link;
            } else {
                self.unlink(head, previous, link);
            }
            link = next;
        }
    }

    fn unlink(&mut self, head: &mut Link, previous: Link, link: Link) {
        let next = std::mem::replace(&mut self.records[link as usize - 1].next, self.free);
        self.free = link;
        match previous {
            0 => *head = next,
            _ => self.records[previous as usize - 1].next = next,
        }
    }

    #[inline]
    fn insert(&mut self, head: &mut Link, bytes: u8, by: &Accessor) {
        let (mut previous, mut link) = (0, *head);
        let mut depth = 0;
        while depth < SEARCH_DEPTH {
            let Some(record) = self.records.get_mut((link as usize).wrapping_sub(1)) else { break };
            let (next, is_alike) = (record.next, record.inst == by.inst && record.bytes == bytes);
            if record.block != by.thread.block {
                // Whatever races with this access races with the sealed block's too.
                let is_sealed = by.started[record.block as usize].sealed;
                if is_alike && is_sealed && by.time != IN_FLIGHT {
                    return;
                }
            } else if record.time < by.barrier {
                if is_alike {
                    record.lanes = 0;
                }
            } else if record.warp != by.thread.warp {
                break;
            } else if is_alike && record.time == by.time {
                record.lanes |= by.thread.mask();
                return;
            } else if is_alike && record.time != IN_FLIGHT {
                record.lanes &= !by.thread.mask();
            }
            if record.lanes == 0 {
                self.unlink(head, previous, link);
            } else {
                (previous, depth) = (link, depth + 1);
            }
            link = next;
        }
        let record = Record {
            next: *head,
            block: by.thread.block,
            time: by.time,
            inst: by.inst,
            lanes: by.thread.mask(),
            warp: by.thread.warp,
            bytes,
            touch: by.touch,
        };
        if self.free == 0 {
            self.records.push(record);
            *head = self.records.len() as Link;
        } else {
            *head = self.free;
            self.free = std::mem::replace(&mut self.records[*head as usize - 1], record).next;
        }
    }
}
