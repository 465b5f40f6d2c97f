//! Copies and fills of any length, at once or in the background.

use std::mem::take;

use smallvec::SmallVec;
use warpvet_ir::{BackgroundOp, Queue, Space};

use super::Machine;
use super::access::Request;
use super::report::Use;
use super::state::{AsyncCopies, Attached, InFlight};
use crate::lanes::{LANES, Mask, lanes};
use crate::memory::{IN_FLIGHT, LONG_AGO, Touch, width_mask};
use crate::program::{COPY_CHUNK as CHUNK, Instruction, Pc, Reg};
use crate::taint::Tag;
use crate::{EventKind, SimError, describe};

type Chunks = SmallVec<[(u64, Tag); 4]>;

/// One lane's bytes in an object.
#[derive(Clone, Copy)]
struct Span {
    object: usize,
    offset: u64,
    bytes: u64,
}

impl Span {
    /// The offset and width of each chunk.
    fn chunks(self) -> impl Iterator<Item = (u64, u64)> {
        let starts = (0..self.bytes).step_by(CHUNK as usize);
        starts.map(move |start| (self.offset + start, CHUNK.min(self.bytes - start)))
    }
}

impl Machine<'_> {
    /// Each lane that has a defined byte count, with that count.
    fn counts(
        &mut self,
        step: &Instruction,
        mask: Mask,
    ) -> impl Iterator<Item = (usize, u64)> + use<> {
        let mask = self.require_defined(step.args[2], mask, Use::Address(step.inst));
        let counts = *self.block.registers.lanes(step.args[2]);
        self.in_lane_order(mask).map(move |lane| (lane, counts[lane]))
    }

    fn span(&mut self, step: &Instruction, lane: usize, request: Request) -> Option<Span> {
        let target = self.next_target(step, request, &mut (1 << lane & self.warp().live))?;
        let Request { pointer, bytes, writes, .. } = request;
        if bytes > self.options.max_memory / 16 {
            self.abandon(SimError::Memory(self.options.max_memory));
        }
        self.steps += bytes / CHUNK / LANES as u64;
        self.check_limits();
        let offset = self.block.registers.lanes(pointer)[lane] - target.base;
        self.trace(step, EventKind::Access, 1 << lane, |machine, _| {
            let place =
                describe::span(&machine.layout.objects[target.object], offset as i64, bytes);
            format!("{} {place}", if writes { "writes" } else { "reads" })
        });
        (!self.is_stopped).then_some(Span { object: target.object, offset, bytes })
    }

    /// Reads a span, or gives garbage for one that is out of bounds where that is not checked.
    fn read_span(
        &mut self,
        step: &Instruction,
        lane: usize,
        span: Option<Span>,
        is_async: bool,
    ) -> Option<Chunks> {
        let span = span?;
        Some(self.with_port(step, span.object, Touch::READ, |port| {
            if is_async {
                port.accessor.time = IN_FLIGHT;
            }
            span.chunks().map(|(offset, width)| port.load(lane, offset, width)).collect()
        }))
    }

    /// Writes the chunks, and then `rest` over and over.
    fn write_span(
        &mut self,
        step: &Instruction,
        lane: usize,
        span: Span,
        mut chunks: Chunks,
        mut rest: (u64, Tag),
        is_async: bool,
    ) {
        if self.layout.objects[span.object].object.space == Space::Global {
            for ((bits, tag), (offset, _)) in chunks.iter_mut().zip(span.chunks()) {
                *tag = self.publish_value(step, span.object, lane, offset, (*bits, *tag));
            }
            rest.1 = self.publish_value(step, span.object, lane, span.offset, rest);
        }
        self.with_port(step, span.object, Touch::WRITE, |port| {
            if is_async {
                port.accessor.time = IN_FLIGHT;
            }
            let values = chunks.into_iter().chain(std::iter::repeat(rest));
            for ((offset, width), (bits, tag)) in span.chunks().zip(values) {
                port.store(lane, offset, width, bits, tag);
            }
        });
    }

    pub(super) fn copy(
        &mut self,
        step: &Instruction,
        [to_align, from_align]: [u64; 2],
        mask: Mask,
    ) {
        for (lane, bytes) in self.counts(step, mask).filter(|&(_, bytes)| bytes > 0) {
            let from = self.span(step, lane, request(step.args[1], bytes, from_align, false));
            let to = self.span(step, lane, request(step.args[0], bytes, to_align, true));
            if let Some(to) = to {
                let chunks = self.read_span(step, lane, from, false).unwrap_or_default();
                self.write_span(step, lane, to, chunks, garbage(), false);
            }
        }
    }

    pub(super) fn fill(&mut self, step: &Instruction, align: u64, mask: Mask) {
        const EACH_BYTE: u64 = 0x0101_0101;
        for (lane, bytes) in self.counts(step, mask).filter(|&(_, bytes)| bytes > 0) {
            if let Some(to) = self.span(step, lane, request(step.args[0], bytes, align, true)) {
                let bits = self.block.registers.lanes(step.args[1])[lane];
                let tag = self.block.registers.tag(step.args[1], lane);
                let value =
                    (bits * EACH_BYTE, Tag::undefined(tag.undefined * EACH_BYTE, tag.origin));
                self.write_span(step, lane, to, Chunks::new(), value, false);
            }
        }
    }

    /// The bytes move now, but both accesses stay in flight, where any other races with them.
    /// A copy of a fixed `size` is aligned to it and padded to it.
    pub(super) fn start_copy(
        &mut self,
        step: &Instruction,
        pc: Pc,
        queue: Queue,
        size: Option<u64>,
        mask: Mask,
    ) {
        for (lane, read) in self.counts(step, mask) {
            let (bytes, align) = (size.unwrap_or(read), size.unwrap_or(16));
            if bytes == 0 {
                continue;
            }
            let source = request(step.args[1], read.min(bytes), align, false);
            let from = if read == 0 { None } else { self.span(step, lane, source) };
            let Some(to) = self.span(step, lane, request(step.args[0], bytes, align, true)) else {
                continue;
            };
            let chunks = self.read_span(step, lane, from, true).unwrap_or_default();
            let rest = if read > 0 && from.is_none() { garbage() } else { (0, Tag::default()) };
            self.write_span(step, lane, to, chunks, rest, true);
            if let Some(from) = from {
                self.launch(pc, lane, queue, from, false);
            }
            self.launch(pc, lane, queue, to, true);
        }
    }

    /// Starts a copy whose other end is not checked. It writes zeros.
    fn start_one_end(
        &mut self,
        step: &Instruction,
        pc: Pc,
        queue: Queue,
        writes: bool,
        mask: Mask,
    ) {
        let mask = self.require_defined(step.args[1], mask, Use::Address(step.inst));
        for lane in self.in_lane_order(mask) {
            let bytes = self.block.registers.lanes(step.args[1])[lane];
            let Some(span) = self.span(step, lane, request(step.args[0], bytes, 16, writes)) else {
                continue;
            };
            if writes {
                self.write_span(step, lane, span, Chunks::new(), (0, Tag::default()), true);
            } else {
                let chunks = self.read_span(step, lane, Some(span), true).unwrap_or_default();
                // The rows of a product that come from unset ones may well be dropped.
                let unset =
                    chunks.iter().find(|(_, tag)| tag.is_tainted() && queue != Queue::Matrix);
                if let Some(&(_, tag)) = unset {
                    self.report_use(tag, lane, Use::TensorCopy(step.inst));
                }
            }
            self.launch(pc, lane, queue, span, writes);
        }
    }

    fn launch(&mut self, pc: Pc, lane: usize, queue: Queue, span: Span, writes: bool) {
        let Span { object, offset, bytes } = span;
        self.copies(lane, queue).uncommitted.push(InFlight { pc, object, offset, bytes, writes });
    }

    fn copies(&mut self, lane: usize, queue: Queue) -> &mut AsyncCopies {
        self.warp_mut().copies.entry((lane, queue)).or_default()
    }

    pub(super) fn commit_copies(&mut self, queue: Queue, mask: Mask) {
        for lane in lanes(mask) {
            let copies = self.copies(lane, queue);
            copies.groups.push_back(take(&mut copies.uncommitted));
        }
    }

    pub(super) fn await_copies(
        &mut self,
        step: &Instruction,
        queue: Queue,
        pending: u32,
        reads_only: bool,
        mask: Mask,
    ) {
        self.trace(step, EventKind::Sync, mask, |_, _| {
            format!(
                "waits for all but its last {} of copies",
                describe::count(pending.into(), "group")
            )
        });
        for lane in lanes(mask) {
            let groups = &mut self.copies(lane, queue).groups;
            let due = groups.drain(..groups.len().saturating_sub(pending as usize)).flatten();
            let (left, done): (Vec<_>, Vec<_>) =
                due.partition(|access| reads_only && access.writes);
            if !left.is_empty() {
                groups.push_front(left);
            }
            for access in done {
                let landed = Attached { access, thread: self.thread(lane), time: self.block.now };
                self.block
                    .landed
                    .extend(self.program.effects.has_partial_barrier.then_some(landed));
                self.land(landed);
            }
        }
    }

    /// Puts the copies that have been waited for before every access that the block has yet to make.
    pub(super) fn share_copies(&mut self) {
        for landed in take(&mut self.block.landed) {
            self.select_warp(landed.thread.warp.into());
            self.land(Attached { time: LONG_AGO, ..landed });
        }
    }

    fn land(&mut self, Attached { access, thread, time }: Attached) {
        let InFlight { pc, object, offset, bytes, writes } = access;
        let touch = if writes { Touch::WRITE } else { Touch::READ };
        self.with_port(self.program.instruction(pc), object, touch, |port| {
            (port.accessor.thread, port.accessor.time) = (thread, time);
            let chunks = Span { object, offset, bytes }.chunks();
            chunks.for_each(|(offset, width)| port.land(thread.lane.into(), offset, width));
        });
    }

    pub(super) fn background(&mut self, step: &Instruction, pc: Pc, op: BackgroundOp, mask: Mask) {
        let signal = |machine: &Self, lane: usize| {
            [0, 1].map(|arg| machine.block.registers.lanes(step.args[arg])[lane])
        };
        match op {
            BackgroundOp::Copy(queue) => self.start_copy(step, pc, queue, None, mask),
            BackgroundOp::Read(queue) => self.start_one_end(step, pc, queue, false, mask),
            BackgroundOp::Write(queue) => self.start_one_end(step, pc, queue, true, mask),
            BackgroundOp::Commit(queue) => self.commit_copies(queue, mask),
            BackgroundOp::Wait { queue, pending, reads_only } => {
                self.await_copies(step, queue, pending, reads_only, mask);
            }
            BackgroundOp::Attach(queue) => {
                for lane in lanes(mask) {
                    let (key, thread, time) =
                        (signal(self, lane), self.thread(lane), self.block.now);
                    let copies = self.copies(lane, queue);
                    let mut started = take(&mut copies.uncommitted);
                    // A wait for their group can still complete plain copies.
                    if queue == Queue::Plain {
                        copies.uncommitted.clone_from(&started);
                        started.extend(copies.groups.iter().flatten());
                    }
                    started.iter_mut().for_each(|each| each.object = self.in_cluster(each.object));
                    let attached =
                        started.into_iter().map(|access| Attached { access, thread, time });
                    let (home, address) = self.home_of(key[0]);
                    home.attached.entry([address, key[1]]).or_default().extend(attached);
                }
            }
            BackgroundOp::Complete => {
                for lane in lanes(mask) {
                    let [address, phase] = signal(self, lane);
                    let (home, address) = self.home_of(address);
                    let attached = home.attached.remove(&[address, phase]);
                    attached.into_iter().flatten().for_each(|access| self.land(access));
                }
            }
        }
    }
}

fn request(pointer: Reg, bytes: u64, align: u64, writes: bool) -> Request {
    Request { pointer, bytes, align, writes }
}

fn garbage() -> (u64, Tag) {
    (0, Tag::garbage(width_mask(CHUNK)))
}
