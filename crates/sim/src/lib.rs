//! Runs a kernel on the CPU and observes its faults.
//!
//! [`Simulator::new`] decodes a kernel once. [`Simulator::run`] checks a launch against the device
//! and the contract, then executes each instruction for all converged lanes of a warp at once.
//!
//! A fault of the kernel is a value, [`Fault`]. A limit of the simulator is an error, [`SimError`].
//! One mistake gives one fault: a thread whose check fails stops, and whatever it might still have
//! written counts as garbage, on which other threads stop silently. After a float fault only the
//! result is garbage.

mod contract;
mod describe;
mod fault;
mod lanes;
pub mod launch_file;
pub mod live;
mod machine;
mod memory;
mod outcome;
mod program;
mod sources;
mod spec;
mod taint;
mod vector;

use std::sync::Mutex;
use std::time::Instant;

use warpvet_ir::device::{DEVICES, Device};
use warpvet_ir::launch::Launch;
use warpvet_ir::{Check, Kernel, Kind, Kinds};

pub use fault::{Fault, Thread};
pub use outcome::{Event, EventKind, FinalMemory, Outcome, SimError, Touched};

use memory::Layout;
use program::Program;

#[derive(Clone, Debug)]
pub struct Options {
    pub device: &'static Device,
    /// Chooses among the kinds that no instruction lists: `precondition`, `invalid-launch` and
    /// `deadlock`. Without `precondition`, a launch runs whatever the contract says.
    pub enabled: Kinds,
    /// Whether a launch must also meet the standing assumptions: aligned buffers that do not
    /// overlap, finite floats, and no unexpected null.
    pub standing_assumptions: bool,
    /// The most steps. A step is one instruction, run for any number of a warp's lanes.
    pub max_steps: u64,
    /// Roughly the most bytes for registers, memory and shadows.
    pub max_memory: u64,
    pub deadline: Option<Instant>,
    pub stop: Stop,
    /// The threads whose [`Event`]s are recorded.
    pub trace: Vec<Thread>,
    /// Whether to fill [`Outcome::touches`].
    pub lists_touches: bool,
    /// The float check for [`Outcome::distance`].
    pub measure: Option<Check>,
    /// Whether to take no fast path, and to keep a history of every access. Nothing else changes.
    pub is_plain: bool,
    /// For a live launch: the most threads of the process to use.
    pub workers: usize,
    /// For a live launch: if it has to watch for races and looks like taking more steps than this,
    /// it is undone, so that the caller can first try to prove that there are none.
    pub patience: Option<u64>,
    /// For a live launch: the most exact footprints for one use of one region.
    pub max_pieces: usize,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            device: &DEVICES[0],
            enabled: Kind::defaults(),
            standing_assumptions: true,
            max_steps: 1 << 30,
            max_memory: 1 << 30,
            deadline: None,
            stop: Stop::AtEnd,
            trace: Vec::new(),
            lists_touches: false,
            measure: None,
            is_plain: false,
            workers: 1,
            patience: None,
            max_pieces: 1 << 20,
        }
    }
}

impl Options {
    /// For the launches of a whole program, which take as long as they take.
    pub fn of_programs() -> Self {
        let (max_steps, max_memory) = (u64::MAX, 16 << 30);
        Options { standing_assumptions: false, max_steps, max_memory, ..Options::default() }
    }
}

/// When a run may end. It goes on for as long as the rest could disown the fault, as a false
/// `assume` would.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    AtEnd,
    AtAnyFault,
    At(Check),
}

/// A decoded kernel, ready for any number of launches.
pub struct Simulator<'k> {
    program: Program<'k>,
    habits: Mutex<live::Habits>,
}

impl<'k> Simulator<'k> {
    /// Decodes a valid kernel.
    pub fn new(kernel: &'k Kernel) -> Self {
        Simulator { program: Program::new(kernel), habits: Mutex::default() }
    }

    /// Runs a launch. An error that comes after a fault is in [`Outcome::interrupted`].
    pub fn run(&self, launch: &Launch, options: &Options) -> Result<Outcome, SimError> {
        let layout = Layout::new(&self.program, launch)?;
        match contract::check(&layout, options)? {
            Some(fault) => Ok(Outcome { faults: vec![fault], ..Outcome::default() }),
            None => match machine::run(&self.program, &layout, options, None)
                .expect("only a live launch is redone")
            {
                Outcome { interrupted: Some(error), faults, .. } if faults.is_empty() => Err(error),
                outcome => Ok(outcome),
            },
        }
    }

    /// Completes the faults of a launch: a float's message with the elements that led to it and with
    /// what became of its result, and a race or an overrun with a diagram. This runs it again.
    pub fn explain(&self, launch: &Launch, options: &Options, faults: &mut [Fault]) {
        let is_float = |fault: &Fault| Kind::floats().contains(fault.kind);
        let mut wanted: Vec<&mut Fault> =
            faults.iter_mut().filter(|fault| is_float(fault) || fault.cell.is_some()).collect();
        let stop = match &wanted[..] {
            [] => return,
            [only @ Fault { inst: Some(inst), kind, .. }] if !is_float(only) => {
                Stop::At(Check { inst: *inst, kind: *kind })
            }
            _ => Stop::AtEnd,
        };
        let threads = wanted.iter().flat_map(|fault| &fault.threads);
        let trace = threads.flat_map(|thread| thread.neighbourhood()).collect();
        let traced = self.run(launch, &Options { trace, stop, ..options.clone() });
        let identity = |fault: &Fault| (fault.kind, fault.inst, fault.other);
        for again in traced.into_iter().flat_map(|outcome| outcome.faults) {
            if let Some(fault) = wanted.iter_mut().find(|own| identity(own) == identity(&again)) {
                **fault = again;
            }
        }
    }

    /// The `invalid-launch` or `precondition` fault of a launch, without running it.
    pub fn check_launch(
        &self,
        launch: &Launch,
        options: &Options,
    ) -> Result<Option<Fault>, SimError> {
        contract::check(&Layout::new(&self.program, launch)?, options)
    }
}

/// Decodes a kernel and runs one launch.
pub fn run(kernel: &Kernel, launch: &Launch, options: &Options) -> Result<Outcome, SimError> {
    Simulator::new(kernel).run(launch, options)
}
