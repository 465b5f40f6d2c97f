//! Which bytes of device memory count as written, and the shadows that tell guards so.
//!
//! An allocation gets a shadow only when a kernel that reads it is launched before it is wholly
//! written. From then on the guards mark their own writes, and we mark the rest.

use std::ops::Range;

use rangemap::RangeSet;
use rustc_hash::FxHashMap;
use warpvet_guard::written_shadow;
use warpvet_host::{Allocation, Memory, Span};

use super::{Lane, Reason, aside, context};
use crate::cuda::{Api, Handle, call};

/// A shadow is set up or marked with one fill for each range. Past this many, gaps are closed.
const MAX_FILLS: usize = 256;

pub struct Written {
    api: &'static Api,
    /// By the address of each allocation that is not wholly written.
    partial: FxHashMap<u64, Partial>,
    /// By the address of the allocation. Work may still use one that is no longer needed.
    shadows: FxHashMap<u64, u64>,
    /// Changes whenever a variable of a module may have been written.
    pub variables_version: u64,
}

struct Partial {
    object: Range<u64>,
    /// The addresses that are unwritten, unless the shadow says otherwise.
    gaps: RangeSet<u64>,
}

impl Written {
    pub fn new(api: &'static Api) -> Self {
        Written {
            api,
            partial: Default::default(),
            shadows: Default::default(),
            variables_version: 0,
        }
    }

    pub fn start(&mut self, allocation: &Allocation) {
        self.end(allocation.address, None);
        let object = allocation.addresses();
        if allocation.memory == Memory::Device && !allocation.is_written && !object.is_empty() {
            self.partial.insert(object.start, Partial { gaps: [object.clone()].into(), object });
        }
    }

    /// The allocation is freed on `stream`, or has gone with its context.
    pub fn end(&mut self, address: u64, stream: Option<Handle>) {
        self.partial.remove(&address);
        if let Some((shadow, stream)) = self.shadows.remove(&address).zip(stream) {
            aside(self.api, || call!(self.api, cuMemFreeAsync(shadow, stream))).ok();
        }
    }

    pub fn is_whole(&self, address: u64) -> bool {
        !self.partial.contains_key(&address)
    }

    /// Something that we cannot follow may write the allocation that starts at `address`.
    pub fn assume(&mut self, address: u64) {
        self.partial.remove(&address);
    }

    /// Something that we cannot follow may write anything.
    pub fn assume_all(&mut self) {
        self.variables_version += 1;
        if !self.partial.is_empty() {
            self.partial = Default::default();
        }
    }

    /// The work on `lane` writes `range`, in the allocation that starts at `address`.
    pub fn mark(&mut self, lane: Lane, address: u64, range: Range<u64>) {
        let Some(partial) = self.partial.get_mut(&address) else { return };
        if range.is_empty() || !partial.gaps.overlaps(&range) {
            return;
        }
        partial.gaps.remove(range.clone());
        let shadow = self.shadows.get(&address);
        let fill = |&shadow| set(self.api, lane.stream, shadow, (&partial.object, &range), 0xff);
        if partial.gaps.is_empty() || shadow.is_some_and(|shadow| fill(shadow).is_err()) {
            self.partial.remove(&address);
        }
    }

    /// A copy passes on what its source lacks, if we know that without asking the device.
    pub fn copy(
        &mut self,
        lane: Lane,
        to: (&Allocation, &Span),
        from: Option<(&Allocation, &Span)>,
    ) {
        let (target, span) = to;
        self.variables_version += u64::from(!target.is_owned);
        let Some(hull) = span.addresses().filter(|_| !self.is_whole(target.address)) else {
            return;
        };
        let hull = hull.start..hull.end.min(target.addresses().end);
        let source = from.filter(|(source, from)| {
            span.is_linear() && from.is_linear() && !self.shadows.contains_key(&source.address)
        });
        let ranges = source.and_then(|(source, from)| {
            let (gaps, read) = (&self.partial.get(&source.address)?.gaps, from.addresses()?);
            let moved = |at: u64| at - read.start + hull.start;
            let ranges =
                gaps.gaps(&read).map(|range| moved(range.start)..moved(range.end).min(hull.end));
            Some(Vec::from_iter(ranges.take(MAX_FILLS + 1))).filter(|all| all.len() <= MAX_FILLS)
        });
        for range in ranges.unwrap_or_else(|| vec![hull]) {
            self.mark(lane, target.address, range);
        }
    }

    /// The shadow of the allocation at `address`, ready for every stream. `own` is one of ours.
    pub fn shadow(&mut self, own: Handle, address: u64) -> Result<u64, Reason> {
        if let Some(&shadow) = self.shadows.get(&address) {
            return Ok(shadow);
        }
        let Some(Partial { object, gaps }) = self.partial.get(&address) else { return Ok(0) };
        let bytes = written_shadow(object, object).end.next_multiple_of(8);
        let shadow = context::allocate(self.api, bytes)?;
        call!(self.api, cuMemsetD8Async(shadow, 0, bytes, own)).map_err(context::failed)?;
        let mut written = gaps.gaps(object);
        let first = Vec::from_iter(written.by_ref().take(MAX_FILLS));
        let rest = written.reduce(|first, last| first.start..last.end);
        for range in first.iter().chain(&rest) {
            set(self.api, own, shadow, (object, range), 0xff)?;
        }
        context::settle(self.api, own)?;
        self.shadows.insert(address, shadow);
        Ok(shadow)
    }
}

fn set(
    api: &Api,
    stream: Handle,
    shadow: u64,
    (object, range): (&Range<u64>, &Range<u64>),
    value: u32,
) -> Result<(), Reason> {
    let Range { start, end } = written_shadow(object, range);
    call!(api, cuMemsetD8Async(shadow + start, value, end - start, stream)).map_err(context::failed)
}
