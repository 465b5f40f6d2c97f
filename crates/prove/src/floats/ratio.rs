//! Bounds a value that is divided by something that grows with it, as in a normalisation.

use warpvet_ir::math::MathFn;
use warpvet_ir::*;

use super::graph::{Def, NodeId};
use super::reduction::Fold;
use super::relations::Relations;
use super::solve::Solver;
use super::span::Span;

use crate::path::Path;

const MAX_STEPS: usize = 8;
/// Leaves room for a library's error on the tiniest operands.
const MAX_SLOPE: f64 = 32.0;

/// A positive divisor is at least `scale` times the node, or times its square root.
#[derive(Clone, Copy)]
struct Divisor {
    node: NodeId,
    scale: f64,
    rooted: bool,
    /// The path on which some thread of the block stored it, if it came through shared memory.
    sender: Option<Path>,
}

impl Relations<'_, '_> {
    /// A bound on a quotient, or on a product with a reciprocal.
    pub fn ratio(&mut self, id: NodeId) -> Option<Span> {
        let graph = self.solver.graph;
        let (node, seen) = (&graph.nodes[id], self.solver.operands[id].clone());
        let multiplies = matches!(node.def, Def::Op(Op::Float(FloatOp::Mul, _), _));
        let most = (0..=usize::from(multiplies)).find_map(|side| {
            let (part, by) = (node.inputs[side], node.inputs[1 - side]);
            let plain = Divisor { node: by, scale: 1.0, rooted: false, sender: None };
            let divisor = if multiplies { self.solver.reciprocal(plain)? } else { plain };
            let least = if multiplies { seen[1 - side].hi().recip() } else { seen[1].lo() };
            if seen[1 - side].lo() < 0.0 || !seen[side].is_finite() {
                return self.solver.slope(id, part, by).filter(|_| !multiplies);
            }
            let is_exact = !multiplies && !graph.flushes && !graph.is_fusable(part);
            self.share(id, part, divisor, least, is_exact).or_else(|| {
                let inner = graph.behind_copies(part);
                let Def::Op(Op::Float(FloatOp::Mul, _), _) = graph.nodes[inner].def else {
                    return None;
                };
                (0..2).find_map(|side| {
                    let factor = self.solver.operands[inner][1 - side];
                    let share =
                        self.share(id, graph.nodes[inner].inputs[side], divisor, least, false);
                    share.filter(|_| factor.is_finite()).map(|share| share * factor.size().max(1.0))
                })
            })
        })?;
        Some(Span::between(-most, most))
    }

    /// Bounds the magnitude of `part` over a divisor that is at least `least`.
    fn share(
        &mut self,
        id: NodeId,
        part: NodeId,
        mut divisor: Divisor,
        least: f64,
        is_exact: bool,
    ) -> Option<f64> {
        let node = &self.solver.graph.nodes[id];
        let format = Format::of(node.ty);
        for step in 0..MAX_STEPS {
            // Every step so far may have lost a little, and a tiny part may have been lost whole.
            let margin = 1.0 + 16.0 * (step + 3) as f64 * format.epsilon;
            let tiny = format.least_normal
                * 4.0
                * (1.0 / divisor.scale).max(1.0).powi(1 + i32::from(divisor.rooted));
            let is_exact = step == 0 && is_exact;
            let lost = if is_exact {
                0.0
            } else if divisor.rooted {
                tiny.sqrt() / least
            } else {
                tiny / least
            };
            let most = (margin / divisor.scale).max(lost * margin);
            if most < self.solver.spans[id].size() && self.takes_in(divisor, part, id) {
                let is_loose = matches!(
                    node.def,
                    Def::Op(Op::Float(_, FloatMode { loose: true, .. }) | Op::Math(_), _)
                );
                return Some(if is_exact && !is_loose && self.error_of(part) == 0.0 {
                    1.0
                } else {
                    most
                });
            }
            divisor = self.solver.inward(divisor)?;
        }
        None
    }

    /// Whether `a` is not above `b`, for a thread that comes to `at`.
    fn is_below(&mut self, a: NodeId, b: NodeId, at: NodeId) -> bool {
        let graph = self.solver.graph;
        let [a, b] = [a, b].map(|id| graph.behind_copies(id));
        let (own, other, path) = (&graph.nodes[a], &graph.nodes[b], graph.nodes[at].path);
        if [a, b].iter().any(|&id| self.solver.spans[id].nan || self.error_of(id) > 0.0) {
            return false;
        }
        // Rounding keeps the order of two differences from one value.
        if let (Def::Op(op @ Op::Float(FloatOp::Sub, _), _), Def::Op(other_op, _)) =
            (&own.def, &other.def)
            && op == other_op
            && graph.same(own.inputs[1], other.inputs[1])
        {
            return self.is_below(own.inputs[0], other.inputs[0], at);
        }
        self.solver.is_tested_below(a, b, &graph.nodes[at])
            || self.bounds(b, Fold::Greatest, a, (path, None), None)
    }

    fn takes_in(
        &mut self,
        Divisor { node, rooted, sender, .. }: Divisor,
        part: NodeId,
        at: NodeId,
    ) -> bool {
        let (graph, solver) = (self.solver.graph, &*self.solver);
        let (path, is_natural) = (graph.nodes[at].path, solver.spans[part].lo() >= 0.0);
        if solver.fusing_error(part) > 0.0 && graph.nodes[part].scope != graph.nodes[node].scope {
            return false;
        }
        let size_of = move |solver: &Solver, leaf: NodeId| match &solver.graph.nodes[leaf] {
            _ if rooted => solver.squared(leaf),
            node if matches!(node.def, Def::Op(Op::Float(FloatOp::Abs, _), _)) && !is_natural => {
                Some(node.inputs[0])
            }
            _ => is_natural.then_some(leaf),
        };
        [Fold::Sum, Fold::Greatest]
            .into_iter()
            .any(|fold| self.bounds(node, fold, part, (path, sender), Some(&size_of)))
            || is_natural && !rooted && sender.is_none() && self.is_below(part, node, at)
    }
}

impl Solver<'_> {
    /// Bounds `f(x) / x`, for a function that is about as small as its operand.
    fn slope(&self, id: NodeId, part: NodeId, by: NodeId) -> Option<f64> {
        use MathFn::*;
        let (graph, inner) = (self.graph, &self.graph.nodes[self.graph.behind_copies(part)]);
        let is_gentle = matches!(inner.def, Def::Op(Op::Math(Sin | Tanh | Atan | Asinh | Erf), _));
        let is_exact = !graph.flushes && self.operands[id][1].is_finite();
        (is_gentle && is_exact && graph.same(inner.inputs[0], by)).then_some(MAX_SLOPE)
    }

    /// The same divisor before one thread stored it for its block.
    fn sent(&self, divisor: Divisor) -> Divisor {
        let (graph, trace) = (self.graph, self.trace);
        let id = graph.behind_copies(divisor.node);
        let mut sources =
            graph.nodes[id].inputs.iter().filter(|&&input| !self.spans[input].is_empty());
        if let Def::Load(read, _) = graph.nodes[id].def
            && let (Some(&only), None) = (sources.next(), sources.next())
            && let (&Def::Stored(write), &[node]) =
                (&graph.nodes[only].def, &graph.nodes[only].inputs[..])
            && let (read, write) = (&trace.accesses[read], &trace.accesses[write])
            && self.task.kernel.objects[read.object].space == Space::Shared
            && matches!(self.task.kernel.insts[write.inst].op, Op::Store(_))
            && read.loops.starts_with(&write.loops)
        {
            return Divisor {
                node: graph.behind_copies(node),
                sender: Some(write.path),
                ..divisor
            };
        }
        Divisor { node: id, ..divisor }
    }

    fn reciprocal(&self, factor: Divisor) -> Option<Divisor> {
        let factor = self.sent(factor);
        let (node, seen) = (&self.graph.nodes[factor.node], &self.operands[factor.node]);
        match node.def {
            Def::Op(Op::Math(MathFn::Rsqrt), _) => {
                Some(Divisor { node: node.inputs[0], rooted: true, ..factor })
            }
            Def::Op(Op::Float(FloatOp::Div, _), _)
                if seen[0].lo() > 0.0 && seen[0].is_finite() && seen[1].lo() >= 0.0 =>
            {
                Some(Divisor { node: node.inputs[1], scale: seen[0].hi().recip(), ..factor })
            }
            _ => None,
        }
    }

    /// The same bound in terms of an operand.
    fn inward(&self, divisor: Divisor) -> Option<Divisor> {
        let divisor @ Divisor { node: id, scale, rooted, .. } = self.sent(divisor);
        let (node, seen) = (&self.graph.nodes[id], &self.operands[id]);
        let Def::Op(Op::Float(op, _), _) = node.def else { return None };
        if seen.iter().any(|span| span.lo() < 0.0 || span.nan) {
            return None;
        }
        // Of two operands, the one that can be zero is the one that depends on the data.
        let side = usize::from(seen.len() == 2 && seen[1].lo() < seen[0].lo());
        let (side, factor) = match op {
            FloatOp::Sqrt if !rooted => {
                return Some(Divisor { node: node.inputs[0], rooted: true, ..divisor });
            }
            FloatOp::Add | FloatOp::Max => (side, 1.0),
            FloatOp::Mul => (side, seen[1 - side].lo().min(1.0)),
            FloatOp::Div => (0, seen[1].hi().recip().min(1.0)),
            _ => return None,
        };
        let scale = scale * if rooted { factor.sqrt() } else { factor };
        (scale > 0.0).then_some(Divisor { node: node.inputs[side], scale, ..divisor })
    }
}
