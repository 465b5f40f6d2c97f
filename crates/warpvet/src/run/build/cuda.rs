//! CUDA for the simulator. Clang builds the host side, and the kernels are lifted from source.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use rayon::prelude::*;
use warpvet_front_llvm::runnable;
use warpvet_ir::device::Device;
use warpvet_journal::LIFTED_IMAGE;
use warpvet_toolchain::Toolchain;

use super::{Job, Language, instrument};
use crate::compiler_flags::CompilerFlags;
use crate::files;
use crate::load::Source;
use crate::prove::cache::Cache;
use crate::prove::units::Units;
use crate::run::stand_ins;

pub const LANGUAGE: Language = Language { claims, build };

fn claims(job: &Job) -> bool {
    job.settings.simulates_cuda && job.sources.uses_cuda()
}

struct Build<'a> {
    job: &'a Job<'a>,
    flags: CompilerFlags,
    toolchain: Toolchain,
    cache: Option<Cache>,
    units: Units,
}

fn build(job: &Job) -> Result<Command> {
    let (for_compiler, for_linker) = split_flags(&job.sources.flags);
    let flags = CompilerFlags::from_user(for_compiler, &std::env::current_dir()?)?;
    let toolchain = Toolchain::locate();
    let cache = Cache::open(toolchain.cache_dir().join("results"), &toolchain);
    let build = Build { job, flags, toolchain, cache, units: Units::new() };
    let objects: Vec<_> = job.sources.paths.par_iter().map(|path| build.compile(path)).collect();
    Ok(Command::new(build.link(objects.into_iter().collect::<Result<_>>()?, &for_linker)?))
}

/// A compiler driver's flags, as those for the compiler and those for the linker.
pub fn split_flags(words: &[OsString]) -> (Vec<String>, Vec<String>) {
    let (mut for_compiler, mut for_linker) = (Vec::new(), Vec::new());
    let mut words = words.iter().map(|word| word.to_string_lossy().into_owned());
    while let Some(mut word) = words.next() {
        match word.trim_start_matches('-') {
            _ if !word.starts_with('-') => {}
            "l" | "L" => word += &words.next().unwrap_or_default(),
            "Xlinker" => word = format!("-Wl,{}", words.next().unwrap_or_default()),
            "default-stream" => word = format!("{word}={}", words.next().unwrap_or_default()),
            "o" | "compress-mode" => {
                words.next();
                continue;
            }
            _ => {}
        }
        let is_file = [".o", ".a", ".so"].iter().any(|end| word.ends_with(end));
        match word.as_str() {
            "-fopenmp" | "-lgomp" | "-lcuda" | "-lcudart" | "-lcudart_static" | "-lcudadevrt" => {}
            _ if word.ends_with("-default-stream=per-thread") => {
                for_compiler.push("-DCUDA_API_PER_THREAD_DEFAULT_STREAM".into());
            }
            _ if word.ends_with("-default-stream=legacy") => {}
            _ if is_file || ["-l", "-L", "-Wl,"].iter().any(|start| word.starts_with(start)) => {
                for_linker.push(word);
            }
            _ => for_compiler.push(word),
        }
    }
    (for_compiler, for_linker)
}

impl Build<'_> {
    /// Gives the host's object, and leaves the kernels where the program will look for them.
    fn compile(&self, path: &Path) -> Result<Vec<u8>> {
        let named = self.job.settings.device.as_deref().and_then(Device::named);
        let source = Source {
            path: files::absolute(path)?,
            flags: self.flags.clone(),
            device: named.or(self.flags.device()).unwrap_or(self.job.settings.device()),
            instantiate: Vec::new(),
            requires: Vec::new(),
        };
        let name = blake3::hash(source.path.as_os_str().as_encoded_bytes()).to_hex();
        let has_kernels = source.has_extension("cu") || self.flags.forces_cuda;
        let (kernels, object) = rayon::join(
            || has_kernels.then(|| self.lift(&source, &name)).transpose(),
            || self.host_object(&source, &name),
        );
        kernels.and(object)
    }

    fn lift(&self, source: &Source, name: &str) -> Result<()> {
        let lifted = self.units.make(source, &"whole", self.cache.as_ref(), || {
            let unit = source.load_whole(&self.toolchain)?;
            let image = (source.device.architecture, unit.kernels, unit.module_variables);
            Ok((postcard::to_allocvec(&image)?, unit.dependencies))
        })?;
        write(&self.job.scratch(name), &lifted)
    }

    fn host_object(&self, source: &Source, name: &str) -> Result<Vec<u8>> {
        self.units.make(source, &"object", self.cache.as_ref(), || {
            let image = self.job.scratch(&format!("{name}.image"));
            write(&image, format!("{LIFTED_IMAGE}{name}\0").as_bytes())?;
            let (options, own) = (source.llvm_options(None), &instrument::COMPILER_FLAGS[..]);
            Ok(runnable::host_object(&source.path, &options, (own, &image), &self.toolchain)?)
        })
    }

    fn link(&self, objects: Vec<Vec<u8>>, flags: &[String]) -> Result<PathBuf> {
        let program = self.job.scratch("program");
        self.job.link_cached(
            self.cache.as_ref(),
            &("program", &objects),
            flags,
            &program,
            || {
                let mut linker = Command::new(self.toolchain.clang()?.program);
                linker.args(["--driver-mode=g++", "-pthread", "-o"]).arg(&program);
                for (index, object) in objects.iter().enumerate() {
                    let path = self.job.scratch(&format!("{index}.o"));
                    write(&path, object)?;
                    linker.arg(path);
                }
                linker.args(flags).args(instrument::linker_flags(self.job)?);
                self.job.compile(linker.args(&stand_ins::paths(&self.job.settings.journals)[..2]))
            },
        )?;
        Ok(program)
    }
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    fs::write(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}
