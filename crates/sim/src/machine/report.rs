//! Turns what went wrong into faults.

use warpvet_ir::diagram::{Diagram, Step};
use warpvet_ir::{Inst, Kind, Loc, Op};

use super::floats::is_float_source;
use super::{Machine, ThreadId};

use crate::lanes::{Mask, filter, unrank};
use crate::memory::{Conflict, Touch};
use crate::program::{Instruction, Reg};
use crate::taint::{Origin, Source, Tag};
use crate::{Event, EventKind, Fault, SimError, Stop, Thread, describe};

/// How often a block's warps may act on garbage before those that do are stopped.
const MAX_GUESSES: u32 = 1 << 16;

/// A place where a value must be defined.
#[derive(Clone, Copy)]
pub enum Use {
    Branch(Loc),
    Address(Inst),
    Atomic(Inst),
    Assertion(Inst),
    GlobalStore { inst: Inst, address: u64, bits: u64 },
    TensorCopy(Inst),
    Sync(Inst),
}

impl Machine<'_> {
    pub(super) fn public_thread(&self, id: ThreadId) -> Thread {
        let block = self.started[id.block as usize].index;
        Thread { block, thread: unrank(id.rank(), self.layout.launch.block) }
    }

    pub(super) fn name(&self, id: ThreadId) -> String {
        describe::thread(self.kernel, self.layout.launch, self.public_thread(id))
    }

    fn fault(&self, kind: Kind, inst: Inst, threads: &[ThreadId], message: String) -> Fault {
        let mut threads: Vec<_> = threads.iter().map(|&id| self.public_thread(id)).collect();
        threads.dedup();
        let loc = self.kernel.insts[inst].loc;
        let help = help(kind).map(str::to_owned);
        Fault { inst: Some(inst), threads, help, ..Fault::of_launch(kind, loc, message) }
    }

    pub(super) fn record(&mut self, fault: Fault) {
        if let Some(&thread) =
            fault.threads.iter().find(|thread| self.options.trace.contains(thread))
        {
            let (loc, text) = (fault.loc, fault.message.clone());
            self.log.trace.push(Event { thread, loc, kind: EventKind::Fault, text });
        }
        let is_wanted = match self.options.stop {
            Stop::AtEnd => false,
            Stop::AtAnyFault => true,
            Stop::At(check) => fault.breaks(check),
        };
        let can_race =
            fault.inst.is_some_and(|inst| self.kernel.insts[inst].checks.contains(Kind::DataRace));
        let may_be_dropped =
            can_race && matches!(fault.kind, Kind::Uninitialized | Kind::SameValueRace);
        self.is_stopped |= is_wanted && !may_be_dropped && !self.program.effects.assumes;
        if let Some(inst) = fault.inst.filter(|_| Kind::floats().contains(fault.kind)) {
            self.log
                .pending
                .entry((inst, fault.threads[0]))
                .or_default()
                .push(self.log.faults.len());
        }
        self.log.faults.push(fault);
    }

    /// Says what became of the result that a thread got from `inst`, unless that is known.
    pub(super) fn conclude_floats(
        &mut self,
        inst: Inst,
        thread: ThreadId,
        fate: impl FnOnce(&Self) -> String,
    ) {
        if let Some(positions) = self.log.pending.remove(&(inst, self.public_thread(thread))) {
            let text = fate(self);
            for index in positions {
                let fault = &mut self.log.faults[index];
                fault.message += &format!("; {text}");
                if let Some(Diagram::Flow(flow)) = &mut fault.diagram {
                    flow.fate = Some(Step { line: None, text: text.clone() });
                }
            }
        }
    }

    /// Reports a fault of one lane of the running warp. `deed` is the message after its name.
    pub(super) fn report(
        &mut self,
        kind: Kind,
        inst: Inst,
        lane: usize,
        deed: impl FnOnce(&Self) -> String,
    ) {
        self.report_with(kind, inst, lane, |machine, _| deed(machine));
    }

    /// As [`Self::report`], where `deed` can add to the fault.
    pub(super) fn report_with(
        &mut self,
        kind: Kind,
        inst: Inst,
        lane: usize,
        deed: impl FnOnce(&Self, &mut Fault) -> String,
    ) {
        if self.log.is_new(kind, inst, None) {
            let thread = self.thread(lane);
            let mut fault = self.fault(kind, inst, &[thread], String::new());
            fault.message = format!("{} {}", self.name(thread), deed(self, &mut fault));
            self.record(fault);
        }
    }

    /// Gives a diagram to each race and overrun of a traced thread.
    pub(super) fn draw_faults(&mut self) {
        for index in 0..self.log.faults.len() {
            if let Some(diagram) = self.draw_cells(&self.log.faults[index]) {
                self.log.faults[index].diagram = Some(diagram);
            }
        }
    }

    /// Reports a fault between two threads. `words` is given their names, and gives the message
    /// and the note for the other end.
    pub(super) fn report_pair(
        &mut self,
        kind: Kind,
        (inst, thread): (Inst, ThreadId),
        (other, other_thread): (Option<Inst>, ThreadId),
        words: impl FnOnce(&str, &str) -> (String, String),
    ) {
        if self.log.is_new(kind, inst, other) {
            let (message, note) = words(&self.name(thread), &self.name(other_thread));
            let related = other.map(|other| (self.kernel.insts[other].loc, note));
            self.record(Fault {
                other,
                related,
                ..self.fault(kind, inst, &[thread, other_thread], message)
            });
        }
    }

    pub(super) fn report_deadlock(&mut self, inst: Inst, lane: usize, deed: &str) {
        let kinds = self.options.enabled - self.kernel.insts[inst].waived;
        if kinds.contains(Kind::Deadlock) {
            self.report(Kind::Deadlock, inst, lane, |_| deed.to_owned());
        } else {
            self.error.get_or_insert(SimError::Stuck);
        }
    }

    /// Reports and halts the lanes in which `register` is undefined, and gives the rest.
    #[inline]
    pub(super) fn require_defined(&mut self, register: Reg, mask: Mask, used: Use) -> Mask {
        let tagged = self.block.registers.tagged(register) & mask;
        if tagged == 0 {
            return mask;
        }
        let tainted = filter(tagged, |lane| {
            let tag = self.block.registers.tag(register, lane);
            tag.is_tainted().then(|| self.report_use(tag, lane, used)).is_some()
        });
        if tainted != 0 && self.goes_on && self.may_guess(register, tainted) {
            return mask;
        }
        self.halt(tainted);
        mask & !tainted
    }

    /// Whether lanes can act on an undefined value. Garbage could keep them in a loop for ever.
    fn may_guess(&mut self, register: Reg, mask: Mask) -> bool {
        let is_garbage = |lane| self.block.registers.tag(register, lane).origin == Origin::GARBAGE;
        self.block.guesses += u32::from(filter(mask, is_garbage) != 0);
        self.block.guesses = self.block.guesses.min(MAX_GUESSES);
        self.block.guesses < MAX_GUESSES
    }

    /// Blames each source of an undefined value for its use.
    #[cold]
    pub(super) fn report_use(&mut self, tag: Tag, lane: usize, used: Use) {
        let at = |inst| (Some(inst), self.kernel.insts[inst].loc);
        let ((other, loc), sink) = match used {
            Use::Branch(loc) => ((None, loc), "decides a branch"),
            Use::Address(inst) => (at(inst), "is used in an address"),
            Use::Atomic(inst) => (at(inst), "is used in an atomic operation"),
            Use::Assertion(inst) => (at(inst), "decides an assertion"),
            Use::GlobalStore { inst, .. } => (at(inst), "is stored to global memory"),
            Use::TensorCopy(inst) => (at(inst), "is copied to a tensor"),
            Use::Sync(inst) => (at(inst), "chooses which threads synchronise"),
        };
        for index in 0..self.origins.sources(tag.origin).len() {
            let Source { inst, thread, from } = self.origins.sources(tag.origin)[index];
            let op = &self.kernel.insts[inst].op;
            if is_float_source(op, self.kernel.insts[inst].checks) {
                self.conclude_floats(inst, thread, |machine| match used {
                    Use::GlobalStore { address, bits, .. } => machine.stored(address, bits),
                    _ => format!("the result {sink}"),
                });
                continue;
            }
            let kind = if matches!(op, Op::Warp(_)) { Kind::WarpMask } else { Kind::Uninitialized };
            if !self.log.is_new(kind, inst, other) {
                continue;
            }
            let deed = match op {
                Op::Warp(_) => format!("takes a value from lane {from}, which is not taking part"),
                Op::Read(name) => format!("reads {name}, which nothing has written"),
                _ => format!(
                    "reads {}, which nothing has written",
                    describe::address(self.layout, from)
                ),
            };
            let message = format!("{} {deed}, and the value {sink}", self.name(thread));
            let related = (other != Some(inst)).then(|| (loc, format!("the value {sink} here")));
            self.record(Fault {
                other,
                related,
                ..self.fault(kind, inst, &[thread, self.thread(lane)], message)
            });
        }
    }

    #[cold]
    pub(super) fn report_races(&mut self, step: &Instruction, object: usize, touch: Touch) {
        let mut conflicts = std::mem::take(&mut self.conflicts);
        for alike in
            conflicts.chunk_by(|a, b| (a.earlier, a.same_value) == (b.earlier, b.same_value))
        {
            let (conflict, times) = (alike[0], alike.len() as u64);
            let kind = if conflict.same_value { Kind::SameValueRace } else { Kind::DataRace };
            let checks = step.checks & self.kernel.insts[conflict.earlier].checks;
            if checks.contains(kind)
                && self.log.count(kind, step.inst, Some(conflict.earlier), times) == times
            {
                self.record(self.race(kind, step.inst, object, touch, conflict));
            }
        }
        conflicts.clear();
        self.conflicts = conflicts;
    }

    fn race(
        &self,
        kind: Kind,
        inst: Inst,
        object: usize,
        touch: Touch,
        conflict: Conflict,
    ) -> Fault {
        let Conflict { thread, earlier_thread, earlier_touch, in_flight, .. } = conflict;
        let placed = &self.layout.objects[object];
        let offset = conflict.offset.wrapping_sub(placed.start) as i64;
        let element = describe::element(placed, offset);
        let verb = |touch: Touch| match (touch.is_atomic(), touch.writes) {
            (false, false) => "reads",
            (false, true) => "writes",
            (true, false) => "atomically reads",
            (true, true) => "atomically writes",
        };
        let (this, mut that) = (self.name(thread), self.name(earlier_thread));
        if in_flight {
            that = format!("an asynchronous copy of {that}");
        }
        let what = if conflict.same_value { "the same value to it" } else { "it" };
        let (own, other) = (verb(touch), verb(earlier_touch));
        let message =
            format!("{this} {own} {element} and {that} {other} {what}, with nothing to order them");
        let help = if in_flight {
            "wait for the copy's group, then pass a barrier, before this access"
        } else if touch.is_atomic() && earlier_touch.is_atomic() {
            "give both atomics a scope that covers both blocks"
        } else if thread.block != earlier_thread.block {
            "a barrier does not order blocks: give each block its own elements, or use atomics"
        } else if inst == conflict.earlier {
            "give each thread its own element, or use an atomic"
        } else {
            "put a barrier between the two accesses, or use atomics"
        };
        let related =
            (self.kernel.insts[conflict.earlier].loc, format!("{that} {other} {element} here"));
        let fault = self.fault(kind, inst, &[thread, earlier_thread], message).help(help);
        let cell = Some((object, offset));
        Fault { other: Some(conflict.earlier), related: Some(related), cell, ..fault }
    }
}

fn help(kind: Kind) -> Option<&'static str> {
    Some(match kind {
        Kind::OutOfBounds => "guard the access, or require a large enough buffer",
        Kind::Misaligned => {
            "use a narrower access, or require sizes and offsets that keep it aligned"
        }
        Kind::Uninitialized => "write it on every path before it is read",
        Kind::BarrierDivergence => "move the barrier to where every thread of the block reaches it",
        Kind::ExitBeforeBarrier => "guard the work instead of returning early",
        Kind::WarpMask => {
            "name exactly the lanes that take part: compute the mask before the branch"
        }
        Kind::IntOverflow | Kind::UnsignedWrap => {
            "compute in a wider type, or require smaller operands"
        }
        Kind::DivByZero => "test the divisor, or require that it is not zero",
        Kind::ShiftRange => "treat a count outside the width as a separate case",
        Kind::Conversion => "clamp the float first, or use a conversion that saturates",
        Kind::FpInvalid => "keep the operands in the operation's domain, or discard the result",
        Kind::FpOverflow => "rescale so that no step is this large, or require smaller inputs",
        Kind::FpDivByZero => "test the operand, or add a small constant to it",
        _ => return None,
    })
}
