//! The order in which clauses are proposed, tested and dropped again.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use warpvet_ir::finding::Method;
use warpvet_ir::{Check, Kernel, Kind, Kinds};

use super::draft::{Clause, Draft, Freedoms, Topic};
use super::phrase::Context;
use super::vocabulary::Vocabulary;
use super::{draft, lengths, simplify};
use crate::attempt::Attempt;
use crate::exec::Plan;
use crate::ledger::Lead;
use crate::smt::Solver;
use crate::trace::Obligation;
use crate::{Task, legality};

const MAX_ROUNDS: usize = 4;
const MAX_CLAUSES: usize = 60;
const MAX_BOLD_GUESSES: usize = 4;
/// What the attempts that only look for needless clauses may cost, in questions and accesses.
const PRUNING_BUDGET: usize = 3_000;

/// Which clauses may be inferred.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Lengths,
    Everything,
}

/// Gives the kernel with inferred clauses, and a plan that suits it, unless no clause helps.
/// Checks in `proved` need none.
pub fn infer(
    task: &Task,
    solver: &mut Solver,
    scope: Scope,
    plan: Plan,
    mut first: Attempt,
    proved: &BTreeMap<Check, Method>,
) -> Option<(Kernel, Plan)> {
    // The rest of the time is for deciding the checks under the clauses.
    let (whole, now) = (task, Instant::now());
    let task =
        &Task { deadline: now + task.deadline.saturating_duration_since(now) / 2, ..task.clone() };
    let freedoms = Freedoms::new(task, &mut first);
    let draft = Draft::new(Vec::new(), task.kernel.clone(), plan, first);
    let mut inference = Inference { task, scope, freedoms, proved, draft, tried: BTreeSet::new() };
    if scope == Scope::Everything {
        inference.draft.plan.postponed = overflows();
        inference.find_shape();
        inference.draft.plan.postponed = Kinds::empty();
    }
    let clauses = inference.add_sizes(whole);
    let clauses = simplify::arrange(keep_legal(whole, solver, clauses));
    let kernel = draft::with_clauses(task.kernel, &mut clauses.clone());
    (!clauses.is_empty()).then(|| (kernel, restarted(&inference.draft.plan)))
}

/// Keeps the clauses that leave room for a legal launch only if there might be none without them.
fn keep_legal(task: &Task, solver: &mut Solver, clauses: Vec<Clause>) -> Vec<Clause> {
    let (shared, clauses): (Vec<Clause>, Vec<Clause>) =
        clauses.into_iter().partition(|clause| clause.topic == Topic::Device);
    let block = simplify::block_limits(task);
    let mut options = [&[][..], &shared, &block, &[&block[..], &shared].concat()]
        .map(|more| [&clauses, more].concat());
    let legal = options.iter_mut().position(|clauses| {
        let kernel = draft::with_clauses(task.kernel, clauses);
        legality::decide(&task.under(&kernel), solver).is_ok_and(|finding| finding.is_none())
    });
    std::mem::take(&mut options[legal.unwrap_or(1)])
}

/// Kinds whose checks limit sizes. They are assumed in any case, so their clauses can come late.
fn overflows() -> Kinds {
    Kind::IntOverflow | Kind::UnsignedWrap
}

/// A plan without the distrust that fewer clauses called for.
fn restarted(plan: &Plan) -> Plan {
    Plan { distrusted: Default::default(), ..plan.clone() }
}

struct Inference<'a> {
    task: &'a Task<'a>,
    scope: Scope,
    freedoms: Freedoms,
    proved: &'a BTreeMap<Check, Method>,
    draft: Draft,
    /// The clauses that have been proposed.
    tried: BTreeSet<String>,
}

/// What an attempt has left open.
struct Open<'a> {
    /// The ends of accesses to buffers that need a length.
    extents: Vec<(&'a Obligation, lengths::Extent)>,
    obligations: Vec<&'a Obligation>,
    /// The leads of both, and those that concern two threads.
    leads: Vec<&'a Lead>,
    /// Those that neither a length nor a limit on sizes answers.
    hard_leads: Vec<&'a Lead>,
}

impl Inference<'_> {
    fn study<T>(&mut self, propose: impl FnOnce(&mut Context, &Open, &Freedoms) -> T) -> T {
        let Attempt { terms, trace, ledger, .. } = &mut self.draft.attempt;
        let words = Vocabulary::new(&self.draft.kernel, &trace.inputs);
        let mut context = Context { terms, trace, words: &words };
        let is_wanted =
            |lead: &&Lead| lead.checks.iter().any(|check| !self.proved.contains_key(check));
        let leads: Vec<&Lead> = ledger.leads.iter().filter(is_wanted).collect();
        let faults: BTreeSet<_> =
            leads.iter().map(|lead| (lead.checks[0], lead.question.fault)).collect();
        let is_hard = |lead: &&Lead| {
            !overflows().contains(lead.checks[0].kind)
                && context.extent(!lead.question.fault).is_none()
        };
        let hard_leads = leads.iter().copied().filter(is_hard).collect();
        let mut open = Open { extents: Vec::new(), obligations: Vec::new(), leads, hard_leads };
        let is_open = |each: &&Obligation| {
            each.proved.is_none() && faults.contains(&(each.check, !each.claim))
        };
        for obligation in trace.obligations.iter().filter(is_open) {
            match context.extent(obligation.claim) {
                None => open.obligations.push(obligation),
                Some(extent) if self.scope == Scope::Everything || obligation.hopeless => {
                    open.extents.push((obligation, extent))
                }
                Some(_) => {}
            }
        }
        propose(&mut context, &open, &self.freedoms)
    }

    /// The number of checks with a question that no length answers.
    fn difficulty(&mut self) -> usize {
        let blocked = self.draft.attempt.ledger.blocked.len();
        let checks = |open: &Open| {
            open.hard_leads.iter().flat_map(|lead| &lead.checks).collect::<BTreeSet<_>>().len()
        };
        blocked + self.study(|_, open, _| checks(open))
    }

    /// Attempts the kernel under other clauses, unless they take away what must stay.
    fn attempt(&self, mut clauses: Vec<Clause>, mut plan: Plan) -> Option<Draft> {
        if self.task.is_late() {
            return None;
        }
        let kernel = draft::with_clauses(self.task.kernel, &mut clauses);
        let mut attempt = Attempt::new(&self.task.under(&kernel), &mut plan).ok()?;
        let inputs = &attempt.trace.inputs;
        let allowed = !self.task.is_late()
            && self.freedoms.keeps_launches(&kernel, inputs, &mut attempt.terms, &inputs.facts)
            && self.freedoms.keeps_lines(&kernel, &attempt);
        allowed.then(|| Draft::new(clauses, kernel, plan, attempt))
    }

    fn extended(&self, new: &[Clause]) -> Option<Draft> {
        let mut clauses = [&self.draft.clauses, new].concat();
        simplify::drop_implied(self.task, &mut clauses);
        let is_new = clauses != self.draft.clauses && clauses.len() <= MAX_CLAUSES;
        let draft = is_new.then(|| self.attempt(clauses, restarted(&self.draft.plan)))??;
        let pins = draft::pinned_parameters(&draft.attempt)
            > draft::pinned_parameters(&self.draft.attempt);
        (!pins || new.iter().all(|clause| clause.topic == Topic::Asserted)).then_some(draft)
    }

    /// Adds as many of the clauses as are allowed, and says if there were any.
    fn propose(&mut self, mut clauses: Vec<Clause>) -> bool {
        clauses.retain(|clause| self.tried.insert(clause.text.clone()));
        clauses.sort_by_key(|clause| clause.topic);
        self.adopt(&clauses)
    }

    fn adopt(&mut self, clauses: &[Clause]) -> bool {
        if clauses.is_empty() {
            return false;
        }
        if let Some(draft) = self.extended(clauses) {
            self.draft = draft;
            return true;
        }
        let (first, second) = clauses.split_at(clauses.len() / 2);
        !first.is_empty() && self.adopt(first) | self.adopt(second)
    }

    /// Goes on with `other` if it leaves fewer checks in doubt.
    fn prefer(&mut self, other: Option<Draft>) -> bool {
        let Some(other) = other else { return false };
        let before = self.difficulty();
        let previous = std::mem::replace(&mut self.draft, other);
        let is_better = self.difficulty() < before;
        if !is_better {
            self.draft = previous;
        }
        is_better
    }

    /// Clauses for the open checks of one thread that are of these kinds.
    fn ranges(&mut self, kinds: Kinds) -> Vec<Clause> {
        let task = self.task;
        self.study(|context, open, _| {
            let open = open.obligations.iter().filter(|each| kinds.contains(each.check.kind));
            open.take_while(|_| !task.is_late()).flat_map(|each| context.obligation(each)).collect()
        })
    }

    fn find_shape(&mut self) {
        let task = self.task;
        let signs = self.study(|context, open, _| context.signs(&open.leads));
        self.propose(signs);
        let mut may_be_bold = true;
        for _ in 0..MAX_ROUNDS {
            let mut progress = false;
            for _ in 0..2 * MAX_ROUNDS {
                let wraps = self.study(|context, open, _| context.wraps(&open.leads));
                if !self.propose(wraps) {
                    let ranges = self.ranges(!overflows());
                    if !self.propose(ranges) {
                        break;
                    }
                }
            }
            if self.difficulty() > 0 && self.draft.attempt.trace.could_unroll {
                let plan = Plan { unroll: true, ..restarted(&self.draft.plan) };
                progress |= self.prefer(self.attempt(self.draft.clauses.clone(), plan));
            }
            let shapes = self
                .study(|context, open, freedoms| context.shapes(task, freedoms, &open.hard_leads));
            progress |= self.propose(shapes);
            if !progress && self.difficulty() > 0 && std::mem::take(&mut may_be_bold) {
                let guesses = self.study(|context, open, _| context.bold_guesses(&open.hard_leads));
                for guess in guesses.iter().take(MAX_BOLD_GUESSES) {
                    progress |= self.difficulty() > 0 && self.prefer(self.extended(guess));
                }
            }
            if !progress {
                break;
            }
        }
    }

    /// Gives all the clauses.
    fn add_sizes(&mut self, whole: &Task) -> Vec<Clause> {
        let mut sizes = self.study(|context, open, _| context.lengths(whole, &open.extents));
        let device: Vec<Clause> =
            sizes.extract_if(.., |clause| clause.topic == Topic::Device).collect();
        if self.scope == Scope::Everything {
            sizes.extend(self.ranges(overflows()));
        }
        if !self.propose(sizes.clone()) && self.task.is_late() {
            return [self.draft.clauses.clone(), sizes, device].concat();
        }
        self.prune();
        [self.draft.clauses.clone(), device].concat()
    }

    /// Drops the clauses without which just as much is proved.
    fn prune(&mut self) {
        let Attempt { trace, ledger, .. } = &self.draft.attempt;
        let cost = 10 + trace.obligations.len() + trace.accesses.len() + 20 * ledger.leads.len();
        let mut suspects = self.draft.clauses.clone();
        suspects.retain(|clause| clause.topic != Topic::Length);
        suspects.sort_by_key(|clause| (clause.topic != Topic::Shape, clause.topic != Topic::Range));
        for suspect in suspects.into_iter().take(PRUNING_BUDGET / cost) {
            let mut clauses = self.draft.clauses.clone();
            clauses.retain(|clause| *clause != suspect);
            let smaller = self.attempt(clauses, restarted(&self.draft.plan));
            let is_as_good = |draft: &Draft| {
                draft.open.difference(&self.draft.open).all(|check| self.proved.contains_key(check))
            };
            if let Some(smaller) = smaller.filter(is_as_good) {
                self.draft = smaller;
            }
        }
    }
}
