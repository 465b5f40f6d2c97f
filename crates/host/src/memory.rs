//! Allocations: their lives, and which of their bytes have been written.

use std::ops::Range;

use rangemap::RangeSet;
use warpvet_ir::Kind;

use crate::history::{History, Touch};
use crate::order::Epoch;
use crate::{Access, Coverage, Effect, Fault, Host, Queue, Side};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Memory {
    Device,
    /// Both sides may use it. It is freed as device memory is.
    Managed,
    /// Host memory that the device may use too.
    Pinned,
    /// Ordinary host memory. So is every address that is in no allocation.
    Pageable,
}

impl Memory {
    pub fn is_usable_on(self, side: Side) -> bool {
        !matches!((self, side), (Memory::Device, Side::Host) | (Memory::Pageable, Side::Device))
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Memory::Device => "device",
            Memory::Managed => "managed",
            Memory::Pinned => "pinned host",
            Memory::Pageable => "host",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    pub address: u64,
    pub bytes: u64,
    pub memory: Memory,
    /// Whether it starts with contents, or can be written in ways that the model is not told of.
    pub is_written: bool,
    /// Whether the program is the one to free it. A global variable is not.
    pub is_owned: bool,
}

impl Allocation {
    /// Fresh device memory.
    pub fn device(address: u64, bytes: u64) -> Self {
        Allocation { address, bytes, memory: Memory::Device, is_written: false, is_owned: true }
    }

    pub fn addresses(&self) -> Range<u64> {
        self.address..self.address.saturating_add(self.bytes)
    }
}

pub(crate) struct Record<S> {
    pub allocation: Allocation,
    pub site: S,
    /// Of a queue-ordered allocation: the work that makes it.
    pub made: Option<Epoch>,
    pub freed_at: Option<S>,
    /// Offsets that surely nothing has written.
    pub unwritten: RangeSet<u64>,
    pub history: History<S>,
}

impl<S: Clone> Record<S> {
    pub fn describe(&self) -> String {
        let Allocation { bytes, memory, .. } = self.allocation;
        format!("a {} allocation of {bytes} bytes", memory.name())
    }

    /// A fault that shows where this was allocated, and freed.
    pub fn fault(&self, kind: Kind, site: &S, message: String) -> Fault<S> {
        let fault = Fault::new(kind, site, message).with(&self.site, "allocated here");
        self.freed_at.iter().fold(fault, |fault, site| fault.with(site, "freed here"))
    }

    pub fn leak(&self) -> Option<Fault<S>> {
        let message = || format!("{} is never freed", self.describe());
        (self.allocation.is_owned && self.freed_at.is_none())
            .then(|| Fault::new(Kind::Leak, &self.site, message()))
    }
}

impl<S: Clone> Host<S> {
    /// With a `queue`, the memory exists only for work that comes after this point in it.
    pub fn allocate(&mut self, site: &S, allocation: Allocation, queue: Option<Queue>) {
        let Allocation { address, bytes, .. } = allocation;
        self.forget(address..address.saturating_add(bytes.max(1)));
        let mut unwritten = RangeSet::new();
        if !allocation.is_written && bytes > 0 {
            unwritten.insert(0..bytes);
            self.partly_written.insert(address);
        }
        let made = queue.map(|queue| self.order.issue(queue));
        let (site, history) = (site.clone(), History::new());
        let record = Record { allocation, site, made, freed_at: None, unwritten, history };
        self.allocations.insert(address, record);
    }

    /// Frees `address` with the function for `memory`: at once, or at this point in `queue`. If the
    /// API first waits for the device, as `cudaFree` does, tell [`Self::order`] before.
    pub fn free(&mut self, site: &S, address: u64, memory: Memory, queue: Option<Queue>) {
        if address == 0 {
            return;
        }
        let Some(record) = self.record(address) else {
            let message = format!("the program frees {address:#x}, which is in no allocation");
            return self.faults.push(Fault::new(Kind::InvalidFree, site, message));
        };
        let own = record.allocation.clone();
        let freer = |memory| if memory == Memory::Managed { Memory::Device } else { memory };
        let wrong = if record.freed_at.is_some() {
            Some(format!("{} again", record.describe()))
        } else if own.address != address {
            Some(format!("a pointer {} bytes into {}", address - own.address, record.describe()))
        } else if freer(own.memory) != freer(memory) {
            Some(format!("{} as if it were {} memory", record.describe(), memory.name()))
        } else {
            (!own.is_owned).then(|| format!("{} that it did not allocate", record.describe()))
        };
        if let Some(wrong) = wrong {
            let fault = record.fault(Kind::InvalidFree, site, format!("the program frees {wrong}"));
            return self.faults.push(fault);
        }
        if let Some(queue) = queue {
            self.order.issue(queue);
        }
        let Some(record) = self.allocations.get_mut(&address) else { return };
        let whole = Touch { bytes: 0..own.bytes, effect: Effect::Write, coverage: Coverage::All };
        if let Some((past, is_certain)) = record.history.conflict(&self.order, queue, &whole) {
            let message = format!("{} is freed while other work may use it", record.describe());
            let fault = record.fault(Kind::UseAfterFree, site, message).certain_if(is_certain);
            self.faults.push(fault.with(&past.site, "nothing waits for this use"));
        }
        record.freed_at = Some(site.clone());
        record.history = History::new();
        record.unwritten.clear();
        self.partly_written.remove(&address);
    }

    /// The program frees ordinary memory of its own, some of which it may have lent to the device.
    pub fn free_lent(&mut self, site: impl FnOnce() -> S, addresses: Range<u64>) {
        let before = self.allocations.range(..addresses.end).rev().map(|(_, record)| record);
        let met = before.take_while(|record| record.allocation.addresses().end > addresses.start);
        let whole = Access::all(addresses.start, addresses.end - addresses.start, Effect::Write);
        let mut uses =
            met.filter_map(|it| it.history.conflict(&self.order, None, &whole.within(it)));
        if let Some((past, is_certain)) = uses.next() {
            let message = "host memory is freed while other work may use it".into();
            let fault = Fault::new(Kind::UseAfterFree, &site(), message).certain_if(is_certain);
            self.faults.push(fault.with(&past.site, "nothing waits for this use"));
        }
    }

    /// The API keeps the allocation of `pointer` until all work on it has ended, so that work cannot
    /// conflict with the free that follows.
    pub fn settle(&mut self, pointer: u64) {
        if let Some(record) = find(&mut self.allocations, pointer) {
            record.history = History::new();
        }
    }

    /// Drops every allocation that overlaps `addresses`, with no check.
    pub fn forget(&mut self, addresses: Range<u64>) {
        while let Some((&start, record)) = self.allocations.range(..addresses.end).next_back()
            && (start >= addresses.start || record.allocation.addresses().end > addresses.start)
        {
            self.allocations.remove(&start);
            self.partly_written.remove(&start);
        }
    }

    /// The allocation that `pointer` is in or just past, and whether it is still live.
    pub fn allocation(&self, pointer: u64) -> Option<(&Allocation, bool)> {
        self.record(pointer).map(|record| (&record.allocation, record.freed_at.is_none()))
    }

    /// The addresses between the allocations on each side of `address`, which is in none.
    pub fn gap_around(&self, address: u64) -> Range<u64> {
        let before = self.allocations.range(..=address).next_back();
        let after = self.allocations.range(address.saturating_add(1)..).next();
        let start = before.map_or(0, |(_, record)| record.allocation.addresses().end);
        start..after.map_or(u64::MAX, |(&start, _)| start)
    }

    /// In the order of their addresses.
    pub fn live(&self) -> impl Iterator<Item = &Allocation> {
        let live = self.allocations.values().filter(|record| record.freed_at.is_none());
        live.map(|record| &record.allocation)
    }

    /// Whether a live allocation starts in `addresses`.
    pub fn has_live(&self, addresses: Range<u64>) -> bool {
        self.allocations.range(addresses).any(|(_, record)| record.freed_at.is_none())
    }

    /// Freed addresses may have been used again without the model being told.
    pub fn forget_freed(&mut self) {
        self.allocations.retain(|_, record| record.freed_at.is_none());
    }

    /// The calls that made and freed the allocation of `pointer`, for a fault found elsewhere.
    pub fn life(&self, pointer: u64) -> Option<(&S, Option<&S>)> {
        self.record(pointer).map(|record| (&record.site, record.freed_at.as_ref()))
    }

    /// The addresses in the allocation of `pointer` that surely nothing has written.
    pub fn unwritten(&self, pointer: u64) -> impl Iterator<Item = Range<u64>> {
        self.record(pointer).into_iter().flat_map(|record| {
            let base = record.allocation.address;
            record.unwritten.iter().map(move |gap| base + gap.start..base + gap.end)
        })
    }

    /// Something that the model cannot follow may have written the allocation of `pointer`.
    pub fn assume_written(&mut self, pointer: u64) {
        if let Some(record) = find(&mut self.allocations, pointer) {
            record.unwritten.clear();
        }
    }

    /// Something that the model cannot follow, such as an opaque kernel, may have written anything.
    pub fn assume_all_written(&mut self) {
        for address in std::mem::take(&mut self.partly_written) {
            self.assume_written(address);
        }
    }

    pub(crate) fn record(&self, pointer: u64) -> Option<&Record<S>> {
        let (_, record) = self.allocations.range(..=pointer).next_back()?;
        (pointer <= record.allocation.addresses().end).then_some(record)
    }
}

/// [`Host::record`], for a caller that borrows other fields too.
pub(crate) fn find<S>(
    allocations: &mut std::collections::BTreeMap<u64, Record<S>>,
    pointer: u64,
) -> Option<&mut Record<S>> {
    let (_, record) = allocations.range_mut(..=pointer).next_back()?;
    (pointer <= record.allocation.addresses().end).then_some(record)
}
