//! Tells new findings from those that an earlier report had.

use std::collections::HashMap;
use std::path::Path;

use warpvet_ir::finding::{Finding, Verdict};

use crate::ProofReport;
use crate::overview::Entry;
use crate::source::SourceLines;

/// The verdicts of an earlier report's findings, by fingerprint.
#[derive(Clone, Debug, Default)]
pub struct Baseline(HashMap<String, Vec<Verdict>>);

impl From<ProofReport> for Baseline {
    fn from(report: ProofReport) -> Self {
        let mut baseline = Baseline::default();
        for entry in report.entries() {
            baseline.0.entry(entry.fingerprint).or_default().push(entry.finding.verdict);
        }
        baseline.0.values_mut().for_each(|verdicts| verdicts.sort());
        baseline
    }
}

impl Baseline {
    /// Each earlier finding answers for one that is no worse, so a copied fault is new.
    pub(crate) fn mark(&self, entries: &mut [Entry]) {
        let mut unused = self.0.clone();
        let mut worst_first: Vec<_> = entries.iter_mut().collect();
        worst_first.sort_by_key(|entry| std::cmp::Reverse(entry.finding.verdict));
        for entry in worst_first {
            let earlier = unused.get_mut(&entry.fingerprint);
            let answer =
                earlier.and_then(|all| all.pop_if(|worst| *worst >= entry.finding.verdict));
            entry.is_known = Some(answer.is_some());
        }
    }
}

pub(crate) struct Fingerprinter<'a> {
    lines: SourceLines<'a>,
}

impl<'a> Fingerprinter<'a> {
    pub fn new(base: &'a Path) -> Self {
        Fingerprinter { lines: SourceLines::new(base) }
    }

    /// Names a finding by what stays when lines move, are indented or get a comment, and when the
    /// project moves. Stored baselines depend on it, so it must not change.
    pub fn of(&mut self, kernel: &str, finding: &Finding, inferred: &[String]) -> String {
        let Finding { kind, verdict, position, .. } = finding;
        let line = self.lines.at(position).unwrap_or_default();
        let code = line.windows(2).position(|pair| pair == b"//").map_or(line, |end| &line[..end]);
        let code = code.iter().filter(|byte| byte.is_ascii_graphic()).copied();
        let file = position.file.file_name().unwrap_or_default().to_string_lossy();
        // An edit that needs a longer buffer leaves a check conditional, and is news all the same.
        let conditions = if *verdict == Verdict::Conditional { inferred } else { &[] };
        let mut hasher = blake3::Hasher::new();
        hasher.update(format!("{kind}\n{kernel}\n{file}\n{}\n", conditions.join(";")).as_bytes());
        hasher.update(&Vec::from_iter(code)).finalize().to_hex()[..16].to_owned()
    }
}
