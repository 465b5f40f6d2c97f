//! Logic, shifts and bit fields. With constant operands they fold to plain shifts and masks.

use warpvet_ir::BinaryOp::{Add, And, Min, Or, Shl, Shr, Sub, Xor};
use warpvet_ir::Sign::{Signed, Unsigned};
use warpvet_ir::{BinaryOp, Comparison, Scalar, Type, UnaryOp, Value};

use super::{Form, Lifted, Lifter, Refusal, require};
use crate::syntax::Operand;

/// For each mode of `prmt`, the generic selectors that 3, 2, 1 and 0 stand for.
const PERMUTATIONS: [(&str, u64); 6] = [
    ("f4e", 0x6543_5432_4321_3210),
    ("b4e", 0x0123_7012_6701_5670),
    ("rc8", 0x3333_2222_1111_0000),
    ("ecl", 0x3333_3222_3211_3210),
    ("ecr", 0x3210_2210_1110_0000),
    ("rc16", 0x3232_1010_3232_1010),
];

/// The truth tables of `lop3`'s three operands.
const OPERAND_TABLES: [u8; 3] = [0xf0, 0xcc, 0xaa];

/// A truth table with one operand fixed to false, and to true.
fn cofactors(table: u8, operand: usize) -> (u8, u8) {
    let (mask, distance) = (OPERAND_TABLES[operand], 4 >> operand);
    let (low, high) = (table & !mask, table & mask);
    (low | low << distance, high | high >> distance)
}

impl Lifter<'_, '_> {
    pub(super) fn logic(&mut self, form: &mut Form, op: BinaryOp) -> Lifted {
        let format = form.format()?;
        require(format.ty.is_int())?;
        self.lanewise(form.with_sources(2)?, format, |this, x| this.ir.binary(op, x[0], x[1]))
    }

    pub(super) fn unary_bits(&mut self, form: &mut Form) -> Lifted {
        let Scalar { ty, sign } = form.scalar()?;
        require(ty.is_int() && (ty != Type::Bool || form.opcode == "not"))?;
        let [destination, source] = form.exactly()?;
        let value = self.read(source, ty)?;
        let result = match form.opcode {
            "not" => self.not(value),
            "cnot" => self.compare_const(Comparison::Eq, value, 0),
            "brev" => self.unary(UnaryOp::ReverseBits, value),
            "popc" => self.count(UnaryOp::CountOnes, value),
            "clz" => self.count(UnaryOp::LeadingZeros, value),
            _ => {
                let top = u64::from(ty.bits() - 1);
                let mut value = value;
                if sign == Signed {
                    let signs = self.ir.binary_const(Shr(Signed), value, top);
                    value = self.ir.binary(Xor, value, signs);
                }
                let zeros = self.count(UnaryOp::LeadingZeros, value);
                if form.flag("shiftamt") {
                    let none = self.compare_const(Comparison::Eq, value, 0);
                    self.const_if(none, u64::MAX, zeros)
                } else {
                    self.subtract_from(top, zeros)
                }
            }
        };
        self.write(destination, result)
    }

    fn count(&mut self, op: UnaryOp, value: Value) -> Value {
        let count = self.unary(op, value);
        self.ir.resize(count, Type::I32, Unsigned)
    }

    pub(super) fn shift(&mut self, form: &mut Form) -> Lifted {
        let Scalar { ty, sign } = form.integer()?;
        let [destination, value, count] = form.exactly()?;
        let (value, mut count) = (self.read(value, ty)?, self.read(count, Type::I32)?);
        if ty == Type::I16 {
            count = self.ir.binary_const(Min(Unsigned), count, 16);
        }
        let count = self.ir.resize(count, ty, Unsigned);
        let result =
            self.ir.binary(if form.opcode == "shl" { Shl } else { Shr(sign) }, value, count);
        self.write(destination, result)
    }

    /// A count under `.clamp` or `.wrap`.
    pub(super) fn limit_count(&mut self, clamps: bool, count: Value) -> Value {
        let (op, limit) = if clamps { (Min(Unsigned), 32) } else { (And, 31) };
        self.ir.binary_const(op, count, limit)
    }

    pub(super) fn funnel_shift(&mut self, form: &mut Form) -> Lifted {
        form.word_sign()?;
        let clamps = form.word(&["clamp", "wrap"])? == "clamp";
        let [destination, low, high, count] = form.exactly()?;
        let [low, high, count] = self.read_each([low, high, count], Type::I32)?;
        let count = self.limit_count(clamps, count);
        let rest = self.subtract_from(32, count);
        let (left, right) = form.one_of(&[("l", (count, rest)), ("r", (rest, count))])?;
        let (high, low) =
            (self.ir.binary(Shl, high, left), self.ir.binary(Shr(Unsigned), low, right));
        let result = self.ir.binary(Or, high, low);
        self.write(destination, result)
    }

    /// A field's start and length, of which only the low bytes count.
    fn field_bounds(&mut self, operands: [&Operand; 2], ty: Type) -> Lifted<[Value; 2]> {
        Ok(self.read_each(operands, Type::I32)?.map(|value| {
            let byte = self.ir.binary_const(And, value, 0xff);
            self.ir.resize(byte, ty, Unsigned)
        }))
    }

    pub(super) fn extract_field(&mut self, form: &mut Form) -> Lifted {
        let Scalar { ty, sign } = form.integer()?;
        let [destination, value, start, length] = form.exactly()?;
        let (value, [start, length]) =
            (self.read(value, ty)?, self.field_bounds([start, length], ty)?);
        let field = self.field(value, start, length, sign);
        self.write(destination, field)
    }

    pub(super) fn insert_field(&mut self, form: &mut Form) -> Lifted {
        let ty = form.integer()?.ty;
        let [destination, field, base, start, length] = form.exactly()?;
        let [field, base] = self.read_each([field, base], ty)?;
        let [start, length] = self.field_bounds([start, length], ty)?;
        let result = self.insert(base, field, start, length);
        self.write(destination, result)
    }

    pub(super) fn insert(
        &mut self,
        base: Value,
        field: Value,
        start: Value,
        length: Value,
    ) -> Value {
        let mask = self.low_mask(length);
        let field = self.ir.binary(And, field, mask);
        let [field, mask] = [field, mask].map(|value| self.ir.binary(Shl, value, start));
        let outside = self.not(mask);
        let kept = self.ir.binary(And, base, outside);
        self.ir.binary(Or, kept, field)
    }

    pub(super) fn field_mask(&mut self, form: &mut Form) -> Lifted {
        let (sign, clamps) = (form.word_sign()?, form.word(&["clamp", "wrap"])? == "clamp");
        let [destination, a, length] = form.exactly()?;
        let [a, length] = self.read_each([a, length], Type::I32)?;
        let length = self.limit_count(clamps, length);
        let result = if form.opcode == "szext" {
            let start = self.word(0);
            self.field(a, start, length, sign)
        } else {
            let (mask, start) = (self.low_mask(length), self.limit_count(clamps, a));
            self.ir.binary(Shl, mask, start)
        };
        self.write(destination, result)
    }

    pub(super) fn lookup_logic(&mut self, form: &mut Form) -> Lifted {
        form.word_sign()?;
        let combine = form.option(&[("and", And), ("or", Or)]);
        let (destination, sources) = form.with_sources(4 + usize::from(combine.is_some()))?;
        let table = sources[3].int().ok_or(Refusal::Unsupported)?;
        let inputs = self.read_all(&sources[..3], Type::I32)?;
        let result = self.formula(table as u8, &inputs);
        let Some(op) = combine else { return self.write(destination, result) };
        let nonzero = self.compare_const(Comparison::Ne, result, 0);
        let other = self.read(&sources[4], Type::Bool)?;
        let predicate = self.ir.binary(op, nonzero, other);
        self.write_pair(destination, result, predicate)
    }

    /// A short formula for a truth table: an operand joined to the rest by one operator if there
    /// is such an operand, and else a choice by the first one that matters.
    fn formula(&mut self, table: u8, inputs: &[Value]) -> Value {
        let splits = (0..3).map(|operand| (inputs[operand], cofactors(table, operand)));
        let mut splits = splits.filter(|(_, (low, high))| low != high);
        for (input, parts) in splits.clone() {
            let (op, negated, rest) = match parts {
                (0, high) => (And, false, high),
                (low, 0xff) => (Or, false, low),
                (low, 0) => (And, true, low),
                (0xff, high) => (Or, true, high),
                (low, high) if low == !high => (Xor, false, low),
                _ => continue,
            };
            let input = if negated { self.not(input) } else { input };
            let rest = self.formula(rest, inputs);
            return self.ir.binary(op, input, rest);
        }
        let Some((input, (low, high))) = splits.next() else {
            return self.word(if table == 0 { 0 } else { u32::MAX });
        };
        let [low, high] = [low, high].map(|table| self.formula(table, inputs));
        let inverse = self.not(input);
        let (low, high) = (self.ir.binary(And, inverse, low), self.ir.binary(And, input, high));
        self.ir.binary(Or, low, high)
    }

    pub(super) fn permute(&mut self, form: &mut Form) -> Lifted {
        form.word_sign()?;
        let [destination, a, b, selectors] = form.exactly()?;
        let [a, b, mut selectors] = self.read_each([a, b, selectors], Type::I32)?;
        if let Some(table) = form.option(&PERMUTATIONS) {
            let table = self.ir.constant(Type::I64, table);
            let row = self.ir.binary_const(And, selectors, 3);
            let start = self.ir.binary_const(Shl, row, 4);
            let start = self.ir.resize(start, Type::I64, Unsigned);
            let row = self.ir.binary(Shr(Unsigned), table, start);
            selectors = self.ir.resize(row, Type::I32, Unsigned);
        }
        let (mut result, eight) = (self.word(0), self.word(8));
        for index in 0..4 {
            let position = self.fixed_field(selectors, 4 * index, 2, Unsigned);
            let [from_b, replicates] = [2, 3].map(|bit| {
                let flag = self.fixed_field(selectors, 4 * index + bit, 1, Unsigned);
                self.compare_const(Comparison::Ne, flag, 0)
            });
            let source = self.ir.select(from_b, b, a);
            let start = self.ir.binary_const(Shl, position, 3);
            let byte = self.field(source, start, eight, Unsigned);
            let signs = self.fixed_field(byte, 7, 1, Signed);
            let signs = self.ir.binary_const(And, signs, 0xff);
            let byte = self.ir.select(replicates, signs, byte);
            let placed = self.ir.binary_const(Shl, byte, (8 * index).into());
            result = self.ir.binary(Or, result, placed);
        }
        self.write(destination, result)
    }

    pub(super) fn find_nth_set(&mut self, form: &mut Form) -> Lifted {
        form.word_sign()?;
        let [destination, mask, base, offset] = form.exactly()?;
        let [mask, base, offset] = self.read_each([mask, base, offset], Type::I32)?;
        // A search downward is one upward in the mirror image.
        let downward = self.is_negative(offset);
        let mirrored = self.unary(UnaryOp::ReverseBits, mask);
        let mask = self.ir.select(downward, mirrored, mask);
        let mirror = |this: &mut Self, position| {
            let mirrored = this.subtract_from(31, position);
            this.ir.select(downward, mirrored, position)
        };
        let mut position = mirror(self, base);
        // An offset of 0 asks for the first set bit among just one.
        let in_place = self.compare_const(Comparison::Eq, offset, 0);
        let everything = self.word(32);
        let length = self.const_if(in_place, 1, everything);
        let mut candidates = self.field(mask, position, length, Unsigned);
        let wanted = self.absolute(offset);
        let mut wanted = self.const_if(in_place, 1, wanted);
        let available = self.unary(UnaryOp::CountOnes, candidates);
        let missing = self.ir.compare(Comparison::Lt(Unsigned), available, wanted);
        for half in [16, 8, 4, 2, 1] {
            let low = self.fixed_field(candidates, 0, half, Unsigned);
            let passed = self.unary(UnaryOp::CountOnes, low);
            let within = self.ir.compare(Comparison::Le(Unsigned), wanted, passed);
            let half = self.word(half);
            let [step, passed] = [half, passed].map(|value| self.const_if(within, 0, value));
            candidates = self.ir.binary(Shr(Unsigned), candidates, step);
            position = self.ir.binary(Add, position, step);
            wanted = self.ir.binary(Sub, wanted, passed);
        }
        let position = mirror(self, position);
        let result = self.const_if(missing, u64::MAX, position);
        self.write(destination, result)
    }
}
