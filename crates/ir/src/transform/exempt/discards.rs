//! Moves each float operation whose result may be discarded to the blocks that keep it.
//!
//! If the result also decides whether it is kept, as in `isnan(q) ? 0 : q`, the operation stays,
//! unchecked, and each of those blocks repeats it just for its checks.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

use super::{checked_values, has_float_check};
use crate::flow::Flow;
use crate::{Block, Builder, Inst, Kernel, Kinds, Terminator, Value};

/// A result that more blocks keep or test is taken to be always kept.
const MAX_BLOCKS: usize = 32;
/// A search that has come through this many blocks takes the result to be discarded further on.
const MAX_SEARCH: usize = 256;

type Blocks = SmallVec<[Block; 2]>;

/// The blocks that need a value.
#[derive(Clone, Default)]
struct Needs {
    keepers: Blocks,
    /// Those whose branch it decides.
    testers: Blocks,
}

impl Needs {
    fn kept_in(block: Block) -> Self {
        Needs { keepers: smallvec![block], testers: Blocks::new() }
    }

    fn add(&mut self, other: &Needs) {
        for (own, more) in
            [(&mut self.keepers, &other.keepers), (&mut self.testers, &other.testers)]
        {
            for block in more {
                if own.len() <= MAX_BLOCKS && !own.contains(block) {
                    own.push(*block);
                }
            }
        }
    }
}

/// Says whether anything moved.
pub(super) fn move_to_keepers(builder: &mut Builder) -> bool {
    let flow = Flow::new(&builder.kernel);
    let mut plan = plan(&builder.kernel, &flow);
    if plan.is_empty() {
        return false;
    }
    let mut copies = FxHashMap::<Value, SmallVec<[(Block, Value); 2]>>::default();
    for &block in flow.order() {
        let insts = std::mem::take(&mut builder.kernel.blocks[block].insts);
        let (arrivals, own) = (plan.arrivals(block), insts.into_iter());
        builder.block = block;
        for (inst, is_arrival) in
            arrivals.into_iter().map(|inst| (inst, true)).chain(own.map(|inst| (inst, false)))
        {
            let mut data = builder.kernel.insts[inst].clone();
            data.args.iter_mut().for_each(|arg| *arg = copy_for(&copies, &flow, *arg, block));
            if is_arrival {
                let copy =
                    builder.inst(data.op, &data.args, &[builder.ty(data.results[0])], data.checks);
                let copy = &mut builder.kernel.insts[copy];
                (copy.waived, copy.loc) = (data.waived, data.loc);
                if !plan.is_tested[&inst] {
                    copies.entry(data.results[0]).or_default().push((block, copy.results[0]));
                }
            } else if plan.is_tested.get(&inst) != Some(&false) {
                builder.kernel.insts[inst] = data;
                builder.kernel.blocks[block].insts.push(inst);
            }
        }
        let args = builder.kernel.blocks[block].terminator.args_mut();
        args.for_each(|arg| *arg = copy_for(&copies, &flow, *arg, block));
    }
    for &inst in plan.is_tested.keys() {
        let original = &mut builder.kernel.insts[inst];
        (original.checks, original.waived) = (Kinds::empty(), Kinds::empty());
    }
    true
}

fn copy_for(
    copies: &FxHashMap<Value, SmallVec<[(Block, Value); 2]>>,
    flow: &Flow,
    value: Value,
    block: Block,
) -> Value {
    let mut own = copies.get(&value).into_iter().flatten();
    own.find(|&&(home, _)| flow.dominates(home, block)).map_or(value, |&(_, copy)| copy)
}

#[derive(Default)]
struct Plan {
    /// The instructions that each block gains, last first.
    gains: SecondaryMap<Block, Vec<Inst>>,
    /// For each of those, whether it must also stay where it is.
    is_tested: FxHashMap<Inst, bool>,
}

impl Plan {
    fn is_empty(&self) -> bool {
        self.is_tested.is_empty()
    }

    fn arrivals(&mut self, block: Block) -> Vec<Inst> {
        self.gains[block].drain(..).rev().collect()
    }
}

fn plan(kernel: &Kernel, flow: &Flow) -> Plan {
    let checked = checked_values(kernel);
    let mut needs = SecondaryMap::<Value, Needs>::new();
    let mut plan = Plan::default();
    let mut spare_copies = kernel.insts.len() + 8 * MAX_BLOCKS;
    for &block in flow.order().iter().rev() {
        let data = &kernel.blocks[block];
        if let Terminator::Branch { condition, .. } = data.terminator {
            needs[condition].add(&Needs { keepers: Blocks::new(), testers: smallvec![block] });
        }
        for &arg in data.terminator.edges().iter().flat_map(|edge| &edge.args) {
            needs[arg].add(&Needs::kept_in(block));
        }
        for &inst in data.insts.iter().rev() {
            let data = &kernel.insts[inst];
            let mut passed = Needs::kept_in(block);
            if data.op.is_pure() {
                let own = std::mem::take(&mut needs[data.results[0]]);
                if own.keepers.is_empty() {
                    if data.all_checks().is_empty() && !own.testers.is_empty() {
                        passed = own;
                    }
                } else if checked.contains(data.results[0])
                    && let Some(keepers) = discarding(kernel, flow, block, &own)
                    && let Some(left) = spare_copies.checked_sub(keepers.len() - 1)
                {
                    spare_copies = left;
                    if own.testers.is_empty() || has_float_check(data) {
                        keepers.iter().for_each(|&keeper| plan.gains[keeper].push(inst));
                        plan.is_tested.insert(inst, !own.testers.is_empty());
                    }
                    passed = Needs { keepers, ..own };
                }
            }
            data.args.iter().for_each(|&arg| needs[arg].add(&passed));
        }
    }
    plan
}

/// The blocks to which an operation in `home` can move, if some path avoids them all. They are in
/// the same loop, and none dominates another.
fn discarding(kernel: &Kernel, flow: &Flow, home: Block, needs: &Needs) -> Option<Blocks> {
    if needs.keepers.len().max(needs.testers.len()) > MAX_BLOCKS || needs.keepers.contains(&home) {
        return None;
    }
    let own_loop = flow.loop_of(home);
    let in_own_loop = |mut block: Block| {
        while flow.loop_of(block) != own_loop {
            let mut around =
                std::iter::successors(flow.loop_of(block), |&id| flow.loops()[id].parent);
            let outermost = around.find(|&id| flow.loops()[id].parent == own_loop)?;
            block = flow.dominator(flow.loops()[outermost].header)?;
        }
        Some(block).filter(|&block| block != home && flow.dominates(home, block))
    };
    let mut all: Blocks =
        needs.keepers.iter().map(|&keeper| in_own_loop(keeper)).collect::<Option<_>>()?;
    all.sort_by_key(|&block| flow.position(block));
    let mut keepers = Blocks::new();
    for block in all {
        if !keepers.iter().any(|&above| flow.dominates(above, block)) {
            keepers.push(block);
        }
    }
    let decides = |tester: Block, keeper: Block| {
        let join = flow.post_dominator(tester);
        flow.dominates(keeper, tester)
            || flow.dominates(tester, keeper)
                && join.is_none_or(|join| !flow.dominates(join, keeper))
    };
    let only_guards =
        needs.testers.iter().all(|&tester| keepers.iter().any(|&keeper| decides(tester, keeper)));
    (only_guards && can_avoid(kernel, flow, home, &keepers)).then_some(keepers)
}

/// Whether a thread can leave the scope of what `home` computes without coming to any of `keepers`.
fn can_avoid(kernel: &Kernel, flow: &Flow, home: Block, keepers: &[Block]) -> bool {
    let (mut pending, mut seen) = (vec![home], FxHashSet::default());
    while let Some(block) = pending.pop() {
        let terminator = &kernel.blocks[block].terminator;
        let mut targets = terminator.edges().iter().map(|edge| edge.block);
        if *terminator == Terminator::Exit
            || seen.len() > MAX_SEARCH
            || targets.clone().any(|target| target == home || !flow.dominates(home, target))
        {
            return true;
        }
        pending.extend(
            targets.by_ref().filter(|target| !keepers.contains(target) && seen.insert(*target)),
        );
    }
    false
}
