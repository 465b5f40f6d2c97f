//! Runs a launch in the quickest way that gives the findings of the plain way.
//!
//! The first attempt spreads the blocks over the cores, and only [screens](crate::memory::Screen)
//! for races. If no block conflicts with another and nothing goes wrong, any order of the blocks
//! would have done the same, so the attempt stands. Otherwise memory is put back, and the blocks run
//! in order on one core, with a history of each object that the screen suspects. So findings never
//! depend on timing.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rustc_hash::FxHashSet;
use warpvet_ir::{ObjectId, Space};

use crate::lanes::{LANES, volume};
use crate::machine::{self, Redo};
use crate::memory::{Layout, Watch};
use crate::program::Program;
use crate::{Options, Outcome, SimError};

/// A thread is worth starting for about this many steps.
const STEPS_PER_WORKER: u64 = 20_000;
/// How many times each worker takes blocks, if all are equally quick.
const TURNS: u64 = 16;

/// What earlier launches of a kernel suggest. It changes only how long a launch takes.
#[derive(Default)]
pub struct Habits {
    /// The objects that have needed a history.
    suspects: FxHashSet<ObjectId>,
    has_faulted: bool,
    steps_per_warp: Option<u64>,
}

/// The blocks that several workers share out.
pub struct Crew {
    next: AtomicU64,
    blocks: u64,
    batch: u64,
    pub has_quit: AtomicBool,
}

impl Crew {
    /// The ranks of the blocks for one worker.
    pub fn ranks(&self) -> impl Iterator<Item = u64> {
        let batches = std::iter::repeat_with(|| self.next.fetch_add(self.batch, Relaxed));
        let batches = batches.take_while(|&first| first < self.blocks);
        batches.flat_map(|first| first..self.blocks.min(first + self.batch))
    }
}

/// After an error, the launch is too long for [`Options::patience`], and memory is as it was.
pub fn run(
    program: &Program,
    layout: &mut Layout,
    options: &Options,
    habits: &mut Habits,
) -> Result<Outcome, SimError> {
    let (grid, block) = (volume(layout.launch.grid), volume(layout.launch.block));
    let warps = grid.saturating_mul(block.div_ceil(LANES as u64));
    let guess =
        if program.effects.has_loops { STEPS_PER_WORKER } else { program.steps.len() as u64 };
    let steps = habits.steps_per_warp.unwrap_or(guess).saturating_mul(warps);
    let mut workers = (steps / STEPS_PER_WORKER).min(grid).min(options.workers as u64);
    if habits.has_faulted || program.effects.shows_order {
        workers = 1;
    }
    layout.choose_watches(program, options, |placed| habits.suspects.contains(&placed.id));
    loop {
        if layout.needs_order() {
            workers = 1;
        }
        let has_more = !options.is_plain && layout.focus(0);
        let is_screened = layout.objects.iter().any(|placed| placed.watch == Watch::Screen);
        let may_give_up = options.patience.is_some() && layout.is_watched();
        let may_be_undone = has_more || workers > 1 || is_screened || may_give_up;
        layout.keep_pages(may_be_undone || program.effects.has_clauses);
        let ended = match workers {
            0 | 1 => machine::run(program, layout, options, None),
            _ => run_together(program, layout, options, workers),
        };
        let redo = match ended {
            Ok(mut outcome) => {
                if has_more {
                    watch_other_parts(program, layout, options, &mut outcome);
                }
                habits.has_faulted = !outcome.faults.is_empty() || outcome.is_cut_short;
                habits.steps_per_warp = Some(outcome.steps.div_ceil(warps));
                return Ok(outcome);
            }
            Err(redo) => redo,
        };
        layout.tracks().for_each(|(_, track)| track.undo());
        match redo {
            Redo::TooLong(steps) => return Err(SimError::Steps(steps)),
            Redo::InOrder => workers = 1,
            Redo::WithHistory(home) => {
                let placed = &layout.objects[home];
                // A history of a buffer keeps its launch on one core, so only a small one is assumed.
                if placed.object.space == Space::Shared || placed.bytes <= 1 << 20 {
                    habits.suspects.insert(placed.id);
                }
                layout.watch_closely(home);
            }
        }
    }
}

/// Runs the launch again for each further part of its histories. Every run takes the same course.
fn watch_other_parts(
    program: &Program,
    layout: &mut Layout,
    options: &Options,
    first: &mut Outcome,
) {
    let options = &Options { patience: None, ..options.clone() };
    for part in 1.. {
        let has_more = layout.focus(part);
        layout.tracks().for_each(|(_, track)| track.undo());
        let again = machine::run(program, layout, options, None);
        machine::add_races(&mut first.faults, again.expect("the first run was not redone").faults);
        if !has_more {
            return;
        }
    }
}

fn run_together(
    program: &Program,
    layout: &Layout,
    options: &Options,
    workers: u64,
) -> Result<Outcome, Redo> {
    let blocks = volume(layout.launch.grid);
    let batch = (blocks / workers / TURNS).max(1);
    let crew = Crew { next: 0.into(), blocks, batch, has_quit: false.into() };
    let work = || {
        let ended = machine::run(program, layout, options, Some(&crew));
        crew.has_quit.fetch_or(ended.is_err(), Relaxed);
        ended.map(|outcome| outcome.steps)
    };
    let ends: Vec<Result<u64, Redo>> = std::thread::scope(|scope| {
        // The blocks of a thread that cannot be started go to the others.
        let start = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..workers).map_while(start).collect();
        let own = work();
        let join = |helper: std::thread::ScopedJoinHandle<'_, _>| {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        helpers.into_iter().map(join).chain([own]).collect()
    });
    match ends.iter().filter_map(|end| end.err()).max() {
        Some(redo) => Err(redo),
        None => Ok(Outcome { steps: ends.into_iter().flatten().sum(), ..Outcome::default() }),
    }
}
