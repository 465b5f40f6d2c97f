//! Video instructions, scalar and SIMD. Their exact results fit in 64 bits.

use warpvet_ir::BinaryOp::{Add, Max, Min, Shl, Shr, Sub};
use warpvet_ir::Sign::{Signed, Unsigned};
use warpvet_ir::{Sign, Type, Value};

use super::compare::Test;
use super::{Form, Lifted, Lifter, Refusal, require};
use crate::syntax::Operand;

/// The start and length of some bits.
type Field = (u32, u32);

/// An operand without its selector, and the fields that it selects, lowest first.
fn selection<'a>(operand: &Operand<'a>, default: Vec<Field>) -> Lifted<(Operand<'a>, Vec<Field>)> {
    let Operand::Part(name, selector) = *operand else { return Ok((operand.clone(), default)) };
    let (bits, digits) = match selector.split_at(1) {
        ("b", digits) => (8, digits),
        ("h", digits) => (16, digits),
        _ => return Err(Refusal::Unsupported),
    };
    let field = |digit: char| Some((digit.to_digit(64 / bits)? * bits, bits));
    let fields: Option<Vec<_>> = digits.chars().rev().map(field).collect();
    Ok((
        Operand::Name(name),
        fields.filter(|fields| !fields.is_empty()).ok_or(Refusal::Unsupported)?,
    ))
}

#[derive(Clone, Copy)]
enum Operation {
    Binary(warpvet_ir::BinaryOp),
    Shift { op: warpvet_ir::BinaryOp, clamps: bool },
    Average,
    Distance,
    Compare(Test),
}

fn operation(name: &str, form: &mut Form) -> Lifted<Operation> {
    Ok(match name {
        "vadd" => Operation::Binary(Add),
        "vsub" => Operation::Binary(Sub),
        "vmin" => Operation::Binary(Min(Signed)),
        "vmax" => Operation::Binary(Max(Signed)),
        "vavrg" => Operation::Average,
        "vabsdiff" => Operation::Distance,
        "vshl" | "vshr" => Operation::Shift {
            op: if name == "vshl" { Shl } else { Shr(Signed) },
            clamps: form.word(&["clamp", "wrap"])? == "clamp",
        },
        "vset" => {
            let test = form.take(|name| Test::on_integers(name, Signed));
            Operation::Compare(test.ok_or(Refusal::Unsupported)?)
        }
        _ => return Err(Refusal::Unsupported),
    })
}

impl Lifter<'_, '_> {
    pub(super) fn video(&mut self, form: &mut Form) -> Lifted {
        let name = form.opcode.trim_end_matches(['2', '4']);
        let lanes = form.opcode[name.len()..].parse().unwrap_or(1u32);
        require(lanes <= 4)?;
        let operation = operation(name, form)?;
        let sign = if name == "vset" { Unsigned } else { form.word_sign()? };
        let signs = [form.word_sign()?, form.word_sign()?];
        let saturate = form.flag("sat");
        let second = form.option(&[("add", Add), ("min", Min(Signed)), ("max", Max(Signed))]);
        // A left shift can pass the 34 bits that PTX specifies; only its low word is certain.
        require(name != "vshl" || (!saturate && matches!(second, None | Some(Add))))?;
        let [d, a, b, rest @ ..] = form.operands else { return Err(Refusal::Unsupported) };
        let width = 32 / lanes;
        let whole = |from: u32| (0..lanes).map(|lane| (from + lane * width, width)).collect();
        let (destination, outputs) = selection(d, whole(0))?;
        let (a, a_fields) = selection(a, whole(0))?;
        let (b, b_fields) = selection(b, whole(if lanes == 1 { 0 } else { 32 }))?;
        require(a_fields.len() == lanes as usize && b_fields.len() == lanes as usize)?;
        let [a, b] = self.read_each([&a, &b], Type::I32)?;
        // SIMD selectors number the bytes of `a` and then those of `b`.
        let pools = if lanes == 1 { [[a, a], [b, b]] } else { [[a, b]; 2] };
        let mut result = match rest {
            [] => self.word(0),
            [c] => self.read(c, Type::I32)?,
            _ => return Err(Refusal::Unsupported),
        };
        for (start, length) in outputs {
            require(start < 32 && (lanes == 1 || length == width))?;
            let lane = (start / width) as usize;
            let x = self.video_input(pools[0], a_fields[lane], signs[0]);
            let y = self.video_input(pools[1], b_fields[lane], signs[1]);
            let mut value = self.video_operation(operation, x, y);
            if saturate {
                value = self.clamp(value, Signed, length, sign);
            }
            if let Some(op) = second {
                let other = self.ir.resize(result, Type::I64, sign);
                value = self.ir.binary(op, value, other);
            }
            let value = self.ir.resize(value, Type::I32, sign);
            let (start, length) = (self.word(start), self.word(length));
            result =
                if second.is_some() { value } else { self.insert(result, value, start, length) };
        }
        self.write(&destination, result)
    }

    fn video_input(&mut self, pool: [Value; 2], (start, length): Field, sign: Sign) -> Value {
        let field = self.fixed_field(pool[start as usize / 32], start % 32, length, sign);
        self.ir.resize(field, Type::I64, sign)
    }

    fn video_operation(&mut self, operation: Operation, a: Value, b: Value) -> Value {
        match operation {
            Operation::Binary(op) => self.ir.binary(op, a, b),
            Operation::Shift { op, clamps } => {
                let count = self.limit_count(clamps, b);
                self.ir.binary(op, a, count)
            }
            Operation::Average => {
                let sum = self.ir.binary(Add, a, b);
                let (negative, raised) = (self.is_negative(sum), self.ir.binary_const(Add, sum, 1));
                let away_from_zero = self.ir.select(negative, sum, raised);
                self.ir.binary_const(Shr(Signed), away_from_zero, 1)
            }
            Operation::Distance => {
                let difference = self.ir.binary(Sub, a, b);
                self.absolute(difference)
            }
            Operation::Compare(test) => {
                let holds = self.test(test, a, b);
                self.ir.resize(holds, Type::I64, Unsigned)
            }
        }
    }
}
