//! Answers [`Op::InSpace`] where the pointer's possible objects agree.

use super::address::root;
use crate::provenance::Provenance;
use crate::{BinaryOp, Builder, Comparison, Inst, Op, Space, Type};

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
