//! The program's own memory while a SYCL buffer owns it.
//!
//! What the device writes to the buffer need not reach that memory before the buffer is destroyed,
//! however long the host waits. Only an open accessor shows it.

use std::collections::BTreeMap;
use std::ops::Range;

use rangemap::RangeSet;
use warpvet_ir::Kind;

use crate::{Access, Fault, Host};

struct Owned<S> {
    end: u64,
    created: S,
    /// The addresses that the device has written, and the last work that wrote any.
    stale: RangeSet<u64>,
    writer: Option<S>,
    open_accessors: usize,
}

/// By address.
pub(crate) struct Buffers<S>(BTreeMap<u64, Owned<S>>);

impl<S> Default for Buffers<S> {
    fn default() -> Self {
        Buffers(BTreeMap::new())
    }
}

impl<S: Clone> Buffers<S> {
    /// Notes it if the device's `access` writes memory that a buffer owns.
    pub fn write(&mut self, site: &S, access: &Access) {
        let addresses = access.addresses();
        if let Some((&start, owned)) = self.0.range_mut(..addresses.end).next_back()
            && let own = (addresses.start.max(start)..addresses.end.min(owned.end))
            && access.effect.writes()
            && !own.is_empty()
        {
            owned.stale.insert(own);
            owned.writer = Some(site.clone());
        }
    }

    /// The buffers within `limits` that no accessor shows, from the last.
    fn closed(&self, limits: &Range<u64>) -> impl Iterator<Item = (&u64, &Owned<S>)> {
        let before = self.0.range(..limits.end).rev();
        let within = before.take_while(|(_, owned)| owned.end > limits.start);
        within.filter(|(_, owned)| owned.open_accessors == 0)
    }

    /// The part of `limits` around `address` that is not stale.
    pub fn fresh_around(&self, address: u64, limits: Range<u64>) -> Range<u64> {
        let mut fresh = limits.clone();
        for (_, owned) in self.closed(&limits) {
            for stale in owned.stale.overlapping(&limits) {
                match stale.end <= address {
                    true => fresh.start = fresh.start.max(stale.end),
                    false => fresh.end = fresh.end.min(stale.start),
                }
            }
        }
        if fresh.contains(&address) { fresh } else { address..address }
    }

    pub fn stale_read(&self, site: &S, access: &Access) -> Option<Fault<S>> {
        let addresses = Some(access.addresses()).filter(|_| !access.effect.writes())?;
        self.closed(&addresses).find_map(|(&start, owned)| {
            let stale = owned.stale.overlapping(&addresses).next()?;
            let bytes =
                stale.start.max(addresses.start) - start..stale.end.min(addresses.end) - start;
            let message = format!(
                "the host reads bytes {bytes:?} of memory that a live buffer owns, \
                 which the device has written"
            );
            let fault = Fault::new(Kind::StaleRead, site, message);
            let fault = fault.with(&owned.created, "the buffer owns it until it is destroyed");
            Some(fault.with(owned.writer.as_ref()?, "written here"))
        })
    }
}

impl<S: Clone> Host<S> {
    /// A buffer takes over these addresses.
    pub fn own(&mut self, site: &S, addresses: Range<u64>) {
        let (end, created, stale) = (addresses.end, site.clone(), RangeSet::new());
        let owned = Owned { end, created, stale, writer: None, open_accessors: 0 };
        self.buffers.0.insert(addresses.start, owned);
    }

    /// The buffer that owns the memory at `address` is destroyed.
    pub fn release(&mut self, address: u64) {
        self.buffers.0.remove(&address);
    }

    /// An accessor lets the host use that buffer, or no longer does.
    pub fn view(&mut self, address: u64, is_open: bool) {
        if let Some(Owned { open_accessors, .. }) = self.buffers.0.get_mut(&address) {
            *open_accessors = open_accessors.saturating_add_signed(if is_open { 1 } else { -1 });
        }
    }

    /// The program has asked for that buffer's contents in its own memory.
    pub fn refresh(&mut self, address: u64) {
        self.buffers.0.entry(address).and_modify(|owned| owned.stale.clear());
    }
}
