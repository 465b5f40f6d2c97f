//! Bounds an expression that uses a value several times, as an interpolation does.
//!
//! Intervals take each use for a different value. An expression that is linear in that value is
//! extreme at its ends, so it is evaluated there, and its rounding errors are added.

use warpvet_ir::*;

use super::graph::{Def, Graph, NodeId};
use super::span::{Grid, Span};

const MAX_DEPTH: u32 = 6;
const MAX_OPERATIONS: usize = 24;
const MAX_REPEATED: usize = 6;

type Interval = (f64, f64);

enum Step {
    /// A leaf, by position, or its reciprocal.
    Leaf(usize),
    /// An operation on earlier steps, and the node that rounds it, if one does.
    Op(FloatOp, [usize; 2], Option<NodeId>),
}

/// An expression as a tree, children first.
#[derive(Default)]
pub struct Blend {
    steps: Vec<Step>,
    /// Each with whether it is a divisor.
    pub leaves: Vec<(NodeId, bool)>,
    /// The leaves that occur several times, but never on both sides of a product.
    repeated: Vec<usize>,
    /// The operations with none of those in them.
    plain: Vec<NodeId>,
}

impl Blend {
    pub fn of(graph: &Graph, root: NodeId) -> Option<Blend> {
        let is_sum = matches!(
            graph.nodes[root].def,
            Def::Op(Op::Float(FloatOp::Add | FloatOp::Sub | FloatOp::Fma, _), _)
        );
        let whole = is_sum.then(|| Blend::down_to(graph, root, Vec::new()))??;
        // A part in which nothing is repeated is best known by its own span.
        Blend::down_to(graph, root, whole.plain)
    }

    fn down_to(graph: &Graph, root: NodeId, plain: Vec<NodeId>) -> Option<Blend> {
        let mut blend = Blend { plain, ..Blend::default() };
        blend.expand(graph, root, 0);
        let (mut contains, mut seen, mut again, mut squared) = (Vec::new(), 0u128, 0, 0);
        for step in &blend.steps {
            contains.push(match *step {
                Step::Leaf(leaf) => {
                    (again, seen) = (again | seen & 1 << leaf, seen | 1 << leaf);
                    1u128 << leaf
                }
                Step::Op(op, [a, b], _) => {
                    squared |= if op == FloatOp::Mul { contains[a] & contains[b] } else { 0 };
                    contains[a] | contains[b]
                }
            });
        }
        let varies =
            |&leaf: &usize| !matches!(graph.nodes[blend.leaves[leaf].0].def, Def::Fixed(_));
        let linear = (0..blend.leaves.len()).filter(|leaf| (again & !squared) >> leaf & 1 == 1);
        blend.repeated = linear.filter(varies).take(MAX_REPEATED).collect();
        let repeated = blend.repeated.iter().fold(0, |all, leaf| all | 1u128 << leaf);
        for (step, _) in blend.steps.iter().zip(contains).filter(|each| each.1 & repeated == 0) {
            blend.plain.extend(if let Step::Op(_, _, node) = step { *node } else { None });
        }
        (!blend.repeated.is_empty()).then_some(blend)
    }

    fn push(&mut self, step: Step) -> usize {
        self.steps.push(step);
        self.steps.len() - 1
    }

    fn leaf(&mut self, graph: &Graph, id: NodeId, divides: bool) -> usize {
        let known = self.leaves.iter().position(|leaf| graph.same(leaf.0, id) && leaf.1 == divides);
        let position = known.unwrap_or(self.leaves.len());
        self.leaves.extend(known.is_none().then_some((id, divides)));
        self.push(Step::Leaf(position))
    }

    fn expand(&mut self, graph: &Graph, id: NodeId, depth: u32) -> usize {
        use FloatOp::*;
        let id = graph.behind_copies(id);
        let inputs = &graph.nodes[id].inputs;
        let is_whole =
            |&input: &NodeId| matches!(graph.nodes[input].def, Def::Op(Op::Float(Round, _), _));
        let is_fraction = matches!(graph.nodes[id].def, Def::Op(Op::Float(Sub, _), _))
            && inputs.iter().any(is_whole);
        let has_room = depth < MAX_DEPTH
            && self.steps.len() < 2 * MAX_OPERATIONS
            && !is_fraction
            && !self.plain.contains(&id);
        let (Def::Op(Op::Float(op @ (Add | Sub | Mul | Div | Fma), _), _), true) =
            (&graph.nodes[id].def, has_room)
        else {
            return self.leaf(graph, id, false);
        };
        let first = self.expand(graph, inputs[0], depth + 1);
        let second = match op {
            Div => self.leaf(graph, inputs[1], true),
            _ => self.expand(graph, inputs[1], depth + 1),
        };
        let step = match op {
            Fma => {
                let product = self.push(Step::Op(Mul, [first, second], None));
                Step::Op(Add, [product, self.expand(graph, inputs[2], depth + 1)], Some(id))
            }
            _ => Step::Op(if *op == Div { Mul } else { *op }, [first, second], Some(id)),
        };
        self.push(step)
    }

    fn evaluate(&self, leaves: &[Interval], values: &mut Vec<Interval>) -> Interval {
        values.clear();
        for step in &self.steps {
            values.push(match *step {
                Step::Leaf(leaf) => leaves[leaf],
                Step::Op(op, sides, _) => match (op, sides.map(|side| values[side])) {
                    (FloatOp::Add, [a, b]) => (a.0 + b.0, a.1 + b.1),
                    (FloatOp::Sub, [a, b]) => (a.0 - b.1, a.1 - b.0),
                    (_, [a, b]) => {
                        hull([a.0 * b.0, a.0 * b.1, a.1 * b.0, a.1 * b.1].map(|end| (end, end)))
                    }
                },
            });
        }
        values[values.len() - 1]
    }

    /// The results, given the leaves' spans.
    pub fn bound(&self, graph: &Graph, spans: &[Span], ty: Type) -> Option<Span> {
        let interval = |(span, &(_, divides)): (&Span, &(NodeId, bool))| match divides {
            _ if !span.is_finite() || span.is_empty() => None,
            true => (span.lo() > 0.0).then(|| (span.hi().recip(), span.lo().recip())),
            false => Some((span.lo(), span.hi())),
        };
        let whole: Vec<Interval> =
            spans.iter().zip(&self.leaves).map(interval).collect::<Option<_>>()?;
        let (mut values, mut leaves) = (Vec::new(), whole.clone());
        self.evaluate(&whole, &mut values);
        let error = self.error(graph, &values, ty)?;
        let corners = (0..1u32 << self.repeated.len()).map(|corner| {
            for (bit, &leaf) in self.repeated.iter().enumerate() {
                let end = if corner >> bit & 1 == 0 { whole[leaf].0 } else { whole[leaf].1 };
                leaves[leaf] = (end, end);
            }
            self.evaluate(&leaves, &mut values)
        });
        let (lo, hi) = hull(corners);
        Some(Span::between(lo - error, hi + error))
    }

    /// How far rounding can take the result from the exact one, if nothing comes near overflow.
    fn error(&self, graph: &Graph, values: &[Interval], ty: Type) -> Option<f64> {
        let format = Format::of(ty);
        let size = |step: usize| values[step].0.abs().max(values[step].1.abs());
        let mut errors: Vec<f64> = Vec::new();
        for (position, step) in self.steps.iter().enumerate() {
            let &Step::Op(op, [a, b], rounder) = step else {
                errors.push(format.least_normal * f64::from(graph.flushes));
                continue;
            };
            let inherited = match op {
                FloatOp::Mul => errors[a] * (size(b) + errors[b]) + errors[b] * size(a),
                _ => errors[a] + errors[b],
            };
            let is_quotient = rounder.is_some_and(|id| {
                matches!(graph.nodes[id].def, Def::Op(Op::Float(FloatOp::Div, _), _))
            });
            // An approximate division by a huge number gives zero.
            let is_tame = !is_quotient
                || values[b].0 > 4.0 * format.least_normal
                    && values[b].1 < format.least_normal.recip();
            let most = size(position) + inherited;
            (most < format.largest / 2.0 && is_tame).then_some(())?;
            // The host's own arithmetic errs as much as a kernel's doubles do.
            let ulps =
                if is_quotient { 5.0 } else { 1.01 } + if ty == Type::F64 { 3.0 } else { 0.0 };
            errors.push(inherited + ulps * format.ulp(most) + format.least_normal);
        }
        errors.pop()
    }
}

fn hull(intervals: impl IntoIterator<Item = Interval>) -> Interval {
    let wider = |a: Interval, b: Interval| (a.0.min(b.0), a.1.max(b.1));
    intervals.into_iter().fold((f64::INFINITY, f64::NEG_INFINITY), wider)
}
