//! SYCL, built by DPC++. The kernels are lifted from source, and stand in the program where its
//! SPIR-V would.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use rayon::prelude::*;
use warpvet_front_llvm::sycl::{self, Inclusion, Part};
use warpvet_front_llvm::{Error, Options, Unit};
use warpvet_ir::Op;
use warpvet_journal::LIFTED_SYCL;
use warpvet_toolchain::{Sycl, Toolchain};

use super::cuda::{split_flags, write};
use super::{Job, Language, instrument};
use crate::compiler_flags::CompilerFlags;
use crate::error::{Located, contain_panic};
use crate::files;
use crate::load::Source;
use crate::prove::cache::Cache;
use crate::prove::units::Units;

pub const LANGUAGE: Language = Language { claims, build };

const HOOKS: &str = include_str!("../../../native/sycl_hooks.cpp");

fn claims(job: &Job) -> bool {
    let has_cuda_file =
        job.sources.paths.iter().any(|path| path.extension() == Some("cu".as_ref()));
    !has_cuda_file && job.sources.include(&sycl::HEADERS)
}

struct Build<'a> {
    job: &'a Job<'a>,
    flags: CompilerFlags,
    compiler: Sycl,
    toolchain: Toolchain,
    cache: Option<Cache>,
    units: Units,
}

fn build(job: &Job) -> Result<Command> {
    let (for_compiler, mut for_linker) = split_flags(&job.sources.flags);
    for_linker.retain(|flag| flag != "-lOpenCL" && flag != "-lsycl");
    let flags = CompilerFlags::from_user(for_compiler, &std::env::current_dir()?)?;
    let toolchain = Toolchain::locate();
    let cache = Cache::open(toolchain.cache_dir().join("results"), &toolchain);
    let (compiler, units) = (toolchain.sycl()?, Units::new());
    let build = Build { job, flags, compiler, toolchain, cache, units };
    let (parts, hooks) = rayon::join(|| build.parts(), || build.hooks());
    let mut command = Command::new(build.link(&parts?, &hooks?, &for_linker)?);
    command
        .env("UR_ADAPTERS_FORCE_LOAD", build.compiler.root.join("lib/libur_adapter_opencl.so.0"));
    Ok(command)
}

impl Build<'_> {
    fn source(&self, path: &Path) -> Result<Source> {
        Ok(Source {
            path: files::absolute(path)?,
            flags: self.flags.clone(),
            device: self.job.settings.device(),
            instantiate: Vec::new(),
            requires: Vec::new(),
        })
    }

    fn parts(&self) -> Result<Vec<Part>> {
        let sources = self.job.sources.paths.iter().map(|path| self.source(path));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let parts: Vec<_> = sources.par_iter().map(|source| self.part(source, &sources)).collect();
        parts.into_iter().collect()
    }

    fn part(&self, source: &Source, all: &[Source]) -> Result<Part> {
        let options = source.llvm_options(None);
        let is_sycl =
            |own: &Source| sycl::inclusion(&own.path, &options.compiler_flags) != Inclusion::No;
        let flags = &instrument::COMPILER_FLAGS[..];
        if !is_sycl(source) {
            let object = self.make(source, &"SYCL's host code", || {
                sycl::host_code(&source.path, &options, (flags, true), &self.toolchain)
            })?;
            return Ok(Part { kernels: Unit::default(), object });
        }
        let compile = |linked: Vec<Vec<u8>>| {
            let options = Options { linked, ..options.clone() };
            self.make(source, &("SYCL", &options.linked), || {
                sycl::compile(&source.path, &options, flags, &self.toolchain)
            })
        };
        let alone = compile(Vec::new())?;
        let others = all.iter().filter(|other| other.path != source.path && is_sycl(other));
        // What is not understood may be a `SYCL_EXTERNAL` function of another file.
        let insts = alone.kernels.kernels.iter().flat_map(|kernel| kernel.insts.values());
        let has_unknown = insts.into_iter().any(|inst| matches!(inst.op, Op::Unknown(_)));
        let linked = others.filter(|_| has_unknown).map(|other| {
            self.make(other, &"SYCL's device code", || {
                sycl::device_code(&other.path, &options, &self.toolchain)
            })
        });
        let linked = linked.collect::<Result<Vec<_>>>()?;
        if linked.is_empty() { Ok(alone) } else { compile(linked) }
    }

    fn make<T: serde::Serialize + serde::de::DeserializeOwned>(
        &self,
        source: &Source,
        what: &impl serde::Serialize,
        compile: impl FnOnce() -> Result<(T, warpvet_front_llvm::Dependencies), Error>,
    ) -> Result<T> {
        self.units.make(source, &(what, &self.compiler.program), self.cache.as_ref(), || {
            match contain_panic(compile).map_err(anyhow::Error::msg)? {
                Err(Error::Contract(error)) => Err(Located::from(error).into()),
                made => Ok(made?),
            }
        })
    }

    /// The object of `sycl_hooks.cpp`.
    fn hooks(&self) -> Result<Vec<u8>> {
        let key = ("SYCL's hooks", self.flags.words(), &self.compiler.program);
        let entry = self.cache.as_ref().and_then(|cache| cache.entry(&key));
        if let Some(object) = entry.as_ref().and_then(|entry| entry.read()) {
            return Ok(object);
        }
        let source = self.source(&self.write("sycl_hooks.cpp", HOOKS.as_bytes())?)?;
        let (options, flags) = (source.llvm_options(None), &instrument::COMPILER_FLAGS[..]);
        let (object, _) = sycl::host_code(&source.path, &options, (flags, false), &self.toolchain)?;
        entry.inspect(|entry| entry.write(&object));
        Ok(object)
    }

    fn link(&self, parts: &[Part], hooks: &[u8], flags: &[String]) -> Result<PathBuf> {
        let (program, runtime) = (self.job.scratch("program"), crate::run::find_library()?);
        let key = ("SYCL program", parts, hooks, &runtime);
        self.job.link_cached(self.cache.as_ref(), &key, flags, &program, || {
            let libraries = self.compiler.root.join("lib");
            let mut linker = Command::new(&self.compiler.program);
            linker.args(["-fuse-ld=lld", "-pthread", "-w", "-o"]).arg(&program);
            let objects = parts.iter().map(|part| &part.object[..]).chain([hooks]);
            for (index, object) in objects.enumerate() {
                linker.arg(self.write(&format!("{index}.o"), object)?);
            }
            linker.args(self.images(parts)?).args(flags).args(instrument::linker_flags(self.job)?);
            let wrapped = HOOKS.split("\nWRAP(").skip(1).filter_map(|rest| rest.split(',').next());
            linker.args(wrapped.map(|symbol| format!("-Wl,--wrap={symbol}")));
            linker.arg(&runtime).args(["-lsycl", "-lsycl-devicelib-host", "-Xlinker", "-rpath"]);
            self.job.compile(linker.arg("-Xlinker").arg(libraries))
        })?;
        Ok(program)
    }

    /// The code that registers the kernels with SYCL's runtime, if there are any.
    fn images(&self, parts: &[Part]) -> Result<Option<PathBuf>> {
        let mut table = String::from("[Code|Symbols]\n");
        let units = parts.iter().map(|part| &part.kernels).filter(|unit| !unit.kernels.is_empty());
        for (index, unit) in units.enumerate() {
            let symbols = unit.kernels.iter().filter_map(|kernel| kernel.symbol.as_deref());
            let image = [LIFTED_SYCL, &postcard::to_allocvec(&[unit][..])?].concat();
            self.write(&format!("{index}.spv"), &image)?;
            self.write(&format!("{index}.sym"), Vec::from_iter(symbols).join("\n").as_bytes())?;
            table += &format!("{index}.spv|{index}.sym\n");
        }
        if table.lines().count() == 1 {
            return Ok(None);
        }
        self.write("images.table", table.as_bytes())?;
        let mut wrapper = Command::new(self.compiler.tool("clang-offload-wrapper"));
        wrapper.args(["-host=x86_64-unknown-linux-gnu", "-target=spir64", "-kind=sycl", "-batch"]);
        wrapper.args(["images.table", "-o=images.bc"]).current_dir(self.job.scratch(""));
        self.job.compile(&mut wrapper)?;
        Ok(Some(self.job.scratch("images.bc")))
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.job.scratch(name);
        write(&path, bytes).map(|()| path)
    }
}
