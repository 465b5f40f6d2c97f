//! Guesses at a loop's invariants. A wrong guess is dropped, so none needs to be right.

use warpvet_ir::{Kind, Sign, Type};

use super::Exec;
use super::summary::{Form, Rehearsal, Slot};
use super::value::window;
use crate::algebra::{self, Effort};
use crate::term::{Atom, Cond, Head, Poly, Range, Shape, Subst, balanced};

const MAX_CANDIDATES: usize = 150;

impl Exec<'_> {
    /// `needed` holds the claims of the body's checks, and `tested` its branches' conditions.
    pub(super) fn candidates(
        &mut self,
        rehearsal: &Rehearsal,
        needed: &[Cond],
        tested: &[Cond],
    ) -> Vec<Cond> {
        let mut candidates = Vec::new();
        for test in self.terms.conjuncts(rehearsal.repeats) {
            // A loop that ends when two things meet keeps them in order until then.
            let gap = match &**self.terms.shape(test) {
                Shape::Zero(gap) => Some(gap.clone()),
                // The two may have been compared as they wrap.
                Shape::AtLeastZero(poly) => self
                    .terms
                    .by_constant(&(poly + 1), Head::Mod)
                    .map(|(gap, modulus)| balanced(&gap, modulus)),
                Shape::All(_) => None,
            };
            if let Some(gap) = &gap {
                candidates.extend(
                    [gap.clone(), -gap, gap - 1, -gap - 1].map(|gap| self.terms.at_least_zero(gap)),
                );
            }
        }
        self.before_wrapping(rehearsal, &mut candidates);
        let is_open = |slot: &&Slot| {
            slot.matters
                && (slot.ty.is_int() || slot.ty == Type::Ptr)
                && matches!(slot.form, Form::Unknown)
        };
        let open: Vec<&Slot> = rehearsal.slots.iter().filter(is_open).collect();
        let mut counters = Vec::new();
        for &slot in &open {
            if let Some(step) = self.bounds(rehearsal, slot, &mut candidates) {
                counters.extend(step.within(Range::new(-16, 16)).then_some((slot, step)));
            }
            self.trailing(rehearsal, slot, &mut candidates);
        }
        self.while_repeating(rehearsal, &open, &mut candidates);
        for (index, &(a, step)) in counters.iter().enumerate() {
            // Two cursors, of which each iteration moves one, or both together.
            for &(b, _) in counters[..index].iter().take(4) {
                let [moved_a, moved_b] = [a, b].map(|slot| Poly::from(slot.hole) - &slot.first);
                let steps = Poly::from(rehearsal.counter) * (step.lo + step.hi);
                candidates.extend([
                    self.terms.eq(&(&moved_a + &moved_b), &steps),
                    self.terms.le(&moved_a, &moved_b),
                    self.terms.le(&moved_b, &moved_a),
                ]);
            }
        }
        let holes = |slots: &[&Slot]| slots.iter().map(|slot| slot.hole).collect::<Vec<Atom>>();
        let (any, counting) =
            (holes(&open), holes(&counters.iter().map(|each| each.0).collect::<Vec<_>>()));
        let sides = tested.iter().flat_map(|&test| {
            self.terms.conjuncts(test).into_iter().chain(self.terms.conjuncts(!test))
        });
        let claims: Vec<(Cond, bool)> = needed
            .iter()
            .map(|&claim| (claim, false))
            .chain(sides.map(|side| (side, true)))
            .collect();
        for (claim, is_test) in claims {
            let about = if is_test { &counting } else { &any };
            let Some(poly) = self
                .terms
                .as_inequality(claim)
                .filter(|poly| about.iter().any(|&hole| poly.contains(hole)))
            else {
                continue;
            };
            // What a cursor is tested for before it moves may be one step short of true afterwards.
            if candidates.len() < MAX_CANDIDATES && self.is_arithmetic(&poly, rehearsal.counter) {
                candidates.push(self.terms.at_least_zero(poly + i128::from(is_test)));
            }
        }
        candidates
    }

    /// An optimiser tests a loop's variable after its step, where nothing says that the step did not
    /// wrap. It did not if the loop ends long before it could.
    fn before_wrapping(&mut self, rehearsal: &Rehearsal, candidates: &mut Vec<Cond>) {
        if !self.kernel.inexpressible.contains(Kind::IntOverflow) {
            return;
        }
        let facts = self.trace.paths.facts(rehearsal.entry);
        for slot in rehearsal.slots.iter().filter(|slot| slot.matters && slot.ty != Type::Ptr) {
            if !matches!(slot.form, Form::Stepping { .. }) {
                continue;
            }
            let polys = [slot.first.clone(), self.growth(slot)];
            let Some(ranges) = algebra::ranges(self.terms, &facts, &polys) else { continue };
            let (first, step, limits) = (ranges[0], ranges[1], window(slot.ty, slot.sign));
            let iterations = match step {
                Range { lo: 1.., hi } => (limits.hi - first.hi) / hi / 2,
                Range { lo, hi: ..0 } => (limits.lo - first.lo) / lo / 2,
                _ => 0,
            };
            if iterations > 0 {
                candidates.push(self.terms.le(&rehearsal.counter.into(), &iterations.into()));
            }
        }
    }

    /// Bounds from a variable's first value and its growth. Gives the range of that growth.
    fn bounds(
        &mut self,
        rehearsal: &Rehearsal,
        slot: &Slot,
        candidates: &mut Vec<Cond>,
    ) -> Option<Range> {
        let (value, next, growth) =
            (Poly::from(slot.hole), slot.next.poly(self.terms), self.growth(slot));
        if self.terms.has_base(&next) {
            return None;
        }
        let facts = self.trace.paths.facts(rehearsal.back);
        let polys = [growth.clone(), self.assigned(&next, slot), slot.first.clone()];
        let [mut step, assigned, first] = algebra::ranges(self.terms, &facts, &polys)?[..] else {
            return None;
        };
        let probe = self.terms.equation(growth.clone());
        let is_described = |&atom: &Atom| matches!(self.terms.head(atom), Head::Input(object, _) if self.terms.describes(object));
        if self.terms.reachable(&[probe]).iter().any(is_described) {
            step = algebra::tight_range(self.terms, &facts, &growth);
        }
        let is_modest = |end: &i128| end.abs() < window(slot.ty, Sign::Signed).hi;
        let (iteration, values) = (Poly::from(rehearsal.counter), assigned.hull(first));
        let ends = |step: i128, constant: i128| {
            let stepped = Some(step).filter(is_modest).map(|step| &slot.first + &iteration * step);
            [Some(slot.first.clone()), stepped, Some(constant).filter(is_modest).map(Poly::from)]
                .into_iter()
                .flatten()
        };
        let lower = ends(step.lo, values.lo).chain([-1, 0, 1].map(Poly::from));
        candidates.extend(lower.map(|bound| self.terms.le(&bound, &value)));
        candidates.extend(ends(step.hi, values.hi).map(|bound| self.terms.le(&value, &bound)));
        Some(step)
    }

    /// A variable that copies another obeys the tests on that one, or trails it.
    fn trailing(&mut self, rehearsal: &Rehearsal, slot: &Slot, candidates: &mut Vec<Cond>) {
        let (value, next) = (Poly::from(slot.hole), slot.next.poly(self.terms));
        for other in rehearsal
            .slots
            .iter()
            .filter(|other| other.hole != slot.hole && other.matters && other.ty == slot.ty)
        {
            if !self.terms.depends_on(&next, &[other.hole]) {
                continue;
            }
            candidates.extend([
                self.terms.le(&value, &other.hole.into()),
                self.terms.le(&other.hole.into(), &value),
            ]);
            for test in self.terms.conjuncts(rehearsal.repeats) {
                if self
                    .terms
                    .as_inequality(test)
                    .is_some_and(|poly| poly.contains(other.hole) && !poly.contains(slot.hole))
                {
                    candidates.extend(
                        [value.clone(), &value - 1]
                            .map(|like| self.terms.cond_at(test, other.hole, like)),
                    );
                }
            }
        }
    }

    /// Closed forms that hold in all iterations but the last, in which a pipeline skips its prefetch.
    fn while_repeating(
        &mut self,
        rehearsal: &Rehearsal,
        open: &[&Slot],
        candidates: &mut Vec<Cond>,
    ) {
        let (counter, changing) = (rehearsal.counter, rehearsal.changing());
        let holes = &changing[..changing.len() - 1];
        let mut forms = self.closed_forms(rehearsal);
        let mut closed = Subst::new(self.terms, forms.clone());
        let repeats = closed.cond(self.terms, rehearsal.repeats);
        if open.is_empty() || self.terms.cond_depends_on(repeats, holes) {
            return;
        }
        let facts = [self.terms.cond_at(repeats, counter, Poly::from(counter) + 1), repeats];
        let mut lagging = Vec::new();
        for slot in open {
            let next = slot.next.poly(self.terms);
            if next.degree() > 2 {
                continue;
            }
            let whole = closed.poly(self.terms, &next);
            let next = self.decided(&whole, &facts);
            let step = &next - Poly::from(slot.hole);
            if next != whole && !self.terms.depends_on(&step, &changing) {
                forms.push((slot.hole, &slot.first + step * Poly::from(counter)));
                let same = self.terms.eq(&slot.hole.into(), &forms[forms.len() - 1].1);
                candidates.push(self.terms.implies(repeats, same));
            } else {
                lagging.push((slot, next));
            }
        }
        let (mut closed, mut previous) = (
            Subst::new(self.terms, forms),
            Subst::new(self.terms, [(counter, Poly::from(counter) - 1)]),
        );
        for (slot, next) in lagging {
            let next = closed.poly(self.terms, &next);
            if !self.terms.depends_on(&next, holes) && self.is_arithmetic(&next, counter) {
                let (first, before) =
                    (self.terms.zero(counter.into()), previous.poly(self.terms, &next));
                let value = self.terms.ite(first, &slot.first, &before);
                let same = self.terms.eq(&slot.hole.into(), &value);
                candidates.push(self.terms.implies(repeats, same));
            }
        }
    }

    /// `poly` with the choices made that `facts` decide.
    fn decided(&mut self, poly: &Poly, facts: &[Cond]) -> Poly {
        let mut result = poly.clone();
        for atom in poly.atoms() {
            let Some((cond, node)) = self.terms.matching_choice(&atom.into()) else { continue };
            let taken = (0..2).find(|&side| {
                algebra::proves(self.terms, facts, cond.negate_if(side == 1), Effort::Quick)
            });
            result = taken.map_or(result.clone(), |side| result.replace(atom, &node.args[side]));
        }
        result
    }

    /// `next` with each choice to keep the old value replaced by the first value.
    fn assigned(&mut self, next: &Poly, slot: &Slot) -> Poly {
        match self.terms.matching_choice(next) {
            Some((cond, node)) if self.terms.depth(next) < 8 => {
                let [then, otherwise] = [0, 1].map(|side| self.assigned(&node.args[side], slot));
                self.terms.ite(cond, &then, &otherwise)
            }
            _ if next.as_atom() == Some(slot.hole) => slot.first.clone(),
            _ => next.clone(),
        }
    }
}
