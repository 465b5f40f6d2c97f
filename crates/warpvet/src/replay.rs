//! `warpvet replay`.

mod gpu;
pub mod program;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, anyhow, bail, ensure};
use regex::Regex;
use warpvet_driver::Gpu;
use warpvet_ir::Kernel;
use warpvet_ir::device::DEVICES;
use warpvet_ir::finding::{Position, Related};
use warpvet_ir::launch::Launch;
use warpvet_report::{RunReport, RunStatus, Witness};
use warpvet_sim::launch_file::{self, Header, LaunchFile, Packed};
use warpvet_sim::{Options, Outcome, SimError, Simulator, Stop, Thread};
use warpvet_toolchain::Toolchain;

use crate::args::{ReplayArgs, Target};
use crate::cache::Cache;
use crate::compiler_flags::CompilerFlags;
use crate::error::{Located, contain_panic};
use crate::files;
use crate::load::{self, Source};
use crate::output::Exit;
use crate::settings::{ReplaySettings, SettingsFile};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What to do besides simulating.
struct Extras {
    on: Target,
    trace: bool,
    save: Option<PathBuf>,
}

pub fn run(args: ReplayArgs) -> Result<Exit> {
    let ReplayArgs { launch: path, on, trace, save, pack: copy, shared } = args;
    if let Some(file) = program::ProgramFile::read(&path)? {
        let is_plain = matches!(on, Target::Sim) && !trace && save.is_none() && copy.is_none();
        ensure!(
            is_plain,
            "{} is a run of a whole program, and --on gpu, --trace, --save and --pack are for one launch",
            path.display()
        );
        let settings = file.settings(&path, shared)?;
        return conclude(&settings, || file.replay(&path, &settings));
    }
    let file = launch_file::read(&path).map_err(Located::from)?;
    let header = &file.header;
    let settings = SettingsFile::find(&shared, &header.source)?.for_replay(shared, header)?;
    if let Some(copy) = copy {
        settings.shared.in_parallel(|| pack(&path, &file, &settings, &copy))?;
        return Ok(Exit::Success);
    }
    let extras = Extras { on, trace, save };
    conclude(&settings, || replay(&path, &file, &settings, &extras))
}

fn conclude(
    settings: &ReplaySettings,
    replay: impl FnOnce() -> Result<RunReport> + Send,
) -> Result<Exit> {
    let replay = || contain_panic(replay);
    let report = settings.shared.in_parallel(|| replay().map_err(|why| anyhow!(why))?)?;
    let destination = &settings.shared.destination;
    destination.report(|format, base| report.render(format, base))?;
    Ok(match report.status() {
        RunStatus::Clean => Exit::Success,
        RunStatus::Partial => destination.undecided(),
        RunStatus::Failed => Exit::Failed,
    })
}

fn replay(
    path: &Path,
    file: &LaunchFile,
    settings: &ReplaySettings,
    extras: &Extras,
) -> Result<RunReport> {
    let (header, shared) = (&file.header, &settings.shared);
    ensure!(
        shared.selects(&header.kernel),
        "nothing to check: --kernel rules out `{}`",
        header.kernel
    );
    let source = source(path, header, settings)?;
    let device = (extras.on == Target::Gpu).then(Gpu::open).transpose()?;
    let mut kernel = kernel_of(&source, header)?;
    load::prepare(&mut kernel, &settings.contract, shared.enabled)?;
    let launch = file.bind(&kernel).map_err(Located::from)?;

    let deadline = Some(Instant::now() + shared.timeout);
    let options =
        Options { device: source.device, enabled: shared.enabled, deadline, ..Options::default() };
    let simulator = Simulator::new(&kernel);
    let mut outcome = match simulator.run(&launch, &options) {
        Err(error @ SimError::BadLaunch(_)) => bail!(Located::new(path, 0, 0, error)),
        Err(limit) => Outcome { interrupted: Some(limit), ..Outcome::default() },
        Ok(outcome) => outcome,
    };
    simulator.explain(&launch, &options, &mut outcome.faults);
    let excluded = outcome.excluded_by.map(|inst| {
        let line = position(&kernel, kernel.insts[inst].loc).line;
        format!("the assumption on line {line} is false, so the launch is outside the contract")
    });
    let cut_short = (outcome.is_cut_short && outcome.faults.is_empty()).then(|| {
        "some threads stopped early, at a fault that is not checked or for want of a block that \
         is left out"
            .to_owned()
    });
    let deadline = Some(Instant::now() + shared.timeout);
    let job = gpu::Job {
        kernel: &kernel,
        launch: &launch,
        simulated: &outcome,
        save: extras.save.as_deref(),
    };
    let gpu = match device {
        Some(device) => {
            let ptx = ptx_of(&source, header)?.context("only CUDA and PTX can be run on a GPU")?;
            Some(job.run_on(&device, &ptx, source.has_extension("ptx"), shared.timeout)?)
        }
        None => job.save_simulated().map(|()| None)?,
    };
    let trace = extras
        .trace
        .then(|| steps(&simulator, &kernel, &launch, &outcome, Options { deadline, ..options }));
    Ok(RunReport {
        kernel: kernel.name.clone(),
        launch: Witness::new(&kernel, &launch),
        trace: trace.unwrap_or_default(),
        findings: outcome.findings(&kernel),
        unfinished: excluded.or(outcome.interrupted.map(|limit| limit.to_string())).or(cut_short),
        gpu,
    })
}

fn pack(path: &Path, file: &LaunchFile, settings: &ReplaySettings, copy: &Path) -> Result<()> {
    let header = Header { packed: None, ..file.header.clone() };
    let source = source(path, &header, settings)?;
    let kernel = kernel_of(&source, &header)?;
    let launch = file.bind(&kernel).map_err(Located::from)?;
    let packed = packing(&kernel, ptx_of(&source, &header)?);
    let header = Header {
        flags: source.flags.words(),
        device: Some(source.device),
        packed: Some(packed),
        ..header
    };
    Ok(launch_file::write(copy, &header, &kernel, &launch).map_err(Located::from)?)
}

pub fn packing(kernel: &Kernel, ptx: Option<String>) -> Packed {
    Packed { by: VERSION.to_owned(), ir: kernel.to_string(), ptx }
}

/// What another version packed is passed over, and the source is compiled again.
fn packed(header: &Header) -> Option<&Packed> {
    header.packed.as_ref().filter(|packed| packed.by == VERSION)
}

fn kernel_of(source: &Source, header: &Header) -> Result<Kernel> {
    match packed(header) {
        Some(packed) => warpvet_ir::text::parse(&packed.ir)
            .context("the packed kernel is damaged; pack it again"),
        None => find_kernel(source, &header.kernel),
    }
}

fn ptx_of(source: &Source, header: &Header) -> Result<Option<String>> {
    packed(header).map_or_else(|| source.ptx(&Toolchain::locate()), |packed| Ok(packed.ptx.clone()))
}

fn source(path: &Path, header: &Header, settings: &ReplaySettings) -> Result<Source> {
    let folder = files::absolute(path)?.with_file_name("");
    let mut flags = CompilerFlags::from_user(header.flags.clone(), &folder)?;
    flags.fall_back_on(settings.compiler_flags.clone());
    Ok(Source {
        path: files::absolute(&header.source)?,
        device: settings.shared.device.or(flags.device()).unwrap_or(&DEVICES[0]),
        flags,
        instantiate: header.instantiate.clone(),
        requires: header.requires.clone(),
    })
}

fn find_kernel(source: &Source, name: &str) -> Result<Kernel> {
    let toolchain = Toolchain::locate();
    let exactly = Regex::new(&format!("^{}$", regex::escape(name)))?;
    let mut kernels =
        Cache::open(None, &toolchain).load(source, Some(&exactly), &toolchain)?.kernels;
    let path = source.path.display();
    ensure!(kernels.len() <= 1, "{path} has several kernels named `{name}`");
    kernels.pop().ok_or_else(|| {
        let all = Source { requires: Vec::new(), ..source.clone() }.load(None, &toolchain);
        let names = all.into_iter().flat_map(|unit| unit.kernels).map(|kernel| kernel.name);
        anyhow!("{path} has no kernel `{name}`; its kernels are {:?}", Vec::from_iter(names))
    })
}

/// Runs the launch again, following the threads of its first fault, or else its first thread.
fn steps(
    simulator: &Simulator,
    kernel: &Kernel,
    launch: &Launch,
    outcome: &Outcome,
    options: Options,
) -> Vec<Related> {
    let block = launch.only_blocks.iter().flatten().next().copied().unwrap_or_default();
    let first_thread = || vec![Thread { block, ..Thread::default() }];
    let trace = outcome.faults.first().map_or_else(first_thread, |fault| fault.threads.clone());
    let traced = simulator.run(launch, &Options { trace, stop: Stop::AtAnyFault, ..options });
    let events = traced.into_iter().flat_map(|outcome| outcome.trace);
    events
        .map(|event| Related { position: position(kernel, event.loc), note: event.text })
        .collect()
}

fn position(kernel: &Kernel, loc: warpvet_ir::Loc) -> Position {
    Position::of(&kernel.sources, kernel.sources.user_frame(loc))
}
