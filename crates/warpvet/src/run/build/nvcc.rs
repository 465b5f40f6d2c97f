//! CUDA for the GPU, built by nvcc.

use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;

use super::{Job, Language, flags};

pub const LANGUAGE: Language = Language { claims, build };

fn claims(job: &Job) -> bool {
    !job.settings.simulates_cuda && job.sources.uses_cuda()
}

fn build(job: &Job) -> Result<Command> {
    let names_target = |word: &OsString| {
        let flags = ["-arch", "--gpu-architecture", "-gencode", "--generate-code"];
        flags.iter().any(|flag| word.as_encoded_bytes().starts_with(flag.as_bytes()))
    };
    let (mut nvcc, program) = (Command::new("nvcc"), job.scratch("program"));
    nvcc.args(["-g", "-lineinfo", "-o"]).arg(&program).args(&job.sources.paths);
    nvcc.args(flags::with_project(&job.sources.flags, job.project_flags));
    nvcc.args((!job.sources.flags.iter().any(names_target)).then_some("-arch=native"));
    job.compile(&mut nvcc)?;
    Ok(Command::new(program))
}
