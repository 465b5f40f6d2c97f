//! The state of a block and its warps.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpvet_ir::{Inst, Quantity, Queue, Space};

use super::cluster::ClusterBarrier;
use super::order::{Knowledge, ThreadOrder};
use super::registers::Registers;
use crate::lanes::{LANES, Mask, successor, volume};
use crate::memory::{BLOCK_START, Clock, Layout, Screen, Store, Watch};
use crate::program::{Pc, Program};

/// A thread, with its block numbered by when it started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ThreadId {
    pub block: u32,
    pub warp: u8,
    pub lane: u8,
}

impl ThreadId {
    #[inline]
    pub fn mask(self) -> Mask {
        1 << self.lane
    }

    #[inline]
    pub fn rank(self) -> u64 {
        u64::from(self.warp) * LANES as u64 + u64::from(self.lane)
    }
}

#[derive(Default)]
pub struct Block<'a> {
    pub serial: u32,
    pub warps: Vec<Warp>,
    pub registers: Registers,
    /// By position in the layout. Only shared and private objects' are used.
    pub stores: Vec<Store<'a>>,
    /// By position too, and the positions of those that the block has used.
    pub screens: Vec<Screen>,
    pub screened: Vec<usize>,
    /// The counter that stamps accesses, and its value after the last barrier for each space.
    pub now: u32,
    pub shared_barrier: u32,
    pub global_barrier: u32,
    /// What has been released to this block at each address.
    pub signals: FxHashMap<u64, Clock>,
    pub has_released: bool,
    /// How often its threads have gone on with garbage.
    pub guesses: u32,
    /// The number of the grid's barrier at which the block has been counted, while it waits there.
    pub grid_round: Option<u64>,
    pub cluster: ClusterBarrier,
    /// The barriers with a thread count that have not yet opened, by id.
    pub counted: FxHashMap<u32, CountedBarrier>,
    /// The accesses that wait for each signal and phase.
    pub attached: FxHashMap<[u64; 2], Vec<Attached>>,
    /// The copies waited for since the last barrier, if a barrier might not order their memory.
    pub landed: Vec<Attached>,
}

#[derive(Default)]
pub struct CountedBarrier {
    pub threads: u32,
    /// The lanes of each warp that have arrived, waiting or not.
    pub arrivals: Vec<(usize, Mask)>,
    pub knowledge: Knowledge,
}

/// Every live lane is running, or else in one of `ready`, `deferred`, `asleep` and `waits`.
#[derive(Default)]
pub struct Warp {
    /// The lanes that the launch has, those that have not ended, and those that a fault ended.
    pub present: Mask,
    pub live: Mask,
    pub halted: Mask,
    /// Lanes that have synchronised with a halted one, and so miss what it would have written.
    pub misled: Mask,
    pub traced: Mask,
    /// Lanes that have arrived at the cluster's barrier since it last opened.
    pub in_cluster_barrier: Mask,
    pub ready: Groups,
    /// Lanes that used up a turn, and run again when no others can.
    pub deferred: Groups,
    /// Lanes in a loop that cannot end until the machine's version moves on from `slept_at`.
    pub asleep: Groups,
    pub slept_at: u64,
    /// The last time that lanes repeated a loop which waits for another thread.
    pub last_poll: Option<Poll>,
    pub waits: SmallVec<[Wait; 2]>,
    /// One for each lane, or none until the warp has a use for them.
    pub orders: Vec<ThreadOrder>,
    /// For each lane and queue that has been used.
    pub copies: FxHashMap<(usize, Queue), AsyncCopies>,
}

#[derive(Clone, Copy)]
pub struct Poll {
    pub header: Pc,
    pub lanes: Mask,
    pub version: u64,
    pub read: Inst,
}

#[derive(Clone, Copy)]
pub struct Wait {
    pub pc: Pc,
    pub lanes: Mask,
    pub on: Awaited,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Awaited {
    /// The lanes of this mask.
    Warp(Mask),
    /// The whole block, at the barrier with this id.
    Block(u32),
    /// A number of threads, at the barrier with this id.
    Count(u32),
    /// Every block of the cluster.
    Cluster,
    /// Every block.
    Grid,
}

/// A thread's asynchronous copies that are still in flight.
#[derive(Clone, Default)]
pub struct AsyncCopies {
    pub uncommitted: Vec<InFlight>,
    pub groups: VecDeque<Vec<InFlight>>,
}

/// One end of an asynchronous copy.
#[derive(Clone, Copy)]
pub struct InFlight {
    pub pc: Pc,
    pub object: usize,
    pub offset: u64,
    pub bytes: u64,
    pub writes: bool,
}

/// An access that any thread can complete, and who attached it when.
#[derive(Clone, Copy)]
pub struct Attached {
    pub access: InFlight,
    pub thread: ThreadId,
    pub time: u32,
}

/// Lanes and the steps that they are at, with the lowest step last.
#[derive(Default)]
pub struct Groups(SmallVec<[(Pc, Mask); 4]>);

impl Groups {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn add(&mut self, pc: Pc, lanes: Mask) {
        if lanes == 0 {
            return;
        }
        match self.0.binary_search_by(|&(other, _)| pc.cmp(&other)) {
            Err(index) if index == self.0.len() => self.0.push((pc, lanes)),
            Ok(index) => self.0[index].1 |= lanes,
            Err(index) => self.0.insert(index, (pc, lanes)),
        }
    }

    #[inline]
    pub fn take_from(&mut self, other: &mut Groups) {
        while let Some((pc, lanes)) = other.0.pop() {
            self.add(pc, lanes);
        }
    }

    #[inline]
    pub fn pop(&mut self, highest: bool) -> Option<(Pc, Mask)> {
        if highest && !self.0.is_empty() { Some(self.0.remove(0)) } else { self.0.pop() }
    }

    pub fn lanes(&self) -> Mask {
        self.0.iter().fold(0, |all, (_, lanes)| all | lanes)
    }
}

impl Warp {
    /// Whether only another warp can let it go on.
    #[inline]
    pub fn is_idle(&self) -> bool {
        let is_own = |wait: &Wait| matches!(wait.on, Awaited::Warp(_));
        self.ready.is_empty()
            && self.deferred.is_empty()
            && self.asleep.is_empty()
            && !self.waits.iter().any(is_own)
    }

    pub fn exited(&self) -> Mask {
        self.present & !self.live & !self.halted
    }

    pub fn halt(&mut self, lanes: Mask) {
        self.live &= !lanes;
        self.halted |= lanes;
    }

    /// Lets those of `lanes` go on whose wait passes `test`.
    pub fn resume(&mut self, lanes: Mask, test: impl Fn(&Wait) -> bool) {
        self.waits.retain_mut(|wait| {
            if test(wait) {
                self.ready.add(wait.pc + 1, wait.lanes & lanes);
                wait.lanes &= !lanes;
            }
            wait.lanes != 0
        });
    }
}

impl<'a> Block<'a> {
    /// A block that can be started any number of times.
    pub fn new(program: &Program, layout: &'a Layout<'a>) -> Self {
        let (launch, plan) = (layout.launch, &program.registers);
        let threads = volume(launch.block);
        let mut registers = Registers::new(plan, launch.block);
        for &(register, value) in &plan.leaves {
            registers.lanes_mut(register).fill(layout.leaf(value));
        }
        let mut next = [0; 3];
        let warps = (0..threads.div_ceil(LANES as u64)).map(|warp| {
            let first = warp * LANES as u64;
            let count = (threads - first).min(LANES as u64);
            let places: [[u32; 3]; LANES] = std::array::from_fn(|_| {
                let place = next;
                next = successor(next, launch.block);
                place
            });
            registers.select_warp(warp as usize);
            for (register, var) in &plan.launch {
                if var.quantity == Quantity::ThreadIdx {
                    let places = &places[..count as usize];
                    for (place, value) in places.iter().zip(registers.lanes_mut(*register)) {
                        *value = place[usize::from(var.axis)].into();
                    }
                }
            }
            Warp { present: Mask::MAX >> (LANES as u64 - count), ..Warp::default() }
        });
        let warps = warps.collect();
        let stores = layout
            .simulated()
            .iter()
            .map(|placed| Store::new(placed, threads, layout.is_live()))
            .collect();
        let screened = layout.objects.iter().rposition(|placed| placed.watch == Watch::Screen);
        let screens = (0..screened.map_or(0, |last| last + 1)).map(|_| Screen::default()).collect();
        Block { warps, registers, stores, screens, ..Block::default() }
    }

    pub fn start(&mut self, program: &Program, layout: &Layout, serial: u32, index: [u32; 3]) {
        for (register, var) in &program.registers.launch {
            let values = match var.quantity {
                Quantity::ThreadIdx => continue,
                Quantity::BlockIdx => index,
                Quantity::BlockDim => layout.launch.block,
                Quantity::GridDim => layout.launch.grid,
            };
            self.registers.lanes_mut(*register).fill(values[usize::from(var.axis)].into());
        }
        for warp in &mut self.warps {
            *warp = Warp { present: warp.present, live: warp.present, ..Warp::default() };
            warp.ready.add(0, warp.present);
        }
        self.stores.iter_mut().for_each(Store::reset);
        self.signals.clear();
        self.cluster = ClusterBarrier::default();
        self.counted.clear();
        self.attached.clear();
        self.landed.clear();
        self.guesses = 0;
        (self.serial, self.has_released, self.grid_round) = (serial, false, None);
        (self.now, self.shared_barrier, self.global_barrier) =
            (BLOCK_START, BLOCK_START, BLOCK_START);
    }

    pub fn is_finished(&self) -> bool {
        self.warps.iter().all(|warp| warp.live == 0)
    }

    pub fn has_halted(&self) -> bool {
        self.warps.iter().any(|warp| warp.halted != 0)
    }

    /// Every wait in the block, with its warp.
    pub fn waits(&self) -> impl Iterator<Item = (usize, Wait)> {
        let warps = self.warps.iter().enumerate();
        warps.flat_map(|(index, warp)| warp.waits.iter().map(move |&wait| (index, wait)))
    }

    #[inline]
    pub fn barrier_time(&self, space: Space) -> u32 {
        if space == Space::Shared { self.shared_barrier } else { self.global_barrier }
    }

    pub fn footprint(&self) -> u64 {
        self.registers.bytes() + self.stores.iter().map(Store::footprint).sum::<u64>()
    }
}
