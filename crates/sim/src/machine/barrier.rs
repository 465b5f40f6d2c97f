//! Barriers, and what to do when no thread of a block can run.

use warpvet_ir::{Kind, Op};

use super::order::Knowledge;
use super::report::Use;
use super::state::{Awaited, Block, Wait, Warp};
use super::{Machine, ThreadId};
use crate::EventKind;
use crate::lanes::{Mask, filter, first, lanes, volume};
use crate::program::{Instruction, Pc, Reg};
use crate::taint::Tag;

/// A wait, and the warp that it is in.
type Waiter = (usize, Wait);

impl Machine<'_> {
    pub(super) fn arrive(&mut self, step: &Instruction, pc: Pc, mask: Mask) -> Mask {
        self.trace(step, EventKind::Sync, mask, |_, _| "reaches a barrier".to_owned());
        self.wait(pc, mask, Awaited::Block(0));
        0
    }

    pub(super) fn wait(&mut self, pc: Pc, lanes: Mask, on: Awaited) {
        self.version += 1;
        let waits = &mut self.warp_mut().waits;
        match waits.iter_mut().find(|wait| wait.pc == pc && wait.on == on) {
            Some(wait) => wait.lanes |= lanes,
            None => waits.push(Wait { pc, lanes, on }),
        }
    }

    pub(super) fn arrive_by_name(
        &mut self,
        step: &Instruction,
        pc: Pc,
        waits: bool,
        mask: Mask,
    ) -> Mask {
        let mask = self.require_defined(step.args[0], mask, Use::Sync(step.inst));
        let mask = self.require_defined(step.args[1], mask, Use::Sync(step.inst));
        let [ids, counts] = [0, 1].map(|arg| *self.block.registers.lanes(step.args[arg]));
        self.trace(step, EventKind::Sync, mask, |_, lane| format!("reaches barrier {}", ids[lane]));
        self.version += 1;
        for lane in lanes(mask) {
            let id = ids[lane] as u32;
            let threads = match counts[lane] as u32 {
                0 if waits && !self.block.counted.contains_key(&id) => {
                    self.wait(pc, 1 << lane, Awaited::Block(id));
                    continue;
                }
                0 => volume(self.layout.launch.block) as u32,
                threads => threads,
            };
            if waits {
                self.wait(pc, 1 << lane, Awaited::Count(id));
            }
            self.count_arrival(id, threads, self.warp, 1 << lane);
        }
        if waits { 0 } else { mask }
    }

    fn count_arrival(&mut self, id: u32, threads: u32, warp: usize, mask: Mask) {
        let mut barrier = self.block.counted.remove(&id).unwrap_or_default();
        barrier.threads = threads;
        match barrier.arrivals.last_mut() {
            Some((last, lanes)) if *last == warp && *lanes & mask == 0 => *lanes |= mask,
            _ => barrier.arrivals.push((warp, mask)),
        }
        let time = self.tick();
        self.contribute(&mut barrier.knowledge, warp, mask, Some(time));
        let arrived: u32 = barrier.arrivals.iter().map(|(_, lanes)| lanes.count_ones()).sum();
        self.block.counted.insert(id, barrier);
        if arrived >= threads {
            self.open_counted(id);
        }
    }

    fn open_counted(&mut self, id: u32) {
        let knowledge =
            self.block.counted.remove(&id).map_or_else(Knowledge::default, |b| b.knowledge);
        let is_here = |wait: &Wait| wait.on == Awaited::Count(id);
        let waiters: Vec<_> = self.block.waits().filter(|(_, wait)| is_here(wait)).collect();
        for (warp, wait) in waiters {
            self.distribute(&knowledge, warp, wait.lanes);
            self.block.warps[warp].resume(wait.lanes, is_here);
        }
    }

    /// Called when no lane of the block can run: opens a barrier, or reports why none can open.
    /// Says whether anything changed.
    pub(super) fn resolve_waits(&mut self) -> bool {
        if self.block.is_finished() {
            return false;
        }
        if !self.options.is_plain && self.open_plainly() || self.open_by_warps() {
            return true;
        }
        let is_spinning = self.block.warps.iter().any(|warp| !warp.asleep.is_empty());
        if self.break_collective(is_spinning) {
            return true;
        }
        let waiters: Vec<_> = self.block.waits().collect();
        let Some(&(_, head)) = waiters.first().filter(|_| !is_spinning) else { return false };
        if self.block.waits_for_cluster() && !self.block.holds_up_cluster() {
            return false;
        }
        if waiters.iter().all(|(_, wait)| wait.on == Awaited::Grid) {
            return self.pass_grid_barrier();
        }
        let is_stuck =
            |(_, wait): &&Waiter| wait.on != head.on || matches!(wait.on, Awaited::Count(_));
        if let Some(&(warp, wait)) = waiters.iter().find(is_stuck) {
            if !self.block.has_halted() {
                self.select_warp(warp);
                let inst = self.program.instruction(wait.pc).inst;
                self.report_deadlock(
                    inst,
                    first(wait.lanes),
                    "waits at a barrier that too few threads can still reach",
                );
            }
            self.halt_waiters();
        } else if self.diverges(&waiters) {
            self.halt_waiters();
        } else {
            self.open(&waiters);
        }
        true
    }

    /// The usual case, in which every thread waits at one barrier, and nothing else is going on.
    fn open_plainly(&mut self) -> bool {
        let Block { warps, registers, counted, landed, .. } = &self.block;
        let Some(&Wait { pc, .. }) = warps[0].waits.first() else { return false };
        let step = self.program.instruction(pc);
        let Op::Barrier { shared, global } = step.op else { return false };
        let is_in_step = |(index, warp): (usize, &Warp)| {
            let agrees = |&counter: &Reg| {
                let (counts, count) =
                    (registers.lanes_of(index, counter), registers.lanes_of(0, counter)[0]);
                let present = &counts[..warp.present.count_ones() as usize];
                present.iter().fold(0, |differences, own| differences | own ^ count) == 0
            };
            matches!(warp.waits[..], [wait] if wait.pc == pc && wait.lanes == warp.present)
                && warp.orders.is_empty()
                && warp.misled == 0
                && step.counters.iter().all(agrees)
        };
        let is_usual = step.result == Reg::ZERO && counted.is_empty() && landed.is_empty();
        if !is_usual || !warps.iter().enumerate().all(is_in_step) {
            return false;
        }
        self.pass_barrier(shared, global);
        for warp in &mut self.block.warps {
            warp.waits.clear();
            warp.ready.add(pc + 1, warp.present);
        }
        true
    }

    /// Opens a counted barrier as the hardware does, for which a warp whose live lanes have all
    /// arrived is a whole warp. Threads that wait for "the whole block" count too.
    fn open_by_warps(&mut self) -> bool {
        let is_counted =
            |on| matches!(on, Awaited::Block(id) if self.block.counted.contains_key(&id));
        let early = self.block.waits().find(|(_, wait)| is_counted(wait.on));
        if let Some((warp, Wait { lanes, on: on @ Awaited::Block(id), pc })) = early {
            let waits = self.block.warps[warp].waits.iter_mut();
            waits
                .filter(|wait| wait.on == on && wait.pc == pc)
                .for_each(|wait| wait.on = Awaited::Count(id));
            self.count_arrival(id, self.block.counted[&id].threads, warp, lanes);
            return true;
        }
        let has_waiter = |id| self.block.waits().any(|(_, wait)| wait.on == Awaited::Count(id));
        let complete = self.block.counted.iter().find(|&(&id, barrier)| {
            let weights = self.block.warps.iter().enumerate().map(|(index, warp)| {
                let own = barrier.arrivals.iter().filter(|&&(warp, _)| warp == index);
                let arrived = own.fold(0, |all, (_, lanes)| all | lanes);
                let is_whole = arrived != 0 && (warp.live | warp.halted) & !arrived == 0;
                if is_whole { Mask::BITS } else { arrived.count_ones() }
            });
            has_waiter(id) && weights.sum::<u32>() >= barrier.threads
        });
        complete.map(|(&id, _)| id).inspect(|&id| self.open_counted(id)).is_some()
    }

    fn halt_waiters(&mut self) {
        self.has_halted = true;
        for warp in &mut self.block.warps {
            warp.waits.clear();
            warp.halt(warp.live);
        }
    }

    fn waiting_thread(&self, warp: usize, lanes: Mask) -> ThreadId {
        ThreadId { block: self.block.serial, warp: warp as u8, lane: first(lanes) as u8 }
    }

    /// Reports threads that are not all at one barrier in one iteration. Says whether they must
    /// stop for it.
    fn diverges(&mut self, waiters: &[Waiter]) -> bool {
        let program = self.program;
        let mut aligned = waiters.iter().filter_map(|&(warp, wait)| {
            let step = program.instruction(wait.pc);
            matches!(step.op, Op::Barrier { .. }).then_some((warp, wait.lanes, step))
        });
        let Some((head_warp, head_lanes, head)) = aligned.clone().next() else { return false };
        let thread = self.waiting_thread(head_warp, head_lanes);
        let is_checked = |step: &Instruction| step.checks.contains(Kind::BarrierDivergence);

        let elsewhere =
            aligned.clone().find(|(_, _, step)| step.inst != head.inst && is_checked(step));
        if let Some((warp, lanes, step)) = elsewhere.filter(|_| is_checked(head)) {
            let other = self.waiting_thread(warp, lanes);
            self.report_pair(
                Kind::BarrierDivergence,
                (head.inst, thread),
                (Some(step.inst), other),
                |this, that| {
                    let message =
                        format!("{this} waits at this barrier, but {that} waits at another");
                    (message, format!("{that} waits here"))
                },
            );
            return true;
        }

        let registers = &self.block.registers;
        let out_of_step = aligned.find_map(|(warp, lanes, step)| {
            let differs = |lane| {
                head.counters.iter().any(|&counter| {
                    registers.lanes_of(warp, counter)[lane]
                        != registers.lanes_of(head_warp, counter)[first(head_lanes)]
                })
            };
            let is_comparable = step.inst == head.inst && !head.counters.is_empty();
            is_comparable.then(|| (warp, filter(lanes, differs))).filter(|&(_, lanes)| lanes != 0)
        });
        let mut warps = self.block.warps.iter().enumerate();
        let exited =
            warps.find(|(_, warp)| warp.exited() != 0).map(|(index, warp)| (index, warp.exited()));
        let exit_kind = match self.kernel.rules.exit_arrives {
            true => Kind::ExitBeforeBarrier,
            false => Kind::BarrierDivergence,
        };
        let cases = [
            (out_of_step, Kind::BarrierDivergence, "reaches it in another iteration of a loop"),
            (exited, exit_kind, "has exited"),
        ];
        for (culprits, kind, deed) in cases {
            if let Some((warp, lanes)) = culprits.filter(|_| head.checks.contains(kind)) {
                let other = self.waiting_thread(warp, lanes);
                self.report_pair(kind, (head.inst, thread), (None, other), |this, that| {
                    (format!("{this} waits at this barrier, but {that} {deed}"), String::new())
                });
                return kind == Kind::BarrierDivergence && !(self.goes_on && out_of_step.is_none());
            }
        }
        false
    }

    fn open(&mut self, waiters: &[Waiter]) {
        let (mut shared, mut global) = (true, true);
        let (mut votes, mut doubts) = (0, Vec::new());
        for &(warp, wait) in waiters {
            let step = self.program.instruction(wait.pc);
            if let Op::Barrier { shared: own_shared, global: own_global } = step.op {
                (shared, global) = (shared && own_shared, global && own_global);
            }
            if step.result != Reg::ZERO {
                self.select_warp(warp);
                let registers = &self.block.registers;
                votes +=
                    lanes(wait.lanes).map(|lane| registers.lanes(step.args[0])[lane]).sum::<u64>();
                let tagged = lanes(wait.lanes & registers.tagged(step.args[0]));
                doubts.extend(tagged.map(|lane| registers.tag(step.args[0], lane)));
            }
        }
        doubts.extend(self.block.has_halted().then_some(Tag::garbage(1)));
        let tag = self.origins.blend(u32::MAX.into(), doubts);
        self.share_copies();
        self.order_block(shared, global);
        for &(warp, wait) in waiters {
            let result = self.program.instruction(wait.pc).result;
            self.select_warp(warp);
            if result != Reg::ZERO {
                lanes(wait.lanes)
                    .for_each(|lane| self.block.registers.set(result, lane, votes, tag));
            }
            self.warp_mut().resume(wait.lanes, |_| true);
        }
    }
}
