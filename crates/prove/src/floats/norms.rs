//! A test such as `x * x + y * y <= 4` bounds each value whose square it takes in.

use warpvet_ir::*;

use super::graph::{Def, NodeId};
use super::record::EventId;
use super::reduction::Fold;
use super::solve::Solver;
use super::span::Span;
use crate::term::Cond;

const MAX_TERMS: u32 = 4;

impl Solver<'_> {
    /// What the comparisons before `now` that `conds` rest on say of a value in that way.
    pub fn within_tested_norms(&self, id: NodeId, now: EventId, conds: &[Cond]) -> Span {
        let (graph, ty) = (self.graph, self.graph.nodes[id].ty);
        let mut span = Span::any(ty);
        for part in conds.iter().flat_map(|&cond| self.terms.conjuncts(cond)) {
            let tests = graph.tests.get(&part.positive()).into_iter().flatten();
            for test in tests.filter(|test| test.event < now) {
                let relations = if part.is_negated() { !test.relations } else { test.relations };
                let may_be_nan = test.sides.iter().any(|&side| self.spans[side].nan);
                for (side, beyond) in [(0, FloatRelation::Greater), (1, FloatRelation::Less)] {
                    let limit = self.spans[test.sides[1 - side]].hi();
                    let may_exceed = relations.contains(beyond)
                        || may_be_nan && relations.contains(FloatRelation::Unordered);
                    if !may_exceed
                        && (0.0..f64::MAX).contains(&limit)
                        && self.takes_in_square(test.sides[side], id, MAX_TERMS)
                    {
                        // That leaves room for any rounding, and for a square that vanishes.
                        let size = 2.0 * (limit + 4.0 * Format::of(ty).least_normal).sqrt();
                        span = span.meet(Span::between(-size, size).representable(ty));
                    }
                }
            }
        }
        span
    }

    fn takes_in_square(&self, sum: NodeId, value: NodeId, depth: u32) -> bool {
        let node = &self.graph.nodes[sum];
        // Rounded toward zero, a square that is too large would look small.
        let Def::Op(Op::Float(op, FloatMode { rounding: Rounding::NearestEven, .. }), _) = node.def
        else {
            return false;
        };
        let root = self.squared(sum);
        let terms = match op {
            FloatOp::Fma if root.is_some() => &node.inputs[2..],
            FloatOp::Add if self.folded(sum, Fold::Sum).is_some() => &node.inputs[..],
            _ => &[],
        };
        root.is_some_and(|root| self.graph.same(root, value))
            || depth > 0 && terms.iter().any(|&term| self.takes_in_square(term, value, depth - 1))
    }
}
