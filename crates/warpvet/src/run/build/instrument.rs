//! Lets the runtime see the loads and stores of a program that clang builds, whatever its API.

use std::ffi::OsString;

use anyhow::Result;

use super::Job;

/// For clang, where it compiles host code. They go past its driver, which would link a real
/// ThreadSanitizer. Calls are not merged or turned into jumps, so that each keeps its own line.
pub const COMPILER_FLAGS: [&str; 15] = [
    "-Xclang",
    "-fsanitize=thread",
    "-mllvm",
    "-tsan-instrument-func-entry-exit=0",
    "-mllvm",
    "-tsan-handle-cxx-exceptions=0",
    "-mllvm",
    "-tsan-distinguish-volatile",
    "-mllvm",
    "-enable-tail-merge=false",
    "-mllvm",
    "-simplifycfg-sink-common=false",
    "-mllvm",
    "-simplifycfg-hoist-common=false",
    "-fno-optimize-sibling-calls",
];

/// The functions for which `host_accesses.c` stands in.
const WRAPPED: &str = "memcmp bcmp fread fwrite malloc calloc realloc aligned_alloc _Znwm _Znam";

/// For the command that links the program.
pub fn linker_flags(job: &Job) -> Result<[OsString; 3]> {
    let code = include_bytes!(concat!(env!("OUT_DIR"), "/host_accesses.o"));
    let object = job.write("host_accesses.o", code)?;
    let wrapped = format!("-Wl,--wrap={}", WRAPPED.replace(' ', ",--wrap="));
    Ok([object.into(), wrapped.into(), "-ldl".into()])
}
