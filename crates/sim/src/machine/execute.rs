//! Sends each instruction to the code for it, and runs the assertions.

use warpvet_ir::spec::ClauseId;
use warpvet_ir::{ClauseRole, Kind, MbarrierOp, Op, Queue, Sign, Type, printf};

use super::Machine;
use super::port::store_of;
use super::report::Use;
use crate::lanes::{Mask, filter, first, lanes};
use crate::program::{Instruction, Pc, is_time};
use crate::spec::{self, Operand, Scope};
use crate::taint::{Origin, Source, Tag};
use crate::{SimError, describe};

impl Machine<'_> {
    /// Runs an instruction, and gives the lanes that need not wait before the next.
    #[inline(never)]
    pub(super) fn execute(&mut self, step: &Instruction, pc: Pc, mask: Mask) -> Mask {
        match &step.op {
            Op::Launch(_) => {}
            Op::Unary(op) => self.unary(step, *op, mask),
            Op::Binary(op) => self.binary(step, *op, mask),
            Op::Compare(test) => self.compare(step, *test, mask),
            Op::Select => self.select(step, mask),
            Op::Cast(op) => self.cast(step, *op, mask),
            Op::Float(op, mode) => self.float(step, *op, *mode, mask),
            Op::FloatCompare(relations) => self.float_compare(step, *relations, mask),
            Op::Math(function) => self.math(step, *function, mask),
            Op::Offset => self.offset(step, mask),
            Op::InSpace(space) => self.in_space(step, *space, mask),
            Op::MapShared => self.map_shared(step, mask),

            Op::Load(access) => self.load(step, *access, mask),
            Op::Store(access) => self.store(step, *access, mask),
            Op::Atomic(op, atomicity) => self.atomic(step, *op, *atomicity, mask),
            Op::Copy { to_align, from_align } => self.copy(step, [*to_align, *from_align], mask),
            Op::Fill { align } => self.fill(step, *align, mask),
            Op::AsyncCopy { bytes } => self.start_copy(step, pc, Queue::Plain, Some(*bytes), mask),
            Op::AsyncCommit => self.commit_copies(Queue::Plain, mask),
            Op::AsyncWait { pending } => {
                self.await_copies(step, Queue::Plain, *pending, false, mask)
            }
            Op::Background(op) => self.background(step, pc, *op, mask),
            Op::Forget(object) => self.forget(*object, mask),

            Op::Unset => {
                let unset = Tag::undefined(step.ty.mask(), Origin::UNREAD);
                lanes(mask).for_each(|lane| self.block.registers.set(step.result, lane, 0, unset));
            }
            Op::Read(_) => self.read_variable(step, mask),
            Op::Opaque(name) if self.goes_on && printf::is_printf(name) => {
                self.print(step, **name == *printf::PACKED, mask)
            }
            Op::Arbitrary(name) | Op::Opaque(name) if self.goes_on && is_unmodelled(&step.op) => {
                self.give_up(step, name, mask)
            }
            Op::Arbitrary(name) => self.arbitrary(step, name, mask),
            Op::Opaque(_) => self.opaque(step, mask),
            Op::Unknown(what) => self.give_up(step, what, mask),
            Op::BoxBytes => self.give_up(step, "a tensor copy of unknown size", mask),
            Op::Host(_) => self.give_up(step, "a call of the host's", mask),

            Op::Barrier { .. } => return self.arrive(step, pc, mask),
            Op::NamedBarrier { wait } => return self.arrive_by_name(step, pc, *wait, mask),
            Op::GridBarrier => return self.arrive_in_grid(step, pc, mask),
            Op::ClusterArrive { .. } => self.arrive_in_cluster(step, mask),
            Op::ClusterWait => return self.wait_for_cluster(pc, mask),
            Op::Mbarrier(MbarrierOp::Advance) => self.end_phase(step, mask),
            Op::Mbarrier(_) => {}
            Op::Fence(atomicity) => self.fence(step, *atomicity, mask),
            Op::Warp(_) => return self.join_collective(step, pc, mask),
            Op::ActiveMask => {
                let out = self.block.registers.result(step.result, mask);
                lanes(mask).for_each(|lane| out[lane] = mask.into());
            }

            Op::Assert(text) => {
                let failed = self.lanes_with_false(step, mask);
                let kind = self.kernel.insts[step.inst].asserted_kind();
                self.fail_assertion(step, kind, text, failed);
                if kind == Kind::Assertion {
                    self.aborted_by = self.aborted_by.or((failed != 0).then_some(step.inst));
                    self.halt(failed);
                }
            }
            Op::Assume => {
                let failed = self.lanes_with_false(step, mask);
                if failed != 0 {
                    self.exclude(step, first(failed));
                }
            }
            Op::Subscript { array, count } => self.subscript(step, array, *count, mask),
            Op::Clause(role, clause) => self.clause(step, *role, *clause, mask),
        }
        mask
    }

    pub(super) fn give_up(&mut self, step: &Instruction, what: &str, mask: Mask) {
        self.error.get_or_insert(SimError::Unknown { inst: step.inst, what: what.to_owned() });
        self.halt(mask);
    }

    fn read_variable(&mut self, step: &Instruction, mask: Mask) {
        let saved = self.block.registers.save(step.args[0], mask);
        self.block.registers.restore(step.result, mask, &saved);
        for lane in lanes(mask & self.block.registers.tagged(step.result)) {
            let tag = self.block.registers.tag(step.result, lane);
            if tag.undefined != 0 && tag.origin == Origin::UNREAD {
                let source = Source { inst: step.inst, thread: self.thread(lane), from: 0 };
                let read = match step.checks.contains(Kind::Uninitialized) {
                    true => Tag::undefined(tag.undefined, self.origins.single(source)),
                    false => Tag::default(),
                };
                self.block.registers.set_tag(step.result, lane, read);
            }
        }
    }

    /// Gives zeros, which keep an index in range and a float finite, except that time passes.
    fn arbitrary(&mut self, step: &Instruction, name: &str, mask: Mask) {
        const TICKS_PER_STEP: u64 = 1000;
        let is_time = is_time(name);
        self.version += u64::from(is_time);
        let (data, plan) = (&self.kernel.insts[step.inst], &self.program.registers);
        for lane in lanes(mask) {
            for &result in &data.results {
                let ty = self.kernel.ty(result);
                let bits = if is_time && ty.is_int() {
                    self.steps.wrapping_mul(TICKS_PER_STEP)
                } else {
                    0
                };
                let registers = &mut self.block.registers;
                let args = data.args.iter().map(|&arg| registers.tag(plan.of(arg), lane));
                let tag = self.origins.blend(ty.mask(), args);
                registers.set(plan.of(result), lane, bits & ty.mask(), tag);
            }
        }
    }

    /// Gives garbage, unless an operand that nothing wrote is to blame.
    fn opaque(&mut self, step: &Instruction, mask: Mask) {
        let (data, plan) = (&self.kernel.insts[step.inst], &self.program.registers);
        for lane in lanes(mask) {
            let registers = &mut self.block.registers;
            let args = data.args.iter().map(|&arg| registers.tag(plan.of(arg), lane));
            let unset = self.origins.blend(1, args.filter(|tag| tag.origin != Origin::GARBAGE));
            let origin = if unset.is_tainted() { unset.origin } else { Origin::GARBAGE };
            for &result in &data.results {
                registers.set(
                    plan.of(result),
                    lane,
                    0,
                    Tag::undefined(self.kernel.ty(result).mask(), origin),
                );
            }
        }
    }

    fn lanes_with_false(&mut self, step: &Instruction, mask: Mask) -> Mask {
        let mask = self.require_defined(step.args[0], mask, Use::Assertion(step.inst));
        let values = self.block.registers.lanes(step.args[0]);
        filter(mask, |lane| values[lane] == 0)
    }

    fn fail_assertion(&mut self, step: &Instruction, kind: Kind, text: &str, failed: Mask) {
        if failed != 0 && step.checks.contains(kind) {
            self.report(kind, step.inst, first(failed), |_| match kind {
                Kind::AddressSpace => text.to_owned(),
                Kind::Postcondition => format!("fails the invariant: {text}"),
                _ => format!("fails the assertion: {text}"),
            });
        }
        self.halt_faulty(failed);
    }

    /// A program's launch cannot be ruled out, so there a false assumption is a fault.
    fn exclude(&mut self, step: &Instruction, lane: usize) {
        if self.goes_on {
            if self.options.enabled.contains(Kind::Precondition) {
                self.report(Kind::Precondition, step.inst, lane, |_| {
                    "breaks this assumption".into()
                });
            }
            return;
        }
        self.excluded_by.get_or_insert(step.inst);
        self.is_stopped = true;
    }

    fn subscript(&mut self, step: &Instruction, array: &str, count: u64, mask: Mask) {
        if !step.checks.contains(Kind::OutOfBounds) {
            return;
        }
        let mask = self.require_defined(step.args[0], mask, Use::Address(step.inst));
        let indices = self.block.registers.lanes(step.args[0]);
        let failed = filter(mask, |lane| indices[lane] >= count);
        if failed != 0 {
            let index = Type::I64.interpret(indices[first(failed)], Sign::Signed);
            let shown = |register| {
                Type::I32
                    .interpret(self.block.registers.lanes(register)[first(failed)], Sign::Signed)
            };
            let message = match step.args {
                [_, coordinate, size] if self.kernel.insts[step.inst].args.len() == 3 => {
                    format!("uses coordinate {}, but {array} is {}", shown(coordinate), shown(size))
                }
                _ => format!(
                    "uses {array}[{index}], but {array} has {}",
                    describe::count(count, "element")
                ),
            };
            self.report(Kind::OutOfBounds, step.inst, first(failed), |_| message);
            self.halt_faulty(failed);
        }
    }

    fn clause(&mut self, step: &Instruction, role: ClauseRole, clause: ClauseId, mask: Mask) {
        if role == ClauseRole::Ensures || role != ClauseRole::Assume && step.checks.is_empty() {
            return;
        }
        let (kernel, plan) = (self.kernel, &self.program.registers);
        let (clause, args) = (&kernel.clauses[clause], &kernel.insts[step.inst].args);
        for lane in lanes(mask) {
            let registers = &self.block.registers;
            let operands = args.iter().map(|&arg| {
                let (bits, tag) =
                    (registers.lanes(plan.of(arg))[lane], registers.tag(plan.of(arg), lane));
                (tag.undefined == 0).then(|| Operand::new(kernel.ty(arg), bits, tag.window))
            });
            let operands: Vec<_> = operands.collect();
            let (id, is_misled) = (self.thread(lane), self.warp().misled >> lane & 1 == 1);
            let thread = self.public_thread(id);
            let mut present = |object: usize, offset: u64, width: u64| {
                let placed = &self.layout.objects[object];
                let store = store_of(&mut self.globals, &mut self.block.stores, placed.home);
                let start = super::port::own_copy(placed, id) + offset;
                let is_defined = (start..start + width).all(|at| store.mark(at).undefined == 0);
                (is_defined && !is_misled).then(|| store.read(start, width).0)
            };
            let scope = Scope {
                layout: self.layout,
                operands: &operands,
                thread,
                present: Some(&mut present),
                deadline: self.options.deadline,
            };
            let (verdict, work) = spec::evaluate(&clause.condition, scope);
            self.steps += work;
            match (verdict, role) {
                (Some(true), _) => {}
                (Some(false), ClauseRole::Assume) => self.exclude(step, lane),
                (Some(false), ClauseRole::Assert) => {
                    self.fail_assertion(step, Kind::Assertion, &clause.text, 1 << lane)
                }
                (Some(false), ClauseRole::Invariant | ClauseRole::Ensures) => {
                    self.fail_assertion(step, Kind::Postcondition, &clause.text, 1 << lane)
                }
                (None, _) if self.goes_on => {}
                (None, ClauseRole::Assume) if !self.log.has_faults() => {
                    self.abandon(SimError::Undecided { clause: clause.text.clone() });
                }
                (None, ClauseRole::Assume) => self.halt(1 << lane),
                (None, _) => {}
            }
            self.check_limits();
            if self.is_stopped {
                return;
            }
        }
    }
}

/// Whether a program would compute a wrong result from the values that the simulator makes up.
fn is_unmodelled(op: &Op) -> bool {
    match op {
        Op::Arbitrary(name) => {
            let fetches = ["`tex", "`tld4", "`txq", "`suld", "`suq", "an image"];
            fetches.iter().any(|start| name.starts_with(start))
        }
        _ => true,
    }
}
