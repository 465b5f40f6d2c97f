//! The sum of an online softmax, which is rescaled whenever its running maximum rises.
//!
//! The invariant is that the sum is about 1 or more whenever the maximum is one of the data, and
//! not the constant that it starts from. It is shown by induction over the two values together.

use rustc_hash::FxHashSet;
use warpvet_ir::*;

use super::graph::{Def, NodeId};
use super::reduction::Fold;
use super::relations::Relations;
use crate::path::Path;

/// How far from a sum, in events, its maximum is looked for, and how many are tried.
const REACH: usize = 200;
const MAX_TOPS: usize = 6;
const MAX_STEPS: u32 = 2000;
const FLOOR: f64 = 0.5;

struct Induction<'r, 's, 'a> {
    relations: &'r Relations<'s, 'a>,
    /// The claim is only for a maximum of this or more.
    threshold: f64,
    /// The pairs for which it is being shown, or has been.
    assumed: FxHashSet<(NodeId, NodeId)>,
    refuted: FxHashSet<(NodeId, NodeId)>,
    /// A choice, and the case of it that is being looked at.
    case: Option<(NodeId, usize)>,
    steps: u32,
}

impl Relations<'_, '_> {
    /// A least value of a sum that is not negative, for the threads on a path.
    pub fn running_floor(&mut self, sum: NodeId, path: Path) -> f64 {
        let (graph, paths) = (self.solver.graph, &self.solver.trace.paths);
        let own = &graph.nodes[sum];
        let start = graph.order.partition_point(|&id| graph.nodes[id].event + REACH < own.event);
        let mut tops: Vec<NodeId> = (graph.order[start..].iter().copied())
            .take_while(|&id| graph.nodes[id].event < own.event + REACH)
            .filter(|&id| {
                let node = &graph.nodes[id];
                let may_be_top = matches!(
                    node.def,
                    Def::Last
                        | Def::Choice(_)
                        | Def::Shuffle(_)
                        | Def::Op(Op::Float(FloatOp::Max, _), _)
                );
                may_be_top
                    && id != sum
                    && node.scope == own.scope
                    && paths.starts_with(own.path, node.path)
            })
            .collect();
        tops.sort_by_key(|&id| graph.nodes[id].event.abs_diff(own.event));
        let holds = |this: &Self, top: NodeId, threshold: f64| {
            let (assumed, refuted) = Default::default();
            Induction { relations: this, threshold, assumed, refuted, case: None, steps: 0 }
                .holds(sum, top, top)
        };
        // Most sums are of another kind, which shows without the dear search for a threshold.
        tops.retain(|&top| {
            let span = self.solver.spans[top];
            !span.nan && span.hi() > span.lo() && holds(self, top, span.hi())
        });
        let is_anchored = tops.into_iter().take(MAX_TOPS).any(|top| {
            let threshold = self.floor(top, Fold::Greatest, path);
            holds(self, top, threshold)
        });
        if is_anchored { FLOOR } else { 0.0 }
    }
}

impl Induction<'_, '_, '_> {
    /// Whether `sum` reaches the floor when `top` reaches the threshold and equals `merged`.
    fn holds(&mut self, sum: NodeId, top: NodeId, merged: NodeId) -> bool {
        let solver = &*self.relations.solver;
        let [sum, top, merged] = [sum, top, merged].map(|id| self.resolved(id));
        let span = solver.spans[sum];
        self.steps += 1;
        if span.nan || span.lo() < 0.0 || solver.spans[top].nan || self.steps > MAX_STEPS {
            return false;
        }
        span.lo() >= FLOOR
            || solver.spans[top].hi() < self.threshold
            || self.always_holds(sum, top)
            || self.has_term(sum, top, merged)
    }

    fn resolved(&self, id: NodeId) -> NodeId {
        let graph = self.relations.solver.graph;
        let id = graph.behind_copies(id);
        match (
            &graph.nodes[id].def,
            self.case.map(|(choice, case)| (&graph.nodes[choice].def, case)),
        ) {
            (Def::Choice(conds), Some((Def::Choice(known), case))) if conds == known => {
                graph.behind_copies(graph.nodes[id].inputs[case])
            }
            _ => id,
        }
    }

    /// As `holds`, whatever case is being looked at.
    fn always_holds(&mut self, sum: NodeId, top: NodeId) -> bool {
        if self.assumed.contains(&(sum, top)) || self.refuted.contains(&(sum, top)) {
            return self.assumed.contains(&(sum, top));
        }
        let solver = &*self.relations.solver;
        let (before, case) = (self.assumed.clone(), self.case.take());
        // Only a loop's slots may rest on their own earlier values.
        let is_slot = matches!(solver.graph.nodes[sum].def, Def::Slot);
        self.assumed.extend(is_slot.then_some((sum, top)));
        let holds = self.move_together(sum, top)
            || match &solver.graph.nodes[top].def {
                Def::Choice(conds) => (0..conds.len()).all(|case| {
                    self.case = Some((top, case));
                    self.holds(sum, top, top)
                }),
                _ => solver.folded(top, Fold::Greatest).is_some_and(|parts| {
                    parts.into_iter().all(|part| self.has_term_or_is_low(sum, part, top))
                }),
            };
        self.case = case;
        if holds {
            self.assumed.insert((sum, top));
        } else {
            self.assumed = before;
            self.refuted.insert((sum, top));
        }
        holds
    }

    fn has_term_or_is_low(&mut self, sum: NodeId, top: NodeId, merged: NodeId) -> bool {
        self.relations.solver.spans[top].hi() < self.threshold || self.has_term(sum, top, merged)
    }

    /// Whether both come from pairs that hold, by the same choice, lane or iteration.
    fn move_together(&mut self, sum: NodeId, top: NodeId) -> bool {
        let nodes = &self.relations.solver.graph.nodes;
        let (own, other) = (&nodes[sum], &nodes[top]);
        let agree = match (&own.def, &other.def) {
            (Def::Choice(a), Def::Choice(b)) => a == b,
            (Def::Shuffle(a), Def::Shuffle(b)) => a == b,
            (Def::Last, Def::Last) => own.path == other.path,
            (Def::Slot, Def::Slot) => true,
            _ => false,
        };
        let mut pairs = own.inputs.iter().zip(&other.inputs);
        agree && own.scope == other.scope && pairs.all(|(&sum, &top)| self.holds(sum, top, top))
    }

    fn has_term(&mut self, sum: NodeId, top: NodeId, merged: NodeId) -> bool {
        let (relations, solver) = (self.relations, &*self.relations.solver);
        let (graph, node) = (solver.graph, &solver.graph.nodes[sum]);
        let chosen = self.case.map(|case| case.0).filter(|&chosen| self.resolved(chosen) == merged);
        let is_top = |id: NodeId| {
            [top, merged].into_iter().any(|top| graph.same(id, top)) || Some(id) == chosen
        };
        let least = |id: NodeId| {
            let (value, subtracted, least) = relations.exponential(id)?;
            (graph.same(value, subtracted) || is_top(value) && is_top(subtracted)).then_some(least)
        };
        let Def::Op(Op::Float(op, _), _) = node.def else {
            return least(sum).is_some_and(|least| least >= FLOOR);
        };
        let (terms, factors): (&[usize], &[usize]) = match op {
            FloatOp::Add => (&[0, 1], &[]),
            FloatOp::Fma => (&[2], &[0, 1]),
            FloatOp::Mul => (&[], &[0, 1]),
            _ => return false,
        };
        solver.operands[sum].iter().all(|span| span.lo() >= 0.0)
            && (terms.iter().any(|&side| self.holds(node.inputs[side], top, merged))
                || factors.iter().any(|&side| {
                    least(node.inputs[side]).is_some_and(|least| least >= 1.0)
                        && self.holds(node.inputs[1 - side], top, top)
                }))
    }
}
