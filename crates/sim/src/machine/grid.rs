//! The barrier of the whole grid. If the launch leaves blocks out, it never opens.

use warpvet_ir::Kind;

use super::Machine;
use super::order::Knowledge;
use super::state::Awaited;
use crate::EventKind;
use crate::lanes::{Mask, first, volume};
use crate::program::{Instruction, Pc};

#[derive(Default)]
pub struct GridBarrier {
    /// How often it has opened, and what was shared the last time.
    round: u64,
    opened: Knowledge,
    /// The blocks that have come since, and what they share.
    arrived: u64,
    pending: Knowledge,
}

impl Machine<'_> {
    pub(super) fn arrive_in_grid(&mut self, step: &Instruction, pc: Pc, mask: Mask) -> Mask {
        self.trace(step, EventKind::Sync, mask, |_, _| "waits for the grid".to_owned());
        self.wait(pc, mask, Awaited::Grid);
        0
    }

    /// Called when the whole block waits for the grid. Says whether it can go on.
    pub(super) fn pass_grid_barrier(&mut self) -> bool {
        if self.block.grid_round.is_none() {
            self.block.grid_round = Some(self.grid.round);
            let mut pending = std::mem::take(&mut self.grid.pending);
            self.contribute_block(&mut pending);
            (self.grid.pending, self.grid.arrived) = (pending, self.grid.arrived + 1);
        }
        if self.grid.arrived == volume(self.layout.launch.grid) {
            let opened = std::mem::take(&mut self.grid.pending);
            self.grid =
                GridBarrier { round: self.grid.round + 1, opened, ..GridBarrier::default() };
        }
        if self.block.grid_round.take_if(|round| *round < self.grid.round).is_none() {
            return false;
        }
        let opened = self.grid.opened.clone();
        for warp in 0..self.block.warps.len() {
            let live = self.block.warps[warp].live;
            self.distribute(&opened, warp, live);
            self.block.warps[warp].resume(live, |_| true);
        }
        true
    }

    /// Called when nothing can run: reports if the block waits for some that have ended.
    pub(super) fn report_absent_blocks(&mut self) {
        let ended = self.started.len() as u64 > self.grid.arrived;
        let Some((warp, wait)) =
            self.block.waits().find(|(_, wait)| ended && wait.on == Awaited::Grid)
        else {
            return;
        };
        let (step, deed) = (
            self.program.instruction(wait.pc),
            "waits for the grid, but another block does not reach this barrier",
        );
        self.select_warp(warp);
        if step.checks.contains(Kind::BarrierDivergence) {
            self.report(Kind::BarrierDivergence, step.inst, first(wait.lanes), |_| deed.to_owned());
        } else {
            self.report_deadlock(step.inst, first(wait.lanes), deed);
        }
    }
}
