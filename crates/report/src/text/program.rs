//! The report of `run`.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Page, counted, note};
use crate::{HostFrame, Observed, ProgramReport, list, shown};

/// The frames of a stack, and the characters of a name, that are shown. JSON has them all.
const SHOWN_FRAMES: usize = 8;
const SHOWN_NAME: usize = 120;

pub(crate) fn program(report: &ProgramReport, color: bool, base: &Path) -> String {
    let mut page = Page::new(color, base);
    for observed in &report.findings {
        let notes = notes(observed, base);
        page.annotated(
            &observed.finding,
            notes.iter().map(|(name, text)| note(name, text)).collect(),
        );
    }
    let mut by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    let mut lines = Vec::new();
    for (name, runs) in &report.kernels {
        let name = abridge(name);
        for (reason, &count) in &runs.unchecked {
            by_reason.entry(reason).or_default().push(format!("  {name} ({})", launches(count)));
        }
        lines.extend(runs.gaps.iter().map(|gap| format!("not checked in `{name}`: {gap}")));
    }
    for (reason, kernels) in by_reason {
        lines.push(format!("not checked, since {reason}:"));
        lines.extend(kernels);
    }
    lines.extend(report.gaps.iter().map(|gap| format!("not checked: {gap}")));
    lines.extend(report.ending.iter().map(|ending| format!("note: the program {ending}")));
    let [checked, skipped, unchecked] = report.launches();
    let faults = report.faults().count();
    let tally = [
        (faults > 0).then(|| counted(faults, "finding")),
        Some(format!("{} checked", launches(checked))),
        (unchecked > 0).then(|| format!("{unchecked} not checked")),
        report.proofs.as_ref().map(|proofs| format!("for all data: {}", proofs.status())),
        (skipped > 0).then(|| format!("{skipped} skipped")),
    ];
    lines.push(format!(
        "result: {} ({})",
        report.status().name(),
        list(tally.into_iter().flatten())
    ));
    page.lines(&lines);
    page.finish()
}

fn notes(observed: &Observed, base: &Path) -> Vec<(&'static str, String)> {
    let kernel = observed.kernel.iter().map(|kernel| format!("in `{}`", abridge(kernel)));
    let times = (observed.count > 1).then(|| format!("{} times", observed.count));
    let context = Some(list(kernel.chain(times))).filter(|context| !context.is_empty());
    let frame = |HostFrame { function, position }: &HostFrame| {
        let (function, file) = (abridge(function), shown(&position.file, base));
        match position.line {
            0 => format!("{function} ({file})"),
            line => format!("{function} ({file}:{line})"),
        }
    };
    let frames = Vec::from_iter(observed.stack.iter().take(SHOWN_FRAMES).map(frame));
    let stack = (!frames.is_empty()).then(|| frames.join("\n"));
    let notes = [("note", context), ("host", stack), ("help", observed.finding.help.clone())];
    notes.into_iter().filter_map(|(name, text)| Some((name, text?))).collect()
}

fn launches(count: u64) -> String {
    format!("{count} launch{}", if count == 1 { "" } else { "es" })
}

fn abridge(name: &str) -> String {
    let cut = name.char_indices().nth(SHOWN_NAME);
    cut.map_or(name.to_owned(), |(cut, _)| format!("{}...", &name[..cut]))
}
