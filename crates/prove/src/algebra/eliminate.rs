//! Fourier-Motzkin elimination, where a coefficient may be any polynomial of known sign.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::Solver;
use super::system::{Outcome, Row, System, Why};
use crate::term::{Atom, Mono, Poly, Range, gcd};

/// Past this many rows, the longest are forgotten.
const MAX_ROWS: usize = 120;

/// How an atom, or a product treated as one variable, occurs in the rows.
#[derive(Clone, Copy, Default)]
struct Occurrences {
    lower: u32,
    upper: u32,
    /// Whether some lower or upper bound has a coefficient other than 1.
    scaled: [bool; 2],
    in_product: bool,
}

/// `weight * x + rest >= 0`, with the weight's sign taken out.
struct Side {
    weight: Poly,
    rest: Poly,
    why: Why,
}

impl Solver<'_> {
    pub fn eliminate(&mut self, mut system: System) -> Outcome {
        system.clauses.clear();
        while self.steps_left > 0 {
            if !self.substitute_one(&mut system) {
                let Some(column) = self.choose_column(&system) else { break };
                self.project(&mut system, column);
            }
            self.tighten(&mut system)?;
            self.find_equations(&mut system)?;
            self.simplify_equations(&mut system)?;
            if self.terms.is_spent() {
                self.steps_left = 0;
            }
            if system.inequalities.len() > MAX_ROWS {
                system.inequalities.sort_by_key(|row| (row.poly.degree(), row.poly.terms().len()));
                system.inequalities.truncate(MAX_ROWS);
            }
        }
        Ok(())
    }

    /// Steps that lose nothing come first; then indexes before the sizes that multiply them.
    fn choose_column(&self, system: &System) -> Option<Mono> {
        let mut columns: FxHashMap<Mono, Occurrences> = FxHashMap::default();
        for row in &system.inequalities {
            for &(mono, value) in row.poly.variable_terms() {
                let column = columns.entry(mono).or_default();
                *if value > 0 { &mut column.lower } else { &mut column.upper } += 1;
                column.scaled[usize::from(value > 0)] |= value.abs() != 1;
                if mono.as_atom().is_none() {
                    mono.atoms()
                        .for_each(|atom| columns.entry(atom.into()).or_default().in_product = true);
                }
            }
        }
        if columns.is_empty() {
            // Rows that are only constants are still to be tested.
            return (!system.inequalities.is_empty()).then_some(Mono::ONE);
        }
        let linear =
            columns.iter().filter(|(mono, column)| mono.as_atom().is_some() && !column.in_product);
        let cost = |column: &Occurrences| (column.scaled == [true; 2], column.lower * column.upper);
        if let Some((&mono, _)) =
            linear.min_by_key(|&(&mono, column)| (cost(column), Reverse(mono)))
        {
            return Some(mono);
        }
        let rank = |(&mono, column): (&Mono, &Occurrences)| {
            let tier = match mono.as_atom() {
                Some(atom) if !self.has_signed_weights(system, atom) => 4,
                Some(atom) if self.terms.is_local(atom) => 0,
                Some(_) => 2,
                None if column.lower > 0 && column.upper > 0 => 1,
                None => 3,
            };
            (tier, Reverse(mono))
        };
        columns.iter().map(rank).min().map(|(_, Reverse(mono))| mono)
    }

    fn has_signed_weights(&self, system: &System, atom: Atom) -> bool {
        system.inequalities.iter().filter(|row| row.poly.contains(atom)).all(|row| {
            let weight = row
                .poly
                .linear_in(atom)
                .map_or(Range::ALL, |(weight, _)| system.range(self.terms, &weight).0);
            weight.lo >= 0 || weight.hi <= 0
        })
    }

    /// Replaces the rows that contain `column` by their sums in which it cancels.
    fn project(&mut self, system: &mut System, column: Mono) {
        if column == Mono::ONE {
            return;
        }
        let (mut lower, mut upper) = (Vec::new(), Vec::new());
        let occurs = |row: &mut Row| {
            column
                .as_atom()
                .map_or(row.poly.coefficient(column) != 0, |atom| row.poly.contains(atom))
        };
        for row in system.inequalities.extract_if(.., occurs).collect::<Vec<_>>() {
            let parts = match column.as_atom() {
                Some(atom) => row.poly.linear_in(atom),
                None => Some((
                    row.poly.coefficient(column).into(),
                    row.poly.partition(|mono, _| mono == column).1,
                )),
            };
            let Some((weight, rest)) = parts else { continue };
            let (range, cause) = system.range(self.terms, &weight);
            if range.lo >= 0 {
                lower.push(Side { weight, rest, why: row.why | cause });
            } else if range.hi <= 0 {
                upper.push(Side { weight: -weight, rest, why: row.why | cause });
            }
        }
        let (range, why) = system.range(self.terms, &Poly::term(column, 1));
        if range.lo > Range::ALL.lo {
            lower.push(Side { weight: 1.into(), rest: (-range.lo).into(), why });
        }
        if range.hi < Range::ALL.hi {
            upper.push(Side { weight: 1.into(), rest: range.hi.into(), why });
        }
        for below in &lower {
            for above in &upper {
                self.steps_left -= 1;
                let ((scale_above, scale_below), cause) =
                    self.cancel(system, &below.weight, &above.weight);
                let sum = &below.rest * scale_below + &above.rest * scale_above;
                system.require_at_least_zero(sum, below.why | above.why | cause);
            }
        }
    }

    /// The ratio `a : b` of two weights in low terms that are still not negative.
    fn cancel(&self, system: &System, a: &Poly, b: &Poly) -> ((Poly, Poly), Why) {
        if let (Some(a), Some(b)) = (a.as_constant(), b.as_constant()) {
            let common = gcd(a, b);
            return (((a / common).into(), (b / common).into()), 0);
        }
        let content =
            |poly: &Poly| poly.terms().iter().fold(0, |content, term| gcd(content, term.1));
        let shared = a
            .terms()
            .iter()
            .chain(b.terms())
            .map(|term| term.0)
            .reduce(Mono::gcd)
            .unwrap_or(Mono::ONE);
        for factor in [a.div_floor(content(a)), b.div_floor(content(b)), Poly::term(shared, 1)] {
            let ((a, rest_a), (b, rest_b)) = (a.div_rem(&factor), b.div_rem(&factor));
            let ((range_a, why_a), (range_b, why_b)) =
                (system.range(self.terms, &a), system.range(self.terms, &b));
            if factor.degree() > 0
                && rest_a.is_zero()
                && rest_b.is_zero()
                && range_a.lo >= 0
                && range_b.lo >= 0
            {
                return ((a, b), why_a | why_b);
            }
        }
        ((a.clone(), b.clone()), 0)
    }
}
