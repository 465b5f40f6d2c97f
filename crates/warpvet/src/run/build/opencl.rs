//! C and C++ that use OpenCL, built by clang. The program compiles its own kernels when it runs.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use warpvet_front_llvm::Dependencies;
use warpvet_ir::device::DEVICES;

use super::{Job, Language, flags, instrument};
use crate::files;
use crate::load::Source;

pub const LANGUAGE: Language = Language { claims, build };

/// These come before the user's flags. Clang refuses by default what older compilers only warn of.
const FIRST_FLAGS: [&str; 9] = [
    "-g",
    "-O1",
    "-w",
    "-pthread",
    "-Wno-error=implicit-function-declaration",
    "-Wno-error=implicit-int",
    "-Wno-error=int-conversion",
    "-Wno-error=incompatible-pointer-types",
    "-Wno-error=c++11-narrowing",
];

fn claims(job: &Job) -> bool {
    job.sources.include(&["CL/cl", "CL/opencl", "OpenCL/"])
}

fn build(job: &Job) -> Result<Command> {
    let mut flags = flags::with_project(&job.sources.flags, job.project_flags);
    // The library that is preloaded has every function, so no loader is needed.
    flags.retain(|flag| flag != "-lOpenCL");
    let objects = job.compile_each(|path| compile(job, path, &flags))?;
    let is_cpp = job.sources.paths.iter().any(|path| path.extension() != Some("c".as_ref()))
        || flags.iter().any(|flag| flag.as_encoded_bytes().ends_with(b"c++"));
    let (runtime, (_, libraries)) = (crate::run::library::find()?, flags::split(&flags));
    let program = job.link(&(&objects, &flags, &runtime), &libraries, |program| {
        let mut linker = clang(job)?;
        linker.args(job.write_objects(objects.iter().map(Vec::as_slice))?).args(&flags);
        linker.arg("-xnone").arg(&runtime).args(instrument::linker_flags(job)?);
        job.compile(linker.args(is_cpp.then_some("-lstdc++")).args(["-lm", "-o"]).arg(program))
    })?;
    Ok(Command::new(program))
}

/// Each step gets all the flags, and passes over those of the other.
fn clang(job: &Job) -> Result<Command> {
    let mut clang = Command::new(job.toolchain.clang()?.program);
    clang.args(FIRST_FLAGS).arg("-Qunused-arguments");
    Ok(clang)
}

fn compile(job: &Job, path: &Path, flags: &[OsString]) -> Result<Vec<u8>> {
    let source = Source::new(files::absolute(path)?, Default::default(), &DEVICES[0]);
    let headers = job.toolchain.opencl()?;
    job.cache.compile(&source, &("OpenCL's host code", flags, &headers), || {
        let folder = tempfile::tempdir()?;
        let [object, listing] = ["object", "listing"].map(|name| folder.path().join(name));
        let mut clang = clang(job)?;
        clang.args(instrument::COMPILER_FLAGS).arg("-idirafter").arg(&headers).args(flags);
        clang.args(Dependencies::listing_flags(&listing));
        job.compile(clang.arg("-c").arg(path).arg("-o").arg(&object))?;
        let mut dependencies = Dependencies::listed(&files::read(&listing)?, flags);
        // A file of options could change unseen.
        let options = flags.iter().filter_map(|flag| flag.to_str()?.strip_prefix('@'));
        dependencies.own.extend(options.map(Into::into));
        Ok((files::read(&object)?, dependencies))
    })
}
