//! `warpvet run`.

mod build;
mod child;
mod collect;
mod library;
mod naming;
mod origins;
mod portability;
mod proofs;
mod stand_ins;
mod symbols;
mod target;

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use warpvet_ir::device::Device;
use warpvet_journal::{Journal, SETTINGS_VARIABLE, Settings};
use warpvet_report::{ProgramReport, RunStatus};
use warpvet_toolchain::Toolchain;

use self::naming::Pattern;
use crate::args::{RunArgs, RunTarget};
use crate::output::{Destination, Exit};
use crate::settings::{RunSettings, SettingsFile};
use crate::{files, inputs, interrupt};

/// The driver can pin only files that are in memory.
const IN_MEMORY: &str = "/dev/shm";

/// One run of the program, which has ended.
struct Execution {
    journals: Vec<Journal>,
    id: u32,
    status: ExitStatus,
    /// The journals name files in it.
    _folder: TempDir,
}

pub fn run(args: RunArgs) -> Result<Exit> {
    let RunArgs { ref shared, error_exitcode, .. } = args;
    let first = build::first_source(&args.command).unwrap_or(Path::new("."));
    let settings = SettingsFile::find(shared, first)?.for_run(&args)?;
    let pattern = settings.shared.destination.file.as_deref().map(Pattern::parse).transpose()?;
    let scratch = interrupt::scratch_folder()?;
    let job = Job { args: &args, settings: &settings, pattern, scratch: scratch.path() };
    let (worst, status) = if settings.shared.is_portable {
        ensure!(args.on != Some(RunTarget::Gpu), "`portable` does not apply to a run on the GPU");
        ensure!(!args.prove, "--prove needs one device, not `portable`");
        let (report, telling) = portability::run(
            |device, is_first| job.execute(Some(device), is_first),
            |execution| job.describe(execution, &Vec::from_iter(&execution.journals)),
        )?;
        (job.deliver(&report, job.file(&telling, None))?, telling.status)
    } else {
        let execution = job.execute(settings.shared.device, true)?;
        (job.report(&execution)?, execution.status)
    };
    drop(scratch);
    Ok(match worst {
        RunStatus::Failed if error_exitcode != 0 => Exit::Status(error_exitcode),
        _ if !status.success() => child::pass_on(status),
        RunStatus::Partial => settings.shared.destination.undecided(),
        _ => Exit::Success,
    })
}

struct Job<'a> {
    args: &'a RunArgs,
    settings: &'a RunSettings,
    pattern: Option<Pattern>,
    scratch: &'a Path,
}

impl Job<'_> {
    /// Only the first execution has the user's input and output.
    fn execute(&self, device: Option<&'static Device>, is_first: bool) -> Result<Execution> {
        let Job { args, settings, ref pattern, scratch } = *self;
        let RunArgs { ref command, launch_skip, launch_count, .. } = *args;
        let simulates_cuda = settings.shared.is_portable || target::simulates_cuda(args)?;
        let folder = || tempfile::Builder::new().prefix("warpvet-").to_owned();
        let journals = folder().tempdir().context("cannot make a temporary folder")?;
        let mapped = folder().tempdir_in(IN_MEMORY).context("cannot make a folder in /dev/shm")?;
        let for_processes = Settings {
            enabled: settings.shared.enabled.as_repr(),
            kernel: settings.shared.kernel.as_ref().map(|pattern| pattern.0.to_string()),
            launches: launch_skip
                ..launch_skip.saturating_add(launch_count.map_or(u64::MAX, u64::from)),
            scan_nan: args.scan_nan,
            proofs_per_kernel: args.prove.then_some(args.prove_limit),
            simulates_cuda,
            device: device.map(|device| device.name.into()),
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
        let build = || build::command(command, &settings.compiler_flags, &for_processes);
        let mut command = interrupt::tidily(&[scratch, mapped.path()], build)?;
        if !is_first {
            command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        }
        command.env(SETTINGS_VARIABLE, for_processes.save()?);
        let loaders =
            stand_ins::write_opencl(&for_processes.journals, &library::find()?, &mut command)?;
        library::preload(
            &mut command,
            &for_processes.journals,
            stand_ins.into_iter().flatten().chain(loaders),
        )?;
        // CuPy's own cache holds code that was compiled without its PTX.
        command.env("CUPY_CACHE_DIR", for_processes.cache.join("cupy"));
        // DPC++ would prefer a real device, and its `sycl.conf` hides those of unknown makers.
        command.env("ONEAPI_DEVICE_SELECTOR", "opencl:*");
        command.env("SYCL_DEVICE_ALLOWLIST", "BackendName:opencl");
        let cannot_run = cannot_run(Path::new(command.get_program()));
        let (id, status) = child::run(command).context(cannot_run)?;

        let read =
            for_processes.read_journals().context("cannot read what the program recorded")?;
        // All that it held has been read.
        drop(mapped);
        Ok(Execution { journals: read, id, status, _folder: journals })
    }

    /// Writes one report, or one for each file that the pattern names, and gives the worst status.
    fn report(&self, execution: &Execution) -> Result<RunStatus> {
        let mut by_file: BTreeMap<Option<PathBuf>, Vec<&Journal>> = BTreeMap::new();
        for journal in &execution.journals {
            by_file.entry(self.file(execution, Some(journal))).or_default().push(journal);
        }
        if by_file.is_empty() {
            by_file.insert(self.file(execution, None), Vec::new());
        }
        by_file.into_iter().try_fold(RunStatus::Clean, |worst, (file, journals)| {
            Ok(worst.max(self.deliver(&self.describe(execution, &journals)?, file)?))
        })
    }

    /// Where the report of one process goes, or else that of the program itself.
    fn file(&self, execution: &Execution, journal: Option<&Journal>) -> Option<PathBuf> {
        let pattern = self.pattern.as_ref()?;
        Some(match journal.map(|journal| &journal.process) {
            Some(process) => {
                pattern.expand(process.id, |name| process.variables.get(name).cloned())
            }
            None => pattern.expand(execution.id, |name| std::env::var(name).ok()),
        })
    }

    fn describe(&self, execution: &Execution, journals: &[&Journal]) -> Result<ProgramReport> {
        let collect = || collect::report(journals, self.settings);
        // Only proofs take long enough for a signal to be worth the loss of the report.
        let mut report = match self.args.prove {
            true => interrupt::tidily(&[self.scratch], collect),
            false => collect(),
        }?;
        report.ending = match (execution.status.code(), execution.status.signal()) {
            (Some(code @ 1..), _) => Some(format!("exited with status {code}")),
            (_, signal) => signal.map(|signal| format!("was ended by signal {signal}")),
        };
        if execution.status.signal().is_some() {
            report.gaps.insert("the work that the signal cut short".into());
        }
        if journals.is_empty() {
            report.gaps.insert("anything, since no use of CUDA or OpenCL was seen".into());
        }
        Ok(report)
    }

    fn deliver(&self, report: &ProgramReport, file: Option<PathBuf>) -> Result<RunStatus> {
        let destination = Destination { file, ..self.settings.shared.destination.clone() };
        destination.report_aside(|format, base| report.render(format, base))?;
        Ok(report.status())
    }
}

fn cannot_run(program: &Path) -> String {
    let name = program.display();
    let hint = if inputs::has_known_extension(program) {
        " (it holds only kernels, so try `warpvet prove`)".into()
    } else if program.components().count() == 1 && program.is_file() {
        format!(" (try `./{name}`)")
    } else {
        String::new()
    };
    format!("cannot run `{name}`{hint}")
}
