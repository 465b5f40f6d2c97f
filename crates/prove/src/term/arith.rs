//! Division, choice and extremes.

use num_integer::Integer;

use super::{Cond, Head, Mono, Poly, Range, Terms, gcd};

impl Terms {
    /// `x / divisor`, rounded down, wherever the divisor is positive.
    pub fn div(&mut self, x: &Poly, divisor: &Poly) -> Poly {
        if let Some(divisor) = divisor.as_constant().filter(|&divisor| divisor > 0) {
            return self.div_by_constant(x, divisor);
        }
        if let Some((unit, high, _)) = self.shared_unit(x, divisor) {
            return self.div(&high, &divisor.div_floor(unit));
        }
        let (whole, rest) = split_symbolic(x, divisor);
        if self.is_remainder(&rest, divisor) {
            return whole;
        }
        if let Some(inner) = self.matching(&rest, Head::Div)
            && [&inner.args[1], divisor]
                .iter()
                .all(|each| self.range(each).lo > 0 && each.terms().len() == 1)
            && (&inner.args[1] * divisor).degree() < 4
            && self.range(&(&inner.args[1] * divisor)).hi < 1 << 100
        {
            return whole + self.div(&inner.args[0], &(&inner.args[1] * divisor));
        }
        let range = self.range(&rest).div_floor(self.range(divisor));
        whole + self.atom(Head::Div, vec![rest, divisor.clone()], range)
    }

    /// The remainder in `0..divisor`, wherever the divisor is positive.
    pub fn modulo(&mut self, x: &Poly, divisor: &Poly) -> Poly {
        if let Some(divisor) = divisor.as_constant().filter(|&divisor| divisor > 0) {
            return self.modulo_constant(x, divisor);
        }
        if let Some((unit, high, low)) = self.shared_unit(x, divisor) {
            return self.modulo(&high, &divisor.div_floor(unit)) * unit + low;
        }
        let (_, rest) = split_symbolic(x, divisor);
        if self.is_remainder(&rest, divisor) {
            return rest;
        }
        let (dividend, most) = (self.range(&rest), self.range(divisor).hi.max(1));
        let hi = if dividend.lo >= 0 { dividend.hi.min(most - 1) } else { most - 1 };
        self.atom(Head::Mod, vec![rest, divisor.clone()], Range::new(0, hi))
    }

    /// C's quotient and remainder, wherever the divisor is not zero. `natural` says when each
    /// operand is not negative.
    pub fn truncating_division(
        &mut self,
        x: &Poly,
        divisor: &Poly,
        natural: [Cond; 2],
    ) -> (Poly, Poly) {
        let size = self.ite(natural[1], divisor, &-divisor);
        let mut result = |divide: fn(&mut Terms, &Poly, &Poly) -> Poly| {
            let above = divide(self, x, &size);
            if natural[0] == Cond::TRUE {
                return above;
            }
            let below = -divide(self, &-x, &size);
            self.ite(natural[0], &above, &below)
        };
        let (quotient, remainder) = (result(Terms::div), result(Terms::modulo));
        (self.ite(natural[1], &quotient, &-&quotient), remainder)
    }

    fn is_remainder(&self, x: &Poly, divisor: &Poly) -> bool {
        x.is_zero() || self.range(x).lo >= 0 && self.range(&(divisor - x)).lo > 0
    }

    /// The quotient of `x`, if it is the same throughout its range.
    fn fixed_quotient(&self, x: &Poly, divisor: i128) -> Option<i128> {
        self.range(x).div_floor(Range::point(divisor)).as_point()
    }

    /// Writes `x` as `unit * high + low` with `low` in `0..unit`, for a unit that divides `divisor`.
    fn low_digit(&self, x: &Poly, divisor: i128) -> Option<(i128, Poly, Poly)> {
        let mut units: Vec<i128> =
            x.variable_terms().iter().map(|&(_, value)| gcd(value, divisor)).collect();
        units.sort_unstable();
        units.dedup();
        units.into_iter().rev().filter(|&unit| unit > 1).find_map(|unit| {
            let (high, low) = split_constant(x, unit);
            let carry = self.fixed_quotient(&low, unit)?;
            Some((unit, high + carry, low - Poly::from(carry) * unit))
        })
    }

    /// As [`Terms::low_digit`], for a unit that divides every coefficient of `divisor`.
    fn shared_unit(&self, x: &Poly, divisor: &Poly) -> Option<(i128, Poly, Poly)> {
        let content = gcd(divisor.content(), divisor.constant_term());
        (content > 1 && divisor.as_constant().is_none()).then(|| self.low_digit(x, content))?
    }

    fn div_by_constant(&mut self, x: &Poly, divisor: i128) -> Poly {
        let (whole, rest) = split_constant(x, divisor);
        if let Some(quotient) = self.fixed_quotient(&rest, divisor) {
            return whole + quotient;
        }
        if let Some((unit, high, _)) = self.low_digit(&rest, divisor) {
            return whole + self.div_by_constant(&high, divisor / unit);
        }
        // One sign for all, so that the two arms of a division that rounds down come out the same.
        if rest.terms()[0].1 < 0 {
            return whole - self.div_by_constant(&(-rest + (divisor - 1)), divisor);
        }
        if let Some((inner, by)) = self.by_constant(&rest, Head::Div)
            && let Some(both) = by.checked_mul(divisor).filter(|&both| both < 1 << 100)
        {
            return whole + self.div_by_constant(&inner, both);
        }
        if let Some((inner, by)) =
            self.by_constant(&rest, Head::Mod).filter(|(_, by)| by % divisor == 0)
        {
            let quotient = self.div_by_constant(&inner, divisor);
            return whole + self.modulo_constant(&quotient, by / divisor);
        }
        let range = self.range(&rest).div_floor(Range::point(divisor));
        whole + self.atom(Head::Div, vec![rest, divisor.into()], range)
    }

    fn modulo_constant(&mut self, x: &Poly, divisor: i128) -> Poly {
        let (_, rest) = split_constant(x, divisor);
        if let Some(quotient) = self.fixed_quotient(&rest, divisor) {
            return rest - Poly::from(quotient) * divisor;
        }
        if let Some((unit, high, low)) = self.low_digit(&rest, divisor) {
            return self.modulo_constant(&high, divisor / unit) * unit + low;
        }
        let (_, simpler) = split_constant(&self.congruent(&rest, divisor), divisor);
        // A long dividend stays as it is, so that its quotient and remainder remain a pair.
        let is_machine_width =
            divisor >= 1 << 16 || rest.atoms().any(|atom| self.head(atom) == Head::Mod);
        if simpler != rest && (is_machine_width || simpler.variable_terms().len() < 2) {
            return self.modulo_constant(&simpler, divisor);
        }
        self.atom(Head::Mod, vec![rest, divisor.into()], Range::new(0, divisor - 1))
    }

    /// The operands of `poly`, if it is one division or remainder by a positive constant.
    pub fn by_constant(&self, poly: &Poly, head: Head) -> Option<(Poly, i128)> {
        let node = self.matching(poly, head)?;
        Some((node.args[0].clone(), node.args[1].as_constant().filter(|&divisor| divisor > 0)?))
    }

    /// A polynomial congruent to `x`, with small coefficients and no remainder that cannot matter.
    pub fn congruent(&self, x: &Poly, modulus: i128) -> Poly {
        let mut result = x.clone();
        for &(mono, value) in x.terms() {
            let needed = modulus / gcd(value, modulus);
            let unwrap = |atom| {
                Some((
                    atom,
                    self.by_constant(&Poly::from(atom), Head::Mod)
                        .filter(|(_, by)| by % needed == 0)?
                        .0,
                ))
            };
            if let Some((atom, inner)) = mono.atoms().find_map(unwrap) {
                let rest = mono.over(atom.into()).unwrap_or(Mono::ONE);
                let changed = result.add_scaled(&(inner - Poly::from(atom)), rest, value);
                if !changed.is_too_big() {
                    result = changed;
                }
            }
        }
        balanced(&result, modulus)
    }

    /// `x` with each `d * (y / d) + y % d` put back together, wherever the divisors are positive.
    pub fn recombined(&mut self, x: &Poly) -> Poly {
        let mut result = x.clone();
        for &(mono, value) in x.terms() {
            let Some(rest) = mono.atoms().find(|&atom| self.head(atom) == Head::Mod) else {
                continue;
            };
            let (node, scale) =
                (self.node(rest).clone(), mono.over(rest.into()).unwrap_or(Mono::ONE));
            if !x.atoms().any(|atom| {
                self.head(atom) == Head::Div
                    && self.node(atom).args[1].div_rem(&node.args[1]).1.is_zero()
            }) {
                continue;
            }
            let parts = self.div(&node.args[0], &node.args[1]) * &node.args[1] + Poly::from(rest);
            let without = result.add_scaled(&parts, scale, -value);
            if !without.is_too_big()
                && without.variable_terms().len() + parts.variable_terms().len()
                    <= result.variable_terms().len()
            {
                result = without.add_scaled(&node.args[0], scale, value);
            }
        }
        if result.is_too_big() { x.clone() } else { result }
    }

    /// The number congruent to `x` in `window`, whose size is the modulus.
    pub fn wrap(&mut self, x: &Poly, window: Range) -> Poly {
        if self.range(x).within(window) {
            return x.clone();
        }
        self.modulo_constant(&(x - window.lo), window.count()) + window.lo
    }

    pub fn ite(&mut self, cond: Cond, then: &Poly, otherwise: &Poly) -> Poly {
        match cond.as_constant() {
            Some(true) => return then.clone(),
            Some(false) => return otherwise.clone(),
            None if then == otherwise => return then.clone(),
            None if cond.is_negated() => return self.ite(!cond, otherwise, then),
            None => {}
        }
        if let Some(test) = self.as_inequality(cond) {
            let gap = then - otherwise;
            if let Some(0 | -1) = (&test - &gap).as_constant() {
                return self.max(then, otherwise);
            }
            if let Some(0 | -1) = (&test + &gap).as_constant() {
                return self.min(then, otherwise);
            }
        }
        // What both sides share stays outside, where bases and loop variables can be seen.
        let (shared, then) = then.partition(|mono, value| otherwise.coefficient(mono) == value);
        let otherwise = otherwise - &shared;
        let unit = then
            .terms()
            .iter()
            .chain(otherwise.terms())
            .fold(0, |unit, term| gcd(unit, term.1))
            .max(1);
        let args = vec![then.div_floor(unit), otherwise.div_floor(unit)];
        let range = self.range(&args[0]).hull(self.range(&args[1]));
        shared + self.atom(Head::Ite(cond), args, range) * unit
    }

    /// 1 where `cond` holds, else 0.
    pub fn indicator(&mut self, cond: Cond) -> Poly {
        self.ite(cond, &1.into(), &Poly::ZERO)
    }

    pub fn min(&mut self, a: &Poly, b: &Poly) -> Poly {
        self.extreme(Head::Min, a, b)
    }

    pub fn max(&mut self, a: &Poly, b: &Poly) -> Poly {
        self.extreme(Head::Max, a, b)
    }

    fn extreme(&mut self, head: Head, a: &Poly, b: &Poly) -> Poly {
        let gap = self.range(&(a - b));
        if gap.lo >= 0 || gap.hi <= 0 {
            return if (gap.lo >= 0) == (head == Head::Max) { a } else { b }.clone();
        }
        let (bases, rest) = a.partition(|mono, value| {
            mono.atoms().any(|atom| self.is_base(atom)) && b.coefficient(mono) == value
        });
        let mut args = vec![rest, b - &bases];
        args.sort();
        let pick = if head == Head::Max { i128::max } else { i128::min };
        let (a, b) = (self.range(&args[0]), self.range(&args[1]));
        bases + self.atom(head, args, Range::new(pick(a.lo, b.lo), pick(a.hi, b.hi)))
    }
}

/// Reduces each coefficient to the residue nearest zero.
pub fn balanced(x: &Poly, modulus: i128) -> Poly {
    x.map(|_, value| {
        let residue = value.mod_floor(&modulus);
        if residue > modulus / 2 { residue - modulus } else { residue }
    })
}

/// `(q, r)` with `x = divisor * q + r`, moving whole terms, and with `r`'s constant in `0..divisor`.
fn split_constant(x: &Poly, divisor: i128) -> (Poly, Poly) {
    let whole = x.map(|mono, value| {
        if mono == Mono::ONE || value % divisor == 0 {
            Integer::div_floor(&value, &divisor)
        } else {
            0
        }
    });
    let rest = x.add_scaled(&whole, Mono::ONE, -divisor);
    (whole, rest)
}

/// `(q, r)` with `x = divisor * q + r`, where that makes `r` simpler than `x`.
fn split_symbolic(x: &Poly, divisor: &Poly) -> (Poly, Poly) {
    let (whole, rest) = x.div_rem(divisor);
    let simpler = rest.variable_terms().iter().all(|&(mono, value)| x.coefficient(mono) == value);
    if simpler && !rest.is_too_big() && divisor.as_constant().is_none() {
        (whole, rest)
    } else {
        (Poly::ZERO, x.clone())
    }
}
