//! `mbarrier`, as atomics on the object's eight bytes.
//!
//! From the low bits up they hold the transaction count plus [`TX_BIAS`], the pending arrivals,
//! the expected arrivals and the phase's parity. Every update is one atomic addition, and whoever
//! brings both counts to zero starts the next phase with a second one. Nothing can come between
//! the two, because PTX lets no thread arrive again before a wait has seen the new phase.

use warpvet_ir::BinaryOp::{Add, And, Mul, Shl, Sub};
use warpvet_ir::{
    Access, AtomicOp, Atomicity, BackgroundOp, Comparison, MbarrierOp, Op, Order, Queue, Scope,
    Sign, Type, Value,
};

use super::{Form, Lifted, Lifter, Refusal, require};
use crate::syntax::Operand;

const COUNT_BITS: u32 = 20;
const PENDING: u32 = 22;
const EXPECTED: u32 = PENDING + COUNT_BITS;
const PHASE: u32 = 63;
const TX_BIAS: u64 = 1 << (PENDING - 1);

const ACTIONS: [&str; 8] =
    ["init", "inval", "arrive", "arrive_drop", "expect_tx", "complete_tx", "test_wait", "try_wait"];

fn atomicity(order: Order) -> Atomicity {
    Atomicity { scope: Scope::Cluster, order }
}

impl Lifter<'_, '_> {
    pub(super) fn mbarrier(&mut self, form: &mut Form) -> Lifted {
        require(form.flag("b64"))?;
        if form.flag("pending_count") {
            let [destination, state] = form.exactly()?;
            let state = self.read(state, Type::I64)?;
            let pending = self.fixed_field(state, PENDING, COUNT_BITS, Sign::Unsigned);
            let pending = self.ir.resize(pending, Type::I32, Sign::Unsigned);
            return self.write(destination, pending);
        }
        let (action, space, order) = (form.word(&ACTIONS)?, form.space(), form.order());
        form.scope();
        let has_result = action.starts_with("arrive") || action.ends_with("wait");
        let (results, operands) =
            form.operands.split_at_checked(has_result.into()).ok_or(Refusal::Unsupported)?;
        let (address, operands) = operands.split_first().ok_or(Refusal::Unsupported)?;
        let barrier = self.pointer(address, space)?;
        match (action, operands) {
            ("init", [count]) => {
                let count = self.read_count(count)?;
                let counts = self.ir.binary_const(Mul, count, 1 << PENDING | 1 << EXPECTED);
                let state = self.ir.binary_const(Add, counts, TX_BIAS);
                self.ir.effect(Op::Store(Access::plain(8)), &[barrier, state]);
                let count = self.ir.resize(count, Type::I32, Sign::Unsigned);
                self.note(MbarrierOp::Init, &[barrier, count]);
            }
            ("inval", []) => {
                let unset = self.ir.value(Op::Unset, &[], Type::I64);
                let unset =
                    self.ir.value(Op::Read("an invalidated mbarrier".into()), &[unset], Type::I64);
                self.ir.effect(Op::Store(Access::plain(8)), &[barrier, unset]);
            }
            ("expect_tx", [bytes]) => {
                let counts = [self.ir.constant(Type::I64, 0), self.read_count(bytes)?];
                self.arrive(barrier, counts, false, Order::Relaxed);
            }
            ("complete_tx", [bytes]) => {
                let bytes = self.read_count(bytes)?;
                let change = self.subtract_from(0, bytes);
                self.update_mbarrier(barrier, change, Order::Relaxed);
                self.note(MbarrierOp::Other, &[barrier]);
            }
            ("arrive" | "arrive_drop", [] | [_]) => {
                let counts = self.arrival_counts(form, operands.first())?;
                let order = order.unwrap_or(Order::Release);
                let state = self.arrive(barrier, counts, action == "arrive_drop", order);
                self.write(&results[0], state)?;
            }
            ("test_wait" | "try_wait", [phase] | [phase, _]) => {
                let acquires = order != Some(Order::Relaxed);
                let done = self.test_phase(barrier, phase, form.flag("parity"), acquires)?;
                self.write(&results[0], done)?;
            }
            _ => return Err(Refusal::Unsupported),
        }
        Ok(())
    }

    fn read_count(&mut self, operand: &Operand) -> Lifted<Value> {
        let count = self.read(operand, Type::I32)?;
        let fits = self.compare_const(Comparison::Lt(Sign::Unsigned), count, 1 << COUNT_BITS);
        self.ir.effect(Op::Assert("an mbarrier's count is below 2^20".into()), &[fits]);
        Ok(self.ir.resize(count, Type::I64, Sign::Unsigned))
    }

    fn note(&mut self, op: MbarrierOp, args: &[Value]) {
        self.ir.effect(Op::Mbarrier(op), args);
    }

    /// How often an instruction arrives, and how many bytes it expects.
    fn arrival_counts(&mut self, form: &mut Form, operand: Option<&Operand>) -> Lifted<[Value; 2]> {
        form.flag("noComplete");
        let [zero, one] = [0, 1].map(|bits| self.ir.constant(Type::I64, bits));
        Ok(match operand.map(|operand| self.read_count(operand)).transpose()? {
            Some(bytes) if form.flag("expect_tx") => [one, bytes],
            count => [count.unwrap_or(one), zero],
        })
    }

    fn arrive(&mut self, barrier: Value, counts: [Value; 2], drops: bool, order: Order) -> Value {
        let unit = 1 << PENDING | u64::from(drops) << EXPECTED;
        let arrivals = self.ir.binary_const(Mul, counts[0], unit);
        let change = self.ir.binary(Sub, counts[1], arrivals);
        let state = self.update_mbarrier(barrier, change, order);
        if drops {
            self.note(MbarrierOp::Other, &[barrier]);
        } else {
            let [count, bytes] = counts.map(|each| self.ir.resize(each, Type::I32, Sign::Unsigned));
            let op = MbarrierOp::Arrive { releases: order.releases() };
            self.note(op, &[barrier, count, bytes, state]);
        }
        state
    }

    /// Adds `change`, completes the phase if that is due, and gives the earlier state.
    fn update_mbarrier(&mut self, barrier: Value, change: Value, order: Order) -> Value {
        let add = |order| Op::Atomic(AtomicOp::Add, atomicity(order));
        let old = self.ir.value(add(order), &[barrier, change], Type::I64);
        let new = self.ir.binary(Add, old, change);
        let counts = self.fixed_field(new, 0, EXPECTED, Sign::Unsigned);
        let complete = self.compare_const(Comparison::Eq, counts, TX_BIAS);
        self.only_if(complete, |this| {
            let expected = this.fixed_field(new, EXPECTED, COUNT_BITS, Sign::Unsigned);
            let pending = this.ir.binary_const(Shl, expected, PENDING.into());
            let restart = this.ir.binary_const(Add, pending, 1 << PHASE);
            this.ir.value(add(Order::Relaxed), &[barrier, restart], Type::I64);
            this.note(MbarrierOp::Advance, &[barrier]);
        });
        old
    }

    fn test_phase(
        &mut self,
        barrier: Value,
        phase: &Operand,
        is_parity: bool,
        acquires: bool,
    ) -> Lifted<Value> {
        let phase = self.read(phase, if is_parity { Type::I32 } else { Type::I64 })?;
        let parity =
            if is_parity { self.ir.binary_const(And, phase, 1) } else { self.parity(phase) };
        let current = self.current_parity(barrier, Order::Relaxed);
        let done = self.ir.compare(Comparison::Ne, current, parity);
        // A wait that fails orders nothing.
        self.only_if(done, |this| {
            if acquires {
                this.current_parity(barrier, Order::Acquire);
            }
            this.background(BackgroundOp::Complete, &[barrier, parity]);
            this.note(MbarrierOp::Pass { acquires }, &[barrier, phase]);
        });
        Ok(done)
    }

    fn parity(&mut self, state: Value) -> Value {
        let parity = self.fixed_field(state, PHASE, 1, Sign::Unsigned);
        self.ir.resize(parity, Type::I32, Sign::Unsigned)
    }

    fn current_parity(&mut self, barrier: Value, order: Order) -> Value {
        let load = Op::Load(Access { atomic: Some(atomicity(order)), ..Access::plain(8) });
        let state = self.ir.value(load, &[barrier], Type::I64);
        self.parity(state)
    }

    /// Makes the thread's accesses in `queue` complete with the current phase, and adds `change`
    /// on their behalf.
    pub(super) fn signal_when_complete(&mut self, queue: Queue, barrier: Value, change: Value) {
        let parity = self.current_parity(barrier, Order::Relaxed);
        self.background(BackgroundOp::Attach(queue), &[barrier, parity]);
        self.update_mbarrier(barrier, change, Order::Release);
    }

    /// `cp.async.mbarrier.arrive`.
    pub(super) fn arrive_after_copies(&mut self, form: &mut Form) -> Lifted {
        require(form.flag("arrive") && form.flag("b64"))?;
        let [barrier] = form.exactly()?;
        let barrier = self.pointer(barrier, form.space())?;
        let arrivals = u64::from(form.flag("noinc"));
        let change = self.ir.constant(Type::I64, (arrivals << PENDING).wrapping_neg());
        self.signal_when_complete(Queue::Plain, barrier, change);
        Ok(())
    }
}
