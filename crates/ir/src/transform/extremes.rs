//! Recognises the least or greatest of two integers, however the source chooses it.

use crate::{BinaryOp, Builder, Comparison, Edge, Kernel, Op, Terminator, Value};

/// The operation that gives `if_true` or `if_false` as `condition` would.
pub(super) fn extreme(
    kernel: &Kernel,
    condition: Value,
    if_true: Value,
    if_false: Value,
) -> Option<BinaryOp> {
    let (Op::Compare(Comparison::Lt(sign) | Comparison::Le(sign)), operands) =
        kernel.definition(condition)?
    else {
        return None;
    };
    let choices =
        [([if_true, if_false], BinaryOp::Min(*sign)), ([if_false, if_true], BinaryOp::Max(*sign))];
    let (_, op) = choices.into_iter().find(|(order, _)| order == operands)?;
    (kernel.ty(if_true).is_int() && kernel.ty(if_true).bits() > 1).then_some(op)
}

/// Replaces each branch that only chooses an extreme.
pub(super) fn replace_branches(builder: &mut Builder) -> bool {
    let mut changed = false;
    for block in builder.kernel.blocks.keys() {
        let kernel = &builder.kernel;
        let Terminator::Branch { condition, edges, loc } = &kernel.blocks[block].terminator else {
            continue;
        };
        let [yes, no] = [&edges[0], &edges[1]].map(|edge| past_empty_block(kernel, edge));
        if yes.block != no.block {
            continue;
        }
        let mut differing = (0..yes.args.len()).filter(|&index| yes.args[index] != no.args[index]);
        let (Some(index), None) = (differing.next(), differing.next()) else { continue };
        let (a, b) = (yes.args[index], no.args[index]);
        let Some(op) = extreme(kernel, *condition, a, b) else { continue };
        let mut edge = yes.clone();
        (builder.block, builder.loc) = (block, *loc);
        edge.args[index] = builder.binary(op, a, b);
        builder.jump(edge);
        changed = true;
    }
    changed
}

fn past_empty_block<'a>(kernel: &'a Kernel, edge: &'a Edge) -> &'a Edge {
    let block = &kernel.blocks[edge.block];
    match &block.terminator {
        Terminator::Jump(onward) if block.params.is_empty() && block.insts.is_empty() => onward,
        _ => edge,
    }
}
