//! Decides a kernel's checks under one contract, from the cheapest means to the dearest.

use std::collections::{BTreeMap, BTreeSet};

use warpvet_ir::finding::Method;
use warpvet_ir::{Check, Inst, Kind};

use crate::attempt::{Abandoned, Attempt};
use crate::exec::Plan;
use crate::ledger::{Lead, Question};
use crate::smt::{Answer, Model, Solver};
use crate::term::{Cond, Subst};
use crate::witness::shape::{Chooser, Shape, plainly};
use crate::witness::{Search, Witness, explore};
use crate::{OUT_OF_TIME, Task, cases, floats};

/// Witnesses are sought from at most this many leads of one check.
const MAX_SEARCHES: usize = 3;
/// The algebra's steps for choosing all of a kernel's launches, until it has failed and from then on.
const CHOOSING_WORK: [i64; 2] = [1_500_000, 200_000];
/// Once a kernel has failed, the solver is asked only this many more questions about it.
const QUESTIONS_AFTER_FAILURE: usize = 4;

/// What is known of a kernel's checks. Each attempt is sound alone, so their proofs add up.
pub struct Decisions {
    pub proved: BTreeMap<Check, Method>,
    /// The others, each with the reason that it is not proved.
    pub open: BTreeMap<Check, String>,
    pub witnesses: Vec<Witness>,
    /// The instructions that were reached and are not understood.
    pub unknown: Vec<Inst>,
    pub assumed: Vec<Inst>,
    /// An attempt and its plan, for the float checks. Given one, they are neither proved nor open.
    pub last: Option<(Plan, Attempt)>,
}

impl Decisions {
    pub fn new(task: &Task, first: &Result<Attempt, Abandoned>) -> Self {
        let open = task.kernel.checks().map(|check| (check, String::new())).collect();
        let mut decisions = Decisions {
            proved: BTreeMap::new(),
            open,
            witnesses: Vec::new(),
            unknown: Vec::new(),
            assumed: Vec::new(),
            last: None,
        };
        match first {
            Ok(attempt) => {
                (decisions.unknown, decisions.assumed) =
                    (attempt.trace.unknown.clone(), attempt.trace.assumed.clone());
                decisions.open.retain(|check, _| !floats::is_float(check));
                decisions.absorb(attempt);
            }
            Err(Abandoned::NoLaunch) => decisions
                .open
                .values_mut()
                .for_each(|reason| *reason = "the contract allows no legal launch".to_owned()),
            Err(Abandoned::Because(why)) => {
                decisions.open.values_mut().for_each(|reason| *reason = (*why).to_owned())
            }
        }
        decisions
    }

    fn absorb(&mut self, attempt: &Attempt) {
        let (ledger, still_open) = (&attempt.ledger, attempt.ledger.open());
        if attempt.terms.overflowed {
            return;
        }
        for (check, _) in self.open.extract_if(.., |check, _| !still_open.contains(check)) {
            self.proved
                .insert(check, ledger.methods.get(&check).copied().unwrap_or(Method::Ranges));
        }
        for (check, reason) in self.open.iter_mut().filter(|(_, reason)| reason.is_empty()) {
            *reason = ledger.blocked.get(check).cloned().unwrap_or_default();
        }
    }
}

/// Goes on from a first attempt: seeks witnesses, tries other plans, and asks the solver.
pub fn finish(
    task: &Task,
    solver: &mut Solver,
    plan: &Plan,
    first: Result<Attempt, Abandoned>,
) -> Decisions {
    let decisions = Decisions::new(task, &first);
    let Ok(mut attempt) = first else { return decisions };
    if decisions.open.is_empty() {
        return Decisions { last: Some((plan.clone(), attempt)), ..decisions };
    }
    let mut pursuit = Pursuit {
        task,
        solver,
        search: Search::new(task, &attempt.trace),
        decisions,
        searches: BTreeMap::new(),
        late_questions: 0,
        choosing_work: [0; 2],
    };
    attempt.print_leads(task);
    pursuit.seek_witnesses(&mut attempt);
    // Unrolling is dear, and most faults that it would lead to show at a small size.
    if attempt.trace.could_unroll && pursuit.search.found.is_empty() {
        pursuit.explore(&mut attempt, [explore::SMALL_ROUND]);
    }
    let wants_unrolling = pursuit.has_work() && attempt.trace.could_unroll;
    // After a fault, what stays open is mostly its consequence, in each unrolled iteration anew.
    let mut postponed = plan.postponed;
    if !pursuit.search.found.is_empty() {
        postponed |= Kind::OutOfBounds | Kind::IntOverflow;
    }
    let is_doubtful_read =
        |check: &Check| check.kind == Kind::Uninitialized && pursuit.is_undecided(*check);
    if !pursuit.decisions.open.keys().any(is_doubtful_read) {
        postponed |= Kind::Uninitialized;
    }
    let mut unrolled = wants_unrolling
        .then(|| Attempt::new(task, &mut Plan { unroll: true, postponed, ..plan.clone() }).ok())
        .flatten();
    if let Some(attempt) = &mut unrolled {
        attempt.print_leads(task);
        pursuit.decisions.absorb(attempt);
    }
    if pursuit.search.found.is_empty() {
        pursuit.split_cases(&mut attempt, plan);
    }
    let rounds = if pursuit.search.found.is_empty() { explore::ROUNDS } else { 2 };
    pursuit.explore(&mut attempt, 0..rounds);
    for attempt in [Some(&mut attempt), unrolled.as_mut()].into_iter().flatten() {
        pursuit.ask_solver(attempt);
    }
    let Pursuit { mut decisions, search, .. } = pursuit;
    decisions.witnesses = search.found;
    for reason in decisions.open.values_mut().filter(|reason| reason.is_empty()) {
        *reason = if task.is_late() {
            OUT_OF_TIME
        } else if decisions.witnesses.is_empty() {
            "no proof was found, and no input that breaks it"
        } else {
            "it may be a consequence of the kernel's other fault; mend that first"
        }
        .to_owned();
    }
    Decisions { last: Some((plan.clone(), attempt)), ..decisions }
}

struct Pursuit<'a> {
    task: &'a Task<'a>,
    solver: &'a mut Solver,
    search: Search<'a>,
    decisions: Decisions,
    searches: BTreeMap<Check, usize>,
    late_questions: usize,
    choosing_work: [i64; 2],
}

impl Pursuit<'_> {
    fn is_undecided(&self, check: Check) -> bool {
        self.decisions.open.contains_key(&check) && !self.search.has_broken(check)
    }

    fn has_work(&self) -> bool {
        !self.task.is_late() && self.decisions.open.keys().any(|&check| self.is_undecided(check))
    }

    fn try_question(
        &mut self,
        attempt: &mut Attempt,
        question: &Question,
        hints: &Model,
        wanted: &[Check],
    ) {
        if let Some(shape) = self.choose(attempt, question, hints) {
            self.search.try_shape(shape, wanted);
        }
    }

    fn choose(
        &mut self,
        attempt: &mut Attempt,
        question: &Question,
        hints: &Model,
    ) -> Option<Shape> {
        let Attempt { terms, trace, .. } = attempt;
        let (stage, before) = (usize::from(!self.search.found.is_empty()), terms.work);
        if self.choosing_work[stage] >= CHOOSING_WORK[stage] {
            return None;
        }
        let ample = self.task.has_ample_buffers();
        let shape =
            Chooser::new(self.task.kernel, &trace.inputs, terms, hints, ample).choose(question);
        self.choosing_work[stage] += terms.work - before;
        shape
    }

    fn seek_witnesses(&mut self, attempt: &mut Attempt) {
        let leads = std::mem::take(&mut attempt.ledger.leads);
        let mut tried = BTreeSet::new();
        for Lead { checks, question } in leads.iter().filter(|lead| tried.insert(&lead.checks)) {
            if checks.iter().any(|&check| self.is_undecided(check)) && !self.task.is_late() {
                let plain =
                    plainly(&mut attempt.terms, self.task.kernel, &attempt.trace.inputs, question);
                self.try_question(attempt, &plain, &Model::default(), checks);
            }
        }
        for Lead { checks, question } in &leads {
            let worthwhile = |check: &Check| {
                self.is_undecided(*check)
                    && self.searches.get(check).is_none_or(|&count| count < MAX_SEARCHES)
            };
            if checks.iter().any(worthwhile) && !self.task.is_late() {
                checks.iter().for_each(|&check| *self.searches.entry(check).or_default() += 1);
                self.try_question(attempt, question, &Model::default(), checks);
            }
        }
        attempt.ledger.leads = leads;
        let blocked: Vec<Check> = attempt.ledger.blocked.keys().copied().collect();
        if !blocked.is_empty() {
            let any_launch = Question::new(attempt.trace.paths.everywhere.clone(), Cond::TRUE);
            self.try_question(attempt, &any_launch, &Model::default(), &blocked);
        }
    }

    /// Tries many sizes and much data, near the first lead of each check that is still undecided.
    fn explore(&mut self, attempt: &mut Attempt, rounds: impl IntoIterator<Item = u64>) {
        for round in rounds {
            let Attempt { terms, trace, ledger } = &*attempt;
            let leads: Vec<&Lead> = ledger
                .leads
                .iter()
                .filter(|lead| lead.checks.iter().any(|&check| self.is_undecided(check)))
                .collect();
            if leads.is_empty() || self.task.is_late() {
                return;
            }
            let (lead, hints) = (
                leads[round as usize / 2 % leads.len()],
                explore::sizes(terms, &trace.inputs, round),
            );
            let checks = lead.checks.clone();
            let any_launch = Question::new(lead.question.facts.clone(), Cond::TRUE);
            if let Some(shape) = self.choose(attempt, &any_launch, &hints) {
                self.search.explore(&shape, &checks);
            }
        }
    }

    /// Proves what it can for each value of some choice.
    fn split_cases(&mut self, attempt: &mut Attempt, plan: &Plan) {
        let is_open = |lead: &Lead| lead.checks.iter().any(|&check| self.is_undecided(check));
        let Some((choice, values)) = cases::best_split(self.task, attempt, is_open) else { return };
        let mut hopeful: BTreeMap<Check, Method> = self
            .decisions
            .open
            .keys()
            .filter(|&&check| self.is_undecided(check))
            .map(|&check| (check, Method::Enumeration))
            .collect();
        for value in values {
            let mut case = match Attempt::new(
                self.task,
                &mut Plan { fixed: vec![(choice, value)], ..plan.clone() },
            ) {
                Ok(case) => case,
                Err(Abandoned::NoLaunch) => continue,
                Err(Abandoned::Because(_)) => return,
            };
            self.seek_witnesses(&mut case);
            let open = case.ledger.open();
            hopeful.retain(|check, _| !open.contains(check));
            if hopeful.is_empty() || case.terms.overflowed {
                return;
            }
        }
        self.decisions.open.retain(|check, _| !hopeful.contains_key(check));
        self.decisions.proved.extend(hopeful);
    }

    /// A model of a plain launch, in place of one that is not.
    fn smaller_model(
        &mut self,
        attempt: &mut Attempt,
        question: &Question,
        model: &Model,
    ) -> Option<Model> {
        let terms = &mut attempt.terms;
        let plain = plainly(terms, self.task.kernel, &attempt.trace.inputs, question);
        let mut values =
            Subst::new(terms, model.iter().map(|(&atom, &value)| (atom, value.into())));
        values
            .conds(terms, &plain.facts[question.facts.len()..])
            .contains(&Cond::FALSE)
            .then_some(())?;
        match self.solver.decide(terms, &plain, self.task.deadline) {
            Answer::Possible(model) => Some(model),
            _ => None,
        }
    }

    fn ask_solver(&mut self, attempt: &mut Attempt) {
        let mut stuck: Vec<Check> = attempt.ledger.blocked.keys().copied().collect();
        for lead in std::mem::take(&mut attempt.ledger.leads) {
            let worthwhile =
                lead.checks.iter().any(|check| self.is_undecided(*check) && !stuck.contains(check))
                    && !self.task.is_late();
            self.solver.is_hurried = !self.search.found.is_empty();
            self.late_questions += usize::from(worthwhile && self.solver.is_hurried);
            match (worthwhile && self.late_questions <= QUESTIONS_AFTER_FAILURE)
                .then(|| self.solver.decide(&mut attempt.terms, &lead.question, self.task.deadline))
            {
                Some(Answer::Impossible) => {
                    attempt.ledger.credit(&lead.checks, Method::Smt);
                    continue;
                }
                Some(Answer::Possible(model)) => {
                    let model =
                        self.smaller_model(attempt, &lead.question, &model).unwrap_or(model);
                    self.try_question(attempt, &lead.question, &model, &lead.checks)
                }
                Some(Answer::Unknown(why)) => {
                    lead.checks.iter().for_each(|&check| attempt.ledger.block(check, why))
                }
                None => {}
            }
            stuck.extend(&lead.checks);
            attempt.ledger.leads.push(lead);
        }
        self.solver.is_hurried = false;
        self.decisions.absorb(attempt);
    }
}
