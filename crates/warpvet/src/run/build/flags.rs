//! Sorts the flags that come with sources.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};
use clap::{Args, Command};

use crate::args::RunArgs;
use crate::compiler_flags::CompilerFlags;

/// A compiler driver's flags, as those for the compiler and those for the linker.
pub fn split(words: &[OsString]) -> (Vec<String>, Vec<String>) {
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

/// The `typed` flags with the project's macros and folders, for a compiler that is run as it is.
/// The project's other flags are for kernels, and might not suit it.
pub fn with_project(typed: &[OsString], project: &CompilerFlags) -> Vec<OsString> {
    let starting = |starts: &'static [&str]| {
        let is_wanted = move |flag: &&String| starts.iter().any(|start| flag.starts_with(start));
        project.clang.iter().filter(is_wanted).map(OsString::from)
    };
    starting(&["-D", "-U"]).chain(typed.iter().cloned()).chain(starting(&["-I"])).collect()
}

/// Refuses words for the compiler that were surely meant for warpvet or for the program.
pub fn refuse_misplaced(words: &[OsString]) -> Result<()> {
    let own = RunArgs::augment_args(Command::new("run"));
    let is_flag = |word: &OsString| word.as_encoded_bytes().starts_with(b"-");
    for pair in words.windows(2) {
        let (before, word) = (&pair[0], &pair[1]);
        let text = word.to_string_lossy();
        let long = text.strip_prefix("--").and_then(|rest| rest.split('=').next());
        if long.is_some() && own.get_arguments().any(|flag| flag.get_long() == long) {
            bail!("`{text}` is a flag of warpvet, and must come before the sources");
        }
        let is_loose = !is_flag(word) && !is_flag(before) && !text.starts_with('@');
        if is_loose && !Path::new(word).exists() {
            bail!("there is no file `{text}`; the program's own arguments come after `--`");
        }
    }
    Ok(())
}
