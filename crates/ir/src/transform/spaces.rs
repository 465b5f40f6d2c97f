//! What the spaces of a pointer's possible objects decide.

use super::address::root;
use crate::provenance::Provenance;
use crate::{BinaryOp, Builder, Comparison, Inst, Kernel, Kind, ObjectId, Op, Space, Type};

/// Asserts that no atomic is on private memory, where neither PTX nor OpenCL defines one.
pub fn forbid_private_atomics(kernel: &mut Kernel) {
    let is_private = |id: ObjectId| kernel.objects[id].space == Space::Private;
    let is_atomic = |&inst: &Inst| matches!(kernel.insts[inst].op, Op::Atomic(..));
    let mut atomics: Vec<Inst> = kernel.placed_insts().filter(is_atomic).collect();
    if atomics.is_empty() || !kernel.objects.keys().any(is_private) {
        return;
    }
    let provenance = Provenance::new(kernel);
    atomics.retain(|&inst| {
        let objects = provenance.objects(kernel.insts[inst].args[0]);
        objects.is_none_or(|objects| objects.iter().copied().any(is_private))
    });
    if atomics.is_empty() {
        return;
    }
    atomics.sort_unstable();
    Builder::edit(kernel, |b| {
        for block in b.kernel.blocks.keys() {
            b.block = block;
            for inst in std::mem::take(&mut b.kernel.blocks[block].insts) {
                if atomics.binary_search(&inst).is_ok() {
                    b.loc = b.kernel.insts[inst].loc;
                    let address = b.kernel.insts[inst].args[0];
                    let is_private = b.value(Op::InSpace(Space::Private), &[address], Type::Bool);
                    let holds = b.binary_const(BinaryOp::Xor, is_private, 1);
                    let assert = Op::Assert("an atomic is not on a local variable".into());
                    b.inst(assert, &[holds], &[], Kind::Assertion.into());
                }
                b.kernel.blocks[block].insts.push(inst);
            }
        }
    });
    super::compact::compact(kernel);
}

/// Answers [`Op::InSpace`] where the objects agree.
pub(super) fn decide_spaces(builder: &mut Builder) -> bool {
    let kernel = &builder.kernel;
    let test = |inst: Inst| match kernel.insts[inst].op {
        Op::InSpace(space) => Some((inst, space)),
        _ => None,
    };
    let tests: Vec<_> = kernel.placed_insts().filter_map(test).collect();
    if tests.is_empty() {
        return false;
    }
    let (provenance, mut changed) = (Provenance::new(kernel), false);
    for (inst, space) in tests {
        let (kernel, pointer) = (&builder.kernel, builder.kernel.insts[inst].args[0]);
        let Some(objects) = provenance.objects(pointer) else { continue };
        let inside = objects.iter().filter(|&&id| kernel.objects[id].space == space).count();
        let if_null = space == Space::Global;
        let otherwise = match inside {
            0 if !objects.is_empty() => false,
            _ if inside == objects.len() => true,
            _ => continue,
        };
        let (op, args) = if otherwise == if_null || root(kernel, pointer).is_some() {
            (Op::Binary(BinaryOp::Or), [builder.constant(Type::Bool, otherwise.into()); 2])
        } else {
            let comparison = if if_null { Comparison::Eq } else { Comparison::Ne };
            (Op::Compare(comparison), [pointer, builder.constant(Type::Ptr, 0)])
        };
        let data = &mut builder.kernel.insts[inst];
        (data.op, data.args, changed) = (op, args[..].into(), true);
    }
    changed
}
