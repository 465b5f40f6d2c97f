//! The blocks of a cluster start together, share a barrier, and can reach each other's shared
//! memory.

use std::mem::take;
use std::ops::Range;

use warpvet_ir::Kind;

use super::Machine;
use super::order::Knowledge;
use super::report::Use;
use super::state::{Awaited, Block};
use crate::lanes::{Mask, lanes};
use crate::memory::{Placed, Window};
use crate::program::{Instruction, Pc};
use crate::taint::Tag;
use crate::{EventKind, describe};

/// One block's part of the barrier.
#[derive(Default)]
pub struct ClusterBarrier {
    /// What those of its threads that have arrived share.
    pending: Knowledge,
    /// What the cluster shared when the barrier last opened.
    opened: Knowledge,
}

impl Block<'_> {
    pub fn waits_for_cluster(&self) -> bool {
        self.waits().any(|(_, wait)| wait.on == Awaited::Cluster)
    }

    pub fn holds_up_cluster(&self) -> bool {
        self.warps.iter().any(|warp| warp.live & !warp.in_cluster_barrier != 0)
    }
}

impl<'a> Machine<'a> {
    fn own_rank(&self) -> usize {
        (self.block.serial % self.kernel.rules.cluster_blocks()) as usize
    }

    /// Where the block of this rank is among the resident ones, unless it is the running one.
    pub(super) fn mate(&self, rank: usize) -> Option<usize> {
        (rank != self.own_rank()).then(|| self.position + rank - self.own_rank())
    }

    /// The block that keeps what was released at an address, and its own address for that place.
    pub(super) fn home_of(&mut self, address: u64) -> (&mut Block<'a>, u64) {
        let layout = self.layout;
        let Some(&Placed { owner: Some(owner), base, .. }) = layout.placed(Window::of(address))
        else {
            return (&mut self.block, layout.plain(address));
        };
        let own = address.wrapping_sub(base).wrapping_add(layout.objects[owner.object].base);
        (self.mate(owner.rank).map_or(&mut self.block, |mate| &mut self.resident[mate]), own)
    }

    /// The position of a shared object as it is in the block of this rank.
    fn seen_in(&self, rank: usize, object: usize) -> Option<usize> {
        let objects = &self.layout.objects;
        let object = objects[object].owner.map_or(object, |owner| owner.object);
        objects.iter().position(|placed| {
            placed.owner.is_some_and(|owner| (owner.rank, owner.object) == (rank, object))
        })
    }

    /// A position that names the same memory for every block of the cluster.
    pub(super) fn in_cluster(&self, object: usize) -> usize {
        let is_own =
            self.kernel.rules.cluster.is_some() && self.layout.objects[object].owner.is_none();
        is_own.then(|| self.seen_in(self.own_rank(), object)).flatten().unwrap_or(object)
    }

    pub(super) fn map_shared(&mut self, step: &Instruction, mask: Mask) {
        let [pointer, rank, _] = step.args;
        let mask = self.require_defined(pointer, mask, Use::Address(step.inst));
        let (layout, blocks) = (self.layout, self.kernel.rules.cluster_blocks());
        for lane in lanes(self.require_defined(rank, mask, Use::Address(step.inst))) {
            let registers = &self.block.registers;
            let [address, rank] = [pointer, rank].map(|register| registers.lanes(register)[lane]);
            let window = registers.tag(pointer, lane).window.unwrap_or(Window::of(address));
            let own = layout.index(window);
            if let Some((own, mapped)) =
                own.zip(own.and_then(|own| self.seen_in(rank as usize, own)))
            {
                let [from, to] = [own, mapped].map(|object| layout.objects[object].base);
                let address = address.wrapping_sub(from).wrapping_add(to);
                let window = Some(Window::of(to)).filter(|&window| window != Window::of(address));
                self.block.registers.set(
                    step.result,
                    lane,
                    address,
                    Tag { window, ..Tag::default() },
                );
            } else if rank >= blocks.into() && step.checks.contains(Kind::OutOfBounds) {
                self.report(Kind::OutOfBounds, step.inst, lane, |_| {
                    let blocks = describe::count(blocks.into(), "block");
                    format!(
                        "maps shared memory to rank {}, but its cluster has {blocks}",
                        rank as i32
                    )
                });
                self.halt(1 << lane);
            } else {
                self.give_up(step, "a mapping of what is not a block's shared memory", 1 << lane);
            }
        }
    }

    /// Says whether the block that an object belongs to is still there.
    pub(super) fn check_owner(&mut self, step: &Instruction, placed: &Placed, lane: usize) -> bool {
        let mate = placed.owner.and_then(|owner| self.mate(owner.rank));
        let owner = mate.map(|mate| &self.resident[mate]);
        let has_exited = owner.is_some_and(|owner| owner.is_finished() && !owner.has_halted());
        if !has_exited || !step.checks.contains(Kind::OutOfBounds) {
            return true;
        }
        self.report(Kind::OutOfBounds, step.inst, lane, |_| {
            format!("uses {} in another block of its cluster, which has exited", placed.name())
        });
        self.halt(1 << lane);
        false
    }

    /// A relaxed arrival releases too, since it publishes mbarriers after a fence that is dropped.
    pub(super) fn arrive_in_cluster(&mut self, step: &Instruction, mask: Mask) {
        self.trace(step, EventKind::Sync, mask, |_, _| "reaches the cluster's barrier".to_owned());
        let (mut pending, time) = (take(&mut self.block.cluster.pending), self.tick());
        self.contribute(&mut pending, self.warp, mask, Some(time));
        (self.block.cluster.pending, self.block.has_released) = (pending, true);
        self.warp_mut().in_cluster_barrier |= mask;
    }

    /// Gives the lanes that can go on. The others run this instruction again when they can.
    pub(super) fn wait_for_cluster(&mut self, pc: Pc, mask: Mask) -> Mask {
        let early = mask & self.warp().in_cluster_barrier;
        if early != 0 {
            self.wait(pc, early, Awaited::Cluster);
        }
        let mut known = self.block.cluster.opened.clone();
        self.contribute(&mut known, self.warp, mask & !early, None);
        self.distribute(&known, self.warp, mask & !early);
        mask & !early
    }

    /// Opens the barrier of these resident blocks if all have come, and says whether it did.
    pub(super) fn open_cluster_barrier(&mut self, cluster: Range<usize>) -> bool {
        let blocks = &self.resident[cluster.clone()];
        let mut warps = blocks.iter().flat_map(|block| &block.warps);
        if warps.all(|warp| warp.in_cluster_barrier == 0)
            || blocks.iter().any(Block::holds_up_cluster)
        {
            return false;
        }
        let mut opened = Knowledge::default();
        for position in cluster.clone() {
            std::mem::swap(&mut self.block, &mut self.resident[position]);
            opened.join(&take(&mut self.block.cluster.pending));
            let time = self.tick();
            for (index, warp) in self.block.warps.iter().enumerate() {
                self.contribute(&mut opened, index, warp.present & !warp.live, Some(time));
            }
            self.block.has_released = true;
            std::mem::swap(&mut self.block, &mut self.resident[position]);
        }
        for block in &mut self.resident[cluster] {
            block.cluster.opened = opened.clone();
            for warp in &mut block.warps {
                warp.in_cluster_barrier = 0;
                for wait in warp.waits.iter().filter(|wait| wait.on == Awaited::Cluster) {
                    warp.ready.add(wait.pc, wait.lanes);
                }
                warp.waits.retain(|wait| wait.on != Awaited::Cluster);
            }
        }
        self.version += 1;
        true
    }
}
