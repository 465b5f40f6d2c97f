//! Barriers and warp operations: whoever must take part goes the same way at every step.

use warpvet_ir::{Check, Kind, Op, WarpOp};

use super::{agree, twin};
use crate::Task;
use crate::exec::names_lane;
use crate::ledger::{Ledger, Question};
use crate::path::{Path, Paths, Step};
use crate::term::{Atom, Cond, Subst, Terms};
use crate::trace::{Mask, Meeting, Trace};

/// Whether the races may rely on the order that meetings give.
#[derive(Clone, Copy)]
pub struct Trust {
    pub barriers: bool,
    pub warp_syncs: bool,
}

pub fn decide(task: &Task, terms: &mut Terms, trace: &Trace, ledger: &mut Ledger) -> Trust {
    let mut trust = Trust { barriers: true, warp_syncs: true };
    for meeting in &trace.meetings {
        let data = &task.kernel.insts[meeting.inst];
        let kind = if meeting.mask.is_some() { Kind::WarpMask } else { Kind::BarrierDivergence };
        let is_counted = trace.counted_barriers.contains(&meeting.inst);
        let staying: fn(&Step) -> Cond =
            if is_counted { |step| step.control } else { |step| step.staying };
        for (kind, part) in [(kind, staying), (Kind::ExitBeforeBarrier, |step| step.control)] {
            if data.checks.contains(kind) {
                for question in questions(terms, trace, meeting, part) {
                    ledger.ask(task, terms, &[Check { inst: meeting.inst, kind }], question);
                }
            }
        }
        let mut all_follow = |part| {
            questions(terms, trace, meeting, part)
                .iter()
                .all(|question| question.refute(terms).is_some())
        };
        if data.op == Op::Warp(WarpOp::Sync) {
            // A lane that exits instead is excused, but its accesses are not ordered.
            trust.warp_syncs = trust.warp_syncs && all_follow(|step| step.control);
        } else if meeting.mask.is_none() && !data.checks.contains(kind) {
            trust.barriers = trust.barriers && all_follow(staying);
        }
    }
    trust
}

pub fn nobody_skips_a_barrier(terms: &mut Terms, trace: &Trace) -> bool {
    trace.meetings.iter().filter(|meeting| meeting.mask.is_none()).all(|meeting| {
        let ways = questions(terms, trace, meeting, |step| step.control);
        ways.iter().all(|question| question.refute(terms).is_some())
    })
}

/// The ways in which a thread that should take part in a meeting could fail to.
fn questions(
    terms: &mut Terms,
    trace: &Trace,
    meeting: &Meeting,
    part: fn(&Step) -> Cond,
) -> Vec<Question> {
    let (paths, inputs, mask) = (&trace.paths, &trace.inputs, meeting.mask.as_deref());
    let start = match mask {
        Some(Mask::Ballot { path, .. } | Mask::Active { path, .. })
            if paths.starts_with(meeting.path, *path) =>
        {
            *path
        }
        _ => Paths::ROOT,
    };
    // Lanes that the hardware found together may be in different iterations of the loops so far.
    let counters = paths.since(
        meeting.path,
        if mask.is_some_and(comes_from_hardware) { start } else { Paths::ROOT },
    );
    let counters =
        counters.iter().filter_map(|step| step.repeats).map(|index| trace.loops[index].counter);
    let shared: Vec<Atom> = inputs.block_vars.iter().copied().chain(counters).collect();
    let mut other = twin(terms, &shared);
    let differs =
        |terms: &Terms, cond| terms.cond_locals(cond).iter().any(|var| !shared.contains(var));
    let mut questions = Vec::new();
    let mut expected = None;
    for path in paths.back_to(meeting.path, start).collect::<Vec<_>>() {
        let step = paths.step(path);
        let (own, theirs, taken) = match step.repeats.map(|index| trace.loops[index].back) {
            None => (meeting.path, paths.parent(path), part(step)),
            Some(None) => continue,
            Some(Some(back)) => (back, path, paths.guard(terms, back, path, part)),
        };
        if !differs(terms, taken) {
            continue;
        }
        let (same_warp, named) =
            *expected.get_or_insert_with(|| expectation(terms, trace, mask, &mut other));
        // A mask made in this iteration says nothing of who went round in an earlier one.
        let is_later = step.repeats.is_some_and(|index| {
            terms
                .cond_locals(named)
                .iter()
                .any(|&var| var >= trace.loops[index].counter && shared.contains(&var))
        });
        let mut facts = both(terms, paths, own, theirs, &mut other);
        facts.extend(
            [same_warp, if is_later { Cond::TRUE } else { named }]
                .into_iter()
                .flat_map(|fact| terms.conjuncts(fact)),
        );
        questions.push(Question::new(facts, !other.cond(terms, taken)));
    }
    if let Some(mask) = mask {
        questions.push(Question::new(paths.facts(meeting.path), !names_caller(terms, trace, mask)));
    }
    if let Some(Mask::Value(value)) = mask.filter(|mask| mask.value().as_constant().is_none()) {
        let (same_warp, named) = expectation(terms, trace, mask, &mut other);
        let facts =
            [both(terms, paths, meeting.path, meeting.path, &mut other), vec![same_warp, named]]
                .concat();
        questions
            .push(Question::new(facts, !agree(terms, &mut other, std::slice::from_ref(value))));
    }
    questions
}

fn both(terms: &mut Terms, paths: &Paths, own: Path, theirs: Path, other: &mut Subst) -> Vec<Cond> {
    [paths.facts(own), other.conds(terms, &paths.facts(theirs))].concat()
}

/// What makes the other thread one that must take part: its warp, and its bit in the mask.
fn expectation(
    terms: &mut Terms,
    trace: &Trace,
    mask: Option<&Mask>,
    other: &mut Subst,
) -> (Cond, Cond) {
    let Some(mask) = mask else { return (Cond::TRUE, Cond::TRUE) };
    let warp = trace.inputs.warp(terms);
    (agree(terms, other, &[warp]), names_lane(terms, trace, mask, other).1)
}

fn comes_from_hardware(mask: &Mask) -> bool {
    match mask {
        Mask::Value(_) => false,
        Mask::Ballot { among, .. } => comes_from_hardware(among),
        Mask::Active { .. } => true,
    }
}

fn names_caller(terms: &mut Terms, trace: &Trace, mask: &Mask) -> Cond {
    match mask {
        Mask::Ballot { vote, .. } => *vote,
        _ => names_lane(terms, trace, mask, &mut Subst::default()).0,
    }
}
