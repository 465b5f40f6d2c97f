//! Guesses which instance of a write covers an address, by reading the address as a mixed-radix
//! number whose digits are the writer's indexes and iterations. A wrong guess only loses the proof.

use crate::algebra;
use crate::term::{Atom, Cond, Head, Poly, Role, Shape, Subst, Terms};
use crate::trace::{Access, Trace};

/// Values of the `free` variables for which `write` may be at `target`, given the `fixed` ones, and
/// the condition that they are a thread of the launch and iterations that its loops can have.
pub fn guess(
    terms: &mut Terms,
    trace: &Trace,
    write: &Access,
    free: &[Atom],
    fixed: &[(Atom, Poly)],
    target: &Poly,
) -> (Vec<(Atom, Poly)>, Cond) {
    // The guess is made over twins, since the target may speak of the same variables.
    let twin = |&var: &Atom| {
        terms.var(format!("{}*", terms.name(var)), terms.atom_range(var), Role::Local)
    };
    let twins: Vec<Atom> = free.iter().map(twin).collect();
    let renaming = free.iter().zip(&twins).map(|(&var, &twin)| (var, twin.into()));
    let mut rename = Subst::new(terms, renaming.chain(fixed.iter().cloned()));
    let (pattern, facts) =
        (rename.poly(terms, &write.offset), rename.conds(terms, &trace.paths.facts(write.path)));
    let mut guess = Guess { terms, free: &twins, facts, values: Vec::new() };
    guess.pin_constants(&pattern);
    guess.solve(&pattern, target, 0);
    let values: Vec<(Atom, Poly)> =
        free.iter().zip(&twins).map(|(&var, &twin)| (var, guess.value_of(twin))).collect();
    let (inputs, mut exists) = (&trace.inputs, Vec::new());
    for (var, value) in &values {
        exists.push(terms.within(value, terms.atom_range(*var)));
        let mut axes = inputs
            .thread_idx
            .iter()
            .zip(&inputs.block_dim)
            .chain(inputs.block_idx.iter().zip(&inputs.grid_dim));
        exists.extend(
            axes.find(|(index, _)| index.as_atom() == Some(*var))
                .map(|(_, size)| terms.lt(value, size)),
        );
    }
    (values, terms.all(exists))
}

/// Where an instance of `write`, in any block, starts that may be at `target`, and a condition under
/// which it is certain to happen.
pub fn instance(terms: &mut Terms, trace: &Trace, write: &Access, target: &Poly) -> (Poly, Cond) {
    let counters = write.loops.iter().map(|&index| trace.loops[index].counter);
    let indexes = trace.inputs.thread_vars.iter().chain(&trace.inputs.block_vars);
    let free: Vec<Atom> = indexes.copied().chain(counters).collect();
    let (values, exists) = guess(terms, trace, write, &free, &[], target);
    let follows = trace.certainly_follows(terms, write.path, crate::path::Paths::ROOT);
    let mut instance = Subst::new(terms, values);
    let follows = instance.cond(terms, follows);
    (instance.poly(terms, &write.offset), terms.and(exists, follows))
}

struct Guess<'a> {
    terms: &'a mut Terms,
    free: &'a [Atom],
    /// What holds for the writer.
    facts: Vec<Cond>,
    values: Vec<(Atom, Poly)>,
}

impl Guess<'_> {
    fn is_open(&self, atom: Atom) -> bool {
        self.terms
            .atom_locals(atom)
            .iter()
            .any(|var| self.free.contains(var) && self.values.iter().all(|known| known.0 != *var))
    }

    /// Two digits of one weight cannot be told apart, unless the writer's conditions fix one of
    /// them, as they fix the column of a matrix that has only one.
    fn pin_constants(&mut self, pattern: &Poly) {
        let digits =
            pattern.terms().iter().filter(|(mono, _)| mono.atoms().any(|atom| self.is_open(atom)));
        let mut weights: Vec<i128> = digits.map(|&(_, weight)| weight).collect();
        weights.sort_unstable();
        if weights.windows(2).all(|pair| pair[0] != pair[1]) {
            return;
        }
        let vars: Vec<Poly> = self.free.iter().map(|&var| var.into()).collect();
        let ranges = algebra::ranges(self.terms, &self.facts, &vars).unwrap_or_default();
        let fixed = self.free.iter().zip(ranges).filter(|(_, range)| range.lo == range.hi);
        self.values.extend(fixed.map(|(&var, range)| (var, range.lo.into())));
    }

    fn solve(&mut self, pattern: &Poly, target: &Poly, depth: u32) {
        let mut pattern = Subst::new(self.terms, self.values.clone()).poly(self.terms, pattern);
        // `x + x / 32` has the digits `x / 32` and `x % 32`.
        for atom in pattern.clone().atoms() {
            if let Some((inner, divisor)) = self.terms.by_constant(&atom.into(), Head::Div)
                && let Some(var) = inner.as_atom().filter(|&var| self.is_open(var))
            {
                pattern = pattern.replace(
                    var,
                    &(Poly::from(atom) * divisor + self.terms.modulo(&inner, &divisor.into())),
                );
            }
        }
        let mut digits: Vec<Atom> = pattern.atoms().filter(|&atom| self.is_open(atom)).collect();
        digits.sort_unstable();
        digits.dedup();
        let (vars, mut compound): (Vec<_>, Vec<_>) = self
            .terms
            .solve_digits(&pattern, target, &digits)
            .into_iter()
            .partition(|(atom, _)| self.terms.is_var(*atom));
        self.values.extend(vars);
        compound.sort_by_key(|&(atom, _)| self.terms.head(atom) == Head::Div);
        while let Some((atom, value)) = compound.pop().filter(|_| depth < 6) {
            let node = self.terms.node(atom).clone();
            match node.head {
                Head::Div | Head::Mod => {
                    let (x, divisor) = (&node.args[0], &node.args[1]);
                    let partner = if node.head == Head::Div {
                        self.terms.modulo(x, divisor)
                    } else {
                        self.terms.div(x, divisor)
                    };
                    let known = compound
                        .iter()
                        .position(|(other, _)| partner.as_atom() == Some(*other))
                        .map(|at| compound.remove(at).1);
                    let partner = known.unwrap_or_else(|| self.by_digits(&partner, &mut compound));
                    let (quotient, rest) =
                        if node.head == Head::Div { (value, partner) } else { (partner, value) };
                    self.solve(x, &(quotient * divisor + rest), depth + 1);
                }
                Head::Xor => {
                    let args = node
                        .args
                        .iter()
                        .map(|arg| {
                            Subst::new(self.terms, self.values.clone()).poly(self.terms, arg)
                        })
                        .collect::<Vec<_>>();
                    if let Some(side) =
                        (0..2).find(|&side| !args[side].atoms().any(|atom| self.is_open(atom)))
                    {
                        let undone = self.terms.bitwise(Head::Xor, &value, &args[side]);
                        self.solve(&args[1 - side], &undone, depth + 1);
                    }
                }
                _ => {}
            }
        }
    }

    /// A value for a part of a number, from the digits guessed for its own parts, or else its least.
    fn by_digits(&mut self, part: &Poly, guessed: &mut Vec<(Atom, Poly)>) -> Poly {
        let inner = |terms: &Terms, atom: Atom| {
            matches!(terms.head(atom), Head::Div | Head::Mod)
                .then(|| terms.node(atom).clone())
                .filter(|node| node.args[0] == *part)
        };
        let Some(divisor) = guessed
            .iter()
            .find_map(|(atom, _)| inner(self.terms, *atom))
            .map(|node| node.args[1].clone())
        else {
            return self.least(part);
        };
        let [quotient, rest] = [self.terms.div(part, &divisor), self.terms.modulo(part, &divisor)]
            .map(|digit| {
                let known = guessed
                    .iter()
                    .position(|(atom, _)| digit.as_atom() == Some(*atom))
                    .map(|at| guessed.remove(at).1);
                known.unwrap_or_else(|| self.by_digits(&digit, guessed))
            });
        quotient * divisor + rest
    }

    fn least(&mut self, poly: &Poly) -> Poly {
        let ranges = algebra::ranges(self.terms, &self.facts, std::slice::from_ref(poly));
        ranges.map_or(0, |ranges| ranges[0].lo.max(-(1 << 64))).into()
    }

    /// The guess for a variable. One that the address does not give is taken from the writer's
    /// conditions: `t == n - 1`, `lane == 31`, or else the least that they allow.
    fn value_of(&mut self, var: Atom) -> Poly {
        for fact in self.facts.clone().into_iter().filter(|fact| !fact.is_negated()) {
            if let Shape::Zero(poly) = &*self.terms.shape(fact).clone()
                && self.is_open(var)
                && self.terms.depends_on(poly, &[var])
            {
                let (pattern, rest) =
                    poly.partition(|mono, _| mono.atoms().any(|atom| self.is_open(atom)));
                let sign = pattern.terms()[0].1.signum();
                let rest = Subst::new(self.terms, self.values.clone()).poly(self.terms, &rest);
                self.solve(&(pattern * sign), &(rest * -sign), 0);
            }
        }
        if self.is_open(var) {
            let least = self.least(&var.into());
            self.values.push((var, least));
        }
        self.values
            .iter()
            .find(|known| known.0 == var)
            .map(|known| known.1.clone())
            .unwrap_or_default()
    }
}
