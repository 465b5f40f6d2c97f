//! Polynomials over the integers, in a normal form.

use std::cmp::Ordering;
use std::ops::{Add, Mul, Neg, Sub};

use num_integer::Integer;

use super::Range;

/// A variable of the polynomials; [`Terms`](super::Terms) says what it stands for. Later atoms
/// are defined in terms of earlier ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Atom(pub(super) u32);

const ATOM_BITS: u32 = 21;
const MAX_DEGREE: u32 = 6;
pub(super) const MAX_ATOMS: usize = (1 << ATOM_BITS) - 2;
const MAX_TERMS: usize = 512;

/// A product of atoms, packed latest first so that comparing the words is the lexicographic order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Mono(u128);

impl Mono {
    pub const ONE: Mono = Mono(0);
    const TOO_BIG: Mono = Mono(u128::MAX);

    #[inline]
    pub fn atoms(self) -> impl Iterator<Item = Atom> + Clone {
        let mut rest = if self == Mono::TOO_BIG { 0 } else { self.0 };
        std::iter::from_fn(move || {
            let atom = (rest >> (128 - ATOM_BITS)) as u32;
            rest <<= ATOM_BITS;
            (atom != 0).then_some(Atom(atom))
        })
    }

    fn from_sorted(atoms: impl Iterator<Item = Atom>) -> Option<Mono> {
        let mut packed = 0;
        for (index, atom) in (1..).zip(atoms) {
            if index > MAX_DEGREE {
                return None;
            }
            packed |= u128::from(atom.0) << (128 - index * ATOM_BITS);
        }
        Some(Mono(packed))
    }

    pub fn degree(self) -> usize {
        self.atoms().count()
    }

    #[inline]
    pub fn as_atom(self) -> Option<Atom> {
        (self.0 << ATOM_BITS == 0).then(|| self.atoms().next()).flatten()
    }

    #[inline]
    pub fn contains(self, atom: Atom) -> bool {
        self.atoms().any(|other| other == atom)
    }

    #[inline]
    fn times(self, other: Mono) -> Option<Mono> {
        if self == Mono::ONE || other == Mono::ONE {
            return Some(Mono(self.0 | other.0));
        }
        let (mut left, mut right) = (self.atoms().peekable(), other.atoms().peekable());
        Mono::from_sorted(std::iter::from_fn(|| {
            if left.peek() >= right.peek() { left.next() } else { right.next() }
        }))
    }

    pub fn over(self, divisor: Mono) -> Option<Mono> {
        let mut wanted = divisor.atoms().peekable();
        let rest = Mono::from_sorted(self.atoms().filter(|atom| wanted.next_if_eq(atom).is_none()));
        rest.filter(|_| wanted.peek().is_none())
    }

    pub fn gcd(self, other: Mono) -> Mono {
        let mut others = other.atoms().peekable();
        let shared = self.atoms().filter(|atom| {
            while others.next_if(|other| other > atom).is_some() {}
            others.next_if_eq(atom).is_some()
        });
        Mono::from_sorted(shared).unwrap_or(Mono::ONE)
    }

    /// The product of the atoms that `keep` accepts.
    pub fn filter(self, keep: impl FnMut(&Atom) -> bool) -> Mono {
        Mono::from_sorted(self.atoms().filter(keep)).unwrap_or(Mono::ONE)
    }

    #[inline]
    pub fn range(self, range_of: impl FnMut(Atom) -> Range) -> Range {
        self.atoms().map(range_of).reduce(Range::mul).unwrap_or(Range::point(1))
    }
}

impl From<Atom> for Mono {
    fn from(atom: Atom) -> Self {
        Mono(u128::from(atom.0) << (128 - ATOM_BITS))
    }
}

/// Terms with non-zero coefficients, greatest monomial first. An operation whose result has too
/// high a degree, too many terms or too large a coefficient gives a marker that every later
/// operation passes on, and about which nothing can be concluded: see [`Poly::is_too_big`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Poly(Vec<(Mono, i128)>);

/// Leaves room for the small adjustments that callers make without checking.
fn bounded(value: Option<i128>) -> Option<i128> {
    value.filter(|value| value.unsigned_abs() < 1 << 126)
}

fn checked_product(a: i128, b: i128) -> Option<i128> {
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) => bounded(Some(i128::from(a) * i128::from(b))),
        _ => bounded(a.checked_mul(b)),
    }
}

pub fn gcd(a: i128, b: i128) -> i128 {
    match (u64::try_from(a.unsigned_abs()), u64::try_from(b.unsigned_abs())) {
        (Ok(1), _) | (_, Ok(1)) => 1,
        (Ok(a), Ok(b)) => a.gcd(&b).into(),
        _ => a.gcd(&b),
    }
}

impl Poly {
    pub const ZERO: Poly = Poly(Vec::new());

    fn too_big() -> Poly {
        Poly(vec![(Mono::TOO_BIG, 1)])
    }

    #[inline]
    pub fn is_too_big(&self) -> bool {
        self.0.first().is_some_and(|&(mono, _)| mono == Mono::TOO_BIG)
    }

    pub fn term(mono: Mono, coefficient: i128) -> Poly {
        match bounded(Some(coefficient)) {
            Some(0) => Poly::ZERO,
            Some(_) => Poly(vec![(mono, coefficient)]),
            None => Poly::too_big(),
        }
    }

    #[inline]
    pub fn terms(&self) -> &[(Mono, i128)] {
        &self.0
    }

    /// The terms other than the constant.
    #[inline]
    pub fn variable_terms(&self) -> &[(Mono, i128)] {
        match self.0.split_last() {
            Some(((Mono::ONE, _), rest)) => rest,
            _ => &self.0,
        }
    }

    #[inline]
    pub fn constant_term(&self) -> i128 {
        self.0.last().filter(|(mono, _)| *mono == Mono::ONE).map_or(0, |&(_, value)| value)
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.variable_terms().is_empty().then(|| self.constant_term())
    }

    #[inline]
    pub fn as_atom(&self) -> Option<Atom> {
        match self.0[..] {
            [(mono, 1)] => mono.as_atom(),
            _ => None,
        }
    }

    /// Every occurrence of an atom.
    #[inline]
    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.0.iter().flat_map(|(mono, _)| mono.atoms())
    }

    #[inline]
    pub fn contains(&self, atom: Atom) -> bool {
        let least = Mono::from(atom);
        self.0.iter().take_while(|(mono, _)| *mono >= least).any(|(mono, _)| mono.contains(atom))
    }

    pub fn degree(&self) -> usize {
        self.0.iter().map(|(mono, _)| mono.degree()).max().unwrap_or(0)
    }

    pub fn coefficient(&self, mono: Mono) -> i128 {
        self.0.iter().find(|term| term.0 == mono).map_or(0, |term| term.1)
    }

    /// The greatest common divisor of the coefficients of the variable terms, or 0 if there is none.
    pub fn content(&self) -> i128 {
        self.variable_terms().iter().fold(0, |divisor, &(_, coefficient)| gcd(divisor, coefficient))
    }

    /// Rewrites each coefficient.
    pub fn map(&self, mut change: impl FnMut(Mono, i128) -> i128) -> Poly {
        if self.is_too_big() {
            return Poly::too_big();
        }
        Poly(
            self.0
                .iter()
                .map(|&(mono, value)| (mono, change(mono, value)))
                .filter(|term| term.1 != 0)
                .collect(),
        )
    }

    /// The terms that `pick` accepts, and the others.
    pub fn partition(&self, mut pick: impl FnMut(Mono, i128) -> bool) -> (Poly, Poly) {
        if self.is_too_big() {
            return (Poly::too_big(), Poly::too_big());
        }
        let (picked, rest) = self.0.iter().partition(|&&(mono, value)| pick(mono, value));
        (Poly(picked), Poly(rest))
    }

    /// Divides every coefficient, rounding down.
    pub fn div_floor(&self, divisor: i128) -> Poly {
        self.map(|_, value| Integer::div_floor(&value, &divisor))
    }

    /// `self + scale * mono * other`.
    pub fn add_scaled(&self, other: &Poly, mono: Mono, scale: i128) -> Poly {
        self.try_add_scaled(other, mono, scale).unwrap_or_else(Poly::too_big)
    }

    fn try_add_scaled(&self, other: &Poly, mono: Mono, scale: i128) -> Option<Poly> {
        if self.is_too_big() || other.is_too_big() {
            return None;
        }
        if scale == 0 {
            return Some(self.clone());
        }
        let mut sum = Vec::with_capacity(self.0.len() + other.0.len());
        let mut own = self.0.iter().copied().peekable();
        for &(factor, value) in &other.0 {
            let (product, mut value) = (factor.times(mono)?, checked_product(value, scale)?);
            while let Some(term) = own.next_if(|term| term.0 >= product) {
                match term.0.cmp(&product) {
                    Ordering::Equal => value = bounded(value.checked_add(term.1))?,
                    _ => sum.push(term),
                }
            }
            if value != 0 {
                sum.push((product, value));
            }
        }
        sum.extend(own);
        (sum.len() <= MAX_TERMS).then_some(Poly(sum))
    }

    /// `(c, r)` with `self = c * factor + r`, where `factor` divides no term of `r`.
    pub fn factor_out(&self, factor: Mono) -> (Poly, Poly) {
        let (mut multiples, rest) = self.partition(|mono, _| mono.over(factor).is_some());
        for (mono, _) in multiples.0.iter_mut().filter(|term| term.0 != Mono::TOO_BIG) {
            *mono = mono.over(factor).unwrap_or(*mono);
        }
        (multiples, rest)
    }

    /// `(c, r)` with `self = c * atom + r`, if neither then contains `atom`.
    pub fn linear_in(&self, atom: Atom) -> Option<(Poly, Poly)> {
        Some(self.factor_out(atom.into()))
            .filter(|(factor, _)| !factor.contains(atom) && !factor.is_too_big())
    }

    pub fn replace(&self, atom: Atom, value: &Poly) -> Poly {
        if !self.contains(atom) {
            return self.clone();
        }
        let (factor, rest) = self.factor_out(atom.into());
        rest + &factor.replace(atom, value) * value
    }

    /// `(q, r)` with `self = q * divisor + r`, where the divisor's leading term divides no term of `r`.
    pub fn div_rem(&self, divisor: &Poly) -> (Poly, Poly) {
        let (mut quotient, mut rest) = (Poly::ZERO, self.clone());
        let Some(&(lead, scale)) = divisor.0.first().filter(|_| !divisor.is_too_big()) else {
            return (quotient, rest);
        };
        let step = |&(mono, value): &(Mono, i128)| {
            Some((mono.over(lead).filter(|_| value % scale == 0)?, value / scale))
        };
        while let Some((mono, value)) = rest.0.iter().find_map(step).filter(|_| !rest.is_too_big())
        {
            quotient = quotient + Poly::term(mono, value);
            rest = rest.add_scaled(divisor, mono, -value);
        }
        (quotient, rest)
    }

    #[inline]
    pub fn range(&self, mut range_of: impl FnMut(Atom) -> Range) -> Range {
        if self.is_too_big() {
            return Range::ALL;
        }
        let term = |&(mono, value): &(Mono, i128)| mono.range(&mut range_of) * Range::point(value);
        self.0.iter().map(term).fold(Range::point(0), Range::add)
    }
}

impl From<i128> for Poly {
    fn from(value: i128) -> Self {
        Poly::term(Mono::ONE, value)
    }
}

impl From<Atom> for Poly {
    fn from(atom: Atom) -> Self {
        Poly::term(atom.into(), 1)
    }
}

impl std::iter::Sum for Poly {
    fn sum<I: Iterator<Item = Poly>>(parts: I) -> Poly {
        parts.fold(Poly::ZERO, Poly::add)
    }
}

/// Implements an operator for every mix of owned and borrowed polynomials and constants.
macro_rules! operator {
    ($trait:ident, $method:ident, |$a:ident, $b:ident| $body:expr) => {
        impl $trait<&Poly> for &Poly {
            type Output = Poly;
            fn $method(self, $b: &Poly) -> Poly {
                let $a = self;
                $body
            }
        }
        operator!(@forward $trait, $method, Poly, &Poly, |b| b);
        operator!(@forward $trait, $method, Poly, Poly, |b| &b);
        operator!(@forward $trait, $method, &Poly, Poly, |b| &b);
        operator!(@forward $trait, $method, Poly, i128, |b| &Poly::from(b));
        operator!(@forward $trait, $method, &Poly, i128, |b| &Poly::from(b));
    };
    (@forward $trait:ident, $method:ident, $left:ty, $right:ty, |$b:ident| $borrowed:expr) => {
        impl $trait<$right> for $left {
            type Output = Poly;
            fn $method(self, $b: $right) -> Poly {
                <&Poly as $trait<&Poly>>::$method(&self, $borrowed)
            }
        }
    };
}

operator!(Add, add, |a, b| a.add_scaled(b, Mono::ONE, 1));
operator!(Sub, sub, |a, b| a.add_scaled(b, Mono::ONE, -1));
operator!(Mul, mul, |a, b| match a.is_too_big() || b.is_too_big() {
    true => Poly::too_big(),
    false => b.0.iter().fold(Poly::ZERO, |sum, &(mono, scale)| sum.add_scaled(a, mono, scale)),
});

impl Neg for &Poly {
    type Output = Poly;

    fn neg(self) -> Poly {
        self.map(|_, value| -value)
    }
}

impl Neg for Poly {
    type Output = Poly;

    fn neg(self) -> Poly {
        -&self
    }
}
