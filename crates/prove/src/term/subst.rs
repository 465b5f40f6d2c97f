//! Substitution of variables, which rebuilds and simplifies whatever depends on them.

use rustc_hash::FxHashMap;

use super::{Atom, Cond, Head, Mono, Poly, Role, Shape, Terms, overlap};

#[derive(Default)]
pub struct Subst {
    /// The local variables that are replaced.
    locals: Vec<Atom>,
    /// Whether something else is too, so that no term can be skipped.
    reaches_inputs: bool,
    /// Whether every other local variable gets a twin: a new variable with the same range.
    twins: bool,
    atoms: FxHashMap<Atom, Poly>,
    conds: FxHashMap<Cond, Cond>,
}

impl Subst {
    pub fn new(terms: &Terms, pairs: impl IntoIterator<Item = (Atom, Poly)>) -> Self {
        let atoms: FxHashMap<Atom, Poly> = pairs.into_iter().collect();
        let reaches_inputs = atoms.keys().any(|&atom| !terms.is_var(atom) || !terms.is_local(atom));
        Subst {
            locals: atoms.keys().copied().collect(),
            reaches_inputs,
            twins: false,
            atoms,
            conds: FxHashMap::default(),
        }
    }

    /// As [`Subst::new`], and renames every other local variable.
    pub fn with_twins(terms: &Terms, pairs: impl IntoIterator<Item = (Atom, Poly)>) -> Self {
        Subst { twins: true, ..Subst::new(terms, pairs) }
    }

    fn affects(&self, locals: &[Atom]) -> bool {
        self.reaches_inputs
            || if self.twins { !locals.is_empty() } else { overlap(locals, &self.locals) }
    }

    pub fn poly(&mut self, terms: &mut Terms, poly: &Poly) -> Poly {
        let (changing, mut result) = poly
            .partition(|mono, _| mono.atoms().any(|atom| self.affects(terms.atom_locals(atom))));
        for &(mono, value) in changing.terms() {
            let product = mono.atoms().map(|atom| self.atom(terms, atom)).reduce(|a, b| a * b);
            result = result.add_scaled(&product.unwrap_or_default(), Mono::ONE, value);
        }
        terms.overflowed |= result.is_too_big();
        result
    }

    pub fn atom(&mut self, terms: &mut Terms, atom: Atom) -> Poly {
        if !self.affects(terms.atom_locals(atom)) {
            return atom.into();
        }
        if let Some(known) = self.atoms.get(&atom) {
            return known.clone();
        }
        let node = terms.node(atom).clone();
        let result = match node.head {
            Head::Var(_) if self.twins && terms.is_local(atom) => terms
                .var(format!("{}'", terms.name(atom)), terms.atom_range(atom), Role::Local)
                .into(),
            Head::Var(_) => atom.into(),
            head => {
                let head = if let Head::Ite(cond) = head {
                    Head::Ite(self.cond(terms, cond))
                } else {
                    head
                };
                let args = node.args.iter().map(|arg| self.poly(terms, arg)).collect();
                terms.rebuild(head, args)
            }
        };
        self.atoms.insert(atom, result.clone());
        result
    }

    pub fn cond(&mut self, terms: &mut Terms, cond: Cond) -> Cond {
        if !self.affects(terms.cond_locals(cond)) {
            return cond;
        }
        if let Some(known) = self.conds.get(&cond.positive()) {
            return known.negate_if(cond.is_negated());
        }
        let result = match &*terms.shape(cond).clone() {
            Shape::AtLeastZero(poly) => {
                let poly = self.poly(terms, poly);
                terms.at_least_zero(poly)
            }
            Shape::Zero(poly) => {
                let poly = self.poly(terms, poly);
                terms.zero(poly)
            }
            Shape::All(parts) => {
                let parts = self.conds(terms, parts);
                terms.all(parts)
            }
        };
        self.conds.insert(cond.positive(), result);
        result.negate_if(cond.is_negated())
    }

    pub fn conds(&mut self, terms: &mut Terms, conds: &[Cond]) -> Vec<Cond> {
        conds.iter().map(|&cond| self.cond(terms, cond)).collect()
    }
}

impl Terms {
    fn rebuild(&mut self, head: Head, mut args: Vec<Poly>) -> Poly {
        match head {
            Head::Var(_) => unreachable!("variables have no arguments"),
            Head::Apply(function) => self.apply(function, args),
            Head::Input(object, scalar) => match &args[1..] {
                [lo, hi] => self.input_within(
                    object,
                    scalar,
                    args[0].clone(),
                    (lo.constant_term(), hi.constant_term()).into(),
                ),
                _ => {
                    // An index that comes together again must name the element as the kernel does.
                    let is_defined = |atom| {
                        self.head(atom) != Head::Mod || self.range(&self.node(atom).args[1]).lo > 0
                    };
                    let offset = if args[0].atoms().all(is_defined) {
                        self.recombined(&args[0])
                    } else {
                        args.remove(0)
                    };
                    self.input(object, scalar, offset)
                }
            },
            Head::Div => self.div(&args[0], &args[1]),
            Head::Mod => self.modulo(&args[0], &args[1]),
            Head::Ite(cond) => self.ite(cond, &args[0], &args[1]),
            Head::Min => self.min(&args[0], &args[1]),
            Head::Max => self.max(&args[0], &args[1]),
            Head::And | Head::Or | Head::Xor => self.bitwise(head, &args[0], &args[1]),
            Head::Pow2 => self.pow2(&args[0]),
            Head::Reversed => self.reversed(&args[0], &args[1]),
            Head::CountOnes | Head::BitLength | Head::TrailingZeros => {
                self.count_bits(head, &args[0])
            }
        }
    }

    /// `cond` with one variable replaced.
    pub fn cond_at(&mut self, cond: Cond, var: Atom, value: Poly) -> Cond {
        Subst::new(self, [(var, value)]).cond(self, cond)
    }
}
