//! Random memory accesses, at the indexes that kernels use and just beside them.

use warpvet_ir::BinaryOp::*;
use warpvet_ir::Sign::{Signed, Unsigned};
use warpvet_ir::*;

use super::control::Header;
use super::program::{Array, INT, SHARED_LENGTH, Writer};

impl Writer {
    pub fn element(&mut self, start: Value, index: Value, bytes: u64) -> Value {
        let wide = self.b.resize(index, Type::I64, Signed);
        let offset = self.b.binary_const(Mul, wide, bytes);
        self.b.value(Op::Offset, &[start, offset], Type::Ptr)
    }

    fn array(&mut self, writes: bool) -> Array {
        if !self.rarely(3) {
            return self.focus;
        }
        let at =
            if writes { self.pick(&[0, 1, 3, 5]) } else { self.pick(&[0, 1, 2, 2, 2, 3, 5, 6]) };
        self.arrays[at]
    }

    /// An index that differs between threads more often than not.
    pub fn index(&mut self, array: Array) -> Value {
        let is_global = array.space == Space::Global && !self.rarely(6);
        let (own, count) =
            if is_global { (self.global, self.total) } else { (self.thread, self.block_dim) };
        let (latest, other) = (self.values[self.values.len() - 1], self.operand());
        match self.rng.u8(..20) {
            0 => self.with(Add, own, &[1, -1, 32]),
            1 => self.with(Xor, own, &[1, 3, 32]),
            2 => {
                let last = self.with(Sub, count, &[1, 1, 0]);
                self.apply(Sub, last, own)
            }
            3 => {
                let next = self.with(Add, own, &[1]);
                self.apply(Rem(Unsigned), next, count)
            }
            4 => {
                let even = self.with(Mul, own, &[2]);
                self.with(Add, even, &[0, 1, 2])
            }
            5 => self.with(Div(Unsigned), own, &[2, 32]),
            6 => {
                let row = self.apply(Mul, latest, count);
                self.apply(Add, row, own)
            }
            7 => {
                let width = self.pick(&[self.n, self.m]);
                let row = self.apply(Mul, own, width);
                self.apply(Add, row, latest)
            }
            8 => self.apply(Add, own, other),
            9 => {
                let entry = self.element(self.arrays[2].start, own, 4);
                self.get(entry, Type::I32)
            }
            10 => self.expression(2),
            11 => self.one_of(&[0, 0, 1, 3]),
            12 | 13 => latest,
            _ if array.space == Space::Private => self.with(And, other, &[1, 3]),
            _ => own,
        }
    }

    /// Runs `access` on an element's address, perhaps behind a guard, which is perhaps right.
    fn at_element(&mut self, array: Array, bytes: u64, access: impl FnOnce(&mut Self, Value)) {
        let mut index = self.index(array);
        if self.rarely(8) {
            index = self.apply(Rem(Unsigned), index, array.length);
        }
        let start = if self.rarely(6) { self.get(self.pointer, Type::Ptr) } else { array.start };
        let stride = if self.rarely(3) { 4 } else { bytes };
        let address = self.element(start, index, stride);
        let (less, at_most) = (Comparison::Lt(Unsigned), Comparison::Le(Unsigned));
        let test = self.pick(&[less, less, less, less, less, at_most, Comparison::Lt(Signed)]);
        let guard = match self.rng.u8(..10) {
            0 | 1 => return access(self, address),
            2 => self.leader(),
            3 => {
                let null = self.b.constant(Type::Ptr, 0);
                let (exists, inside) = (
                    self.b.compare(Comparison::Ne, start, null),
                    self.b.compare(test, index, array.length),
                );
                self.b.binary(And, exists, inside)
            }
            _ => self.b.compare(test, index, array.length),
        };
        self.when(guard, |this| access(this, address));
    }

    /// A condition that holds for one thread of the block, or nearly so.
    pub fn leader(&mut self) -> Value {
        let (lane, which) = (self.with(And, self.thread, &[31]), self.one_of(&[0, 0, 0, 1]));
        let number = self.pick(&[self.thread, self.thread, self.thread, self.global, lane]);
        self.b.compare(Comparison::Eq, number, which)
    }

    fn width(&mut self) -> Type {
        if self.rarely(6) { self.pick(&[Type::I8, Type::I16, Type::I64]) } else { Type::I32 }
    }

    fn access(&mut self, ty: Type) -> Access {
        Access { volatile: self.rarely(16), ..Access::plain(ty.bytes()) }
    }

    /// Brings into scope what `read` gives, or a constant where it does not run.
    fn read_element(
        &mut self,
        array: Array,
        bytes: u64,
        read: impl FnOnce(&mut Self, Value) -> Value,
    ) {
        let (result, zero) = (self.b.variable("loaded", 4, 4, INT.into()), self.int(0));
        self.set(result, zero);
        self.at_element(array, bytes, |this, address| {
            let (value, sign) = (read(this, address), this.sign());
            let value = this.b.resize(value, Type::I32, sign);
            this.set(result, value);
        });
        let value = self.get(result, Type::I32);
        self.obtained(value);
    }

    /// Brings a value into scope, and often uses it as an unwritten one must not be.
    pub fn obtained(&mut self, value: Value) {
        self.values.push(value);
        match self.rng.u8(..6) {
            0 => self.uniform.push(value),
            1 => self.set(self.variables[0], value),
            2 | 3 => {
                let seven = self.int(7);
                let test = self.b.compare(Comparison::Eq, value, seven);

                self.when(test, |this| {
                    let counter = this.b.offset(this.log, 4000);
                    let relaxed = Atomicity { scope: Scope::Device, order: Order::Relaxed };
                    this.b.value(Op::Atomic(AtomicOp::Add, relaxed), &[counter, seven], Type::I32);
                });
            }
            _ => {}
        }
    }

    pub fn load(&mut self) {
        let (array, ty) = (self.array(false), self.width());
        let load = Op::Load(self.access(ty));
        self.read_element(array, ty.bytes(), |this, address| this.b.value(load, &[address], ty));
    }

    pub fn store(&mut self) {
        let (array, ty, value) = (self.array(true), self.width(), self.expression(1));
        let (value, store) = (self.b.resize(value, ty, Signed), Op::Store(self.access(ty)));
        self.at_element(array, ty.bytes(), |this, address| this.b.effect(store, &[address, value]));
    }

    pub fn atomicity(&mut self, order: Order) -> Atomicity {
        let scope = self.pick(&[Scope::Device, Scope::Device, Scope::Device, Scope::Block]);
        Atomicity { scope, order }
    }

    pub fn atomic(&mut self) {
        let (array, operand) = (self.array(true), self.one_of(&[1, 1, 2, -1, 7]));
        let op = self.pick(&[
            AtomicOp::Add,
            AtomicOp::Add,
            AtomicOp::Max(Signed),
            AtomicOp::Swap,
            AtomicOp::WrappingInc,
        ]);
        let atomic = Op::Atomic(op, self.atomicity(Order::Relaxed));
        self.read_element(array, 4, |this, address| {
            this.b.value(atomic, &[address, operand], Type::I32)
        });
    }

    pub fn copy(&mut self) {
        let (to, from, count) = (self.array(true), self.array(false), self.operand());
        let bytes = if self.rarely(3) {
            self.with(And, count, &[4, 7])
        } else {
            self.one_of(&[2, 4, 4, 8])
        };
        let bytes = self.b.resize(bytes, Type::I64, Unsigned);
        self.at_element(to, 4, |this, to| {
            if this.rarely(3) {
                let byte = this.b.constant(Type::I8, 1);
                return this.b.effect(Op::Fill { align: 4 }, &[to, byte, bytes]);
            }
            let copy = Op::Copy { to_align: 4, from_align: this.pick(&[4, 4, 8]) };
            this.at_element(from, 4, |this, from| this.b.effect(copy, &[to, from, bytes]));
        });
    }

    pub fn move_pointer(&mut self) {
        let (old, other) = (self.get(self.pointer, Type::Ptr), self.array(true).start);
        let new = match self.rng.u8(..6) {
            0 | 1 => {
                let (condition, null) = (self.condition(0), self.b.constant(Type::Ptr, 0));
                let other = self.pick(&[other, other, other, null]);
                self.b.select(condition, old, other)
            }
            2 => {
                let bits = self.b.reinterpret(old, Type::I64);
                let bits = self.with(Add, bits, &[4, 15]);
                let bits = self.with(And, bits, &[-4, -16]);
                self.b.reinterpret(bits, Type::Ptr)
            }
            3 => other,
            _ => {
                let one = self.int(1);
                let step = self.pick(&[one, one, self.block_dim, self.m]);
                self.element(old, step, 4)
            }
        };
        self.set(self.pointer, new);
    }

    /// Writes all of the array in focus, or nearly all.
    pub fn initialize(&mut self) {
        let Array { start, length, space } = self.focus;
        let (zero, one) = (self.int(0), self.int(1));
        let end =
            if self.rarely(8) { self.with(Sub, length, &[1, SHARED_LENGTH / 2]) } else { length };
        let header = match space {
            Space::Private => Header::upward(zero, end, one),
            _ => Header::upward(self.thread, end, self.block_dim),
        };
        self.repeat_with(header, |this, index| {
            let (address, value) = (this.element(start, index, 4), this.operand());
            this.set(address, value);
        });
        if space == Space::Shared && !self.rarely(8) {
            self.barrier();
        }
    }

    pub fn async_copy(&mut self) {
        let index = self.index(self.arrays[3]);
        self.start_copy(index);
    }

    pub fn start_copy(&mut self, index: Value) {
        let to = self.element(self.arrays[3].start, index, 4);
        let from = self.element(self.arrays[2].start, self.thread, 4);
        let read = self.pick(&[4, 4, 4, 0]);
        let read = self.b.constant(Type::I64, read);
        self.b.effect(Op::AsyncCopy { bytes: 4 }, &[to, from, read]);
        if !self.rarely(8) {
            self.b.effect(Op::AsyncCommit, &[]);
        }
    }
}
