//! `warpvet math`.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, ensure};
use indicatif::{ProgressBar, ProgressIterator};
use warpvet_driver::Gpu;
use warpvet_front_llvm as llvm;
use warpvet_ir::device::Device;
use warpvet_oracle::audit::{self, GpuLibrary, Report, Subject};
use warpvet_oracle::{Function, describe};
use warpvet_report::Format;
use warpvet_toolchain::Toolchain;

use crate::args::{MathArgs, Target};
use crate::output::{self, Destination, Exit};
use crate::values::FormatName;

pub fn run(args: MathArgs) -> Result<Exit> {
    let function =
        args.function.as_deref().map(Function::named).transpose().map_err(|why| anyhow!(why))?;
    if args.audit {
        let (format, fail_on) =
            (FormatName::of(args.format, args.output.as_deref()), Default::default());
        return audit(function, &Destination { format, file: args.output, fail_on });
    }
    let values = Vec::from_iter([args.x, args.y, args.z].into_iter().flatten());
    let text = match function {
        None => describe::list(),
        Some(function) if values.is_empty() => describe::function(&function),
        Some(function) => {
            let operands = function.parse(&values).map_err(|why| anyhow!(why))?;
            match args.on {
                Target::Sim => describe::call(&function, operands, None),
                Target::Gpu => {
                    let gpu = Gpu::open()?;
                    let (library, _) = library(&gpu, std::slice::from_ref(&function))?;
                    let result = library.evaluate(&function, &[operands])?[0];
                    describe::call(&function, operands, Some((&gpu.name, result)))
                }
            }
        }
    };
    output::to_stdout(|out| out.write_all(text.as_bytes()))?;
    Ok(Exit::Success)
}

fn audit(only: Option<Function>, destination: &Destination) -> Result<Exit> {
    let (start, gpu) = (Instant::now(), Gpu::open()?);
    let all = || Function::all().into_iter().filter(|function| has(&gpu, function)).collect();
    let functions = only.map_or_else(all, |function| vec![function]);
    let is_plain = matches!(destination.format, FormatName::Text | FormatName::Json);
    anyhow::ensure!(is_plain, "an audit's report is text or JSON");
    let (library, compiler) = library(&gpu, &functions)?;
    let progress = ProgressBar::new(functions.len() as u64);
    let audits = (functions.iter().progress_with(progress))
        .map(|function| {
            audit::audit(&library, function).with_context(|| format!("cannot audit `{function}`"))
        })
        .collect::<Result<_>>()?;
    let seconds = start.elapsed().as_secs_f64();
    let report = Report { gpu: gpu.name.clone(), compiler: compiler.to_owned(), seconds, audits };
    destination
        .report(|format, _| if format == Format::Json { report.json() } else { report.text() })?;
    Ok(if report.table_holds() { Exit::Success } else { Exit::Failed })
}

fn has(gpu: &Gpu, function: &Function) -> bool {
    function.least_architecture().is_some_and(|least| least <= gpu.architecture)
}

/// Builds these functions with the compiler that the user's own kernels would have, and names it.
fn library<'g>(gpu: &'g Gpu, functions: &[Function]) -> Result<(GpuLibrary<'g>, &'static str)> {
    let device = Device::nearest(gpu.architecture);
    ensure!(
        device.architecture <= gpu.architecture,
        "{} is older than any that warpvet knows",
        gpu.name
    );
    for function in functions {
        ensure!(has(gpu, function), "CUDA has no `{function}` for {}", gpu.name);
    }
    let (folder, toolchain) = (tempfile::tempdir()?, Toolchain::locate());
    let source = folder.path().join("audit.cu");
    std::fs::write(&source, audit::source(functions))?;
    let (ptx, compiler) = match toolchain.nvcc() {
        Some(nvcc) => (with_nvcc(&nvcc, &source, device.name)?, "nvcc"),
        None => {
            let options = llvm::Options { device, ..llvm::Options::default() };
            (llvm::compile_to_ptx(&source, &options, &toolchain)?, "clang")
        }
    };
    Ok((GpuLibrary::new(gpu, &ptx)?, compiler))
}

fn with_nvcc(nvcc: &Path, source: &Path, device: &str) -> Result<String> {
    let ptx = source.with_extension("ptx");
    let mut command = Command::new(nvcc);
    command.args(["-ptx", "-w", "-arch", device, "-o"]).args([&ptx, source]).stdin(Stdio::null());
    let output = command.output().with_context(|| format!("cannot run {}", nvcc.display()))?;
    ensure!(
        output.status.success(),
        "{} failed\n{}",
        nvcc.display(),
        String::from_utf8_lossy(&output.stderr)
    );
    crate::files::read_text(&ptx)
}
