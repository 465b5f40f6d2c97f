//! Compiles files in parallel, and gathers what comes of their kernels.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use regex::Regex;
use warpvet_ir::Kernel;
use warpvet_ir::finding::Position;
use warpvet_report::{InputError, UncheckedTemplate};

use super::Job;
use super::progress::Progress;
use crate::compiler_flags::CompilerFlags;
use crate::error;
use crate::inputs::Input;
use crate::load::{self, Source};
use crate::program::DeviceCode;

/// What came of some files, in their order.
pub struct Harvest<T> {
    pub kernels: Vec<T>,
    pub unchecked: Vec<UncheckedTemplate>,
    pub library_kernels: BTreeSet<String>,
    pub errors: Vec<InputError>,
    /// The inputs, and the headers of the user's own.
    pub files: BTreeSet<PathBuf>,
    /// Those of `--instantiate` that some file has the template of.
    pub instantiated: Vec<String>,
    /// What host code needs to know of each file that has no error, but for its kernels.
    pub units: HashMap<(PathBuf, CompilerFlags), DeviceCode>,
}

impl Job {
    /// Gives `work` each kernel whose name matches, ready to prove. An error costs only its own file
    /// or kernel.
    pub(super) fn for_each_kernel<T: Send>(
        &self,
        mut inputs: Vec<Result<Input>>,
        names: Option<&Regex>,
        work: impl Fn(&Arc<Source>, Kernel) -> Result<T> + Sync,
    ) -> Harvest<T> {
        inputs.retain(|input| !input.as_ref().is_ok_and(|input| input.is_host_only));
        let progress = Progress::new(inputs.len());
        (inputs.into_par_iter().with_max_len(1))
            .map(|input| {
                let harvest = input.and_then(|input| self.file(input, names, &progress, &work));
                harvest.unwrap_or_else(|error| Harvest::of([Err(error)]))
            })
            .reduce(Harvest::default, Harvest::join)
    }

    fn file<T: Send>(
        &self,
        input: Input,
        names: Option<&Regex>,
        progress: &Progress,
        work: &(impl Fn(&Arc<Source>, Kernel) -> Result<T> + Sync),
    ) -> Result<Harvest<T>> {
        let source = Arc::new(self.source(input));
        let load = || self.cache.load(&source, names, &self.toolchain);
        let unit = progress.step(source.path.display().to_string(), load)?;

        progress.add_steps(unit.kernels.len());
        let results = unit.kernels.into_par_iter().with_max_len(1).map(|mut kernel| {
            progress.step(kernel.name.clone(), || {
                let contract = self.settings.contract_of(&kernel.name);
                load::prepare(&mut kernel, &contract, self.settings.shared.enabled)?;
                work(&source, kernel)
            })
        });
        let mut harvest = Harvest::of(results.collect::<Vec<_>>());
        if harvest.errors.is_empty() {
            let code = DeviceCode { kernels: Vec::new(), variables: unit.variables };
            harvest.units.insert((source.path.clone(), source.flags.clone()), code);
        }
        let unchecked = unit.unchecked.into_iter().map(|template| UncheckedTemplate {
            position: Position { file: template.path, line: template.line, column: 0 },
            name: template.name,
        });
        Ok(Harvest {
            unchecked: unchecked.collect(),
            library_kernels: unit.library_kernels.into_iter().collect(),
            files: unit.dependencies.own.into_iter().chain([source.path.clone()]).collect(),
            instantiated: unit.instantiated,
            ..harvest
        })
    }
}

impl<T> Default for Harvest<T> {
    fn default() -> Self {
        let (kernels, unchecked, library_kernels, errors, files, instantiated, units) =
            Default::default();
        Harvest { kernels, unchecked, library_kernels, errors, files, instantiated, units }
    }
}

impl<T> Harvest<T> {
    pub fn of(results: impl IntoIterator<Item = Result<T>>) -> Self {
        let mut harvest = Self::default();
        for result in results {
            match result {
                Ok(done) => harvest.kernels.push(done),
                Err(error) => harvest.errors.push(error::describe(&error)),
            }
        }
        harvest
    }

    /// Gives the kernels, and the rest with room for another stage's results.
    pub fn split<U>(self) -> (Vec<T>, Harvest<U>) {
        let Harvest {
            kernels: own,
            unchecked,
            library_kernels,
            errors,
            files,
            instantiated,
            units,
        } = self;
        let kernels = Vec::new();
        (own, Harvest { kernels, unchecked, library_kernels, errors, files, instantiated, units })
    }

    pub fn join(mut self, later: Self) -> Self {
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
