//! Proves one kernel.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use anyhow::Result;
use warpvet_ir::device::Device;
use warpvet_ir::finding::{Finding, KernelReport, Position, Verdict};
use warpvet_ir::{Kernel, Kind, Waiver};
use warpvet_prove::{ContractError, Infer, Options};
use warpvet_report::{CheckedKernel, WaiverUse, Witness};

use super::Job;
use super::cache::Entry;
use crate::error::{Located, contain_panic};
use crate::files;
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
    pub waivers: Vec<WaiverUse>,
    /// The program that it was proved in.
    pub program: Option<Arc<ProgramFile>>,
}

impl Proof {
    pub fn new(source: &Arc<Source>, kernel: Kernel, report: KernelReport) -> Self {
        let file = &kernel.sources.files[kernel.sources.locations[kernel.loc].file];
        let is_editable = !file.library && !source.is_compiled();
        let waivers = waivers(&kernel, &report);
        let checked = checked(&kernel, report);
        let refuted = (!checked.witnesses.is_empty()).then_some(kernel);
        Proof { program: None, source: source.clone(), checked, is_editable, waivers, refuted }
    }
}

/// A report, with its witnesses described.
pub fn checked(kernel: &Kernel, report: KernelReport) -> CheckedKernel {
    let mut checked = CheckedKernel::new(report);
    checked.witnesses = (checked.report.findings.iter().enumerate())
        .filter_map(|(index, found)| Some((index, Witness::new(kernel, found.witness.as_ref()?))))
        .collect();
    checked
}

fn waivers(kernel: &Kernel, report: &KernelReport) -> Vec<WaiverUse> {
    let describe = |waiver: &Waiver| {
        let Waiver { kind, file, ref lines, ref reason } = *waiver;
        let mut insts = kernel.placed_insts().map(|inst| &kernel.insts[inst]);
        let used = insts
            .any(|inst| inst.waived.contains(kind) && waiver.covers(&kernel.sources, inst.loc))
            || report.findings.iter().any(|found| {
                // Host code is waived after its proof.
                (found.kind, found.verdict, &found.message) == (kind, Verdict::Waived, reason)
                    && lines.contains(&found.position.line)
            });
        let line = Some(*lines.start()).filter(|&line| line > 0).unwrap_or(report.position.line);
        let position = Position { file: kernel.sources.files[file].path.clone(), line, column: 0 };
        WaiverUse { position, kind, reason: reason.clone(), used }
    };
    kernel.waivers.iter().map(describe).collect()
}

impl Job {
    pub(super) fn prove_kernel(&self, source: &Arc<Source>, kernel: Kernel) -> Result<Proof> {
        let start = Instant::now();
        let options = options(source.device, &self.settings, self.z3.as_deref().ok());
        let Options { device, timeout, infer, enabled, .. } = options;
        let key = ("kernel", &kernel, device.name, timeout, infer as u8, enabled);
        let entry = self.cache.as_ref().and_then(|cache| cache.entry(&key));
        if let Some(report) = entry.as_ref().and_then(Entry::read) {
            let seconds = start.elapsed().as_secs_f64();
            return Ok(Proof::new(source, kernel, KernelReport { seconds, ..report }));
        }
        let prove = |options: &Options| contain_panic(|| warpvet_prove::prove(&kernel, options));
        let report = match self.dumping(&kernel.name, options, prove)? {
            Ok(result) => result
                .map_err(|ContractError { position, message }| Located { position, message })?,
            Err(why) => undecided(&kernel, &why, start),
        };
        if let Some(entry) = entry.filter(|_| !report.is_cut_short) {
            entry.write(&report);
        }
        Ok(Proof::new(source, kernel, report))
    }

    /// Runs a proof, and writes its solver's queries where `--dump-smt` says.
    pub(super) fn dumping<T>(
        &self,
        name: &str,
        options: Options,
        prove: impl FnOnce(&Options) -> T,
    ) -> Result<T> {
        let Some(folder) = &self.settings.dump_smt else { return Ok(prove(&options)) };
        let (sender, queries) = mpsc::channel();
        let result = prove(&Options { queries: Some(sender), ..options });
        for query in queries.try_iter() {
            let hash = blake3::hash(query.as_bytes()).to_hex();
            let file = format!("{}.{}.smt2", files::plain_name(name), &hash[..12]);
            files::replace(&folder.join(file), query.as_bytes())?;
        }
        Ok(result)
    }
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
        queries: None,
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
        seconds: start.elapsed().as_secs_f64(),
        findings: checks.keys().map(finding).collect(),
        checks,
        is_cut_short: true,
        ..KernelReport::blank(kernel)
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
