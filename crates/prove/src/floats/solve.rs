//! Finds a span for every node, and the faults that each operation may have.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpvet_ir::*;

use super::arithmetic::{self, Outcome, Pairing};
use super::drift::Drift;
use super::facts::{Facts, Memo, Side, Subject};
use super::graph::{Def, Graph, Node, NodeId};
use super::record::EventId;
use super::span::{Grid, Span};
use crate::Task;
use crate::algebra::{self, Effort};
use crate::path::Path;
use crate::term::{Cond, Poly, Terms};
use crate::trace::Trace;

/// How many operations back a comparison can narrow a value that was computed before it.
const MAX_RECOMPUTED: u32 = 3;

const MAX_FACTORS: u32 = 6;

pub type Spans = SmallVec<[Span; 2]>;

/// A float input of the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Input {
    Param(ParamId),
    Buffer(ObjectId),
}

/// What [`relations`](super::relations) has shown of an operation, beyond its operands' spans.
#[derive(Clone, Default, PartialEq)]
pub struct Lemma {
    /// Bounds on its operands, by position.
    pub operands: [Option<Span>; 3],
    /// A bound on its result.
    pub result: Option<Span>,
}

impl Lemma {
    pub fn bound_operand(&mut self, position: usize, bound: Span) {
        self.operands[position] = Some(self.operands[position].unwrap_or(bound).meet(bound));
    }

    pub fn include(&mut self, other: Lemma) {
        for (position, bound) in other.operands.into_iter().enumerate() {
            bound.into_iter().for_each(|bound| self.bound_operand(position, bound));
        }
        self.result = self.result.into_iter().chain(other.result).reduce(Span::meet);
    }
}

pub struct Solver<'a> {
    pub task: &'a Task<'a>,
    pub terms: &'a mut Terms,
    pub trace: &'a Trace,
    pub graph: &'a Graph,
    pub spans: Vec<Span>,
    /// Each node's inputs, as it sees them.
    pub operands: Vec<Spans>,
    pub faults: Vec<Kinds>,
    pub lemmas: FxHashMap<NodeId, Lemma>,
    /// Further bounds on the inputs, which inference tries.
    pub caps: FxHashMap<Input, Span>,
    pub drifts: FxHashMap<NodeId, Drift>,
    /// How many more nodes may be evaluated before loops are given up on.
    pub fuel: i64,
    /// What the algebra has said of claims.
    pub answers: FxHashMap<(Vec<Cond>, Cond), bool>,
    memo: Memo,
    /// What the contract and the integers say of a node.
    given: FxHashMap<NodeId, Outcome>,
}

impl<'a> Solver<'a> {
    pub fn new(task: &'a Task, terms: &'a mut Terms, trace: &'a Trace, graph: &'a Graph) -> Self {
        let (spans, operands, faults, lemmas, caps, drifts, memo, given) = Default::default();
        Solver {
            task,
            terms,
            trace,
            graph,
            spans,
            operands,
            faults,
            lemmas,
            caps,
            drifts,
            fuel: 0,
            answers: FxHashMap::default(),
            memo,
            given,
        }
    }

    pub fn solve(&mut self) {
        let count = self.graph.nodes.len();
        self.spans = vec![Span::EMPTY; count];
        self.operands = vec![Spans::new(); count];
        self.faults = vec![Kinds::empty(); count];
        self.fuel = 100_000 + 100 * count as i64;
        self.run(0..count);
    }

    /// The checks of a node that may fail.
    pub fn open(&self, id: NodeId) -> impl Iterator<Item = Check> + use<> {
        let inst = match self.graph.nodes[id].def {
            Def::Op(_, inst) | Def::FromInt(_, _, inst) => Some(inst),
            _ => None,
        };
        let kinds = inst.map(|inst| (inst, self.faults[id] & self.task.kernel.insts[inst].checks));
        kinds
            .into_iter()
            .flat_map(|(inst, kinds)| kinds.iter().map(move |kind| Check { inst, kind }))
    }

    pub fn doubts(&self) -> BTreeSet<Check> {
        let open = self.graph.checked.iter().flat_map(|&id| self.open(id));
        open.chain(self.graph.unfollowed.iter().copied()).collect()
    }

    /// Whether the contract leaves an input's magnitude to the standing assumption.
    pub fn is_unbounded(&mut self, id: NodeId) -> bool {
        let (node, trace) = (&self.graph.nodes[id], self.trace);
        let mut facts = Facts { assumes_finite: false, ..self.facts(node, true) };
        let span = match &node.def {
            Def::Param(param) => facts.term(&trace.inputs.params[*param], node.ty),
            Def::First(object, offset) => facts.first_contents(*object, offset.as_ref(), node.ty),
            _ => return false,
        };
        span.abs().hi().is_infinite()
            && self.given(id).clean.is_finite()
            && self.given(id).clean.size() == Format::of(node.ty).largest
    }

    /// Evaluates the nodes at these positions of the order.
    pub fn run(&mut self, mut positions: std::ops::Range<usize>) {
        while let Some(position) = positions.next() {
            let id = self.graph.order[position];
            self.fuel -= 1;
            match self.graph.nodes[id].def {
                Def::Loop => positions.start = self.run_loop(position),
                Def::Slot => {}
                _ => self.spans[id] = self.evaluate(id),
            }
        }
    }

    fn facts(&mut self, at: &Node, asks: bool) -> Facts<'_> {
        self.facts_before(at.event, (asks && !self.task.is_late()).then_some(at.path))
    }

    fn facts_before(&mut self, now: EventId, place: Option<Path>) -> Facts<'_> {
        Facts {
            kernel: self.task.kernel,
            terms: self.terms,
            trace: self.trace,
            graph: self.graph,
            spans: &self.spans,
            memo: &mut self.memo,
            now,
            place,
            depth: 0,
            assumes_finite: true,
        }
    }

    fn evaluate(&mut self, id: NodeId) -> Span {
        let node = &self.graph.nodes[id];
        let mut conds = self.facts(node, false).on(node.path);
        let mut operands = Spans::new();
        for (position, &input) in node.inputs.iter().enumerate() {
            let case =
                if let Def::Choice(cases) = &node.def { cases[position] } else { Cond::TRUE };
            let known = conds.len();
            conds.extend((case != Cond::TRUE).then_some(case));
            operands.push(match node.def {
                // These take their inputs from other threads and iterations.
                Def::Load(..) | Def::Join => self.spans[input],
                _ => self.seen(node, input, &conds, MAX_RECOMPUTED),
            });
            conds.truncate(known);
        }
        let span = match &node.def {
            Def::Fixed(span) => *span,
            Def::Param(param) => self.input(id, Input::Param(*param)),
            Def::First(object, _) => self.input(id, Input::Buffer(*object)),
            Def::FromInt(_, _, inst) => {
                let outcome = self.given(id);
                self.faults[id] = outcome.faults;
                outcome.assuming(self.task.kernel.insts[*inst].checks)
            }
            Def::Op(..) => {
                let (span, faults) = self.operate(id, node, &mut operands, &conds);
                self.faults[id] = faults;
                span
            }

            _ => operands.iter().copied().collect(),
        };
        self.operands[id] = operands;
        span
    }

    fn input(&mut self, id: NodeId, input: Input) -> Span {
        let span = self.given(id).clean;
        self.caps.get(&input).map_or(span, |&cap| span.meet(cap))
    }

    /// The span of a parameter, an input or a converted integer, or a difference's stated sign.
    fn given(&mut self, id: NodeId) -> Outcome {
        if let Some(&known) = self.given.get(&id) {
            return known;
        }
        let (graph, trace) = (self.graph, self.trace);
        let node = &graph.nodes[id];
        let outcome = match &node.def {
            Def::Param(param) => {
                self.facts(node, true).term(&trace.inputs.params[*param], node.ty).into()
            }
            Def::First(object, offset) => {
                self.facts(node, true).first_contents(*object, offset.as_ref(), node.ty).into()
            }
            Def::FromInt(rounding, number, inst) => self.integer(node, *rounding, number, *inst),
            _ => match [0, 1].map(|side| graph.nodes[node.inputs[side]].poly.as_ref()) {
                [Some(a), Some(b)] => {
                    let is_nearest = matches!(node.def, Def::Op(Op::Float(_, mode), _) if mode.rounding == Rounding::NearestEven && !mode.flush);
                    self.facts(node, true)
                        .stated_gap(a, b, node.ty, is_nearest && !graph.fuses(id))
                        .into()
                }
                _ => Span::any(node.ty).into(),
            },
        };
        self.given.insert(id, outcome);
        outcome
    }

    fn integer(&mut self, node: &Node, rounding: Rounding, number: &Poly, inst: Inst) -> Outcome {
        let kernel = self.task.kernel;
        let sign = match kernel.insts[inst].op {
            Op::Cast(CastOp::IntToFloat(sign, _)) => sign,
            _ => Sign::Signed,
        };
        let zero = self.terms.equation(number.clone());
        let facts = algebra::relevant(self.terms, &self.trace.paths.facts(node.path), zero);
        let Some(ranges) = algebra::ranges(self.terms, &facts, std::slice::from_ref(number)) else {
            return Span::EMPTY.into();
        };
        let mut range = ranges[0].meet(kernel.ty(kernel.insts[inst].args[0]).limits(sign).into());
        if range.lo < 0 {
            let negative = !self.terms.at_least_zero(number.clone());
            if algebra::refutes(self.terms, &facts, negative, Effort::Quick) {
                range.lo = 0;
            }
        }
        let zero = range.contains(0) && !algebra::refutes(self.terms, &facts, zero, Effort::Quick);
        arithmetic::from_integers(node.ty, rounding, range.lo, range.hi, zero)
    }

    /// How a product's first two operands are related.
    pub fn pairing(&self, id: NodeId) -> Pairing {
        let (graph, node) = (self.graph, &self.graph.nodes[id]);
        let Def::Op(Op::Float(FloatOp::Mul | FloatOp::Fma, _), _) = node.def else {
            return Pairing::Apart;
        };
        if graph.same(node.inputs[0], node.inputs[1]) {
            return Pairing::Equal;
        }
        let mut odd: SmallVec<[NodeId; 8]> = SmallVec::new();
        let (mut work, mut fuel) =
            (SmallVec::<[NodeId; 8]>::from_slice(&node.inputs[..2]), MAX_FACTORS);
        let mut is_negated = false;
        while let Some(factor) = work.pop() {
            let inner = &graph.nodes[graph.behind_copies(factor)];
            if let Some(twin) = odd.iter().position(|&other| graph.same(other, factor)) {
                odd.remove(twin);
            } else if self.spans[factor].lo() > 0.0 || self.spans[factor].hi() < 0.0 {
                is_negated ^= self.spans[factor].hi() < 0.0;
            } else if let Def::Op(Op::Float(op @ (FloatOp::Mul | FloatOp::Div | FloatOp::Neg), _), _) = inner.def
                && fuel > 0
                // The sign of a zero would decide that of a quotient.
                && (op != FloatOp::Div || self.spans[inner.inputs[1]].abs().lo() > 0.0)
            {
                fuel -= 1;
                is_negated ^= op == FloatOp::Neg;
                work.extend_from_slice(&inner.inputs);
            } else {
                odd.push(factor);
            }
        }
        match (odd.iter().all(|&factor| self.spans[factor].lo() >= 0.0), is_negated) {
            (true, false) => Pairing::OfOneSign,
            (true, true) => Pairing::OfOppositeSigns,
            (false, _) => Pairing::Apart,
        }
    }

    fn blended(&mut self, id: NodeId, at: &Node, conds: &[Cond]) -> Option<Span> {
        let graph = self.graph;
        let blend = graph.blends.get(&id)?;
        let spans: Vec<Span> =
            blend.leaves.iter().map(|leaf| self.seen(at, leaf.0, conds, 0)).collect();
        blend.bound(graph, &spans, graph.nodes[id].ty)
    }

    pub fn float_facts(&mut self, path: Path) -> SmallVec<[Cond; 4]> {
        self.facts_before(0, None).on(path)
    }

    /// The span of a node for the threads on a path, by the comparisons before an event.
    pub fn span_at(&mut self, id: NodeId, path: Path, event: EventId) -> Span {
        let at = Node { path, event, ..self.graph.nodes[id].clone() };
        let conds = self.float_facts(path);
        self.seen(&at, id, &conds, MAX_RECOMPUTED)
    }

    /// Whether a comparison on the way to `at` shows that `a` is not above `b`.
    pub fn is_tested_below(&mut self, a: NodeId, b: NodeId, at: &Node) -> bool {
        let (conds, sides) = (self.float_facts(at.path), [a, b].map(Side::Node));
        let subject = Subject::Gap(&sides[0], &sides[1]);
        self.facts(at, false).narrow_by_all(subject, at.ty, Span::any(at.ty), &conds).hi() <= 0.0
    }

    /// The span of `id` where `conds` hold, at a later node.
    fn seen(&mut self, at: &Node, id: NodeId, conds: &[Cond], depth: u32) -> Span {
        let (node, mut span) = (&self.graph.nodes[id], self.spans[id]);
        if conds.is_empty() || matches!(node.def, Def::Fixed(_)) {
            return span;
        }
        if depth > 0
            && matches!(node.def, Def::Op(..))
            && self.facts(node, false).on(node.path)[..] != *conds
        {
            let inputs = node.inputs.iter();
            let mut operands =
                inputs.map(|&input| self.seen(at, input, conds, depth - 1)).collect();
            span = span.meet(self.operate(id, at, &mut operands, conds).0);
        }
        span = span.meet(self.within_tested_norms(id, at.event, conds));
        self.facts(at, false).narrow_by_all(Subject::One(&Side::Node(id)), node.ty, span, conds)
    }

    /// The results and faults of an operation, where `conds` hold at the node `at`.
    fn operate(
        &mut self,
        id: NodeId,
        at: &Node,
        operands: &mut Spans,
        conds: &[Cond],
    ) -> (Span, Kinds) {
        let (graph, kernel) = (self.graph, self.task.kernel);
        let Node { def: Def::Op(op, inst), inputs, ty, .. } = &graph.nodes[id] else {
            return (self.spans[id], Kinds::empty());
        };
        let lemma = self.lemmas.get(&id).cloned().unwrap_or_default();
        let sums = matches!(op, Op::Float(FloatOp::Add | FloatOp::Sub, mode) if mode.loose);
        // How far a sum's operands may be from the values that comparisons have seen.
        let mut slack = 0.0;
        for ((operand, &input), bound) in operands.iter_mut().zip(inputs).zip(lemma.operands) {
            *operand = bound.map_or(*operand, |bound| operand.meet(bound));
            if sums && graph.is_fusable(input) {
                *operand = operand.with_neighbours(*ty).meet(self.spans[input]);
                slack += Format::of(*ty).ulp(operand.size());
            }
        }

        let data = &kernel.insts[*inst];
        let mut outcome = arithmetic::apply(
            kernel,
            op,
            *ty,
            kernel.ty(data.results[0]),
            operands,
            self.pairing(id),
        );
        if matches!(op, Op::Float(FloatOp::Round, _)) && data.op != *op {
            // It stands for a conversion to an integer and back, which makes no -0.
            outcome.clean = outcome.clean.join(outcome.clean.meet(Span::point(-0.0)).negated());
        }
        let mut bound = lemma.result;
        if let Op::Float(FloatOp::Sub, mode) = op {
            let mut sign = self.given(id).clean;
            let sides = [inputs[0], inputs[1]].map(Side::Node);
            sign = self.facts(at, false).narrow_by_all(
                Subject::Gap(&sides[0], &sides[1]),
                *ty,
                sign,
                conds,
            );

            if slack > 0.0 {
                sign = Span::between(sign.lo() - slack, sign.hi() + slack).join(Span::NAN);
            }
            sign = sign.meet(bound.map_or(sign, |bound| {
                Span::between(bound.lo() - slack, bound.hi() + slack).join(Span::NAN)
            }));
            bound = Some(if mode.flush {
                sign.flushed(*ty).join(Span::between(0.0, 0.0))
            } else {
                sign
            });
        }
        for bound in bound.into_iter().chain(self.blended(id, at, conds)) {
            outcome.confine(bound, *ty);
        }
        (outcome.assuming(data.checks), outcome.faults)
    }
}
