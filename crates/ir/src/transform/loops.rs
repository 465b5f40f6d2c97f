//! Gives each loop one edge in and one edge back, where lanes meet before they go round.

use crate::flow::Flow;
use crate::{Block, Builder, Edge};

pub(super) fn unify_loop_edges(builder: &mut Builder) -> bool {
    let flow = Flow::new(&builder.kernel);
    let mut changed = false;
    for header in flow.loops().values().map(|found| found.header) {
        let (latches, entries): (Vec<Block>, Vec<Block>) =
            flow.predecessors(header).iter().partition(|&&from| flow.dominates(header, from));
        for sources in [entries, latches].into_iter().filter(|sources| sources.len() > 1) {
            funnel(builder, &sources, header);
            changed = true;
        }
    }
    changed
}

/// Leads the edges from `sources` to `target` through a new block, and gives it.
pub(super) fn funnel(builder: &mut Builder, sources: &[Block], target: Block) -> Block {
    let block = builder.new_block();
    let params = builder.kernel.blocks[target].params.clone();
    let args = params.iter().map(|&param| builder.block_param(block, builder.ty(param))).collect();
    builder.block = block;
    builder.jump(Edge { block: target, args });
    for &source in sources {
        let edges = builder.kernel.blocks[source].terminator.edges_mut();
        edges.iter_mut().filter(|edge| edge.block == target).for_each(|edge| edge.block = block);
    }
    block
}
