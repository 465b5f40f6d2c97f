//! CUDA for the simulator. Clang builds the host side, and the kernels are lifted from source.

use std::path::Path;
use std::process::Command;

use anyhow::Result;
use warpvet_front_llvm::runnable;
use warpvet_ir::device::Device;
use warpvet_journal::LIFTED_IMAGE;

use super::{Job, Language, instrument};
use crate::compiler_flags::CompilerFlags;
use crate::files;
use crate::load::Source;
use crate::run::stand_ins;

pub const LANGUAGE: Language = Language { claims, build };

fn claims(job: &Job) -> bool {
    job.settings.simulates_cuda && job.sources.uses_cuda()
}

fn build(job: &Job) -> Result<Command> {
    let (flags, libraries) = job.split_flags()?;
    let objects = job.compile_each(|path| compile(job, path, &flags))?;
    let program = job.link(&objects, &libraries, |program| {
        let mut linker = Command::new(job.toolchain.clang()?.program);
        linker.args(["--driver-mode=g++", "-pthread", "-o"]).arg(program);
        linker.args(job.write_objects(objects.iter().map(Vec::as_slice))?);
        linker.args(&libraries).args(instrument::linker_flags(job)?);
        job.compile(linker.args(&stand_ins::paths(&job.settings.journals)[..2]))
    })?;
    Ok(Command::new(program))
}

/// Gives the host's object, and leaves the kernels where the program will look for them.
fn compile(job: &Job, path: &Path, flags: &CompilerFlags) -> Result<Vec<u8>> {
    let named = job.settings.device.as_deref().and_then(Device::named);
    let device = named.or(flags.device()).unwrap_or(job.settings.device());
    let source = Source::new(files::absolute(path)?, flags.clone(), device);
    let name = blake3::hash(source.path.as_os_str().as_encoded_bytes()).to_hex();
    let (kernels, object) = rayon::join(
        || source.is_cuda().then(|| lift(job, &source, &name)).transpose(),
        || host_object(job, &source, &name),
    );
    kernels.and(object)
}

fn lift(job: &Job, source: &Source, name: &str) -> Result<()> {
    let lifted = job.cache.compile(source, &"whole", || {
        let unit = source.load_whole(&job.toolchain)?;
        let image = (source.device.architecture, unit.kernels, unit.module_variables);
        Ok((postcard::to_allocvec(&image)?, unit.dependencies))
    })?;
    job.write(name, &lifted).map(drop)
}

fn host_object(job: &Job, source: &Source, name: &str) -> Result<Vec<u8>> {
    job.cache.compile(source, &"object", || {
        let image =
            job.write(&format!("{name}.image"), format!("{LIFTED_IMAGE}{name}\0").as_bytes())?;
        let (options, own) = (source.llvm_options(None), &instrument::COMPILER_FLAGS[..]);
        Ok(runnable::host_object(&source.path, &options, (own, &image), &job.toolchain)?)
    })
}
