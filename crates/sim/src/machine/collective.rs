//! Warp operations: lanes wait until all the live ones that their mask names have come.

use smallvec::SmallVec;
use warpvet_ir::{Kind, Op, Type, WarpOp, eval};

use super::Machine;
use super::order::Knowledge;
use super::report::Use;
use super::state::{Awaited, Wait};
use crate::lanes::{LANES, Mask, filter, first, lanes};
use crate::program::{Instruction, Pc};
use crate::taint::{Source, Tag};
use crate::{EventKind, describe};

/// Lanes that wait for the same kind of operation with the same mask.
#[derive(Clone, Copy)]
struct Meeting {
    op: WarpOp,
    named: Mask,
    arrived: Mask,
}

impl Machine<'_> {
    pub(super) fn join_collective(&mut self, step: &Instruction, pc: Pc, mask: Mask) -> Mask {
        let mut pending = self.require_defined(step.args[0], mask, Use::Sync(step.inst));
        let masks = *self.block.registers.lanes(step.args[0]);
        self.trace(step, EventKind::Sync, pending, |_, lane| {
            format!("reaches a warp operation with mask {:#010x}", masks[lane])
        });
        while pending != 0 {
            let named = masks[first(pending)];
            let callers = filter(pending, |lane| masks[lane] == named);
            pending &= !callers;
            let (named, omitted) = (named as Mask, callers & !(named as Mask));
            if omitted != 0 && step.checks.contains(Kind::WarpMask) {
                self.report(Kind::WarpMask, step.inst, first(omitted), |_| {
                    format!(
                        "is lane {}, which its own mask {named:#010x} leaves out",
                        first(omitted)
                    )
                });
                self.halt(omitted);
            }
            if callers & self.warp().live != 0 {
                self.wait(pc, callers & self.warp().live, Awaited::Warp(named));
            }
        }
        self.complete_collectives();
        0
    }

    /// The meeting that a wait of a warp belongs to, if it waits at a warp operation.
    fn meeting(&self, warp: usize, wait: &Wait) -> Option<Meeting> {
        let op_of = |wait: &Wait| &self.program.instruction(wait.pc).op;
        let (Awaited::Warp(named), &Op::Warp(op)) = (wait.on, op_of(wait)) else { return None };
        let waits = self.block.warps[warp].waits.iter();
        let alike = waits.filter(|other| other.on == wait.on && op_of(other) == op_of(wait));
        Some(Meeting { op, named, arrived: alike.fold(0, |all, other| all | other.lanes) })
    }

    /// Completes the running warp's operations whose lanes have all arrived or ended.
    pub(super) fn complete_collectives(&mut self) {
        while let Some(meeting) = self.warp().waits.iter().find_map(|wait| {
            let meeting = self.meeting(self.warp, wait)?;
            (meeting.named & self.warp().live & !meeting.arrived == 0).then_some(meeting)
        }) {
            if !self.diverges_in_sub_group(meeting) {
                self.complete(meeting);
            }
        }
    }

    /// In OpenCL and SYCL, all of a sub-group must come to the same operation, unless it is a shuffle.
    /// Reports lanes that have not, and says whether the others have stopped for that.
    fn diverges_in_sub_group(&mut self, Meeting { op, named, arrived }: Meeting) -> bool {
        let waits = self.warp().waits.iter().filter(|wait| wait.lanes & arrived != 0);
        let here = waits.min_by_key(|wait| wait.pc).copied();
        let Some(here) = here.filter(|_| !self.kernel.rules.exit_arrives && op != WarpOp::Shuffle)
        else {
            return false;
        };
        let step = self.program.instruction(here.pc);
        let missing = named & (self.warp().exited() | arrived & !here.lanes);
        if missing == 0 || !step.checks.contains(Kind::WarpMask) {
            return false;
        }
        self.report_absentees(here, missing, |this, missing| {
            format!(
                "{this} calls a function of its whole sub-group, but {missing} of its warp will not"
            )
        });
        if !self.goes_on {
            self.abandon_meeting(arrived);
        }
        !self.goes_on
    }

    /// `message` is given the names of a thread that waits and of the `missing` lanes.
    fn report_absentees(
        &mut self,
        wait: Wait,
        missing: Mask,
        message: impl FnOnce(&str, &str) -> String,
    ) {
        let (inst_of, absentee) =
            (|wait: &Wait| self.program.instruction(wait.pc).inst, first(missing));
        let elsewhere = self.warp().waits.iter().find(|wait| wait.lanes >> absentee & 1 == 1);
        let own = (inst_of(&wait), self.thread(first(wait.lanes)));
        let other = (elsewhere.map(inst_of), self.thread(absentee));
        self.report_pair(Kind::WarpMask, own, other, |this, that| {
            (message(this, &describe::lanes(missing)), format!("{that} waits here instead"))
        });
    }

    fn abandon_meeting(&mut self, arrived: Mask) {
        self.warp_mut().waits.retain(|wait| wait.lanes & arrived == 0);
        self.halt(arrived);
    }

    /// Ends one wait for lanes that are blocked elsewhere, by a fault if that is checked. Lanes
    /// that wait at another warp operation are blamed last, as they may be held up themselves.
    pub(super) fn break_collective(&mut self, is_spinning: bool) -> bool {
        let stuck = self.block.waits().filter_map(|(warp, wait)| {
            let (meeting, state) = (self.meeting(warp, &wait)?, &self.block.warps[warp]);
            let missing = meeting.named & state.live & !meeting.arrived;
            let at_barriers =
                state.waits.iter().filter(|wait| !matches!(wait.on, Awaited::Warp(_)));
            let lost = missing & at_barriers.fold(0, |all, wait| all | wait.lanes);
            let is_certain = !is_spinning || lost != 0 && self.block.counted.is_empty();
            is_certain.then_some((
                warp,
                wait,
                meeting,
                if lost != 0 { lost } else { missing },
                lost == 0,
            ))
        });
        let Some((warp, wait, meeting, missing, _)) =
            stuck.min_by_key(|&(_, wait, _, _, is_indirect)| (is_indirect, wait.pc))
        else {
            return false;
        };
        self.select_warp(warp);
        let step = self.program.instruction(wait.pc);
        if !step.checks.contains(Kind::WarpMask) {
            self.complete(meeting);
            return true;
        }
        self.report_absentees(wait, missing, |this, missing| {
            let named = meeting.named;
            format!(
                "{this} uses the mask {named:#010x}, but {missing} of its warp will not take part"
            )
        });
        self.abandon_meeting(meeting.arrived);
        self.complete_collectives();
        true
    }

    fn complete(&mut self, meeting: Meeting) {
        let Meeting { op, named, arrived } = meeting;
        let waits = self.warp().waits.iter().filter(|wait| wait.lanes & arrived != 0);
        let steps: SmallVec<[_; 2]> =
            waits.map(|wait| (self.program.instruction(wait.pc), wait.lanes)).collect();
        let halted = named & self.warp().halted;
        self.warp_mut().resume(arrived, |_| true);
        if op == WarpOp::Sync {
            // A lane that has exited is excused, and its accesses are over.
            let (time, mut knowledge) = (self.tick(), Knowledge::default());
            let ended = named & self.warp().present & !self.warp().live;
            self.contribute(&mut knowledge, self.warp, arrived | ended, Some(time));
            return self.distribute(&knowledge, self.warp, arrived);
        }

        let (mut values, mut tags) = ([0; LANES], [Tag::default(); LANES]);
        for &(step, mask) in &steps {
            for lane in lanes(mask) {
                values[lane] = self.block.registers.lanes(step.args[1])[lane];
                tags[lane] = self.block.registers.tag(step.args[1], lane);
            }
        }
        lanes(halted).for_each(|lane| tags[lane] = Tag::garbage(u64::MAX));
        let doubtful = filter(arrived | halted, |lane| tags[lane].undefined != 0);
        let undefined = if op == WarpOp::Ballot { doubtful } else { Mask::MAX };
        let common_tag =
            self.origins.blend(undefined.into(), lanes(doubtful).map(|lane| tags[lane]));
        let common = match op {
            WarpOp::Ballot => filter(arrived, |lane| values[lane] != 0).into(),
            WarpOp::Reduce(op) => {
                let all = lanes(arrived).map(|lane| values[lane]);
                all.reduce(|a, b| eval::binary(op, Type::I32, a, b)).unwrap_or(0)
            }
            _ => 0,
        };
        for (step, mask) in steps {
            for lane in lanes(mask) {
                let (bits, tag) = match op {
                    WarpOp::Shuffle => self.shuffled(step, lane, arrived | halted, &values, &tags),
                    WarpOp::Match => {
                        (filter(arrived, |other| values[other] == values[lane]).into(), common_tag)
                    }
                    _ => (common, common_tag),
                };
                self.block.registers.set(step.result, lane, bits, tag);
            }
        }
    }

    fn shuffled(
        &mut self,
        step: &Instruction,
        lane: usize,
        present: Mask,
        values: &[u64; LANES],
        tags: &[Tag; LANES],
    ) -> (u64, Tag) {
        let all = step.ty.mask();
        let source = self.block.registers.lanes(step.args[2])[lane] as usize % LANES;
        let choice = self.block.registers.tag(step.args[2], lane);
        let tag = if choice.undefined != 0 {
            Tag::undefined(all, choice.origin)
        } else if present >> source & 1 == 1 {
            Tag { undefined: tags[source].undefined & all, ..tags[source] }
        } else if step.checks.contains(Kind::WarpMask) {
            let source = Source { inst: step.inst, thread: self.thread(lane), from: source as u64 };
            Tag::undefined(all, self.origins.single(source))
        } else {
            Tag::default()
        };
        (values[source] & all, tag)
    }
}
