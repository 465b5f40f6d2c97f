//! What `run` saw of a whole program.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use warpvet_ir::finding::{Finding, Position, Verdict};

use crate::{Format, ProofReport, RunStatus, html, json, sarif, text};

#[derive(Clone, Debug, Default)]
pub struct ProgramReport {
    pub findings: Vec<Observed>,
    /// By name.
    pub kernels: BTreeMap<String, KernelRuns>,
    /// What was not checked, outside any one kernel. Each follows "not checked: ".
    pub gaps: BTreeSet<String>,
    /// How the program ended, if not with status 0.
    pub ending: Option<String>,
    /// Of its kernels at the sizes that they were launched with, if those were asked for.
    pub proofs: Option<ProofReport>,
}

/// The faults of one kind at one place, with the details of the first.
#[derive(Clone, Debug)]
pub struct Observed {
    pub finding: Finding,
    pub kernel: Option<String>,
    pub count: u64,
    /// The block, and the thread in it.
    pub thread: Option<([u32; 3], [u32; 3])>,
    pub process: u32,
    /// The host's calls, from the innermost.
    pub stack: Vec<HostFrame>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostFrame {
    pub function: String,
    /// With no debugging information: the program or library, and line 0.
    pub position: Position,
}

/// The launches of one kernel.
#[derive(Clone, Debug, Default)]
pub struct KernelRuns {
    pub checked: u64,
    /// Those that the user's flags left out.
    pub skipped: u64,
    /// Those that ran untouched, by reason.
    pub unchecked: BTreeMap<String, u64>,
    /// What the checked ones left out.
    pub gaps: BTreeSet<String>,
}

impl KernelRuns {
    fn is_partial(&self) -> bool {
        !self.unchecked.is_empty() || !self.gaps.is_empty()
    }
}

impl ProgramReport {
    pub fn status(&self) -> RunStatus {
        let is_partial = !self.gaps.is_empty() || self.kernels.values().any(KernelRuns::is_partial);
        RunStatus::of(self.faults().next().is_some(), is_partial).max(self.proved(|_| true))
    }

    /// How the proofs of the kernels with such names affect the status.
    fn proved(&self, is_meant: impl Fn(&str) -> bool) -> RunStatus {
        let reports = self.proofs.iter().flat_map(|proofs| &proofs.kernels).map(|it| &it.report);
        match reports.filter(|report| is_meant(&report.name)).map(|report| report.verdict).max() {
            None | Some(Verdict::Proved | Verdict::Waived) => RunStatus::Clean,
            Some(Verdict::Conditional | Verdict::Unproved) => RunStatus::Partial,
            Some(Verdict::Failed) => RunStatus::Failed,
        }
    }

    /// Paths below `base` are shown relative to it.
    pub fn render(&self, format: Format, base: &Path) -> String {
        match format {
            Format::Text { color } => {
                let proofs = self.proofs.iter().filter(|proofs| !proofs.kernels.is_empty());
                let proofs = proofs.map(|proofs| proofs.render(format, base) + "\n");
                proofs.chain([text::program(self, color, base)]).collect()
            }
            Format::Json => json::program(self, base),
            Format::Sarif => sarif::render(&self.overview(base), base),
            Format::Html => html::render(&self.overview(base), base),
        }
    }

    pub(crate) fn faults(&self) -> impl Iterator<Item = &Observed> {
        self.findings.iter().filter(|observed| observed.finding.verdict == Verdict::Failed)
    }

    pub(crate) fn status_of(&self, kernel: &str) -> RunStatus {
        let has_failed = self.faults().any(|fault| fault.kernel.as_deref() == Some(kernel));
        RunStatus::of(has_failed, self.kernels.get(kernel).is_some_and(KernelRuns::is_partial))
            .max(self.proved(|name| name == kernel))
    }

    /// How many were checked, skipped and unchecked.
    pub(crate) fn launches(&self) -> [u64; 3] {
        let total = |count: fn(&KernelRuns) -> u64| self.kernels.values().map(count).sum();
        [total(|it| it.checked), total(|it| it.skipped), total(|it| it.unchecked.values().sum())]
    }
}
