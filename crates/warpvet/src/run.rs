//! `warpvet run`.

mod build;
mod child;
mod collect;
mod naming;
mod origins;
mod proofs;
mod stand_ins;
mod symbols;
mod target;

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, ensure};
use warpvet_journal::{Journal, SETTINGS_VARIABLE, Settings};
use warpvet_report::{ProgramReport, RunStatus};
use warpvet_toolchain::Toolchain;

use self::naming::Pattern;
use crate::args::RunArgs;
use crate::files;
use crate::output::{Destination, Exit};
use crate::settings::{RunSettings, SettingsFile};

const LIBRARY: &str = "libwarpvet_runtime.so";
const LIBRARY_VARIABLE: &str = "WARPVET_RUNTIME";
/// The driver can pin only files that are in memory.
const IN_MEMORY: &str = "/dev/shm";

pub fn run(args: RunArgs) -> Result<Exit> {
    let RunArgs { ref command, ref shared, error_exitcode, launch_skip, launch_count, .. } = args;
    let settings =
        SettingsFile::find(shared, Path::new("."))?.for_run(shared.clone(), args.prove)?;
    let pattern = settings.shared.destination.file.as_deref().map(Pattern::parse).transpose()?;
    let simulates_cuda = target::simulates_cuda(&args)?;

    let folder = || tempfile::Builder::new().prefix("warpvet-").to_owned();
    let journals = folder().tempdir().context("cannot make a temporary folder")?;
    let mapped = folder().tempdir_in(IN_MEMORY).context("cannot make a folder in /dev/shm")?;
    let for_processes = Settings {
        enabled: settings.shared.enabled.as_repr(),
        kernel: settings.shared.kernel.as_ref().map(|pattern| pattern.0.to_string()),
        launches: launch_skip..launch_skip.saturating_add(launch_count.map_or(u64::MAX, u64::from)),
        scan_nan: args.scan_nan,
        proofs_per_kernel: args.prove.then_some(args.prove_limit),
        simulates_cuda,
        device: settings.shared.device.map(|device| device.name.into()),
        jobs: settings.shared.jobs.map_or(0, Into::into),
        contracts: settings.preconditions(),
        variables: pattern.iter().flat_map(Pattern::variables).collect(),
        journals: files::absolute(journals.path())?,
        mapped: mapped.path().into(),
        cache: files::absolute(&Toolchain::locate().cache_dir())?,
        command: std::env::current_exe()?,
    };
    let stand_ins =
        simulates_cuda.then(|| stand_ins::write(&for_processes.journals)).transpose()?;
    let mut command = build::command(command, &for_processes)?;
    command.env(SETTINGS_VARIABLE, for_processes.save()?);
    let loaders = stand_ins::write_opencl(&for_processes.journals, &find_library()?, &mut command)?;
    preload(&mut command, &for_processes.journals, stand_ins.into_iter().flatten().chain(loaders))?;
    // CuPy's own cache holds code that was compiled without its PTX.
    command.env("CUPY_CACHE_DIR", for_processes.cache.join("cupy"));
    let cannot_run = cannot_run(Path::new(command.get_program()));
    let (id, status) = child::run(command).context(cannot_run)?;

    let read = for_processes.read_journals().context("cannot read what the program recorded")?;
    let worst = report(&read, (id, status), &settings, pattern.as_ref())?;
    drop((journals, mapped));
    Ok(match worst {
        RunStatus::Failed if error_exitcode != 0 => Exit::Status(error_exitcode),
        _ if !status.success() => child::pass_on(status),
        RunStatus::Partial => settings.shared.destination.undecided(),
        _ => Exit::Success,
    })
}

fn cannot_run(program: &Path) -> String {
    let is_bare = program.components().count() == 1 && program.is_file();
    let hint = if is_bare { format!(" (try `./{}`)", program.display()) } else { String::new() };
    format!("cannot run `{}`{hint}", program.display())
}

/// Cargo leaves the library in `deps`, and an installation has it beside the program or in `lib`.
fn find_library() -> Result<PathBuf> {
    let named = std::env::var_os(LIBRARY_VARIABLE).map(|path| vec![PathBuf::from(path)]);
    let folder = std::env::current_exe()?.with_file_name("");
    let usual = || ["deps", "", "../lib"].map(|place| folder.join(place).join(LIBRARY)).into();
    let found = named.unwrap_or_else(usual).into_iter().find(|path| path.is_file());
    let folder = folder.display();
    files::absolute(&found.with_context(|| {
        format!("cannot find {LIBRARY}: copy it to {folder}, or set {LIBRARY_VARIABLE} to its path")
    })?)
}

fn preload(
    command: &mut Command,
    scratch: &Path,
    others: impl Iterator<Item = PathBuf>,
) -> Result<()> {
    // The loader splits its list at these, and has no way to quote them.
    let is_plain = |path: &Path| !path.to_string_lossy().contains([' ', ':']);
    let mut library = find_library()?;
    if !is_plain(&library) {
        std::os::unix::fs::symlink(&library, scratch.join(LIBRARY))?;
        library = scratch.join(LIBRARY);
    }
    // What the user preloads, such as a sanitizer, may need to be first.
    let mut list = std::env::var_os("LD_PRELOAD").unwrap_or_default();
    for library in [library].into_iter().chain(others) {
        ensure!(
            is_plain(&library),
            "{} cannot be preloaded: set TMPDIR to a path with no space or colon",
            library.display()
        );
        list.push(if list.is_empty() { "" } else { ":" });
        list.push(library);
    }
    command.env("LD_PRELOAD", list);
    Ok(())
}

/// Writes one report, or one for each file that `pattern` names, and gives the worst status.
fn report(
    journals: &[Journal],
    (id, status): (u32, ExitStatus),
    settings: &RunSettings,
    pattern: Option<&Pattern>,
) -> Result<RunStatus> {
    let mut by_file: BTreeMap<Option<PathBuf>, Vec<&Journal>> = BTreeMap::new();
    for journal in journals {
        let value = |name: &str| journal.process.variables.get(name).cloned();
        let file = pattern.map(|pattern| pattern.expand(journal.process.id, value));
        by_file.entry(file).or_default().push(journal);
    }
    if journals.is_empty() {
        by_file
            .insert(pattern.map(|it| it.expand(id, |name| std::env::var(name).ok())), Vec::new());
    }
    let ending = match (status.code(), status.signal()) {
        (Some(code @ 1..), _) => Some(format!("exited with status {code}")),
        (_, signal) => signal.map(|signal| format!("was ended by signal {signal}")),
    };
    let mut worst = RunStatus::Clean;
    for (file, journals) in by_file {
        let mut report =
            ProgramReport { ending: ending.clone(), ..collect::report(&journals, settings)? };
        if journals.is_empty() {
            report.gaps.insert("anything, since no use of CUDA or OpenCL was seen".into());
        }
        let destination = Destination { file, ..settings.shared.destination.clone() };
        destination.report_aside(|format, base| report.render(format, base))?;
        worst = worst.max(report.status());
    }
    Ok(worst)
}
