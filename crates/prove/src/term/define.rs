//! What is known of each atom beyond its range, as conditions that the solvers assume.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Atom, Atoms, Cond, Head, Mono, Node, Poly, Shape, Subst, Terms};

/// A fact about the kernel's input that holds for every value of `vars`.
#[derive(Clone, Debug)]
pub struct Universal {
    pub vars: Vec<Atom>,
    pub body: Cond,
}

#[derive(Default)]
pub(super) struct Definitions {
    universals: Vec<Universal>,
    /// Each input that a universal reads, with that universal's index.
    triggers: Vec<(Atom, usize)>,
    /// Inputs that only instances have brought in. They make no further instances.
    secondary: FxHashSet<Atom>,
    known: FxHashMap<Atom, Cond>,
    supports: FxHashMap<Cond, Atoms>,
    /// Universals that relate two inputs of one object, with those inputs.
    pub(super) pairs: Vec<(Universal, [Atom; 2])>,
    pub(super) relations: FxHashMap<(Atom, Atom), Cond>,
}

impl Terms {
    pub fn assume_universal(&mut self, universal: Universal) {
        let index = self.definitions.universals.len();
        for atom in self.reachable(&[universal.body]) {
            if matches!(self.head(atom), Head::Input(..))
                && self.depends_on(&atom.into(), &universal.vars)
            {
                self.definitions.triggers.push((atom, index));
            }
        }
        let inputs = self.definitions.triggers.iter().filter(|trigger| trigger.1 == index);
        self.note_pairs(&universal, &inputs.map(|trigger| trigger.0).collect::<Vec<_>>());
        self.definitions.relations.clear();
        self.definitions.universals.push(universal);
        self.definitions.known.clear();
        self.definitions.supports.clear();
    }

    /// Whether a universal speaks of an object's contents.
    pub fn describes(&self, object: warpvet_ir::ObjectId) -> bool {
        self.definitions
            .triggers
            .iter()
            .any(|&(atom, _)| matches!(self.head(atom), Head::Input(read, _) if read == object))
    }

    /// The constant bounds on an input that its definition mentions, true or not.
    pub fn mentioned_bounds(&mut self, input: Atom) -> Vec<Cond> {
        let (mut work, mut bounds) = (vec![self.definition(input)], Vec::new());
        while let Some(cond) = work.pop() {
            match &**self.shape(cond) {
                Shape::All(parts) => {
                    work.extend(parts.iter().map(|part| part.negate_if(cond.is_negated())))
                }
                Shape::AtLeastZero(poly)
                    if (poly - poly.constant_term()).as_atom() == Some(input) =>
                {
                    bounds.push(cond)
                }
                _ => {}
            }
        }
        bounds
    }

    /// Notes that the kernel itself reads this input.
    pub fn mark_read(&mut self, input: &Poly) {
        for atom in input.atoms() {
            if self.definitions.secondary.remove(&atom) {
                self.definitions.known.remove(&atom);
            }
        }
    }

    /// Every atom in `conds`, arguments included, earliest first.
    pub fn reachable(&self, conds: &[Cond]) -> Vec<Atom> {
        self.walk(conds, |_| true)
    }

    /// The atoms of `conds`, and those within each atom that `enter` accepts, earliest first.
    pub fn walk(&self, conds: &[Cond], enter: impl Fn(Atom) -> bool) -> Vec<Atom> {
        let (mut conds, mut atoms) = (conds.to_vec(), Vec::new());
        let (mut seen_conds, mut seen_atoms) = (FxHashSet::default(), FxHashSet::default());
        loop {
            if let Some(atom) = atoms.pop() {
                if seen_atoms.insert(atom) && enter(atom) {
                    let node = self.node(atom);
                    atoms.extend(node.args.iter().flat_map(Poly::atoms));
                    conds.extend(if let Head::Ite(cond) = node.head { Some(cond) } else { None });
                }
            } else if let Some(cond) = conds.pop() {
                match &**self.shape(cond) {
                    _ if !seen_conds.insert(cond.positive()) => {}
                    Shape::AtLeastZero(poly) | Shape::Zero(poly) => atoms.extend(poly.atoms()),
                    Shape::All(parts) => conds.extend(parts),
                }
            } else {
                let mut all: Vec<Atom> = seen_atoms.into_iter().collect();
                all.sort_unstable();
                return all;
            }
        }
    }

    /// The atoms whose values bear on `cond` through definitions.
    pub fn support(&mut self, cond: Cond) -> Atoms {
        if let Some(known) = self.definitions.supports.get(&cond.positive()) {
            return known.clone();
        }
        let interpreted =
            |terms: &Terms, atom| !matches!(terms.head(atom), Head::Apply(_) | Head::Input(..));
        let mut conds = vec![cond];
        let mut atoms = self.walk(&conds, |atom| interpreted(self, atom));
        if !self.definitions.triggers.is_empty() {
            atoms.retain(|&atom| matches!(self.head(atom), Head::Input(..)));
            conds.extend(atoms.iter().map(|&atom| self.definition(atom)).collect::<Vec<_>>());
            atoms = self.walk(&conds, |atom| interpreted(self, atom));
        }
        let support: Atoms = atoms.into();
        self.definitions.supports.insert(cond.positive(), support.clone());
        support
    }

    /// A condition on an atom that always holds. It is exact for divisions, choices and extremes.
    pub fn definition(&mut self, atom: Atom) -> Cond {
        if matches!(self.head(atom), Head::Var(_) | Head::Apply(_)) {
            return Cond::TRUE;
        }
        if let Some(&known) = self.definitions.known.get(&atom) {
            return known;
        }
        let definition = self.define(atom, self.node(atom).clone());
        self.definitions.known.insert(atom, definition);
        definition
    }

    fn define(&mut self, atom: Atom, node: Rc<Node>) -> Cond {
        let (value, args) = (Poly::from(atom), &node.args);
        match node.head {
            Head::Var(_) | Head::Apply(_) => Cond::TRUE,
            Head::Input(object, scalar) if args.len() > 1 => {
                let plain = self.input(object, scalar, args[0].clone());
                self.mark_read(&plain);
                let (inside, same) =
                    (self.within(&plain, self.atom_range(atom)), self.equation(value - &plain));
                self.implies(inside, same)
            }
            Head::Input(..) => self.instances(atom, &node),
            Head::Div | Head::Mod => {
                let (x, divisor) = (&args[0], &args[1]);
                let quotient =
                    if node.head == Head::Div { value.clone() } else { self.div(x, divisor) };
                let rest = if node.head == Head::Mod { value } else { self.modulo(x, divisor) };
                let parts = [
                    self.equation(x - quotient * divisor - &rest),
                    self.between(&Poly::ZERO, &rest, divisor),
                ];
                let (positive, exact) = (self.at_least_zero(divisor - 1), self.all(parts));
                self.implies(positive, exact)
            }
            Head::Ite(cond) => {
                let [then, otherwise] = [0, 1].map(|side| self.equation(&value - &args[side]));
                self.choose(cond, then, otherwise)
            }
            Head::Min | Head::Max => {
                let sign = if node.head == Head::Max { 1 } else { -1 };
                let [a, b] = [0, 1].map(|side| (&value - &args[side]) * sign);
                let ends = [self.equation(a.clone()), self.equation(b.clone())];
                let parts = [self.at_least_zero(a), self.at_least_zero(b), self.any(ends)];
                self.all(parts)
            }
            _ => {
                let natural: Vec<Cond> =
                    args.iter().map(|arg| self.at_least_zero(arg.clone())).collect();
                let (natural, facts) = (self.all(natural), self.bit_facts(node.head, &value, args));
                self.implies(natural, facts)
            }
        }
    }

    fn bit_facts(&mut self, head: Head, value: &Poly, args: &[Poly]) -> Cond {
        let a = &args[0];
        let facts = match head {
            Head::And => vec![self.le(value, a), self.le(value, &args[1])],
            Head::Or => {
                vec![self.le(a, value), self.le(&args[1], value), self.le(value, &(a + &args[1]))]
            }
            Head::Xor => vec![
                self.le(&(a - &args[1]), value),
                self.le(&(&args[1] - a), value),
                self.le(value, &(a + &args[1])),
            ],
            Head::Pow2 => {
                let range = self.range(a);
                let mut cases = vec![self.at_least_zero(a - 65)];
                for exponent in range.lo.max(0)..=range.hi.min(64) {
                    let both = [self.zero(a - exponent), self.zero(value - (1i128 << exponent))];
                    cases.push(self.all(both));
                }
                vec![self.any(cases)]
            }
            Head::Reversed => {
                let power = self.pow2(&args[1]);
                vec![self.lt(value, &power)]
            }
            Head::TrailingZeros => {
                let power = self.pow2(value);
                let facts = [self.zero(a.clone()), self.le(&power, a)];
                vec![self.any(facts)]
            }
            Head::BitLength => {
                let power = self.pow2(value);
                let small = [self.zero(value.clone()), self.le(&power, &(a * 2))];
                vec![self.lt(a, &power), self.any(small)]
            }
            _ => {
                let some = [self.zero(a.clone()), self.at_least_zero(value - 1)];
                let low = value.as_atom().map_or(Cond::TRUE, |count| self.bound_of_count(count));
                vec![self.le(value, a), self.any(some), low]
            }
        };
        self.all(facts)
    }

    /// The instances of the universals that speak of this input.
    fn instances(&mut self, atom: Atom, node: &Node) -> Cond {
        if self.definitions.secondary.contains(&atom) {
            return Cond::TRUE;
        }
        let first_new = self.atoms.len() as u32;
        let mut instances = Vec::new();
        for (trigger, index) in self.definitions.triggers.clone() {
            let (pattern, universal) =
                (self.node(trigger).clone(), self.definitions.universals[index].clone());
            if pattern.head == node.head {
                let values = self.solve_digits(&pattern.args[0], &node.args[0], &universal.vars);
                if values.len() == universal.vars.len() {
                    instances.push(Subst::new(self, values).cond(self, universal.body));
                }
            }
        }
        self.definitions.secondary.extend((first_new..self.atoms.len() as u32).map(Atom));
        self.all(instances)
    }

    /// Guesses values of the `digits` that make `pattern` equal `target`, by reading the target
    /// as a mixed-radix number. Digits that the pattern does not have as a plain term get none.
    pub fn solve_digits(
        &mut self,
        pattern: &Poly,
        target: &Poly,
        digits: &[Atom],
    ) -> Vec<(Atom, Poly)> {
        let mut rest = pattern.clone();
        let mut weights = Vec::new();
        for &digit in digits {
            let (weight, others) = rest.factor_out(Mono::from(digit));
            if !weight.is_zero() && !digits.iter().any(|&other| weight.contains(other)) {
                weights.push((digit, weight));
                rest = others;
            }
        }
        weights.sort_by_key(|(_, weight)| {
            std::cmp::Reverse((weight.degree(), weight.terms()[0].1.abs()))
        });
        let mut left = target - rest;
        // A digit that counts down is read from its largest value.
        let flipped = |terms: &Terms, digit, weight: &Poly| {
            (terms.range(weight).hi < 0).then(|| terms.atom_range(digit).hi.min(1 << 64))
        };
        for (digit, weight) in &weights {
            left = left - weight * flipped(self, *digit, weight).unwrap_or(0);
        }
        let mut digits = Vec::new();
        for (digit, weight) in weights {
            let top = flipped(self, digit, &weight);
            digits.push((digit, if top.is_some() { -weight } else { weight }, top));
        }
        // Digits whose weights divide each other are one number, which is taken out whole and then
        // cut up. `16 * n` and `n` are a row, which the algebra can recognise.
        let mut values = Vec::new();
        for run in digits.chunk_by(|high, low| high.1.div_rem(&low.1).1.is_zero()) {
            let unit = &run[run.len() - 1].1;
            let mut number = self.div(&left, unit);
            left = self.modulo(&left, unit);
            for (place, (digit, weight, top)) in run.iter().enumerate().rev() {
                let radix = place.checked_sub(1).map(|higher| run[higher].1.div_rem(weight).0);
                let value =
                    radix.as_ref().map_or(number.clone(), |radix| self.modulo(&number, radix));
                number = radix.map_or(Poly::ZERO, |radix| self.div(&number, &radix));
                values.push((*digit, top.map_or_else(|| value.clone(), |top| -&value + top)));
            }
        }
        values
    }
}
