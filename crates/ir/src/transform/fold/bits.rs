//! Traces a field of an integer back through packing and unpacking.

use crate::{BinaryOp, CastOp, Kernel, Op, Sign, Value};

/// How many instructions one trace may look at.
const FUEL: u32 = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Field {
    Zero,
    /// The bits of a value, from this position up.
    Of(Value, u32),
}

/// The earliest value that holds the `width` bits of `value` from `start` up.
pub(super) fn trace(kernel: &Kernel, value: Value, start: u32, width: u32) -> Field {
    Tracer { kernel, width, fuel: FUEL }.field(value, start)
}

/// The value that `value` has been taken apart from and put together again as.
pub(super) fn reassembled(kernel: &Kernel, value: Value) -> Option<Value> {
    let Field::Of(whole, 0) = trace(kernel, value, 0, 8) else { return None };
    let is_in_place = |start| trace(kernel, value, start, 8) == Field::Of(whole, start);
    let ty = kernel.ty(value);
    (whole != value && kernel.ty(whole) == ty && (8..ty.bits()).step_by(8).all(is_in_place))
        .then_some(whole)
}

struct Tracer<'a> {
    kernel: &'a Kernel,
    width: u32,
    fuel: u32,
}

impl Tracer<'_> {
    fn field(&mut self, value: Value, start: u32) -> Field {
        self.earlier(value, start).unwrap_or(Field::Of(value, start))
    }

    fn earlier(&mut self, value: Value, start: u32) -> Option<Field> {
        let (kernel, end) = (self.kernel, start + self.width);
        let mask = u64::MAX >> (64 - self.width) << start;
        if let Some(bits) = kernel.constant(value) {
            return (bits & mask == 0).then_some(Field::Zero);
        }
        self.fuel = self.fuel.checked_sub(1)?;
        let (op, args) = kernel.definition(value)?;
        let &a = args.first()?;
        let bits = kernel.ty(a).bits();
        let constant = args.get(1).and_then(|&b| kernel.constant(b));
        let count = constant.filter(|&count| count < bits.into()).map(|count| count as u32);
        Some(match op {
            Op::Cast(CastOp::Truncate | CastOp::Extend(_)) if end <= bits => self.field(a, start),
            Op::Cast(CastOp::Extend(Sign::Unsigned)) if start >= bits => Field::Zero,
            Op::Binary(BinaryOp::Shl) if end <= count? => Field::Zero,
            Op::Binary(BinaryOp::Shl) => self.field(a, start.checked_sub(count?)?),
            Op::Binary(BinaryOp::Shr(_)) if end + count? <= bits => self.field(a, start + count?),
            Op::Binary(BinaryOp::Shr(Sign::Unsigned)) if start + count? >= bits => Field::Zero,
            Op::Binary(BinaryOp::And) if constant? & mask == 0 => Field::Zero,
            Op::Binary(BinaryOp::And) if constant? & mask == mask => self.field(a, start),
            Op::Binary(BinaryOp::Or) => match (self.field(args[1], start), self.field(a, start)) {
                (Field::Zero, field) | (field, Field::Zero) => field,
                _ => return None,
            },
            _ => return None,
        })
    }
}
