//! One walk down the dominator tree that folds constants and branches, applies identities, and
//! reuses the results of repeated operations.

mod bits;
mod constants;
mod identities;

use std::mem::take;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(super) use self::constants::evaluate;
use super::aliases::Aliases;
use super::checks::waived_at;
use crate::flow::Flow;
use crate::{
    BinaryOp, Block, BlockData, Builder, Inst, InstData, Kernel, ObjectId, Op, Terminator, Type,
    Value,
};

pub(super) fn fold(builder: &mut Builder) -> bool {
    let flow = Flow::new(&builder.kernel);
    let mut folder = Folder {
        tables: constants::tables(&builder.kernel),
        builder,
        flow: &flow,
        aliases: Aliases::default(),
        done: SecondaryMap::new(),
        computed: FxHashMap::default(),
        changed: false,
    };
    flow.dominator_order().into_iter().for_each(|block| folder.block(block));
    folder.changed
}

type Computation = (Op, SmallVec<[Value; 4]>, Option<Type>);

struct Folder<'a> {
    builder: &'a mut Builder,
    flow: &'a Flow,
    /// The objects whose initial bytes never change.
    tables: EntitySet<ObjectId>,
    aliases: Aliases,
    /// For each block that has been folded, whether it can still be reached.
    done: SecondaryMap<Block, Option<bool>>,
    /// The latest instruction that did each computation. Once the walk has left the blocks that
    /// it dominates, it does not come back.
    computed: FxHashMap<Computation, (Block, Inst)>,
    changed: bool,
}

impl Folder<'_> {
    fn block(&mut self, block: Block) {
        let is_live = self.enter(block);
        self.done[block] = Some(is_live);
        if !is_live {
            self.builder.kernel.blocks[block] = BlockData::default();
            return;
        }
        self.builder.block = block;
        let mut pending = take(&mut self.builder.kernel.blocks[block].insts);
        let mut kept = Vec::with_capacity(pending.len());
        pending.reverse();
        while let Some(inst) = pending.pop() {
            if self.is_needed(inst) {
                kept.push(inst);
            } else {
                // What the builder has appended to replace it is folded next.
                pending.extend(self.builder.kernel.blocks[block].insts.drain(..).rev());
                self.changed = true;
            }
        }
        self.builder.kernel.blocks[block].insts = kept;
        self.terminator(block);
    }

    /// Replaces each parameter that can have only one value. Says whether any edge is left.
    fn enter(&mut self, block: Block) -> bool {
        let kernel = &self.builder.kernel;
        if block == kernel.entry() {
            return true;
        }
        if self.flow.dominator(block).is_some_and(|above| self.done[above] == Some(false)) {
            return false;
        }
        let edges_from = |&from: &Block| {
            let edges = kernel.blocks[from].terminator.edges().iter();
            edges.filter(|edge| edge.block == block).map(move |edge| (from, &edge.args))
        };
        let edges: SmallVec<[_; 4]> =
            self.flow.predecessors(block).iter().flat_map(edges_from).collect();
        let Some(&(_, first)) = edges.iter().find(|&&(from, _)| self.done[from].is_some()) else {
            return edges.iter().any(|&(from, _)| !self.flow.dominates(block, from));
        };
        for (index, &param) in kernel.blocks[block].params.iter().enumerate() {
            let mut args = edges.iter().map(|(_, args)| self.aliases.resolve(args[index]));
            if args.all(|arg| arg == first[index] || arg == param) {
                self.aliases.replace(param, first[index]);
                self.changed = true;
            }
        }
        true
    }

    fn is_needed(&mut self, inst: Inst) -> bool {
        let data = &mut self.builder.kernel.insts[inst];
        self.aliases.update(&mut data.args);
        self.builder.loc = data.loc;
        identities::put_constant_last(&mut self.builder.kernel, inst);
        constants::drop_passing_checks(&mut self.builder.kernel, inst);
        let (kernel, data) = (&self.builder.kernel, &self.builder.kernel.insts[inst]);
        let Some(&result) = data.results.first() else {
            return !constants::does_nothing(kernel, data) && self.earlier(inst).is_none();
        };
        let bits = evaluate(kernel, data).or_else(|| constants::load(kernel, &self.tables, data));
        let replacement = match bits {
            Some(bits) => Some(self.builder.constant(kernel.ty(result), bits)),
            None => identities::simplified(self.builder, inst).or_else(|| {
                self.earlier(inst).map(|earlier| self.builder.kernel.insts[earlier].results[0])
            }),
        };
        replacement.inspect(|&new| self.aliases.replace(result, new)).is_none()
    }

    /// An instruction that has already computed the same, and checked as much.
    fn earlier(&mut self, inst: Inst) -> Option<Inst> {
        let (kernel, block) = (&self.builder.kernel, self.builder.block);
        let data = &kernel.insts[inst];
        if !data.op.is_pure() && !matches!(data.op, Op::Subscript { .. }) {
            return None;
        }
        let ty = data.results.first().map(|&result| kernel.ty(result));
        let key = (data.op.clone(), data.args.clone(), ty);
        let known = self.computed.entry(key).or_insert((block, inst));
        let (home, earlier) = *known;
        if earlier != inst
            && self.flow.dominates(home, block)
            && subsumes(kernel, &kernel.insts[earlier], data)
        {
            return Some(earlier);
        }
        *known = (block, inst);
        None
    }

    fn terminator(&mut self, block: Block) {
        let mut terminator = take(&mut self.builder.kernel.blocks[block].terminator);
        self.aliases.update(terminator.args_mut());
        let kernel = &mut self.builder.kernel;
        if let Terminator::Branch { condition, edges, .. } = &mut terminator {
            if let Some((Op::Binary(BinaryOp::Xor), &[negated, one])) =
                kernel.definition(*condition)
                && kernel.constant(one) == Some(1)
            {
                *condition = negated;
                edges.swap(0, 1);
                self.changed = true;
            }
            if let Some(bits) = kernel.constant(*condition) {
                terminator = Terminator::Jump(edges[usize::from(bits == 0)].clone());
                self.changed = true;
            }
        }
        kernel.blocks[block].terminator = terminator;
    }
}

/// Whether `earlier` reports every fault that `later` would. A waiver of one is none of the other.
fn subsumes(kernel: &Kernel, earlier: &InstData, later: &InstData) -> bool {
    let waived = |inst: &InstData| inst.waived | waived_at(kernel, inst.loc);
    let is_checked = !later.all_checks().is_empty() || !later.op.is_pure();
    !is_checked
        || earlier.all_checks().is_superset(later.all_checks())
            && waived(earlier).is_subset(waived(later))
}
