//! The parts of an `ensures` clause that its proof has to look into.

use warpvet_ir::spec::{Int, Span};
use warpvet_ir::{ObjectId, Scalar};

use super::Lowering;
use crate::term::{Atom, Cond, Function, Head, Poly, Range, Role, Subst, Terms};

#[derive(Default)]
pub struct Ending {
    /// For each object and type that is read at the end, its values by byte offset.
    pub finals: Vec<(ObjectId, Scalar, Function)>,
    /// The variables of `forall`s and of `exists`s, with the starts of their ranges. The clause
    /// holds if its condition does for all values of the first and some value of the second.
    pub universal: Vec<(Atom, Poly)>,
    pub existential: Vec<(Atom, Poly)>,
    pub sums: Vec<Sum>,
}

/// A `sum`, as a function of the variables of the quantifiers around it.
pub struct Sum {
    function: Function,
    outer: Vec<Atom>,
    index: Atom,
    start: Poly,
    end: Poly,
    term: Poly,
}

impl Sum {
    /// The start and end of the sum that `atom` stands for, and its term at an index.
    pub fn instance(
        &self,
        terms: &mut Terms,
        atom: Atom,
        index: impl FnOnce(&Poly) -> Poly,
    ) -> [Poly; 3] {
        let outer: Vec<(Atom, Poly)> =
            self.outer.iter().copied().zip(terms.node(atom).args.clone()).collect();
        let mut around = Subst::new(terms, outer.clone());
        let (start, end) = (around.poly(terms, &self.start), around.poly(terms, &self.end));
        let term = Subst::new(terms, outer.into_iter().chain([(self.index, index(&start))]))
            .poly(terms, &self.term);
        [start, end, term]
    }
}

impl Ending {
    /// The sums in a condition, each as its number and its atom.
    pub fn sums_in(&self, terms: &Terms, cond: Cond) -> Vec<(usize, Atom)> {
        let number =
            |atom| self.sums.iter().position(|sum| terms.head(atom) == Head::Apply(sum.function));
        terms
            .reachable(&[cond])
            .into_iter()
            .filter_map(|atom| Some((number(atom)?, atom)))
            .collect()
    }

    pub(super) fn read(
        &mut self,
        terms: &mut Terms,
        object: ObjectId,
        scalar: Scalar,
        offset: Poly,
    ) -> Poly {
        let known =
            self.finals.iter().find(|each| (each.0, each.1) == (object, scalar)).map(|each| each.2);
        let function =
            known.unwrap_or_else(|| terms.function(scalar.ty.limits(scalar.sign).into()));
        self.finals.extend(known.is_none().then_some((object, scalar, function)));
        terms.apply(function, vec![offset])
    }
}

impl Lowering<'_> {
    pub(super) fn sum(&mut self, span: &Span, term: &Int) -> Poly {
        if self.ending.is_none() {
            return self.unknown(Range::ALL);
        }
        let (start, end) = (self.integer(&span.start), self.integer(&span.end));
        let (outer, index) = (
            self.terms.locals_of_all(&self.bound).to_vec(),
            self.terms.var("j", Range::ALL, Role::Local),
        );
        self.bound.push(index.into());
        let term = self.integer(term);
        self.bound.pop();
        let function = self.terms.function(Range::ALL);
        let value = self.terms.apply(function, outer.iter().map(|&var| var.into()).collect());
        self.ending.iter_mut().for_each(|ending| {
            ending.sums.push(Sum {
                function,
                outer: outer.clone(),
                index,
                start: start.clone(),
                end: end.clone(),
                term: term.clone(),
            })
        });
        value
    }
}
