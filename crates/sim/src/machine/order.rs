//! What fences, atomics and meetings of threads add to happens-before.
//!
//! As in PTX's memory model, a release is a fence and then an atomic write, an acquire is an
//! atomic read and then a fence, and the two synchronise if the read sees the write, directly or
//! through other read-modify-writes, and every scope covers both threads. A barrier may stand
//! between a fence and its atomic, which another thread then performs.

use warpvet_ir::{Atomicity, Scope, Space};

use super::{Machine, ThreadId};
use crate::EventKind;
use crate::lanes::{LANES, Mask, lanes};
use crate::memory::{BLOCK_START, Clock};
use crate::program::Instruction;

/// What an mbarrier's ended phases have released is kept this many bytes into it.
const ENDED_PHASES: u64 = 1;

#[derive(Clone, Default)]
pub struct ThreadOrder {
    known: Knowledge,
    /// What a fence of block scope would add to the thread's past.
    observed_in_block: Clock,
    /// The thread's last release to its block, and to the device.
    block_release: Option<Release>,
    device_release: Option<Release>,
}

/// What threads share when they meet.
#[derive(Clone, Default)]
pub struct Knowledge {
    past: Clock,
    /// What a fence of device scope would add to `past`.
    observed: Clock,
    /// What other threads of the block have released to the device.
    relayed: Clock,
    pub is_misled: bool,
}

/// A thread's past at some moment.
#[derive(Clone)]
struct Release {
    past: Clock,
    thread: ThreadId,
    time: u32,
    barrier: u32,
}

impl Release {
    fn add_to(&self, clock: &mut Clock) {
        let Release { past, thread, time, barrier } = self;
        clock.join(past);
        clock.learn_lanes(thread.block, thread.warp, thread.mask(), *time);
        if *barrier > BLOCK_START {
            clock.learn_block(thread.block, *barrier);
        }
    }
}

impl ThreadOrder {
    #[inline]
    pub fn clock(&self) -> &Clock {
        &self.known.past
    }
}

impl Knowledge {
    pub fn join(&mut self, other: &Knowledge) {
        self.is_misled |= other.is_misled;
        self.past.join(&other.past);
        self.observed.join(&other.observed);
        self.relayed.join(&other.relayed);
    }

    fn is_same(&self, other: &Knowledge) -> bool {
        self.past.is_same(&other.past)
            && self.observed.is_same(&other.observed)
            && self.relayed.is_same(&other.relayed)
    }

    fn is_empty(&self) -> bool {
        self.is_same(&Knowledge::default())
    }
}

impl Machine<'_> {
    fn order(&mut self, lane: usize) -> &mut ThreadOrder {
        let orders = &mut self.warp_mut().orders;
        orders.resize_with(LANES, ThreadOrder::default);
        &mut orders[lane]
    }

    /// Begins a new time in the block, and gives it.
    pub(super) fn tick(&mut self) -> u32 {
        self.block.now += 1;
        self.block.now
    }

    fn release(&mut self, lane: usize, time: u32) -> Release {
        let (thread, barrier) = (self.thread(lane), self.block.global_barrier);
        Release { past: self.order(lane).known.past.clone(), thread, time, barrier }
    }

    pub(super) fn fence(
        &mut self,
        step: &Instruction,
        Atomicity { scope, order }: Atomicity,
        mask: Mask,
    ) {
        self.trace(step, EventKind::Sync, mask, |_, _| format!("passes a fence of {scope} scope"));
        if scope == Scope::Thread || !self.follows_order {
            return;
        }
        let time = self.tick();
        for lane in lanes(mask) {
            if order.acquires() {
                let thread = self.order(lane);
                thread.known.past.join(&std::mem::take(&mut thread.observed_in_block));
                if scope >= Scope::Device {
                    thread.known.past.join(&std::mem::take(&mut thread.known.observed));
                }
            }
            if order.releases() {
                let release = Some(self.release(lane, time));
                let thread = self.order(lane);
                if scope >= Scope::Device {
                    thread.device_release = release.clone();
                }
                thread.block_release = release;
            }
        }
    }

    /// The read of an atomic: takes what was released at its address.
    pub(super) fn observe(
        &mut self,
        step: &Instruction,
        space: Space,
        lane: usize,
        Atomicity { scope, order }: Atomicity,
    ) {
        let may_acquire =
            self.follows_order && self.program.effects.before_acquire.contains(step.inst);
        if scope == Scope::Thread || !may_acquire {
            return;
        }
        let address = self.block.registers.lanes(step.args[0])[lane];
        let shift =
            if self.program.effects.awaiting.contains(step.inst) { ENDED_PHASES } else { 0 };
        let (home, own) = self.home_of(address);
        if let Some(signal) = home.signals.get(&(own + shift)).cloned() {
            let thread = self.order(lane);
            let into = if order.acquires() {
                &mut thread.known.past
            } else {
                &mut thread.observed_in_block
            };
            into.join(&signal);
        }
        if scope >= Scope::Device
            && space == Space::Global
            && let Some(signal) = self.signals.get(&self.layout.plain(address)).cloned()
        {
            let known = &mut self.order(lane).known;
            if order.acquires() { &mut known.past } else { &mut known.observed }.join(&signal);
        }
    }

    /// Hands what has been released at an mbarrier to those who wait for its phase.
    pub(super) fn end_phase(&mut self, step: &Instruction, mask: Mask) {
        for lane in lanes(mask) {
            let (home, own) = self.home_of(self.block.registers.lanes(step.args[0])[lane]);
            let released = home.signals.get(&own).cloned().unwrap_or_default();
            home.signals.insert(own.wrapping_add(ENDED_PHASES), released);
        }
    }

    /// The write of an atomic: leaves what the thread has released at its address. A store
    /// `replaces` what was there, and a read-modify-write adds to it.
    pub(super) fn signal(
        &mut self,
        step: &Instruction,
        space: Space,
        lane: usize,
        Atomicity { scope, order }: Atomicity,
        replaces: bool,
    ) {
        if !self.follows_order {
            return;
        }
        let address = self.block.registers.lanes(step.args[0])[lane];
        if replaces {
            let (home, own) = self.home_of(address);
            home.signals.remove(&own);
            self.signals.remove(&self.layout.plain(address));
        }
        if scope == Scope::Thread || space == Space::Private {
            return;
        }
        let own = order.releases().then(|| {
            let time = self.tick();
            self.release(lane, time)
        });
        let Some(thread) = self.block.warps[self.warp].orders.get(lane) else { return };
        if let Some(release) = own.as_ref().or(thread.block_release.as_ref()).cloned() {
            let (home, own) = self.home_of(address);
            release.add_to(home.signals.entry(own).or_default());
        }
        let thread = &self.block.warps[self.warp].orders[lane];
        let release = own.as_ref().or(thread.device_release.as_ref());
        let has_news = release.is_some() || !thread.known.relayed.is_empty();
        if scope >= Scope::Device && space == Space::Global && has_news {
            let signal = self.signals.entry(self.layout.plain(address)).or_default();
            signal.join(&thread.known.relayed);
            release.inspect(|release| release.add_to(signal));
            self.block.has_released = true;
        }
    }

    /// Adds what some lanes of a warp know to what a meeting shares. With a `time`, that includes
    /// their own accesses before it.
    pub(super) fn contribute(
        &self,
        shared: &mut Knowledge,
        warp: usize,
        mask: Mask,
        time: Option<u32>,
    ) {
        let state = &self.block.warps[warp];
        shared.is_misled |= (state.halted | state.misled) & mask != 0;
        let mut previous: Option<&Knowledge> = None;
        for thread in lanes(mask).filter_map(|lane| state.orders.get(lane)) {
            if !previous.replace(&thread.known).is_some_and(|known| known.is_same(&thread.known)) {
                shared.join(&thread.known);
            }
            if let Some(release) = &thread.device_release {
                release.add_to(&mut shared.relayed);
            }
        }
        if let Some(time) = time.filter(|_| self.follows_order) {
            shared.past.learn_lanes(self.block.serial, warp as u8, mask, time);
        }
    }

    /// Gives what a meeting shares to lanes that contributed to it.
    pub(super) fn distribute(&mut self, shared: &Knowledge, warp: usize, mask: Mask) {
        let state = &mut self.block.warps[warp];
        if shared.is_misled {
            state.misled |= mask;
        }
        if !shared.is_empty() {
            state.orders.resize_with(LANES, ThreadOrder::default);
            lanes(mask).for_each(|lane| state.orders[lane].known = shared.clone());
        }
    }

    /// Adds all that the block has done and knows, just after a barrier, to what the grid shares.
    pub(super) fn contribute_block(&mut self, shared: &mut Knowledge) {
        for warp in 0..self.block.warps.len() {
            self.contribute(shared, warp, self.block.warps[warp].present, None);
        }
        if self.follows_order {
            shared.past.learn_block(self.block.serial, self.block.global_barrier);
        }
        self.block.has_released = true;
    }

    /// Begins a new barrier interval in the chosen spaces.
    pub(super) fn pass_barrier(&mut self, shared: bool, global: bool) {
        let time = self.tick();
        if shared {
            self.block.shared_barrier = time;
        }
        if global {
            self.block.global_barrier = time;
        }
    }

    /// Orders the whole block's accesses to the chosen spaces.
    pub(super) fn order_block(&mut self, shared: bool, global: bool) {
        self.pass_barrier(shared, global);
        let mut knowledge = Knowledge::default();
        let warps = 0..self.block.warps.len();
        if global {
            for warp in warps.clone() {
                self.contribute(&mut knowledge, warp, self.block.warps[warp].present, None);
            }
        }
        if shared && global {
            knowledge.past.forget_lanes_of(self.block.serial);
        }
        knowledge.is_misled = self.block.warps.iter().any(|warp| warp.halted | warp.misled != 0);
        warps.for_each(|warp| self.distribute(&knowledge, warp, self.block.warps[warp].live));
    }
}
