//! From a file to kernels that are ready to prove or run.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use rayon::prelude::*;
use regex::Regex;
use warpvet_front_llvm::{self as llvm, Unit};
use warpvet_front_ptx as ptx;
use warpvet_ir::device::Device;
use warpvet_ir::spec::Origin;
use warpvet_ir::{Kernel, Kinds, LaunchVar, Quantity, Waiver};
use warpvet_toolchain::Toolchain;

use crate::compiler_flags::CompilerFlags;
use crate::error::{Located, contain_panic};
use crate::files;
use crate::settings::Contract;

/// Everything that decides what a file's kernels are. A witness records it.
#[derive(Clone)]
pub struct Source {
    /// Absolute.
    pub path: PathBuf,
    pub flags: CompilerFlags,
    pub device: &'static Device,
    pub instantiate: Vec<String>,
    /// Preconditions for each kernel. They may use the source's macros.
    pub requires: Vec<String>,
}

/// Runs a front end on `path`. Its panic is an error, and an error in a contract has its place.
pub fn front_end<T>(path: &Path, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let result = contain_panic(work);
    let result = result.map_err(|why| anyhow!("cannot read {}: {why}", path.display()))?;
    result.map_err(|error| match error.downcast_ref() {
        Some(llvm::Error::Contract(contract)) => Located::from(contract.clone()).into(),
        _ => error,
    })
}

impl Source {
    /// With no instances or preconditions but its own.
    pub fn new(path: PathBuf, flags: CompilerFlags, device: &'static Device) -> Self {
        Source { path, flags, device, instantiate: Vec::new(), requires: Vec::new() }
    }

    /// The kernels whose names match. A file with none is no error.
    pub fn load(&self, names: Option<&Regex>, toolchain: &Toolchain) -> Result<Unit> {
        front_end(&self.path, || match self.has_extension("ptx") {
            true => self.load_ptx(names),
            false => self.load_llvm(&self.llvm_options(names), toolchain),
        })
    }

    /// All that a program can launch or name in a CUDA file.
    pub fn load_whole(&self, toolchain: &Toolchain) -> Result<Unit> {
        let options = llvm::Options { is_for_running: true, ..self.llvm_options(None) };
        front_end(&self.path, || self.load_llvm(&options, toolchain))
    }

    pub fn is_cuda(&self) -> bool {
        self.flags.forces_cuda || self.has_extension("cu")
    }

    /// Whether the file is a compiler's output.
    pub fn is_compiled(&self) -> bool {
        ["ptx", "ll", "bc"].into_iter().any(|extension| self.has_extension(extension))
    }

    pub fn has_extension(&self, extension: &str) -> bool {
        self.path.extension().is_some_and(|own| own == extension)
    }

    /// Code for a real GPU. None for a language that has no such thing.
    pub fn ptx(&self, toolchain: &Toolchain) -> Result<Option<String>> {
        if self.has_extension("ptx") {
            return files::read_text(&self.path).map(Some);
        }
        let is_cuda = self.is_cuda() || self.has_extension("cuh");
        let compile = || llvm::compile_to_ptx(&self.path, &self.llvm_options(None), toolchain);
        Ok(is_cuda.then(compile).transpose()?)
    }

    pub fn llvm_options(&self, names: Option<&Regex>) -> llvm::Options {
        llvm::Options {
            compiler_flags: self.flags.clang.iter().map(OsString::from).collect(),
            as_cuda: self.flags.forces_cuda,
            device: self.device,
            requires: self.requires.clone(),
            instantiate: self.instantiate.clone(),
            kernel: names.cloned(),
            ..llvm::Options::default()
        }
    }

    fn load_llvm(&self, options: &llvm::Options, toolchain: &Toolchain) -> Result<Unit> {
        match llvm::load(&self.path, options, toolchain) {
            Err(llvm::Error::NoKernel(_)) => Ok(Unit::default()),

            result => Ok(result?),
        }
    }

    fn load_ptx(&self, names: Option<&Regex>) -> Result<Unit> {
        let located = |error: ptx::Error| {
            let ptx::Position { line, column } = error.position;
            Located::new(&self.path, line as usize, column as usize, error.message)
        };
        let text = files::read(&self.path)?;
        let program = ptx::Program::parse(&self.path, &text).map_err(located)?;
        let entries = program.entries().par_iter();
        let wanted = entries.filter(|entry| names.is_none_or(|names| names.is_match(&entry.name)));
        let kernels = wanted.map(|entry| {
            let mut kernel = program.lift(entry).map_err(located)?;
            for clause in &self.requires {
                require(&mut kernel, clause, Origin::Contract)?;
            }
            Ok(kernel)
        });
        Ok(Unit { kernels: kernels.collect::<Result<_>>()?, ..Unit::default() })
    }
}

/// Adds `contract` to a kernel, and leaves on it only the checks that are enabled and not waived.
pub fn prepare(kernel: &mut Kernel, contract: &Contract, enabled: Kinds) -> Result<()> {
    for clause in &contract.requires {
        require(kernel, clause, Origin::Contract)?;
    }
    for (quantity, shape) in
        [(Quantity::BlockDim, contract.block), (Quantity::GridDim, contract.grid)]
    {
        for (axis, size) in (0..).zip(shape.into_iter().flat_map(|shape| shape.0)) {
            let variable = LaunchVar { quantity, axis }.spelled(kernel.rules.spelling);
            require(kernel, &format!("{variable} == {size}"), Origin::Flag)?;
        }
    }
    let file = kernel.sources.locations[kernel.loc].file;
    kernel.waivers.extend(contract.allow.iter().map(|allowance| Waiver {
        kind: allowance.kind.0,
        file,
        lines: allowance.line.map_or(0..=u32::MAX, |line| line..=line),
        reason: allowance.reason.clone(),
    }));
    warpvet_ir::transform::size_boxes(kernel);
    warpvet_ir::transform::select_checks(kernel, enabled);
    Ok(())
}

fn require(kernel: &mut Kernel, clause: &str, origin: Origin) -> Result<(), Located> {
    warpvet_contract::require(kernel, clause, origin).map_err(Located::from)
}
