//! Gives each float check its verdict, once the kernel's other checks have theirs.

use std::collections::BTreeSet;

use warpvet_ir::finding::{KernelReport, Method};
use warpvet_ir::spec::Origin;
use warpvet_ir::{Check, Kernel, Op};

use super::{checks, doubts, study};
use crate::attempt::{Abandoned, Attempt};
use crate::decide::Decisions;
use crate::exec::Plan;
use crate::infer::magnitudes;
use crate::report::{Conclusion, report};
use crate::witness::Search;
use crate::{Infer, OUT_OF_TIME, Task, cases};

/// Adds the float checks to a conclusion, with the clauses that they call for, and reports it.
pub fn conclude(task: &Task, infer: Infer, mut conclusion: Conclusion) -> KernelReport {
    let last = conclusion.decisions.last.take().filter(|_| task.survey.checks_floats);
    let Some((mut plan, mut attempt)) = last else { return report(task, conclusion) };
    let mut open = doubts(task, &mut attempt);
    if !open.is_empty() && attempt.trace.could_unroll && !plan.unroll {
        let mut unrolling = Plan { unroll: true, ..plan.clone() };
        if let Ok(mut unrolled) = Attempt::execute(task, &mut unrolling) {
            let (before, fewer) = (open.len(), doubts(task, &mut unrolled));
            open.retain(|check| fewer.contains(check));
            if fewer.len() < before {
                (plan, attempt) = (unrolling, unrolled);
            }
        }
    }
    let open_outright =
        conclusion.unconditional.map_or_else(|| open.clone(), |_| bare_doubts(task));
    if task.kernel.requires.iter().all(|each| each.origin != Origin::Inferred) {
        confirm_assertions(task, &mut attempt, &mut conclusion.decisions);
    }
    let mut outright = conclusion.unconditional.unwrap_or(&conclusion.decisions.proved).clone();
    let needs_no_clause = checks(task).filter(|check| !open_outright.contains(check));
    outright.extend(needs_no_clause.map(|check| (check, Method::Ranges)));
    open.retain(|check| open_outright.contains(check));

    let wants_clauses = !open.is_empty() && infer != Infer::Never;
    let inferred = wants_clauses.then(|| magnitudes::infer(task, infer, &plan, &mut attempt));
    let (kernel, mut attempt) = match inferred.flatten() {
        Some((kernel, attempt)) => (Some(kernel), attempt),
        None => (None, attempt),
    };
    let task = &kernel.as_ref().map_or_else(|| task.clone(), |kernel| task.under(kernel));
    if kernel.is_some() {
        open = &open & &doubts(task, &mut attempt);
    }
    let mut decisions = conclusion.decisions;
    confirm_assertions(task, &mut attempt, &mut decisions);
    if !open.is_empty() || !decisions.open.is_empty() {
        pursue(task, &plan, &mut attempt, &mut open, &mut decisions);
    }
    for check in checks(task) {
        if open.contains(&check) {
            let reason = attempt.ledger.blocked.get(&check).map(String::as_str);
            let reason = reason.unwrap_or(match (task.is_late(), decisions.witnesses.is_empty()) {
                (true, _) => OUT_OF_TIME,
                (false, true) => "no proof was found, and no input that breaks it",
                (false, false) => {
                    "it may be a consequence of the kernel's other fault; mend that first"
                }
            });
            decisions.open.insert(check, reason.to_owned());
        } else {
            decisions.proved.insert(check, Method::Ranges);
        }
    }
    let is_conditional = conclusion.unconditional.is_some() || kernel.is_some();
    let unconditional = is_conditional.then_some(&outright);
    report(task, Conclusion { decisions, unconditional, ..conclusion })
}

/// The checks that are open without the inferred clauses.
fn bare_doubts(task: &Task) -> BTreeSet<Check> {
    let mut kernel: Kernel = task.kernel.clone();
    kernel.requires.retain(|requirement| requirement.origin != Origin::Inferred);
    doubts_under(&task.under(&kernel), Plan::default())
}

fn doubts_under(task: &Task, mut plan: Plan) -> BTreeSet<Check> {
    match Attempt::execute(task, &mut plan) {
        Ok(mut attempt) => doubts(task, &mut attempt),
        Err(Abandoned::NoLaunch) if !plan.fixed.is_empty() => BTreeSet::new(),
        Err(_) => checks(task).collect(),
    }
}

fn confirm_assertions(task: &Task, attempt: &mut Attempt, decisions: &mut Decisions) {
    let Attempt { terms, trace, .. } = attempt;
    let is_claim = |check: &&Check| {
        matches!(task.kernel.insts[check.inst].op, Op::Assert(_) | Op::Clause(..))
            && trace.unknown.is_empty()
            && trace.obstacles.iter().all(|obstacle| obstacle.check != **check)
    };
    let claims: BTreeSet<Check> = decisions.open.keys().filter(is_claim).copied().collect();
    if !claims.is_empty() && !terms.overflowed {
        for check in study(task, terms, trace, |solver| solver.confirmed(claims)) {
            decisions.open.remove(&check);
            decisions.proved.insert(check, Method::Ranges);
        }
    }
}

/// Seeks witnesses, and if there are none, a proof for each size of block.
fn pursue(
    task: &Task,
    plan: &Plan,
    attempt: &mut Attempt,
    open: &mut BTreeSet<Check>,
    decisions: &mut Decisions,
) {
    let mut search = Search::resuming(task, attempt, std::mem::take(&mut decisions.witnesses));
    let mut wanted = open.clone();
    wanted.extend(decisions.open.keys().filter(|_| search.found.is_empty()));
    if !wanted.is_empty() {
        let clues = study(task, &mut attempt.terms, &attempt.trace, |solver| solver.clues(&wanted));
        if !open.is_empty() || !clues.variables.is_empty() {
            search.hunt(attempt, &clues);
        }
    }
    decisions.witnesses = search.found;
    if open.is_empty() || decisions.witnesses.iter().any(|witness| witness.is_about_floats()) {
        return;
    }
    let mut hopeful = open.clone();
    let Some((choice, values)) = cases::block_sizes(attempt) else { return };
    for value in values {
        if !hopeful.is_empty() {
            let case = Plan { fixed: vec![(choice, value)], ..plan.clone() };
            hopeful = &hopeful - &doubts_under(task, case);
        }
    }
    open.retain(|check| !hopeful.contains(check));
}
