//! Random branches and loops.

use warpvet_ir::BinaryOp::*;
use warpvet_ir::Comparison::{Le, Lt, Ne};
use warpvet_ir::Sign::Signed;
use warpvet_ir::*;

use super::program::Writer;

const MAX_DEPTH: u32 = 3;

/// `for (i = start; i test end; i = i op step)`, with the test's sides swapped if it counts down.
#[derive(Clone, Copy)]
pub struct Header {
    start: Value,
    test: Comparison,
    end: Value,
    op: BinaryOp,
    step: Value,
}

impl Header {
    pub fn upward(start: Value, end: Value, step: Value) -> Self {
        Header { start, test: Lt(Signed), end, op: Add, step }
    }
}

impl Writer {
    fn scoped(&mut self, body: impl FnOnce(&mut Self)) {
        let lengths = (self.values.len(), self.uniform.len(), self.floats.len());
        self.depth += 1;
        body(self);
        self.depth -= 1;
        self.values.truncate(lengths.0);
        self.uniform.truncate(lengths.1);
        self.floats.truncate(lengths.2);
    }

    fn statements(&mut self) {
        (0..self.rng.u8(1..4)).for_each(|_| self.statement());
    }

    fn either(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self),
        otherwise: impl FnOnce(&mut Self),
    ) {
        let [first, second, after] = [(); 3].map(|()| self.b.new_block());
        self.b.branch(condition, first, second);
        self.b.block = first;
        self.scoped(then);
        self.b.jump(after);
        self.b.block = second;
        self.scoped(otherwise);
        self.b.jump(after);
        self.b.block = after;
    }

    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        self.either(condition, then, |_| {});
    }

    pub fn choice(&mut self) {
        if self.depth < MAX_DEPTH {
            let (condition, has_else) = (self.condition(1), self.rarely(3));
            self.either(condition, Writer::statements, |this| {
                if has_else {
                    this.statements();
                }
            });
        }
    }

    /// `continue`, `break` out of any of the loops, or `return`.
    pub fn leave(&mut self) {
        let (condition, exit, after) = (self.condition(1), self.b.new_block(), self.b.new_block());
        self.b.kernel.blocks[exit].terminator = Terminator::Exit;
        let mut targets = self.loops.concat();
        targets.extend(self.loops.last().into_iter().flatten().chain([&exit]));
        let target = self.pick(&targets);
        let parting = self.b.new_block();
        self.b.branch(condition, parting, after);
        self.b.block = parting;
        if self.depth < MAX_DEPTH && self.rng.bool() {
            self.scoped(Writer::statement);
        }
        self.b.jump(target);
        self.b.block = after;
    }

    fn header(&mut self) -> Header {
        let (sign, zero, one) = (self.sign(), self.int(0), self.int(1));
        let (few, any) = (self.one_of(&[1, 2, 3, 4, 8, 70]), self.expression(1));
        let end = self.pick(&[self.n, self.n, self.m, self.block_dim, few, few, any]);
        let (other, step) = (self.operand(), self.one_of(&[1, 1, 1, 2, 3, 32]));
        let (start, test) =
            (self.pick(&[zero, zero, one, other]), self.pick(&[Lt(sign), Lt(sign), Le(sign)]));
        match self.rng.u8(..12) {
            0 => Header::upward(self.thread, end, self.block_dim),
            1 => Header::upward(self.global, end, self.total),
            2 => Header { start: end, test, end: start, op: Sub, step },
            3 => Header { start: one, test, end, op: Shl, step: one },
            4 => Header { start: end, test: Lt(sign), end: zero, op: Shr(sign), step: one },
            5 => Header { start, test: Ne, end, op: Add, step },
            6 => Header { start, test, end, op: self.pick(&[Add, Mul]), step: other },
            _ => Header { start, test, end, op: Add, step },
        }
    }

    pub fn repeat(&mut self) {
        if self.loops.len() < 2 && self.depth < MAX_DEPTH {
            let header = self.header();
            self.repeat_with(header, |this, _| this.statements());
        }
    }

    pub fn repeat_with(&mut self, header: Header, body: impl FnOnce(&mut Self, Value)) {
        let ty =
            if self.rarely(8) { self.pick(&[Type::I8, Type::I16, Type::I64]) } else { Type::I32 };
        let sign = if ty == Type::I32 { Signed } else { self.sign() };
        let [start, step] = [header.start, header.step].map(|value| self.b.resize(value, ty, sign));
        let counter = self.b.variable("i", ty.bytes(), ty.bytes(), Scalar { ty, sign }.into());
        self.set(counter, start);
        let [top, inside, next, after] = [(); 4].map(|()| self.b.new_block());
        let current = |this: &mut Self| {
            let value = this.get(counter, ty);
            this.b.resize(value, Type::I32, sign)
        };
        let is_tested_first = !self.rarely(8);
        self.b.jump(if is_tested_first { top } else { inside });
        self.b.block = top;
        if self.rarely(12) {
            self.clause(ClauseRole::Invariant);
        }
        let mut sides = [current(self), header.end];
        sides.rotate_left(matches!(header.op, Sub | Shr(_)).into());
        let goes_on = self.b.compare(header.test, sides[0], sides[1]);
        self.b.branch(goes_on, inside, after);
        self.b.block = inside;
        self.loops.push([next, after]);
        self.scoped(|this| {
            let index = current(this);
            this.values.push(index);
            this.uniform.push(index);
            body(this, index);
        });
        self.loops.pop();
        self.b.jump(next);
        self.b.block = next;
        let (old, varies) = (self.get(counter, ty), self.rarely(12));
        let step = if varies { self.variable() } else { step };
        let step = self.b.resize(step, ty, sign);
        let new = self.apply(header.op, old, step);
        self.set(counter, new);
        self.b.jump(top);
        self.b.block = after;
        if self.rarely(3) {
            let last = current(self);
            self.values.push(last);
        }
    }
}
