//! Bounds a value that is divided by something that grows with it, as in a normalisation.

use warpvet_ir::math::MathFn;
use warpvet_ir::*;

use super::graph::{Def, NodeId};
use super::reduction::Fold;
use super::relations::Relations;
use super::solve::Solver;
use super::span::Span;

const MAX_STEPS: usize = 8;

/// A positive divisor is at least `scale` times the node, or times its square root.
#[derive(Clone, Copy)]
struct Divisor {
    node: NodeId,
    scale: f64,
    rooted: bool,
}

impl Relations<'_, '_> {
    /// A bound on a quotient, or on a product with a reciprocal.
    pub fn ratio(&mut self, id: NodeId) -> Option<Span> {
        let graph = self.solver.graph;
        let (node, seen) = (&graph.nodes[id], self.solver.operands[id].clone());
        let format = Format::of(node.ty);
        let multiplies = matches!(node.def, Def::Op(Op::Float(FloatOp::Mul, _), _));
        (0..=usize::from(multiplies)).find_map(|side| {
            let (part, by) = (node.inputs[side], node.inputs[1 - side]);
            let mut divisor = match multiplies {
                true => self.solver.reciprocal(by)?,
                false => Divisor { node: by, scale: 1.0, rooted: false },
            };
            let least = if multiplies { seen[1 - side].hi().recip() } else { seen[1].lo() };
            if seen[1 - side].lo() < 0.0
                || !seen[side].is_finite()
                || graph.nodes[part].ty != node.ty
            {
                return None;
            }
            for step in 0..MAX_STEPS {
                // Every step so far may have lost a little, and a tiny part may have been lost whole.
                let margin = 1.0 + 16.0 * (step + 2) as f64 * format.epsilon;
                let tiny = format.least_normal
                    * 4.0
                    * (1.0 / divisor.scale).max(1.0).powi(1 + i32::from(divisor.rooted));
                let is_exact =
                    step == 0 && !multiplies && !graph.flushes && !graph.is_fusable(part);
                let lost = if is_exact {
                    0.0
                } else if divisor.rooted {
                    tiny.sqrt() / least
                } else {
                    tiny / least
                };
                let most = (margin / divisor.scale).max(lost * margin);
                if most < self.solver.spans[id].size() && self.takes_in(divisor, part, id) {
                    let is_plain = is_exact
                        && !matches!(
                            node.def,
                            Def::Op(Op::Float(_, FloatMode { loose: true, .. }) | Op::Math(_), _)
                        );
                    let most = if is_plain && self.error_of(part) == 0.0 { 1.0 } else { most };
                    return Some(Span::between(-most, most));
                }
                divisor = self.solver.inward(divisor)?;
            }
            None
        })
    }

    fn takes_in(
        &mut self,
        Divisor { node, rooted, .. }: Divisor,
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
            .any(|fold| self.bounds(node, fold, part, path, &size_of))
    }
}

impl Solver<'_> {
    fn reciprocal(&self, id: NodeId) -> Option<Divisor> {
        let id = self.graph.behind_copies(id);
        let (node, seen) = (&self.graph.nodes[id], &self.operands[id]);
        match node.def {
            Def::Op(Op::Math(MathFn::Rsqrt), _) => {
                Some(Divisor { node: node.inputs[0], scale: 1.0, rooted: true })
            }
            Def::Op(Op::Float(FloatOp::Div, _), _) if seen[0].lo() > 0.0 && seen[1].lo() >= 0.0 => {
                Some(Divisor { node: node.inputs[1], scale: seen[0].hi().recip(), rooted: false })
            }
            _ => None,
        }
    }

    /// The same bound in terms of an operand.
    fn inward(&self, Divisor { node: id, scale, rooted }: Divisor) -> Option<Divisor> {
        let id = self.graph.behind_copies(id);
        let (node, seen) = (&self.graph.nodes[id], &self.operands[id]);
        let Def::Op(Op::Float(op, _), _) = node.def else { return None };
        if seen.iter().any(|span| span.lo() < 0.0 || span.nan) {
            return None;
        }
        // Of two operands, the one that can be zero is the one that depends on the data.
        let side = usize::from(seen.len() == 2 && seen[1].lo() < seen[0].lo());
        let (side, factor) = match op {
            FloatOp::Sqrt if !rooted => {
                return Some(Divisor { node: node.inputs[0], scale, rooted: true });
            }
            FloatOp::Add | FloatOp::Max => (side, 1.0),
            FloatOp::Mul => (side, seen[1 - side].lo()),
            FloatOp::Div => (0, seen[1].hi().recip()),
            _ => return None,
        };
        let scale = scale * if rooted { factor.sqrt() } else { factor };
        (scale > 0.0 && factor <= 1.0).then_some(Divisor { node: node.inputs[side], scale, rooted })
    }
}
