//! C and C++ that use OpenCL, built by clang. The program compiles its own kernels when it runs.

use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;
use warpvet_toolchain::Toolchain;

use super::{Job, Language, instrument, sources};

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
    let (toolchain, program) = (Toolchain::locate(), job.scratch("program"));
    let is_cpp = |word: &OsString| {
        let bytes = word.as_encoded_bytes();
        bytes.ends_with(b"c++") || sources::is_source(word.as_ref()) && !bytes.ends_with(b".c")
    };
    let mut clang = Command::new(toolchain.clang()?.program);
    clang.args(FIRST_FLAGS).args(instrument::COMPILER_FLAGS);
    clang.arg("-idirafter").arg(toolchain.opencl()?);
    // The library that is preloaded has every function, so no loader is needed.
    clang.args(job.words.iter().filter(|word| *word != "-lOpenCL"));
    clang.arg("-xnone").arg(crate::run::find_library()?).args(instrument::linker_flags(job)?);
    clang.args(job.words.iter().any(is_cpp).then_some("-lstdc++"));
    job.compile(clang.args(["-lm", "-o"]).arg(&program))?;
    Ok(Command::new(program))
}
