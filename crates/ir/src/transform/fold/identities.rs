//! Rewrites of one instruction into something simpler.

use super::bits::{self, Field};
use crate::BinaryOp::*;
use crate::transform::address::Address;
use crate::transform::extremes::extreme;
use crate::{
    BinaryOp, Builder, CastOp, Comparison, Inst, Kernel, Op, Sign, Space, Type, Value, eval,
};

pub(super) fn put_constant_last(kernel: &mut Kernel, inst: Inst) {
    let data = &kernel.insts[inst];
    let commutes = matches!(
        data.op,
        Op::Binary(Add | Mul | MulHigh(_) | Min(_) | Max(_) | And | Or | Xor)
            | Op::Compare(Comparison::Eq | Comparison::Ne)
    );
    if commutes
        && kernel.constant(data.args[0]).is_some()
        && kernel.constant(data.args[1]).is_none()
    {
        kernel.insts[inst].args.swap(0, 1);
    }
}

/// A value that equals the instruction's result. What it needs is appended by `builder`.
pub(super) fn simplified(builder: &mut Builder, inst: Inst) -> Option<Value> {
    let data = &builder.kernel.insts[inst];
    if !data.all_checks().is_empty() {
        return None;
    }
    let result = data.results[0];
    match (&data.op, &data.args[..]) {
        (&Op::Binary(op), &[a, b]) => binary(builder, op, a, b, result),
        (&Op::Compare(comparison), &[a, b]) => compare(builder, comparison, a, b),
        (Op::Cast(CastOp::Bits), &[a]) if builder.ty(a) == builder.ty(result) => Some(a),
        (&Op::Cast(op), &[a]) => cast(builder, op, a, builder.ty(result)),
        (Op::Select, &[condition, a, b]) => select(builder, condition, a, b),
        (Op::Offset, &[base, bytes]) => offset(builder, base, bytes),
        _ => None,
    }
}

fn binary(builder: &mut Builder, op: BinaryOp, a: Value, b: Value, result: Value) -> Option<Value> {
    let (kernel, ty) = (&builder.kernel, builder.ty(a));
    let is_all_ones = kernel.constant(b) == Some(ty.mask());
    match (op, kernel.constant(b)) {
        (Add | Sub | Or | Xor | Shl | Shr(_), Some(0)) | (Mul | Div(_), Some(1)) => Some(a),
        (Mul | And, Some(0)) => Some(b),
        (And, _) if is_all_ones => Some(a),
        (Or, _) if is_all_ones => Some(b),
        (And | Or | Min(_) | Max(_), _) if a == b => Some(a),
        (Rem(_), Some(1)) => Some(builder.constant(ty, 0)),
        (Xor, Some(1)) if ty == Type::Bool => negation(builder, a),
        (And, Some(mask)) => match kernel.definition(a)? {
            (Op::Cast(CastOp::Extend(Sign::Unsigned)), &[narrow]) => {
                (kernel.ty(narrow).mask() & !mask == 0).then_some(a)
            }
            _ => None,
        },
        (Or, None) if ty.bits() > 8 => bits::reassembled(kernel, result),
        _ => None,
    }
}

/// The opposite of a condition, where that needs no `Xor`.
fn negation(builder: &mut Builder, condition: Value) -> Option<Value> {
    let (op, &[a, b]) = builder.kernel.definition(condition)? else { return None };
    Some(match *op {
        Op::Binary(Xor) if builder.kernel.constant(b) == Some(1) => a,
        Op::Compare(Comparison::Eq) => builder.compare(Comparison::Ne, a, b),
        Op::Compare(Comparison::Ne) => builder.compare(Comparison::Eq, a, b),
        Op::Compare(Comparison::Lt(sign)) => builder.compare(Comparison::Le(sign), b, a),
        Op::Compare(Comparison::Le(sign)) => builder.compare(Comparison::Lt(sign), b, a),
        Op::FloatCompare(relations) => {
            builder.value(Op::FloatCompare(!relations), &[a, b], Type::Bool)
        }
        _ => return None,
    })
}

fn compare(builder: &mut Builder, comparison: Comparison, a: Value, b: Value) -> Option<Value> {
    let kernel = &builder.kernel;
    if let Some((a, b)) = stand_ins(kernel, comparison, a, b) {
        let holds = eval::compare(comparison, Type::I64, a, b);
        return Some(builder.constant(Type::Bool, holds.into()));
    }
    let (Comparison::Eq | Comparison::Ne, Some(bits)) = (comparison, kernel.constant(b)) else {
        return None;
    };
    if kernel.ty(a) == Type::Bool {
        let is_same = (comparison == Comparison::Eq) == (bits == 1);
        return Some(if is_same { a } else { builder.binary_const(Xor, a, 1) });
    }
    match kernel.definition(a)? {
        (&Op::Cast(extend @ CastOp::Extend(_)), &[narrow]) => {
            let ty = kernel.ty(narrow);
            if eval::cast(extend, ty, kernel.ty(a), bits & ty.mask()) != bits {
                return Some(builder.constant(Type::Bool, (comparison == Comparison::Ne).into()));
            }
            let b = builder.constant(ty, bits);
            Some(builder.compare(comparison, narrow, b))
        }
        _ => None,
    }
}

/// Two numbers that are sure to compare as `a` and `b` do.
fn stand_ins(kernel: &Kernel, comparison: Comparison, a: Value, b: Value) -> Option<(u64, u64)> {
    let asks_equality = matches!(comparison, Comparison::Eq | Comparison::Ne);
    let within =
        |pointer, bytes| Address::of(kernel, pointer).filter(|at| at.admits(kernel, bytes, 1));
    let is_private = |at: Address| kernel.objects[at.object].space == Space::Private;
    if let (Some(a), Some(b)) = (within(a, 0), within(b, 0))
        && a.object == b.object
    {
        return Some((a.offset, b.offset));
    }
    let differ =
        is_private(within(a, 1)?) && (kernel.constant(b) == Some(0) || within(b, 1).is_some());
    (asks_equality && differ).then_some((0, 1))
}

fn cast(builder: &mut Builder, op: CastOp, a: Value, to: Type) -> Option<Value> {
    let kernel = &builder.kernel;
    match (op, kernel.definition(a)?) {
        (CastOp::Bits, (Op::Cast(CastOp::Bits), &[original])) => {
            Some(builder.reinterpret(original, to))
        }
        (CastOp::Bits, (Op::Binary(Add), &[base, bytes])) if to == Type::Ptr => {
            let (Op::Cast(CastOp::Bits), &[pointer]) = kernel.definition(base)? else {
                return None;
            };
            let bytes = kernel.constant(bytes).filter(|_| kernel.ty(pointer) == Type::Ptr)?;
            Some(builder.offset(pointer, bytes as i64))
        }
        (CastOp::Extend(outer), (&Op::Cast(CastOp::Extend(inner)), &[original]))
            if inner == outer || inner == Sign::Unsigned =>
        {
            Some(builder.resize(original, to, inner))
        }
        (CastOp::Truncate, (&Op::Cast(CastOp::Extend(sign)), &[original])) => {
            Some(builder.resize(original, to, sign))
        }
        (CastOp::Truncate, (inner, operands)) => match bits::trace(kernel, a, 0, to.bits()) {
            Field::Zero => Some(builder.constant(to, 0)),
            Field::Of(source, _) if source == a => None,
            // A shift and a truncation is as simple as the extraction of a field gets.
            Field::Of(source, _)
                if matches!(inner, Op::Binary(Shr(_))) && source == operands[0] =>
            {
                None
            }
            Field::Of(source, start) => {
                let shifted = builder.binary_const(Shr(Sign::Unsigned), source, start.into());
                Some(builder.resize(shifted, to, Sign::Unsigned))
            }
        },
        _ => None,
    }
}

fn select(builder: &mut Builder, condition: Value, a: Value, b: Value) -> Option<Value> {
    let kernel = &builder.kernel;
    if let Some(bits) = kernel.constant(condition) {
        return Some(if bits == 1 { a } else { b });
    }
    match (kernel.constant(a), kernel.constant(b)) {
        _ if a == b => Some(a),
        (Some(1), Some(0)) if kernel.ty(a).is_int() => {
            Some(builder.resize(condition, builder.ty(a), Sign::Unsigned))
        }
        _ => extreme(kernel, condition, a, b).map(|op| builder.binary(op, a, b)),
    }
}

fn offset(builder: &mut Builder, base: Value, bytes: Value) -> Option<Value> {
    let bytes = builder.kernel.constant(bytes)?;
    if bytes == 0 {
        return Some(base);
    }
    let (Op::Offset, &[root, first]) = builder.kernel.definition(base)? else { return None };
    Some(builder.offset(root, builder.kernel.constant(first)?.wrapping_add(bytes) as i64))
}
