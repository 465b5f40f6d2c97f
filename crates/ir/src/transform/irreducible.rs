//! Gives each cycle with several entries one header, which passes threads on to the entry that
//! they came for. No instruction is copied, so a barrier stays one barrier.

use cranelift_entity::EntitySet;

use crate::flow::Flow;
use crate::{Block, Builder, Comparison, Edge, Kernel, Op, Type, Value};

/// Mends one cycle, and says whether there was one.
pub(super) fn add_header(builder: &mut Builder) -> bool {
    let flow = Flow::new(&builder.kernel);
    let Some(entries) = entries_of_a_cycle(&builder.kernel, &flow) else { return false };
    let header = builder.new_block();
    let selector = builder.block_param(header, Type::I32);
    // The header takes the parameters of all the entries, one entry after another.
    let mut onward = Vec::new();
    for &block in &entries {
        let params = builder.kernel.blocks[block].params.clone();
        let args = params.iter().map(|&param| builder.block_param(header, builder.ty(param)));
        onward.push(Edge { block, args: args.collect() });
    }
    let edges_to =
        |(number, &entry)| flow.predecessors(entry).iter().map(move |&from| (from, entry, number));
    for (from, entry, number) in (0..).zip(&entries).flat_map(edges_to) {
        let way = super::loops::funnel(builder, &[from], entry);
        let mut args: Vec<Value> = vec![builder.constant(Type::I32, number)];
        for edge in &onward {
            if edge.block == entry {
                args.extend(&builder.kernel.blocks[way].params);
            } else {
                args.extend(
                    edge.args.iter().map(|&unused| builder.constant(builder.ty(unused), 0)),
                );
            }
        }
        builder.jump(Edge { block: header, args });
    }
    builder.block = header;
    let last = onward.pop().expect("the cycle has entries");
    for (number, edge) in (0..).zip(onward) {
        let (number, next) = (builder.constant(Type::I32, number), builder.new_block());
        let is_chosen = builder.value(Op::Compare(Comparison::Eq), &[selector, number], Type::Bool);
        builder.branch(is_chosen, edge, next);
        builder.block = next;
    }
    builder.jump(last);
    true
}

/// The entries of a cycle that has several. They all have the same dominator, and the cycle is
/// the strongly connected blocks below it.
fn entries_of_a_cycle(kernel: &Kernel, flow: &Flow) -> Option<Vec<Block>> {
    let is_entered_sideways = |&to: &Block| {
        let is_stray =
            |&from: &Block| flow.position(from) > flow.position(to) && !flow.dominates(to, from);
        flow.predecessors(to).iter().any(is_stray)
    };
    let first = flow.order().iter().copied().find(is_entered_sideways)?;
    let above = flow.dominator(first)?;
    let reach = |neighbours: &dyn Fn(Block) -> Vec<Block>| {
        let (mut seen, mut pending) = (EntitySet::new(), vec![first]);
        while let Some(block) = pending.pop() {
            if block != above && flow.dominates(above, block) && seen.insert(block) {
                pending.extend(neighbours(block));
            }
        }
        seen
    };
    let later = reach(&|block| {
        kernel.blocks[block].terminator.edges().iter().map(|edge| edge.block).collect()
    });
    let earlier = reach(&|block| flow.predecessors(block).to_vec());
    let is_inside = |&block: &Block| later.contains(block) && earlier.contains(block);
    let is_entry =
        |block: &Block| is_inside(block) && !flow.predecessors(*block).iter().all(is_inside);
    Some(flow.order().iter().copied().filter(is_entry).collect())
}
