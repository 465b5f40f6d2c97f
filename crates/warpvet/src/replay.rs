//! `warpvet replay`.

use std::path::Path;
use std::time::Instant;

use anyhow::{Result, anyhow, bail, ensure};
use regex::Regex;
use warpvet_ir::Kernel;
use warpvet_ir::device::DEVICES;
use warpvet_ir::finding::{Position, Related};
use warpvet_ir::launch::Launch;
use warpvet_report::{RunReport, RunStatus, Witness};
use warpvet_sim::launch_file::{self, Header, LaunchFile};
use warpvet_sim::{Options, Outcome, SimError, Simulator, Stop, Thread};
use warpvet_toolchain::Toolchain;

use crate::args::{ReplayArgs, Target};
use crate::compiler_flags::CompilerFlags;
use crate::error::{Located, contain_panic};
use crate::files;
use crate::load::{self, Source};
use crate::output::Exit;
use crate::settings::{ReplaySettings, SettingsFile};

pub fn run(args: ReplayArgs) -> Result<Exit> {
    let ReplayArgs { launch: path, on: Target::Sim, trace, shared } = args;
    let file = launch_file::read(&path).map_err(Located::from)?;
    let header = &file.header;
    let settings = SettingsFile::find(&shared, &header.source)?.for_replay(shared, header)?;
    let replay = || contain_panic(|| replay(&path, &file, &settings, trace));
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
    trace: bool,
) -> Result<RunReport> {
    let (header, shared) = (&file.header, &settings.shared);
    ensure!(
        shared.selects(&header.kernel),
        "nothing to check: --kernel rules out `{}`",
        header.kernel
    );
    let source = source(path, header, settings)?;
    let mut kernel = find_kernel(&source, &header.kernel)?;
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
    let trace = trace
        .then(|| steps(&simulator, &kernel, &launch, &outcome, Options { deadline, ..options }));
    Ok(RunReport {
        kernel: kernel.name.clone(),
        launch: Witness::new(&kernel, &launch),
        trace: trace.unwrap_or_default(),
        findings: outcome.findings(&kernel),
        unfinished: excluded.or(outcome.interrupted.map(|limit| limit.to_string())).or(cut_short),
    })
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
    let mut kernels = source.load(Some(&exactly), &toolchain)?.kernels;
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
