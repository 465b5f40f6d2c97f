//! Turns decisions into a kernel's report.

use std::collections::BTreeMap;

use warpvet_ir::finding::{Finding, KernelReport, Level, Method, Position, Verdict};
use warpvet_ir::*;

use crate::Task;
use crate::attempt::Attempt;
use crate::decide::Decisions;
use crate::exec::Plan;

pub struct Conclusion<'a> {
    pub decisions: Decisions,
    /// What was proved before any clause was inferred, if some were.
    pub unconditional: Option<&'a BTreeMap<Check, Method>>,
    pub launch: Option<Finding>,
}

pub fn report(
    task: &Task,
    Conclusion { decisions, unconditional, launch }: Conclusion,
) -> KernelReport {
    let kernel = task.kernel;
    let inferred =
        kernel.requires.iter().filter(|requirement| requirement.origin == spec::Origin::Inferred);
    let mut report = KernelReport {
        inferred: inferred
            .map(|requirement| kernel.clauses[requirement.clause].text.clone())
            .collect(),
        assumptions: assumptions(task, &decisions.assumed),
        not_checked: task.enabled & kernel.inexpressible,
        ..KernelReport::blank(kernel)
    };
    let at = |inst: Inst| (&kernel.sources, kernel.insts[inst].loc);
    if task.enabled.contains(Kind::InvalidLaunch) {
        let verdict = launch.as_ref().map_or(Verdict::Proved, |finding| finding.verdict);
        let method = launch.is_none().then_some(Method::Algebra);
        report.count((&kernel.sources, kernel.loc), Kind::InvalidLaunch, verdict, method);
        report.findings.extend(launch);
    }
    let failures = decisions.witnesses.iter().map(|witness| Finding {
        witness: Some(witness.launch.clone()),
        ..witness.explained(task).finding(kernel)
    });
    report.findings.extend(failures);
    // No check stands for a deadlock, but a run can show one.
    if decisions.witnesses.iter().any(|witness| witness.fault.kind == Kind::Deadlock) {
        report.checks.insert((Kind::Deadlock, Verdict::Failed), 1);
    }
    let finding = |inst: Inst, kind, verdict, message| {
        Finding::new(&kernel.sources, kernel.insts[inst].loc, kind, verdict, message)
    };
    for check in kernel.checks() {
        let Check { inst, kind } = check;
        let outright = unconditional.unwrap_or(&decisions.proved).get(&check);
        let has_failed = decisions.witnesses.iter().any(|witness| witness.fault.breaks(check));
        let method = outright.or(decisions.proved.get(&check)).filter(|_| !has_failed);
        let verdict = match method {
            None if has_failed => Verdict::Failed,
            None => Verdict::Unproved,
            Some(_) if outright.is_some() => Verdict::Proved,
            Some(_) => Verdict::Conditional,
        };
        report.count(at(inst), kind, verdict, method.copied());
        report.findings.extend(match verdict {
            Verdict::Conditional => Some(finding(
                inst,
                kind,
                verdict,
                "proved under the inferred preconditions".to_owned(),
            )),
            Verdict::Unproved => Some(Finding {
                help: help(kind),
                ..finding(inst, kind, verdict, decisions.open[&check].clone())
            }),
            _ => None,
        });
    }
    for inst in kernel.placed_insts() {
        for kind in kernel.insts[inst].waived {
            report.count(at(inst), kind, Verdict::Waived, None);
            report.findings.push(finding(
                inst,
                kind,
                Verdict::Waived,
                waiver_reason(kernel, inst, kind),
            ));
        }
    }
    report.join_sites();
    report
        .findings
        .sort_by(|a, b| (&a.position, a.kind, b.verdict).cmp(&(&b.position, b.kind, a.verdict)));
    report
        .findings
        .dedup_by(|a, b| (&a.position, a.kind, a.verdict) == (&b.position, b.kind, b.verdict));
    report.verdict =
        report.checks.keys().map(|&(_, verdict)| verdict).max().unwrap_or(Verdict::Proved);
    if decisions.unknown.is_empty() && task.survey.flow.is_reducible() {
        report.level = level(task, &report, unconditional.unwrap_or(&decisions.proved));
    }
    report
}

fn waiver_reason(kernel: &Kernel, inst: Inst, kind: Kind) -> String {
    let covers = |waiver: &&Waiver| {
        waiver.kind == kind && waiver.covers(&kernel.sources, kernel.insts[inst].loc)
    };
    kernel.waivers.iter().find(covers).map(|waiver| waiver.reason.clone()).unwrap_or_default()
}

fn level(task: &Task, report: &KernelReport, proved: &BTreeMap<Check, Method>) -> Level {
    let bronze = Kind::Uninitialized | Kind::DataRace | Kind::BarrierDivergence | Kind::WarpMask;
    let unsettled = report.checks.keys().filter(|&&(_, verdict)| verdict > Verdict::Waived);
    let mut unsettled: Kinds = unsettled.map(|&(kind, _)| kind).collect();
    // An `ensures` that is not proved costs gold alone.
    let promises: Vec<Check> =
        task.kernel.ensures().map(|(inst, _)| Check { inst, kind: Kind::Postcondition }).collect();
    let mut invariants = task
        .kernel
        .checks()
        .filter(|check| check.kind == Kind::Postcondition && !promises.contains(check));
    if invariants.all(|check| proved.contains_key(&check)) {
        unsettled -= Kind::Postcondition;
    }
    let silver = Kind::defaults() - Kind::Deadlock - Kind::Precondition - Kind::host();
    if task.enabled.is_superset(silver) && unsettled.is_empty() && report.not_checked.is_empty() {
        let is_gold =
            !promises.is_empty() && promises.iter().all(|check| proved.contains_key(check));
        return if is_gold { Level::Gold } else { Level::Silver };
    }
    // An access that leaves its object could race with anything.
    let is_bronze = task.enabled.is_superset(bronze)
        && unsettled.is_disjoint(bronze | Kind::OutOfBounds)
        && hold_without(task, bronze, unsettled - Kind::InvalidLaunch);
    if is_bronze { Level::Bronze } else { Level::Stone }
}

/// Whether the checks of `kinds` are still proved when those of `doubtful` are not assumed, and
/// no inferred clause is.
fn hold_without(task: &Task, kinds: Kinds, doubtful: Kinds) -> bool {
    if doubtful.is_empty() {
        return true;
    }
    let mut kernel = task.kernel.clone();
    kernel.insts.values_mut().for_each(|inst| inst.checks -= doubtful);
    kernel.requires.retain(|requirement| requirement.origin != spec::Origin::Inferred);
    let attempt = Attempt::new(&task.under(&kernel), &mut Plan::default());
    attempt.is_ok_and(|attempt| {
        attempt.ledger.open().iter().all(|check| !(kinds | Kind::OutOfBounds).contains(check.kind))
    })
}

fn help(kind: Kind) -> Option<String> {
    let help = match kind {
        Kind::OutOfBounds => {
            "state the buffer's length and the index's range with `//@ requires`, or an `//@ invariant` on the loop"
        }
        Kind::Misaligned => {
            "state what the offset is a multiple of, as in `//@ requires n % 4 == 0`"
        }
        Kind::IntOverflow | Kind::UnsignedWrap | Kind::DivByZero | Kind::ShiftRange => {
            "bound the operands with `//@ requires`, or an `//@ invariant` on the loop"
        }
        Kind::DataRace | Kind::SameValueRace => {
            "state the launch's shape, how the sizes relate, or that an index buffer is `distinct`"
        }
        Kind::Uninitialized | Kind::WarpMask | Kind::BarrierDivergence => {
            "state the block's size with `//@ requires`"
        }
        _ => return None,
    };
    Some(help.to_owned())
}

fn assumptions(task: &Task, assumed: &[Inst]) -> Vec<String> {
    let kernel = task.kernel;
    let buffers: Vec<(ObjectId, &Object)> = kernel
        .objects
        .iter()
        .filter(|(_, object)| object.space != Space::Shared && object.bytes.is_none())
        .collect();
    let touched = |kind: Kind, wanted: fn(&Op) -> bool| {
        let insts = kernel
            .placed_insts()
            .map(|inst| &kernel.insts[inst])
            .filter(|inst| wanted(&inst.op) && task.enabled.contains(kind));
        let pointers =
            insts.flat_map(|inst| &inst.args).filter(|&&arg| kernel.ty(arg) == Type::Ptr);
        pointers
            .flat_map(|&pointer| task.survey.targets(kernel, pointer))
            .collect::<rustc_hash::FxHashSet<ObjectId>>()
    };
    let aligned = touched(Kind::Misaligned, |op| {
        matches!(op, Op::Load(access) | Op::Store(access) if access.align > 1)
            || matches!(
                op,
                Op::Atomic(..) | Op::Copy { .. } | Op::Fill { .. } | Op::AsyncCopy { .. }
            )
    });
    let read = touched(Kind::Uninitialized, |op| {
        matches!(op, Op::Load(_) | Op::Atomic(..) | Op::Copy { .. } | Op::AsyncCopy { .. })
    });
    let mut sentences = Vec::new();
    let mut say = |applies: &dyn Fn(ObjectId, &Object) -> bool, least: usize, what: [&str; 2]| {
        let names: Vec<String> = buffers
            .iter()
            .filter(|(id, object)| applies(*id, object))
            .map(|(_, object)| format!("`{}`", object.name))
            .collect();
        if names.len() >= least {
            sentences.push(format!("{} {}", names.join(", "), what[usize::from(names.len() > 1)]));
        }
    };
    let is_alone = task.setting == crate::Setting::Alone;
    let writes_some = is_alone && buffers.iter().any(|(id, _)| task.survey.writes.contains(*id));
    say(
        &|_, object| writes_some && object.may_alias.len() + 1 < buffers.len(),
        2,
        ["", "do not overlap, unless `may_alias` says so"],
    );
    say(
        &|id, object| is_alone && aligned.contains(&id) && object.align == Object::BUFFER_ALIGN,
        1,
        ["is 256-byte aligned", "are 256-byte aligned"],
    );
    say(
        &|id, object| is_alone && read.contains(&id) && object.initial == Initial::Input,
        1,
        ["is initialised", "are initialised"],
    );
    say(
        &|_, object| object.holder.is_some(),
        1,
        [
            "stands for pointers in memory, each null or to the start of its own buffer",
            "stand for pointers in memory, each null or to the start of its own buffer",
        ],
    );
    let rules = &kernel.rules;
    if is_alone && kernel.params.values().any(|param| param.name.contains(".get_range()")) {
        sentences.push("the rows of an accessor lie end to end".to_owned());
    }
    sentences.extend(rules.boxes.iter().map(|(map, bytes)| {
        format!("a copy through `{map}` moves {bytes} bytes, and is sound at its global end")
    }));
    let axes = [
        (Quantity::BlockDim, rules.block.map_or(rules.named_block, |_| [true; 3])),
        (Quantity::GridDim, rules.named_grid),
    ];
    let unnamed = axes.iter().flat_map(|&(quantity, named)| {
        (0..3)
            .filter(move |&axis| !named[usize::from(axis)])
            .filter(|&axis| rules.spelling.renumber(axis).is_some())
            .map(move |axis| LaunchVar { quantity, axis })
    });
    let unnamed: Vec<String> =
        unnamed.map(|var| format!("`{}`", var.spelled(rules.spelling))).collect();
    if is_alone && !unnamed.is_empty() {
        sentences.push(format!(
            "{} {} 1",
            unnamed.join(", "),
            if unnamed.len() > 1 { "are" } else { "is" }
        ));
    }
    for &inst in assumed {
        let Position { file, line, .. } =
            Position::of(&kernel.sources, kernel.sources.user_frame(kernel.insts[inst].loc));
        let what = if let Op::Clause(_, clause) = kernel.insts[inst].op {
            format!("`{}`", kernel.clauses[clause].text)
        } else {
            "a condition".to_owned()
        };
        let sentence = format!("{what} is assumed at {}:{line}", file.display());
        sentences.extend((!sentences.contains(&sentence)).then_some(sentence));
    }
    sentences
}
