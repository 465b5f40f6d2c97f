//! Shortens the control flow: skips blocks that only pass it on, and joins straight runs.

use std::mem::take;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::aliases::Aliases;
use super::fold::evaluate;
use crate::flow::Flow;
use crate::{Block, BlockData, Builder, Def, Edge, Kernel, Terminator, Value};

/// The most instructions that a skipped block may spend on its condition.
const MAX_SKIPPED_INSTS: usize = 4;
/// How far a condition is searched for a value that may be uninitialised.
const MAX_CONDITION_DEPTH: u32 = 4;

/// Redirects each edge past blocks in which it decides everything: empty ones, and those that
/// branch on a constant that it passes, as after `a && b`. Loops keep their headers and gain no
/// edges to them, so a reducible graph stays so.
pub(super) fn thread_jumps(builder: &mut Builder) -> bool {
    let flow = Flow::new(&builder.kernel);
    let exporting = exporting_blocks(&builder.kernel);
    let mut edge_counts = edge_counts(&builder.kernel, &flow);
    let mut headers = EntitySet::new();
    for &block in flow.order() {
        let edges = builder.kernel.blocks[block].terminator.edges().iter();
        headers.extend(
            edges.map(|edge| edge.block).filter(|&to| flow.position(to) <= flow.position(block)),
        );
    }
    let mut changed = false;
    for &block in flow.order().iter().rev() {
        let mut terminator = take(&mut builder.kernel.blocks[block].terminator);
        let mut side = 0;
        while let Some(edge) = terminator.edges().get(side) {
            let skipped = edge.block;
            let is_only_jump = edge_counts[skipped] == 1
                && matches!(builder.kernel.blocks[skipped].terminator, Terminator::Jump(_));
            let onward = (!headers.contains(skipped) && !exporting.contains(skipped))
                .then(|| follow(builder, edge))
                .flatten()
                .filter(|onward| is_only_jump || !headers.contains(onward.block));
            let Some(onward) = onward else {
                side += 1;
                continue;
            };
            let target = onward.block;
            match &terminator {
                Terminator::Branch { condition, edges, .. } if edges[1 - side].block == target => {
                    if edges[1 - side] != onward || !is_plainly_set(&builder.kernel, *condition, 0)
                    {
                        side += 1;
                        continue;
                    }
                    (terminator, side) = (Terminator::Jump(onward), 0);
                }
                _ => terminator.edges_mut()[side] = onward,
            }
            edge_counts[target] += 1;
            edge_counts[skipped] -= 1;
            changed = true;
        }
        builder.kernel.blocks[block].terminator = terminator;
    }
    changed
}

/// Appends each block that has one predecessor, which jumps to it, to that predecessor. Empties
/// unreachable blocks.
pub(super) fn merge_blocks(kernel: &mut Kernel) -> bool {
    let flow = Flow::new(kernel);
    let mut aliases = Aliases::default();
    let mut changed = false;
    for &block in flow.order() {
        let mut data = take(&mut kernel.blocks[block]);
        while let Terminator::Jump(edge) = &data.terminator
            && flow.predecessors(edge.block).len() == 1
        {
            let next = take(&mut kernel.blocks[edge.block]);
            next.params.iter().zip(&edge.args).for_each(|(&old, &new)| aliases.replace(old, new));
            data.insts.extend(next.insts);
            data.terminator = next.terminator;
            changed = true;
        }
        kernel.blocks[block] = data;
    }
    for (_, data) in kernel.blocks.iter_mut().filter(|&(block, _)| !flow.is_reachable(block)) {
        *data = BlockData::default();
    }
    aliases.apply(kernel);
    changed
}

fn edge_counts(kernel: &Kernel, flow: &Flow) -> SecondaryMap<Block, usize> {
    let mut counts = SecondaryMap::new();
    kernel.blocks.keys().for_each(|block| counts[block] = flow.predecessors(block).len());
    counts
}

/// The blocks that define a value which another block uses.
fn exporting_blocks(kernel: &Kernel) -> EntitySet<Block> {
    let mut homes: SecondaryMap<_, Option<Block>> = SecondaryMap::new();
    for (block, data) in &kernel.blocks {
        data.insts.iter().for_each(|&inst| homes[inst] = Some(block));
    }
    let mut exporting = EntitySet::new();
    for (block, data) in &kernel.blocks {
        let args = data.insts.iter().flat_map(|&inst| kernel.insts[inst].args.iter().copied());
        let definers =
            args.chain(data.terminator.args()).filter_map(|arg| match kernel.values[arg].def {
                Def::Result(inst) => homes[inst],
                Def::BlockParam(home) => Some(home),
                _ => None,
            });
        exporting.extend(definers.filter(|&home| home != block));
    }
    exporting
}

/// The edge by which a thread that takes `edge` leaves its target, if it does nothing there.
fn follow(builder: &mut Builder, edge: &Edge) -> Option<Edge> {
    let block = &builder.kernel.blocks[edge.block];
    if block.insts.len() > MAX_SKIPPED_INSTS {
        return None;
    }
    let mut known: FxHashMap<Value, Value> =
        block.params.iter().copied().zip(edge.args.iter().copied()).collect();
    let look_up = |known: &FxHashMap<_, _>, value| known.get(&value).copied().unwrap_or(value);
    for inst in block.insts.clone() {
        let mut data = builder.kernel.insts[inst].clone();
        data.args.iter_mut().for_each(|arg| *arg = look_up(&known, *arg));
        let bits = evaluate(&builder.kernel, &data)?;
        known.insert(data.results[0], builder.constant(builder.ty(data.results[0]), bits));
    }
    let onward = match &builder.kernel.blocks[edge.block].terminator {
        Terminator::Jump(onward) => onward,
        Terminator::Branch { condition, edges, .. } => {
            &edges[usize::from(builder.kernel.constant(look_up(&known, *condition))? == 0)]
        }
        Terminator::Exit | Terminator::Abort => return None,
    };
    let args = onward.args.iter().map(|&arg| look_up(&known, arg)).collect();
    Some(Edge { block: onward.block, args })
}

/// A branch on an uninitialised value is a fault even if both ways do the same.
fn is_plainly_set(kernel: &Kernel, value: Value, depth: u32) -> bool {
    match kernel.definition(value) {
        Some((op, args)) => {
            op.is_pure()
                && depth < MAX_CONDITION_DEPTH
                && args.iter().all(|&arg| is_plainly_set(kernel, arg, depth + 1))
        }
        None => !matches!(kernel.values[value].def, Def::BlockParam(_)),
    }
}
