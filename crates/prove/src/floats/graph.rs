//! The floats that the checks depend on, as a graph over the executor's events.
//!
//! A node stands for every value that it takes, in any thread and iteration. Nodes are made on
//! demand, so a float is followed through the integers that carry its bits.

use std::collections::hash_map::Entry;

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use warpvet_ir::{self as ir, *};

use super::bits::Bits;
use super::blend::Blend;
use super::memory::Writes;
use super::record::{EventId, Executed, LAUNCH, Source, What};
use super::span::Span;
use crate::Task;
use crate::path::Path;
use crate::term::{Cond, Poly, Terms};
use crate::trace::Trace;

pub type NodeId = usize;

#[derive(Clone)]
pub enum Def {
    Fixed(Span),
    Param(ParamId),
    /// The first contents of an object at an offset, or with none anywhere.
    First(ObjectId, Option<Poly>),
    /// An operation on the inputs, which carries the checks of this instruction.
    Op(Op, Inst),
    FromInt(Rounding, Poly, Inst),
    /// The input whose condition holds.
    Choice(Vec<Cond>),
    /// The input, in the lane with this number.
    Shuffle(Poly),
    /// One of the inputs, which this access reads at this offset.
    Load(usize, Poly),
    /// The input, which this access writes.
    Stored(usize),
    /// Any of the inputs.
    Join,
    /// The input, in the last iteration of the loop that it is in.
    Last,
    /// A value at the top of an iteration. Its inputs are the first value and the next.
    Slot,
    /// Marks the start of a loop that has slots.
    Loop,
}

#[derive(Clone)]
pub struct Node {
    pub def: Def,
    pub inputs: SmallVec<[NodeId; 3]>,
    /// For a conversion to an integer, the operand's.
    pub ty: Type,
    pub event: EventId,
    pub path: Path,
    /// The innermost loop around it, or that it is a slot of.
    pub scope: EventId,
    /// The executor's name for the value.
    pub poly: Option<Poly>,
    /// The first node that is known to have the same value, wherever both are defined.
    pub class: NodeId,
}

/// What a node is made from. Within one event, each variant may use only those before it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Loop,
    /// Nothing at all.
    Empty,
    Zero,
    /// What a loop's earlier iterations have written to an object.
    Carried(ObjectId),
    /// What an access finds if nothing has written the place, at this bit of the value read.
    First(usize, u32),
    Load(usize, u32),
    Value(Source, u32),
    /// What an atomic operation leaves.
    Updated,
    /// What an access writes at this bit, or anywhere.
    Stored(usize, Option<u32>),
    /// What this access and all earlier ones write to its object.
    Written(usize),
    /// What all the accesses in a loop write to an object. Its event is the loop's last.
    Round(ObjectId, EventId),
}

impl Key {
    fn rank(self) -> usize {
        match self {
            Key::Empty | Key::Zero | Key::Value(Source::Unknown | Source::Leaf(_), _) => 0,
            Key::Loop => 1,
            Key::Carried(_) | Key::First(..) => 2,
            Key::Load(..) => 3,
            Key::Value(..) => 4,
            Key::Updated => 5,
            Key::Stored(..) => 6,
            Key::Written(access) => 7 + access,
            Key::Round(_, scope) => usize::MAX - scope,
        }
    }
}

/// A comparison that the kernel makes.
#[derive(Clone, Copy)]
pub struct Test {
    pub relations: FloatRelations,
    pub sides: [NodeId; 2],
    pub event: EventId,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// Each node comes after its inputs, unless it is a slot.
    pub order: Vec<NodeId>,
    /// The comparisons that give each condition.
    pub tests: FxHashMap<Cond, Vec<Test>>,
    /// The nodes that carry checks or convert to integers.
    pub checked: Vec<NodeId>,
    /// The checks of operations that have no node.
    pub unfollowed: Vec<Check>,
    /// Bounds the number of writes that nothing orders.
    pub unordered_writes: f64,
    /// The objects in which a read sees only the writes that are its inputs.
    pub ordered: EntitySet<ObjectId>,
    /// The slots of each loop.
    pub slots: FxHashMap<EventId, Vec<NodeId>>,
    /// The sums that use a value several times.
    pub blends: FxHashMap<NodeId, Blend>,
    /// Whether some operation flushes subnormal numbers to zero.
    pub flushes: bool,
}

pub struct Maker<'a> {
    pub task: &'a Task<'a>,
    pub terms: &'a mut Terms,
    pub trace: &'a Trace,
    pub writes: Writes,
    /// Whether to spend time on showing that a write hides earlier ones.
    pub thorough: bool,
    graph: Graph,
    keys: Vec<Key>,
    ids: FxHashMap<(EventId, Type, Key), NodeId>,
}

pub type Made = (Def, SmallVec<[NodeId; 3]>);

pub fn fixed(span: Span) -> Made {
    (Def::Fixed(span), SmallVec::new())
}

impl Graph {
    pub fn new(task: &Task, terms: &mut Terms, trace: &Trace, thorough: bool) -> Graph {
        let (graph, keys, ids) = Default::default();
        let writes = Writes::new(task, trace);
        let mut maker = Maker { task, terms, trace, writes, thorough, graph, keys, ids };
        for (id, event) in trace.events.iter().enumerate() {
            event.executed().into_iter().for_each(|executed| maker.demand(id, executed));
        }
        maker.make_from(0);
        if thorough {
            maker.add_last_values();
        }
        let unordered_writes = maker.count_unordered_writes();
        let Maker { mut graph, keys, writes, .. } = maker;
        graph.order = (0..keys.len()).collect();
        graph.order.sort_by_key(|&id| (graph.nodes[id].event, keys[id].rank()));
        graph.ordered.extend(task.kernel.objects.keys().filter(|&id| writes.is_ordered(id)));
        for (id, node) in
            graph.nodes.iter().enumerate().filter(|each| matches!(each.1.def, Def::Slot))
        {
            graph.slots.entry(node.scope).or_default().push(id);
        }
        graph.find_classes(task, trace);
        if thorough {
            graph.blends =
                (0..keys.len()).filter_map(|id| Some((id, Blend::of(&graph, id)?))).collect();
        }
        let flushes = task
            .kernel
            .insts
            .values()
            .any(|inst| matches!(inst.op, Op::Float(_, mode) if mode.flush));
        Graph { unordered_writes, flushes, ..graph }
    }

    /// Numbers the values. A compiler computes identical expressions of one block once, so even
    /// those that it may round as it likes are equal.
    fn find_classes(&mut self, task: &Task, trace: &Trace) {
        let mut known = FxHashMap::default();
        for &id in &self.order {
            let Node { def, inputs, ty, .. } = &self.nodes[id];
            let classes = inputs.iter().map(|&input| self.nodes[input].class);
            let (op, block, place, classes): (_, _, _, Vec<_>) = match def {
                Def::Op(op, inst) if task.kernel.insts[*inst].op == *op => {
                    let block = task.survey.block_of[*inst].filter(|_| self.fuses(id));
                    (Some(op.clone()), block, None, classes.collect())
                }
                Def::FromInt(Rounding::NearestEven, number, _) => {
                    (None, None, Some((None, number.clone())), Vec::new())
                }
                Def::Load(access, offset)
                    if self.ordered.contains(trace.accesses[*access].object) =>
                {
                    let place = (Some(trace.accesses[*access].object), offset.clone());
                    (None, None, Some(place), self.writes_seen(id))
                }
                Def::Choice(conds) if conds.len() == 1 => {
                    self.nodes[id].class = self.nodes[inputs[0]].class;
                    continue;
                }
                _ => continue,
            };
            self.nodes[id].class = *known.entry((op, block, place, classes, *ty)).or_insert(id);
        }
    }

    /// Whether a sum may use a node's exact value, and not its rounded one.
    pub fn is_fusable(&self, mut id: NodeId) -> bool {
        loop {
            let node = &self.nodes[self.behind_copies(id)];
            match node.def {
                Def::Op(Op::Float(FloatOp::Neg, _), _) => id = node.inputs[0],
                Def::Op(Op::Float(op, mode), _) => return op == FloatOp::Mul && mode.loose,
                _ => return false,
            }
        }
    }

    /// Whether the compiler may choose between rounding a node once and twice.
    pub fn fuses(&self, id: NodeId) -> bool {
        let Node { def, inputs, .. } = &self.nodes[id];
        match def {
            Def::Op(Op::Float(FloatOp::Add | FloatOp::Sub, mode), _) => {
                mode.loose && inputs.iter().any(|&input| self.is_fusable(input))
            }
            Def::Op(Op::Float(FloatOp::Fma, mode), _) => mode.loose,
            _ => false,
        }
    }

    /// The inputs of a load that stand for writes.
    pub fn writes_seen(&self, load: NodeId) -> Vec<NodeId> {
        let Node { inputs, event, .. } = &self.nodes[load];
        inputs.iter().copied().filter(|&input| self.nodes[input].event != *event).collect()
    }

    /// The node that this one only hands on.
    pub fn behind_copies(&self, mut id: NodeId) -> NodeId {
        while let (Def::Choice(_), &[only]) = (&self.nodes[id].def, &self.nodes[id].inputs[..]) {
            id = only;
        }
        id
    }

    /// The node that this one only hands on or widens.
    pub fn behind_widening(&self, id: NodeId) -> NodeId {
        let id = self.behind_copies(id);
        let Node { def, inputs, ty, .. } = &self.nodes[id];
        match def {
            Def::Op(Op::Cast(CastOp::FloatToFloat { saturate: false, .. }), _)
                if super::facts::widens(self.nodes[inputs[0]].ty, *ty) =>
            {
                self.behind_copies(inputs[0])
            }
            _ => id,
        }
    }

    pub fn same(&self, a: NodeId, b: NodeId) -> bool {
        self.nodes[a].class == self.nodes[b].class
    }
}

impl Maker<'_> {
    /// Defines the nodes from this one on, and those that they need.
    fn make_from(&mut self, mut next: NodeId) {
        while let Some(&key) = self.keys.get(next) {
            let Node { event, ty, .. } = self.graph.nodes[next];
            let made = self.make(event, ty, key);
            (self.graph.nodes[next].def, self.graph.nodes[next].inputs) = made;
            next += 1;
        }
    }

    /// Adds what each slot is when its loop ends, which a relation may need.
    fn add_last_values(&mut self) {
        let first = self.keys.len();
        for (id, event) in self.trace.events.iter().enumerate() {
            let What::Last(source @ Source::Event(slot)) = event.what else { continue };
            for ty in [Type::F32, Type::F64] {
                if self.ids.contains_key(&(slot, ty, Key::Value(source, 0))) {
                    self.node(id, ty, Key::Value(Source::Event(id), 0));
                }
            }
        }
        self.make_from(first);
    }

    fn demand(&mut self, id: EventId, executed: &Executed) {
        let kernel = self.task.kernel;
        let InstData { op, args, results, checks, .. } = &kernel.insts[executed.inst];
        let value = Key::Value(Source::Event(id), 0);
        let checked = match *op {
            Op::FloatCompare(_) if executed.cond.as_constant().is_some() => return,
            Op::FloatCompare(relations) => {
                let sides =
                    [0, 1].map(|side| self.value(executed.args[side], kernel.ty(args[0]), 0));
                let relations = if executed.cond.is_negated() { !relations } else { relations };
                let tests = self.graph.tests.entry(executed.cond.positive()).or_default();
                return tests.push(Test { relations, sides, event: id });
            }
            Op::Cast(CastOp::FloatToInt(..)) => self.node(id, kernel.ty(args[0]), Key::Updated),
            Op::Clause(..) => {
                for (&source, &arg) in
                    executed.args.iter().zip(args).filter(|each| kernel.ty(*each.1).is_float())
                {
                    self.value(source, kernel.ty(arg), 0);
                }
                return;
            }
            _ if checks.is_disjoint(Kind::floats()) => return,
            Op::Atomic(AtomicOp::Add, _) => self.node(id, kernel.ty(args[1]), Key::Updated),
            Op::Float(..)
            | Op::Math(_)
            | Op::Cast(CastOp::FloatToFloat { .. } | CastOp::IntToFloat(..)) => {
                self.node(id, kernel.ty(results[0]), value)
            }
            _ => {
                let kinds = (*checks & Kind::floats()).iter();
                return self
                    .graph
                    .unfollowed
                    .extend(kinds.map(|kind| Check { inst: executed.inst, kind }));
            }
        };
        self.graph.checked.push(checked);
    }

    pub fn node(&mut self, event: EventId, ty: Type, key: Key) -> NodeId {
        let id = self.keys.len();
        match self.ids.entry((event, ty, key)) {
            Entry::Occupied(known) => return *known.get(),
            Entry::Vacant(new) => new.insert(id),
        };
        let (kernel, data) = (self.task.kernel, &self.trace.events[event]);
        let poly = match (key, data.executed()) {
            (Key::Value(Source::Leaf(value), 0), _) if kernel.ty(value) == ty => {
                self.trace.inputs.leaf(kernel, value)
            }
            (Key::Value(_, 0), Some(Executed { inst, poly, .. })) => {
                poly.clone().filter(|_| kernel.ty(kernel.insts[*inst].results[0]) == ty)
            }
            _ => None,
        };
        let path = match key {
            Key::First(access, _) | Key::Load(access, _) => self.trace.accesses[access].path,
            Key::Round(..) | Key::Written(_) => self.trace.events[LAUNCH].path,
            _ => data.path,
        };
        let scope = match key {
            Key::Loop | Key::Carried(_) => event,
            Key::Round(_, scope) => scope,
            _ => data.scope,
        };
        let (def, inputs) = fixed(Span::EMPTY);
        self.keys.push(key);
        self.graph.nodes.push(Node { def, inputs, ty, event, path, scope, poly, class: id });
        id
    }

    /// The node for the float that starts at a bit of a value.
    pub fn value(&mut self, source: Source, ty: Type, bit: u32) -> NodeId {
        let (source, bit) = self.bits().trace(source, bit, ty.bits());
        let event = if let Source::Event(event) = source { event } else { LAUNCH };
        self.node(event, ty, Key::Value(source, bit))
    }

    fn bits(&self) -> Bits<'_> {
        Bits { kernel: self.task.kernel, events: &self.trace.events }
    }

    fn make(&mut self, event: EventId, ty: Type, key: Key) -> Made {
        match key {
            Key::Loop => (Def::Loop, SmallVec::new()),
            Key::Empty => fixed(Span::EMPTY),
            Key::Zero => fixed(Span::point(0.0)),
            Key::Value(Source::Unknown, _) => fixed(Span::any(ty)),
            Key::Value(Source::Leaf(value), bit) => match self.task.kernel.values[value] {
                ValueData { def: ir::Def::Const(bits), .. } => {
                    fixed(Span::of_bits(ty, bits >> bit))
                }
                ValueData { def: ir::Def::Param(param), ty: own } if own == ty => {
                    (Def::Param(param), SmallVec::new())
                }
                _ => fixed(Span::any(ty)),
            },
            Key::Value(Source::Event(_), bit) => self.make_value(event, ty, bit),
            Key::Updated => self.make_update(event, ty),
            Key::Carried(object) => self.make_carried(event, ty, object),
            Key::First(access, bit) => self.make_first(access, ty, bit),
            Key::Load(access, bit) => self.make_load(event, access, ty, bit),
            Key::Stored(access, bit) => self.make_stored(event, access, ty, bit),
            Key::Written(access) => self.make_written(access, ty),
            Key::Round(object, scope) => self.make_round(scope, ty, object),
        }
    }

    fn make_value(&mut self, event: EventId, ty: Type, bit: u32) -> Made {
        let data = &self.trace.events[event];
        match &data.what {
            What::Executed(executed) => self.make_result(event, executed, ty, bit),
            What::Choice(cases) => (
                Def::Choice(cases.iter().map(|case| case.0).collect()),
                cases.iter().map(|case| self.value(case.1, ty, bit)).collect(),
            ),
            What::Last(source) => (Def::Last, smallvec![self.value(*source, ty, bit)]),
            What::Carried { entry, back } => {
                self.node(data.scope, Type::F64, Key::Loop);
                let ends = [*entry, back.unwrap_or(*entry)];
                (Def::Slot, ends.iter().map(|&end| self.value(end, ty, bit)).collect())
            }
            What::Loop { .. } => fixed(Span::any(ty)),
        }
    }

    fn make_result(&mut self, event: EventId, executed: &Executed, ty: Type, bit: u32) -> Made {
        let kernel = self.task.kernel;
        let Executed { inst, args, cond, number, .. } = executed;
        let data = &kernel.insts[*inst];
        let is_own = kernel.ty(data.results[0]) == ty;
        match (&data.op, number) {
            (Op::Float(..) | Op::Math(_) | Op::Cast(CastOp::FloatToFloat { .. }), _) if is_own => {
                let operands = args.iter().zip(&data.args);
                let inputs = operands.map(|(&arg, &value)| self.value(arg, kernel.ty(value), 0));
                (Def::Op(data.op.clone(), *inst), inputs.collect())
            }
            (&Op::Cast(CastOp::IntToFloat(sign, _)), _)
                if is_own && let Some((source, rounding)) = self.converted(args[0], sign, ty) =>
            {
                let op = Op::Float(FloatOp::Round, FloatMode { rounding, ..FloatMode::default() });
                (Def::Op(op, *inst), smallvec![self.value(source, ty, 0)])
            }
            (Op::Cast(CastOp::IntToFloat(_, rounding)), Some(number)) if is_own => {
                (Def::FromInt(*rounding, number.clone(), *inst), SmallVec::new())
            }
            (Op::Select, _) => (
                Def::Choice(vec![*cond, !*cond]),
                args[1..].iter().map(|&arg| self.value(arg, ty, bit)).collect(),
            ),
            (Op::Warp(WarpOp::Shuffle), Some(lane)) if data.checks.contains(Kind::WarpMask) => {
                (Def::Shuffle(lane.clone()), smallvec![self.value(args[1], ty, bit)])
            }
            (Op::Load(_) | Op::Atomic(..), _) => self.make_read(event, executed, ty, bit),
            (Op::Unset, _) => fixed(self.unwritten(ty)),
            // Random bits under a fixed exponent. Between finite floats of one sign lie only such.
            _ if kernel.ty(data.results[0]).bits() == ty.bits()
                && let Some(ends) = self.bits().patterns(Source::Event(event))
                && let [lo, hi] = ends.map(|bits| eval::to_f64(ty, bits))
                && lo > 0.0
                && (lo..f64::INFINITY).contains(&hi) =>
            {
                fixed(Span::between(lo, hi))
            }
            _ => match self.bits().shuffled_in_halves(event).filter(|_| ty == Type::F64) {
                Some((source, lane)) => (Def::Shuffle(lane), smallvec![self.value(source, ty, 0)]),
                None => fixed(Span::any(ty)),
            },
        }
    }

    /// The float of type `ty` whose checked conversion gave an integer.
    fn converted(&self, integer: Source, sign: Sign, ty: Type) -> Option<(Source, Rounding)> {
        let bits = self.bits();
        let (data, executed) = bits.definition(integer)?;
        let Op::Cast(CastOp::FloatToInt(own_sign, rounding)) = data.op else { return None };
        let is_exact = own_sign == sign
            && data.checks.contains(Kind::Conversion)
            && self.task.kernel.ty(data.args[0]) == ty;
        is_exact.then_some((executed.args[0], rounding))
    }

    /// A conversion to an integer, or what an atomic operation on floats leaves.
    fn make_update(&mut self, event: EventId, ty: Type) -> Made {
        let Some(Executed { inst, args, .. }) = self.trace.events[event].executed() else {
            return fixed(Span::any(ty));
        };
        let op = match self.task.kernel.insts[*inst].op {
            Op::Cast(op) => {
                return (Def::Op(Op::Cast(op), *inst), smallvec![self.value(args[0], ty, 0)]);
            }
            Op::Atomic(AtomicOp::Add, _) => FloatOp::Add,
            Op::Atomic(AtomicOp::Min(_), _) => FloatOp::Min,
            Op::Atomic(AtomicOp::Max(_), _) => FloatOp::Max,
            _ => return fixed(Span::any(ty)),
        };
        let mode = FloatMode { flush: ty == Type::F32, ..FloatMode::default() };
        let inputs = smallvec![self.value(Source::Event(event), ty, 0), self.value(args[1], ty, 0)];
        (Def::Op(Op::Float(op, mode), *inst), inputs)
    }

    /// What nothing wrote is no value at all, if it is a fault to use it.
    pub fn unwritten(&self, ty: Type) -> Span {
        let waived =
            self.task.kernel.waivers.iter().any(|waiver| waiver.kind == Kind::Uninitialized);
        if self.task.enabled.contains(Kind::Uninitialized) && !waived {
            Span::EMPTY
        } else {
            Span::any(ty)
        }
    }
}
