//! Merges what the processes of a run recorded into one report.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use warpvet_guard::Variant;
use warpvet_ir::Kind;
use warpvet_ir::finding::{Finding, Position, Related, Verdict};
use warpvet_journal::{Entry, Frame, Journal, Outcome};
use warpvet_report::{CheckedKernel, KernelRuns, Observed, ProgramReport};

use super::origins::Origins;
use super::proofs;
use super::symbols::{Symbols, is_library, own_position};
use crate::files;
use crate::settings::RunSettings;

/// What makes two faults one finding. A place with no line is told apart by its whole stack.
type Key = (Kind, Option<String>, Position, Vec<Frame>);

struct Collector<'a> {
    settings: &'a RunSettings,
    report: ProgramReport,
    findings: HashMap<Key, usize>,
    variants: HashMap<PathBuf, Variant>,
    symbols: Symbols,
    origins: Origins,
    definitions: HashMap<String, Position>,
}

pub fn report(journals: &[&Journal], settings: &RunSettings) -> Result<ProgramReport> {
    let (report, findings, variants, symbols, origins, definitions) = Default::default();
    let mut collector =
        Collector { settings, report, findings, variants, symbols, origins, definitions };
    for journal in journals {
        journal.entries.iter().try_for_each(|entry| collector.add(journal, entry))?;
    }
    if settings.proves {
        let mut proofs = proofs::prove(journals, settings, &mut collector.symbols)?;
        for CheckedKernel { report, .. } in &mut proofs.kernels {
            let findings = report.findings.iter_mut().flat_map(|found| {
                found.related.iter_mut().map(|it| &mut it.position).chain([&mut found.position])
            });
            let sites = report.sites.iter_mut().map(|site| &mut site.position);
            let all = findings.chain(sites).chain([&mut report.position]);
            all.for_each(|position| collector.origins.restore(position));
        }
        proofs.finish(&std::env::current_dir()?);
        collector.report.proofs = Some(proofs);
    }
    Ok(collector.report)
}

impl Collector<'_> {
    fn runs(&mut self, kernel: &str) -> &mut KernelRuns {
        self.report.kernels.entry(kernel.into()).or_default()
    }

    fn add(&mut self, journal: &Journal, entry: &Entry) -> Result<()> {
        match entry {
            Entry::UsesCuda => {}
            Entry::Launches { kernel, outcome, count } => {
                let runs = self.runs(kernel);
                *match outcome {
                    Outcome::Checked => &mut runs.checked,
                    Outcome::Skipped => &mut runs.skipped,
                    Outcome::Unchecked(reason) => runs.unchecked.entry(reason.clone()).or_default(),
                } += journal.count(count);
            }
            Entry::Gap { kernel: Some(kernel), reason } => {
                _ = self.runs(kernel).gaps.insert(reason.clone())
            }
            Entry::Texts { files, stack, folder } => {
                let stack = self.symbols.stack(stack, None).into_iter();
                let callers = stack.map(|frame| frame.position.file).filter(|it| !is_library(it));
                let callers = Vec::from_iter(callers);
                files.iter().for_each(|file| self.origins.add(file, &callers, folder));
            }
            Entry::Sizes { .. } => {}
            Entry::Definition { kernel, position } => {
                _ = self.definitions.insert(kernel.clone(), position.clone())
            }
            Entry::Gap { kernel: None, reason } => _ = self.report.gaps.insert(reason.clone()),
            Entry::Fault { fault, kernel, stack: frames, count } => {
                let stack = self.symbols.stack(frames, kernel.as_deref());
                let nowhere = || Position { file: "(unknown)".into(), line: 0, column: 0 };
                let position = own_position(&stack).unwrap_or_else(nowhere);
                let definition = kernel.as_ref().and_then(|kernel| self.definitions.get(kernel));
                let definition = definition.filter(|own| own.line != position.line).cloned();
                let mut finding = Finding {
                    kind: fault.kind,
                    verdict: Verdict::Failed,
                    message: fault.message.clone(),
                    help: (position.line == 0).then(|| "build with -g for the host's lines".into()),
                    position,
                    related: self.related(&fault.related),
                    witness: None,
                    diagram: None,
                };
                let note = |position| Related { position, note: "the kernel".into() };
                finding.related.extend(definition.map(note));
                let (kernel, count) = (kernel.clone(), journal.count(count).max(1));
                let process = journal.process.id;
                self.merge(
                    Observed { finding, kernel, count, thread: None, process, stack },
                    frames,
                );
            }
            Entry::Finding { finding, kernel, thread, calls, stack, count } => {
                let mut finding = Finding::clone(finding);
                finding.related.extend(self.related(calls));
                let count = journal.count(count).max(1);
                self.add_of_kernel(journal, (kernel, stack), finding, *thread, count);
            }
            Entry::Guards { kernel, variant, stack: frames, records, counts, dead_pointers } => {
                let (records, counts) = (journal.bytes(records), journal.bytes(counts));
                let variant = self.variant(variant)?;
                let (faults, gaps) =
                    (variant.faults(records, Some(counts)), variant.unchecked(records));
                self.runs(kernel).gaps.extend(gaps);
                for warpvet_guard::Fault { mut finding, count, thread, block, buffer } in faults {
                    let dead = dead_pointers.iter().find(|(index, _)| Some(*index) == buffer);
                    if let Some((_, cause)) = dead {
                        finding.kind = cause.kind;
                        finding.message = format!("the kernel uses a pointer {}", cause.message);
                        finding.related.extend(self.related(&cause.related));
                        finding.help = None;
                    }
                    let thread = Some((block, thread));
                    self.add_of_kernel(journal, (kernel, frames), finding, thread, count);
                }
            }
        }
        Ok(())
    }

    /// A fault in a kernel's own code, which was launched from `frames`.
    fn add_of_kernel(
        &mut self,
        journal: &Journal,
        (kernel, frames): (&str, &[Frame]),
        mut finding: Finding,
        thread: Option<([u32; 3], [u32; 3])>,
        count: u64,
    ) {
        let related = finding.related.iter_mut().map(|related| &mut related.position);
        related.chain([&mut finding.position]).for_each(|position| self.origins.restore(position));
        let stack = self.symbols.stack(frames, Some(kernel));
        let launch = own_position(&stack).filter(|position| position.line > 0);
        let launch = launch.map(|position| Related { position, note: "launched here".into() });
        finding.related.extend(launch);
        if finding.position.file.extension().is_some_and(|it| it == "ptx") {
            finding.help.get_or_insert("build with -lineinfo for the kernel's lines".into());
        }
        let (kernel, process) = (Some(kernel.into()), journal.process.id);
        self.merge(Observed { finding, kernel, count, thread, process, stack }, frames);
    }

    fn variant(&mut self, path: &Path) -> Result<&Variant> {
        Ok(match self.variants.entry(path.into()) {
            Slot::Occupied(known) => known.into_mut(),
            Slot::Vacant(new) => new.insert(
                serde_json::from_slice(&files::read(path)?)
                    .context("the program and its library are from different builds of warpvet")?,
            ),
        })
    }

    /// Those of a fault's earlier calls that have a line.
    fn related(&mut self, calls: &[(Vec<Frame>, String)]) -> Vec<Related> {
        let related = calls.iter().filter_map(|(frames, note)| {
            let position = own_position(&self.symbols.stack(frames, None))?;
            (position.line > 0).then(|| Related { position, note: note.clone() })
        });
        related.collect()
    }

    fn merge(&mut self, mut observed: Observed, frames: &[Frame]) {
        let Observed { finding, kernel, .. } = &mut observed;
        let frames = if finding.position.line == 0 { frames.to_vec() } else { Vec::new() };
        let findings = &mut self.report.findings;
        match self.findings.entry((finding.kind, kernel.clone(), finding.position.clone(), frames))
        {
            Slot::Occupied(known) => findings[*known.get()].count += observed.count,
            Slot::Vacant(new) => {
                if let Some(reason) =
                    kernel.as_deref().and_then(|it| self.settings.waiver(it, finding))
                {
                    (finding.verdict, finding.message) = (Verdict::Waived, reason.into());
                }
                new.insert(findings.len());
                findings.push(observed);
            }
        }
    }
}
