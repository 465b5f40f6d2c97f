//! The cheap inferences that run to a fixed point: intervals, tightening and unit clauses.

use num_integer::Integer;
use smallvec::SmallVec;

use super::Solver;
use super::system::{Clause, Outcome, Row, System, Why};
use crate::term::{Atom, Cond, INFINITY, Mono, Poly, Range, Shape};

/// Bounds can creep toward each other for billions of rounds, so they get only a few.
const MAX_CREEPING_ROUNDS: u32 = 4;

impl Solver<'_> {
    pub fn propagate(&mut self, system: &mut System) -> Outcome {
        let mut rounds_left = MAX_CREEPING_ROUNDS;
        loop {
            let mut changed = self.simplify_equations(system)?;
            let narrowed = self.tighten(system)?;
            changed |= self.find_equations(system)?;
            changed |= self.simplify_clauses(system)?;
            if changed {
                rounds_left = rounds_left.max(2);
            }
            rounds_left -= 1;
            if !(changed || narrowed) || rounds_left == 0 || self.steps_left <= 0 {
                return Ok(());
            }
        }
    }

    /// One pass over the rows that narrows bounds and drops what they imply. Says if any narrowed.
    pub fn tighten(&mut self, system: &mut System) -> Outcome<bool> {
        let mut narrowed = false;
        for row in std::mem::take(&mut system.inequalities) {
            let row = self.normalize(system, row);
            let (implied, progress) = self.narrow_by(system, &row)?;
            narrowed |= progress;
            let is_bound =
                matches!(row.poly.variable_terms(), [(mono, _)] if mono.as_atom().is_some());
            if !implied && !is_bound {
                system.inequalities.push(row);
            }
        }
        narrowed |= self.narrow_by_factors(system)?;
        for index in 0..system.equations.len() {
            let row = system.equations[index].clone();
            narrowed |= self.narrow_by(system, &row)?.1;
            narrowed |= self.narrow_by(system, &Row { poly: -&row.poly, why: row.why })?.1;
        }
        Ok(narrowed)
    }

    /// Puts the least value of a product in for it, where a row limits a longer product from above.
    fn narrow_by_factors(&mut self, system: &mut System) -> Outcome<bool> {
        let mut weakened = Vec::new();
        for least in &system.inequalities {
            let &[(product, 1)] = least.poly.variable_terms() else { continue };
            for row in &system.inequalities {
                for &(mono, value) in row.poly.variable_terms().iter().filter(|term| term.1 < 0) {
                    let Some(rest) = mono.over(product).filter(|&rest| rest != Mono::ONE) else {
                        continue;
                    };
                    let (range, cause) = system.range(self.terms, &Poly::term(rest, 1));
                    let poly =
                        (range.lo >= 0).then(|| row.poly.add_scaled(&least.poly, rest, -value));
                    weakened
                        .extend(poly.map(|poly| Row { poly, why: row.why | least.why | cause }));
                }
            }
        }
        weakened
            .iter()
            .try_fold(false, |narrowed, row| Ok(self.narrow_by(system, row)?.1 | narrowed))
    }

    /// Divides a row by the common factor of its variable terms, rounding as integers allow.
    fn normalize(&self, system: &System, mut row: Row) -> Row {
        let content = row.poly.content();
        if content > 1 {
            row.poly = row.poly.div_floor(content);
        }
        if row.poly.variable_terms().len() < 2 {
            return row;
        }
        let common = row
            .poly
            .variable_terms()
            .iter()
            .map(|term| term.0)
            .reduce(Mono::gcd)
            .unwrap_or(Mono::ONE);
        for atom in common.atoms() {
            let ((factor, cause), constant) =
                (system.bound(self.terms, atom), row.poly.constant_term());
            // `f * h >= 1` makes h at least 1, and `f * h > -f` makes it at least 0. A larger
            // constant says more than either would.
            let rounded = match constant {
                -1 if factor.lo >= 0 => -1,
                0.. if constant < factor.lo => 0,
                _ => break,
            };
            row = Row { poly: row.poly.factor_out(atom.into()).0 + rounded, why: row.why | cause };
        }
        row
    }

    /// Says whether the bounds already implied `row >= 0`, and whether it narrowed any.
    fn narrow_by(&mut self, system: &mut System, row: &Row) -> Outcome<(bool, bool)> {
        self.steps_left -= 1;
        let mut why = row.why;
        let mut bound = |atom| {
            let (range, cause) = system.bound(self.terms, atom);
            why |= cause;
            range
        };
        let terms = row.poly.terms();
        let parts: SmallVec<[Range; 12]> = terms
            .iter()
            .map(|&(mono, value)| mono.range(&mut bound) * Range::point(value))
            .collect();
        let total = parts.iter().fold(Range::point(0), |sum, &part| sum + part);
        if total.hi < 0 {
            return Err(why);
        }
        if total.lo >= 0 || row.poly.is_too_big() {
            return Ok((true, false));
        }
        let mut narrowed = false;
        for (index, &(mono, value)) in row.poly.variable_terms().iter().enumerate() {
            if total.hi < INFINITY
                && parts[index].count() - 1 <= total.hi
                && parts[index].is_finite()
            {
                continue;
            }
            let others = parts.iter().enumerate().filter(|&(other, _)| other != index);
            let slack = others.fold(Range::point(0), |sum, (_, &part)| sum + part).hi;
            if slack < INFINITY {
                let limit = Integer::div_floor(&slack, &value.abs());
                let range = if value > 0 {
                    Range::new(-limit, INFINITY)
                } else {
                    Range::new(-INFINITY, limit)
                };
                narrowed |= self.narrow_product(system, mono, range, why)?;
            }
        }
        Ok((false, narrowed))
    }

    fn narrow_product(
        &self,
        system: &mut System,
        mono: Mono,
        range: Range,
        why: Why,
    ) -> Outcome<bool> {
        if let Some(atom) = mono.as_atom() {
            return self.narrow(system, atom, range, why);
        }
        let mut narrowed = false;
        for atom in mono.atoms() {
            let others = mono
                .over(atom.into())
                .unwrap_or(Mono::ONE)
                .range(|atom| system.bound(self.terms, atom).0);
            let implied = if others.lo >= 1 {
                Range::new(-(-range).div_floor(others).hi, range.div_floor(others).hi)
            } else if others.lo == 0 && range.lo > 0 {
                Range::new((-(-range).div_floor(others).hi).max(1), INFINITY)
            } else {
                continue;
            };
            narrowed |= self.narrow(system, atom, implied, why)?;
        }
        Ok(narrowed)
    }

    fn narrow(&self, system: &mut System, atom: Atom, range: Range, why: Why) -> Outcome<bool> {
        let (old, cause) = system.bound(self.terms, atom);
        let new = old.meet(range);
        if new.is_empty() {
            return Err(why | cause);
        }
        if new != old {
            system.bounds.insert(atom, (new, why | cause));
        }
        Ok(new != old)
    }

    /// Keeps the strongest of parallel rows, and turns opposite rows that meet, and atoms with
    /// one value left, into equations. Says if there are new ones.
    pub fn find_equations(&mut self, system: &mut System) -> Outcome<bool> {
        let before = system.equations.len();
        let mut rows = std::mem::take(&mut system.inequalities);
        rows.sort_unstable_by(|a, b| {
            a.poly
                .variable_terms()
                .cmp(b.poly.variable_terms())
                .then(a.poly.constant_term().cmp(&b.poly.constant_term()))
        });
        rows.dedup_by(|later, first| later.poly.variable_terms() == first.poly.variable_terms());
        let mut met = vec![false; rows.len()];
        for (index, row) in rows
            .iter()
            .enumerate()
            .filter(|(_, row)| row.poly.terms().first().is_some_and(|term| term.1 > 0))
        {
            let opposite = || row.poly.variable_terms().iter().map(|&(mono, value)| (mono, -value));
            let Ok(other) = rows.binary_search_by(|other| {
                other.poly.variable_terms().iter().copied().cmp(opposite())
            }) else {
                continue;
            };
            let (gap, why) = (
                row.poly.constant_term() + rows[other].poly.constant_term(),
                row.why | rows[other].why,
            );
            if gap < 0 {
                return Err(why);
            }
            if gap == 0 && !(system.keep_apart && row.poly.degree() > 1) {
                system.require_zero(row.poly.clone(), why);
                (met[index], met[other]) = (true, true);
            }
        }
        system.inequalities =
            rows.into_iter().zip(met).filter(|(_, met)| !met).map(|(row, _)| row).collect();
        let fixed = system
            .bounds
            .iter()
            .filter_map(|(&atom, &(range, why))| Some((atom, range.as_point()?, why)));
        let fixed: Vec<_> = fixed.collect();
        for &(atom, value, why) in &fixed {
            system.replace(self.terms, atom, Row { poly: value.into(), why });
        }
        Ok(system.equations.len() > before || !fixed.is_empty())
    }

    /// Drops the cases that are plainly false, and asserts a case that is left alone.
    fn simplify_clauses(&mut self, system: &mut System) -> Outcome<bool> {
        let mut changed = false;
        'clauses: for Clause { cases, mut why, distance } in std::mem::take(&mut system.clauses) {
            let mut open = Vec::new();
            for case in cases {
                match self.evaluate(system, case, 2) {
                    Some((true, _)) => continue 'clauses,
                    Some((false, cause)) => why |= cause,
                    None => open.push(case),
                }
            }
            match open[..] {
                [] => return Err(why),
                [only] => {
                    self.assert(system, only, why, distance)?;
                    changed = true;
                }
                _ => system.clauses.push(Clause { cases: open, why, distance }),
            }
        }
        Ok(changed)
    }

    fn evaluate(&mut self, system: &System, cond: Cond, depth: u32) -> Option<(bool, Why)> {
        let positive = cond.positive();
        let asserted = |cond, value| system.asserted.get(&cond).map(|&why| (value, why));
        let known = asserted(positive, true).or(asserted(!positive, false));
        let (value, why) = known
            .or_else(|| self.evaluate_shape(system, &self.terms.shape(cond).clone(), depth))?;
        Some((value != cond.is_negated(), why))
    }

    fn evaluate_shape(
        &mut self,
        system: &System,
        shape: &Shape,
        depth: u32,
    ) -> Option<(bool, Why)> {
        let poly = match shape {
            Shape::AtLeastZero(poly) | Shape::Zero(poly) => poly,
            Shape::All(parts) => {
                let mut all = Some(0);
                for &part in parts {
                    match self.evaluate(system, part, depth.checked_sub(1)?) {
                        Some((false, why)) => return Some((false, why)),
                        Some((true, why)) => all = all.map(|all| all | why),
                        None => all = None,
                    }
                }
                return all.map(|why| (true, why));
            }
        };
        self.steps_left -= 1;
        let (poly, cause) = system.rewrite(poly);
        let (range, why) = range_with_rows(system, &poly, system.range(self.terms, &poly));
        let value = match shape {
            Shape::Zero(_) if !range.contains(0) => false,
            Shape::Zero(_) => range.as_point().map(|_| true)?,
            _ if range.lo >= 0 => true,
            _ => (range.hi < 0).then_some(false)?,
        };
        Some((value, why | cause))
    }
}

/// Narrows the range of `poly` by the rows that have the same variable terms.
fn range_with_rows(
    system: &System,
    poly: &Poly,
    (mut range, mut why): (Range, Why),
) -> (Range, Why) {
    let (terms, constant) = (poly.variable_terms(), poly.constant_term());
    if terms.len() < 2 && poly.degree() < 2 {
        return (range, why);
    }
    let rows = system
        .inequalities
        .iter()
        .map(|row| (row, false))
        .chain(system.equations.iter().map(|row| (row, true)));
    for (row, exact) in rows {
        let (other, offset) = (row.poly.variable_terms(), row.poly.constant_term());
        let implied = if other == terms {
            Range::new(constant - offset, if exact { constant - offset } else { INFINITY })
        } else if other.iter().map(|&(mono, value)| (mono, -value)).eq(terms.iter().copied()) {
            Range::new(if exact { constant + offset } else { -INFINITY }, constant + offset)
        } else {
            continue;
        };
        (range, why) = (range.meet(implied), why | row.why);
    }
    (range, why)
}
