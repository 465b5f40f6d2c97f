//! A kernel decoded into one array of steps over numbered registers.
//!
//! Steps lie in reverse postorder with every loop contiguous, so lanes that always run the lowest
//! waiting step meet again as early as they can.

mod allocate;
mod effects;
mod shortcut;
mod usage;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;
use warpvet_ir::flow::{Flow, LoopId};
use warpvet_ir::*;

pub use allocate::{Reg, RegisterPlan};
pub use effects::{Effects, is_time};
pub use shortcut::Shortcut;
pub use usage::{COPY_CHUNK, Usage};

/// The position of a step.
pub type Pc = u32;

pub struct Program<'k> {
    pub kernel: &'k Kernel,
    pub steps: Vec<Step>,
    /// By step. They can be taken only if [`vector::is_available`](crate::vector::is_available).
    pub shortcuts: Vec<Option<Shortcut>>,
    pub registers: RegisterPlan,
    pub effects: Effects,
    /// Stands for the memory that a live launch reaches only through pointers in memory.
    pub elsewhere: Object,
}

pub enum Step {
    Inst(Instruction),
    Jump(Jump),
    Branch { condition: Reg, jumps: Box<[Jump; 2]>, loc: Loc },
    Exit,
    Abort,
}

pub struct Instruction {
    pub op: Op,
    pub inst: Inst,
    pub checks: Kinds,
    /// The first three arguments, and the first result. Absent ones are [`Reg::ZERO`].
    pub args: [Reg; 3],
    pub result: Reg,
    /// The type of the first argument, or of the value that is stored or shuffled.
    pub operand: Type,
    /// The type of the first result.
    pub ty: Type,
    /// For a barrier at which iterations must agree, the counters of the loops around it.
    pub counters: Box<[Reg]>,
}

pub struct Jump {
    pub target: Pc,
    /// Copies `(to, from)`, which all happen at once.
    pub moves: Vec<(Reg, Reg)>,
    /// Whether a move overwrites the source of another.
    pub overlapping: bool,
    /// The iteration counter that this jump advances.
    pub counter: Option<Reg>,
    pub repeats: bool,
    /// If the jump repeats a loop that may wait for another thread, the read that it waits on.
    pub polls: Option<Inst>,
}

impl<'k> Program<'k> {
    pub fn new(kernel: &'k Kernel) -> Self {
        let flow = Flow::new(kernel);
        let effects = Effects::new(kernel, &flow);
        let mut registers = RegisterPlan::new(kernel, &flow);
        let mut counters = SecondaryMap::<LoopId, Option<Reg>>::new();
        let mut starts = SecondaryMap::<Block, Pc>::new();
        let mut pc = 0;
        for &block in flow.order() {
            starts[block] = pc;
            pc += executed(kernel, block).count() as Pc + 1;
            let is_barrier = |inst| matches!(kernel.insts[inst].op, Op::Barrier { .. });
            if !kernel.rules.exit_arrives && executed(kernel, block).any(is_barrier) {
                for id in loops_around(&flow, block) {
                    counters[id].get_or_insert_with(|| registers.reserve());
                }
            }
        }
        let spare = registers.reserve();
        let decoder = Decoder {
            kernel,
            flow: &flow,
            registers: &registers,
            effects: &effects,
            counters,
            starts,
        };
        let mut steps = Vec::with_capacity(pc as usize);
        for &block in flow.order() {
            steps.extend(executed(kernel, block).map(|inst| decoder.instruction(block, inst)));
            steps.push(decoder.terminator(block));
        }
        let shortcuts = decoder.shortcuts(&steps, spare);
        let mut pointees = kernel.objects.values().filter(|object| object.holder.is_some());
        let elsewhere = match (pointees.next(), pointees.next()) {
            (Some(only), None) => only.clone(),
            _ => Object::new("its buffer", Space::Global, None, 1, Scalar::BYTE.into()),
        };
        Program { kernel, steps, shortcuts, registers, effects, elsewhere }
    }

    /// The instruction at which lanes wait.
    pub fn instruction(&self, pc: Pc) -> &Instruction {
        match &self.steps[pc as usize] {
            Step::Inst(instruction) => instruction,
            _ => unreachable!("lanes wait only at instructions"),
        }
    }
}

/// Where there are clusters, their scope counts as the device's. That can only hide a race.
fn widened(kernel: &Kernel, mut op: Op) -> Op {
    if let Op::Atomic(_, atomicity)
    | Op::Fence(atomicity)
    | Op::Load(Access { atomic: Some(atomicity), .. })
    | Op::Store(Access { atomic: Some(atomicity), .. }) = &mut op
        && atomicity.scope == Scope::Cluster
        && kernel.rules.cluster_blocks() > 1
    {
        atomicity.scope = Scope::Device;
    }
    op
}

/// A block's instructions, but for those whose results are in registers from the start.
fn executed(kernel: &Kernel, block: Block) -> impl Iterator<Item = Inst> {
    let insts = kernel.blocks[block].insts.iter().copied();
    insts.filter(|&inst| !matches!(kernel.insts[inst].op, Op::Launch(_)))
}

/// The loops that hold a block, innermost first.
fn loops_around(flow: &Flow, block: Block) -> impl Iterator<Item = LoopId> {
    std::iter::successors(flow.loop_of(block), |&id| flow.loops()[id].parent)
}

struct Decoder<'a> {
    kernel: &'a Kernel,
    flow: &'a Flow,
    registers: &'a RegisterPlan,
    effects: &'a Effects,
    counters: SecondaryMap<LoopId, Option<Reg>>,
    starts: SecondaryMap<Block, Pc>,
}

impl Decoder<'_> {
    fn instruction(&self, block: Block, inst: Inst) -> Step {
        let data = &self.kernel.insts[inst];
        let register = |value: Option<&Value>| value.map_or(Reg::ZERO, |&v| self.registers.of(v));
        let ty = |value: Option<&Value>| value.map_or(Type::Bool, |&v| self.kernel.ty(v));
        let counters = match data.op {
            Op::Barrier { .. } => {
                loops_around(self.flow, block).filter_map(|id| self.counters[id]).collect()
            }
            _ => Box::default(),
        };
        let operand = usize::from(matches!(data.op, Op::Store(_) | Op::Warp(_)));
        Step::Inst(Instruction {
            op: widened(self.kernel, data.op.clone()),
            inst,
            checks: data.checks,
            args: [0, 1, 2].map(|index| register(data.args.get(index))),
            result: register(data.results.first()),
            operand: ty(data.args.get(operand)),
            ty: ty(data.results.first()),
            counters,
        })
    }

    fn shortcuts(&self, steps: &[Step], spare: Reg) -> Vec<Option<Shortcut>> {
        let (kernel, mut uses) = (self.kernel, SecondaryMap::<Value, u32>::new());
        let args = kernel.placed_insts().flat_map(|inst| kernel.insts[inst].args.iter().copied());
        let passed = kernel.blocks.values().flat_map(|block| block.terminator.args());
        args.chain(passed).for_each(|value| uses[value] += 1);
        let data = |pc: usize| match steps.get(pc)? {
            Step::Inst(step) => Some(&kernel.insts[step.inst]).filter(|it| it.checks.is_empty()),
            _ => None,
        };
        let feeds = |from: &InstData, arg: Value| from.results[0] == arg && uses[arg] == 1;
        // Nearly every access finds its address by these steps.
        let element = |pc: usize| {
            let widening = data(pc).filter(|it| it.op == Op::Cast(CastOp::Extend(Sign::Signed)));
            let pc = pc + usize::from(widening.is_some());
            let (scaling, offset) = (data(pc)?, data(pc + 1).filter(|it| it.op == Op::Offset)?);
            let size = match (&scaling.op, kernel.constant(*scaling.args.get(1)?)?) {
                (Op::Binary(BinaryOp::Mul), size @ ..0x8000_0000) => size as u32,
                (Op::Binary(BinaryOp::Shl), shift @ ..31) => 1 << shift,
                _ => return None,
            };
            let is_chain =
                |it: &InstData| kernel.ty(it.args[0]) == Type::I32 && feeds(it, scaling.args[0]);
            let index = widening.map_or(scaling.args[0], |widening| widening.args[0]);
            let [result, pointer, index] =
                [offset.results[0], offset.args[0], index].map(|value| self.registers.of(value));
            (result != index && feeds(scaling, offset.args[1]) && widening.is_none_or(is_chain))
                .then(|| Shortcut::element(result, [pointer, index], size, widening.is_some()))
        };
        let shortcut = |(pc, step): (usize, &Step)| match step {
            Step::Inst(step) => element(pc).or_else(|| Shortcut::of(step, spare)),
            _ => None,
        };
        steps.iter().enumerate().map(shortcut).collect()
    }

    fn terminator(&self, block: Block) -> Step {
        match &self.kernel.blocks[block].terminator {
            Terminator::Jump(edge) => Step::Jump(self.jump(block, edge)),
            Terminator::Branch { condition, edges, loc } => Step::Branch {
                condition: self.registers.of(*condition),
                jumps: Box::new(edges.each_ref().map(|edge| self.jump(block, edge))),
                loc: *loc,
            },
            Terminator::Exit => Step::Exit,
            Terminator::Abort => Step::Abort,
        }
    }

    fn jump(&self, from: Block, edge: &Edge) -> Jump {
        let pairs = self.kernel.blocks[edge.block].params.iter().zip(&edge.args);
        let mut moves: Vec<_> = pairs
            .map(|(&param, &arg)| (self.registers.of(param), self.registers.of(arg)))
            .filter(|(to, from)| to != from)
            .collect();
        let mut sources: SmallVec<[Reg; 8]> = moves.iter().map(|&(_, from)| from).collect();
        sources.sort_unstable();
        let overlapping = moves.iter().any(|(to, _)| sources.binary_search(to).is_ok());

        let repeats = self.flow.position(edge.block) <= self.flow.position(from);
        let headed =
            self.flow.loop_of(edge.block).filter(|&id| self.flow.loops()[id].header == edge.block);
        let counter = headed.and_then(|id| self.counters[id]);
        moves.extend(counter.filter(|_| !repeats).map(|counter| (counter, Reg::ZERO)));
        Jump {
            target: self.starts[edge.block],
            moves,
            overlapping,
            counter: counter.filter(|_| repeats),
            repeats,
            polls: headed.filter(|_| repeats).and_then(|id| self.effects.polls[id]),
        }
    }
}
