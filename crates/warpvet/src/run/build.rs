//! Builds the program first, if it is given as source.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

const SOURCES: [&str; 5] = ["cu", "cpp", "cc", "cxx", "c"];

/// What `words` run: a program and its arguments, or sources and nvcc's flags, then `--` and the
/// arguments. A program that is built goes in `folder`.
pub fn command(words: &[OsString], folder: &Path) -> Result<Command> {
    let first = Path::new(words.first().context("no program is named")?);
    if !first.extension().is_some_and(|own| SOURCES.iter().any(|source| own == *source)) {
        let mut command = Command::new(first);
        command.args(&words[1..]);
        return Ok(command);
    }
    let split = words.iter().position(|word| word == "--").unwrap_or(words.len());
    let (inputs, program) = (&words[..split], folder.join("program"));
    let names_target = |word: &OsString| {
        let flags = ["-arch", "--gpu-architecture", "-gencode", "--generate-code"];
        flags.iter().any(|flag| word.as_encoded_bytes().starts_with(flag.as_bytes()))
    };
    let mut nvcc = Command::new("nvcc");
    nvcc.args(["-g", "-lineinfo", "-o"]).arg(&program).args(inputs);
    nvcc.args((!inputs.iter().any(names_target)).then_some("-arch=native"));
    let status = nvcc.stdin(Stdio::null()).stdout(std::io::stderr()).status();
    let status = status.context("cannot run nvcc, which builds source for the GPU")?;
    ensure!(status.success(), "nvcc cannot build {}", first.display());
    let mut command = Command::new(program);
    command.args(words.iter().skip(split + 1));
    Ok(command)
}
