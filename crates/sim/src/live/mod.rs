//! Launches on memory at real addresses of this process, for whole programs.
//!
//! The kernel reads and writes [`Regions`] in place. Its threads go on after a fault, as on a
//! device that is guarded: a bad access is skipped, and arithmetic gives the hardware's result.

mod attempt;
mod bits;
pub mod blank;
mod region;
mod track;

use std::ops::Range;
use std::sync::PoisonError;

use warpvet_ir::launch::Launch;
use warpvet_ir::{BackgroundOp, Inst, Kernel, Kind, ObjectId, Op};

pub(crate) use self::attempt::{Crew, Habits};
pub(crate) use self::region::Region;
pub use self::region::{Regions, Start};
pub(crate) use self::track::{Line, Track};
use crate::memory::Layout;
use crate::{Fault, Options, SimError, Simulator, contract};

/// Where one of the kernel's input objects starts.
#[derive(Clone, Debug)]
pub struct Pointer {
    pub object: ObjectId,
    pub address: u64,
    /// The addresses that it may not leave, if fewer than its whole region.
    pub bounds: Option<Range<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Read,
    Write,
    Atomic,
}

/// Bytes of one region that a launch used in one way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Footprint {
    pub addresses: Range<u64>,
    pub how: Use,
    /// False for a range that stands for too many pieces to list. It has gaps.
    pub is_exact: bool,
}

#[derive(Debug, Default)]
pub struct Ran {
    pub faults: Vec<Fault>,
    /// Why some of the launch did not run.
    pub interrupted: Option<SimError>,
    /// What was not checked. Each follows "not checked: ".
    pub gaps: Vec<String>,
    /// The first assertion or trap that ended a thread.
    pub aborted_by: Option<Inst>,
    pub is_deadlocked: bool,
    /// Whether it was given up for [`Options::patience`]. `steps` is then what it would have taken.
    pub is_undone: bool,
    pub steps: u64,
    pub printed: Vec<u8>,
    pub footprints: Vec<Footprint>,
    /// The regions that threads which stopped early might have written. They now count as written.
    pub excused: Vec<u64>,
}

/// Checks every read for `uninitialized`. A front end takes a kernel's inputs to be written, but a
/// program's need not be. Call it before the checks are selected.
pub fn doubt_inputs(kernel: &mut Kernel) {
    for inst in kernel.insts.values_mut() {
        if let Op::Load(_)
        | Op::Atomic(..)
        | Op::Copy { .. }
        | Op::AsyncCopy { .. }
        | Op::Background(BackgroundOp::Copy(_) | BackgroundOp::Read(_)) = inst.op
        {
            inst.checks |= Kind::Uninitialized;
        }
    }
}

impl Simulator<'_> {
    /// Runs a launch that the device accepts. `launch` gives its shape, its numbers and the sizes of
    /// its shared objects, and `pointers` where its input objects are.
    pub fn run_live(
        &self,
        launch: &Launch,
        pointers: &[Pointer],
        regions: &mut Regions,
        options: &Options,
    ) -> Ran {
        let ran = match self.try_live(launch, pointers, regions, options) {
            Ok(ran) => ran,
            Err(SimError::Steps(steps)) => Ran { is_undone: true, steps, ..Ran::default() },
            Err(error) => Ran { interrupted: Some(error), ..Ran::default() },
        };
        ran.excused.iter().for_each(|&address| regions.mark_all_written(address));
        ran.footprints.iter().for_each(|footprint| regions.settle(footprint.addresses.start));
        ran
    }

    fn try_live(
        &self,
        launch: &Launch,
        pointers: &[Pointer],
        regions: &Regions,
        options: &Options,
    ) -> Result<Ran, SimError> {
        let mut layout = Layout::live(&self.program, launch, pointers, regions)?;
        let mut ran = Ran::default();
        match contract::check(&layout, options) {
            Ok(broken) => ran.faults.extend(broken),
            Err(why @ SimError::Undecided { .. }) => ran.gaps.push(format!("precondition: {why}")),
            Err(error) => return Err(error),
        }
        let habits = &mut self.habits.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = attempt::run(&self.program, &mut layout, options, habits)?;
        ran.steps = outcome.steps;
        ran.faults.extend(outcome.faults);
        (ran.aborted_by, ran.printed) = (outcome.aborted_by, outcome.printed);
        ran.is_deadlocked = outcome.interrupted == Some(SimError::Stuck)
            || ran.faults.iter().any(|fault| fault.kind == Kind::Deadlock);
        ran.interrupted = outcome.interrupted;
        for (placed, track) in layout.tracks() {
            track.list(options.max_pieces, &mut ran.footprints);
            let is_excused = placed.written && (outcome.is_cut_short || ran.is_deadlocked);
            ran.excused.extend(is_excused.then_some(track.region.addresses.start));
        }
        Ok(ran)
    }
}
