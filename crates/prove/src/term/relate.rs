//! Facts that hold between two atoms: instances of universals with two variables, such as the
//! order of a sorted buffer, the order of counts of a mask's low bits, and bit reversals.

use super::{Atom, Cond, Head, Poly, Range, Role, Subst, Terms, Universal};

impl Terms {
    /// A condition on two atoms with the same head that always holds.
    pub fn relation(&mut self, a: Atom, b: Atom) -> Cond {
        let key = (a.min(b), a.max(b));
        if let Some(&known) = self.definitions.relations.get(&key) {
            return known;
        }
        let both = [(a, b), (b, a)].map(|(a, b)| match self.head(a) {
            Head::CountOnes => self.order_of_counts(a, b),
            Head::Reversed => self.mirror_images(a, b),
            _ => self.paired_instances(a, b),
        });
        let relation = self.all(both);
        self.definitions.relations.insert(key, relation);
        relation
    }

    /// Whether [`Terms::relation`] can say anything of an atom.
    pub fn is_relatable(&self, atom: Atom) -> bool {
        let head = self.head(atom);
        matches!(head, Head::CountOnes | Head::Reversed)
            || self.definitions.pairs.iter().any(|pair| self.head(pair.1[0]) == head)
    }

    fn paired_instances(&mut self, a: Atom, b: Atom) -> Cond {
        let mut instances = Vec::new();
        for (Universal { vars, body }, triggers) in self.definitions.pairs.clone() {
            if self.head(triggers[0]) == self.head(a) {
                let mut values = Vec::new();
                for (trigger, atom) in triggers.into_iter().zip([a, b]) {
                    let [pattern, target] =
                        [trigger, atom].map(|atom| self.node(atom).args[0].clone());
                    values.extend(self.solve_digits(&pattern, &target, &vars));
                }
                instances
                    .extend((values.len() == 2).then(|| Subst::new(self, values).cond(self, body)));
            }
        }
        self.all(instances)
    }

    /// Keeps a universal that relates two elements of one buffer, or that implies such a one.
    pub(super) fn note_pairs(&mut self, universal: &Universal, inputs: &[Atom]) {
        let (&[a, b], vars) = (inputs, &universal.vars[..]) else { return };
        let own_vars = [a, b].map(|atom| self.atom_locals(atom).clone());
        match *vars {
            _ if self.head(a) != self.head(b) => {}
            [_, _] if own_vars.iter().all(|own| own.len() == 1) && own_vars[0] != own_vars[1] => {
                self.definitions.pairs.push((universal.clone(), [a, b]))
            }
            [var] => {
                for (first, second) in [(a, b), (b, a)] {
                    if let Some((closure, inputs)) =
                        self.transitive_closure(var, universal.body, first, second)
                    {
                        self.definitions.pairs.push((closure, inputs));
                    }
                }
            }
            _ => {}
        }
    }

    /// From "each element is at least `step` past the one before" (or short of it), the same for
    /// any two elements of the run.
    fn transitive_closure(
        &mut self,
        var: Atom,
        body: Cond,
        first: Atom,
        second: Atom,
    ) -> Option<(Universal, [Atom; 2])> {
        let following = Subst::new(self, [(var, Poly::from(var) + 1)]).atom(self, first);
        let parts: Vec<Poly> = self
            .conjuncts(!body)
            .into_iter()
            .map(|part| self.as_inequality(part))
            .collect::<Option<_>>()?;
        let (broken, range): (Vec<Poly>, Vec<Poly>) =
            parts.into_iter().partition(|part| part.contains(first));
        let [broken] = &broken[..] else { return None };
        let holds = -broken - 1;
        let sign = holds.coefficient(second.into());
        let slack = (holds - (Poly::from(second) - Poly::from(first)) * sign).as_constant()?;
        let is_linear = |part: &Poly| {
            part.linear_in(var).is_some_and(|(weight, rest)| {
                !self.depends_on(&weight, &[var]) && !self.depends_on(&rest, &[var])
            })
        };
        if following != second.into() || !range.iter().all(is_linear) {
            return None;
        }
        let last = self.var("k", Range::ALL, Role::Local);
        let at_last = Subst::new(self, [(var, last.into())]).atom(self, first);
        let distance = Poly::from(last) - Poly::from(var);
        let mut premises = vec![self.at_least_zero(distance.clone())];
        for part in range {
            premises.push(self.at_least_zero(part.replace(var, &(Poly::from(last) - 1))));
            premises.push(self.at_least_zero(part));
        }
        let (premise, order) = (
            self.all(premises),
            self.at_least_zero((&at_last - Poly::from(first)) * sign + distance * slack),
        );
        Some((
            Universal { vars: vec![var, last], body: self.implies(premise, order) },
            [first, at_last.as_atom()?],
        ))
    }

    /// Reversal is its own inverse, among the numbers that have no higher bits.
    fn mirror_images(&mut self, a: Atom, b: Atom) -> Cond {
        let [own, other] = [a, b].map(|atom| self.node(atom).clone());
        let ((x, y), width) = ((&own.args[0], &other.args[0]), &own.args[1]);
        let (power, a, b) = (self.pow2(width), Poly::from(a), Poly::from(b));
        let premises = [
            self.eq(width, &other.args[1]),
            self.within(width, Range::new(0, 64)),
            self.between(&Poly::ZERO, x, &power),
            self.between(&Poly::ZERO, y, &power),
        ];
        let rules = [[(&a, &b), (x, y)], [(&a, y), (&b, x)]].map(|pairs| {
            let [given, then] = pairs.map(|(left, right)| self.eq(left, right));
            self.implies(given, then)
        });
        let (premise, rules) = (self.all(premises), self.all(rules));
        self.implies(premise, rules)
    }

    /// The mask and the power of two of a count of the bits below that power.
    fn low_bits(&self, count: Atom) -> Option<(Poly, Poly)> {
        let node = self.matching(&self.node(count).args[0], Head::Mod)?;
        (self.is_power_of_two(&node.args[1]) && self.range(&node.args[0]).lo >= 0)
            .then(|| (node.args[0].clone(), node.args[1].clone()))
    }

    /// The bit of `mask` whose value is `power`, as 0 or 1.
    pub fn bit(&mut self, mask: &Poly, power: &Poly) -> Poly {
        let shifted = self.div(mask, power);
        self.modulo(&shifted, &2.into())
    }

    /// A count of the bits below a place, plus the bit there, is at most the count below a higher
    /// place or of the whole mask.
    fn order_of_counts(&mut self, lower: Atom, higher: Atom) -> Cond {
        let Some((mask, power)) = self.low_bits(lower) else { return Cond::TRUE };
        let premises = match self.low_bits(higher) {
            Some((other, limit)) => {
                vec![self.eq(&mask, &other), self.is_lower_power(&power, &limit)]
            }
            None => vec![self.eq(&mask, &self.node(higher).args[0].clone())],
        };
        let through = Poly::from(lower) + self.bit(&mask, &power);
        let (premise, order) = (self.all(premises), self.le(&through, &higher.into()));
        self.implies(premise, order)
    }

    fn is_lower_power(&mut self, a: &Poly, b: &Poly) -> Cond {
        match [a, b].map(|power| self.matching(power, Head::Pow2)) {
            [Some(a), Some(b)] => self.lt(&a.args[0], &b.args[0]),
            _ => self.lt(a, b),
        }
    }

    /// There are no more bits below a place than its number.
    pub(super) fn bound_of_count(&mut self, count: Atom) -> Cond {
        let exponent =
            self.low_bits(count).and_then(|(_, power)| self.matching(&power, Head::Pow2));
        exponent.map_or(Cond::TRUE, |power| self.le(&count.into(), &power.args[0]))
    }
}
