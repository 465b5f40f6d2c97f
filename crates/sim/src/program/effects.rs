//! What a kernel may do, found before it runs so that the rest need not be watched for.

use cranelift_entity::{EntitySet, SecondaryMap};
use warpvet_ir::flow::{Flow, LoopId};
use warpvet_ir::provenance::Provenance;
use warpvet_ir::*;

use super::loops_around;
use super::usage::Usages;

#[derive(Default)]
pub struct Effects {
    written: EntitySet<ObjectId>,
    /// Whether some write goes through a pointer whose object is not known.
    writes_anywhere: bool,
    pub usages: Usages,
    /// The accesses through a pointer that may have come from an input, but not from a holder.
    pub follows_input: EntitySet<Inst>,
    /// The read-modify-writes whose results are used.
    pub observing: EntitySet<Inst>,
    /// The reads after which the thread, or one that it meets at a barrier, may acquire.
    pub before_acquire: EntitySet<Inst>,
    /// The loads by which waits for an mbarrier acquire.
    pub awaiting: EntitySet<Inst>,
    /// For each loop, an atomic or volatile read in it whose value is used.
    pub polls: SecondaryMap<LoopId, Option<Inst>>,
    /// Whether a run can turn out to be outside the contract.
    pub assumes: bool,
    pub has_clauses: bool,
    pub has_loops: bool,
    pub has_polls: bool,
    /// Whether the order in which blocks run could show by other means than accesses to memory.
    pub shows_order: bool,
    /// Whether some barrier leaves an address space unordered.
    pub has_partial_barrier: bool,
}

impl Effects {
    pub fn new(kernel: &Kernel, flow: &Flow) -> Self {
        let (has_loops, shows_order) = (!flow.loops().is_empty(), kernel.rules.cluster.is_some());
        let mut effects = Effects { has_loops, shows_order, ..Effects::default() };
        let (provenance, used) = (Provenance::new(kernel), used(kernel, flow));
        let reads_addresses = kernel.placed_insts().map(|inst| &kernel.insts[inst]).any(|data| {
            let is_input = |&object: &ObjectId| kernel.objects[object].initial == Initial::Input;
            matches!(data.op, Op::Load(_))
                && matches!(kernel.ty(data.results[0]), Type::Ptr | Type::I64)
                && provenance
                    .objects(data.args[0])
                    .is_none_or(|objects| objects.iter().any(is_input))
        });
        let mut last_acquire = None;
        let mut reads = Vec::new();
        for (position, &block) in flow.order().iter().enumerate() {
            for &inst in &kernel.blocks[block].insts {
                let data = &kernel.insts[inst];
                if let Op::Store(_)
                | Op::Atomic(..)
                | Op::Copy { .. }
                | Op::Fill { .. }
                | Op::AsyncCopy { .. }
                | Op::Background(BackgroundOp::Copy(_) | BackgroundOp::Write(_)) = data.op
                {
                    match provenance.objects(data.args[0]) {
                        None | Some([]) => effects.writes_anywhere = true,
                        Some(objects) => effects.written.extend(objects.iter().copied()),
                    }
                }
                let is_used = data.results.iter().any(|&result| used.contains(result));
                effects.usages.add(kernel, &provenance, data, is_used);
                effects.shows_order |= match &data.op {
                    Op::Arbitrary(name) => is_time(name),
                    Op::Opaque(_) | Op::Clause(..) | Op::GridBarrier => true,
                    _ => false,
                };
                let is_stray =
                    |&arg: &Value| kernel.ty(arg) == Type::Ptr && provenance.objects(arg).is_none();
                if reads_addresses && data.args.iter().any(is_stray) {
                    effects.follows_input.insert(inst);
                }
                if data.op == Op::Mbarrier(MbarrierOp::Pass { acquires: true }) {
                    effects.awaiting.extend(reads.last().map(|&(load, _)| load));
                }
                effects.assumes |=
                    matches!(data.op, Op::Assume | Op::Clause(ClauseRole::Assume, _));
                effects.has_clauses |= matches!(data.op, Op::Clause(..));
                effects.has_partial_barrier |=
                    matches!(data.op, Op::Barrier { shared, global } if !(shared && global));
                let atomicity = match data.op {
                    Op::Load(access) => access.atomicity(Space::Global),
                    Op::Atomic(_, atomicity) | Op::Fence(atomicity) => Some(atomicity),
                    _ => None,
                };
                let Some(atomicity) = atomicity else { continue };
                if atomicity.order.acquires() {
                    last_acquire = Some(position);
                }
                let outermost = loops_around(flow, block).last();
                reads.push((
                    inst,
                    outermost.map_or(position, |id| flow.loops()[id].positions.start),
                ));
                if is_used {
                    effects.observing.extend(matches!(data.op, Op::Atomic(..)).then_some(inst));
                    for id in loops_around(flow, block) {
                        effects.polls[id].get_or_insert(inst);
                        effects.has_polls = true;
                    }
                }
            }
        }
        for (inst, position) in reads {
            if last_acquire.is_some_and(|last| position <= last || !flow.is_reducible()) {
                effects.before_acquire.insert(inst);
            }
        }
        effects
    }

    pub fn may_write(&self, object: ObjectId) -> bool {
        self.writes_anywhere || self.written.contains(object)
    }
}

/// Whether an arbitrary value of this name tells the time.
pub fn is_time(name: &str) -> bool {
    name.contains("clock") || name.contains("timer")
}

fn used(kernel: &Kernel, flow: &Flow) -> EntitySet<Value> {
    let mut used = EntitySet::new();
    for data in flow.order().iter().map(|&block| &kernel.blocks[block]) {
        let args = data.insts.iter().flat_map(|&inst| &kernel.insts[inst].args);
        let passed = data.terminator.edges().iter().flat_map(|edge| &edge.args);
        used.extend(args.chain(passed).copied());
    }
    used
}
