//! Proves a whole program: its host code, and each kernel under the facts that reach its launches.
//!
//! `walk` executes the host code symbolically. `facts` states what it knows at each launch as a
//! contract, under which the kernel is proved like any other. What stays open leads `search` to
//! inputs for `run`, which alone can make a check of a program `failed`.

mod facts;
mod fields;
mod launches;
mod report;
mod run;
mod search;
mod usage;
mod walk;

use std::collections::BTreeMap;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use warpvet_ir::finding::{Finding, KernelReport, Method};
use warpvet_ir::host::{Program, ProgramInput};
use warpvet_ir::launch::Launch;
use warpvet_ir::{Check, Kernel, Kind};

use self::facts::Walked;
use self::fields::Prepared;
use self::launches::Lead;
use self::report::{Draft, HostCheck};
use self::search::{Answers, Found, Search};
use self::usage::Usage;
use self::walk::{Demand, Launched, Notes, Walk};
use crate::exec::{Plan, Scalars};
use crate::inputs::Inputs;
use crate::ledger::Question;
use crate::smt::{Answer, Model, Solver};
use crate::survey::Survey;
use crate::term::{Atom, Cond, Terms};
use crate::witness::shape::Chooser;
use crate::{ContractError, OUT_OF_TIME, Options, Task};

/// The run of a program on which a finding was reproduced.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProgramWitness {
    pub input: ProgramInput,
    /// The launch that has the fault, without its data, and the kernel that it is a launch of.
    pub launch: Option<(Kernel, Launch)>,
}

#[derive(Serialize, Deserialize)]
pub struct Reported {
    pub report: KernelReport,
    /// By the index of the finding.
    pub witnesses: BTreeMap<usize, ProgramWitness>,
}

#[derive(Serialize, Deserialize)]
pub struct ProgramReport {
    /// It is cut short if any part of the whole proof is.
    pub host: Reported,
    /// For each of the program's kernels. One that is never launched has none.
    pub kernels: Vec<Option<Reported>>,
}

/// Decides the checks of a program whose kernels have been through `select_checks`.
pub fn prove_program(program: &Program, options: &Options) -> Result<ProgramReport, ContractError> {
    let program = &Prepared::new(program);
    let (start, host) = (Instant::now(), &program.host);
    let deadline = start + options.timeout;
    let mut survey = Survey::new(host);
    survey.matters.extend(host.values.keys());
    let task = Task::new(host, &survey, options, deadline);
    let surveys: Vec<Survey> = program.kernels.iter().map(Survey::new).collect();
    let usages: Vec<Usage> = program
        .kernels
        .iter()
        .zip(&surveys)
        .map(|(kernel, survey)| Usage::new(kernel, survey, options, deadline))
        .collect();
    let mut solver = Solver::new(options);
    crate::legality::decide(&task, &mut solver)?;
    let mut terms = Terms::new();
    let inputs =
        Inputs::new(host, options.device, &[], &mut terms).filter(|_| survey.flow.is_reducible());
    let Some(inputs) = inputs else {
        return Ok(abandon(program, options, "a jump into the middle of a loop is not understood"));
    };
    let plan = Plan::default();
    let (mut notes, trace) =
        Walk::new(&task, program, &usages, Scalars::new(&task, &plan, &mut terms, inputs))
            .run_program();
    if task.is_late() || terms.overflowed {
        return Ok(abandon(
            program,
            options,
            if task.is_late() { OUT_OF_TIME } else { "its arithmetic is too large to follow" },
        ));
    }
    notes.demands.extend(trace.obligations.iter().map(|obligation| Demand {
        check: obligation.check,
        path: obligation.path,
        claim: obligation.claim,
        is_proved: obligation.proved.is_some(),
        doubt:
            "the host's arithmetic may go wrong, and a size or a launch depends on it".to_owned(),
        related: None,
    }));

    let mut walked =
        Walked { program, usages: &usages, terms: &mut terms, paths: &trace.paths, notes: &notes };
    let mut draft = Draft::new(program, options.enabled);
    let mut open = Vec::new();
    for demand in &notes.demands {
        let question = Question::new(trace.paths.facts(demand.path), !demand.claim);
        let method = match demand.is_proved {
            true => Some(if demand.claim == Cond::TRUE { Method::Ranges } else { Method::Algebra }),
            false => (!task.is_late()).then(|| question.refute(walked.terms)).flatten(),
        };
        match method {
            Some(method) => draft.credit(HostCheck::from(demand.check), method),
            None => {
                crate::attempt::print_question(walked.terms, host, &[demand.check], &question);
                open.push((demand, question));
            }
        }
    }
    let host_seconds = start.elapsed();
    let leads = launches::prove(&mut walked, options, &mut draft)?;

    let resumed = Instant::now();
    let deadline = resumed + options.timeout;
    let mut pursuit = Pursuit {
        program,
        options,
        deadline,
        terms: walked.terms,
        inputs: &trace.inputs,
        notes: &notes,
        search: None,
    };
    for (demand, question) in &open {
        if !pursuit.has_broken(demand.check) {
            pursuit.follow(question, &Model::default());
        }
    }
    for lead in &leads {
        match lead {
            Lead::Values(launched, finding, _) if pursuit.has_shown(launched.kernel, finding) => {}
            Lead::Values(launched, _, values) => {
                let answers =
                    pursuit.answers_at(launched, trace.paths.facts(launched.path), values);
                pursuit.try_answers(&answers);
            }
            Lead::Question(question) => pursuit.follow(question, &Model::default()),
        }
    }
    for (demand, question) in open {
        solver.is_hurried = pursuit.search.as_ref().is_some_and(|search| !search.found.is_empty());
        let is_worthwhile =
            !pursuit.has_broken(demand.check) && !draft.is_open(demand.check.into());
        match is_worthwhile.then(|| solver.decide(pursuit.terms, &question, deadline)) {
            Some(Answer::Impossible) => {
                draft.credit(demand.check.into(), Method::Smt);
                continue;
            }
            Some(Answer::Possible(model)) => pursuit.follow(&question, &model),
            Some(Answer::Unknown(_)) | None => {}
        }
        draft.doubt(demand);
    }
    if let Some(launched) =
        notes.launches.last().filter(|_| draft.has_open(&[]) && host.params.is_empty())
    {
        let usual =
            pursuit.answers_at(launched, trace.paths.facts(launched.path), &Model::default());
        let search = pursuit.search();
        search.try_answers(&usual);
        search.explore(&usual, |search| draft.has_open(&search.found));
    }
    if let Some(search) = &mut pursuit.search {
        search.finish_long_runs(|search| draft.has_open(&search.found));
    }
    draft.is_cut_short |=
        solver.has_failed || host_seconds.max(resumed.elapsed()) >= options.timeout;
    let found = pursuit.search.map(|search| search.found).unwrap_or_default();
    Ok(draft.finish(found, (host_seconds + resumed.elapsed()).as_secs_f64()))
}

/// Nothing is proved of a program that cannot be followed, but runs may still show its faults.
fn abandon(program: &Prepared, options: &Options, why: &str) -> ProgramReport {
    let search = program.host.params.is_empty().then(|| {
        let mut search = Search::new(program, options, Instant::now() + options.timeout);
        search.explore_blindly();
        search.found
    });
    Draft::new(program, options.enabled).abandon(why, search.unwrap_or_default())
}

/// Runs a program on an input. Gives the faults of its first launch or call that has any, or else
/// why it could not be run to its end.
pub fn replay_program(
    program: &Program,
    input: &ProgramInput,
    options: &Options,
) -> (Vec<Finding>, Option<String>) {
    let program = &Prepared::new(program);
    let kernels: Vec<Kernel> =
        program.kernels.iter().map(|kernel| run::runnable(kernel, options.enabled)).collect();
    let deadline = Instant::now() + options.timeout;
    let trial = run::Trial {
        input: input.clone(),
        answer: &|_| 0,
        stops_at_placeholder: false,
        max_steps: u64::MAX / 2,
        deadline,
    };
    let outcome = run::run(program, &kernels, options, &trial);
    let mut findings: Vec<Finding> = Vec::new();
    for observed in outcome.faults {
        let is_same = |known: &Finding| {
            (known.kind, &known.position) == (observed.finding.kind, &observed.finding.position)
        };
        findings.extend((!findings.iter().any(is_same)).then_some(observed.finding.clone()));
    }
    (findings, outcome.unfinished)
}

/// Turns open questions into runs.
struct Pursuit<'a> {
    program: &'a Prepared,
    options: &'a Options,
    deadline: Instant,
    terms: &'a mut Terms,
    inputs: &'a Inputs,
    notes: &'a Notes,
    search: Option<Search<'a>>,
}

impl<'a> Pursuit<'a> {
    fn search(&mut self) -> &mut Search<'a> {
        self.search.get_or_insert_with(|| Search::new(self.program, self.options, self.deadline))
    }

    fn has_broken(&self, check: Check) -> bool {
        let mut found = self.search.iter().flat_map(|search| &search.found);
        found.any(|found| {
            (found.observed.site, found.observed.finding.kind) == (check.inst, check.kind)
        })
    }

    fn has_shown(&self, kernel: usize, finding: &Finding) -> bool {
        let mut found = self.search.iter().flat_map(|search| &search.found);
        found.any(|Found { observed, .. }| {
            observed.kernel == Some(kernel) && report::shows(&observed.finding, finding)
        })
    }

    /// The smallest inputs that may make a question's fault happen. Those in `direct` matter most.
    fn answers(&mut self, question: &Question, direct: &[Atom], hints: &Model) -> Answers {
        let origins = &self.notes.origins;
        let mut variables = self.terms.reachable(&question.facts);
        variables.retain(|atom| origins.contains_key(atom) && !direct.contains(atom));
        let is_free = |atom: &&Atom| self.terms.is_var(**atom) && !self.terms.is_base(**atom);
        variables.extend(direct.iter().filter(is_free));
        variables.sort_by_key(|atom| (!origins.contains_key(atom), !direct.contains(atom)));
        let mut chooser = Chooser::new(&self.program.host, self.inputs, self.terms, hints, false);
        let guesses = || {
            variables.iter().map(|&atom| (atom, hints.get(&atom).copied().unwrap_or(2))).collect()
        };
        let mut answers = Answers::new();
        for (variable, value) in
            chooser.smallest_values(question, &variables).unwrap_or_else(guesses)
        {
            for &site in origins.get(&variable).into_iter().flatten() {
                answers.entry(site).or_insert(value);
            }
        }
        answers
    }

    /// Inputs that may lead to a launch, with these values if they can.
    fn answers_at(&mut self, launched: &Launched, facts: Vec<Cond>, values: &Model) -> Answers {
        let probes = launched.probes(&self.program.kernels[launched.kernel], self.terms);
        let direct = self.terms.reachable(&probes);
        self.answers(&Question::new(facts, Cond::TRUE), &direct, values)
    }

    fn follow(&mut self, question: &Question, hints: &Model) {
        let direct = self.terms.reachable(&[question.fault]);
        let answers = self.answers(question, &direct, hints);
        self.try_answers(&answers);
    }

    fn try_answers(&mut self, answers: &Answers) {
        if self.program.host.params.is_empty() {
            self.search().try_answers(answers);
        }
    }
}

/// The kinds that the host's level counts for bronze.
fn bronze() -> warpvet_ir::Kinds {
    Kind::Uninitialized | Kind::MissingSync | Kind::UseAfterFree | Kind::OutOfBounds
}
