//! `warpvet prove`: works through files and their kernels in parallel, and makes one report.

pub mod cache;
pub mod kernel;
mod portability;
mod programs;
mod progress;
mod record;
mod shards;
pub mod units;
mod witnesses;
mod write_contracts;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use warpvet_ir::Kernel;
use warpvet_ir::device::DEVICES;
use warpvet_ir::finding::Position;
use warpvet_report::{InputError, ProofReport, UncheckedTemplate};
use warpvet_toolchain::{Missing, Toolchain};

use self::cache::Cache;
use self::kernel::Proof;
use self::progress::Progress;
use self::units::Units;
use crate::args::ProveArgs;
use crate::error;
use crate::inputs::{self, Input};
use crate::load::{self, Source};
use crate::merge;
use crate::output::{self, Exit};
use crate::program::DeviceCode;
use crate::settings::{ProveSettings, SettingsFile};
use crate::values::FormatName;

pub fn run(mut args: ProveArgs) -> Result<Exit> {
    let (paths, database) = (std::mem::take(&mut args.inputs), args.compile_commands.take());
    let (emit_ir, write_contracts) = (args.emit_ir, args.write_contracts);
    let first = paths.first().or(database.as_ref()).expect("clap requires one of them");
    let settings = SettingsFile::find(&args.shared, first)?.for_prove(args)?;
    let inputs = inputs::collect(&paths, database.as_deref(), &settings.compiler_flags)?;
    let toolchain = Toolchain::locate();
    let folder =
        settings.cache_dir.clone().unwrap_or_else(|| toolchain.cache_dir().join("results"));
    let cache = settings.uses_cache.then(|| Cache::open(folder, &toolchain)).flatten();
    let job = Job { z3: toolchain.z3(), toolchain, settings, cache, units: Units::new() };
    job.settings.shared.in_parallel(|| match emit_ir {
        true => job.emit_ir(inputs),
        false => job.prove(inputs, write_contracts),
    })
}

struct Job {
    settings: ProveSettings,
    toolchain: Toolchain,
    z3: Result<PathBuf, Missing>,
    cache: Option<Cache>,
    units: Units,
}

/// What came of some files, in their order.
struct Harvest<T> {
    kernels: Vec<T>,
    unchecked: Vec<UncheckedTemplate>,
    library_kernels: BTreeSet<String>,
    errors: Vec<InputError>,
    /// The inputs, and the headers of the user's own.
    files: BTreeSet<PathBuf>,
    /// Those of `--instantiate` that some file has the template of.
    instantiated: Vec<String>,
    /// What host code needs to know of each file that has no error, but for its kernels.
    units: Vec<(Arc<Source>, DeviceCode)>,
}

impl Job {
    fn emit_ir(&self, inputs: Vec<Result<Input>>) -> Result<Exit> {
        let nothing_to_check = self.nothing_to_check(&inputs);
        let mut harvest = self.for_each_kernel(inputs, true, |_, kernel| Ok(kernel.to_string()));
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
        if let Some(missing) = self.z3.as_ref().err().filter(|_| !proofs.is_empty()) {
            output::print_warning(&format!("{missing}. Checks that need it stay unproved"));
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
        let own = inputs.into_iter().enumerate().filter(|&(index, _)| self.takes(index));
        let own = own.map(|(_, input)| input).collect();
        self.for_each_kernel(own, true, |source, kernel| self.prove_kernel(source, kernel))
    }

    /// Whether this run does a piece of work, and not another shard.
    fn takes(&self, piece: usize) -> bool {
        self.settings.shard.is_none_or(|shard| shard.takes(piece))
    }

    /// What the user asked for and no input has.
    fn wants<T>(&self, harvest: &Harvest<T>, nothing_to_check: String) -> Vec<String> {
        let unused = self.settings.instantiate.iter().filter(|i| !harvest.instantiated.contains(i));
        let unused = unused.map(|instance| {
            format!("no input names the template of `{instance}`; pass the file that has it")
        });
        unused.chain(harvest.kernels.is_empty().then_some(nothing_to_check)).collect()
    }

    /// Gives `work` each kernel, ready to prove. An error costs only its own file or kernel. Unless
    /// the kernels stand `alone`, all are wanted, and there may be none.
    fn for_each_kernel<T: Send>(
        &self,
        mut inputs: Vec<Result<Input>>,
        alone: bool,
        work: impl Fn(&Arc<Source>, Kernel) -> Result<T> + Sync,
    ) -> Harvest<T> {
        inputs.retain(|input| !input.as_ref().is_ok_and(|input| input.is_host_only));
        let progress = Progress::new(inputs.len());
        (inputs.into_par_iter().with_max_len(1))
            .map(|input| {
                let harvest = input.and_then(|input| self.file(input, alone, &progress, &work));
                harvest.unwrap_or_else(|error| Harvest::of_error(&error))
            })
            .reduce(Harvest::empty, Harvest::join)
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

    fn file<T: Send>(
        &self,
        input: Input,
        alone: bool,
        progress: &Progress,
        work: &(impl Fn(&Arc<Source>, Kernel) -> Result<T> + Sync),
    ) -> Result<Harvest<T>> {
        let (settings, shared) = (&self.settings, &self.settings.shared);
        let source = self.source(input);
        let unit = progress.step(source.path.display().to_string(), || {
            let names = shared.kernel.as_ref().filter(|_| alone).map(|pattern| &pattern.0);
            self.units.load(&source, names, &self.toolchain, self.cache.as_ref())
        })?;

        progress.add_steps(unit.kernels.len());
        let source = Arc::new(source);
        let results = unit.kernels.into_par_iter().with_max_len(1).map(|mut kernel| {
            progress.step(kernel.name.clone(), || {
                let contract = settings.contract_of(&kernel.name);
                load::prepare(&mut kernel, &contract, shared.enabled)?;
                work(&source, kernel)
            })
        });
        let (kernels, errors): (_, Vec<_>) = results.partition_map(|result| match result {
            Ok(done) => rayon::iter::Either::Left(done),
            Err(error) => rayon::iter::Either::Right(error::describe(&error)),
        });
        let unchecked = unit.unchecked.into_iter().map(|template| UncheckedTemplate {
            position: Position { file: template.path, line: template.line, column: 0 },
            name: template.name,
        });
        let instantiated = unit.instantiated;
        let files = unit.dependencies.own.into_iter().chain([source.path.clone()]).collect();
        let code = DeviceCode { kernels: Vec::new(), variables: unit.variables };
        let units = Vec::from_iter((!alone && errors.is_empty()).then_some((source, code)));
        Ok(Harvest {
            kernels,
            unchecked: unchecked.collect(),
            library_kernels: unit.library_kernels.into_iter().collect(),
            errors,
            files,
            instantiated,
            units,
        })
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

impl<T> Harvest<T> {
    fn empty() -> Self {
        Harvest {
            kernels: vec![],
            unchecked: vec![],
            library_kernels: BTreeSet::new(),
            errors: vec![],
            files: BTreeSet::new(),
            instantiated: vec![],
            units: vec![],
        }
    }

    fn of_error(error: &anyhow::Error) -> Self {
        Harvest { errors: vec![error::describe(error)], ..Self::empty() }
    }

    fn join(mut self, later: Self) -> Self {
        self.kernels.extend(later.kernels);
        self.unchecked.extend(later.unchecked);
        self.library_kernels.extend(later.library_kernels);
        self.errors.extend(later.errors);
        self.files.extend(later.files);
        self.instantiated.extend(later.instantiated);
        self.units.extend(later.units);
        self
    }
}
