//! What the reports of all commands have in common. SARIF and HTML are made from it.

use std::path::Path;

use warpvet_ir::finding::{Finding, Position, Related};

use crate::baseline::Fingerprinter;
use crate::{CheckedKernel, InputError, ProgramReport, ProofReport, Record, RunReport, Witness};

#[derive(Default)]
pub(crate) struct Overview<'a> {
    pub status: String,
    /// Only proofs have them.
    pub kernels: &'a [CheckedKernel],
    pub entries: Vec<Entry<'a>>,
    pub errors: &'a [InputError],
    /// What was left unchecked, and waivers that match nothing.
    pub warnings: Vec<(Option<&'a Position>, String)>,
    pub caveats: Vec<String>,
    pub record: Option<&'a Record>,
}

pub(crate) struct Entry<'a> {
    pub kernel: Option<&'a str>,
    /// In [`Overview::kernels`].
    pub kernel_index: usize,
    pub finding: &'a Finding,
    pub witness: Option<&'a Witness>,
    /// The inferred preconditions of its kernel.
    pub inferred: &'a [String],
    /// The host's calls, from the innermost.
    pub stack: Vec<Related>,
    pub count: u64,
    pub fingerprint: String,
    /// Whether the baseline has it, if there is one.
    pub is_known: Option<bool>,
}

impl<'a> Entry<'a> {
    fn new(kernel: Option<&'a str>, finding: &'a Finding, fingerprint: String) -> Self {
        Entry {
            kernel,
            finding,
            fingerprint,
            kernel_index: 0,
            witness: None,
            inferred: &[],
            stack: Vec::new(),
            count: 1,
            is_known: None,
        }
    }
}

impl ProofReport {
    /// Each finding, in the order of the kernels.
    pub(crate) fn entries(&self) -> Vec<Entry<'_>> {
        let mut entries = Vec::new();
        for (kernel_index, checked) in self.kernels.iter().enumerate() {
            let CheckedKernel { report, witnesses, fingerprints, .. } = checked;
            entries.extend(report.findings.iter().enumerate().map(|(index, finding)| Entry {
                kernel_index,
                witness: witnesses.get(&index),
                inferred: &report.inferred,
                ..Entry::new(
                    Some(&report.name),
                    finding,
                    fingerprints.get(index).cloned().unwrap_or_default(),
                )
            }));
        }
        if let Some(baseline) = &self.baseline {
            baseline.mark(&mut entries);
        }
        entries
    }

    pub(crate) fn overview(&self) -> Overview<'_> {
        let unchecked = self.unchecked.iter().map(|template| {
            let message = format!("nothing instantiates the template `{}`", template.name);
            (Some(&template.position), message)
        });
        let stale = self.waivers.iter().filter(|waiver| !waiver.used);
        let stale = stale.map(|waiver| (Some(&waiver.position), waiver.complaint()));
        Overview {
            status: self.status(),
            kernels: &self.kernels,
            entries: self.entries(),
            errors: &self.errors,
            warnings: unchecked.chain(stale).collect(),
            caveats: self.caveats(),
            record: Some(&self.record),
        }
    }
}

impl RunReport {
    pub(crate) fn overview(&self, base: &Path) -> Overview<'_> {
        let mut fingerprinter = Fingerprinter::new(base);
        let entry = |finding| Entry {
            witness: Some(&self.launch),
            ..Entry::new(Some(&self.kernel), finding, fingerprinter.of(&self.kernel, finding, &[]))
        };
        let unfinished = self.unfinished.iter().map(|why| (None, format!("stopped early: {why}")));
        Overview {
            status: self.status().name().into(),
            entries: self.findings.iter().map(entry).collect(),
            warnings: unfinished.collect(),
            ..Overview::default()
        }
    }
}

impl ProgramReport {
    pub(crate) fn overview(&self, base: &Path) -> Overview<'_> {
        let mut fingerprinter = Fingerprinter::new(base);
        let entries = self.findings.iter().map(|observed| {
            let (kernel, finding) = (observed.kernel.as_deref(), &observed.finding);
            let stack = observed.stack.iter().map(|frame| Related {
                position: frame.position.clone(),
                note: frame.function.clone(),
            });
            let fingerprint = fingerprinter.of(kernel.unwrap_or_default(), finding, &[]);
            Entry {
                stack: stack.collect(),
                count: observed.count,
                ..Entry::new(kernel, finding, fingerprint)
            }
        });
        let of_kernels = self.kernels.iter().flat_map(|(name, runs)| {
            let gaps = runs.unchecked.keys().chain(&runs.gaps);
            gaps.map(move |gap| format!("not checked in `{name}`: {gap}"))
        });
        let gaps = self.gaps.iter().map(|gap| format!("not checked: {gap}")).chain(of_kernels);
        let proofs = self.proofs.as_ref().map(ProofReport::overview).unwrap_or_default();
        Overview {
            status: self.status().name().into(),
            kernels: proofs.kernels,
            entries: entries.chain(proofs.entries).collect(),
            warnings: gaps.map(|gap| (None, gap)).collect(),
            caveats: self.ending.iter().cloned().chain(proofs.caveats).collect(),
            ..Overview::default()
        }
    }
}
