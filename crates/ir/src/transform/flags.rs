//! Narrows the byte-sized block parameters that hold a source `bool` to `Bool`.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::aliases::Aliases;
use crate::uses::Flows;
use crate::{Block, Builder, CastOp, Def, Kernel, Op, Sign, Type, Value};

pub(super) fn narrow_flags(builder: &mut Builder) -> bool {
    let flags = flags(&builder.kernel);
    let is_param = |flag| matches!(builder.kernel.values[flag].def, Def::BlockParam(_));
    if !flags.iter().any(is_param) {
        return false;
    }
    // Each flag changes type where it is defined, and its users get it widened again. Where those
    // are flags too, they narrow that, and folding takes the pair of casts away.
    let mut widened = Aliases::default();
    let mut conversions: SecondaryMap<Block, Vec<_>> = SecondaryMap::new();
    for block in builder.kernel.blocks.keys() {
        builder.block = block;
        let insts = std::mem::take(&mut builder.kernel.blocks[block].insts);
        for (index, old) in builder.kernel.blocks[block].params.clone().into_iter().enumerate() {
            if flags.contains(old) {
                let new = builder.block_param(block, Type::Bool);
                widened.replace(old, builder.resize(new, Type::I8, Sign::Unsigned));
                conversions[block].push(index);
            }
        }
        for inst in insts {
            let data = builder.kernel.insts[inst].clone();
            match (&data.op, &data.results[..]) {
                (Op::Read(_) | Op::Unset, &[old]) if flags.contains(old) => {
                    builder.loc = data.loc;
                    let narrow = |&arg| builder.cast(CastOp::Truncate, arg, Type::Bool);
                    let args: Vec<Value> = data.args.iter().map(narrow).collect();
                    let new = builder.value(data.op, &args, Type::Bool);
                    widened.replace(old, builder.resize(new, Type::I8, Sign::Unsigned));
                }
                _ => builder.kernel.blocks[block].insts.push(inst),
            }
        }
    }
    for block in builder.kernel.blocks.keys() {
        builder.block = block;
        let mut terminator = std::mem::take(&mut builder.kernel.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            for &index in &conversions[edge.block] {
                edge.args.push(builder.cast(CastOp::Truncate, edge.args[index], Type::Bool));
            }
        }
        builder.terminate(terminator);
    }
    widened.apply(&mut builder.kernel);
    true
}

/// The bytes that are 0, 1 or unset, and of which nothing but other flags reads more than one bit.
fn flags(kernel: &Kernel) -> EntitySet<Value> {
    let is_bit = |value| match kernel.definition(value) {
        Some((Op::Cast(CastOp::Extend(Sign::Unsigned)), &[from])) => kernel.ty(from) == Type::Bool,
        _ => kernel.constant(value).is_some_and(|bits| bits <= 1),
    };
    let mut flags = EntitySet::new();
    let mut others = Vec::new();
    for (value, data) in kernel.values.iter().filter(|(_, data)| data.ty == Type::I8) {
        match (data.def, kernel.definition(value)) {
            (Def::BlockParam(_), _) | (_, Some((Op::Read(_) | Op::Unset, _))) => {
                _ = flags.insert(value)
            }
            _ if is_bit(value) => {}
            _ => others.push(value),
        }
    }
    let mut links = Vec::new();
    for inst in kernel.placed_insts().map(|inst| &kernel.insts[inst]) {
        match inst.op {
            Op::Read(_) => {
                links.extend([(inst.args[0], inst.results[0]), (inst.results[0], inst.args[0])])
            }
            Op::Cast(CastOp::Truncate) => {}
            _ => others.extend(inst.args.iter().filter(|&&arg| flags.contains(arg))),
        }
    }
    for edge in kernel.blocks.values().flat_map(|block| block.terminator.edges()) {
        let passed =
            kernel.blocks[edge.block].params.iter().copied().zip(edge.args.iter().copied());
        links.extend(passed.filter(|&(_, arg)| flags.contains(arg)));
    }
    let flows = Flows::with_edges(kernel, links);
    others.iter().for_each(|&value| _ = flags.remove(value));
    while let Some(value) = others.pop() {
        others.extend(flows.targets(value).iter().filter(|&&next| flags.remove(next)));
    }
    flags
}
