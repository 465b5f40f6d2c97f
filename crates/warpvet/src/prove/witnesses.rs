//! Saves witnesses as launch files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use warpvet_ir::finding::Finding;
use warpvet_ir::{Kernel, Kind};
use warpvet_report::{CheckedKernel, Witness};
use warpvet_sim::launch_file::{self, Header};

use super::kernel::Proof;
use crate::files::plain_name;
use crate::load::Source;
use crate::output;
use crate::settings::ProveSettings;

pub(super) fn save(proofs: &mut [Proof], settings: &ProveSettings) {
    let mut folder = Folder::new(&settings.witness_dir);
    for Proof { source, checked, refuted, program, .. } in proofs {
        folder.save(&source.path, checked, |path, finding, witness| {
            if let Some((program, input)) = program.as_ref().zip(witness.input.as_ref()) {
                program.write(path, input)?;
            } else if let Some((kernel, launch)) = refuted.as_ref().zip(finding.witness.as_ref()) {
                launch_file::write(path, &header(source, kernel, settings), kernel, launch)?;
            }
            Ok(())
        });
    }
}

/// Gives each witness of a report a file of its own.
pub struct Folder<'a> {
    path: &'a Path,
    uses: HashMap<String, u32>,
    has_failed: bool,
}

impl<'a> Folder<'a> {
    pub fn new(path: &'a Path) -> Self {
        Folder { path, uses: HashMap::new(), has_failed: false }
    }

    /// Has `write` save each witness of a kernel. The report is worth having without them, so the
    /// first failure is only a warning, and ends the saving.
    pub fn save(
        &mut self,
        source: &Path,
        checked: &mut CheckedKernel,
        write: impl Fn(&Path, &Finding, &Witness) -> Result<()>,
    ) {
        for (&index, witness) in &mut checked.witnesses {
            if self.has_failed {
                return;
            }
            let finding = &checked.report.findings[index];
            let path = self.unused(name(source, &checked.report.name, finding));
            let made = std::fs::create_dir_all(self.path)
                .with_context(|| format!("cannot make {}", self.path.display()));
            match made.and_then(|()| write(&path, finding, witness)) {
                Ok(()) => witness.file = Some(path),
                Err(error) => {
                    output::print_warning(&format!("witnesses were not saved: {error:#}"));
                    self.has_failed = true;
                }
            }
        }
    }

    fn unused(&mut self, name: String) -> PathBuf {
        self.path.join(match *self.uses.entry(name.clone()).and_modify(|n| *n += 1).or_insert(1) {
            1 => format!("{name}.toml"),
            later => format!("{name}.{later}.toml"),
        })
    }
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
