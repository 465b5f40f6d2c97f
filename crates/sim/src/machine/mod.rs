//! One run of a launch.
//!
//! | file | job |
//! |---|---|
//! | `schedule` | which block, warp and lanes run next; jumps; spins |
//! | `state`, `registers` | what a block and its warps hold |
//! | `execute` | sends each instruction to one of the files below |
//! | `quick` | the fast paths, which are tried first |
//! | `screening` | in a live launch, what stands in for a history of accesses |
//! | `compute`, `floats` | arithmetic, and the float checks |
//! | `access`, `copy` | loads, stores, atomics and copies |
//! | `port` | the lane-by-lane work under those |
//! | `order` | what fences, atomics and meetings add to happens-before |
//! | `grid`, `barrier`, `collective` | waiting for the grid, a block and a warp |
//! | `print` | `printf` |
//! | `ensures` | what must hold of memory at the end |
//! | `cluster` | a cluster's barrier, and its blocks' shared memory |
//! | `report`, `log`, `trace`, `touches` | faults and their counts, the events of traced threads, and the bytes touched |

mod access;
mod barrier;
mod cells;
mod cluster;
mod collective;
mod compute;
mod copy;
mod ensures;
mod execute;
mod floats;
mod grid;
mod log;
mod order;
mod port;
mod print;
mod quick;
mod registers;
mod report;
mod schedule;
mod screening;
mod state;
mod touches;
mod trace;

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use rustc_hash::FxHashMap;
use warpvet_ir::{Inst, Kernel, Space};

pub use log::add_races;
pub use state::ThreadId;

use crate::lanes::{LANES, Permutation, volume};
use crate::live::Crew;
use crate::memory::{Clock, Conflict, Layout, Started, Store, Watch};
use crate::program::Program;
use crate::taint::Origins;
use crate::{FinalMemory, Options, Outcome, SimError, vector};
use log::Log;
use state::{Block, Warp};

/// Steps between looks at the clock and at the memory in use.
const LIMIT_INTERVAL: u64 = 1 << 12;

struct Machine<'a> {
    kernel: &'a Kernel,
    program: &'a Program<'a>,
    layout: &'a Layout<'a>,
    options: &'a Options,
    crew: Option<&'a Crew>,
    redo: Option<Redo>,
    patience: Option<u64>,
    /// Whether there are fast paths, and whether accesses to memory may take them.
    is_quick: bool,
    has_quick_accesses: bool,
    /// Whether any object has a history. Nothing else looks at what fences and atomics order.
    follows_order: bool,
    /// By position in the layout. Only global and constant objects' are used.
    globals: Vec<Store<'a>>,
    /// What has been released to the whole device at each address.
    signals: FxHashMap<u64, Clock>,
    started: Vec<Started>,
    grid: grid::GridBarrier,
    /// The blocks of the clusters that have started and not ended, in order. The running one has
    /// been taken from its `position`.
    resident: Vec<Block<'a>>,
    position: usize,
    /// The block and the warp that are running.
    block: Block<'a>,
    warp: usize,
    lane_order: [u8; LANES],
    origins: Origins,
    conflicts: Vec<Conflict>,
    log: Log,
    /// Changes whenever anything does that a spinning thread could notice.
    version: u64,
    steps: u64,
    next_limit_check: u64,
    /// How many more iterations of loops the warp and the block may run before others get a turn.
    warp_turn: i32,
    block_turn: i32,
    suspended_bytes: u64,
    omits_blocks: bool,
    /// Whether threads go on after a fault.
    goes_on: bool,
    has_halted: bool,
    aborted_by: Option<Inst>,
    is_stopped: bool,
    error: Option<SimError>,
    excluded_by: Option<Inst>,
    distance: Option<u64>,
    printed: Vec<u8>,
    touches: touches::Touches,
}

/// Why a run of a live launch is thrown away. Of two, the later tells more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Redo {
    /// Something has happened that must not depend on timing.
    InOrder,
    /// The object at this position may have a race.
    WithHistory(usize),
    /// It looks like taking this many steps.
    TooLong(u64),
}

/// Runs all of a launch's blocks, or those that it can take from a `crew`.
pub fn run(
    program: &Program,
    layout: &Layout,
    options: &Options,
    crew: Option<&Crew>,
) -> Result<Outcome, Redo> {
    let registers = registers::Registers::footprint(&program.registers, layout.launch.block);
    if registers > options.max_memory {
        let interrupted = Some(SimError::Memory(options.max_memory));
        let outcome = Outcome { interrupted, is_cut_short: true, ..Outcome::default() };
        return if crew.is_some() { Err(Redo::InOrder) } else { Ok(outcome) };
    }
    let mut lane_order = Permutation::new(layout.launch.schedule, LANES as u64).iter();
    let mut machine = Machine {
        kernel: program.kernel,
        program,
        layout,
        options,
        crew,
        redo: None,
        patience: options.patience.filter(|_| layout.is_watched()),
        is_quick: !options.is_plain && vector::is_available(),
        has_quick_accesses: layout.launch.schedule == 0 && !options.lists_touches,
        follows_order: layout.objects.iter().any(|placed| placed.watch == Watch::History),
        globals: layout
            .objects
            .iter()
            .map(|placed| Store::new(placed, 0, layout.is_live()))
            .collect(),
        signals: FxHashMap::default(),
        started: Vec::new(),
        grid: grid::GridBarrier::default(),
        resident: Vec::new(),
        position: 0,
        block: Block::default(),
        warp: 0,
        lane_order: std::array::from_fn(|_| lane_order.next().unwrap_or(0) as u8),
        origins: Origins::default(),
        conflicts: Vec::new(),
        log: Log::default(),
        version: 0,
        steps: 0,
        next_limit_check: 0,
        warp_turn: 0,
        block_turn: 0,
        suspended_bytes: 0,
        omits_blocks: false,
        goes_on: layout.is_live(),
        has_halted: false,
        aborted_by: None,
        is_stopped: false,
        error: None,
        excluded_by: None,
        distance: None,
        printed: Vec::new(),
        touches: touches::Touches::default(),
    };
    machine.run_grid();
    let mut unfinished = std::mem::take(&mut machine.resident);
    unfinished.push(std::mem::take(&mut machine.block));
    unfinished.iter_mut().for_each(|block| machine.leave_block(block));
    machine.check_crew();
    machine.check_ensures();
    machine.redo.map_or_else(|| Ok(machine.finish()), Err)
}

/// An instruction that only repeats another, for its checks, has a result that nothing uses.
fn is_used(kernel: &Kernel, inst: Inst) -> bool {
    let args = kernel.placed_insts().flat_map(|user| kernel.insts[user].args.iter().copied());
    let mut all = args.chain(kernel.blocks.values().flat_map(|block| block.terminator.args()));
    all.any(|arg| kernel.insts[inst].results.contains(&arg))
}

impl Machine<'_> {
    #[inline]
    fn warp(&self) -> &Warp {
        &self.block.warps[self.warp]
    }

    #[inline]
    fn warp_mut(&mut self) -> &mut Warp {
        &mut self.block.warps[self.warp]
    }

    /// A lane of the running warp.
    #[inline]
    fn thread(&self, lane: usize) -> ThreadId {
        ThreadId { block: self.block.serial, warp: self.warp as u8, lane: lane as u8 }
    }

    fn abandon(&mut self, error: SimError) {
        self.error.get_or_insert(error);
        self.is_stopped = true;
    }

    #[cold]
    fn redo(&mut self, redo: Redo) {
        (self.redo, self.is_stopped) = (self.redo.max(Some(redo)), true);
    }

    fn check_crew(&mut self) {
        let Some(crew) = self.crew else { return };
        let is_amiss = self.log.has_faults() || self.has_halted || self.error.is_some();
        if is_amiss || crew.has_quit.load(Relaxed) {
            self.redo(Redo::InOrder);
        }
    }

    #[inline]
    fn check_limits(&mut self) {
        if self.steps >= self.next_limit_check {
            self.check_limits_now();
        }
    }

    #[cold]
    fn check_limits_now(&mut self) {
        let Options { max_steps, max_memory, deadline, .. } = *self.options;
        self.next_limit_check = (self.steps + LIMIT_INTERVAL).min(max_steps.saturating_add(1));
        self.check_crew();
        let projected = self.steps / self.started.len().max(1) as u64;
        let projected = projected.saturating_mul(volume(self.layout.launch.grid));
        if self.steps > LIMIT_INTERVAL && self.patience.is_some_and(|most| projected > most) {
            self.redo(Redo::TooLong(projected));
        }
        let memory = self.globals.iter().map(Store::footprint).sum::<u64>()
            + self.block.footprint()
            + self.suspended_bytes
            + self.origins.footprint()
            + self.log.footprint()
            + (self.started.len() * size_of::<Started>()) as u64;
        if self.steps > max_steps || self.block.now > u32::MAX / 2 {
            self.abandon(SimError::Steps(max_steps.min(self.steps)));
        } else if memory > max_memory {
            self.abandon(SimError::Memory(max_memory));
        } else if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            self.abandon(SimError::Deadline);
        }
    }

    fn finish(mut self) -> Outcome {
        self.draw_faults();
        let is_whole = !self.has_halted && !self.is_stopped && !self.omits_blocks;
        let (mut faults, trace) = self.log.finish(|inst| is_whole && is_used(self.kernel, inst));
        let mut interrupted = self.error;
        if self.excluded_by.is_some() {
            (faults, interrupted) = (Vec::new(), None);
        }
        let globals = self.globals.into_iter();
        let written = globals.filter(|store| {
            store.placed.written
                && store.placed.object.space == Space::Global
                && store.placed.member.is_none()
                && store.placed.region.is_none()
        });
        let pages = written.map(|store| (store.placed.id, store.into_pages())).collect();
        Outcome {
            faults,
            excluded_by: self.excluded_by,
            interrupted,
            is_cut_short: self.has_halted || self.is_stopped,
            aborted_by: self.aborted_by,
            distance: self.distance,
            printed: self.printed,
            steps: self.steps,
            trace,
            memory: FinalMemory { pages },
            touches: self.touches.list(),
        }
    }
}
