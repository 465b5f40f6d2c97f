//! Copies and fills.

use std::ops::Range;

use crate::access::Actor;
use crate::memory::find;
use crate::{Access, Effect, Host, Memory, Queue};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Host,
    Device,
}

/// One end of a copy or a fill: `layers` of `rows` of `bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub pointer: u64,
    /// Where the call says that the pointer points, if it does say.
    pub side: Option<Side>,
    /// From the pointer to the first byte.
    pub offset: u64,
    pub bytes: u64,
    /// How many, and the bytes from the start of one to the start of the next.
    pub rows: (u64, u64),
    pub layers: (u64, u64),
}

impl Span {
    pub fn linear(pointer: u64, bytes: u64, side: Option<Side>) -> Self {
        Span { pointer, side, offset: 0, bytes, rows: (1, bytes), layers: (1, bytes) }
    }

    /// From its first byte to its last, unless it has none.
    pub fn addresses(&self) -> Option<Range<u64>> {
        let Range { start, end } = self.hull(Effect::Read).bytes;
        let address = |offset| self.pointer.saturating_add_signed(offset);
        Some(address(start)..address(end)).filter(|addresses| !addresses.is_empty())
    }

    /// The address of each row.
    pub fn row_starts(&self) -> impl Iterator<Item = u64> + use<> {
        let starts = |(count, pitch): (u64, u64)| (0..count).map(move |index| index * pitch);
        let (first, rows) = (self.pointer + self.offset, self.rows);
        starts(self.layers).flat_map(move |layer| starts(rows).map(move |row| first + layer + row))
    }

    pub fn is_linear(&self) -> bool {
        (self.rows.0, self.layers.0) == (1, 1)
    }

    fn access(&self, start: u64, bytes: u64, effect: Effect) -> Access {
        let signed = |offset: u64| i64::try_from(offset).unwrap_or(i64::MAX);
        let bytes = signed(start)..signed(start.saturating_add(bytes));
        Access { bytes, ..Access::all(self.pointer, 0, effect) }
    }

    /// From its first byte to its last.
    fn hull(&self, effect: Effect) -> Access {
        let reach = |(count, pitch): (u64, u64)| count.saturating_sub(1).saturating_mul(pitch);
        let bytes = reach(self.layers).saturating_add(reach(self.rows)).saturating_add(self.bytes);
        let is_empty = [self.bytes, self.rows.0, self.layers.0].contains(&0);
        self.access(self.offset, if is_empty { 0 } else { bytes }, effect)
    }

    /// Its runs of adjacent bytes. The hull must be inside an allocation, which bounds their count.
    fn runs(mut self, effect: Effect) -> impl Iterator<Item = Access> {
        for step in [&mut self.rows, &mut self.layers] {
            if step.0 > 1 && step.1 > self.bytes {
                break;
            }
            self.bytes += step.0.saturating_sub(1) * step.1;
            step.0 = step.0.min(1);
        }
        self.row_starts().map(move |start| self.access(start - self.pointer, self.bytes, effect))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub to: Span,
    pub from: Span,
    /// Whether the call waits, as `cudaMemcpy` does unless both ends are device memory. As in CUDA,
    /// a copy into memory that is in no allocation is always waited for.
    pub is_blocking: bool,
}

impl<S: Clone> Host<S> {
    /// A copy passes on bytes that nothing wrote, and does not use them.
    pub fn copy(&mut self, site: &S, queue: Queue, transfer: Transfer) {
        let Transfer { to, from, is_blocking } = transfer;
        let actor = Actor { site, name: "the copy", epoch: Some(self.order.issue(queue)) };
        let gaps = self.gaps(&from, &to);
        let was_read = self.transfer(&actor, from, Effect::Read);
        if self.transfer(&actor, to, Effect::Write)
            && was_read
            && let Some(record) = find(&mut self.allocations, to.pointer)
            && record.allocation.memory == Memory::Device
            && !gaps.is_empty()
        {
            let start = to.pointer - record.allocation.address + to.offset;
            record.unwritten.extend(gaps.iter().map(|gap| start + gap.start..start + gap.end));
            self.partly_written.insert(record.allocation.address);
        }
        // A buffer that lies in the program's own memory is mapped and written back in place.
        if to.addresses() != from.addresses() && from.bytes > 0 && to.bytes > 0 {
            self.buffers.write(site, &to.hull(Effect::Write));
        }
        let memory = |span: Span| self.record(span.pointer).map(|found| found.allocation.memory);
        let stays_on_device = [to, from].map(memory) == [Some(Memory::Device); 2];
        if (is_blocking && !stays_on_device) || memory(to).is_none() {
            self.order.wait_queue(queue);
        }
    }

    pub fn fill(&mut self, site: &S, queue: Queue, span: Span) {
        let actor = Actor { site, name: "the fill", epoch: Some(self.order.issue(queue)) };
        self.transfer(&actor, span, Effect::Write);
        self.buffers.write(site, &span.hull(Effect::Write));
    }

    /// Whether `span` is inside a live allocation.
    fn transfer(&mut self, actor: &Actor<S>, span: Span, effect: Effect) -> bool {
        let hull = span.hull(effect);
        if let Some(fault) = self.check_pointer(actor, span.side, &hull) {
            self.faults.push(fault);
            // One fault gives one finding, not another where these bytes are read.
            if effect.writes() {
                self.assume_written(span.pointer);
            }
            return false;
        }
        if hull.bytes.is_empty() || self.record(span.pointer).is_none() {
            return false;
        }
        let fault = span.runs(effect).fold(None, |first, run| first.or(self.touch(actor, &run)));
        self.faults.extend(fault);
        true
    }

    /// The unwritten bytes of a linear copy's source, counted from its first byte.
    fn gaps(&self, from: &Span, to: &Span) -> Vec<Range<u64>> {
        let record = self.record(from.pointer).filter(|_| from.is_linear() && to.is_linear());
        let Some(record) = record else { return Vec::new() };
        let Range { start, end } = from.hull(Effect::Read).within(record).bytes;
        let gaps = record.unwritten.overlapping(start..end);
        let gaps = gaps.map(|gap| gap.start.max(start) - start..gap.end.min(end) - start);
        gaps.filter(|gap| !gap.is_empty()).collect()
    }
}
