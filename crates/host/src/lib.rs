//! One model of a GPU program's host side: allocations, queues, events and their order.
//!
//! A [`Host`] is told each call that a program makes, in the order that it makes them, and collects
//! [`Fault`]s. It knows no API and runs nothing. Each call comes with a *site* of the caller's own
//! type, such as a call stack or a source line, which comes back in the faults.
//!
//! Work is ordered by vector clocks, so a `missing-sync` does not depend on timing. Host threads
//! share one timeline, since their own locks and joins are not seen: once any thread has waited for
//! some work, every later call comes after it. That can hide a fault, and cannot invent one.
//!
//! A call costs a few look-ups in ordered maps, and a step for each queue whose work on the same
//! allocation the host has not waited for.

mod access;
mod fault;
mod history;
mod memory;
mod order;
mod owned;
mod transfer;

use std::collections::BTreeMap;

use warpvet_ir::Kind;
use warpvet_ir::device::{Device, Needs};

pub use access::{Access, Coverage, Effect, NULL_PAGE};
pub use fault::Fault;
pub use memory::{Allocation, Memory};
pub use order::{DeviceId, Event, Order, Queue, QueueKind};
pub use transfer::{Side, Span, Transfer};

pub struct Host<S> {
    /// Queues, events and waits. They cannot fault, so they take no site.
    pub order: Order,
    /// By address. One that was freed stays until its addresses are used again.
    allocations: BTreeMap<u64, memory::Record<S>>,
    /// The addresses of the allocations that may have bytes that nothing wrote.
    partly_written: rustc_hash::FxHashSet<u64>,
    buffers: owned::Buffers<S>,
    uncollected: Vec<(Queue, Fault<S>)>,
    faults: Vec<Fault<S>>,
}

impl<S> Default for Host<S> {
    fn default() -> Self {
        Host {
            order: Order::default(),
            allocations: BTreeMap::new(),
            partly_written: Default::default(),
            buffers: Default::default(),
            uncollected: Vec::new(),
            faults: Vec::new(),
        }
    }
}

impl<S: Clone> Host<S> {
    /// The faults since the last call of this, of every kind. The caller drops those that are off.
    pub fn take_faults(&mut self) -> Vec<Fault<S>> {
        std::mem::take(&mut self.faults)
    }

    /// Whether `device` accepts a launch. One that it refuses does not run, so it is not passed on
    /// to [`Self::launch`].
    pub fn admit(
        &mut self,
        site: &S,
        device: &Device,
        needs: &Needs,
        (grid, block): ([u32; 3], [u32; 3]),
        dynamic_shared: u64,
    ) -> bool {
        let refusal = device.check_needs(needs, grid, block, dynamic_shared).err();
        let fault = refusal.map(|reason| Fault::new(Kind::InvalidLaunch, site, reason));
        let is_admitted = fault.is_none();
        self.faults.extend(fault);
        is_admitted
    }

    /// The work that `site` put on `queue` has failed, and the program has yet to ask.
    pub fn raise_error(&mut self, site: &S, queue: Queue, error: &str) {
        let message = format!("the program never collects this error: {error}");
        self.uncollected.push((queue, Fault::new(Kind::IgnoredError, site, message)));
    }

    /// The program was given the errors of one queue, or of all.
    pub fn collect_errors(&mut self, queue: Option<Queue>) {
        self.uncollected.retain(|(own, _)| queue.is_some_and(|queue| queue != *own));
    }

    /// The program has ended: reports ignored errors and leaks.
    pub fn finish(&mut self) {
        self.faults.extend(self.uncollected.drain(..).map(|(_, fault)| fault));
        self.faults.extend(self.allocations.values().filter_map(memory::Record::leak));
    }
}
