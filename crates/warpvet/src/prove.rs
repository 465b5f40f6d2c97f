//! `warpvet prove`: works through files and their kernels in parallel, and makes one report.

mod harvest;
pub mod kernel;
mod portability;
mod programs;
mod progress;
mod record;
mod shards;
pub mod witnesses;
mod write_contracts;

use std::collections::BTreeSet;

use anyhow::Result;
use warpvet_ir::device::DEVICES;
use warpvet_report::{InputError, ProofReport};
use warpvet_toolchain::Toolchain;

use self::harvest::Harvest;
use self::kernel::Proof;
use crate::args::ProveArgs;
use crate::cache::Cache;
use crate::inputs::{self, Input};
use crate::load::Source;
use crate::output::{self, Exit};
use crate::settings::{ProveSettings, SettingsFile};
use crate::values::FormatName;
use crate::{error, merge};

pub fn run(mut args: ProveArgs) -> Result<Exit> {
    let (paths, database) = (std::mem::take(&mut args.inputs), args.compile_commands.take());
    let (emit_ir, write_contracts) = (args.emit_ir, args.write_contracts);
    let first = paths.first().or(database.as_ref()).expect("clap requires one of them");
    let settings = SettingsFile::find(&args.shared, first)?.for_prove(args)?;
    let toolchain = Toolchain::locate();
    // A run on a part of a project has no use for the tables of the rest.
    let is_whole = settings.shard.is_none()
        && settings.shared.kernel.is_none()
        && paths.iter().all(|path| path.is_dir());
    let shared = settings.shared.clone();
    shared.in_parallel(|| {
        let inputs = inputs::collect(&paths, database.as_deref(), &settings.compiler_flags)?;
        let cache = match settings.uses_cache {
            true => Cache::open(settings.cache_dir.clone(), &toolchain),
            false => Cache::none(),
        };
        let job = Job { z3: toolchain.z3(), toolchain, settings, cache, is_whole };
        if emit_ir { job.emit_ir(inputs) } else { job.prove(inputs, write_contracts) }
    })
}

struct Job {
    settings: ProveSettings,
    toolchain: Toolchain,
    z3: kernel::Solver,
    cache: Cache,
    /// Whether it checks all that some folders, or a database, hold.
    is_whole: bool,
}

impl Job {
    fn emit_ir(&self, inputs: Vec<Result<Input>>) -> Result<Exit> {
        let nothing_to_check = self.nothing_to_check(&inputs);
        let mut harvest =
            self.for_each_kernel(inputs, self.settings.shared.names(), |_, kernel| {
                Ok(kernel.to_string())
            });
        if harvest.errors.is_empty() {
            let wants = self.wants(&harvest, nothing_to_check);
            harvest.errors.extend(wants.into_iter().map(InputError::unplaced));
        }
        self.settings.shared.destination.write(&harvest.kernels.join("\n"))?;
        harvest.errors.iter().for_each(output::print_error);
        Ok(if harvest.errors.is_empty() { Exit::Success } else { Exit::Error })
    }

    fn prove(&self, inputs: Vec<Result<Input>>, write_contracts: bool) -> Result<Exit> {
        let settings = &self.settings;
        let destination = &settings.shared.destination;
        let baseline = settings.baseline.as_deref().map(merge::read).transpose()?;
        let mut shard = settings.shard.map(|name| name.describe(&inputs, settings)).transpose()?;
        let nothing_to_check = self.nothing_to_check(&inputs);
        // Asking the tools takes time, and text does not show the answer.
        let is_recorded = destination.format != FormatName::Text;
        let (harvest, tools) = std::thread::scope(|scope| {
            let tools = is_recorded.then(|| scope.spawn(|| record::tools(&self.toolchain)));
            let harvest =
                if settings.shared.is_portable { Self::harvest_portably } else { Self::harvest };
            (harvest(self, inputs), tools.and_then(|tools| tools.join().ok()))
        });
        let wants = self.wants(&harvest, nothing_to_check);
        let Harvest {
            kernels: mut proofs, unchecked, library_kernels, mut errors, mut files, ..
        } = harvest;
        match &mut shard {
            Some(shard) => shard.wants = wants,
            None if errors.is_empty() => errors.extend(wants.into_iter().map(InputError::unplaced)),
            None => {}
        }
        if !proofs.is_empty() {
            kernel::warn_if_missing(&self.z3);
        }
        if self.is_whole && errors.is_empty() {
            let checked = proofs.iter().map(|proof| &*proof.checked.report.name);
            let kernels = checked.chain(unchecked.iter().map(|template| &*template.name));
            for name in settings.idle_tables(kernels) {
                output::print_warning(&format!(
                    "the settings have a table for `{name}`, but no kernel that was checked has that name"
                ));
            }
        }
        if write_contracts {
            errors.extend(write_contracts::write(&proofs).iter().map(error::describe));
        }
        let mut seen = BTreeSet::new();
        proofs.retain(|proof| seen.insert(proof.checked.identity()));
        witnesses::save(&mut proofs, settings);

        let enabled = settings.shared.enabled;
        let waivers = proofs.iter().flat_map(|proof| &proof.waivers);
        files.extend(settings.file.clone());
        let mut report = ProofReport {
            enabled,
            waivers: waivers.filter(|waiver| enabled.contains(waiver.kind)).cloned().collect(),
            kernels: proofs.into_iter().map(|proof| proof.checked).collect(),
            unchecked,
            library_kernels,
            errors,
            record: tools.map(|tools| record::make(tools, files)).unwrap_or_default(),
            shard,
            baseline: baseline.map(Into::into),
        };
        report.finish(&std::env::current_dir()?);
        merge::deliver(&report, destination)
    }

    fn harvest(&self, inputs: Vec<Result<Input>>) -> Harvest<Proof> {
        if let Some(entries) = self.entries(&inputs) {
            return self.prove_programs(inputs, entries);
        }
        let own = self.share(inputs, 0..);
        self.for_each_kernel(own, self.settings.shared.names(), |source, kernel| {
            self.prove_kernel(source, kernel)
        })
    }

    /// Those of `inputs` whose `pieces` of work are this run's, and not another shard's.
    fn share<T>(&self, inputs: Vec<T>, pieces: impl IntoIterator<Item = usize>) -> Vec<T> {
        let is_own = |piece| self.settings.shard.is_none_or(|shard| shard.takes(piece));
        let numbered = inputs.into_iter().zip(pieces);
        numbered.filter(|&(_, piece)| is_own(piece)).map(|(input, _)| input).collect()
    }

    /// What the user asked for and no input has.
    fn wants<T>(&self, harvest: &Harvest<T>, nothing_to_check: String) -> Vec<String> {
        let unused = self.settings.instantiate.iter().filter(|i| !harvest.instantiated.contains(i));
        let unused = unused.map(|instance| {
            format!("no input names the template of `{instance}`; pass the file that has it")
        });
        unused.chain(harvest.kernels.is_empty().then_some(nothing_to_check)).collect()
    }

    fn source(&self, input: Input) -> Source {
        let named = input.device.or(self.settings.shared.device);
        Source {
            device: named.or(input.flags.device()).unwrap_or(&DEVICES[0]),
            path: input.path,
            flags: input.flags,
            instantiate: self.settings.instantiate.clone(),
            requires: self.settings.requires.clone(),
        }
    }

    fn nothing_to_check(&self, inputs: &[Result<Input>]) -> String {
        let place = match inputs {
            [Ok(input)] => input.path.display().to_string(),
            _ => format!("{} files", inputs.len()),
        };
        let kernel = match &self.settings.shared.kernel {
            Some(pattern) => format!("kernel that matches `{}`", pattern.0),
            None => "kernel".into(),
        };
        format!("nothing to check: there is no {kernel} in {place}")
    }
}
