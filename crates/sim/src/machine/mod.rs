//! One run of a launch.
//!
//! | file | job |
//! |---|---|
//! | `schedule` | which block, warp and lanes run next; jumps; spins |
//! | `state`, `registers` | what a block and its warps hold |
//! | `execute` | sends each instruction to one of the files below |
//! | `compute`, `floats` | arithmetic, and the float checks |
//! | `access`, `copy` | loads, stores, atomics and copies |
//! | `port` | the lane-by-lane work under those |
//! | `order` | what fences, atomics and meetings add to happens-before |
//! | `grid`, `barrier`, `collective` | waiting for the grid, a block and a warp |
//! | `print` | `printf` |
//! | `ensures` | what must hold of memory at the end |
//! | `cluster` | a cluster's barrier, and its blocks' shared memory |
//! | `report`, `trace`, `touches` | faults, the events of traced threads, and the bytes touched |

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
mod order;
mod port;
mod print;
mod registers;
mod report;
mod schedule;
mod state;
mod touches;
mod trace;

use std::time::Instant;

use rustc_hash::FxHashMap;
use warpvet_ir::{Inst, Kernel, Space};

pub use state::ThreadId;

use crate::lanes::{LANES, Permutation};
use crate::memory::{Clock, Conflict, Layout, Started, Store};
use crate::program::Program;
use crate::taint::Origins;
use crate::{FinalMemory, Options, Outcome, SimError};
use report::Log;
use state::{Block, Warp};

/// Steps between looks at the clock and at the memory in use.
const LIMIT_INTERVAL: u64 = 1 << 12;

struct Machine<'a> {
    kernel: &'a Kernel,
    program: &'a Program<'a>,
    layout: &'a Layout<'a>,
    options: &'a Options,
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
    is_aborted: bool,
    is_stopped: bool,
    error: Option<SimError>,
    excluded_by: Option<Inst>,
    distance: Option<u64>,
    printed: Vec<u8>,
    touches: touches::Touches,
}

pub fn run(program: &Program, layout: &Layout, options: &Options) -> Outcome {
    let registers = registers::Registers::footprint(&program.registers, layout.launch.block);
    if registers > options.max_memory {
        let interrupted = Some(SimError::Memory(options.max_memory));
        return Outcome { interrupted, is_cut_short: true, ..Outcome::default() };
    }
    let mut lane_order = Permutation::new(layout.launch.schedule, LANES as u64).iter();
    let mut machine = Machine {
        kernel: program.kernel,
        program,
        layout,
        options,
        globals: layout.objects.iter().map(|placed| Store::new(placed, 0)).collect(),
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
        is_aborted: false,
        is_stopped: false,
        error: None,
        excluded_by: None,
        distance: None,
        printed: Vec::new(),
        touches: touches::Touches::default(),
    };
    machine.run_grid();
    machine.check_ensures();
    machine.finish()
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
            is_aborted: self.is_aborted,
            distance: self.distance,
            printed: self.printed,
            steps: self.steps,
            trace,
            memory: FinalMemory { pages },
            touches: self.touches.list(),
        }
    }
}
