//! `--device portable`: runs the program on each of the portable devices, and makes one report.

use std::os::unix::process::ExitStatusExt;

use anyhow::Result;
use warpvet_ir::device::Device;
use warpvet_journal::Entry;
use warpvet_report::{Observed, ProgramReport};

use super::Execution;
use crate::portable::Sightings;

/// Gives the report, and the first execution that ended badly, or else the first of all.
pub fn run(
    execute: impl Fn(&'static Device, bool) -> Result<Execution>,
    describe: impl Fn(&Execution) -> Result<ProgramReport>,
) -> Result<(ProgramReport, Execution)> {
    let (mut reports, mut executions) = (Vec::new(), Vec::<Execution>::new());
    for device in Device::portable() {
        let entries = executions.iter().flat_map(|it| &it.journals).flat_map(|it| &it.entries);
        if !device.runs_cuda() && { entries }.any(|entry| matches!(entry, Entry::UsesCuda)) {
            continue;
        }
        let execution = execute(device, executions.is_empty())?;
        let is_interrupted = execution.status.signal().is_some_and(super::child::is_forwarded);
        reports.push((device, describe(&execution)?));
        executions.push(execution);
        if is_interrupted {
            break;
        }
    }
    let telling = executions.iter().position(|execution| !execution.status.success());
    Ok((merge(reports), executions.swap_remove(telling.unwrap_or(0))))
}

fn merge(reports: Vec<(&'static Device, ProgramReport)>) -> ProgramReport {
    let tried = reports.iter().map(|(device, _)| *device);
    let (mut findings, mut endings) = (Sightings::new(tried.clone()), Sightings::new(tried));
    let key = |Observed { finding, kernel, .. }: &Observed| {
        (finding.kind, finding.position.clone(), kernel.clone())
    };
    let (mut all, mut distinct_endings) = (ProgramReport::default(), Vec::new());
    for (device, report) in reports {
        all.findings.extend(report.findings.into_iter().filter(|it| findings.add(key(it), device)));
        for (name, runs) in report.kernels {
            let total = all.kernels.entry(name).or_default();
            total.checked += runs.checked;
            total.skipped += runs.skipped;
            total.gaps.extend(runs.gaps);
            for (reason, count) in runs.unchecked {
                *total.unchecked.entry(reason).or_default() += count;
            }
        }
        all.gaps.extend(report.gaps);
        distinct_endings.extend(report.ending.filter(|it| endings.add(it.clone(), device)));
    }
    for observed in &mut all.findings {
        let contrast = findings.contrast(&key(observed));
        observed.finding.message += &contrast;
    }
    let endings = distinct_endings.iter().map(|it| format!("{it}{}", endings.contrast(it)));
    ProgramReport { ending: endings.reduce(|text, next| text + ", and " + &next), ..all }
}
