//! Saves witnesses as launch files.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result};
use warpvet_ir::finding::Finding;
use warpvet_ir::{Kernel, Kind};
use warpvet_sim::launch_file::{self, Header};

use super::kernel::Proof;
use crate::files::plain_name;
use crate::load::Source;
use crate::output;
use crate::settings::ProveSettings;

/// The report is worth having without them, so a failure is only a warning.
pub fn save(proofs: &mut [Proof], settings: &ProveSettings) {
    if let Err(error) = save_all(proofs, settings) {
        output::print_warning(&format!("witnesses were not saved: {error:#}"));
    }
}

fn save_all(proofs: &mut [Proof], settings: &ProveSettings) -> Result<()> {
    let folder = &settings.witness_dir;
    let mut uses = HashMap::<String, u32>::new();
    for Proof { source, checked, refuted, program, .. } in proofs {
        for (&index, witness) in &mut checked.witnesses {
            std::fs::create_dir_all(folder)
                .with_context(|| format!("cannot make {}", folder.display()))?;
            let finding = &checked.report.findings[index];
            let name = name(&source.path, &checked.report.name, finding);
            let path =
                folder.join(match *uses.entry(name.clone()).and_modify(|n| *n += 1).or_insert(1) {
                    1 => format!("{name}.toml"),
                    later => format!("{name}.{later}.toml"),
                });
            if let Some((program, input)) = program.as_ref().zip(witness.input.as_ref()) {
                program.write(&path, input)?;
            } else if let Some((kernel, launch)) = refuted.as_ref().zip(finding.witness.as_ref()) {
                launch_file::write(&path, &header(source, kernel, settings), kernel, launch)?;
            }
            witness.file = Some(path);
        }
    }
    Ok(())
}

fn header(source: &Source, kernel: &Kernel, settings: &ProveSettings) -> Header {
    let is_own = |instance: &&String| template_of(instance) == template_of(&kernel.name);
    let enabled = settings.shared.enabled;
    Header {
        source: source.path.clone(),
        kernel: kernel.name.clone(),
        flags: source.flags.words(),
        instantiate: source.instantiate.iter().filter(is_own).cloned().collect(),
        requires: [&source.requires[..], &settings.contract_of(&kernel.name).requires].concat(),
        checks: (enabled != Kind::defaults()).then_some(enabled),
        device: Some(source.device),
        packed: None,
    }
}

/// As `blur.sharpen.data-race.31`. It stays the same from run to run, so witnesses do not pile up.
fn name(source: &Path, kernel: &str, finding: &Finding) -> String {
    let mut parts = vec![plain_name(&source.file_stem().unwrap_or_default().to_string_lossy())];
    parts.extend([plain_name(template_of(kernel)), finding.kind.to_string()]);
    parts.dedup();
    format!("{}.{}", parts.join("."), finding.position.line)
}

/// `k` for `space::k<int>`.
fn template_of(name: &str) -> &str {
    let path = name.split_once('<').map_or(name, |(path, _)| path);
    path.rsplit_once("::").map_or(path, |(_, last)| last).trim()
}
