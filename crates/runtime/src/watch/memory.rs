//! The program's allocations, copies and fills.

use std::ffi::c_int;

use rustc_hash::{FxHashMap, FxHashSet};
use warpvet_host::{Allocation, Memory, Span, Transfer};

use super::{Lane, Watch};
use crate::cuda::{self, Ends, FillNode, Handle, call};
use crate::loader;
use crate::stack::Site;

/// Stands for an end of a copy that is in no allocation.
const ELSEWHERE: u64 = u64::MAX / 2;

#[derive(Default)]
pub struct Heap {
    /// Changes whenever the set of live allocations does.
    pub version: u64,
    /// The context that each allocation ends with.
    contexts: FxHashMap<u64, Handle>,
    /// The allocations that we did not see being made, so that any call may free them.
    adopted: FxHashSet<u64>,
}

impl Watch {
    /// The bytes to allocate in place of `bytes`. A pointer past the end of one allocation must not
    /// also be the start of the next, or we could not tell whose it is. PyTorch has its own bounds.
    pub fn padded(&self, bytes: u64) -> u64 {
        let could_touch = bytes > 0 && bytes.is_multiple_of(256) && !self.tensors.is_in_use;
        bytes.saturating_add((could_touch && !self.is_simulating()).into())
    }

    pub fn allocate(&mut self, site: Site, allocation: Allocation, lane: Option<Lane>) {
        let address = allocation.address;
        self.written.start(&allocation);
        self.heap.version += 1;
        self.heap.adopted.remove(&address);
        match self.current_context().filter(|_| lane.is_none()) {
            Some(context) => {
                // So that the end of the program is seen, even if it launches nothing.
                self.context(context).ok();
                self.heap.contexts.insert(address, context)
            }
            None => self.heap.contexts.remove(&address),
        };
        // Reads of unwritten bytes are for the guards to find, since they see what is used.
        let allocation = Allocation { is_written: true, ..allocation };
        self.host.allocate(&site, allocation, lane.map(|lane| lane.queue));
    }

    /// Memory that the program did not allocate, or does not free.
    pub fn borrow(&mut self, site: Site, address: u64, bytes: u64, memory: Memory) {
        let allocation = Allocation { address, bytes, memory, is_written: true, is_owned: false };
        if self.host.allocation(address) != Some((&allocation, true)) {
            self.allocate(site, allocation, None);
        }
    }

    /// What the driver says of the allocation that holds `pointer`.
    fn ask_driver(&self, pointer: u64) -> Option<(u64, u64, Memory)> {
        /// The type of memory, whether it is managed, and the start and size of the range.
        const ASKED: [c_int; 4] = [2, 8, 11, 12];
        if self.is_simulating() {
            return self.live_allocation(pointer).map(|it| (it.address, it.bytes, it.memory));
        }
        let mut answers = [0u64; 4];
        let mut places = answers.each_mut().map(|answer| std::ptr::from_mut(answer).cast());
        call!(self.api, cuPointerGetAttributes(4, ASKED.as_ptr(), places.as_mut_ptr(), pointer))
            .ok()?;
        let [kind, is_managed, start, bytes] = answers;
        let memory = match (kind, is_managed) {
            (0, _) => return None,
            (_, 1..) => Memory::Managed,
            (1, _) => Memory::Pinned,
            _ => Memory::Device,
        };
        Some((start, bytes, memory))
    }

    pub fn memory_at(&self, pointer: u64) -> Option<Memory> {
        self.ask_driver(pointer).map(|(_, _, memory)| memory)
    }

    /// Adds the allocation that holds `pointer`, if the driver has one that we lack.
    pub fn adopt(&mut self, site: Site, pointer: u64) {
        let is_known =
            |(known, is_live): (&Allocation, _)| is_live && known.addresses().contains(&pointer);
        if !self.host.allocation(pointer).is_some_and(is_known)
            && let Some((start, bytes, memory)) = self.ask_driver(pointer)
            // Otherwise it is our own padding, or a pool that the driver hands out in parts.
            && !self.host.has_live(start..start.saturating_add(bytes))
        {
            self.borrow(site, start, bytes, memory);
            self.heap.adopted.insert(start);
        }
    }

    /// The allocation that `pointer` is in or just past, and whether it is live.
    pub(super) fn resolve(&mut self, pointer: u64) -> Option<(Allocation, bool)> {
        match self.host.allocation(pointer) {
            Some((known, true)) => return Some((known.clone(), true)),
            Some(_) if self.is_simulating() => {}
            // The system may have given those addresses to the host since.
            Some((known, false))
                if known.memory == Memory::Device && loader::is_readable(pointer) =>
            {
                self.forget(known.address);
            }
            Some(_) => {}
            None => self.adopt(Site::unknown(), pointer),
        }
        self.host.allocation(pointer).map(|(known, is_live)| (known.clone(), is_live))
    }

    /// Drops the allocation that starts at `address`, with no check.
    pub fn forget(&mut self, address: u64) {
        if self.host.allocation(address).is_some_and(|(known, _)| known.address == address) {
            self.disown_simulated(address);
            self.host.forget(address..address + 1);
            self.heap.contexts.remove(&address);
            self.heap.version += 1;
            self.written.end(address, None);
        }
    }

    pub(super) fn forget_memory_of(&mut self, context: Handle) {
        let own = self.heap.contexts.iter().filter(|(_, own)| **own == context);
        for address in Vec::from_iter(own.map(|(&address, _)| address)) {
            let live = self.live_allocation(address).filter(|live| live.is_owned);
            // The simulator keeps the addresses, so a later use is known for what it is.
            match live
                .and_then(|live| self.free_simulated(Site::unknown(), (address, live.memory), None))
            {
                Some(_) => _ = self.heap.contexts.remove(&address),
                None => self.forget(address),
            }
        }
    }

    /// This and the copies and fills below are false if the simulator refuses the call.
    pub fn free(&mut self, site: Site, address: u64, memory: Memory, lane: Option<Lane>) -> bool {
        let before =
            self.resolve(address).filter(|(known, is_live)| *is_live && known.address == address);
        if lane.is_none() && address != 0 {
            self.wait_context(std::ptr::null_mut());
            let owner = self.heap.contexts.get(&address).copied();
            owner.into_iter().for_each(|context| self.wait_context(context));
        }
        if self.heap.adopted.remove(&address) {
            self.forget(address);
            return true;
        }
        let queue = lane.map(|lane| lane.queue);
        if let Some(is_freed) = self.free_simulated(site, (address, memory), queue) {
            self.written.end(address, None);
            return is_freed;
        }
        self.host.free(&site, address, memory, queue);
        if let Some((freed, _)) = before.filter(|_| self.resolve(address).is_some_and(|now| !now.1))
        {
            self.heap.version += 1;
            self.written.end(address, Some(lane.map_or(cuda::LEGACY_STREAM, |lane| lane.stream)));
            // The host's own allocator may reuse these addresses.
            if freed.memory == Memory::Pinned {
                self.forget(address);
            }
        }
        true
    }

    /// `span` as the model should see it, and the allocation that it starts in.
    fn locate(&mut self, span: Option<Span>) -> (Span, Option<Allocation>) {
        let elsewhere = Span::linear(ELSEWHERE, 0, None);
        let Some(span) = span else { return (elsewhere, None) };
        match self.resolve(span.pointer) {
            // Other memory can follow what the program did not allocate itself.
            Some((known, _)) if !known.is_owned && span.pointer == known.addresses().end => {
                (elsewhere, None)
            }
            // The driver may use memory that we cannot name.
            None if self.ask_driver(span.pointer).is_some() => (elsewhere, None),
            found => (span, found.map(|(known, _)| known)),
        }
    }

    pub fn copy(&mut self, site: Site, lane: Lane, ends: Ends, is_blocking: bool) -> bool {
        if let Some(is_done) = self.copy_simulated((site, lane), ends, is_blocking) {
            return is_done;
        }
        let [(to, target), (from, source)] = ends.map(|span| self.locate(span));
        self.host.copy(&site, lane.queue, Transfer { to, from, is_blocking });
        if let Some(target) = target {
            self.written.copy(lane, (&target, &to), source.as_ref().map(|source| (source, &from)));
        }
        true
    }

    pub fn fill(&mut self, site: Site, lane: Lane, fill: &FillNode, is_blocking: bool) -> bool {
        if let Some(is_done) = self.fill_simulated((site, lane), fill, is_blocking) {
            return is_done;
        }
        let (span, target) =
            self.locate(Some(Span { side: Some(warpvet_host::Side::Device), ..fill.span() }));
        self.host.fill(&site, lane.queue, span);
        let Some(target) = target else { return true };
        self.written.copy(lane, (&target, &span), None);
        if is_blocking && target.memory != Memory::Device {
            self.host.order.wait_queue(lane.queue);
        }
        true
    }
}
