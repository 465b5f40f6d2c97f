//! The shape of a kernel's control flow: order, dominators and loops. Nothing here recurses.

mod dominators;

use std::ops::Range;
use std::sync::OnceLock;

use cranelift_entity::{EntityRef, PrimaryMap, entity_impl};
use smallvec::SmallVec;

use self::dominators::{Graph, NONE, Search};
use crate::{Block, Kernel, Terminator};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct LoopId(u32);
entity_impl!(LoopId, "loop");

/// The blocks that `header` dominates and that lead back to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Loop {
    pub header: Block,
    pub parent: Option<LoopId>,
    /// Where its blocks, those of inner loops included, are in [`Flow::order`].
    pub positions: Range<usize>,
}

/// Facts about the blocks that the entry reaches. The others have no place in any relation.
#[derive(Clone, Debug)]
pub struct Flow {
    order: Vec<Block>,
    positions: Vec<usize>,
    predecessors: Vec<SmallVec<[Block; 2]>>,
    dominators: Vec<usize>,
    /// The numbers that each block's subtree has in a preorder of the dominator tree.
    subtrees: Vec<Range<usize>>,
    loop_of: Vec<Option<LoopId>>,
    loops: PrimaryMap<LoopId, Loop>,
    reducible: bool,
    exits: Vec<usize>,
    aborts: Vec<usize>,
    post_dominators: OnceLock<Vec<usize>>,
}

impl Flow {
    pub fn new(kernel: &Kernel) -> Self {
        let graph: Graph = (kernel.blocks.values())
            .map(|block| block.terminator.edges().iter().map(|edge| edge.block.index()).collect())
            .collect();
        let search = Search::new(&graph, kernel.entry().index());
        let reversed = search.reversed(&graph);
        let dominators = search.dominators(&reversed);
        let ending_in = |end: Terminator| {
            let ends = |&block: &usize| kernel.blocks[Block::new(block)].terminator == end;
            search.preorder.iter().copied().filter(ends).collect()
        };
        let mut flow = Flow {
            order: Vec::with_capacity(search.preorder.len()),
            positions: vec![NONE; graph.len()],
            predecessors: (reversed.iter())
                .map(|from| from.iter().map(|&block| Block::new(block)).collect())
                .collect(),
            subtrees: subtrees(&search, &dominators),
            dominators,
            loop_of: vec![None; graph.len()],
            loops: PrimaryMap::new(),
            reducible: true,
            exits: ending_in(Terminator::Exit),
            aborts: ending_in(Terminator::Abort),
            post_dominators: OnceLock::new(),
        };
        flow.lay_out(&search.postorder, &reversed);
        flow.reducible = flow.order.iter().all(|&to| {
            let is_natural =
                |&from| flow.position(from) < flow.position(to) || flow.dominates(to, from);
            flow.predecessors(to).iter().all(is_natural)
        });
        flow
    }

    /// The reachable blocks, each before those that it leads to except along a loop's back edge.
    /// Every loop is contiguous, header first.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    /// The block's index in [`Self::order`], or `usize::MAX` if it is unreachable.
    #[inline]
    pub fn position(&self, block: Block) -> usize {
        self.positions[block.index()]
    }

    pub fn is_reachable(&self, block: Block) -> bool {
        self.position(block) != NONE
    }

    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    /// The nearest other block that every path from the entry to `block` goes through.
    pub fn dominator(&self, block: Block) -> Option<Block> {
        let dominator = self.dominators[block.index()];
        (dominator != NONE).then(|| Block::new(dominator))
    }

    /// Whether every path from the entry to `b` goes through `a`. A block dominates itself.
    #[inline]
    pub fn dominates(&self, a: Block, b: Block) -> bool {
        self.subtrees[a.index()].contains(&self.subtrees[b.index()].start)
    }

    /// The reachable blocks, each followed at once by those that it dominates, and otherwise
    /// after those that lead to it except along a back edge.
    pub fn dominator_order(&self) -> Vec<Block> {
        let mut blocks = self.order.clone();
        self.order.iter().for_each(|&block| blocks[self.subtrees[block.index()].start] = block);
        blocks
    }

    /// The nearest other block where all paths from `block` meet, leaving out those that can
    /// only abort. `None` if they meet only by exiting.
    pub fn post_dominator(&self, block: Block) -> Option<Block> {
        let found = self.post_dominators.get_or_init(|| self.find_post_dominators())[block.index()];
        (found < self.positions.len()).then(|| Block::new(found))
    }

    /// The innermost loop that `block` is in.
    pub fn loop_of(&self, block: Block) -> Option<LoopId> {
        self.loop_of[block.index()]
    }

    /// The loops in the order of their headers, so each comes before those inside it.
    pub fn loops(&self) -> &PrimaryMap<LoopId, Loop> {
        &self.loops
    }

    pub fn is_header(&self, block: Block) -> bool {
        self.loop_of(block).is_some_and(|id| self.loops[id].header == block)
    }

    /// Whether every cycle is one of [`Self::loops`]. A cycle with two entries is not.
    pub fn is_reducible(&self) -> bool {
        self.reducible
    }

    /// For each block, the header of the innermost loop around it other than its own, and
    /// whether it heads a loop.
    fn nest(&self, postorder: &[usize], reversed: &Graph) -> (Vec<usize>, Vec<bool>) {
        let mut around = vec![NONE; reversed.len()];
        let mut is_header = vec![false; reversed.len()];
        // A union-find from each block to the header of the outermost loop found so far.
        let mut outermost: Vec<usize> = (0..reversed.len()).collect();
        let mut pending: Vec<usize> = Vec::new();
        for &header in postorder {
            let is_latch = |&&from: &&usize| self.dominates(Block::new(header), Block::new(from));
            pending.extend(reversed[header].iter().filter(is_latch));
            is_header[header] = !pending.is_empty();
            while let Some(mut block) = pending.pop() {
                while outermost[block] != block {
                    outermost[block] = outermost[outermost[block]];
                    block = outermost[block];
                }
                if block != header {
                    (around[block], outermost[block]) = (header, header);
                    pending.extend(&reversed[block]);
                }
            }
        }
        (around, is_header)
    }

    /// Lists the blocks in reverse postorder, but with each loop whole at its header's place.
    fn lay_out(&mut self, postorder: &[usize], reversed: &Graph) {
        let (around, is_header) = self.nest(postorder, reversed);
        let mut sizes = vec![1; reversed.len()];
        for &block in postorder.iter().filter(|&&block| around[block] != NONE) {
            sizes[around[block]] += sizes[block];
        }
        self.order.resize(postorder.len(), Block::new(0));
        let (mut next_outside, mut next_inside) = (0, vec![0; reversed.len()]);
        for &block in postorder.iter().rev() {
            let next = next_inside.get_mut(around[block]).unwrap_or(&mut next_outside);
            let position = std::mem::replace(next, *next + sizes[block]);
            next_inside[block] = position + 1;
            self.positions[block] = position;
            self.order[position] = Block::new(block);
        }
        for (position, &block) in self.order.iter().enumerate() {
            let index = block.index();
            let parent = self.loop_of.get(around[index]).copied().flatten();
            let positions = position..position + sizes[index];
            let own = is_header[index]
                .then(|| self.loops.push(Loop { header: block, parent, positions }));
            self.loop_of[index] = own.or(parent);
        }
    }

    fn find_post_dominators(&self) -> Vec<usize> {
        let end = self.positions.len();
        let mut backward: Graph = (self.predecessors.iter())
            .map(|from| from.iter().map(|block| block.index()).collect())
            .collect();
        // An endless loop is taken to end at its last block, so that paths in it still meet.
        let mut ends = vec![false; end];
        let mut mark_ending = |mut pending: Vec<usize>| {
            let is_new = pending.iter().any(|&block| !ends[block]);
            while let Some(block) = pending.pop() {
                if !std::mem::replace(&mut ends[block], true) {
                    pending.extend(&backward[block]);
                }
            }
            is_new
        };
        mark_ending([&self.exits[..], &self.aborts[..]].concat());
        let last_blocks = self.order.iter().rev().map(|block| block.index());
        let endless = last_blocks.filter(|&block| mark_ending(vec![block]));
        let roots = self.exits.iter().copied().chain(endless).collect();
        backward.push(roots);
        let search = Search::new(&backward, end);
        search.dominators(&search.reversed(&backward))
    }
}

fn subtrees(search: &Search, dominators: &[usize]) -> Vec<Range<usize>> {
    let mut sizes = vec![1; dominators.len()];
    for &block in search.postorder.iter().filter(|&&block| dominators[block] != NONE) {
        sizes[dominators[block]] += sizes[block];
    }
    let mut subtrees = vec![NONE..NONE; dominators.len()];
    let (mut next_root, mut next_child) = (0, vec![0; dominators.len()]);
    for &block in search.postorder.iter().rev() {
        let next = next_child.get_mut(dominators[block]).unwrap_or(&mut next_root);
        let start = std::mem::replace(next, *next + sizes[block]);
        next_child[block] = start + 1;
        subtrees[block] = start..start + sizes[block];
    }
    subtrees
}
