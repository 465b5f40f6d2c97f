//! `--prove`: proves each kernel at the sizes that it was launched with, for all data.

mod pin;

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use rayon::prelude::*;
use warpvet_ir::device::DEVICES;
use warpvet_ir::finding::{KernelReport, Related, Verdict};
use warpvet_ir::{Kernel, Kinds};
use warpvet_journal::{Entry, Frame, Journal, Sizes};
use warpvet_prove::{Infer, Options};
use warpvet_report::{CheckedKernel, ProofReport};
use warpvet_toolchain::Toolchain;

use super::symbols::{Symbols, own_position};
use crate::error::contain_panic;
use crate::prove::cache::{self, Cache};
use crate::prove::kernel::{checked, undecided};
use crate::settings::RunSettings;
use crate::{files, load, output};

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
    let z3 = toolchain.z3().inspect_err(|missing| {
        output::print_warning(&format!("{missing}. Checks that need it stay unproved"));
    });
    let options = Options {
        device: settings.shared.device.unwrap_or(&DEVICES[0]),
        timeout: settings.shared.timeout,
        infer: settings
            .infer
            .map_or(Infer::Auto, |it| if it { Infer::Always } else { Infer::Never }),
        enabled: settings.shared.enabled,
        z3: z3.ok(),
        queries: None,
    };
    let mut kernels: Vec<CheckedKernel> = settings.shared.in_parallel(|| {
        let cache = Cache::open(toolchain.cache_dir().join("results"), &toolchain);
        let all = launches.par_iter().with_max_len(1);
        all.map(|seen| prove_one(seen, settings, &options, cache.as_ref())).collect()
    })?;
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
    cache: Option<&Cache>,
) -> Result<CheckedKernel> {
    let start = Instant::now();
    let mut kernel = seen.kernel.clone();
    let pin::Pinned { description, loose } = pin::pin(&mut kernel, seen.sizes);
    let waivers = settings.waivers(&kernel.name);
    load::prepare(&mut kernel, &waivers, options.enabled)?;
    let Options { device, timeout, infer, enabled, .. } = *options;
    let key = ("kernel", &kernel, device.name, timeout, infer as u8, enabled);
    let entry = cache.and_then(|cache| cache.entry(&key));
    let mut report = entry.as_ref().and_then(cache::Entry::read).unwrap_or_else(|| {
        // The run has reported a launch that breaks the contract.
        let report = contain_panic(|| warpvet_prove::prove(&kernel, options))
            .and_then(|proof| proof.or(Err("this launch breaks the kernel's contract".into())))
            .unwrap_or_else(|why| undecided(&kernel, &why, start));
        entry.iter().filter(|_| !report.is_cut_short).for_each(|entry| entry.write(&report));
        report
    });
    report.seconds = start.elapsed().as_secs_f64();
    report.assumptions.insert(0, description);
    doubt_witnesses(&mut report, loose);
    Ok(checked(&kernel, report))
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
