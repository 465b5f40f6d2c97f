//! SYCL, built by DPC++. The kernels are lifted from source, and stand in the program where its
//! SPIR-V would.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use warpvet_front_llvm::sycl::{self, Inclusion, Part};
use warpvet_front_llvm::{Error, Options, Unit};
use warpvet_ir::Op;
use warpvet_journal::LIFTED_SYCL;
use warpvet_toolchain::Sycl;

use super::{Job, Language, instrument};
use crate::compiler_flags::CompilerFlags;
use crate::files;
use crate::load::{Source, front_end};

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
}

fn build(job: &Job) -> Result<Command> {
    let (flags, mut for_linker) = job.split_flags()?;
    for_linker.retain(|flag| flag != "-lOpenCL" && flag != "-lsycl");
    let build = Build { job, flags, compiler: job.toolchain.sycl()? };
    let (parts, hooks) = rayon::join(|| build.parts(), || build.hooks());
    let mut command = Command::new(build.link(&parts?, &hooks?, &for_linker)?);
    command
        .env("UR_ADAPTERS_FORCE_LOAD", build.compiler.root.join("lib/libur_adapter_opencl.so.0"));
    Ok(command)
}

impl Build<'_> {
    fn source(&self, path: &Path) -> Result<Source> {
        Ok(Source::new(files::absolute(path)?, self.flags.clone(), self.job.settings.device()))
    }

    fn parts(&self) -> Result<Vec<Part>> {
        let sources = self.job.sources.paths.iter().map(|path| self.source(path));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        self.job.compile_each(|path| self.part(&self.source(path)?, &sources))
    }

    fn part(&self, source: &Source, all: &[Source]) -> Result<Part> {
        let options = source.llvm_options(None);
        let is_sycl =
            |own: &Source| sycl::inclusion(&own.path, &options.compiler_flags) != Inclusion::No;
        let flags = &instrument::COMPILER_FLAGS[..];
        if !is_sycl(source) {
            let object = self.make(source, &"SYCL's host code", || {
                sycl::host_code(&source.path, &options, (flags, true), &self.job.toolchain)
            })?;
            return Ok(Part { kernels: Unit::default(), object });
        }
        let compile = |linked: Vec<Vec<u8>>| {
            let options = Options { linked, ..options.clone() };
            self.make(source, &("SYCL", &options.linked), || {
                sycl::compile(&source.path, &options, flags, &self.job.toolchain)
            })
        };
        let alone = compile(Vec::new())?;
        let others = all.iter().filter(|other| other.path != source.path && is_sycl(other));
        // What is not understood may be a `SYCL_EXTERNAL` function of another file.
        let insts = alone.kernels.kernels.iter().flat_map(|kernel| kernel.insts.values());
        let has_unknown = insts.into_iter().any(|inst| matches!(inst.op, Op::Unknown(_)));
        let linked = others.filter(|_| has_unknown).map(|other| {
            self.make(other, &"SYCL's device code", || {
                sycl::device_code(&other.path, &options, &self.job.toolchain)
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
        let compile = || front_end(&source.path, || Ok(compile()?));
        self.job.cache.compile(source, &(what, &self.compiler.program), compile)
    }

    /// The object of `sycl_hooks.cpp`.
    fn hooks(&self) -> Result<Vec<u8>> {
        let key = ("SYCL's hooks", self.flags.words(), &self.compiler.program);
        let compile = || {
            let source = self.source(&self.job.write("sycl_hooks.cpp", HOOKS.as_bytes())?)?;
            let (options, flags) = (source.llvm_options(None), &instrument::COMPILER_FLAGS[..]);
            Ok(sycl::host_code(&source.path, &options, (flags, false), &self.job.toolchain)?.0)
        };
        self.job.cache.remember(&key, compile, |_| true)
    }

    fn link(&self, parts: &[Part], hooks: &[u8], flags: &[String]) -> Result<PathBuf> {
        let runtime = crate::run::library::find()?;
        self.job.link(&("SYCL", parts, hooks, &runtime), flags, |program| {
            let libraries = self.compiler.root.join("lib");
            let mut linker = Command::new(&self.compiler.program);
            linker.args(["-fuse-ld=lld", "-pthread", "-w", "-o"]).arg(program);
            let objects = parts.iter().map(|part| &part.object[..]).chain([hooks]);
            linker.args(self.job.write_objects(objects)?);
            linker.args(self.images(parts)?).args(flags).args(instrument::linker_flags(self.job)?);
            let wrapped = HOOKS.split("\nWRAP(").skip(1).filter_map(|rest| rest.split(',').next());
            linker.args(wrapped.map(|symbol| format!("-Wl,--wrap={symbol}")));
            linker.arg(&runtime).args(["-lsycl", "-lsycl-devicelib-host", "-Xlinker", "-rpath"]);
            self.job.compile(linker.arg("-Xlinker").arg(libraries))
        })
    }

    /// The code that registers the kernels with SYCL's runtime, if there are any.
    fn images(&self, parts: &[Part]) -> Result<Option<PathBuf>> {
        let mut table = String::from("[Code|Symbols]\n");
        let units = parts.iter().map(|part| &part.kernels).filter(|unit| !unit.kernels.is_empty());
        for (index, unit) in units.enumerate() {
            let symbols = unit.kernels.iter().filter_map(|kernel| kernel.symbol.as_deref());
            let image = [LIFTED_SYCL, &postcard::to_allocvec(&[unit][..])?].concat();
            self.job.write(&format!("{index}.spv"), &image)?;
            self.job
                .write(&format!("{index}.sym"), Vec::from_iter(symbols).join("\n").as_bytes())?;
            table += &format!("{index}.spv|{index}.sym\n");
        }
        if table.lines().count() == 1 {
            return Ok(None);
        }
        self.job.write("images.table", table.as_bytes())?;
        let mut wrapper = Command::new(self.compiler.tool("clang-offload-wrapper"));
        wrapper.args(["-host=x86_64-unknown-linux-gnu", "-target=spir64", "-kind=sycl", "-batch"]);
        wrapper.args(["images.table", "-o=images.bc"]).current_dir(self.job.scratch(""));
        self.job.compile(&mut wrapper)?;
        Ok(Some(self.job.scratch("images.bc")))
    }
}
