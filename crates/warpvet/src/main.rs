//! The command line.

mod args;
mod build_opencl;
mod cache;
mod compile_commands;
mod compiler_flags;
mod error;
mod files;
mod inputs;
mod interrupt;
mod load;
mod math;
mod merge;
mod output;
mod portable;
mod program;
mod prove;
mod replay;
mod run;
mod settings;
mod setup;
mod threads;
mod values;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::args::{Cli, Command};
use crate::output::Exit;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let result = match Cli::parse().command {
        Command::Prove(args) => with_scratch(|| prove::run(*args)),
        Command::Run(args) => run::run(args),
        Command::BuildOpencl => with_scratch(build_opencl::run),
        Command::Replay(args) => with_scratch(|| replay::run(args)),
        Command::Math(args) => with_scratch(|| math::run(args)),
        Command::Merge(args) => merge::run(args),
        Command::Completions { shell } => completions(shell),
        Command::Explain { kind } => explain(kind),
        Command::Setup { cuda_libraries, sycl } => setup::run(cuda_libraries, sycl),
    };
    let exit = result.unwrap_or_else(|error| {
        output::print_error(&error::describe(&error));
        Exit::Error
    });
    ExitCode::from(exit.code())
}

fn with_scratch(command: impl FnOnce() -> anyhow::Result<Exit>) -> anyhow::Result<Exit> {
    interrupt::tidily(&[interrupt::scratch_folder()?.path()], command)
}

fn completions(shell: clap_complete::Shell) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "warpvet", &mut script);
    output::to_stdout(|out| out.write_all(&script))?;
    Ok(Exit::Success)
}

fn explain(kind: Option<warpvet_ir::Kind>) -> anyhow::Result<Exit> {
    output::to_stdout(|out| match kind {
        Some(kind) => out.write_all(warpvet_report::manual_page(kind).as_bytes()),
        None => warpvet_ir::Kinds::all().iter().try_for_each(|kind| {
            let is_default = warpvet_ir::Kind::defaults().contains(kind);
            writeln!(out, "{kind}{}", if is_default { "" } else { " (off by default)" })
        }),
    })?;
    Ok(Exit::Success)
}
