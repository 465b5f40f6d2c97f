//! Chooses what runs next.
//!
//! A block runs until it ends, and a warp until it waits, unless they go round loops for long or
//! spin; then others get a turn. Lanes that repeat a loop with nothing changed sleep until memory
//! changes, so a lock costs little and a deadlock is certain, not a timeout.

use rustc_hash::FxHashSet;

use super::report::Use;
use super::state::{Block, Poll};
use super::{Machine, quick};
use crate::lanes::{LANES, Mask, Permutation, filter, first, scatter, unrank, volume};
use crate::memory::Started;
use crate::program::{Jump, Pc, Step};
use crate::vector::{Active, passing, vectorized};

const WARP_TURN: i32 = 1 << 12;
const BLOCK_TURN: i32 = 1 << 20;
/// What one iteration of a loop that may be waiting takes from those turns.
const WARP_POLL: i32 = 1 << 6;
const BLOCK_POLL: i32 = 1 << 10;

vectorized! {
    fn run_quickly(machine: &mut Machine, active: &mut Active) {
        machine.run_warp::<true>(active);
    }
}

impl<'a> Machine<'a> {
    pub(super) fn run_grid(&mut self) {
        let launch = self.layout.launch;
        let shape = self.kernel.rules.cluster_shape();
        let cluster_of = |block: [u32; 3]| [0, 1, 2].map(|axis| block[axis] / shape[axis]);
        let (clusters, size) = (cluster_of(launch.grid), volume(shape) as usize);
        let mut seen = FxHashSet::default();
        let listed = launch.only_blocks.as_ref().map(|blocks| {
            let all = blocks.iter().copied().map(cluster_of);
            all.filter(|&cluster| seen.insert(cluster)).collect::<Vec<_>>()
        });
        let count = listed.as_ref().map_or(volume(clusters), |listed| listed.len() as u64);
        self.omits_blocks = count < volume(clusters);
        let ranks: &mut dyn Iterator<Item = u64> = match self.crew {
            Some(crew) => &mut crew.ranks(),
            None => &mut Permutation::new(launch.schedule, count).iter(),
        };
        let mut waiting = ranks.map(|rank| match &listed {
            Some(listed) => listed[rank as usize],
            None => unrank(rank, clusters),
        });

        let (mut spare, mut progressed) = (Vec::new(), true);
        while std::mem::take(&mut progressed) {
            if let Some(cluster) = waiting.next() {
                for within in (0..size as u64).map(|rank| unrank(rank, shape)) {
                    let index = [0, 1, 2].map(|axis| cluster[axis] * shape[axis] + within[axis]);
                    let block =
                        spare.pop().unwrap_or_else(|| Block::new(self.program, self.layout));
                    let block = self.start(block, index);
                    self.resident.push(block);
                }
            }
            self.suspended_bytes = self.resident.iter().skip(1).map(Block::footprint).sum();
            let mut first = 0;
            while first < self.resident.len() {
                let cluster = first..first + size;
                for position in cluster.clone() {
                    self.position = position;
                    std::mem::swap(&mut self.block, &mut self.resident[position]);
                    progressed |= self.run_block();
                    std::mem::swap(&mut self.block, &mut self.resident[position]);
                    if self.is_stopped {
                        return;
                    }
                }
                progressed |= self.open_cluster_barrier(cluster.clone());
                if self.resident[cluster.clone()].iter().all(Block::is_finished) {
                    for position in cluster.rev() {
                        let mut block = self.resident.remove(position);
                        self.started[block.serial as usize].sealed = !block.has_released;
                        self.leave_block(&mut block);
                        spare.push(block);
                    }
                } else {
                    first += size;
                }
            }
        }
        let unfinished = self.resident.iter().enumerate().filter(|(_, block)| !block.is_finished());
        // A block that waits for its cluster is not the one at fault.
        let culprit = unfinished.min_by_key(|(_, block)| block.waits_for_cluster());
        if let Some((position, _)) = culprit {
            self.block = self.resident.swap_remove(position);
            self.report_endless_spin();
        }
    }

    fn start(&mut self, mut block: Block<'a>, index: [u32; 3]) -> Block<'a> {
        block.start(self.program, self.layout, self.started.len() as u32, index);
        self.started.push(Started { index, sealed: false });
        let shape = self.layout.launch.block;
        for traced in self.options.trace.iter().filter(|traced| traced.block == index) {
            if let Some(rank) =
                (0..volume(shape)).find(|&rank| unrank(rank, shape) == traced.thread)
            {
                block.warps[rank as usize / LANES].traced |= 1 << (rank as usize % LANES);
            }
        }
        block
    }

    /// Runs the block until it ends, must wait for another or has had its turn. Says whether
    /// anything happened.
    fn run_block(&mut self) -> bool {
        let order = Permutation::new(self.layout.launch.schedule, self.block.warps.len() as u64);
        let before = self.steps;
        let active = &mut { Active::ALL };
        self.block_turn = BLOCK_TURN;
        while self.block_turn > 0 && !self.is_stopped {
            let round = self.steps;
            for warp in order.iter() {
                self.select_warp(warp as usize);
                let warp = self.warp();
                if warp.is_idle() {
                    continue;
                }
                match self.is_quick {
                    // SAFETY: that is set only if vector instructions are available.
                    true => unsafe { run_quickly(self, active) },
                    false => self.run_warp::<false>(active),
                }
            }
            if self.steps == round && (self.is_stopped || !self.resolve_waits()) {
                break;
            }
        }
        self.steps != before
    }

    #[inline]
    pub(super) fn select_warp(&mut self, warp: usize) {
        self.warp = warp;
        self.block.registers.select_warp(warp);
    }

    #[inline(always)]
    fn run_warp<const QUICK: bool>(&mut self, active: &mut Active) {
        let schedule = self.layout.launch.schedule;
        let later_paths_first = schedule > 1 && scatter(schedule) >> 63 == 1;
        self.warp_turn = WARP_TURN;
        self.wake();
        while self.warp_turn > 0 && !self.is_stopped {
            if self.warp().ready.is_empty() {
                self.complete_collectives();
                self.wake();
                let warp = self.warp_mut();
                warp.ready.take_from(&mut warp.deferred);
            }
            let Some((pc, mask)) = self.warp_mut().ready.pop(later_paths_first) else { return };
            self.run_lanes::<QUICK>(pc, mask, active);
            self.check_limits();
        }
    }

    #[inline]
    fn wake(&mut self) {
        let (version, warp) = (self.version, self.warp_mut());
        if warp.slept_at != version {
            warp.ready.take_from(&mut warp.asleep);
            warp.slept_at = version;
        }
    }

    /// Runs converged lanes until they part, wait or end, or others of the warp should run.
    #[inline(always)]
    fn run_lanes<const QUICK: bool>(&mut self, mut pc: Pc, mut mask: Mask, active: &mut Active) {
        let (steps, shortcuts) = (&self.program.steps[..], &self.program.shortcuts[..]);
        let is_traced = self.warp().traced & mask != 0;
        let is_quick = QUICK && !is_traced;
        let measured = self.options.measure.map(|check| check.inst);
        let is_measured =
            |pc: Pc| matches!(&steps[pc as usize], Step::Inst(it) if Some(it.inst) == measured);
        loop {
            active.set(mask);
            while is_quick
                && let Some(shortcut) = &shortcuts[pc as usize]
                && !(measured.is_some() && is_measured(pc))
                && self.take_shortcut(shortcut, active)
            {
                pc += shortcut.steps;
                self.steps += u64::from(shortcut.steps);
            }
            self.steps += 1;
            let jump = match &steps[pc as usize] {
                Step::Inst(instruction) => {
                    if is_traced {
                        self.trace_line(self.kernel.insts[instruction.inst].loc, mask);
                    }
                    // SAFETY: `QUICK` says that vector instructions are available.
                    let is_done = is_quick
                        && self.has_quick_accesses
                        && unsafe { quick::run(self, instruction, active) };
                    if !is_done {
                        mask = self.execute(instruction, pc, mask) & self.warp().live;
                    }
                    if mask == 0 {
                        return;
                    }
                    pc += 1;
                    continue;
                }
                Step::Jump(jump) => jump,
                Step::Branch { condition, jumps, loc } => {
                    if is_traced {
                        self.trace_line(*loc, mask);
                    }
                    mask = self.require_defined(*condition, mask, Use::Branch(*loc));
                    let values = self.block.registers.lanes(*condition);
                    let taken = mask & passing(|lane| values[lane] != 0);
                    if taken != 0 && taken != mask || mask == 0 {
                        for (jump, mask) in jumps.iter().zip([taken, mask & !taken]) {
                            self.suspend(jump, mask, active);
                        }
                        return;
                    }
                    &jumps[usize::from(taken == 0)]
                }
                Step::Exit => return self.warp_mut().live &= !mask,
                Step::Abort => return self.halt(mask),
            };
            if !self.warp().ready.is_empty() {
                return self.suspend(jump, mask, active);
            }
            if !self.jump(jump, mask, active) {
                return;
            }
            pc = jump.target;
        }
    }

    /// Takes a jump, and leaves it to the warp to choose who runs next.
    #[inline(always)]
    fn suspend(&mut self, jump: &Jump, mask: Mask, active: &mut Active) {
        if mask != 0 && self.jump(jump, mask, active) {
            self.warp_mut().ready.add(jump.target, mask);
        }
    }

    /// Takes a jump. Says whether the lanes can run on, or else puts them aside.
    #[inline(always)]
    fn jump(&mut self, jump: &Jump, mask: Mask, active: &mut Active) -> bool {
        let spinning = if jump.polls.is_some() { self.spinning(jump, mask) } else { 0 };
        let registers = &mut self.block.registers;
        if !jump.moves.is_empty() || jump.counter.is_some() {
            active.set(mask);
        }
        if jump.overlapping {
            registers.copy_at_once(&jump.moves, mask);
        } else {
            for &(to, from) in &jump.moves {
                registers.copy(to, from, active);
            }
        }
        if !jump.repeats {
            return true;
        }
        if let Some(counter) = jump.counter {
            let counts = registers.lanes_mut(counter);
            for (count, active) in counts.iter_mut().zip(&active.lanes) {
                *count += active & 1;
            }
        }
        self.check_limits();
        self.warp_turn -= 1;
        self.block_turn -= 1;
        if spinning == mask {
            self.wake();
            self.warp_mut().asleep.add(jump.target, mask);
            return false;
        }
        if self.warp_turn <= 0 || self.is_stopped {
            self.warp_mut().deferred.add(jump.target, mask);
            return false;
        }
        true
    }

    /// The lanes that have just run a whole iteration in which nothing changed.
    fn spinning(&mut self, jump: &Jump, mask: Mask) -> Mask {
        self.warp_turn -= WARP_POLL;
        self.block_turn -= BLOCK_POLL;
        let (header, version) = (jump.target, self.version);
        let poll = jump.polls.map(|read| Poll { header, lanes: mask, version, read });
        let last = std::mem::replace(&mut self.warp_mut().last_poll, poll);
        let Some(last) = last.filter(|last| last.header == header && last.version == version)
        else {
            return 0;
        };
        let registers = &self.block.registers;
        let is_unchanged = |lane| {
            jump.moves
                .iter()
                .all(|&(to, from)| registers.lanes(to)[lane] == registers.lanes(from)[lane])
        };
        filter(mask & last.lanes, is_unchanged)
    }

    /// Ends lanes whose further course means nothing.
    pub(super) fn halt(&mut self, mask: Mask) {
        self.has_halted |= mask != 0;
        self.warp_mut().halt(mask);
    }

    /// Ends lanes that have a fault, unless threads go on after one.
    pub(super) fn halt_faulty(&mut self, mask: Mask) {
        if !self.goes_on {
            self.halt(mask);
        }
    }

    /// Reports that all remaining threads spin or wait, unless one that did not run to its end
    /// could have freed them.
    fn report_endless_spin(&mut self) {
        if self.has_halted || self.omits_blocks {
            return;
        }
        let Some(warp) = self.block.warps.iter().position(|warp| !warp.asleep.is_empty()) else {
            return self.report_absent_blocks();
        };
        self.select_warp(warp);
        if let Some(poll) = self.warp().last_poll {
            let lane = first(self.warp().asleep.lanes());
            self.report_deadlock(
                poll.read,
                lane,
                "spins on a value that no thread can still change",
            );
        }
    }
}
