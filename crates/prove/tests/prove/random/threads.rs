//! Random synchronisation, alone and in the idioms that need it. Any part of an idiom may be missing.

use warpvet_ir::BinaryOp::*;
use warpvet_ir::Sign::{Signed, Unsigned};
use warpvet_ir::*;

use super::control::Header;
use super::program::Writer;

const FULL_MASK: i64 = u32::MAX as i64;

impl Writer {
    /// Nearly always does it, and otherwise never or only under some condition.
    fn usually(&mut self, statement: impl FnOnce(&mut Self)) {
        match self.rng.u8(..12) {
            0 => {}
            1 => {
                let condition = self.condition(0);
                self.when(condition, statement);
            }
            _ => statement(self),
        }
    }

    pub fn barrier(&mut self) {
        let barrier = Op::Barrier { shared: !self.rarely(16), global: !self.rarely(8) };
        match self.rng.u8(..16) {
            0 => {
                let vote = self.condition(0);
                let count = self.b.value(barrier, &[vote], Type::I32);
                self.values.push(count);
                self.uniform.push(count);
            }
            1 if self.b.kernel.rules.exit_arrives => {
                let (id, all, warp) = (self.one_of(&[0, 1]), self.int(0), self.int(32));
                let threads = self.pick(&[all, warp, self.block_dim]);
                self.b.effect(Op::NamedBarrier { wait: true }, &[id, threads]);
            }
            _ => self.b.effect(barrier, &[]),
        }
    }

    fn mask(&mut self) -> Value {
        match self.rng.u8(..12) {
            0 => self.b.value(Op::ActiveMask, &[], Type::I32),
            1 => self.one_of(&[0xffff, 1, 0xf]),
            2 => self.values[self.values.len() - 1],
            _ => self.int(FULL_MASK),
        }
    }

    pub fn warp_operation(&mut self) {
        let mask = self.mask();
        if !self.rarely(4) {
            return self.collective(mask);
        }
        let vote = self.condition(0);
        let voters = self.b.value(Op::Warp(WarpOp::Ballot), &[mask, vote], Type::I32);
        let guard = if self.rarely(4) { self.condition(0) } else { vote };
        self.when(guard, |this| this.collective(voters));
        self.obtained(voters);
    }

    fn collective(&mut self, mask: Value) {
        let value = self.expression(1);
        let result = match self.rng.u8(..8) {
            0 => return self.b.effect(Op::Warp(WarpOp::Sync), &[mask]),
            1 => {
                let op =
                    self.pick(&[WarpOp::Match, WarpOp::Reduce(Add), WarpOp::Reduce(Max(Signed))]);
                self.b.value(Op::Warp(op), &[mask, value], Type::I32)
            }
            2 => {
                let lowest = self.b.value(Op::Unary(UnaryOp::TrailingZeros), &[mask], Type::I32);
                let lane = self.with(And, lowest, &[31]);
                self.b.value(Op::Warp(WarpOp::Shuffle), &[mask, value, lane], Type::I32)
            }
            _ => {
                use ShuffleMode as Mode;
                let mode = self.pick(&[Mode::Index, Mode::Up, Mode::Down, Mode::Xor]);
                let lane =
                    if self.rarely(4) { self.operand() } else { self.one_of(&[0, 1, 1, 2, 16]) };
                let (segments, clamp) =
                    (self.pick(&[0, 0, 0x1c00]), 31 * i64::from(mode != Mode::Up));
                let limits = self.int(segments | clamp);
                self.b.shuffle(mode, mask, value, lane, limits).0
            }
        };
        self.obtained(result);
    }

    fn synchronize(&mut self, by_warp: bool) {
        self.usually(|this| match by_warp {
            true => {
                let mask = this.mask();
                this.b.effect(Op::Warp(WarpOp::Sync), &[mask]);
            }
            false => this.barrier(),
        });
    }

    /// Each thread writes its own element and reads another's.
    pub fn exchange(&mut self) {
        let (array, by_warp, value) = (self.focus, self.rarely(4), self.expression(1));
        let own = if array.space == Space::Global { self.global } else { self.thread };
        let address = self.element(array.start, own, 4);
        self.usually(|this| this.set(address, value));
        self.synchronize(by_warp);
        let other = if self.rng.bool() { self.with(Xor, own, &[1]) } else { self.index(array) };
        let address = self.element(array.start, other, 4);
        let value = self.get(address, Type::I32);
        self.obtained(value);
        self.synchronize(by_warp);
    }

    pub fn async_wait(&mut self) {
        let pending = self.pick(&[0, 0, 1]);
        self.usually(|this| this.b.effect(Op::AsyncWait { pending }, &[]));
    }

    /// A loop that copies into one half of a tile while it reads the other.
    pub fn pipeline(&mut self) {
        let slot = |this: &mut Self, stage: Value, own: Value| {
            let half = this.b.binary_const(Rem(Unsigned), stage, 2);
            let start = this.b.binary(Mul, half, this.block_dim);
            this.b.binary(Add, start, own)
        };
        let (zero, one) = (self.int(0), self.int(1));
        self.usually(|this| this.start_copy(this.thread));
        self.repeat_with(Header::upward(zero, self.n, one), |this, stage| {
            let next = this.with(Add, stage, &[1, 1, 1, 1, 2]);
            let to = slot(this, next, this.thread);
            this.usually(|this| this.start_copy(to));
            let pending = this.pick(&[1, 1, 1, 0, 2]);
            this.usually(|this| this.b.effect(Op::AsyncWait { pending }, &[]));
            this.synchronize(false);
            let other = this.pick(&[this.thread, zero]);
            let from = slot(this, stage, other);
            let address = this.element(this.arrays[3].start, from, 4);
            let value = this.get(address, Type::I32);
            this.obtained(value);
            this.synchronize(false);
        });
        self.usually(|this| this.b.effect(Op::AsyncWait { pending: 0 }, &[]));
    }

    pub fn fence(&mut self) {
        let fence = Op::Fence(self.atomicity(Order::SeqCst));
        self.usually(|this| this.b.effect(fence, &[]));
    }

    fn on_flag(&mut self, op: AtomicOp, order: Order, operands: &[Value]) -> Value {
        let order = if self.rarely(4) { order } else { Order::Relaxed };
        let offset = self.pick(&[4004, 4004, 4004, 4004, 4004, 4008]);
        let (flag, atomic) =
            (self.b.offset(self.log, offset), Op::Atomic(op, self.atomicity(order)));
        self.b.value(atomic, &[&[flag], operands].concat(), Type::I32)
    }

    /// Spins until the operation on the flag gives `wanted`.
    fn spin(&mut self, op: AtomicOp, operands: &[Value], wanted: Value) {
        let (again, after) = (self.b.new_block(), self.b.new_block());
        self.b.jump(again);
        self.b.block = again;
        let seen = self.on_flag(op, Order::Acquire, operands);
        let is_done = self.b.compare(Comparison::Eq, seen, wanted);
        self.b.branch(is_done, after, again);
        self.b.block = after;
        self.fence();
    }

    /// Passes data from one thread to another under a lock, by a flag, or to the last ticket.
    pub fn hand_over(&mut self) {
        let (zero, one, value) = (self.int(0), self.int(1), self.operand());
        let (data, leader) = (self.focus.start, self.leader());
        let consume = |this: &mut Self| {
            let value = this.get(data, Type::I32);
            this.obtained(value);
            this.statement();
        };
        let release = |this: &mut Self, op, operand| {
            this.fence();
            this.on_flag(op, Order::AcqRel, &[operand])
        };
        if self.depth > 1 {
            return;
        }
        match self.rng.u8(..3) {
            0 => self.when(leader, |this| {
                this.usually(|this| this.spin(AtomicOp::CompareSwap, &[zero, one], zero));
                consume(this);
                this.set(data, value);
                release(this, AtomicOp::Swap, zero);
            }),
            1 => {
                let is_first = self.b.compare(Comparison::Eq, self.global, zero);
                self.when(is_first, |this| {
                    this.set(data, value);
                    release(this, AtomicOp::Swap, one);
                });
                self.when(leader, |this| {
                    this.usually(|this| this.spin(AtomicOp::Add, &[zero], one));
                    consume(this);
                });
            }
            _ => self.when(leader, |this| {
                let [block, blocks] =
                    [Quantity::BlockIdx, Quantity::GridDim].map(|which| this.b.launch(which, 0));
                let own = this.element(data, block, 4);
                this.set(own, value);
                let (ticket, last) =
                    (release(this, AtomicOp::Add, one), this.with(Sub, blocks, &[1, 1, 1, 2]));
                let is_last = this.b.compare(Comparison::Eq, ticket, last);
                this.when(is_last, |this| {
                    this.fence();
                    consume(this);
                });
            }),
        }
    }
}
