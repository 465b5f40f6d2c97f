//! Symbolic machine values, and reading them as numbers.

use warpvet_ir::{Sign, Type, Value};

use super::Exec;
use super::taint::Taint;
use crate::floats::record::Source;
use crate::term::{Cond, Poly, Range, Subst, Terms};
use crate::trace::Wrap;

/// Larger terms are replaced by unknown functions, which keeps long kernels linear.
const MAX_DEPTH: u32 = 24;
const MAX_TERMS: usize = 48;

#[derive(Clone, PartialEq)]
pub enum Form {
    Bool(Cond),
    /// Congruent to the bit pattern. `fits`, indexed by [`Sign`], says whether it is known to be
    /// the very number that the pattern stands for.
    Bits {
        poly: Poly,
        fits: [bool; 2],
    },
}

#[derive(Clone)]
pub struct Val {
    pub form: Form,
    pub taint: Taint,
    pub source: Source,
}

impl From<Cond> for Val {
    fn from(cond: Cond) -> Self {
        Val { form: Form::Bool(cond), taint: Taint::default(), source: Source::Unknown }
    }
}

impl Val {
    pub fn new(poly: Poly, fits: [bool; 2]) -> Self {
        Val { form: Form::Bits { poly, fits }, taint: Taint::default(), source: Source::Unknown }
    }

    pub fn congruent(poly: Poly) -> Self {
        Val::new(poly, [false; 2])
    }

    pub fn exact(poly: Poly, sign: Sign) -> Self {
        Val::new(poly, [sign == Sign::Signed, sign == Sign::Unsigned])
    }

    pub fn cond(&self) -> Cond {
        match self.form {
            Form::Bool(cond) => cond,
            Form::Bits { .. } => unreachable!("the validator allows only `bool` as a condition"),
        }
    }

    pub fn poly(&self, terms: &mut Terms) -> Poly {
        match &self.form {
            Form::Bool(cond) => terms.indicator(*cond),
            Form::Bits { poly, .. } => poly.clone(),
        }
    }

    pub fn fits(&self, sign: Sign) -> bool {
        match self.form {
            Form::Bool(_) => sign == Sign::Unsigned,
            Form::Bits { fits, .. } => fits[sign as usize],
        }
    }

    pub fn substitute(&self, terms: &mut Terms, subst: &mut Subst) -> Val {
        let form = match &self.form {
            Form::Bool(cond) => Form::Bool(subst.cond(terms, *cond)),
            Form::Bits { poly, fits } => Form::Bits { poly: subst.poly(terms, poly), fits: *fits },
        };
        Val { form, taint: self.taint.map_conditions(|when| subst.cond(terms, when)), ..*self }
    }
}

pub fn window(ty: Type, sign: Sign) -> Range {
    ty.limits(sign).into()
}

impl Exec<'_> {
    pub(super) fn get(&mut self, value: Value) -> Val {
        if let Some(known) = &self.values[value] {
            return known.clone();
        }
        let ty = self.kernel.ty(value);
        // Only a path that no thread takes can use a value that was never computed.
        let Some(poly) = self.trace.inputs.leaf(self.kernel, value) else {
            return self.arbitrary(ty);
        };
        Val { source: Source::Leaf(value), ..self.typed(poly, ty) }
    }

    pub(super) fn set(&mut self, value: Value, mut val: Val) {
        match &mut val.form {
            Form::Bits { poly, fits } => {
                *poly = self.abridged(poly);
                let range = self.terms.range(poly);
                for sign in [Sign::Signed, Sign::Unsigned] {
                    let limits = window(self.kernel.ty(value), sign);
                    let other_fits = fits[1 - sign as usize]
                        && if sign == Sign::Signed { range.hi <= limits.hi } else { range.lo >= 0 };
                    fits[sign as usize] |= other_fits || range.within(limits);
                }
            }
            Form::Bool(cond) if self.terms.cond_depth(*cond) > MAX_DEPTH => {
                let flag =
                    self.terms.unknown(Range::new(0, 1), &self.terms.cond_locals(*cond).clone());
                *cond = self.terms.at_least_zero(flag - 1);
            }
            Form::Bool(_) => {}
        }
        self.values[value] = Some(val);
    }

    /// `poly`, or if that is very large an unknown with the same value.
    fn abridged(&mut self, poly: &Poly) -> Poly {
        self.terms.overflowed |= poly.is_too_big();
        if poly.terms().len() <= MAX_TERMS && self.terms.depth(poly) <= MAX_DEPTH {
            return poly.clone();
        }
        let (bases, rest) = poly.partition(|mono, _| {
            mono.atoms().any(|atom| self.terms.is_base(atom) && self.terms.is_var(atom))
        });
        bases + self.terms.unknown(self.terms.range(&rest), &self.terms.locals(&rest))
    }

    /// The value of type `ty` that is congruent to `poly`.
    pub(super) fn typed(&mut self, poly: Poly, ty: Type) -> Val {
        if ty == Type::Bool {
            return (!self.terms.divides(2, &poly)).into();
        }
        let range = self.terms.range(&poly);
        Val::new(poly, [Sign::Signed, Sign::Unsigned].map(|sign| range.within(window(ty, sign))))
    }

    /// The number that `val` stands for.
    pub(super) fn number(&mut self, val: &Val, ty: Type, sign: Sign) -> Poly {
        let poly = val.poly(self.terms);
        if val.fits(sign) {
            return poly;
        }
        if ty == Type::Bool {
            return -poly;
        }
        let limits = window(ty, sign);
        if (self.terms.range(&poly) + Range::point(-limits.lo))
            .div_floor(Range::point(limits.count()))
            .as_point()
            .is_some()
        {
            return self.terms.wrap(&poly, limits);
        }
        let open = match (val.fits(Sign::Signed), val.fits(Sign::Unsigned)) {
            (true, _) => Range::NATURAL,
            (_, true) => Range::new(Range::ALL.lo, limits.hi),
            _ => limits,
        };
        let fits = self.terms.within(&poly, open);
        if self.holds(fits) {
            return poly;
        }
        let wrapped = self.terms.wrap(&poly, limits);
        if !self.rehearsing {
            self.trace.wraps.push(Wrap {
                path: self.state.path,
                value: poly,
                window: open,
                wrapped: wrapped.clone(),
            });
        }
        wrapped
    }

    pub(super) fn number_of(&mut self, value: Value, sign: Sign) -> Poly {
        let val = self.get(value);
        self.number(&val, self.kernel.ty(value), sign)
    }

    pub(super) fn poly_of(&mut self, value: Value) -> Poly {
        self.get(value).poly(self.terms)
    }

    pub(super) fn choose(&mut self, cond: Cond, then: &Val, otherwise: &Val) -> Val {
        if let Some(known) = cond.as_constant() {
            return if known { then } else { otherwise }.clone();
        }
        let form = match (&then.form, &otherwise.form) {
            (Form::Bool(a), Form::Bool(b)) => Form::Bool(self.terms.choose(cond, *a, *b)),
            _ => {
                let (a, b) = (then.poly(self.terms), otherwise.poly(self.terms));
                let fits = [Sign::Signed, Sign::Unsigned]
                    .map(|sign| then.fits(sign) && otherwise.fits(sign));
                Form::Bits { poly: self.terms.ite(cond, &a, &b), fits }
            }
        };
        Val {
            form,
            taint: Taint::choose(self.terms, cond, &then.taint, &otherwise.taint),
            source: Source::Unknown,
        }
    }
}
