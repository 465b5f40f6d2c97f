//! What a loop leaves in a variable that has no closed form. Each fact but the first is by
//! induction over the iterations, with one step proved for an arbitrary one.
//!
//! - The variable is as it began, or as the last iteration that changed it left it.
//! - If no iteration lowers it (or none raises it), it ends past what any iteration left.
//! - If each iteration adds the next term of a clause's `sum`, it ends with those terms added.
//! - If no iteration makes it NaN, it is NaN only if it began so.

use super::order::{Order, Ranked};
use crate::clause::{Ending, Sum};

use crate::path::Path;
use crate::term::{Atom, Cond, Poly, Range, Subst, Terms};
use crate::trace::{Loop, Trace, Variable};

/// A sum of at most this many terms is also written out, for a loop that was unrolled.
const SHORT_SUM: i128 = 32;

pub struct Folds<'a> {
    pub terms: &'a mut Terms,
    pub trace: &'a Trace,
    pub ending: &'a Ending,
    pub order: &'a Order,
    /// The clause's `forall` variables that are still free, with their starts.
    pub open: &'a [(Atom, Poly)],
    /// The iterations that last changed some variable, and the loops' own indexes in them.
    pub witnesses: Vec<Poly>,
}

/// One arbitrary iteration of a loop that goes round again.
struct Round<'a> {
    of: &'a Loop,
    /// The loop and those around it.
    nest: Vec<usize>,
    back: Path,
    last: &'a Poly,
    /// What holds in it, whatever the clause is.
    facts: Vec<Cond>,
    /// What holds outside it, and that it is one of the iterations.
    given: Vec<Cond>,
}

impl Folds<'_> {
    /// Facts about the loops directly within `nest` that have ended by `path` and feed `value`.
    /// `sums` are the clause's sums that they might compute.
    pub fn describe(
        &mut self,
        value: &Poly,
        path: Path,
        nest: &[usize],
        given: &[Cond],
        sums: &[(usize, Atom)],
    ) -> Vec<Cond> {
        let (trace, probe, mut facts) =
            (self.trace, self.terms.equation(value.clone()), Vec::new());
        let mut involved = self.terms.reachable(&[probe]);
        for (index, of) in trace.loops.iter().enumerate().rev() {
            let (Some(back), Some(last)) = (of.back, &of.last) else { continue };
            let entry = trace.paths.parent(of.header);
            if !trace
                .paths
                .since(entry, crate::path::Paths::ROOT)
                .iter()
                .filter_map(|step| step.repeats)
                .eq(nest.iter().copied())
            {
                continue;
            }
            for variable in &of.variables {
                let ending = Subst::new(self.terms, [(of.counter, last.clone())])
                    .poly(self.terms, &variable.value);
                if !ending
                    .atoms()
                    .any(|atom| involved.contains(&atom) && !variable.first.contains(atom))
                {
                    continue;
                }
                let entered = trace.certainly_follows(
                    self.terms,
                    entry,
                    trace.paths.common_prefix(entry, path),
                );
                let inside = self.terms.between(&Poly::ZERO, &of.counter.into(), last);
                let own = trace.paths.since(back, entry).iter().map(|step| step.fact).collect();
                let given =
                    [given, &trace.paths.facts(entry), &[entered], &self.terms.conjuncts(inside)]
                        .concat();
                let round =
                    Round { of, nest: [nest, &[index]].concat(), back, last, facts: own, given };
                let known = self.describe_variable(&round, variable, sums);
                facts.extend(
                    known
                        .into_iter()
                        .map(|fact| self.terms.implies(entered, fact))
                        .collect::<Vec<_>>(),
                );
                // An earlier loop may have made the value that this one began with.
                let probe = self.terms.equation(variable.first.clone());
                involved.extend(self.terms.reachable(&[probe]));
            }
        }
        facts
    }

    fn measure(&mut self, variable: &Variable, value: &Poly) -> Ranked {
        match variable.ty.is_float() {
            true => self.order.of(self.terms, value, variable.ty),
            false => Ranked { rank: value.clone(), is_nan: Cond::FALSE },
        }
    }

    fn step_holds(&mut self, round: &Round, extra: &[Cond], claim: Cond) -> bool {
        let question =
            self.order.question(self.terms, [extra, &round.facts, &round.given].concat(), !claim);
        question.refute(self.terms).is_some()
    }

    fn describe_variable(
        &mut self,
        round: &Round,
        variable: &Variable,
        sums: &[(usize, Atom)],
    ) -> Vec<Cond> {
        let counter = round.of.counter;
        let ending = Subst::new(self.terms, [(counter, round.last.clone())])
            .poly(self.terms, &variable.value);
        if let Some(fact) = sums
            .iter()
            .filter(|_| variable.ty.is_int())
            .find_map(|&(sum, atom)| self.adds_up(round, variable, &ending, sum, atom))
        {
            return vec![fact];
        }
        let known = self.witnesses.len();
        let inner = self.describe(
            &variable.next,
            round.back,
            &round.nest,
            &[&round.facts[..], &round.given].concat(),
            &[],
        );
        let inner_witnesses = self.witnesses.split_off(known);
        let [first, now, next, end] = [&variable.first, &variable.value, &variable.next, &ending]
            .map(|value| self.measure(variable, value));
        let hypotheses = [&inner[..], &[!now.is_nan]].concat();
        if !self.step_holds(round, &hypotheses, !next.is_nan) {
            return Vec::new();
        }
        let in_round = [&round.facts[..], &hypotheses].concat();
        let (in_round, mut facts) = (self.terms.all(in_round), vec![!end.is_nan]);
        for sign in [1, -1] {
            let rises = self.terms.at_least_zero((&next.rank - &now.rank) * sign);
            if self.step_holds(round, &hypotheses, rises) {
                facts.push(self.terms.at_least_zero((&end.rank - &first.rank) * sign));
                let past = self.terms.at_least_zero((&end.rank - &next.rank) * sign);
                let past = self.terms.and(in_round, past);
                for iteration in self.iterations_named(round) {
                    let inside = self.terms.between(&Poly::ZERO, &iteration, round.last);
                    let past = self.terms.cond_at(past, counter, iteration);
                    facts.push(self.terms.implies(inside, past));
                }
            }
        }
        if !self.ending.existential.is_empty() {
            let scope =
                [&self.trace.inputs.thread_vars[..], &self.trace.inputs.block_vars].concat();
            let scope: Vec<Atom> = scope
                .into_iter()
                .chain(
                    round.nest[..round.nest.len() - 1]
                        .iter()
                        .map(|&index| self.trace.loops[index].counter),
                )
                .collect();
            let changing =
                self.terms.unknown(Range::NATURAL.meet(self.terms.atom_range(counter)), &scope);
            let parts = [
                in_round,
                self.terms.lt(&counter.into(), round.last),
                !self.terms.eq(&next.rank, &now.rank),
                self.terms.eq(&end.rank, &next.rank),
            ];
            let (changed, mut at_change) =
                (self.terms.all(parts), Subst::new(self.terms, [(counter, changing.clone())]));
            let cases =
                [self.terms.eq(&end.rank, &first.rank), at_change.cond(self.terms, changed)];
            facts.push(self.terms.any(cases));
            self.witnesses.extend(
                round
                    .of
                    .origins
                    .iter()
                    .take(1)
                    .filter(|origin| !origin.is_zero())
                    .map(|origin| origin + &changing),
            );
            self.witnesses.push(changing);
            self.witnesses.extend(
                inner_witnesses
                    .iter()
                    .map(|each| at_change.poly(self.terms, each))
                    .collect::<Vec<_>>(),
            );
        }
        facts.into_iter().map(|fact| self.terms.implies(!first.is_nan, fact)).collect()
    }

    /// The iterations that the clause's variables may stand for.
    fn iterations_named(&mut self, round: &Round) -> Vec<Poly> {
        let origins = |start: &Poly| round.of.origins.first().unwrap_or(start).clone();
        let from_either = |(var, start): &(Atom, Poly)| {
            [start.clone(), origins(start)].map(|origin| Poly::from(*var) - origin)
        };
        let mut named: Vec<Poly> = self.open.iter().flat_map(from_either).collect();
        named.dedup();
        named
    }

    /// That the variable ends with a whole sum added, if iteration `k` adds its term number `k`.
    fn adds_up(
        &mut self,
        round: &Round,
        variable: &Variable,
        ending: &Poly,
        sum: usize,
        atom: Atom,
    ) -> Option<Cond> {
        let sum = &self.ending.sums[sum];
        let [start, end, term] =
            sum.instance(self.terms, atom, |start| start + Poly::from(round.of.counter));
        let probe = self.terms.equation(term.clone());
        let inner_sums = self.ending.sums_in(self.terms, probe);
        let mut inner = self.describe(
            &variable.next,
            round.back,
            &round.nest,
            &[&round.facts[..], &round.given].concat(),
            &inner_sums,
        );
        inner.extend(
            inner_sums
                .iter()
                .map(|&(sum, atom)| written_out(self.terms, &self.ending.sums[sum], atom))
                .collect::<Vec<_>>(),
        );
        let adds = self.terms.eq(&(&variable.next - &variable.value), &term);
        if !self.step_holds(round, &inner, adds) {
            return None;
        }
        let count = self.terms.max(&(end - start), &Poly::ZERO);
        let (complete, total) = (
            self.terms.eq(round.last, &count),
            self.terms.eq(ending, &(&variable.first + Poly::from(atom))),
        );
        Some(self.terms.implies(complete, total))
    }
}

/// That a sum with few terms equals them added up, or that an empty one is 0.
pub fn written_out(terms: &mut Terms, sum: &Sum, atom: Atom) -> Cond {
    let [start, end, _] = sum.instance(terms, atom, Poly::clone);
    let count = end - start;
    let most = Some(terms.range(&count).hi).filter(|&most| most <= SHORT_SUM).unwrap_or(0);
    let mut total = Poly::ZERO;
    for step in 0..most {
        let (present, [.., term]) = (
            terms.at_least_zero(&count - step - 1),
            sum.instance(terms, atom, |start| start + step),
        );
        total = total + terms.ite(present, &term, &Poly::ZERO);
    }
    let (short, equal) = (
        terms.le(&count, &most.into()),
        if total.is_too_big() { Cond::TRUE } else { terms.eq(&atom.into(), &total) },
    );
    terms.implies(short, equal)
}
