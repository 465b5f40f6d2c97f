//! Guesses at the launch's shape and at how sizes relate, for questions that no bound answers.

use std::collections::BTreeSet;

use warpvet_ir::{Check, Kind, Quantity, Space, WARP_SIZE};

use super::bound::Sample;
use super::draft::{Clause, Freedoms, Topic};
use super::phrase::Context;
use super::vocabulary::HUGE;
use crate::Task;
use crate::algebra::{self, Effort};
use crate::enumerate::Overlap;
use crate::ledger::{Lead, Question};
use crate::term::{Atom, Cond, Head, Mono, Poly, gcd};

/// How many questions one round of guessing may put to the algebra.
const MAX_QUESTIONS: i32 = 400;
const MAX_GUESSES: usize = 48;
const WARP: i128 = WARP_SIZE as i128;

/// A search for the guesses that refute leads.
struct Guessing<'a, 'b> {
    context: &'a mut Context<'b>,
    freedoms: &'a Freedoms,
    chosen: Vec<Cond>,
    questions_left: i32,
}

impl Context<'_> {
    /// The weakest guesses under which the algebra refutes the leads.
    pub fn shapes(&mut self, task: &Task, freedoms: &Freedoms, leads: &[&Lead]) -> Vec<Clause> {
        let mut guessing =
            Guessing { context: self, freedoms, chosen: Vec::new(), questions_left: MAX_QUESTIONS };
        let mut stuck: BTreeSet<&[Check]> = BTreeSet::new();
        for lead in leads.iter().take_while(|_| !task.is_late()) {
            if guessing.questions_left > 0
                && !stuck.contains(&lead.checks[..])
                && !guessing.answer(lead)
            {
                stuck.insert(&lead.checks);
            }
        }
        let mut clauses = Vec::new();
        for guess in guessing.chosen {
            clauses.extend(
                self.phrase(&[], Cond::TRUE, guess)
                    .map(|text| Clause { text, topic: Topic::Shape }),
            );
        }
        clauses
    }

    /// Guesses that change how the kernel is executed, so that only a new attempt can test them.
    pub fn bold_guesses(&mut self, leads: &[&Lead]) -> Vec<Vec<Clause>> {
        let clause = |text| Clause { text, topic: Topic::Shape };
        let mut guesses: Vec<Vec<Clause>> = Vec::new();
        for lead in leads.iter().filter(|lead| lead.question.overlap.is_some()).take(8) {
            guesses.extend(self.distinct_indexes(&lead.question).map(|text| vec![clause(text)]));
        }
        let sizes: Vec<Atom> =
            self.trace.inputs.block_dim.iter().filter_map(Poly::as_atom).collect();
        let exactly = |this: &Self, var: Atom, size: i128| {
            clause(format!("{} == {size}", this.terms.name(var)))
        };
        let largest: Vec<i128> = sizes.iter().map(|&size| self.terms.atom_range(size).hi).collect();
        if largest.iter().any(|&size| size < 1024) && largest.iter().product::<i128>() <= 1024 {
            guesses.push(
                sizes.iter().zip(&largest).map(|(&var, &size)| exactly(self, var, size)).collect(),
            );
        }
        if let ([var], [most]) = (&sizes[..], &largest[..]) {
            let powers = (5..=10).map(|exponent| 1 << exponent).filter(|size| size <= most);
            let cases: Vec<String> = powers.map(|size| exactly(self, *var, size).text).collect();
            guesses.extend((cases.len() > 1).then(|| vec![clause(cases.join(" || "))]));
        }
        for size in self.block_sizes().into_iter().rev() {
            let side = size.isqrt();
            match sizes[..] {
                [x] if size <= largest[0] => guesses.push(vec![exactly(self, x, size)]),
                [x, y] if side * side == size => {
                    guesses.push(vec![exactly(self, x, side), exactly(self, y, side)])
                }
                _ => {}
            }
        }
        let mut seen = Vec::new();
        guesses.retain(|guess| {
            !guess.is_empty() && !seen.contains(guess) && {
                seen.push(guess.clone());
                true
            }
        });
        guesses
    }

    fn distinct_indexes(&mut self, question: &Question) -> Option<String> {
        let offset = self.terms.equation(question.overlap.as_ref()?.0[0].0.clone());
        let &[element] = &self.words.elements(self.terms, &[offset])[..] else { return None };
        let (object, _) = self.words.element(self.terms, element)?;
        let span = self.frame(&question.facts, &[offset])?.span?;
        Some(format!("distinct({}, {span})", self.words.object_name(object)))
    }

    /// Numbers of threads that the kernel's shared arrays and strides hint at.
    fn block_sizes(&self) -> BTreeSet<i128> {
        let kernel = self.words.kernel;
        let shared = kernel.objects.values().filter(|object| object.space == Space::Shared);
        let mut sizes: BTreeSet<i128> = shared
            .filter_map(|object| Some(i128::from(object.bytes? / object.element.bytes)))
            .collect();
        sizes.extend(kernel.rules.max_threads.map(i128::from));
        let inputs = &self.trace.inputs;
        for access in &self.trace.accesses {
            let Some(unit) = inputs.thread_idx[0]
                .as_atom()
                .map(|var| access.offset.coefficient(var.into()))
                .filter(|&unit| unit > 0)
            else {
                continue;
            };
            let strides = access
                .offset
                .terms()
                .iter()
                .filter(|term| term.0.as_atom().is_some_and(|atom| self.terms.is_local(atom)));
            sizes.extend(strides.map(|term| term.1 / unit));
        }
        sizes.retain(|&size| (WARP..=1024).contains(&size) && size % WARP == 0);
        sizes
    }

    /// That the low digits of an offset stay below the weight of the next.
    fn radix_guesses(&mut self, facts: &[Cond], offset: &Poly, bytes: &Poly) -> Vec<Cond> {
        let (local, _) =
            offset.partition(|mono, _| mono.atoms().any(|atom| self.terms.is_local(atom)));
        let weight = |this: &Self, &(mono, value): &(Mono, i128)| {
            (mono.filter(|&atom| this.words.is_plain(this.terms, atom)), value.abs())
        };
        let weights: BTreeSet<(Mono, i128)> =
            local.terms().iter().map(|term| weight(self, term)).collect();
        let mut guesses = Vec::new();
        for &(factor, scale) in &weights {
            let is_high = |mono: Mono, value: i128| match factor {
                Mono::ONE => {
                    value % scale == 0
                        && mono
                            .atoms()
                            .all(|atom| !self.words.is_dimension(atom, Quantity::BlockDim))
                }
                _ => mono.over(factor).is_some(),
            };
            let (high, low) = local.partition(is_high);
            let is_scaled =
                |term: &(Mono, i128)| term.0.atoms().any(|atom| self.words.is_parameter(atom));
            if low.is_zero() || factor == Mono::ONE && low.terms().iter().any(is_scaled) {
                continue;
            }
            let unit =
                Poly::term(factor, high.terms().iter().fold(0, |unit, term| gcd(unit, term.1)));
            let mut bounder = self.bounder(facts);
            for sample in [Sample::SmallArguments, Sample::LargeArguments] {
                bounder.sample = sample;
                let ends = bounder.greatest(&low).zip(bounder.least(&low));
                guesses.extend(ends.map(|(last, first)| &unit - (last - first + bytes)));
            }
        }
        guesses.into_iter().map(|slack| self.terms.at_least_zero(slack)).collect()
    }

    /// Guesses that bear on a lead, weakest first.
    fn guesses(&mut self, lead: &Lead) -> Vec<Cond> {
        let Question { facts, fault, overlap, .. } = &lead.question;
        let mut own = algebra::relevant(self.terms, facts, *fault);
        own.retain(|fact| !self.trace.inputs.facts.contains(fact));
        own.push(*fault);
        let atoms = self.terms.reachable(&own);
        let of = |test: &dyn Fn(Atom) -> bool| -> Vec<Poly> {
            atoms.iter().copied().filter(|&atom| test(atom)).map(Poly::from).collect()
        };
        let params =
            of(&|atom| self.words.is_parameter(atom) && self.terms.atom_range(atom).hi > 1);
        let blocks = of(&|atom| self.words.is_dimension(atom, Quantity::BlockDim));
        let grids = of(&|atom| self.words.is_dimension(atom, Quantity::GridDim));
        let is_race = overlap.is_some();
        let mut guesses: Vec<Cond> =
            params.iter().map(|param| self.terms.at_least_zero(param - 1)).collect();
        let inputs = &self.trace.inputs;
        let has_warps = lead.checks[0].kind == Kind::WarpMask
            || atoms.iter().any(|&atom| {
                matches!(self.terms.head(atom), Head::Div | Head::Mod)
                    && self.terms.node(atom).args[1].as_constant() == Some(WARP)
            });
        if has_warps {
            guesses.extend(
                [inputs.threads(), inputs.block_dim[0].clone()]
                    .map(|size| self.terms.divides(WARP, &size)),
            );
        }
        guesses.extend(self.multiple_guesses(&own, &atoms));
        let mut radix = Vec::new();
        for (offset, bytes) in overlap.iter().flat_map(|overlap| &overlap.0) {
            radix.extend(self.radix_guesses(facts, offset, bytes));
        }
        let (related, capped): (Vec<Cond>, Vec<Cond>) = radix.into_iter().partition(|&guess| {
            self.terms
                .as_inequality(guess)
                .is_some_and(|row| row.variable_terms().iter().any(|term| term.1 > 0))
        });
        guesses.extend(related);
        // A cap on a parameter or on the grid would only keep the kernel from doing much.
        let is_block_size = |atom| self.words.is_dimension(atom, Quantity::BlockDim);
        guesses.extend(
            capped.into_iter().filter(|&guess| {
                self.terms.walk(&[guess], |_| false).into_iter().all(is_block_size)
            }),
        );
        for block in &blocks {
            for param in &params {
                guesses.push(if is_race {
                    self.terms.le(block, param)
                } else {
                    self.terms.le(param, block)
                });
            }
            let most = self.terms.range(block).hi;
            let sizes =
                [WARP].into_iter().chain(self.block_sizes()).chain((most < 1024).then_some(most));
            guesses.extend(sizes.map(|size| self.terms.at_least_zero(block - size)));
            guesses.extend(params.iter().chain(&blocks).map(|other| self.terms.eq(block, other)));
            guesses.extend([WARP, 1].map(|size| self.terms.zero(block - size)));
            if lead.checks[0].kind == Kind::BarrierDivergence {
                for param in &params {
                    let rest = self.terms.modulo(param, block);
                    guesses.push(self.terms.zero(rest));
                }
            }
        }
        guesses.extend(grids.iter().map(|grid| self.terms.zero(grid - 1)));
        let mut seen = BTreeSet::new();
        guesses.retain(|&guess| {
            guess.as_constant().is_none()
                && self.words.can_state(self.terms, guess)
                && seen.insert(guess)
        });
        guesses.truncate(MAX_GUESSES);
        guesses
    }

    /// That a limit is a multiple of the step that runs up to it, and that divisions are exact.
    fn multiple_guesses(&mut self, facts: &[Cond], atoms: &[Atom]) -> Vec<Cond> {
        let mut pairs: Vec<(Poly, Poly)> = Vec::new();
        let rows = facts.iter().flat_map(|&fact| self.terms.conjuncts(fact));
        for row in rows
            .filter_map(|fact| self.terms.as_inequality(fact))
            .filter(|row| row.constant_term().abs() < HUGE)
        {
            let (plain, local) = row.partition(|mono, _| {
                mono.atoms().all(|atom| self.words.is_plain(self.terms, atom))
            });
            let steps = local
                .terms()
                .iter()
                .filter(|term| term.0.as_atom().is_some())
                .map(|term| term.1.abs());
            if let [(limit, 1)] = plain.variable_terms() {
                pairs.extend(
                    steps.chain([local.content()]).map(|step| (Poly::term(*limit, 1), step.into())),
                );
            }
        }
        for &atom in atoms.iter().filter(|&&atom| self.words.is_plain(self.terms, atom)) {
            if let (Head::Div | Head::Mod, [x, divisor]) =
                (self.terms.head(atom), &self.terms.node(atom).args[..])
            {
                pairs.push((x - x.constant_term(), divisor.clone()));
            }
        }
        pairs.retain(|(_, step)| step.as_constant().is_none_or(|step| step > 1));
        pairs.sort_by_key(|(_, step)| step.as_constant().unwrap_or(HUGE));
        let exact = |(limit, step): (Poly, Poly)| {
            let rest = self.terms.modulo(&limit, &step);
            self.terms.zero(rest)
        };
        pairs.into_iter().map(exact).collect()
    }
}

impl Guessing<'_, '_> {
    fn refutes(&mut self, facts: &[Cond], extra: &[Cond], goal: Cond) -> bool {
        self.questions_left -= 1;
        algebra::refutes(
            self.context.terms,
            &[extra, &self.chosen, facts].concat(),
            goal,
            Effort::Quick,
        )
    }

    /// Whether the threads of a lead can still be where it has them, in launches of every kind.
    fn allows(&mut self, question: &Question, extra: &[Cond]) -> bool {
        let Context { terms, trace, words } = &mut *self.context;
        let facts = [&trace.inputs.facts, &self.chosen[..], extra].concat();
        let mut wanted = extra.to_vec();
        // The two threads of a race must still be at their accesses together, if not at one place.
        if let Some(Overlap([(a, a_bytes), (b, b_bytes)])) = &question.overlap {
            let overlap = [terms.lt(a, &(b + b_bytes)), terms.lt(b, &(a + a_bytes))];
            wanted.extend(
                terms.conjuncts(question.fault).into_iter().filter(|part| !overlap.contains(part)),
            );
        }
        let all = terms.all(wanted);
        self.freedoms.keeps_launches(words.kernel, &trace.inputs, terms, &facts)
            && !self.refutes(&question.facts, &[], all)
    }

    /// Adds to the chosen guesses until the lead is refuted, if that can be done.
    fn answer(&mut self, lead: &Lead) -> bool {
        let question @ Question { facts, fault, .. } = &lead.question;
        if !self.chosen.is_empty() && self.refutes(facts, &[], *fault) {
            return true;
        }
        let mut guesses = self.context.guesses(lead);
        let known = [&self.context.trace.inputs.facts[..], &self.chosen].concat();
        guesses.retain(|&guess| !algebra::proves(self.context.terms, &known, guess, Effort::Quick));
        for &guess in &guesses {
            if self.refutes(facts, &[guess], *fault) && self.allows(question, &[guess]) {
                self.chosen.push(guess);
                return true;
            }
        }
        let mut several = Vec::new();
        for guess in guesses {
            several.push(guess);
            if !self.allows(question, &several) {
                several.pop();
            } else if several.len() > 1 && self.refutes(facts, &several, *fault) {
                for index in (0..several.len() - 1).rev() {
                    let without = [&several[..index], &several[index + 1..]].concat();
                    if self.refutes(facts, &without, *fault) {
                        several = without;
                    }
                }
                self.chosen.extend(several);
                return true;
            }
        }
        false
    }
}
