//! Turns a load through a choice of pointers into a choice of loads.
//!
//! `std::max` and its kin return a reference to one of their operands, which would keep both in
//! memory. Loading on each incoming edge reads exactly what the one load did.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::address::Address;
use super::aliases::Aliases;
use super::loops::funnel;
use crate::flow::Flow;
use crate::{Block, Builder, Def, Edge, Inst, Kernel, Op, Space, Value};

pub(super) fn sink_loads(builder: &mut Builder) -> bool {
    let flow = Flow::new(&builder.kernel);
    let mut aliases = Aliases::default();
    let mut moved = EntitySet::new();
    let mut changed_blocks = EntitySet::new();
    for (pointer, (block, loads)) in early_loads(&builder.kernel, &flow) {
        let kernel = &builder.kernel;
        let first = kernel.insts[loads[0]].clone();
        let ty = kernel.ty(first.results[0]);
        let is_alike = |&load: &Inst| {
            kernel.insts[load].op == first.op && kernel.ty(kernel.insts[load].results[0]) == ty
        };
        let is_variable = |arg| {
            Address::of(kernel, arg)
                .is_some_and(|at| kernel.objects[at.object].space == Space::Private)
        };
        // Once a block has changed, `flow` no longer knows its predecessors.
        if changed_blocks.contains(block) || !loads.iter().all(is_alike) {
            continue;
        }
        let Some(index) = kernel.blocks[block].params.iter().position(|&p| p == pointer) else {
            continue;
        };
        let passed = |&from: &Block| {
            kernel.blocks[from].terminator.edges().iter().filter(move |edge| edge.block == block)
        };
        if !flow
            .predecessors(block)
            .iter()
            .flat_map(passed)
            .any(|edge| is_variable(edge.args[index]))
        {
            continue;
        }
        changed_blocks.insert(block);
        let ways: Vec<Block> =
            flow.predecessors(block).iter().map(|&from| funnel(builder, &[from], block)).collect();
        let loaded = builder.block_param(block, ty);
        builder.loc = first.loc;
        for way in ways {
            builder.block = way;
            let mut args = builder.kernel.blocks[way].params.clone();
            args.push(builder.value(first.op.clone(), &[args[index]], ty));
            builder.jump(Edge { block, args });
        }
        for load in loads {
            aliases.replace(builder.kernel.insts[load].results[0], loaded);
            moved.insert(load);
        }
    }
    for block in builder.kernel.blocks.values_mut() {
        block.insts.retain(|&inst| !moved.contains(inst));
    }
    aliases.apply(&mut builder.kernel);
    !moved.is_empty()
}

/// For a parameter of a block that is no loop header, the plain loads through it that come before
/// anything could change memory, if the first is in the block itself.
fn early_loads(kernel: &Kernel, flow: &Flow) -> BTreeMap<Value, (Block, Vec<Inst>)> {
    let mut loads: BTreeMap<Value, (Block, Vec<Inst>)> = BTreeMap::new();
    let mut quiet_since: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    for &block in flow.order() {
        let mut join = match flow.predecessors(block) {
            &[only] => quiet_since[only],
            _ => (!flow.is_header(block) && flow.is_reducible()).then_some(block),
        };
        for &inst in &kernel.blocks[block].insts {
            let data = &kernel.insts[inst];
            match (&data.op, join) {
                (Op::Load(access), Some(join)) if access.atomic.is_none() && !access.volatile => {
                    let pointer = data.args[0];
                    let is_sure = join == block || loads.contains_key(&pointer);
                    if is_sure && kernel.values[pointer].def == Def::BlockParam(join) {
                        loads.entry(pointer).or_insert((join, Vec::new())).1.push(inst);
                    }
                }
                (op, _) if op.is_pure() || matches!(op, Op::Read(_) | Op::Unset) => {}
                _ => join = None,
            }
        }
        quiet_since[block] = join;
    }
    loads
}
