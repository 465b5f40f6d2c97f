//! Turns a load through a choice of pointers into a choice of loads.
//!
//! `std::max` and its kin return a reference to one of their operands, which would keep both in
//! memory. Loading on each incoming edge reads exactly what the one load did.

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

use super::address::Address;
use super::aliases::Aliases;
use super::loops::funnel;
use crate::flow::Flow;
use crate::{Block, Builder, Def, Edge, Inst, Kernel, Op, Space, Value};

/// Loads of one thing, at a constant offset from a block parameter.
#[derive(Clone)]
struct Repeats {
    param_index: usize,
    offset: u64,
    loads: Vec<Inst>,
}

pub(super) fn sink_loads(builder: &mut Builder) -> bool {
    let flow = Flow::new(&builder.kernel);
    let mut aliases = Aliases::default();
    let mut moved = EntitySet::new();
    for (block, all) in
        early_loads(&builder.kernel, &flow).iter().filter(|(_, all)| !all.is_empty())
    {
        for &from in flow.predecessors(block) {
            let way = funnel(builder, &[from], block);
            let mut args = builder.kernel.blocks[way].params.clone();
            for repeats in all {
                let first = builder.kernel.insts[repeats.loads[0]].clone();
                builder.loc = first.loc;
                let pointer = builder.offset(args[repeats.param_index], repeats.offset as i64);
                args.push(builder.value(first.op, &[pointer], builder.ty(first.results[0])));
            }
            builder.jump(Edge { block, args });
        }
        for repeats in all {
            let ty = builder.ty(builder.kernel.insts[repeats.loads[0]].results[0]);
            let loaded = builder.block_param(block, ty);
            for &load in &repeats.loads {
                aliases.replace(builder.kernel.insts[load].results[0], loaded);
                moved.insert(load);
            }
        }
    }
    for block in builder.kernel.blocks.values_mut() {
        block.insts.retain(|&inst| !moved.contains(inst));
    }
    aliases.apply(&mut builder.kernel);
    !moved.is_empty()
}

/// For each block that is no loop header, the plain loads through its choices of variables that
/// come before anything could change memory. The first of each is in the block itself.
fn early_loads(kernel: &Kernel, flow: &Flow) -> SecondaryMap<Block, Vec<Repeats>> {
    let mut found: SecondaryMap<Block, Vec<Repeats>> = SecondaryMap::new();
    let mut indexes: FxHashMap<_, usize> = FxHashMap::default();
    let mut quiet_since: SecondaryMap<Block, Option<Block>> = SecondaryMap::new();
    for &block in flow.order() {
        let mut join = match flow.predecessors(block) {
            &[only] => quiet_since[only],
            _ => (!flow.is_header(block) && flow.is_reducible()).then_some(block),
        };
        for &inst in &kernel.blocks[block].insts {
            let data = &kernel.insts[inst];
            match (&data.op, join) {
                (&Op::Load(access), Some(join)) if access.atomic.is_none() && !access.volatile => {
                    let key = (join, data.args[0], access, kernel.ty(data.results[0]));
                    if let Some(&index) = indexes.get(&key) {
                        found[join][index].loads.push(inst);
                    } else if join == block
                        && let Some((param_index, offset)) =
                            choice(kernel, flow, block, data.args[0])
                    {
                        indexes.insert(key, found[block].len());
                        found[block].push(Repeats { param_index, offset, loads: vec![inst] });
                    }
                }
                (op, _) if op.is_pure() || matches!(op, Op::Read(_) | Op::Unset) => {}
                _ => join = None,
            }
        }
        quiet_since[block] = join;
    }
    found
}

/// The parameter of `block` that `pointer` is an offset from, if some edge passes it a variable.
fn choice(kernel: &Kernel, flow: &Flow, block: Block, pointer: Value) -> Option<(usize, u64)> {
    let (base, offset) = match kernel.definition(pointer) {
        Some((Op::Offset, &[base, offset])) => (base, kernel.constant(offset)?),
        _ => (pointer, 0),
    };
    if kernel.values[base].def != Def::BlockParam(block) {
        return None;
    }
    let index = kernel.blocks[block].params.iter().position(|&param| param == base)?;
    let edges =
        flow.predecessors(block).iter().flat_map(|&from| kernel.blocks[from].terminator.edges());
    let mut passed = edges
        .filter(|edge| edge.block == block)
        .filter_map(|edge| Address::of(kernel, edge.args[index]));
    passed.any(|at| kernel.objects[at.object].space == Space::Private).then_some((index, offset))
}
