//! What constant operands decide.

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};
use smallvec::SmallVec;

use crate::transform::address::Address;
use crate::{
    BinaryOp, CastOp, Def, Initial, Inst, InstData, Kernel, Kind, Kinds, ObjectId, Op, Sign, Space,
    Type, Value, eval,
};

/// The result of a pure operation on constants, unless it fails a check.
pub(in crate::transform) fn evaluate(kernel: &Kernel, inst: &InstData) -> Option<u64> {
    if !inst.op.is_pure() {
        return None;
    }
    let args: SmallVec<[u64; 3]> =
        inst.args.iter().map(|&arg| kernel.constant(arg)).collect::<Option<_>>()?;
    let (from, to) = (kernel.ty(*inst.args.first()?), kernel.ty(inst.results[0]));
    let result = match (&inst.op, &args[..]) {
        (&Op::Unary(op), &[a]) => eval::unary(op, from, a),
        (&Op::Binary(op), &[a, b]) => {
            let passes = eval::binary_faults(op, from, a, b).is_disjoint(inst.all_checks());
            passes.then(|| eval::binary(op, from, a, b))?
        }
        (&Op::Compare(comparison), &[a, b]) => eval::compare(comparison, from, a, b).into(),
        (&Op::FloatCompare(relations), &[a, b]) => {
            eval::float_compare(relations, from, a, b).into()
        }
        (Op::Cast(CastOp::Bits), &[a]) => return (to != Type::Ptr || a == 0).then_some(a),
        (Op::Cast(CastOp::ToSharedAddress | CastOp::FromSharedAddress), _) => return None,
        (&Op::Cast(op), &[a]) => eval::cast(op, from, to, a),
        (&Op::Float(op, mode), args) => eval::float(op, mode, from, args),
        _ => return None,
    };
    let faults = eval::float_faults(&inst.op, from, to, &args, result);
    faults.is_disjoint(inst.all_checks()).then_some(result)
}

/// Drops the checks that a constant second operand passes, whatever the first is.
pub(super) fn drop_passing_checks(kernel: &mut Kernel, inst: Inst) {
    let data = &kernel.insts[inst];
    let Op::Binary(op) = data.op else { return };
    let (ty, wraps) = (kernel.ty(data.args[0]), Kind::IntOverflow | Kind::UnsignedWrap);
    let Some(b) = kernel.constant(data.args[1]) else { return };
    let can_fail = match (op, kernel.constant(data.args[0])) {
        (_, Some(a)) => eval::binary_faults(op, ty, a, b),
        (BinaryOp::Add | BinaryOp::Sub, _) if b != 0 => wraps,
        (BinaryOp::Mul, _) if b > 1 => wraps,
        (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, _) => Kinds::empty(),
        // For divisions and shifts, no first operand is worse than the least.
        _ => eval::binary_faults(op, ty, ty.limits(Sign::Signed).0 as u64 & ty.mask(), b),
    };
    kernel.insts[inst].checks &= can_fail;
    kernel.insts[inst].waived &= can_fail;
}

/// Whether an instruction with no result is sure to have no effect and no fault.
pub(super) fn does_nothing(kernel: &Kernel, inst: &InstData) -> bool {
    let last = inst.args.last().and_then(|&arg| kernel.constant(arg));
    match inst.op {
        Op::Assert(_) | Op::Assume => last == Some(1),
        Op::Subscript { count, .. } => {
            kernel.constant(inst.args[0]).is_some_and(|index| index < count)
        }
        Op::Copy { .. } | Op::Fill { .. } => last == Some(0),
        _ => false,
    }
}

/// The objects with initial bytes that nothing can write.
pub(super) fn tables(kernel: &Kernel) -> EntitySet<ObjectId> {
    let is_table = |&id: &ObjectId| matches!(kernel.objects[id].initial, Initial::Bytes(_));
    let mut tables = EntitySet::new();
    tables.extend(kernel.objects.keys().filter(is_table));
    if tables.is_empty() {
        return tables;
    }
    // Instructions are numbered in the order of the control flow, so a base comes first.
    let mut roots: SecondaryMap<Value, PackedOption<ObjectId>> = SecondaryMap::new();
    for (value, data) in &kernel.values {
        roots[value] = match (data.def, kernel.definition(value)) {
            (Def::Object(object), _) => object.into(),
            (_, Some((Op::Offset, args))) => roots[args[0]],
            _ => None.into(),
        };
    }
    let not_merely_read = kernel.placed_insts().flat_map(|inst| {
        let InstData { op, args, .. } = &kernel.insts[inst];
        match op {
            Op::Load(_) | Op::Offset => &[],
            Op::Copy { .. } => &args[..1],
            _ => &args[..],
        }
    });
    let passed_on = kernel.blocks.values().flat_map(|block| block.terminator.args());
    let has_unknown =
        kernel.placed_insts().any(|inst| matches!(kernel.insts[inst].op, Op::Unknown(_)));
    let exposed =
        not_merely_read.copied().chain(passed_on).filter_map(|value| roots[value].expand());
    for object in exposed.chain(kernel.objects.keys().filter(|_| has_unknown)) {
        if kernel.objects[object].space != Space::Constant {
            tables.remove(object);
        }
    }
    tables
}

/// The result of a load from one of `tables`.
pub(super) fn load(kernel: &Kernel, tables: &EntitySet<ObjectId>, inst: &InstData) -> Option<u64> {
    let Op::Load(access) = inst.op else { return None };
    let (address, ty) = (Address::of(kernel, inst.args[0])?, kernel.ty(inst.results[0]));
    let Initial::Bytes(bytes) = &kernel.objects[address.object].initial else { return None };
    if !tables.contains(address.object)
        || access.atomic.is_some()
        || !address.admits(kernel, ty.bytes(), access.align)
    {
        return None;
    }
    let byte = |index| bytes.get((address.offset + index) as usize).copied().unwrap_or(0);
    let bits = (0..ty.bytes()).rev().fold(0, |bits, index| bits << 8 | u64::from(byte(index)));
    (ty != Type::Ptr || bits == 0).then_some(bits)
}
