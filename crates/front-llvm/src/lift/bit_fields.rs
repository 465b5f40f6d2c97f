//! Follows which bit-fields of a local variable are written.
//!
//! Writing one reads its neighbours, so their bytes count as written. The variable gets a shadow,
//! with a byte for each of its bits, and reading a field depends on the shadow's byte.

use std::collections::BTreeMap;

use warpvet_ir::{
    Access, BinaryOp, Comparison, Def, Element, Inst, InstData, Object, ObjectId, Scalar, Space,
};

use super::*;

/// For a load or store of a bit-field: its unit's address, its first bit there and its bit count.
pub(super) type Fields = FxHashMap<Inst, (Value, (u64, u64))>;

pub(super) fn shadow(b: &mut Builder, fields: &Fields) {
    let variables = followed(&b.kernel, fields);
    if variables.is_empty() {
        return;
    }
    let shadows = variables.into_iter().map(|(id, bytes)| {
        let Object { name, element, .. } = b.kernel.objects[id].clone();
        let element = Element { bytes: element.bytes.saturating_mul(8), ..Scalar::BYTE.into() };
        (id, b.variable(name, bytes.saturating_mul(8), 8, element))
    });
    let shadows = Shadows(shadows.collect());
    for block in b.kernel.blocks.keys() {
        b.block = block;
        for inst in std::mem::take(&mut b.kernel.blocks[block].insts) {
            b.loc = b.kernel.insts[inst].loc;
            shadows.mirror(b, inst, fields.get(&inst).copied());
        }
    }
}

fn variable(kernel: &Kernel, mut address: Value) -> Option<ObjectId> {
    while let Some((Op::Offset, &[base, _])) = kernel.definition(address) {
        address = base;
    }
    match kernel.values[address].def {
        Def::Object(id) if kernel.objects[id].space == Space::Private => Some(id),
        _ => None,
    }
}

/// The variables with bit-fields whose every write is in view, with their sizes.
fn followed(kernel: &Kernel, fields: &Fields) -> BTreeMap<ObjectId, u64> {
    let owners = fields.values().filter_map(|&(address, _)| variable(kernel, address));
    let mut variables: BTreeMap<_, _> =
        owners.filter_map(|id| Some((id, kernel.objects[id].bytes?))).collect();
    if !variables.is_empty() {
        let stored = kernel.insts.values().flat_map(|inst| match inst.op {
            Op::Offset | Op::Load(_) | Op::Copy { .. } | Op::Fill { .. } | Op::Compare(_) => &[],
            Op::Store(_) => &inst.args[1..],
            _ => &inst.args[..],
        });
        let passed = kernel.blocks.values().flat_map(|block| block.terminator.args());
        for id in stored.copied().chain(passed).filter_map(|value| variable(kernel, value)) {
            variables.remove(&id);
        }
    }
    variables
}

struct Shadows(FxHashMap<ObjectId, Value>);

impl Shadows {
    /// The address of the byte that stands for this bit, counted from `address`.
    fn address(&self, b: &mut Builder, mut address: Value, bit: u64) -> Option<Value> {
        let mut shadow = *self.0.get(&variable(&b.kernel, address)?)?;
        while let Some((Op::Offset, &[base, bytes])) = b.kernel.definition(address) {
            let bits = b.binary_const(BinaryOp::Mul, bytes, 8);
            (shadow, address) = (b.value(Op::Offset, &[shadow, bits], Type::Ptr), base);
        }
        Some(b.offset(shadow, bit as i64))
    }

    /// Appends `inst`, and then its effect on the shadows, which thus has no fault of its own.
    fn mirror(&self, b: &mut Builder, inst: Inst, field: Option<(Value, (u64, u64))>) {
        let InstData { op, args, results, .. } = b.kernel.insts[inst].clone();
        if let (Op::Load(_), Some((unit, (first, _)))) = (&op, field)
            && let Some(at) = self.address(b, unit, first)
        {
            let ty = b.ty(results[0]);
            let loaded = b.value(op, &args, ty);
            let mark = b.value(Op::Load(Access::plain(1)), &[at], Type::I8);
            let (written, garbage) =
                (b.constant(Type::I8, 0), b.binary_const(BinaryOp::Xor, loaded, 1));
            let is_written = b.compare(Comparison::Eq, mark, written);
            let data = &mut b.kernel.insts[inst];
            (data.op, data.args) = (Op::Select, [is_written, loaded, garbage][..].into());
            return b.kernel.blocks[b.block].insts.push(inst);
        }
        b.kernel.blocks[b.block].insts.push(inst);
        let (to, first) = match (&op, field) {
            (Op::Store(_), Some((unit, (first, _)))) => (unit, first),
            (Op::Store(_) | Op::Fill { .. } | Op::Copy { .. }, _) => (args[0], 0),
            (Op::Forget(id), _) => {
                let shadow = self.0.get(id).and_then(|&shadow| variable(&b.kernel, shadow));
                return shadow.into_iter().for_each(|shadow| b.effect(Op::Forget(shadow), &[]));
            }
            _ => return,
        };
        let Some(to) = self.address(b, to, first) else { return };
        let bits = match (&op, field) {
            (_, Some((_, (_, count)))) => b.constant(Type::I64, count),
            (Op::Store(_), _) => b.constant(Type::I64, 8 * b.ty(args[1]).bytes()),
            _ => b.binary_const(BinaryOp::Mul, args[2], 8),
        };
        if matches!(op, Op::Copy { .. })
            && let Some(from) = self.address(b, args[1], 0)
        {
            return b.effect(Op::Copy { to_align: 1, from_align: 1 }, &[to, from, bits]);
        }
        let written = b.constant(Type::I8, 0);
        b.effect(Op::Fill { align: 1 }, &[to, written, bits]);
    }
}
