//! Decides a kernel's checks, infers contracts and finds witnesses.
//!
//! `exec` runs one arbitrary thread over the polynomials of `term`. Its own checks, and those that
//! `threads` builds for two threads, are questions for `algebra`, `enumerate` and `smt`, in that
//! order. `witness` turns a question that stays open into launches for the simulator, which alone
//! can make a check `failed`.

mod algebra;
mod attempt;
mod cases;
mod clause;
mod cursors;
mod decide;
mod ensures;
mod enumerate;
mod exec;
mod floats;
mod host;
mod infer;
mod inputs;
mod ledger;
mod legality;
mod multiples;
mod path;
mod pointees;
#[cfg(test)]
mod properties;
mod report;
mod residue;
mod routes;
mod smt;
mod survey;
mod term;
mod threads;
mod trace;
mod vacuity;
mod witness;

use std::path::PathBuf;
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use warpvet_ir::device::{DEVICES, Device};
use warpvet_ir::finding::{KernelReport, Position};
use warpvet_ir::{Kernel, Kind, Kinds, ObjectId, Op};

pub use crate::host::{ProgramReport, ProgramWitness, Reported, prove_program, replay_program};
pub use crate::residue::{Footprint, Residue, residue};
use crate::survey::Survey;

const OUT_OF_TIME: &str = "the time limit was reached";

/// Which preconditions may be inferred.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Infer {
    /// All for a kernel with no `requires`; otherwise only the lengths that nothing states.
    #[default]
    Auto,
    Always,
    Never,
}

#[derive(Clone, Debug)]
pub struct Options {
    pub device: &'static Device,
    pub timeout: Duration,
    pub infer: Infer,
    pub enabled: Kinds,
    /// Without it, what only a solver could decide stays unproved.
    pub z3: Option<PathBuf>,
    /// Gets each query that the solver decides, as an SMT-LIB script.
    pub queries: Option<Sender<String>>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            device: &DEVICES[0],
            timeout: Duration::from_secs(30),
            infer: Infer::Auto,
            enabled: Kind::defaults(),
            z3: None,
            queries: None,
        }
    }
}

/// A contract that nothing satisfies.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}:{}: {message}", position.file.display(), position.line)]
pub struct ContractError {
    pub position: Position,
    pub message: String,
}

/// A kernel under one contract, and what every part of the prover needs to know of it.
#[derive(Clone)]
struct Task<'a> {
    kernel: &'a Kernel,
    survey: &'a Survey,
    device: &'static Device,
    enabled: Kinds,
    deadline: Instant,
    /// Buffers whose size neither the kernel nor its contract bounds.
    unsized_objects: FxHashSet<ObjectId>,
    /// Whether their lengths are for inference to find, so that a short one shows no fault.
    infers_lengths: bool,
    /// Whether some race would go unreported, so that no value read may rest on there being none.
    waives_races: bool,
    /// Whether every barrier has its divergence check.
    checks_meetings: bool,
    /// Whether a thread goes on after a fault, so that a check that is not proved is not assumed.
    survives_faults: bool,
    /// The steps that each part of an attempt may take, if they are limited.
    allowance: Option<i64>,
    setting: Setting,
}

/// What is known of a kernel's launches.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Setting {
    /// Nothing, so the standing assumptions are made.
    Alone,
    /// They all meet the standing assumptions.
    Checked,
    /// Its requirements describe one, whose legality is checked where it is made.
    Launched,
}

impl<'a> Task<'a> {
    fn new(kernel: &'a Kernel, survey: &'a Survey, options: &Options, deadline: Instant) -> Self {
        let insts = || kernel.placed_insts().map(|inst| &kernel.insts[inst]);
        Task {
            kernel,
            survey,
            device: options.device,
            enabled: options.enabled,
            deadline,
            setting: Setting::Alone,
            infers_lengths: options.infer != Infer::Never,
            unsized_objects: infer::unsized_objects(kernel),
            waives_races: insts().any(|inst| inst.waived.contains(Kind::DataRace)),
            survives_faults: false,
            allowance: None,
            checks_meetings: insts().all(|inst| {
                !matches!(inst.op, Op::Barrier { .. } | Op::NamedBarrier { .. })
                    || inst.checks.contains(Kind::BarrierDivergence)
            }),
        }
    }

    /// The same task for the same code under another contract.
    fn under(&self, kernel: &'a Kernel) -> Self {
        Task { kernel, unsized_objects: infer::unsized_objects(kernel), ..self.clone() }
    }

    /// With no bounds to check, a witness's buffers are vast, only so that no access leaves them.
    fn has_ample_buffers(&self) -> bool {
        !self.enabled.contains(Kind::OutOfBounds)
    }

    fn is_late(&self) -> bool {
        Instant::now() >= self.deadline
    }
}

/// Decides every check of a valid kernel that has been through `select_checks`.
pub fn prove(kernel: &Kernel, options: &Options) -> Result<KernelReport, ContractError> {
    prove_in(kernel, options, Setting::Alone)
}

fn prove_in(
    kernel: &Kernel,
    options: &Options,
    setting: Setting,
) -> Result<KernelReport, ContractError> {
    let start = Instant::now();
    let survey = Survey::new(kernel);
    let task = Task { setting, ..Task::new(kernel, &survey, options, start + options.timeout) };
    let mut solver = smt::Solver::new(options);
    let launch = legality::decide(&task, &mut solver)?;
    if setting != Setting::Launched {
        vacuity::refuse(&task)?;
    }
    let report = infer::conclude(&task, options.infer, &mut solver, launch);
    let is_cut_short = task.is_late() || solver.has_failed;
    Ok(KernelReport { seconds: start.elapsed().as_secs_f64(), is_cut_short, ..report })
}
