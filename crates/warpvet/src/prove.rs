//! `warpvet prove`: works through files and their kernels in parallel, and makes one report.

mod kernel;
mod programs;
mod progress;
mod witnesses;
mod write_contracts;

use std::collections::BTreeSet;
use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use warpvet_ir::Kernel;
use warpvet_ir::device::DEVICES;
use warpvet_ir::finding::{Position, Verdict};
use warpvet_report::{InputError, ProofReport, UncheckedTemplate};
use warpvet_toolchain::Toolchain;

use self::kernel::Proof;
use self::progress::Progress;
use crate::args::ProveArgs;
use crate::error;
use crate::inputs::{self, Input};
use crate::load::{self, Source};
use crate::output::{self, Exit};
use crate::program::DeviceCode;
use crate::settings::{ProveSettings, SettingsFile};

pub fn run(mut args: ProveArgs) -> Result<Exit> {
    let (paths, database) = (std::mem::take(&mut args.inputs), args.compile_commands.take());
    let (emit_ir, write_contracts) = (args.emit_ir, args.write_contracts);
    let first = paths.first().or(database.as_ref()).expect("clap requires one of them");
    let settings = SettingsFile::find(&args.shared, first)?.for_prove(args)?;
    let inputs = inputs::collect(&paths, database.as_deref(), &settings.compiler_flags)?;
    let job = Job { toolchain: Toolchain::locate(), settings };
    job.settings.shared.in_parallel(|| match emit_ir {
        true => job.emit_ir(inputs),
        false => job.prove(inputs, write_contracts),
    })
}

struct Job {
    settings: ProveSettings,
    toolchain: Toolchain,
}

/// What came of some files, in their order.
struct Harvest<T> {
    kernels: Vec<T>,
    unchecked: Vec<UncheckedTemplate>,
    library_kernels: BTreeSet<String>,
    errors: Vec<InputError>,
    /// Those of `--instantiate` that some file has the template of.
    instantiated: Vec<String>,
    /// What host code needs to know of each file that has no error, but for its kernels.
    units: Vec<(Arc<Source>, DeviceCode)>,
}

impl Job {
    fn emit_ir(&self, inputs: Vec<Result<Input>>) -> Result<Exit> {
        let harvest = self.for_each_kernel(inputs, true, |_, kernel| Ok(kernel.to_string()));
        self.settings.shared.destination.write(&harvest.kernels.join("\n"))?;
        harvest.errors.iter().for_each(output::print_error);
        Ok(if harvest.errors.is_empty() { Exit::Success } else { Exit::Error })
    }

    fn prove(&self, inputs: Vec<Result<Input>>, write_contracts: bool) -> Result<Exit> {
        let (settings, z3) = (&self.settings, self.toolchain.z3());
        let (program, nothing_to_check) = (z3.as_deref().ok(), self.nothing_to_check(&inputs));
        let Harvest { kernels: mut proofs, unchecked, library_kernels, mut errors, .. } =
            match self.entries(&inputs) {
                Some(entries) => {
                    self.prove_programs(inputs, entries, program).or_else(&nothing_to_check)
                }
                None => self.for_each_kernel(inputs, true, |source, kernel| {
                    kernel::prove(source, kernel, settings, program)
                }),
            };
        if let Some(missing) = z3.err().filter(|_| !proofs.is_empty()) {
            output::print_warning(&format!("{missing}. Checks that need it stay unproved"));
        }
        if write_contracts {
            errors.extend(write_contracts::write(&proofs).iter().map(error::describe));
        }
        let mut seen = HashSet::new();
        proofs.retain(|proof| seen.insert(proof.identity()));
        witnesses::save(&mut proofs, settings);

        let kernels = proofs.into_iter().map(|proof: Proof| proof.checked).collect();
        let report = ProofReport {
            enabled: settings.shared.enabled,
            kernels,
            unchecked,
            library_kernels,
            errors,
        };
        let destination = &settings.shared.destination;
        report.errors.iter().for_each(output::print_error);
        destination.report(|format, base| report.render(format, base))?;
        Ok(match report.verdict() {
            None => Exit::Error,
            Some(Verdict::Proved | Verdict::Waived) => Exit::Success,
            Some(Verdict::Conditional | Verdict::Unproved) => destination.undecided(),
            Some(Verdict::Failed) => Exit::Failed,
        })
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
        let nothing_to_check = self.nothing_to_check(&inputs);
        let progress = Progress::new(inputs.len());
        let mut harvest = (inputs.into_par_iter().with_max_len(1))
            .map(|input| {
                let harvest = input.and_then(|input| self.file(input, alone, &progress, &work));
                harvest.unwrap_or_else(|error| Harvest::of_error(&error))
            })
            .reduce(Harvest::empty, Harvest::join);

        let mut seen = HashSet::new();
        harvest.errors.retain(|error| seen.insert((error.message.clone(), error.position.clone())));
        harvest.unchecked.sort();
        harvest.unchecked.dedup();
        if harvest.errors.is_empty() {
            let unused =
                self.settings.instantiate.iter().filter(|i| !harvest.instantiated.contains(i));
            let unused = unused.map(|instance| {
                anyhow!("no input names the template of `{instance}`; pass the file that has it")
            });
            harvest.errors = unused.map(|error| error::describe(&error)).collect();
        }
        if alone { harvest.or_else(&nothing_to_check) } else { harvest }
    }

    fn source(&self, input: Input) -> Source {
        Source {
            device: self.settings.shared.device.or(input.flags.device()).unwrap_or(&DEVICES[0]),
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
            source.load(
                shared.kernel.as_ref().filter(|_| alone).map(|pattern| &pattern.0),
                &self.toolchain,
            )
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
        let code = DeviceCode { kernels: Vec::new(), variables: unit.variables };
        let units = Vec::from_iter((!alone && errors.is_empty()).then_some((source, code)));
        Ok(Harvest {
            kernels,
            unchecked: unchecked.collect(),
            library_kernels: unit.library_kernels.into_iter().collect(),
            errors,
            instantiated,
            units,
        })
    }

    fn nothing_to_check(&self, inputs: &[Result<Input>]) -> anyhow::Error {
        let place = match inputs {
            [Ok(input)] => input.path.display().to_string(),
            _ => format!("{} files", inputs.len()),
        };
        let kernel = match &self.settings.shared.kernel {
            Some(pattern) => format!("kernel that matches `{}`", pattern.0),
            None => "kernel".into(),
        };
        anyhow!("nothing to check: there is no {kernel} in {place}")
    }
}

impl<T> Harvest<T> {
    fn empty() -> Self {
        Harvest {
            kernels: vec![],
            unchecked: vec![],
            library_kernels: BTreeSet::new(),
            errors: vec![],
            instantiated: vec![],
            units: vec![],
        }
    }

    /// With this error, if it has nothing else.
    fn or_else(mut self, nothing_to_check: &anyhow::Error) -> Self {
        if self.errors.is_empty() && self.kernels.is_empty() {
            self.errors.push(error::describe(nothing_to_check));
        }
        self
    }

    fn of_error(error: &anyhow::Error) -> Self {
        Harvest { errors: vec![error::describe(error)], ..Self::empty() }
    }

    fn join(mut self, later: Self) -> Self {
        self.kernels.extend(later.kernels);
        self.unchecked.extend(later.unchecked);
        self.library_kernels.extend(later.library_kernels);
        self.errors.extend(later.errors);
        self.instantiated.extend(later.instantiated);
        self.units.extend(later.units);
        self
    }
}
