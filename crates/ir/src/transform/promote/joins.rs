//! Finds the blocks where different values of a slice meet, by iterated dominance frontiers.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::accesses::Accesses;
use super::layout::{Layout, SliceId};
use crate::flow::Flow;
use crate::{Block, Kernel};

/// For each block, the slices that need a parameter there. Some may turn out to be dead.
pub(super) type Joins = SecondaryMap<Block, Vec<SliceId>>;

#[derive(Clone, Default)]
struct Life {
    /// The blocks that write the slice, in dominator order.
    writers: SmallVec<[Block; 4]>,
    /// Whether some block reads it before writing it.
    crosses_blocks: bool,
    /// Whether some read can be reached without going through the first write.
    outlives_first_write: bool,
}

pub(super) fn place(kernel: &Kernel, flow: &Flow, layout: &Layout) -> Joins {
    let frontiers = frontiers(flow);
    let mut joins = Joins::new();
    for (slice, life) in lives(kernel, flow, layout).iter().filter(|(_, life)| life.crosses_blocks)
    {
        let is_in_scope = |block| {
            life.outlives_first_write
                || block != life.writers[0] && flow.dominates(life.writers[0], block)
        };
        let mut pending = life.writers.clone();
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block] {
                if is_in_scope(join) && joins[join].last() != Some(&slice) {
                    joins[join].push(slice);
                    pending.push(join);
                }
            }
        }
    }
    joins
}

fn lives(kernel: &Kernel, flow: &Flow, layout: &Layout) -> SecondaryMap<SliceId, Life> {
    let mut lives: SecondaryMap<SliceId, Life> = SecondaryMap::new();
    for block in flow.dominator_order() {
        for &inst in &kernel.blocks[block].insts {
            let Accesses { read, write } = Accesses::of(kernel, &kernel.insts[inst]);
            for slice in read.into_iter().flat_map(|region| layout.overlapping(region)) {
                let life = &mut lives[slice];
                if life.writers.last() != Some(&block) {
                    life.crosses_blocks = true;
                    life.outlives_first_write |=
                        life.writers.first().is_none_or(|&first| !flow.dominates(first, block));
                }
            }
            for slice in write.into_iter().flat_map(|region| layout.overlapping(region)) {
                if lives[slice].writers.last() != Some(&block) {
                    lives[slice].writers.push(block);
                }
            }
        }
    }
    lives
}

fn frontiers(flow: &Flow) -> SecondaryMap<Block, SmallVec<[Block; 4]>> {
    let mut frontiers: SecondaryMap<Block, SmallVec<[Block; 4]>> = SecondaryMap::new();
    for &join in flow.order() {
        for &from in flow.predecessors(join) {
            for block in std::iter::successors(Some(from), |&block| flow.dominator(block)) {
                if Some(block) == flow.dominator(join) || frontiers[block].last() == Some(&join) {
                    break;
                }
                frontiers[block].push(join);
            }
        }
    }
    frontiers
}
