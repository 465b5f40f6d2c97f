//! Reads a value as the greatest, the least or the sum of many, within one thread.

use rustc_hash::FxHashMap;
use warpvet_ir::*;

use super::graph::{Def, NodeId};
use super::record::What;
use super::solve::Solver;
use super::span::Span;
use crate::ledger::Question;
use crate::term::{Atom, Cond};

const MAX_MEMBERS: usize = 150;
const MAX_DEPTH: u32 = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Fold {
    Greatest,
    Least,
    /// Of terms that are not negative, so that even rounded it is at least each of them.
    Sum,
}

impl Fold {
    /// A span as it looks when the fold is taken to go upward.
    pub fn upward(self, span: Span) -> Span {
        if self == Fold::Least { span.negated() } else { span }
    }
}

/// A value that goes into a fold, once for each iteration of some loops.
#[derive(Clone)]
pub struct Member {
    pub leaf: NodeId,
    pub span: Span,
    /// If this holds, it goes in.
    pub sure: Cond,
    /// If it goes in, this holds.
    pub given: Cond,
    pub counters: Vec<Atom>,
}

pub type Known = FxHashMap<NodeId, Vec<Member>>;

impl Solver<'_> {
    pub fn proves(&mut self, facts: &[Cond], claim: Cond) -> bool {
        *self.answers.entry((facts.to_vec(), claim)).or_insert_with(|| {
            let mut parts = self.terms.conjuncts(claim).into_iter();
            !self.task.is_late()
                && parts
                    .all(|part| Question::new(facts.to_vec(), !part).refute(self.terms).is_some())
        })
    }

    /// The values that `cond` shows not to be beyond `winner`.
    fn beaten(&self, cond: Cond, winner: NodeId, fold: Fold) -> Vec<NodeId> {
        let graph = self.graph;
        let beaten = |part: Cond| {
            let [test] = graph.tests.get(&part.positive())?[..] else { return None };
            let relations = if part.is_negated() { !test.relations } else { test.relations };
            let side = test.sides.iter().position(|&side| graph.same(side, winner))?;
            let loses = match (side == 0) == (fold == Fold::Greatest) {
                true => FloatRelation::Less,
                false => FloatRelation::Greater,
            };
            let is_ordered = test.sides.iter().all(|&side| !self.spans[side].nan) && !graph.flushes;
            (is_ordered && !relations.contains(loses)).then_some(test.sides[1 - side])
        };
        let parts = self.terms.conjuncts(cond).into_iter().filter(|_| fold != Fold::Sum);
        parts.filter_map(beaten).collect()
    }

    /// The values of two cases of a choice, if each is chosen only when the other is not beyond it.
    pub fn contested(&self, id: NodeId, pair: [usize; 2], fold: Fold) -> Option<[NodeId; 2]> {
        let node = &self.graph.nodes[id];
        let Def::Choice(cases) = &node.def else { return None };
        let [a, b] = pair.map(|case| node.inputs[case]);
        let wins = |(case, own, other): (usize, NodeId, NodeId)| {
            self.beaten(cases[case], own, fold).iter().any(|&id| self.graph.same(id, other))
        };
        [(pair[0], a, b), (pair[1], b, a)].into_iter().all(wins).then_some([a, b])
    }

    /// The two values that a node folds, if it does.
    pub fn folded(&self, id: NodeId, fold: Fold) -> Option<[NodeId; 2]> {
        let (node, seen) = (&self.graph.nodes[id], &self.operands[id]);
        let &[a, b] = &node.inputs[..] else { return None };
        let folds = match (&node.def, fold) {
            _ if seen.iter().any(|span| span.nan) => false,
            (Def::Op(Op::Float(FloatOp::Max, _), _), Fold::Greatest)
            | (Def::Op(Op::Float(FloatOp::Min, _), _), Fold::Least) => true,
            (Def::Op(Op::Float(FloatOp::Add, _), _), Fold::Sum) => {
                seen.iter().all(|span| span.lo() >= 0.0)
            }
            (Def::Choice(_), _) => return self.contested(id, [0, 1], fold),
            _ => false,
        };
        folds.then_some([a, b])
    }

    /// The operand, if a node is its square or adds its square to something.
    pub fn squared(&self, id: NodeId) -> Option<NodeId> {
        let node = &self.graph.nodes[id];
        let multiplies = matches!(node.def, Def::Op(Op::Float(FloatOp::Mul | FloatOp::Fma, _), _));
        let adds_negative = self.operands[id].get(2).is_some_and(|span| span.lo() < 0.0);
        (multiplies && !adds_negative && self.graph.same(node.inputs[0], node.inputs[1]))
            .then(|| node.inputs[0])
    }

    /// What a node is the fold of. At worst, that is the node itself.
    pub fn members(
        &mut self,
        id: NodeId,
        fold: Fold,
        known: &mut Known,
        depth: u32,
    ) -> Vec<Member> {
        if let Some(members) = known.get(&id) {
            return members.clone();
        }
        let own = Member {
            leaf: id,
            span: self.spans[id],
            sure: Cond::TRUE,
            given: Cond::TRUE,
            counters: Vec::new(),
        };
        let parts = (depth < MAX_DEPTH).then(|| self.parts(&own, fold, known, depth + 1)).flatten();
        let mut members: Vec<Member> = Vec::new();
        for part in parts.filter(|parts| parts.len() <= MAX_MEMBERS).unwrap_or_else(|| vec![own]) {
            let is_same = |other: &&mut Member| {
                self.graph.same(other.leaf, part.leaf) && other.counters == part.counters
            };
            match members.iter_mut().find(is_same) {
                Some(other) => {
                    other.sure = self.terms.or(other.sure, part.sure);
                    other.given = self.terms.or(other.given, part.given);
                    other.span = other.span.join(part.span);
                }
                None => members.push(part),
            }
        }
        known.insert(id, members.clone());
        members
    }

    fn parts(
        &mut self,
        own: &Member,
        fold: Fold,
        known: &mut Known,
        depth: u32,
    ) -> Option<Vec<Member>> {
        let node = &self.graph.nodes[own.leaf];
        if let Some(pair) = self.folded(own.leaf, fold) {
            return Some(pair.map(|input| self.members(input, fold, known, depth)).concat());
        }
        match &node.def {
            Def::Op(Op::Float(FloatOp::Fma, _), _)
                if fold == Fold::Sum && self.squared(own.leaf).is_some() =>
            {
                Some([self.members(node.inputs[2], fold, known, depth), vec![own.clone()]].concat())
            }
            Def::Choice(cases) => {
                let mut parts = Vec::new();
                for (&when, &case) in cases.iter().zip(&node.inputs) {
                    for input in self.beaten(when, case, fold).into_iter().chain([case]) {
                        let members = self.members(input, fold, known, depth);
                        parts.extend(
                            members.into_iter().map(|member| self.under(member, when, when)),
                        );
                    }
                }
                Some(parts)
            }
            Def::Last => self.accumulated(node.inputs[0], fold, known, depth),
            _ => None,
        }
    }

    fn under(&mut self, member: Member, sure: Cond, given: Cond) -> Member {
        let (sure, given) =
            (self.terms.and(member.sure, sure), self.terms.and(member.given, given));
        Member { sure, given, ..member }
    }

    /// The members of a loop's last `value`, which is a slot or its next value.
    fn accumulated(
        &mut self,
        value: NodeId,
        fold: Fold,
        known: &mut Known,
        depth: u32,
    ) -> Option<Vec<Member>> {
        let (graph, trace) = (self.graph, self.trace);
        let scope = graph.nodes[value].scope;
        let What::Loop { index, .. } = trace.events[scope].what else { return None };
        let is_own = |&&slot: &&NodeId| slot == value || graph.nodes[slot].inputs[1] == value;
        let &slot = graph.slots.get(&scope)?.iter().find(is_own)?;
        let shape = &trace.loops[index];
        let path = if slot == value { shape.back? } else { graph.nodes[value].path };
        let mut members = self.members(graph.nodes[slot].inputs[1], fold, known, depth);
        let kept = members.remove(members.iter().position(|member| member.leaf == slot)?);
        if !self.proves(&trace.paths.facts(path), kept.sure) {
            return None;
        }
        let entry = trace.paths.parent(shape.header);
        let sure = trace.certainly_follows(self.terms, path, entry);
        let given = trace.paths.guard(self.terms, path, entry, |step| step.fact);
        for member in &mut members {
            member.counters.push(shape.counter);
            *member = self.under(member.clone(), sure, given);
        }
        members.extend(self.members(graph.nodes[slot].inputs[0], fold, known, depth));
        Some(members)
    }
}
