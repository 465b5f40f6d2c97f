//! Gives a block of its own to each arm of a select, and each edge, that may discard a result.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{checked_values, has_float_check, is_movable};
use crate::{Block, Builder, Def, Edge, Inst, Kernel, Op, Terminator, Type, Value};

pub(super) struct Split {
    pub changed: bool,
    /// Whether a select was left, because another may discard its result.
    pub has_more: bool,
}

/// How a value is used.
#[derive(Clone, Copy, Default)]
struct Uses {
    /// For more than a condition.
    kept: bool,
    /// Whenever its block runs.
    always: bool,
    /// By an arm of a select.
    chosen: bool,
}

pub(super) fn split(builder: &mut Builder, is_last_round: bool) -> Split {
    let kernel = &builder.kernel;
    let uses = uses(kernel);
    let mut discardable = checked_values(kernel);
    for inst in kernel.insts.values().filter(|inst| is_movable(kernel, inst)) {
        let inherits = inst.args.iter().any(|&arg| discardable.contains(arg));
        if uses[inst.results[0]].always || !inherits && !has_float_check(inst) {
            discardable.remove(inst.results[0]);
        }
    }
    let mut split = Split { changed: false, has_more: false };
    let mut selects = EntitySet::new();
    for (inst, data) in kernel.insts.iter().filter(|(_, data)| data.op == Op::Select) {
        if data.args[1..].iter().any(|&arm| discardable.contains(arm)) {
            let result = data.results[0];
            if !is_last_round && uses[result].chosen && discardable.contains(result) {
                split.has_more = true;
            } else {
                selects.insert(inst);
            }
        }
    }
    for block in builder.kernel.blocks.keys() {
        split.changed |=
            split_edges(builder, block, &discardable) | split_selects(builder, block, &selects);
    }
    split
}

fn uses(kernel: &Kernel) -> SecondaryMap<Value, Uses> {
    let mut homes = SecondaryMap::<Value, Option<Block>>::new();
    for (block, data) in &kernel.blocks {
        let results = data.insts.iter().flat_map(|&inst| &kernel.insts[inst].results);
        results.for_each(|&result| homes[result] = Some(block));
    }
    let mut uses = SecondaryMap::<Value, Uses>::new();
    for (block, data) in kernel.blocks.iter().rev() {
        let note = |uses: &mut SecondaryMap<Value, Uses>, value: Value, by: Uses| {
            let known = &mut uses[value];
            known.kept |= by.kept;
            known.always |= by.always && homes[value] == Some(block);
            known.chosen |= by.chosen;
        };
        let always = matches!(data.terminator, Terminator::Jump(_));
        for &arg in data.terminator.edges().iter().flat_map(|edge| &edge.args) {
            note(&mut uses, arg, Uses { kept: true, always, chosen: false });
        }
        for inst in data.insts.iter().rev().map(|&inst| &kernel.insts[inst]) {
            let own = inst.results.first().map_or(Uses::default(), |&result| uses[result]);
            for (index, &arg) in inst.args.iter().enumerate() {
                let by = match inst.op {
                    Op::Select if kernel.ty(inst.results[0]) != Type::Bool => {
                        Uses { kept: index > 0, always: false, chosen: index > 0 }
                    }
                    _ if is_movable(kernel, inst) || inst.op.is_pure() && !own.kept => own,
                    _ => Uses { kept: true, always: true, chosen: false },
                };
                note(&mut uses, arg, by);
            }
        }
    }
    uses
}

fn split_edges(builder: &mut Builder, block: Block, discardable: &EntitySet<Value>) -> bool {
    let mut terminator = std::mem::take(&mut builder.kernel.blocks[block].terminator);
    let mut changed = false;
    if let Terminator::Branch { edges, .. } = &mut terminator {
        for edge in
            edges.iter_mut().filter(|edge| edge.args.iter().any(|&arg| discardable.contains(arg)))
        {
            builder.block = builder.new_block();
            let onward = std::mem::replace(edge, builder.block.into());
            builder.jump(onward);
            changed = true;
        }
    }
    builder.kernel.blocks[block].terminator = terminator;
    changed
}

fn split_selects(builder: &mut Builder, block: Block, selects: &EntitySet<Inst>) -> bool {
    let insts = std::mem::take(&mut builder.kernel.blocks[block].insts);
    let terminator = std::mem::take(&mut builder.kernel.blocks[block].terminator);
    builder.block = block;
    for inst in insts {
        if !selects.contains(inst) {
            builder.kernel.blocks[builder.block].insts.push(inst);
            continue;
        }
        let select = builder.kernel.insts[inst].clone();
        let [yes, no, join] = [(); 3].map(|()| builder.new_block());
        builder.loc = select.loc;
        builder.branch(select.args[0], yes, no);
        for (arm, &value) in [yes, no].into_iter().zip(&select.args[1..]) {
            builder.block = arm;
            builder.jump(Edge { block: join, args: vec![value] });
        }
        builder.kernel.blocks[join].params.push(select.results[0]);
        builder.kernel.values[select.results[0]].def = Def::BlockParam(join);
        builder.block = join;
    }
    builder.terminate(terminator);
    builder.block != block
}
