//! Small pieces of IR that many instructions share.

use warpvet_ir::BinaryOp::{And, Max, Min, Or, Shl, Shr, Sub, Xor};
use warpvet_ir::{
    Access, BinaryOp, Comparison, FloatMode, FloatOp, FloatRelations, Op, Sign, Type, UnaryOp,
    Value, eval,
};

use super::Lifter;

impl Lifter<'_, '_> {
    pub(super) fn word(&mut self, bits: u32) -> Value {
        self.ir.constant(Type::I32, bits.into())
    }

    /// A constant of `like`'s type.
    pub(super) fn same(&mut self, like: Value, bits: u64) -> Value {
        self.ir.constant(self.ir.ty(like), bits)
    }

    pub(super) fn as_int(&mut self, value: Value) -> Value {
        self.ir.reinterpret(value, self.ir.ty(value).as_int())
    }

    /// The low bits of any value as type `to`, extended if need be.
    pub(crate) fn fit(&mut self, value: Value, to: Type, sign: Sign) -> Value {
        if self.ir.ty(value) == to {
            return value;
        }
        let bits = self.as_int(value);
        let resized = self.ir.resize(bits, to.as_int(), sign);
        self.ir.reinterpret(resized, to)
    }

    /// Reads a register's variable.
    pub(crate) fn load(&mut self, place: Value, ty: Type) -> Value {
        let held = if ty == Type::Bool { Type::I8 } else { ty };
        let value = self.ir.value(Op::Load(Access::plain(1)), &[place], held);
        self.fit(value, ty, Sign::Unsigned)
    }

    pub(crate) fn store(&mut self, place: Value, mut value: Value) {
        if self.ir.ty(value) == Type::Bool {
            value = self.ir.resize(value, Type::I8, Sign::Unsigned);
        }
        self.ir.effect(Op::Store(Access::plain(1)), &[place, value]);
    }

    pub(super) fn not(&mut self, value: Value) -> Value {
        self.ir.binary_const(Xor, value, u64::MAX)
    }

    pub(super) fn unary(&mut self, op: UnaryOp, value: Value) -> Value {
        self.ir.value(Op::Unary(op), &[value], self.ir.ty(value))
    }

    /// `bits - value`.
    pub(super) fn subtract_from(&mut self, bits: u64, value: Value) -> Value {
        let constant = self.same(value, bits);
        self.ir.binary(Sub, constant, value)
    }

    pub(super) fn compare_const(&mut self, comparison: Comparison, a: Value, bits: u64) -> Value {
        let b = self.same(a, bits);
        self.ir.compare(comparison, a, b)
    }

    pub(super) fn is_negative(&mut self, value: Value) -> Value {
        self.compare_const(Comparison::Lt(Sign::Signed), value, 0)
    }

    pub(super) fn absolute(&mut self, value: Value) -> Value {
        let (negative, negated) = (self.is_negative(value), self.subtract_from(0, value));
        self.ir.select(negative, negated, value)
    }

    /// The constant `bits` if `condition` holds, and else `value`.
    pub(super) fn const_if(&mut self, condition: Value, bits: u64, value: Value) -> Value {
        let constant = self.same(value, bits);
        self.ir.select(condition, constant, value)
    }

    /// Limits a value, read as `from`, to the numbers of `bits` bits and sign `to`.
    pub(super) fn clamp(&mut self, mut value: Value, from: Sign, bits: u32, to: Sign) -> Value {
        let count = 1i128 << bits;
        let least = if to == Sign::Signed { -count / 2 } else { 0 };
        let greatest = least + count - 1;
        let (low, high) = self.ir.ty(value).limits(from);
        if low < least {
            value = self.ir.binary_const(Max(from), value, least as u64);
        }
        if high > greatest {
            value = self.ir.binary_const(Min(from), value, greatest as u64);
        }
        value
    }

    /// Applies `op` without wrapping, and limits the result to `i32`.
    pub(super) fn saturating(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        let [a, b] = [a, b].map(|value| self.ir.resize(value, Type::I64, Sign::Signed));
        let exact = self.ir.binary(op, a, b);
        let clamped = self.clamp(exact, Sign::Signed, 32, Sign::Signed);
        self.ir.resize(clamped, Type::I32, Sign::Signed)
    }

    /// A value of `count`'s type whose low `count` bits are set.
    pub(super) fn low_mask(&mut self, count: Value) -> Value {
        let ones = self.same(count, u64::MAX);
        let high = self.ir.binary(Shl, ones, count);
        self.not(high)
    }

    /// The `length` bits from bit `start`, extended. Both have the value's type.
    pub(super) fn field(&mut self, value: Value, start: Value, length: Value, sign: Sign) -> Value {
        let shifted = self.ir.binary(Shr(sign), value, start);
        if sign == Sign::Unsigned {
            let mask = self.low_mask(length);
            return self.ir.binary(And, shifted, mask);
        }
        let width = self.ir.ty(value).bits().into();
        let length = self.ir.binary_const(Min(Sign::Unsigned), length, width);
        let spare = self.subtract_from(width, length);
        let raised = self.ir.binary(Shl, shifted, spare);
        self.ir.binary(Shr(sign), raised, spare)
    }

    pub(super) fn fixed_field(
        &mut self,
        value: Value,
        start: u32,
        length: u32,
        sign: Sign,
    ) -> Value {
        let [start, length] = [start, length].map(|bits| self.same(value, bits.into()));
        self.field(value, start, length, sign)
    }

    /// Cuts a value into values of type `ty`, the low bits first.
    pub(super) fn unpack(&mut self, value: Value, ty: Type) -> Vec<Value> {
        let width = self.ir.ty(value).bits();
        if width <= ty.bits() {
            return vec![self.fit(value, ty, Sign::Unsigned)];
        }
        let bits = self.as_int(value);
        let part = |start: u32| {
            let shifted = self.ir.binary_const(Shr(Sign::Unsigned), bits, start.into());
            self.fit(shifted, ty, Sign::Unsigned)
        };
        (0..width).step_by(ty.bits() as usize).map(part).collect()
    }

    /// The reverse of [`Self::unpack`].
    pub(super) fn pack(&mut self, parts: &[Value], ty: Type) -> Value {
        if let [only] = *parts {
            return self.fit(only, ty, Sign::Unsigned);
        }
        let mut packed = self.ir.constant(ty.as_int(), 0);
        for (index, &part) in parts.iter().enumerate() {
            let start = index as u64 * u64::from(self.ir.ty(part).bits());
            let wide = self.fit(part, ty.as_int(), Sign::Unsigned);
            let placed = self.ir.binary_const(Shl, wide, start);
            packed = self.ir.binary(Or, packed, placed);
        }
        self.ir.reinterpret(packed, ty)
    }

    pub(super) fn float_const(&mut self, ty: Type, number: f64) -> Value {
        self.ir.constant(ty, eval::from_f64(ty, number))
    }

    pub(super) fn float_op(&mut self, op: FloatOp, mode: FloatMode, args: &[Value]) -> Value {
        self.ir.value(Op::Float(op, mode), args, self.ir.ty(args[0]))
    }

    pub(super) fn relate(
        &mut self,
        relations: impl Into<FloatRelations>,
        a: Value,
        b: Value,
    ) -> Value {
        self.ir.value(Op::FloatCompare(relations.into()), &[a, b], Type::Bool)
    }
}
