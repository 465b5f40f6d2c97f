//! What can be read off a kernel's graph before it is executed.

use cranelift_entity::{EntitySet, SecondaryMap};
use warpvet_ir::flow::{Flow, LoopId};
use warpvet_ir::provenance::Provenance;
use warpvet_ir::*;

use crate::cursors::{self, Cursors};
use crate::routes::Signalling;

#[derive(Clone, Default)]
pub struct LoopSurvey {
    /// Values that it defines and that later code uses.
    pub live_out: Vec<Value>,
    pub writes: EntitySet<ObjectId>,
    /// Whether it has an operation after which other threads' writes may be seen.
    pub synchronizes: bool,
    /// The header's parameters that each iteration multiplies or divides by a constant.
    pub geometric: Vec<usize>,
    /// Whether a way out depends on one of those.
    pub geometric_exit: bool,
}

pub struct Survey {
    pub flow: Flow,
    pub provenance: Provenance,
    pub loops: SecondaryMap<LoopId, LoopSurvey>,
    pub block_of: SecondaryMap<Inst, Option<Block>>,
    pub writes: EntitySet<ObjectId>,
    /// The instructions that may write each private object.
    writers: SecondaryMap<ObjectId, Vec<Inst>>,
    pub cursors: SecondaryMap<ObjectId, Cursors>,
    /// Values that can decide a branch, an address or a check. The rest are only data.
    pub matters: EntitySet<Value>,
    /// Values that some operation reads as signed.
    pub signed: EntitySet<Value>,
    /// Blocks from which a barrier or a warp operation can be reached.
    pub may_meet: EntitySet<Block>,
    /// Those from which a barrier can.
    pub may_wait: EntitySet<Block>,

    pub has_async: bool,
    pub has_ensures: bool,
    /// Whether some float is checked, or becomes an integer.
    pub checks_floats: bool,
    pub converts_floats: bool,

    /// Whether a count of bits matters.
    pub counts_bits: bool,
    /// Whether the place of a lowest bit does.
    pub finds_bits: bool,
    /// Objects to which a value that was loaded from them is stored again.
    pub moves: EntitySet<ObjectId>,
    pub signalling: Signalling,
    /// Shared objects that other blocks of the cluster may reach.
    pub mapped: EntitySet<ObjectId>,
}

pub fn synchronizes(op: &Op) -> bool {
    match op {
        Op::Barrier { .. }
        | Op::NamedBarrier { .. }
        | Op::ClusterArrive { .. }
        | Op::ClusterWait
        | Op::Fence(_)
        | Op::Warp(WarpOp::Sync)
        | Op::AsyncWait { .. } => true,
        Op::Atomic(_, atomicity) | Op::Load(Access { atomic: Some(atomicity), .. }) => {
            atomicity.order.acquires()
        }
        _ => false,
    }
}

pub fn writes_first_argument(op: &Op) -> bool {
    matches!(
        op,
        Op::Store(_)
            | Op::Atomic(..)
            | Op::Copy { .. }
            | Op::Fill { .. }
            | Op::AsyncCopy { .. }
            | Op::Background(BackgroundOp::Copy(_) | BackgroundOp::Write(_))
    )
}

/// Whether an operation starts accesses that end with a phase of an mbarrier.
pub fn is_signalled(op: &Op) -> bool {
    use BackgroundOp::{Copy, Write};
    matches!(op, Op::Background(Copy(Queue::Signalled) | Write(Queue::Signalled)))
}

impl Survey {
    pub fn new(kernel: &Kernel) -> Self {
        let has = |wanted: fn(&Op) -> bool| {
            kernel.placed_insts().any(|inst| wanted(&kernel.insts[inst].op))
        };
        let converts_floats = has(|op| matches!(op, Op::Cast(CastOp::FloatToInt(..))));
        let mut survey = Survey {
            flow: Flow::new(kernel),
            provenance: Provenance::new(kernel),
            loops: SecondaryMap::new(),
            block_of: SecondaryMap::new(),
            writes: EntitySet::new(),
            matters: EntitySet::new(),
            signed: EntitySet::new(),
            may_meet: EntitySet::new(),
            signalling: Signalling::default(),
            may_wait: EntitySet::new(),
            checks_floats: kernel.checks().any(|check| Kind::floats().contains(check.kind))
                || converts_floats,
            converts_floats,

            counts_bits: false,
            finds_bits: false,
            cursors: SecondaryMap::new(),
            writers: SecondaryMap::new(),
            moves: EntitySet::new(),
            has_ensures: kernel.ensures().next().is_some(),
            has_async: has(|op| matches!(op, Op::AsyncCopy { .. }) || is_signalled(op)),
            mapped: EntitySet::new(),
        };
        for (block, data) in &kernel.blocks {
            data.insts.iter().for_each(|&inst| survey.block_of[inst] = Some(block));
        }
        for block in survey.flow.order().to_vec() {
            survey.survey_block(kernel, block);
        }
        for id in survey.flow.loops().keys().collect::<Vec<_>>() {
            survey.keep_running_floats(kernel, id);
            survey.loops[id].live_out.sort_unstable();
            survey.loops[id].live_out.dedup();
            survey.find_geometric(kernel, id);
        }
        for object in kernel.objects.keys() {
            survey.cursors[object] =
                cursors::find(kernel, &survey, object, &survey.writers[object]);
        }
        survey.find_what_matters(kernel);
        let waits = |op: &Op| matches!(op, Op::Barrier { .. } | Op::NamedBarrier { .. });
        survey.may_wait = survey.leading_to(kernel, waits);
        survey.may_meet = survey
            .leading_to(kernel, |op| waits(op) || matches!(op, Op::Warp(_) | Op::ClusterWait));
        survey.signalling = Signalling::new(kernel, &survey);
        survey
    }

    /// The loops around a block, innermost first.
    pub fn loops_around(&self, block: Block) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.flow.loop_of(block), |&id| self.flow.loops()[id].parent)
    }

    pub fn contains(&self, id: LoopId, block: Block) -> bool {
        self.flow.loops()[id].positions.contains(&self.flow.position(block))
    }

    pub fn defining_block(&self, kernel: &Kernel, value: Value) -> Option<Block> {
        match kernel.values[value].def {
            Def::Result(inst) => self.block_of[inst],
            Def::BlockParam(block) => Some(block),
            _ => None,
        }
    }

    /// Whether an execution that is in `block` has the present value of `value`.
    pub fn is_at_hand(&self, kernel: &Kernel, value: Value, block: Block) -> bool {
        self.defining_block(kernel, value).is_some_and(|home| {
            let mut left = self.loops_around(home).take_while(|&id| !self.contains(id, block));
            self.flow.dominates(home, block)
                && left.all(|id| self.loops[id].live_out.contains(&value))
        })
    }

    /// The objects that a pointer may point into.
    pub fn targets(&self, kernel: &Kernel, pointer: Value) -> Vec<ObjectId> {
        self.provenance
            .objects(pointer)
            .map_or_else(|| kernel.objects.keys().collect(), <[_]>::to_vec)
    }

    /// The constant that a local array is initialised from before `load`, if nothing else writes it.
    pub fn table<'a>(&self, kernel: &'a Kernel, object: ObjectId, load: Inst) -> Option<&'a [u8]> {
        let [copy] = self.writers[object][..] else { return None };
        let InstData { op: Op::Copy { .. }, args, .. } = &kernel.insts[copy] else { return None };
        let [Def::Object(_), Def::Object(source), Def::Const(count)] =
            [0, 1, 2].map(|index| kernel.values[args[index]].def)
        else {
            return None;
        };
        let Initial::Bytes(bytes) = &kernel.objects[source].initial else { return None };
        let (first, second) = (self.block_of[copy]?, self.block_of[load]?);
        let mut earlier = kernel.blocks[second].insts.iter().take_while(|&&inst| inst != load);
        let comes_first = match first == second {
            true => earlier.any(|&inst| inst == copy),
            false => self.flow.dominates(first, second),
        };
        let is_whole = [object, source].iter().all(|&id| kernel.objects[id].bytes == Some(count));
        (comes_first && is_whole && !self.writes.contains(source)).then_some(bytes)
    }

    fn survey_block(&mut self, kernel: &Kernel, block: Block) {
        let around: Vec<LoopId> = self.loops_around(block).collect();
        let data = &kernel.blocks[block];
        for (id, inst) in data.insts.iter().map(|&id| (id, &kernel.insts[id])) {
            if inst.op == Op::MapShared {
                self.mapped.extend(self.targets(kernel, inst.args[0]));
            }
            let mut written = match inst.op {
                Op::Forget(object) => vec![object],
                _ if writes_first_argument(&inst.op) => self.targets(kernel, inst.args[0]),
                _ => Vec::new(),
            };
            written.extend(
                written.clone().iter().flat_map(|&object| &kernel.objects[object].may_alias),
            );
            self.writes.extend(written.iter().copied());
            for &object in written.iter().filter(|_| writes_first_argument(&inst.op)) {
                if kernel.objects[object].space == Space::Private {
                    self.writers[object].push(id);
                }
            }
            for &id in &around {
                self.loops[id].writes.extend(written.iter().copied());
                self.loops[id].synchronizes |= synchronizes(&inst.op);
            }
            let signed = matches!(
                inst.op,
                Op::Compare(Comparison::Lt(Sign::Signed) | Comparison::Le(Sign::Signed))
                    | Op::Cast(CastOp::Extend(Sign::Signed))
                    | Op::Binary(
                        BinaryOp::Div(Sign::Signed)
                            | BinaryOp::Rem(Sign::Signed)
                            | BinaryOp::Shr(Sign::Signed)
                    )
            );
            if signed || inst.checks.contains(Kind::IntOverflow) {
                self.signed.extend(inst.args.iter().copied());
            }
        }
        let edge_args = data.terminator.edges().iter().flat_map(|edge| &edge.args);
        let used =
            data.insts.iter().flat_map(|&inst| &kernel.insts[inst].args).chain(edge_args).copied();
        for value in used.chain(branch_condition(data)) {
            let Some(home) = self.defining_block(kernel, value).filter(|&home| home != block)
            else {
                continue;
            };
            let left: Vec<LoopId> =
                self.loops_around(home).take_while(|&id| !self.contains(id, block)).collect();
            left.into_iter().for_each(|id| self.loops[id].live_out.push(value));
        }
    }

    /// The values that the edges into a block give to its parameter number `index`, with their sources.
    pub fn incoming<'a>(
        &'a self,
        kernel: &'a Kernel,
        block: Block,
        index: usize,
    ) -> impl Iterator<Item = (Block, Value)> + 'a {
        self.flow.predecessors(block).iter().flat_map(move |&from| {
            let edges = kernel.blocks[from].terminator.edges().iter();
            edges.filter(move |edge| edge.block == block).map(move |edge| (from, edge.args[index]))
        })
    }

    /// A running sum is bounded by way of its running maximum, even if nothing uses that afterwards.
    fn keep_running_floats(&mut self, kernel: &Kernel, id: LoopId) {
        let params = &kernel.blocks[self.flow.loops()[id].header].params;
        let floats = params.iter().filter(|&&param| kernel.ty(param).is_float());
        let live_out = &mut self.loops[id].live_out;
        if self.checks_floats && floats.clone().any(|param| live_out.contains(param)) {
            live_out.extend(floats);
        }
    }

    fn find_geometric(&mut self, kernel: &Kernel, id: LoopId) {
        let shape = self.flow.loops()[id].clone();
        let params = &kernel.blocks[shape.header].params;
        let is_geometric = |&index: &usize| {
            let mut repeats = self
                .incoming(kernel, shape.header, index)
                .filter(|&(from, _)| self.contains(id, from));
            repeats.all(|(_, next)| scales(kernel, next, params[index]))
        };
        let geometric: Vec<usize> = (0..params.len()).filter(is_geometric).collect();
        let mut derived: rustc_hash::FxHashSet<Value> =
            geometric.iter().map(|&index| params[index]).collect();
        let mut geometric_exit = false;
        for data in self.flow.order()[shape.positions].iter().map(|&block| &kernel.blocks[block]) {
            for inst in data.insts.iter().map(|&inst| &kernel.insts[inst]) {
                let pure = matches!(
                    inst.op,
                    Op::Binary(_) | Op::Compare(_) | Op::Cast(_) | Op::Select | Op::Read(_)
                );
                if pure && inst.args.iter().any(|arg| derived.contains(arg)) {
                    derived.extend(&inst.results);
                }
            }
            let leaves = data.terminator.edges().iter().any(|edge| !self.contains(id, edge.block));
            geometric_exit |= leaves
                && branch_condition(data).is_some_and(|condition| derived.contains(&condition));
        }
        (self.loops[id].geometric, self.loops[id].geometric_exit) = (geometric, geometric_exit);
    }

    fn find_what_matters(&mut self, kernel: &Kernel) {
        let mut work: Vec<Value> = kernel.blocks.values().filter_map(branch_condition).collect();
        let mut stores = Vec::new();
        for inst in kernel.placed_insts().map(|inst| &kernel.insts[inst]) {
            match inst.op {
                Op::Store(_) | Op::Atomic(..) => {
                    work.extend(&inst.args[..if self.has_ensures { 2 } else { 1 }]);
                    stores.push((self.targets(kernel, inst.args[0]), inst.args[1]));
                    if let Some(load) =
                        kernel.definition(inst.args[1]).filter(|load| matches!(load.0, Op::Load(_)))
                    {
                        let sources = self.targets(kernel, load.1[0]);
                        self.moves.extend(
                            self.targets(kernel, inst.args[0])
                                .into_iter()
                                .filter(|object| sources.contains(object)),
                        );
                    }
                }
                Op::Warp(WarpOp::Shuffle) => work.extend([inst.args[0], inst.args[2]]),
                Op::Read(_) => {}
                Op::Cast(CastOp::IntToFloat(..)) if self.checks_floats => work.push(inst.args[0]),
                Op::Assume | Op::Clause(..) | Op::Load(_) | Op::Mbarrier(_) => {
                    work.extend(&inst.args)
                }
                _ if !(inst.checks - Kind::floats()).is_empty() => work.extend(&inst.args),
                _ => {}
            }
        }
        let mut read = EntitySet::<ObjectId>::new();
        while let Some(value) = work.pop() {
            if !self.matters.insert(value) {
                continue;
            }
            match kernel.values[value].def {
                Def::Result(inst) => {
                    let inst = &kernel.insts[inst];
                    work.extend(&inst.args);
                    self.counts_bits |= inst.op == Op::Unary(UnaryOp::CountOnes);
                    self.finds_bits |= inst.op == Op::Unary(UnaryOp::TrailingZeros);
                    if matches!(inst.op, Op::Load(_)) {
                        for object in self
                            .targets(kernel, inst.args[0])
                            .into_iter()
                            .filter(|&object| read.insert(object))
                        {
                            work.extend(
                                stores
                                    .iter()
                                    .filter(|store| store.0.contains(&object))
                                    .map(|store| store.1),
                            );
                        }
                    }
                }
                Def::BlockParam(block) => {
                    let index =
                        kernel.blocks[block].params.iter().position(|&param| param == value);
                    work.extend(
                        index
                            .into_iter()
                            .flat_map(|index| self.incoming(kernel, block, index))
                            .map(|(_, arg)| arg),
                    );
                }
                _ => {}
            }
        }
    }

    /// The blocks from which such an operation can be reached.
    fn leading_to(&self, kernel: &Kernel, wanted: impl Fn(&Op) -> bool) -> EntitySet<Block> {
        let has_one = |&block: &Block| {
            kernel.blocks[block].insts.iter().any(|&inst| wanted(&kernel.insts[inst].op))
        };
        let mut work: Vec<Block> = self.flow.order().iter().copied().filter(has_one).collect();
        let mut blocks = EntitySet::new();
        while let Some(block) = work.pop() {
            if blocks.insert(block) {
                work.extend(self.flow.predecessors(block));
            }
        }
        blocks
    }
}

fn branch_condition(block: &BlockData) -> Option<Value> {
    match block.terminator {
        Terminator::Branch { condition, .. } => Some(condition),
        _ => None,
    }
}

/// Whether `value` is `start` after steps with constants, at least one of which scales it.
fn scales(kernel: &Kernel, mut value: Value, start: Value) -> bool {
    let mut scaled = false;
    while value != start {
        let Def::Result(inst) = kernel.values[value].def else { return false };
        let inst = &kernel.insts[inst];
        let variables: Vec<Value> =
            inst.args.iter().copied().filter(|&arg| kernel.constant(arg).is_none()).collect();
        match (&inst.op, &variables[..]) {
            (Op::Binary(BinaryOp::Add), [a, b]) if a == b => scaled = true,
            (
                Op::Binary(BinaryOp::Mul | BinaryOp::Shl | BinaryOp::Div(_) | BinaryOp::Shr(_)),
                [_],
            ) => scaled = true,
            (
                Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Or)
                | Op::Cast(CastOp::Extend(_) | CastOp::Truncate),
                [_],
            ) => {}
            _ => return false,
        }
        value = variables[0];
    }
    scaled
}
