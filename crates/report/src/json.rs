//! Reports as JSON. Keys are only ever added while `version` is 1.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use warpvet_ir::Kind;
use warpvet_ir::finding::{Finding, Position, Related, Site, Verdict};

use crate::{
    CheckedKernel, HostFrame, Observed, ProgramReport, ProofReport, Record, RunReport, WaiverUse,
    Witness, shown,
};

pub(crate) const VERSION: u32 = 1;

pub(crate) fn proof(report: &ProofReport, base: &Path) -> String {
    format!("{:#}\n", proof_document(report, base))
}

fn proof_document(report: &ProofReport, base: &Path) -> Value {
    let findings = report.entries().into_iter().map(|entry| {
        let mut value =
            finding(entry.kernel.unwrap_or_default(), entry.finding, entry.witness, base);
        value["kernel_index"] = entry.kernel_index.into();
        value["fingerprint"] = entry.fingerprint.into();
        value["in_baseline"] = entry.is_known.into();
        value
    });
    let waivers = report.waivers.iter().map(|waiver| {
        let WaiverUse { position, kind, reason, used } = waiver;
        json!({"location": place(position, base), "kind": kind, "reason": reason, "used": used})
    });
    let sources =
        report.record.sources.iter().map(|(path, hash)| (shown(path, base), hash.as_str()));
    let Record { tools, commands, .. } = &report.record;
    let record =
        json!({"tools": tools, "commands": commands, "sources": Value::from_iter(sources)});
    let unchecked = (report.unchecked.iter()).map(
        |template| json!({"name": template.name, "location": place(&template.position, base)}),
    );
    let errors = report.errors.iter().map(|error| {
        let location = error.position.as_ref().map(|position| place(position, base));
        json!({"message": error.message, "location": location})
    });
    let kernels = report.kernels.iter().map(|checked| kernel(checked, base));
    json!({
        "version": VERSION,
        "status": report.status(),
        "kernels": Value::from_iter(kernels),
        "findings": Value::from_iter(findings),
        "unchecked": Value::from_iter(unchecked),
        "errors": Value::from_iter(errors),
        "enabled": Value::from_iter(report.enabled.iter().map(|kind| kind.to_string())),
        "caveats": report.caveats(),
        "library_kernels": report.library_kernels,
        "waivers": Value::from_iter(waivers),
        "record": record,
        "shard": report.shard,
    })
}

pub(crate) fn run(report: &RunReport, base: &Path) -> String {
    let findings = (report.findings.iter())
        .map(|found| finding(&report.kernel, found, Some(&report.launch), base));
    let status = report.status().name();
    let document = json!({
        "version": VERSION,
        "status": status,
        "kernels": [{"name": report.kernel, "status": status, "unfinished": report.unfinished}],
        "trace": notes(&report.trace, base),
        "gpu": report.gpu.as_ref().map(|gpu| gpu.json()),
        "findings": Value::from_iter(findings),
    });
    format!("{document:#}\n")
}

pub(crate) fn program(report: &ProgramReport, base: &Path) -> String {
    let kernels = report.kernels.iter().map(|(name, runs)| {
        let unchecked = (runs.unchecked.iter())
            .map(|(reason, launches)| json!({"reason": reason, "launches": launches}));
        json!({
            "name": name,
            "status": report.status_of(name).name(),
            "checked": runs.checked,
            "skipped": runs.skipped,
            "unchecked": Value::from_iter(unchecked),
            "gaps": runs.gaps,
        })
    });
    let [checked, skipped, unchecked] = report.launches();
    let proofs = report.proofs.as_ref().map(|proofs| proof_document(proofs, base));
    let of_proofs = proofs.iter().filter_map(|proofs| proofs["findings"].as_array()).flatten();
    let findings = report.findings.iter().map(|found| observed(found, base));
    let document = json!({
        "version": VERSION,
        "status": report.status().name(),
        "launches": {"checked": checked, "skipped": skipped, "unchecked": unchecked},
        "kernels": Value::from_iter(kernels),
        "findings": Value::from_iter(findings.chain(of_proofs.cloned())),
        "gaps": report.gaps,
        "ending": report.ending,
        "proofs": proofs,
    });
    format!("{document:#}\n")
}

fn observed(observed: &Observed, base: &Path) -> Value {
    let frame = |HostFrame { function, position }: &HostFrame| {
        let mut place = place(position, base);
        place["function"] = function.clone().into();
        place
    };
    let mut value = finding("", &observed.finding, None, base);
    value["kernel"] = observed.kernel.clone().into();
    value["count"] = observed.count.into();
    value["block"] = observed.thread.map(|(block, _)| block).into();
    value["thread"] = observed.thread.map(|(_, thread)| thread).into();
    value["process"] = observed.process.into();
    value["stack"] = observed.stack.iter().map(frame).collect();
    value
}

fn kernel(CheckedKernel { report, is_host, .. }: &CheckedKernel, base: &Path) -> Value {
    let site = |site: &Site| {
        let Site { position, kind, verdict, method, count } = site;
        let location = place(position, base);
        json!({"location": location, "kind": kind, "verdict": verdict, "method": method, "count": count})
    };
    json!({
        "name": report.name,
        "host": is_host,
        "location": place(&report.position, base),
        "status": report.verdict.to_string(),
        "level": report.level.to_string(),
        "seconds": (report.seconds * 1e4).round() / 1e4,
        "inferred": report.inferred,
        "assumptions": report.assumptions,
        "not_checked": Value::from_iter(report.not_checked.iter().map(|kind| kind.to_string())),
        "checks": checks(&report.checks),
        "methods": Value::from_iter(report.methods.iter().map(|(method, &n)| (method.to_string(), n))),
        "sites": Value::from_iter(report.sites.iter().map(site)),
    })
}

fn checks(counts: &BTreeMap<(Kind, Verdict), u32>) -> Value {
    let mut by_kind = json!({});
    for ((kind, verdict), &count) in counts {
        by_kind[kind.to_string()][verdict.to_string()] = count.into();
    }
    by_kind
}

fn finding(kernel: &str, finding: &Finding, witness: Option<&Witness>, base: &Path) -> Value {
    let witness = witness.map(|witness| {
        json!({
            "arguments": witness.input.as_ref().map(|input| &input.arguments),
            "input": witness.input.as_ref().map(|input| &input.numbers),
            "grid": witness.shape.map(|(grid, _)| grid),
            "block": witness.shape.map(|(_, block)| block),
            "args": Value::from_iter(witness.args.iter().cloned()),
            "lengths": Value::from_iter(witness.lengths.iter().cloned()),
            "contents": witness.contents,
            "file": witness.file.as_ref().map(|file| shown(file, base)),
        })
    });
    json!({
        "kind": finding.kind.to_string(),
        "cwe": crate::manual::cwe(finding.kind),
        "verdict": finding.verdict.to_string(),
        "kernel": kernel,
        "message": finding.message,
        "location": place(&finding.position, base),
        "related": notes(&finding.related, base),
        "help": finding.help,
        "witness": witness,
        "diagram": finding.diagram,
    })
}

fn notes(notes: &[Related], base: &Path) -> Value {
    Value::from_iter(notes.iter().map(|Related { position, note }| {
        let mut place = place(position, base);
        place["note"] = note.clone().into();
        place
    }))
}

fn place(position: &Position, base: &Path) -> Value {
    json!({"file": shown(&position.file, base), "line": position.line, "column": position.column})
}
