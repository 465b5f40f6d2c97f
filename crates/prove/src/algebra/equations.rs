//! Equations: digits of mixed-radix numbers, substitution and congruence.

use num_integer::Integer;
use rustc_hash::FxHashMap;

use super::Solver;
use super::system::{Outcome, Row, System, Why};
use crate::term::{Atom, Head, Mono, Poly, Range, gcd};

impl Solver<'_> {
    /// Splits equations at constant radixes, and substitutes those that only rename or fix an
    /// atom. Longer ones stay, since their shape shows their digits. Says if anything changed.
    pub fn simplify_equations(&mut self, system: &mut System) -> Outcome<bool> {
        let (mut changed, mut index) = (false, 0);
        while index < system.equations.len() {
            self.steps_left -= 1;
            let Row { poly, why } = system.equations[index].clone();
            let content = poly.content();
            if content == 0 && !poly.is_zero()
                || content != 0 && poly.constant_term() % content != 0
            {
                return Err(why);
            }
            let poly = poly.div_floor(content.max(1));
            if poly.is_zero() {
                system.equations.remove(index);
            } else if let Some((atom, value)) = self.renaming(&poly) {
                system.equations.remove(index);
                system.replace(self.terms, atom, Row { poly: value, why });
                (changed, index) = (true, 0);
            } else if let Some((parts, cause)) =
                self.split_equation(system, &poly).map_err(|cause| why | cause)?
            {
                system.equations.remove(index);
                parts.into_iter().for_each(|part| system.require_zero(part, why | cause));
                changed = true;
            } else {
                system.equations[index].poly = poly;
                index += 1;
            }
        }
        Ok(changed)
    }

    fn renaming(&self, poly: &Poly) -> Option<(Atom, Poly)> {
        let simple = poly.variable_terms().len() <= 2 && poly.degree() == 1;
        simple.then(|| unit_solutions(poly).next()).flatten()
    }

    /// Equations that together say `poly == 0`: with a factor that cannot be zero taken out, or
    /// cut where the lower digits can only sum to one multiple of the radix.
    fn split_equation(&self, system: &System, poly: &Poly) -> Outcome<Option<(Vec<Poly>, Why)>> {
        let common = poly.terms().iter().map(|term| term.0).reduce(Mono::gcd).unwrap_or(Mono::ONE);
        for atom in common.atoms() {
            let (range, why) = system.bound(self.terms, atom);
            if !range.contains(0) {
                return Ok(Some((vec![poly.factor_out(atom.into()).0], why)));
            }
        }
        for radix in constant_radixes(poly) {
            let (high, low) = poly.partition(|mono, value| mono != Mono::ONE && value % radix == 0);
            let (range, why) = system.range(self.terms, &low);
            let carries = Range::new(
                -(-range).div_floor(Range::point(radix)).hi,
                range.div_floor(Range::point(radix)).hi,
            );
            if carries.is_empty() {
                return Err(why);
            }
            if let Some(carry) = carries.as_point() {
                return Ok(Some((
                    vec![high.div_floor(radix) + carry, low - Poly::from(carry) * radix],
                    why,
                )));
            }
        }
        Ok(None)
    }

    /// Looks for a contradiction without case splits: removes the equations, then the variables.
    pub fn solve(&mut self, mut system: System) -> Outcome {
        self.restore_quotients(&mut system);
        // Substituting a division's definition hides its remainder, whose bounds may be all it takes.
        if system.equations.iter().any(|row| row.poly.degree() > 1)
            && (self.seeks_bound || !system.equations.iter().any(|row| is_difference(&row.poly)))
        {
            let mut relaxed = system.clone();
            relaxed.equations.retain(|row| row.poly.degree() == 1);
            self.eliminate(relaxed)?;
        }
        let mut tried = Vec::new();
        loop {
            if self.steps_left <= 0 {
                return Ok(());
            }
            let progress = self.split_at_proved_radix(&mut system, &mut tried)
                || self.equate_applications(&mut system)
                || self.substitute_one(&mut system);
            if !progress {
                return self.eliminate(system);
            }
            self.propagate(&mut system)?;
        }
    }

    /// Reads an equation as `radix * high + low = 0`. If `|low| < radix` can be shown, both are 0.
    fn split_at_proved_radix(&mut self, system: &mut System, tried: &mut Vec<Poly>) -> bool {
        let mut order: Vec<usize> = (0..system.equations.len()).collect();
        order.sort_by_key(|&index| !is_balanced(&system.equations[index].poly));
        let products = system.equations.iter().filter(|row| row.poly.degree() > 1).count();
        for index in order {
            let Row { poly, why } = system.equations[index].clone();
            if tried.contains(&poly) || !is_difference(&poly) {
                continue;
            }
            tried.push(poly.clone());
            // The digits' own bounds are tried first, without the divisions that define them.
            let passes = if products > 1 && is_balanced(&poly) { 2 } else { 1 };
            let radixes = self.radixes(&poly);
            let tries =
                (0..passes).rev().flat_map(|pass| radixes.iter().map(move |radix| (pass, radix)));
            for (pass, radix) in tries {
                let (high, low) = self.divide_digits(&poly, radix);
                if high.is_zero() || low.is_too_big() || high.is_too_big() {
                    continue;
                }
                let mut impossible = |excess: Poly| {
                    let mut rest = System { clauses: Vec::new(), ..system.clone() };
                    rest.equations.remove(index);
                    rest.equations.retain(|row| pass == 0 || row.poly.degree() == 1);
                    rest.require_at_least_zero(excess, 0);
                    self.propagate(&mut rest).and_then(|()| self.eliminate(rest)).err()
                };
                // The two bounds together also make the radix positive.
                if let Some(cause) = impossible(&low - radix)
                    .and_then(|above| Some(above | impossible(-&low - radix)?))
                {
                    system.equations.remove(index);
                    system.require_zero(high, why | cause);
                    system.require_zero(low, why | cause);
                    return true;
                }
            }
        }
        false
    }

    /// The coefficient of each local part of `poly`.
    fn weights(&self, poly: &Poly) -> Vec<(Mono, Poly)> {
        let mut weights: Vec<(Mono, Poly)> = Vec::new();
        for &(mono, value) in poly.terms() {
            let local = mono.filter(|&atom| self.terms.is_local(atom));
            let term = Poly::term(mono.over(local).unwrap_or(Mono::ONE), value);
            match weights.iter_mut().find(|weight| weight.0 == local) {
                Some((_, weight)) => *weight = &*weight + term,
                None => weights.push((local, term)),
            }
        }
        weights
    }

    fn radixes(&self, poly: &Poly) -> Vec<Poly> {
        const MAX_RADIXES: usize = 6;
        let mut radixes = Vec::new();
        for (_, weight) in self.weights(poly).into_iter().filter(|(local, _)| *local != Mono::ONE) {
            let Some(&(_, lead)) = weight.terms().first() else { continue };
            let weight = weight * lead.signum();
            let content = weight.terms().iter().fold(0, |content, term| gcd(content, term.1));
            radixes.extend([weight.div_floor(content), weight]);
        }
        // A factor that two terms share may itself be local, such as a size that each block reads.
        let products: Vec<Mono> =
            poly.terms().iter().map(|term| term.0).filter(|mono| mono.degree() > 1).collect();
        for (index, a) in products.iter().enumerate() {
            radixes.extend(products[..index].iter().map(|b| Poly::term(a.gcd(*b), 1)));
        }
        radixes.retain(|radix| radix.as_constant() != Some(1));
        radixes.sort_by_cached_key(|radix| {
            (radix.as_constant().is_some(), radix.degree(), radix.terms()[0].1, radix.clone())
        });
        radixes.dedup();
        radixes.truncate(MAX_RADIXES);
        radixes
    }

    /// `(high, low)` with `poly = radix * high + low`. A constant radix rounds the uniform part.
    fn divide_digits(&self, poly: &Poly, radix: &Poly) -> (Poly, Poly) {
        let (high, low) = poly.div_rem(radix);
        let Some(radix) = radix.as_constant() else { return (high, low) };
        let carry = Integer::div_floor(&(low.constant_term() + radix / 2), &radix);
        (high + carry, low - Poly::from(carry) * radix)
    }

    /// Removes one equation: by substitution, by a step of Euclid's algorithm, or as two rows.
    pub fn substitute_one(&mut self, system: &mut System) -> bool {
        let rows = || system.equations.iter().chain(&system.inequalities);
        let multiplies = |atom| {
            rows()
                .flat_map(|row| row.poly.terms())
                .any(|(mono, _)| mono.as_atom().is_none() && mono.contains(atom))
        };
        let solutions =
            system.equations.iter().enumerate().flat_map(|(index, row)| {
                unit_solutions(&row.poly).map(move |found| (index, found))
            });
        let best = solutions.max_by_key(|(_, (atom, _))| (!multiplies(*atom), *atom));
        if let Some((index, (atom, value))) = best {
            let why = system.equations.remove(index).why;
            system.replace(self.terms, atom, Row { poly: value, why });
            return true;
        }
        let Some(Row { poly, why }) = system.equations.last().cloned() else { return false };
        let smallest = poly.variable_terms().iter().min_by_key(|term| term.1.abs());
        if let Some((Some(atom), scale)) =
            smallest.filter(|_| poly.degree() == 1).map(|&(mono, value)| (mono.as_atom(), value))
        {
            let multiples =
                poly.map(
                    |mono, value| {
                        if mono == atom.into() { 0 } else { Integer::div_floor(&value, &scale) }
                    },
                );
            if !multiples.variable_terms().is_empty() {
                system.replace(
                    self.terms,
                    atom,
                    Row { poly: Poly::from(atom) - multiples, why: 0 },
                );
                return true;
            }
        }
        system.equations.pop();
        system.require_at_least_zero(-&poly, why);
        system.require_at_least_zero(poly, why);
        system.keep_apart = true;
        true
    }

    /// Equates two applications of one function whose arguments are now equal.
    fn equate_applications(&mut self, system: &mut System) -> bool {
        const MAX_APPLICATIONS: usize = 200;
        if system.solved.is_empty() {
            return false;
        }
        let mut atoms: Vec<Atom> =
            system.introduced.iter().copied().filter(|&atom| !self.terms.is_var(atom)).collect();
        atoms.sort_unstable();
        let mut next = 0;
        while next < atoms.len() && atoms.len() < MAX_APPLICATIONS {
            for inner in self.terms.node(atoms[next]).args.iter().flat_map(Poly::atoms) {
                if !self.terms.is_var(inner) && !atoms.contains(&inner) {
                    atoms.push(inner);
                }
            }
            next += 1;
        }
        let mut first_with: FxHashMap<(Head, Vec<Poly>), (Atom, Why)> = FxHashMap::default();
        let before = system.equations.len();
        for &atom in &atoms {
            let node = self.terms.node(atom);
            if atoms.iter().all(|&other| other == atom || self.terms.head(other) != node.head) {
                continue;
            }
            self.steps_left -= 1;
            let (args, causes): (Vec<Poly>, Vec<Why>) =
                node.args.iter().map(|arg| system.rewrite(arg)).unzip();
            let why = causes.into_iter().fold(0, |why, cause| why | cause);
            if args.iter().any(Poly::is_too_big) || !self.is_function_here(system, node.head, &args)
            {
                continue;
            }
            let &mut (other, cause) = first_with.entry((node.head, args)).or_insert((atom, why));
            if other != atom && !system.equated.contains(&(atom, other)) {
                system.equated.push((atom, other));
                let (difference, rewriting) =
                    system.rewrite(&(Poly::from(atom) - Poly::from(other)));
                system.require_zero(
                    difference,
                    why | cause | rewriting | system.domain_why(self.terms, &node.args),
                );
            }
        }
        system.equations.len() > before
    }

    /// Outside their domains, interpreted functions are only held to ranges that differ from atom
    /// to atom, so equal arguments need not give equal values there.
    fn is_function_here(&self, system: &System, head: Head, args: &[Poly]) -> bool {
        let at_least = |arg: &Poly, least| system.range(self.terms, arg).0.lo >= least;
        match head {
            Head::Div | Head::Mod => at_least(&args[1], 1),
            Head::And | Head::Or | Head::Xor | Head::CountOnes | Head::BitLength => {
                args.iter().all(|arg| at_least(arg, 0))
            }
            Head::Pow2 => system.range(self.terms, &args[0]).0.within(Range::new(0, 64)),
            Head::TrailingZeros => at_least(&args[0], 1),
            _ => true,
        }
    }
}

impl System {
    fn domain_why(&self, terms: &crate::term::Terms, args: &[Poly]) -> Why {
        args.iter().fold(0, |why, arg| why | self.range(terms, &self.rewrite(arg).0).1)
    }
}

/// The ways to solve `poly == 0` for an atom with coefficient 1 or -1, latest atom first.
fn unit_solutions(poly: &Poly) -> impl Iterator<Item = (Atom, Poly)> {
    poly.variable_terms().iter().filter(|term| term.1.abs() == 1).filter_map(
        move |&(mono, value)| {
            let atom = mono.as_atom()?;
            let rest = (poly - Poly::term(mono, value)) * -value;
            (!rest.contains(atom)).then_some((atom, rest))
        },
    )
}

/// The radixes at which an equation's coefficients might fall into higher and lower digits.
fn constant_radixes(poly: &Poly) -> Vec<i128> {
    let mut sizes: Vec<i128> = poly.variable_terms().iter().map(|term| term.1.abs()).collect();
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    let common = sizes.iter().scan(0, |common, &size| {
        *common = gcd(*common, size);
        Some(*common)
    });
    let mut radixes: Vec<i128> =
        common.chain(sizes.iter().copied()).filter(|&radix| radix > 1).collect();
    radixes.sort_unstable();
    radixes.dedup();
    radixes
}

/// Whether an equation looks like the difference of two addresses, which has pairs of opposite
/// coefficients. The definition of a remainder has no digits to split.
fn is_difference(poly: &Poly) -> bool {
    let terms = poly.variable_terms();
    let paired = |term: &&(Mono, i128)| {
        terms.iter().any(|other| other.1 == -term.1 && other.0.degree() == term.0.degree())
    };
    terms.iter().filter(paired).count() > 2
        || terms.iter().filter(|term| term.0.degree() > 1).count() > 1
}

/// Whether an equation is surely the difference of two like addresses: each product in it has a
/// twin that differs in sign and in one atom.
fn is_balanced(poly: &Poly) -> bool {
    let terms = poly.variable_terms();
    terms.iter().all(|&(mono, value)| {
        let is_twin = |&(other, opposite): &(Mono, i128)| {
            opposite == -value
                && other.degree() == mono.degree()
                && other.gcd(mono).degree() + 1 == mono.degree()
        };
        terms.iter().any(is_twin)
    })
}
