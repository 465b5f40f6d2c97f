//! Proves one kernel.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use warpvet_ir::device::Device;
use warpvet_ir::finding::{Finding, KernelReport, Level, Position, Verdict};
use warpvet_ir::{Kernel, Kind, Kinds};
use warpvet_prove::{ContractError, Infer, Options};
use warpvet_report::{CheckedKernel, Witness};

use crate::error::{Located, contain_panic};
use crate::load::Source;
use crate::replay::program::ProgramFile;
use crate::settings::ProveSettings;

pub struct Proof {
    pub source: Arc<Source>,
    pub checked: CheckedKernel,
    /// Whether the kernel was compiled from the user's own source, where comments are contracts.
    pub is_editable: bool,
    /// The kernel, which is kept only if it has witnesses to save.
    pub refuted: Option<Kernel>,
    /// The program that it was proved in.
    pub program: Option<Arc<ProgramFile>>,
}

impl Proof {
    pub fn new(source: &Arc<Source>, kernel: Kernel, report: KernelReport) -> Self {
        let witnesses: BTreeMap<_, _> = (report.findings.iter().enumerate())
            .filter_map(|(index, found)| {
                Some((index, Witness::new(&kernel, found.witness.as_ref()?)))
            })
            .collect();
        let file = &kernel.sources.files[kernel.sources.locations[kernel.loc].file];
        let is_editable = !file.library && !source.is_compiled();
        let refuted = (!witnesses.is_empty()).then_some(kernel);
        Proof {
            program: None,
            source: source.clone(),
            checked: CheckedKernel { report, witnesses, is_host: false },
            is_editable,
            refuted,
        }
    }

    /// Equal for two proofs that tell the user the same, as when two files include one kernel.
    pub fn identity(&self) -> impl Eq + std::hash::Hash + use<> {
        let KernelReport { name, position, inferred, checks, findings, .. } = &self.checked.report;
        let findings = findings.iter().map(|found| (found.position.clone(), found.message.clone()));
        (name.clone(), position.clone(), inferred.clone(), checks.clone(), Vec::from_iter(findings))
    }
}

pub fn prove(
    source: &Arc<Source>,
    kernel: Kernel,
    settings: &ProveSettings,
    z3: Option<&Path>,
) -> Result<Proof> {
    let start = Instant::now();
    let options = options(source.device, settings, z3);
    let report = match contain_panic(|| warpvet_prove::prove(&kernel, &options)) {
        Ok(result) => {
            result.map_err(|ContractError { position, message }| Located { position, message })?
        }
        Err(why) => undecided(&kernel, &why, start),
    };
    Ok(Proof::new(source, kernel, report))
}

pub fn options(device: &'static Device, settings: &ProveSettings, z3: Option<&Path>) -> Options {
    Options {
        device,
        timeout: settings.shared.timeout,
        infer: settings
            .infer
            .map_or(Infer::Auto, |infer| if infer { Infer::Always } else { Infer::Never }),
        enabled: settings.shared.enabled,
        z3: z3.map(Path::to_owned),
    }
}

/// The report of a kernel about which nothing is known, not even that it can be launched.
pub fn undecided(kernel: &Kernel, why: &str, start: Instant) -> KernelReport {
    let mut checks = BTreeMap::new();
    for kind in kernel.checks().map(|check| check.kind).chain([Kind::InvalidLaunch]) {
        *checks.entry((kind, Verdict::Unproved)).or_default() += 1;
    }
    let finding = |&(kind, verdict): &(Kind, Verdict)| {
        Finding::new(&kernel.sources, kernel.loc, kind, verdict, why.into())
    };
    KernelReport {
        name: kernel.name.clone(),
        position: Position::of(&kernel.sources, kernel.loc),
        verdict: Verdict::Unproved,
        level: Level::None,
        seconds: start.elapsed().as_secs_f64(),
        inferred: Vec::new(),
        assumptions: Vec::new(),
        not_checked: Kinds::empty(),
        findings: checks.keys().map(finding).collect(),
        checks,
        methods: BTreeMap::new(),
    }
}

#[cfg(test)]
mod tests {
    use warpvet_ir::{Builder, SourceFile};

    use super::*;

    #[test]
    fn a_panic_leaves_a_kernel_unproved_and_says_why() {
        let file = SourceFile { path: "k.cu".into(), library: false };
        let why = contain_panic(|| -> () { panic!("lost {}", 7) }).unwrap_err();
        let report = undecided(&Builder::new("k", file, 1).kernel, &why, Instant::now());
        assert_eq!(report.verdict, Verdict::Unproved);
        assert_eq!(report.findings[0].message, "internal error in warpvet: lost 7");
    }
}
