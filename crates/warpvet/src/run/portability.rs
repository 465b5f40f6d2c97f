//! `--device portable`: runs the program on each of the portable devices, and makes one report.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;

use anyhow::Result;
use warpvet_ir::device::Device;
use warpvet_journal::Entry;
use warpvet_report::{Observed, ProgramReport};

use super::Execution;
use crate::portable::contrast;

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
    let tried = Vec::from_iter(reports.iter().map(|(device, _)| *device));
    let mut all = ProgramReport::default();
    let mut findings: Vec<(Observed, Vec<&Device>)> = Vec::new();
    let (mut places, mut endings) = (BTreeMap::new(), BTreeMap::<_, Vec<&Device>>::new());
    for (device, report) in reports {
        for observed in report.findings {
            let finding = &observed.finding;
            let key = (finding.kind, finding.position.clone(), observed.kernel.clone());
            let place = *places.entry(key).or_insert(findings.len());
            match findings.get_mut(place) {
                Some((_, devices)) if !devices.contains(&device) => devices.push(device),
                Some(_) => {}
                None => findings.push((observed, vec![device])),
            }
        }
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
        report.ending.into_iter().for_each(|it| endings.entry(it).or_default().push(device));
    }
    for (mut observed, devices) in findings {
        observed.finding.message += &contrast(&devices, &tried);
        all.findings.push(observed);
    }
    let endings = endings.into_iter().map(|(ending, on)| ending + &contrast(&on, &tried));
    ProgramReport { ending: endings.reduce(|text, next| text + ", and " + &next), ..all }
}
