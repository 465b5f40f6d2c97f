//! Proves the assertions that compare floats.

use std::collections::BTreeSet;

use warpvet_ir::{Check, FloatRelations, Kind, Type};

use super::facts::Side;
use super::graph::NodeId;
use super::solve::Solver;
use super::span::Span;
use crate::path::Path;
use crate::term::{Cond, Shape};

const MAX_NESTING: u32 = 6;

impl Solver<'_> {
    /// Those of some assertions and invariants that hold by the spans of what they compare.
    pub fn confirmed(&mut self, mut checks: BTreeSet<Check>) -> BTreeSet<Check> {
        checks.retain(|check| matches!(check.kind, Kind::Assertion | Kind::Postcondition));
        let mut confirmed = BTreeSet::new();
        for each in self.trace.obligations.iter().filter(|each| each.proved.is_none()) {
            if checks.contains(&each.check) && self.holds(each.claim, each.path, 0) {
                confirmed.insert(each.check);
            } else {
                checks.remove(&each.check);
            }
        }
        &confirmed & &checks
    }

    fn holds(&mut self, claim: Cond, path: Path, nesting: u32) -> bool {
        if claim == Cond::FALSE {
            let facts = self.float_facts(path).into_iter();
            return facts.into_iter().any(|fact| self.holds(!fact, path, nesting + 1));
        }
        match &*self.terms.shape(claim).clone() {
            _ if nesting > MAX_NESTING || claim == Cond::TRUE => claim == Cond::TRUE,
            Shape::All(parts) if claim.is_negated() => {
                parts.iter().any(|&part| self.holds(!part, path, nesting + 1))
            }
            Shape::All(parts) => parts.iter().all(|&part| self.holds(part, path, nesting + 1)),
            _ => self.compared(claim, path).is_some_and(|(relations, ty, [a, b])| {
                let flush = |span: Span| span.flushed_if(self.graph.flushes, ty);
                let failing = if claim.is_negated() { relations } else { !relations };
                flush(a).related(failing, flush(b), ty).is_empty()
            }),
        }
    }

    /// The comparison that a condition is, without its negation, and the spans of its sides.
    fn compared(&mut self, cond: Cond, path: Path) -> Option<(FloatRelations, Type, [Span; 2])> {
        let (graph, trace) = (self.graph, self.trace);
        let mut tests = graph.tests.get(&cond.positive()).into_iter().flatten();
        if let Some(test) =
            tests.find(|test| trace.paths.starts_with(path, trace.events[test.event].path))
        {
            let ty = graph.nodes[test.sides[0]].ty;
            return Some((
                test.relations,
                ty,
                test.sides.map(|side| self.span_at(side, path, test.event)),
            ));
        }
        let (relations, ty, sides) = super::facts::stated(self.terms, cond)?;
        let spans = sides.map(|side| {
            let Side::Term(poly) = side else { return Span::any(ty) };
            let is_it = |&id: &NodeId| {
                let node = &graph.nodes[id];
                node.ty == ty
                    && node.poly.as_ref() == Some(&poly)
                    && trace.paths.starts_with(path, node.path)
            };
            match (0..graph.nodes.len()).find(is_it) {
                Some(id) => self.span_at(id, path, graph.nodes[id].event),
                None => {
                    poly.as_constant().map_or(Span::any(ty), |bits| Span::of_bits(ty, bits as u64))
                }
            }
        });
        Some((relations, ty, spans))
    }
}
