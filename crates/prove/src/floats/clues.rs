//! What a search for a witness should vary, to break the checks that are open.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use warpvet_ir::*;

use super::graph::{Def, NodeId};
use super::solve::{Input, Solver};
use super::span::Span;
use crate::ledger::Question;
use crate::path::Paths;
use crate::term::{Cond, Head, Poly, gcd};

const MAX_QUESTIONS: usize = 6;
const MAX_CONSTANTS: usize = 12;

/// A parameter, a buffer, or one field of each of a buffer's elements.
#[derive(Clone, Copy, PartialEq)]
pub struct Variable {
    pub input: Input,
    pub ty: Type,
    /// The byte offset of the field.
    pub field: Option<u64>,
    /// At least what the contract allows.
    pub span: Span,
}

#[derive(Default)]
pub struct Clues {
    /// In the order of execution.
    pub checks: Vec<Check>,
    pub variables: Vec<Variable>,
    /// The kernel's own numbers, at which a difference may vanish or a test turn.
    pub constants: Vec<f64>,
    /// Launches that reach the checks.
    pub arrivals: Vec<Question>,
    /// Launches in which an integer that becomes a float is extreme.
    pub extremes: Vec<Question>,
}

impl Solver<'_> {
    /// These nodes and all that they depend on, nearest first.
    pub(super) fn ancestors(&self, mut found: Vec<NodeId>) -> Vec<NodeId> {
        let (mut seen, mut next): (FxHashSet<NodeId>, _) = (found.iter().copied().collect(), 0);
        while let Some(&id) = found.get(next) {
            found.extend(self.graph.nodes[id].inputs.iter().filter(|&&input| seen.insert(input)));
            next += 1;
        }
        found
    }

    pub fn clues(&mut self, wanted: &BTreeSet<Check>) -> Clues {
        let (graph, mut clues) = (self.graph, Clues::default());
        let (mut roots, mut paths, mut seen) = (Vec::new(), Vec::new(), BTreeSet::new());
        for &id in &graph.checked {
            let new: Vec<Check> = self
                .open(id)
                .filter(|&check| wanted.contains(&check) && seen.insert(check))
                .collect();
            roots.extend(self.open(id).next().map(|_| id));
            paths.extend(new.first().map(|_| graph.nodes[id].path));
            clues.checks.extend(new);
        }
        // Any other check may rest on a float that becomes an integer, or decides a branch.
        for each in self.trace.obligations.iter().filter(|each| wanted.contains(&each.check)) {
            paths.extend(seen.insert(each.check).then_some(each.path));
        }
        let others = wanted.iter().filter(|check| !super::is_float(check));
        let count = clues.checks.len();
        clues.checks.extend(others);
        if clues.checks.len() > count {
            let converts = |id: &&NodeId| {
                matches!(graph.nodes[**id].def, Def::Op(Op::Cast(CastOp::FloatToInt(..)), _))
            };
            roots.extend(graph.checked.iter().filter(converts));
            paths.extend(paths.is_empty().then_some(Paths::ROOT));
        }
        // The last check is usually the hardest to reach.
        paths.dedup();
        let last = usize::from(!paths.is_empty());
        paths.rotate_right(last);
        for path in paths.into_iter().take(MAX_QUESTIONS / 2) {
            clues.arrivals.push(Question::new(self.trace.paths.facts(path), Cond::TRUE));
        }
        let mut tested: Vec<NodeId> =
            graph.tests.values().flatten().flat_map(|test| test.sides).collect();
        tested.sort_unstable();
        let near = self.ancestors(roots);
        for id in self.ancestors([near, tested].concat()) {
            self.note(id, &mut clues);
        }
        clues
    }

    fn note(&mut self, id: NodeId, clues: &mut Clues) {
        let (node, span) = (&self.graph.nodes[id], self.spans[id]);
        match &node.def {
            Def::Param(param) => {
                clues.vary(Variable { input: Input::Param(*param), ty: node.ty, field: None, span })
            }
            Def::First(object, offset) => {
                clues.vary(self.contents(*object, offset.as_ref(), node.ty, span))
            }
            Def::Fixed(_) if span.is_finite() && span.lo() == span.hi() => {
                let is_new = !clues.constants.contains(&span.lo());
                clues
                    .constants
                    .extend((is_new && clues.constants.len() < MAX_CONSTANTS).then(|| span.lo()));
            }
            Def::Choice(cases) => cases.iter().for_each(|&case| self.note_integers(case, clues)),
            Def::FromInt(_, number, _) if !span.is_empty() => {
                let probe = self.terms.equation(number.clone());
                self.note_integers(probe, clues);
                let zero = Span::point(0.0).within(span).then_some(probe);
                let negative = (span.lo() < 0.0).then(|| !self.terms.at_least_zero(number.clone()));
                let large = self.terms.at_least_zero(number - (span.hi() * 0.999) as i128);
                for fault in [zero, negative, Some(large)].into_iter().flatten() {
                    let is_new = clues.extremes.iter().all(|known| known.fault != fault);
                    if is_new && clues.extremes.len() < MAX_QUESTIONS {
                        clues
                            .extremes
                            .push(Question::new(self.trace.paths.facts(node.path), fault));
                    }
                }
            }
            _ => {}
        }
    }

    fn note_integers(&self, cond: Cond, clues: &mut Clues) {
        for atom in self.terms.reachable(&[cond]) {
            if let Head::Input(object, Scalar { ty, .. }) = self.terms.head(atom)
                && ty.is_int()
                && self.task.kernel.objects[object].element.scalar.ty.is_int()
            {
                let (range, offset) = (self.terms.atom_range(atom), &self.terms.node(atom).args[0]);
                let span = Span::between(range.lo as f64, range.hi as f64);
                clues.vary(self.contents(object, Some(offset), ty, span));
            }
        }
    }

    fn contents(&self, object: ObjectId, offset: Option<&Poly>, ty: Type, span: Span) -> Variable {
        let field = offset.and_then(|offset| self.field(object, offset, ty));
        Variable { input: Input::Buffer(object), ty, field, span }
    }

    /// Where an offset lies in its element, if that is always the same and the element is larger.
    pub(super) fn field(&self, object: ObjectId, offset: &Poly, ty: Type) -> Option<u64> {
        let stride = i128::from(self.task.kernel.objects[object].element.bytes);
        (stride > ty.bytes().into() && gcd(offset.content(), stride) == stride)
            .then(|| offset.constant_term().rem_euclid(stride) as u64)
    }
}

impl Clues {
    fn vary(&mut self, new: Variable) {
        let is_same = |known: &&mut Variable| Variable { span: new.span, ..**known } == new;
        match self.variables.iter_mut().find(is_same) {
            Some(known) => known.span = known.span.join(new.span),
            None => self.variables.extend((!new.span.is_empty()).then_some(new)),
        }
    }
}
