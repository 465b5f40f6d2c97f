//! Shows each access of a live launch to its object's screen, or else to its region's track.

use super::access::{Request, Target};
use super::state::Block;
use super::{Machine, Redo};
use crate::lanes::LANES;
use crate::live::Use;
use crate::memory::{Layout, Placed, Spread, Visit, Watch};

impl Block<'_> {
    #[inline(always)]
    pub(super) fn visit(&mut self, placed: &Placed, warp: usize, how: Use) -> Option<Visit> {
        if placed.watch != Watch::Screen {
            return None;
        }
        if !self.screens[placed.home].is_used() {
            self.screened.push(placed.home);
        }
        Some(Visit {
            how,
            first_thread: (warp * LANES) as u32,
            shift: placed.shift,
            barrier: self.barrier_time(placed.object.space),
            writes_agree: placed.writes_agree,
        })
    }
}

/// Takes note of an access that is about to be made. Says whether it may race. `visit` is given for
/// an object that is screened. Noting an access twice changes nothing.
#[inline(always)]
pub(super) fn note(
    (layout, placed): (&Layout, &Placed),
    screens: &mut [crate::memory::Screen],
    (how, visit): (Use, Option<Visit>),
    spread: &Spread,
) -> bool {
    match (visit, layout.track(placed)) {
        (Some(visit), Some(track)) => screens[placed.home].in_global(visit, spread, track),
        (Some(visit), None) => screens[placed.home].in_shared(visit, spread, placed.bytes),
        (None, Some(track)) => {
            track.add(how, spread);
            false
        }
        (None, None) => false,
    }
}

impl Machine<'_> {
    pub(super) fn screen(&mut self, request: Request, target: Target, how: Use) {
        let (layout, block) = (self.layout, &mut self.block);
        let placed = &layout.objects[target.object];
        let visit = block.visit(placed, self.warp, how);
        let (addresses, base) =
            (block.registers.lanes(request.pointer), placed.base - placed.start);
        let spread = Spread::apart(addresses, base, request.bytes, target.lanes);
        if note((layout, placed), &mut block.screens, (how, visit), &spread) {
            self.redo(Redo::WithHistory(placed.home));
        }
    }

    /// Holds what a block has done against what the others have.
    pub(super) fn leave_block(&mut self, block: &mut Block) {
        for home in block.screened.drain(..) {
            let placed = &self.layout.objects[home];
            if block.screens[home].leave_block(self.layout.track(placed), placed.writes_agree) {
                self.redo(Redo::WithHistory(home));
            }
        }
    }
}
