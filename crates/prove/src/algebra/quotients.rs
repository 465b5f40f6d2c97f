//! Comparisons with a quotient are kept as ones with its dividend: `n / 2 <= i` as `n <= 2 * i + 1`.
//! Where the quotient multiplies something, elimination needs the first form back.

use super::Solver;
use super::system::System;
use crate::term::{Atom, Head, Poly};

impl Solver<'_> {
    pub fn restore_quotients(&mut self, system: &mut System) {
        let terms = system.inequalities.iter().flat_map(|row| row.poly.variable_terms());
        let factors =
            terms.filter(|term| term.0.as_atom().is_none()).flat_map(|term| term.0.atoms());
        let mut quotients: Vec<Atom> =
            factors.filter(|&atom| self.terms.head(atom) == Head::Div).collect();
        quotients.sort();
        quotients.dedup();
        for quotient in quotients {
            let parts = self.terms.by_constant(&quotient.into(), Head::Div);
            let Some((dividend, divisor)) = parts.and_then(|(x, by)| Some((x.as_atom()?, by)))
            else {
                continue;
            };
            // An atom that has been replaced may now stand for something else.
            if divisor < 2
                || system.solved.iter().any(|(atom, _)| [quotient, dividend].contains(atom))
            {
                continue;
            }
            for row in system.inequalities.iter_mut().filter(|row| !row.poly.contains(quotient)) {
                if let Some(restored) = in_quotient(&row.poly, (dividend, divisor), quotient) {
                    row.poly = restored;
                }
            }
        }
    }
}

/// An equivalent of `row >= 0` that has the quotient in place of the dividend.
fn in_quotient(row: &Poly, (dividend, divisor): (Atom, i128), quotient: Atom) -> Option<Poly> {
    let (weight, rest) = row.linear_in(dividend)?;
    let sign = weight.as_constant().filter(|weight| weight.abs() == 1)?;
    let multiple = rest - if sign < 0 { divisor - 1 } else { 0 };
    let is_whole = multiple.terms().iter().all(|term| term.1 % divisor == 0);
    is_whole.then(|| multiple.div_floor(divisor) + Poly::from(quotient) * sign)
}
