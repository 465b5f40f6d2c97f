//! Renders findings as text, JSON, SARIF and HTML, and holds the manual page of each kind of check.
//!
//! A [`ProofReport`] is the result of `prove`, a [`RunReport`] that of one concrete launch, and a
//! [`ProgramReport`] that of `run`.

mod baseline;
mod gpu;
mod html;
mod json;
mod manual;
mod merge;
mod overview;
mod program;
mod record;
mod sarif;
mod source;
mod stored;
mod text;
mod witness;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use warpvet_ir::finding::{Finding, KernelReport, Method, Position, Related, Verdict};
use warpvet_ir::{Kind, Kinds};

pub use baseline::Baseline;
pub use gpu::{BufferComparison, Difference, GpuRun};
pub use manual::manual_page;
pub use merge::{MergeError, Shard};
pub use program::{HostFrame, KernelRuns, Observed, ProgramReport};
pub use record::{Record, WaiverUse};
pub use witness::Witness;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Text { color: bool },
    Json,
    Sarif,
    Html,
}

/// A kernel's result, and the witnesses of its findings.
#[derive(Clone, Debug)]
pub struct CheckedKernel {
    pub report: KernelReport,
    /// By the index of the finding.
    pub witnesses: BTreeMap<usize, Witness>,
    /// Whether it is host code, named after the function that it starts in.
    pub is_host: bool,
    /// One for each finding.
    fingerprints: Vec<String>,
}

impl CheckedKernel {
    pub fn new(report: KernelReport) -> Self {
        let (witnesses, fingerprints) = Default::default();
        CheckedKernel { report, witnesses, is_host: false, fingerprints }
    }

    /// Equal for two results that tell the user the same, as when two files include one kernel.
    pub fn identity(&self) -> impl Ord + use<> {
        let KernelReport { name, position, inferred, checks, findings, .. } = &self.report;
        let findings = findings.iter().map(|found| (found.position.clone(), found.message.clone()));
        (position.clone(), name.clone(), inferred.clone(), checks.clone(), Vec::from_iter(findings))
    }
}

/// A kernel template that nothing instantiates.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct UncheckedTemplate {
    #[serde(rename = "location")]
    pub position: Position,
    pub name: String,
}

/// An input that could not be checked, such as a file that does not compile.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct InputError {
    /// A summary on the first line. Further lines are shown as they are.
    pub message: String,
    /// Line 0 stands for the whole file.
    #[serde(rename = "location")]
    pub position: Option<Position>,
}

#[derive(Clone, Debug, Default)]
pub struct ProofReport {
    /// The kinds that were asked for.
    pub enabled: Kinds,
    pub kernels: Vec<CheckedKernel>,
    pub unchecked: Vec<UncheckedTemplate>,
    /// Kernels that are left out because a library header defines them.
    pub library_kernels: BTreeSet<String>,
    pub errors: Vec<InputError>,
    pub waivers: Vec<WaiverUse>,
    pub record: Record,
    pub shard: Option<Shard>,
    pub baseline: Option<Baseline>,
}

impl ProofReport {
    /// Readies a report for rendering. This reads the sources, whose paths start from `base`.
    pub fn finish(&mut self, base: &Path) {
        let mut fingerprinter = baseline::Fingerprinter::new(base);
        for CheckedKernel { report, fingerprints, .. } in &mut self.kernels {
            let fingerprint = |finding| fingerprinter.of(&report.name, finding, &report.inferred);
            *fingerprints = report.findings.iter().map(fingerprint).collect();
        }
        self.tidy();
    }

    /// Gives each list one order, however the work was divided, and drops what is repeated.
    fn tidy(&mut self) {
        self.kernels.sort_by_cached_key(CheckedKernel::identity);
        self.kernels.dedup_by_key(|kernel| kernel.identity());
        self.unchecked.sort();
        self.unchecked.dedup();
        self.errors.sort();
        self.errors.dedup();
        WaiverUse::join(&mut self.waivers);
    }

    /// The worst verdict, or `None` if some input could not be checked.
    fn verdict(&self) -> Option<Verdict> {
        let worst = self.kernels.iter().map(|kernel| kernel.report.verdict).max();
        self.errors.is_empty().then(|| worst.unwrap_or(Verdict::Proved))
    }

    /// As the report's own verdict, but for the findings that the baseline has.
    pub fn new_verdict(&self) -> Option<Verdict> {
        let whole = self.verdict()?;
        if self.baseline.is_none() {
            return Some(whole);
        }
        let new = self.entries().into_iter().filter(|entry| entry.is_known != Some(true));
        Some(new.map(|entry| entry.finding.verdict).max().unwrap_or(Verdict::Proved))
    }

    /// Paths below `base` are shown relative to it.
    pub fn render(&self, format: Format, base: &Path) -> String {
        match format {
            Format::Text { color } => text::proof(self, color, base),
            Format::Json => json::proof(self, base),
            Format::Sarif => sarif::render(&self.overview(), base),
            Format::Html => html::render(&self.overview(), base),
        }
    }

    fn status(&self) -> String {
        self.verdict().map_or("error".into(), |verdict| verdict.to_string())
    }

    fn checks(&self) -> BTreeMap<(Kind, Verdict), u32> {
        totals(self.kernels.iter().flat_map(|kernel| &kernel.report.checks))
    }

    fn methods(&self) -> BTreeMap<Method, u32> {
        totals(self.kernels.iter().flat_map(|kernel| &kernel.report.methods))
    }

    /// What none of the proofs in this report covers.
    fn caveats(&self) -> Vec<String> {
        let mut caveats = vec!["termination is not proved".to_owned()];
        let off = Kind::defaults() - self.enabled;
        if !off.is_empty() {
            caveats.push(format!("turned off: {}", list(off)));
        }
        if off.contains(Kind::OutOfBounds) {
            caveats.push("without out-of-bounds, distinct objects are taken to be apart".into());
        }
        // Template arguments can run to pages.
        let names: BTreeSet<&str> =
            self.library_kernels.iter().filter_map(|name| name.split('<').next()).collect();
        if !names.is_empty() {
            caveats.push(format!("kernels in library headers are not checked: {}", list(names)));
        }
        caveats
    }
}

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RunStatus {
    Clean,
    Partial,
    Failed,
}

/// What the simulator observed in one launch.
#[derive(Clone, Debug)]
pub struct RunReport {
    pub kernel: String,
    pub launch: Witness,
    /// What the traced threads did, in order.
    pub trace: Vec<Related>,
    pub findings: Vec<Finding>,
    /// Why the launch was not run to its end, if the cause is a limit of the simulator.
    pub unfinished: Option<String>,
    pub gpu: Option<GpuRun>,
}

impl RunReport {
    pub fn status(&self) -> RunStatus {
        let has_failed = self.findings.iter().any(|finding| finding.verdict == Verdict::Failed);
        let gpu_differs = self.gpu.as_ref().is_some_and(|gpu| !gpu.agrees());
        RunStatus::of(has_failed, self.unfinished.is_some() || gpu_differs)
    }

    /// Paths below `base` are shown relative to it.
    pub fn render(&self, format: Format, base: &Path) -> String {
        match format {
            Format::Text { color } => text::run(self, color, base),
            Format::Json => json::run(self, base),
            Format::Sarif => sarif::render(&self.overview(base), base),
            Format::Html => html::render(&self.overview(base), base),
        }
    }
}

impl RunStatus {
    fn of(has_failed: bool, is_partial: bool) -> Self {
        match (has_failed, is_partial) {
            (true, _) => RunStatus::Failed,
            (false, true) => RunStatus::Partial,
            (false, false) => RunStatus::Clean,
        }
    }

    fn name(self) -> &'static str {
        match self {
            RunStatus::Clean => "clean",
            RunStatus::Partial => "partial",
            RunStatus::Failed => "failed",
        }
    }
}

impl InputError {
    pub fn unplaced(message: String) -> Self {
        InputError { message, position: None }
    }

    pub fn render(&self, color: bool, base: &Path) -> String {
        text::error(self, color, base)
    }
}

fn totals<'a, K: Ord + Copy + 'a>(
    counts: impl Iterator<Item = (&'a K, &'a u32)>,
) -> BTreeMap<K, u32> {
    let mut totals = BTreeMap::new();
    for (&key, &count) in counts {
        *totals.entry(key).or_default() += count;
    }
    totals
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// `path` as reports show it.
fn shown(path: &Path, base: &Path) -> String {
    let relative: PathBuf = path.strip_prefix(base).unwrap_or(path).components().collect();
    relative.strip_prefix(".").unwrap_or(&relative).display().to_string()
}
