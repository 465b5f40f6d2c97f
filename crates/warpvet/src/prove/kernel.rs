//! Proves one kernel.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use anyhow::Result;
use serde::Serialize;
use warpvet_ir::device::Device;
use warpvet_ir::finding::{Finding, KernelReport, Position, Verdict};
use warpvet_ir::{Kernel, Kind, Waiver};
use warpvet_prove::{Infer, Options};
use warpvet_report::{CheckedKernel, WaiverUse, Witness};
use warpvet_toolchain::Missing;

use super::Job;
use crate::cache::Cache;
use crate::error::{Located, contain_panic};
use crate::load::Source;
use crate::replay::program::ProgramFile;
use crate::settings::Shared;
use crate::{files, output};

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
        let report = cached(&self.cache, &kernel, self.options(source.device), |options| {
            self.dumping(&kernel.name, options, |options| attempt(&kernel, options))?
        })?;
        Ok(Proof::new(source, kernel, report))
    }

    pub(super) fn options(&self, device: &'static Device) -> Options {
        options(device, &self.settings.shared, self.settings.infer, &self.z3)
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

pub type Solver = Result<PathBuf, Missing>;

pub fn warn_if_missing(z3: &Solver) {
    if let Err(missing) = z3 {
        output::print_warning(&format!("{missing}. Checks that need it stay unproved"));
    }
}

/// With no `infer`, that depends on whether a kernel has a contract.
pub fn options(
    device: &'static Device,
    shared: &Shared,
    infer: Option<bool>,
    z3: &Solver,
) -> Options {
    Options {
        device,
        timeout: shared.timeout,
        infer: infer.map_or(Infer::Auto, |infer| if infer { Infer::Always } else { Infer::Never }),
        enabled: shared.enabled,
        z3: z3.as_ref().ok().cloned(),
        queries: None,
    }
}

/// What a cached proof depends on, besides the code.
pub fn key(options: &Options) -> impl Serialize + use<> {
    (options.device.name, options.timeout, options.infer as u8, options.enabled)
}

/// The report that `prove` makes of `kernel`, or made in an earlier run.
pub fn cached(
    cache: &Cache,
    kernel: &Kernel,
    options: Options,
    prove: impl FnOnce(Options) -> Result<KernelReport>,
) -> Result<KernelReport> {
    let (start, key) = (Instant::now(), ("kernel", kernel, key(&options)));
    let report = cache.remember(&key, || prove(options), |report| !report.is_cut_short)?;
    Ok(KernelReport { seconds: start.elapsed().as_secs_f64(), ..report })
}

/// A panic leaves the kernel undecided. The error is in its contract.
pub fn attempt(kernel: &Kernel, options: &Options) -> Result<KernelReport> {
    let result = contain_panic(|| warpvet_prove::prove(kernel, options));
    Ok(result.unwrap_or_else(|why| Ok(undecided(kernel, &why))).map_err(Located::from)?)
}

/// The report of a kernel about which nothing is known, not even that it can be launched.
pub fn undecided(kernel: &Kernel, why: &str) -> KernelReport {
    let mut checks = BTreeMap::new();
    for kind in kernel.checks().map(|check| check.kind).chain([Kind::InvalidLaunch]) {
        *checks.entry((kind, Verdict::Unproved)).or_default() += 1;
    }
    let finding = |&(kind, verdict): &(Kind, Verdict)| {
        Finding::new(&kernel.sources, kernel.loc, kind, verdict, why.into())
    };
    KernelReport {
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
        let report = undecided(&Builder::new("k", file, 1).kernel, &why);
        assert_eq!(report.verdict, Verdict::Unproved);
        assert_eq!(report.findings[0].message, "internal error in warpvet: lost 7");
    }
}
