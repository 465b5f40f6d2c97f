//! Conditions: comparisons of polynomials with zero, under conjunction and negation.

use std::ops::Not;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Atom, Atoms, Head, Poly, Range, Terms, overlap, union};

/// A node's index, and in the lowest bit whether it is negated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Cond(u32);

impl Cond {
    pub const TRUE: Cond = Cond(0);
    pub const FALSE: Cond = Cond(1);

    pub fn as_constant(self) -> Option<bool> {
        (self.0 < 2).then_some(self == Cond::TRUE)
    }

    pub fn is_negated(self) -> bool {
        self.0 & 1 == 1
    }

    pub fn positive(self) -> Cond {
        Cond(self.0 & !1)
    }

    pub fn negate_if(self, negate: bool) -> Cond {
        Cond(self.0 ^ u32::from(negate))
    }

    pub fn index(self) -> usize {
        (self.0 >> 1) as usize
    }
}

impl From<bool> for Cond {
    fn from(value: bool) -> Self {
        Cond::FALSE.negate_if(value)
    }
}

impl Not for Cond {
    type Output = Cond;

    fn not(self) -> Cond {
        self.negate_if(true)
    }
}

/// A condition without its negation. Polynomials are primitive, with a positive leading term.
#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    AtLeastZero(Poly),
    Zero(Poly),
    All(Vec<Cond>),
}

struct CondData {
    shape: Rc<Shape>,
    locals: Atoms,
    depth: u32,
}

pub(super) struct Conds {
    data: Vec<CondData>,
    ids: FxHashMap<Rc<Shape>, Cond>,
}

impl Conds {
    pub(super) fn new(none: Atoms) -> Self {
        let truth = CondData { shape: Rc::new(Shape::All(Vec::new())), locals: none, depth: 0 };
        Conds { data: vec![truth], ids: FxHashMap::default() }
    }
}

impl Terms {
    pub fn shape(&self, cond: Cond) -> &Rc<Shape> {
        &self.conds.data[cond.index()].shape
    }

    pub fn cond_locals(&self, cond: Cond) -> &Atoms {
        &self.conds.data[cond.index()].locals
    }

    pub fn cond_depends_on(&self, cond: Cond, vars: &[Atom]) -> bool {
        overlap(self.cond_locals(cond), vars)
    }

    pub fn cond_depth(&self, cond: Cond) -> u32 {
        self.conds.data[cond.index()].depth
    }

    fn intern_cond(&mut self, shape: Shape) -> Cond {
        if let Some(&cond) = self.conds.ids.get(&shape) {
            return cond;
        }
        let (locals, depth) = match &shape {
            Shape::AtLeastZero(poly) | Shape::Zero(poly) => {
                self.overflowed |= poly.is_too_big();
                (self.locals(poly), self.depth(poly))
            }
            Shape::All(parts) => (
                parts
                    .iter()
                    .fold(self.none.clone(), |all, &part| union(&all, self.cond_locals(part))),
                1 + parts.iter().map(|&part| self.cond_depth(part)).max().unwrap_or(0),
            ),
        };
        self.spend(match &shape {
            Shape::AtLeastZero(poly) | Shape::Zero(poly) => poly.terms().len(),
            Shape::All(parts) => parts.len() / 8,
        });
        let (cond, shape) = (Cond(self.conds.data.len() as u32 * 2), Rc::new(shape));
        self.conds.data.push(CondData { shape: shape.clone(), locals, depth });
        self.conds.ids.insert(shape, cond);
        cond
    }

    /// `poly >= 0`.
    pub fn at_least_zero(&mut self, poly: Poly) -> Cond {
        let range = self.range(&poly);
        if range.lo >= 0 || range.hi < 0 {
            return (range.lo >= 0).into();
        }
        if let Some(cond) = self.test_choice(&poly, Terms::at_least_zero) {
            return cond;
        }
        let poly = poly.div_floor(poly.content());
        if let Some(scaled) = self.without_length(&poly) {
            return self.at_least_zero(scaled);
        }
        if poly.terms()[0].1 < 0 {
            return !self.intern_cond(Shape::AtLeastZero(-poly - 1));
        }
        self.intern_cond(Shape::AtLeastZero(poly))
    }

    /// An equivalent of `poly >= 0` with no quotient of an input by a constant, as a length is.
    fn without_length(&self, poly: &Poly) -> Option<Poly> {
        poly.variable_terms().iter().filter(|term| term.1.abs() == 1).find_map(|&(mono, sign)| {
            let atom = mono.as_atom().filter(|&atom| !self.is_local(atom))?;
            let (dividend, divisor) = self.by_constant(&atom.into(), Head::Div)?;
            let rest = poly - Poly::term(mono, sign);
            let is_plain = dividend
                .as_atom()
                .is_some_and(|input| self.is_var(input) && !self.reachable_from(&rest, input));
            let scaled = dividend * sign + rest * divisor + if sign < 0 { divisor - 1 } else { 0 };
            (is_plain && !scaled.is_too_big()).then_some(scaled)
        })
    }

    fn reachable_from(&self, poly: &Poly, input: Atom) -> bool {
        poly.atoms()
            .any(|atom| atom == input || self.node(atom).args.iter().any(|arg| arg.contains(input)))
    }

    /// `poly == 0`.
    pub fn zero(&mut self, poly: Poly) -> Cond {
        let range = self.range(&poly);
        if range.lo >= 0 {
            return self.at_least_zero(-poly);
        }
        if range.hi <= 0 {
            return self.at_least_zero(poly);
        }
        self.test_choice(&poly, Terms::zero).unwrap_or_else(|| self.equation(poly))
    }

    /// `poly == 0`, not simplified by what its atoms mean, so that it can define them.
    pub fn equation(&mut self, poly: Poly) -> Cond {
        if let Some(value) = poly.as_constant() {
            return (value == 0).into();
        }
        let divisor = poly.content() * poly.terms()[0].1.signum();
        if poly.constant_term() % divisor != 0 {
            return Cond::FALSE;
        }
        self.intern_cond(Shape::Zero(poly.div_floor(divisor)))
    }

    /// Tests both sides of a choice that has a constant side, so that flags become conditions again.
    fn test_choice(&mut self, poly: &Poly, test: fn(&mut Terms, Poly) -> Cond) -> Option<Cond> {
        let [(mono, _)] = poly.variable_terms() else { return None };
        let atom = mono.as_atom()?;
        let node = self.node(atom).clone();
        let Head::Ite(cond) = node.head else { return None };
        node.args.iter().find_map(Poly::as_constant)?;
        let [then, otherwise] = [0, 1].map(|side| test(self, poly.replace(atom, &node.args[side])));
        Some(self.choose(cond, then, otherwise))
    }

    pub fn le(&mut self, a: &Poly, b: &Poly) -> Cond {
        self.at_least_zero(b - a)
    }

    pub fn lt(&mut self, a: &Poly, b: &Poly) -> Cond {
        !self.le(b, a)
    }

    pub fn eq(&mut self, a: &Poly, b: &Poly) -> Cond {
        self.zero(a - b)
    }

    pub fn within(&mut self, poly: &Poly, range: Range) -> Cond {
        let above = if range.lo == Range::ALL.lo {
            Cond::TRUE
        } else {
            self.at_least_zero(poly - range.lo)
        };
        let below = if range.hi == Range::ALL.hi {
            Cond::TRUE
        } else {
            self.at_least_zero(-poly + range.hi)
        };
        self.and(above, below)
    }

    /// `start <= poly < end`.
    pub fn between(&mut self, start: &Poly, poly: &Poly, end: &Poly) -> Cond {
        let (above, below) = (self.le(start, poly), self.lt(poly, end));
        self.and(above, below)
    }

    pub fn divides(&mut self, divisor: i128, poly: &Poly) -> Cond {
        let rest = self.modulo(poly, &divisor.into());
        self.zero(rest)
    }

    /// The parts of a conjunction, or else the condition itself.
    pub fn conjuncts(&self, cond: Cond) -> Vec<Cond> {
        match &**self.shape(cond) {
            Shape::All(parts) if !cond.is_negated() => parts.clone(),
            _ => vec![cond],
        }
    }

    /// The `p` for which a condition is `p >= 0`.
    pub fn as_inequality(&self, cond: Cond) -> Option<Poly> {
        match &**self.shape(cond) {
            Shape::AtLeastZero(poly) if cond.is_negated() => Some(-poly - 1),
            Shape::AtLeastZero(poly) => Some(poly.clone()),
            _ => None,
        }
    }

    pub fn all(&mut self, conds: impl IntoIterator<Item = Cond>) -> Cond {
        let mut parts: Vec<Cond> =
            conds.into_iter().flat_map(|cond| self.conjuncts(cond)).collect();
        parts.sort_unstable();
        parts.dedup();
        if parts.first() == Some(&Cond::FALSE) || parts.windows(2).any(|pair| pair[0] == !pair[1]) {
            return Cond::FALSE;
        }
        // Each disjunction is simplified by its neighbours, so that rejoining paths cancel.
        for index in 0..parts.len() {
            let shape = self.shape(parts[index]).clone();
            let Shape::All(inner) = &*shape else { continue };
            let holds = |cond: &Cond| parts.binary_search(cond).is_ok();
            if inner.iter().any(|&cond| holds(&!cond)) {
                parts.remove(index);
                return self.all(parts);
            }
            if inner.iter().any(holds) {
                let open: Vec<Cond> = inner.iter().copied().filter(|cond| !holds(cond)).collect();
                parts[index] = !self.all(open);
                return self.all(parts);
            }
        }
        match parts[..] {
            [] => Cond::TRUE,
            [only] => only,
            _ => self.intern_cond(Shape::All(parts)),
        }
    }

    pub fn any(&mut self, conds: impl IntoIterator<Item = Cond>) -> Cond {
        !self.all(conds.into_iter().map(Cond::not))
    }

    pub fn and(&mut self, a: Cond, b: Cond) -> Cond {
        match (a, b) {
            (Cond::TRUE, other) | (other, Cond::TRUE) => other,
            _ => self.all([a, b]),
        }
    }

    pub fn or(&mut self, a: Cond, b: Cond) -> Cond {
        !self.and(!a, !b)
    }

    pub fn implies(&mut self, a: Cond, b: Cond) -> Cond {
        self.or(!a, b)
    }

    pub fn choose(&mut self, cond: Cond, then: Cond, otherwise: Cond) -> Cond {
        if then == otherwise {
            return then;
        }
        let (then, otherwise) = (self.and(cond, then), self.and(!cond, otherwise));
        self.or(then, otherwise)
    }
}
