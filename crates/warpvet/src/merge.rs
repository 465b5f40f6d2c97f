//! `warpvet merge`, and how a report of proofs reaches the user.

use std::path::Path;

use anyhow::{Context, Result};
use warpvet_ir::finding::Verdict;
use warpvet_report::ProofReport;

use crate::args::MergeArgs;
use crate::files;
use crate::output::{self, Destination, Exit};
use crate::values::FormatName;

pub fn run(args: MergeArgs) -> Result<Exit> {
    let parts = args.reports.iter().map(|path| Ok((path.display().to_string(), read(path)?)));
    let mut report = ProofReport::merge(parts.collect::<Result<_>>()?)?;
    report.baseline = args.baseline.as_deref().map(read).transpose()?.map(Into::into);
    let destination = Destination {
        format: FormatName::of(args.report.format, args.report.output.as_deref()),
        file: args.report.output,
        fail_on: args.report.fail_on.unwrap_or_default(),
    };
    deliver(&report, &destination)
}

pub fn read(path: &Path) -> Result<ProofReport> {
    let report = ProofReport::from_json(&files::read_text(path)?);
    report.with_context(|| format!("{} is not a JSON report of `warpvet prove`", path.display()))
}

pub fn deliver(report: &ProofReport, destination: &Destination) -> Result<Exit> {
    report.errors.iter().for_each(output::print_error);
    destination.report(|format, base| report.render(format, base))?;
    Ok(match report.new_verdict() {
        None => Exit::Error,
        Some(Verdict::Proved | Verdict::Waived) => Exit::Success,
        Some(Verdict::Conditional | Verdict::Unproved) => destination.undecided(),
        Some(Verdict::Failed) => Exit::Failed,
    })
}
