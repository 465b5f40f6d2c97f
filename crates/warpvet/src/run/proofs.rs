//! `--prove`: proves each kernel at the sizes that it was launched with, for all data.

mod limits;
mod pin;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;
use warpvet_ir::device::DEVICES;
use warpvet_ir::finding::{KernelReport, Related, Verdict};
use warpvet_ir::{Kernel, Kind, Kinds};
use warpvet_journal::{Entry, Frame, Journal, Sizes};
use warpvet_prove::Options;
use warpvet_report::{CheckedKernel, ProofReport};
use warpvet_sim::launch_file::{self, Header};
use warpvet_toolchain::Toolchain;

use super::symbols::{Symbols, own_position};
use crate::cache::Cache;
use crate::prove::{kernel, witnesses};
use crate::settings::RunSettings;
use crate::{files, load, replay};

struct Seen<'a> {
    kernel: Kernel,
    sizes: &'a Sizes,
    stack: &'a [Frame],
}

pub fn prove(
    journals: &[&Journal],
    settings: &RunSettings,
    symbols: &mut Symbols,
) -> Result<ProofReport> {
    let is_librarys = |Seen { kernel, .. }: &Seen| {
        kernel.sources.files[kernel.sources.locations[kernel.loc].file].library
    };
    let (left_out, launches): (Vec<_>, Vec<_>) =
        distinct(journals)?.into_iter().partition(is_librarys);
    let toolchain = Toolchain::locate();
    let (z3, shared) = (toolchain.z3(), &settings.shared);
    kernel::warn_if_missing(&z3);
    let options =
        kernel::options(shared.device.unwrap_or(&DEVICES[0]), shared, settings.infer, &z3);
    let proofs: Vec<(Kernel, CheckedKernel)> = shared.in_parallel(|| {
        let cache = Cache::open(None, &toolchain);
        let all = launches.par_iter().with_max_len(1);
        all.map(|seen| prove_one(seen, settings, &options, &cache)).collect()
    })?;
    let mut folder = witnesses::Folder::new(&settings.witness_dir);
    let mut kernels = Vec::new();
    for (kernel, mut checked) in proofs {
        save_witnesses(&mut folder, &kernel, &mut checked, &options);
        kernels.push(checked);
    }
    for (CheckedKernel { report, .. }, seen) in kernels.iter_mut().zip(&launches) {
        let launch = own_position(&symbols.stack(seen.stack, Some(&report.name)));
        let launch = launch.filter(|position| position.line > 0);
        let launch = launch.map(|position| Related { position, note: "launched here".into() });
        report.findings.iter_mut().for_each(|finding| finding.related.extend(launch.clone()));
    }
    let library_kernels = left_out.into_iter().map(|seen| seen.kernel.name).collect();
    Ok(ProofReport { enabled: options.enabled, kernels, library_kernels, ..ProofReport::default() })
}

/// Processes often make the same launches.
fn distinct<'a>(journals: &[&'a Journal]) -> Result<Vec<Seen<'a>>> {
    let mut latest: BTreeMap<(&Path, usize), (&Sizes, &[Frame])> = BTreeMap::new();
    for entry in journals.iter().flat_map(|journal| &journal.entries) {
        if let Entry::Sizes { kernel, position, sizes, stack } = entry {
            latest.insert((kernel, *position), (sizes, stack));
        }
    }
    let (mut all, mut known) = (Vec::new(), HashSet::new());
    for ((path, _), (sizes, stack)) in latest {
        let saved = files::read(path)?;
        if known.insert((blake3::hash(&saved), sizes)) {
            let kernel = postcard::from_bytes(&saved)
                .context("the program and its library are from different builds of warpvet")?;
            all.push(Seen { kernel, sizes, stack });
        }
    }
    Ok(all)
}

fn prove_one(
    seen: &Seen,
    settings: &RunSettings,
    options: &Options,
    cache: &Cache,
) -> Result<(Kernel, CheckedKernel)> {
    let mut kernel = seen.kernel.clone();
    let pin::Pinned { description, loose } = pin::pin(&mut kernel, seen.sizes);
    let waivers = settings.waivers(&kernel.name);
    load::prepare(&mut kernel, &waivers, options.enabled)?;
    let mut report = kernel::cached(cache, &kernel, options.clone(), |options| {
        // The run has reported a launch that breaks the contract.
        let broken = |_| kernel::undecided(&kernel, "this launch breaks the kernel's contract");
        Ok(kernel::attempt(&kernel, &options).unwrap_or_else(broken))
    })?;
    report.assumptions.insert(0, description);
    doubt_witnesses(&mut report, loose);
    let checked = kernel::checked(&kernel, report);
    Ok((kernel, checked))
}

/// Each holds the kernel itself, since the program may have made it while it ran.
fn save_witnesses(
    folder: &mut witnesses::Folder,
    kernel: &Kernel,
    checked: &mut CheckedKernel,
    options: &Options,
) {
    let source = checked.report.position.file.clone();
    folder.save(&source, checked, |path, finding, _| {
        let header = Header {
            // The folder of a source that was compiled elsewhere may not be here.
            source: if source.is_file() { source.clone() } else { path.with_file_name("unknown") },
            kernel: kernel.name.clone(),
            checks: (options.enabled != Kind::defaults()).then_some(options.enabled),
            device: Some(options.device),
            packed: Some(replay::packing(kernel, None)),
            ..Header::default()
        };
        let launch = finding.witness.as_ref().context("a fault has no launch")?;
        Ok(launch_file::write(path, &header, kernel, launch)?)
    });
}

/// Makes the faults of these kinds `unproved`.
fn doubt_witnesses(report: &mut KernelReport, kinds: Kinds) {
    let doubted = |kind, verdict| match verdict {
        Verdict::Failed if kinds.contains(kind) => Verdict::Unproved,
        other => other,
    };
    for finding in &mut report.findings {
        if doubted(finding.kind, finding.verdict) != finding.verdict {
            (finding.verdict, finding.witness, finding.diagram) = (Verdict::Unproved, None, None);
            finding
                .message
                .insert_str(0, "the proof does not know the buffers well enough to rule out that ");
        }
    }
    report.sites.iter_mut().for_each(|site| site.verdict = doubted(site.kind, site.verdict));
    for ((kind, verdict), count) in std::mem::take(&mut report.checks) {
        *report.checks.entry((kind, doubted(kind, verdict))).or_default() += count;
    }
    report.verdict = report.checks.keys().map(|key| key.1).max().unwrap_or(report.verdict);
}
