//! A set of constraints, and how conditions enter it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Solver;
use crate::term::{Atom, Cond, Poly, Range, Shape, Terms};

/// The case splits that a constraint rests on, one bit for each level.
pub type Why = u64;

/// `Err` is a contradiction.
pub type Outcome<T = ()> = Result<T, Why>;

#[derive(Clone)]
pub struct Row {
    pub poly: Poly,
    pub why: Why,
}

/// One of the cases holds.
#[derive(Clone)]
pub struct Clause {
    pub cases: Vec<Cond>,
    pub why: Why,
    /// How many definitions and facts lie between this and the goal.
    pub distance: u32,
}

#[derive(Clone, Default)]
pub struct System {
    /// Each is at least zero.
    pub inequalities: Vec<Row>,
    /// Each is zero.
    pub equations: Vec<Row>,
    pub clauses: Vec<Clause>,
    pub bounds: FxHashMap<Atom, (Range, Why)>,
    /// Atoms that have been replaced, in order. No row contains them.
    pub solved: Vec<(Atom, Row)>,
    pub asserted: FxHashMap<Cond, Why>,
    pub introduced: FxHashSet<Atom>,
    /// The pairs of applications that have been found equal.
    pub equated: Vec<(Atom, Atom)>,
    /// Set once an equation has had to become two rows, so that they are not joined again.
    pub keep_apart: bool,
}

impl System {
    #[inline]
    pub fn bound(&self, terms: &Terms, atom: Atom) -> (Range, Why) {
        self.bounds.get(&atom).copied().unwrap_or_else(|| (terms.atom_range(atom), 0))
    }

    pub fn range(&self, terms: &Terms, poly: &Poly) -> (Range, Why) {
        let mut why = 0;
        let range = poly.range(|atom| {
            let (range, cause) = self.bound(terms, atom);
            why |= cause;
            range
        });
        (range, why)
    }

    /// `poly` without the atoms that have been replaced.
    pub fn rewrite(&self, poly: &Poly) -> (Poly, Why) {
        let (mut poly, mut why) = (poly.clone(), 0);
        for (atom, value) in &self.solved {
            if poly.contains(*atom) {
                poly = poly.replace(*atom, &value.poly);
                why |= value.why;
            }
        }
        (poly, why)
    }

    /// Adds `poly >= 0`. A polynomial that is too big says nothing.
    pub fn require_at_least_zero(&mut self, poly: Poly, why: Why) {
        if !poly.is_too_big() {
            self.inequalities.push(Row { poly, why });
        }
    }

    pub fn require_zero(&mut self, poly: Poly, why: Why) {
        if !poly.is_too_big() && !poly.is_zero() {
            self.equations.push(Row { poly, why });
        }
    }

    /// Replaces `atom` everywhere, and moves its bounds onto the value. The value may contain the
    /// atom itself, which from then on stands for a new, unbounded variable.
    pub fn replace(&mut self, terms: &Terms, atom: Atom, value: Row) {
        let (range, cause) = self.bound(terms, atom);
        self.bounds.insert(atom, (Range::ALL, 0));
        for rows in [&mut self.inequalities, &mut self.equations] {
            for row in rows.iter_mut().filter(|row| row.poly.contains(atom)) {
                *row = Row { poly: row.poly.replace(atom, &value.poly), why: row.why | value.why };
            }
            rows.retain(|row| !row.poly.is_too_big());
        }
        if range.lo > Range::ALL.lo {
            self.require_at_least_zero(&value.poly - range.lo, cause | value.why);
        }
        if range.hi < Range::ALL.hi {
            self.require_at_least_zero(-&value.poly + range.hi, cause | value.why);
        }
        self.solved.push((atom, value));
    }
}

impl Solver<'_> {
    pub fn assert(&mut self, system: &mut System, cond: Cond, why: Why, distance: u32) -> Outcome {
        if let Some(value) = cond.as_constant() {
            return if value { Ok(()) } else { Err(why) };
        }
        if let Some(cause) = system.asserted.get(&!cond) {
            return Err(why | cause);
        }
        if system.asserted.contains_key(&cond) {
            return Ok(());
        }
        system.asserted.insert(cond, why);
        self.steps_left -= 1;
        let shape = self.terms.shape(cond).clone();
        let poly = match (&*shape, cond.is_negated()) {
            (Shape::All(parts), false) => {
                return parts.iter().try_for_each(|&part| self.assert(system, part, why, distance));
            }
            (Shape::All(parts), true) => {
                system.clauses.push(Clause {
                    cases: parts.iter().map(|&part| !part).collect(),
                    why,
                    distance,
                });
                return Ok(());
            }
            (Shape::Zero(poly), true) => {
                let cases =
                    vec![self.terms.at_least_zero(poly - 1), self.terms.at_least_zero(-poly - 1)];
                system.clauses.push(Clause { cases, why, distance: distance + 1 });
                poly
            }
            (Shape::Zero(poly), false) => {
                let (rewritten, cause) = system.rewrite(poly);
                system.require_zero(rewritten, why | cause);
                poly
            }
            (Shape::AtLeastZero(poly), negated) => {
                let (rewritten, cause) = system.rewrite(poly);
                system.require_at_least_zero(
                    if negated { -rewritten - 1 } else { rewritten },
                    why | cause,
                );
                poly
            }
        };
        poly.atoms().try_for_each(|atom| self.introduce(system, atom, distance))
    }

    /// Asserts an atom's definition, the first time that it is seen.
    pub fn introduce(&mut self, system: &mut System, atom: Atom, distance: u32) -> Outcome {
        const MAX_DISTANCE: u32 = 12;
        const MAX_RELATED_DISTANCE: u32 = 2;
        if distance > MAX_DISTANCE || !system.introduced.insert(atom) {
            return Ok(());
        }
        let mut facts = vec![self.terms.definition(atom)];
        if self.terms.is_relatable(atom) && distance <= MAX_RELATED_DISTANCE {
            let head = self.terms.head(atom);
            let others: Vec<Atom> = system
                .introduced
                .iter()
                .copied()
                .filter(|&other| other != atom && self.terms.head(other) == head)
                .take(8)
                .collect();
            facts.extend(others.into_iter().map(|other| self.terms.relation(atom, other)));
        }
        facts.into_iter().try_for_each(|fact| self.assert(system, fact, 0, distance + 1))
    }
}
