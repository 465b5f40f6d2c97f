//! Reads a JSON report of `prove` back. Keys that a later version adds are ignored.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Deserialize;
use serde::de::Error;
use serde_json::{Map, Value};
use warpvet_ir::Kind;
use warpvet_ir::diagram::Diagram;
use warpvet_ir::finding::{Finding, KernelReport, Level, Method, Position, Related, Site, Verdict};
use warpvet_ir::host::ProgramInput;

use crate::{
    CheckedKernel, InputError, ProofReport, Record, Shard, UncheckedTemplate, WaiverUse, Witness,
    json,
};

#[derive(Deserialize)]
struct Version {
    version: u32,
}

#[derive(Deserialize)]
struct Report {
    kernels: Vec<Kernel>,
    findings: Vec<StoredFinding>,
    unchecked: Vec<UncheckedTemplate>,
    library_kernels: BTreeSet<String>,
    errors: Vec<InputError>,
    enabled: Vec<Kind>,
    waivers: Vec<WaiverUse>,
    record: Record,
    shard: Option<Shard>,
}

#[derive(Deserialize)]
struct Kernel {
    name: String,
    host: bool,
    location: Position,
    status: Verdict,
    level: Level,
    seconds: f64,
    inferred: Vec<String>,
    assumptions: Vec<String>,
    not_checked: Vec<Kind>,
    checks: BTreeMap<Kind, BTreeMap<Verdict, u32>>,
    methods: BTreeMap<Method, u32>,
    sites: Vec<Site>,
}

#[derive(Deserialize)]
struct StoredFinding {
    kind: Kind,
    verdict: Verdict,
    kernel_index: usize,
    message: String,
    location: Position,
    related: Vec<Note>,
    help: Option<String>,
    witness: Option<StoredWitness>,
    diagram: Option<Diagram>,
    fingerprint: String,
}

#[derive(Deserialize)]
struct Note {
    #[serde(flatten)]
    position: Position,
    note: String,
}

#[derive(Deserialize)]
struct StoredWitness {
    arguments: Option<Vec<String>>,
    input: Option<Vec<i64>>,
    grid: Option<[u32; 3]>,
    block: Option<[u32; 3]>,
    args: Map<String, Value>,
    lengths: Map<String, Value>,
    contents: Vec<String>,
    file: Option<PathBuf>,
}

impl ProofReport {
    pub fn from_json(text: &str) -> serde_json::Result<Self> {
        let Version { version } = serde_json::from_str(text)?;
        if version != json::VERSION {
            return Err(Error::custom(format!("version {version} needs a newer warpvet")));
        }
        let report: Report = serde_json::from_str(text)?;
        let mut kernels: Vec<_> = report.kernels.into_iter().map(CheckedKernel::from).collect();
        for stored in report.findings {
            let kernel = kernels.get_mut(stored.kernel_index);
            stored.add_to(kernel.ok_or_else(|| Error::custom("a finding has no kernel"))?);
        }
        Ok(ProofReport {
            enabled: report.enabled.into_iter().collect(),
            kernels,
            unchecked: report.unchecked,
            library_kernels: report.library_kernels,
            errors: report.errors,
            waivers: report.waivers,
            record: report.record,
            shard: report.shard,
            baseline: None,
        })
    }
}

impl From<Kernel> for CheckedKernel {
    fn from(kernel: Kernel) -> Self {
        let checks = kernel.checks.into_iter().flat_map(|(kind, counts)| {
            counts.into_iter().map(move |(verdict, count)| ((kind, verdict), count))
        });
        let report = KernelReport {
            name: kernel.name,
            position: kernel.location,
            verdict: kernel.status,
            level: kernel.level,
            seconds: kernel.seconds,
            inferred: kernel.inferred,
            assumptions: kernel.assumptions,
            not_checked: kernel.not_checked.into_iter().collect(),
            checks: checks.collect(),
            methods: kernel.methods,
            sites: kernel.sites,
            findings: Vec::new(),
            is_cut_short: false,
        };
        CheckedKernel { is_host: kernel.host, ..CheckedKernel::new(report) }
    }
}

impl StoredFinding {
    fn add_to(self, kernel: &mut CheckedKernel) {
        let index = kernel.report.findings.len();
        kernel.witnesses.extend(self.witness.map(|witness| (index, witness.into())));
        kernel.fingerprints.push(self.fingerprint);
        let related = self.related.into_iter();
        kernel.report.findings.push(Finding {
            kind: self.kind,
            verdict: self.verdict,
            message: self.message,
            position: self.location,
            related: related.map(|Note { position, note }| Related { position, note }).collect(),
            help: self.help,
            witness: None,
            diagram: self.diagram,
        });
    }
}

impl From<StoredWitness> for Witness {
    fn from(stored: StoredWitness) -> Self {
        let input = stored.arguments.zip(stored.input);
        let lengths = stored.lengths.into_iter();
        Witness {
            shape: stored.grid.zip(stored.block),
            input: input.map(|(arguments, numbers)| ProgramInput { arguments, numbers }),
            args: stored.args.into_iter().collect(),
            lengths: lengths.filter_map(|(name, length)| Some((name, length.as_u64()?))).collect(),
            contents: stored.contents,
            file: stored.file,
        }
    }
}
