//! Finds the short loops of SYCL's headers, which are unrolled while they are lifted.
//!
//! Every operation on an `id`, a `range` or a `vec` is such a loop. Left as one, it would keep its
//! operands in memory.

use std::ops::RangeInclusive;

use warpvet_ir::{BinaryOp, Comparison};

use super::*;

/// The lanes of the widest `vec`.
const MOST_TURNS: u64 = 16;

/// `for (i = A; i < B; ++i)`, with constants for `A` and `B`, where nothing else changes `i`.
pub(super) struct CountedLoop {
    /// The `alloca` of `i`.
    pub counter: InstrId,
    /// From the test to the step.
    pub blocks: RangeInclusive<BlockId>,
    /// What `i` holds at the place being lifted.
    pub value: Lifted,
}

/// All the function's loops, or none if any is of another kind.
pub(super) fn counted_loops(function: &Function) -> Vec<CountedLoop> {
    let edges = || {
        let blocks = function.blocks.keys();
        blocks.flat_map(|from| function.successors(from).iter().map(move |&to| (from, to)))
    };
    let loops = edges().filter(|(from, to)| to <= from).map(|(step, test)| {
        let blocks = test..=step;
        let is_entered_midway =
            edges().any(|(from, to)| !blocks.contains(&from) && to != test && blocks.contains(&to));
        let counter = counter(function, &blocks).filter(|_| !is_entered_midway)?;
        Some(CountedLoop { counter, blocks, value: Lifted::default() })
    });
    loops.collect::<Option<_>>().unwrap_or_default()
}

fn counter(function: &Function, blocks: &RangeInclusive<BlockId>) -> Option<InstrId> {
    let defined = |operand: &Operand| Some(&function.instrs[operand.instr()?]);
    let loaded = |operand: &Operand| {
        let mut instr = defined(operand)?;
        if matches!(instr.opcode, Opcode::Cast(_) | Opcode::Same) {
            instr = defined(&instr.args[0])?;
        }
        matches!(instr.opcode, Opcode::Load(_)).then(|| instr.args[0].instr())?
    };
    let branch = &function.instrs[*function.blocks[*blocks.start()].last()?];
    let Opcode::Branch([_, exit]) = branch.opcode else { return None };
    let test = defined(&branch.args[0])?;
    let Opcode::Compare { comparison: Comparison::Lt(_), swapped: false } = test.opcode else {
        return None;
    };
    let counter = loaded(&test.args[0])?;
    let is_step = |value: &Operand| {
        let sum = defined(value).and_then(|it| match it.opcode {
            Opcode::Same => defined(&it.args[0]),
            _ => Some(it),
        });
        sum.is_some_and(|sum| {
            matches!(sum.opcode, Opcode::Binary(BinaryOp::Add, _))
                && (loaded(&sum.args[0]), sum.args[1].number()) == (Some(counter), Some(1))
        })
    };
    let mut stores = Vec::new();
    for (block, instrs) in &function.blocks {
        for instr in instrs.iter().map(|&id| &function.instrs[id]) {
            match (&instr.opcode, instr.args.iter().position(|arg| arg.instr() == Some(counter))) {
                (_, None) | (Opcode::Load(_) | Opcode::Declare, _) => {}
                (Opcode::Store(_), Some(1)) => stores.push((block, &instr.args[0])),
                _ => return None,
            }
        }
    }
    let [(before, start), (last, step)] = stores[..] else { return None };
    let is_counted = matches!(function.instrs[counter].opcode, Opcode::Alloca { .. })
        && function.successors(before) == [*blocks.start()]
        && (start.number()?.max(test.args[1].number()?) <= MOST_TURNS)
        && last == *blocks.end()
        && is_step(step)
        && !blocks.contains(&exit);
    is_counted.then_some(counter)
}
