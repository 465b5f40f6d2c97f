//! Guards barriers and warp operations, and counts them for the race shadows.

use warpvet_ir::Kind;

use super::Splicer;
use super::race::MAX_SYNCS;
use super::text::under;
use crate::ptx::{Arg, Reg, Step};
use crate::report::Event;

/// The control words are a site for even barriers, one for odd ones, and at this offset the
/// complement of the fewest barriers that a thread passed before it exited.
const EXITS: u32 = 8;

impl Splicer<'_> {
    /// Each thread leaves its barrier's site in a word, and looks afterwards if it is still there.
    pub(super) fn barrier(&mut self, index: usize, step: &Step) {
        let (kinds, mut step) = (self.plan.barriers, step.clone());
        let mut slot = None;
        if let Some(control) =
            self.areas.control().filter(|_| kinds.contains(Kind::BarrierDivergence))
            && (step.is(&["bar"]) || step.has("aligned"))
        {
            let site = self.site(index, Event::Diverged);
            let parity = op!(self.out, 32, "and.b32", self.epoch, 1);
            let offset = op!(self.out, 64, "mul.wide.u32", parity, 4);
            let word = op!(self.out, 64, "add.u64", control, offset);
            emit!(self.out, "st.volatile.u32 [{word}], {site};");
            slot = Some((site, word));
            if step.has("sync") {
                // This form lets the lanes of a warp arrive apart without hanging.
                (step.opcode, step.modifiers) = ("barrier".into(), vec!["sync".into()]);
            }
        }
        self.pass_poison(&step);
        emit!(self.out, "{step}");
        if let Some((site, word)) = slot {
            let other = op!(self.out, 32, "ld.volatile.u32", format!("[{word}]"));
            let is_fault = op!(self.out, 1, "setp.ne.u32", other, site);
            let other = self.out.resize(other, 64);
            self.report(is_fault, site, [Arg::Reg(other), Arg::Int(0)]);
        }
        if let Some(control) =
            self.areas.control().filter(|_| kinds.contains(Kind::ExitBeforeBarrier))
        {
            let exits = op!(self.out, 32, "ld.volatile.u32", format!("[{control}+{EXITS}]"));
            let passed = op!(self.out, 32, "not.b32", exits);
            let is_fault = op!(self.out, 1, "setp.le.u32", passed, self.epoch);
            let site = self.site(index, Event::Exited);
            self.report(is_fault, site, [0, 0].map(Arg::Int));
        }
        emit!(self.out, "add.u32 {0}, {0}, 1;", self.epoch);
        emit!(self.out, "mov.u32 {}, 0;", self.syncs);
    }

    pub(super) fn note_exit(&mut self) {
        let is_wanted = self.plan.barriers.contains(Kind::ExitBeforeBarrier);
        if let Some(control) = self.areas.control().filter(|_| is_wanted) {
            let passed = op!(self.out, 32, "not.b32", self.epoch);
            emit!(self.out, "red.max.u32 [{control}+{EXITS}], {passed};");
        }
    }

    /// Counts a sync of the lanes in `mask`. After one of only some, lanes no longer count alike.
    fn count_sync(&mut self, guard: Option<&Arg>, mask: &Arg) {
        if self.plan.raced.is_empty() {
            return;
        }
        let is_whole = op!(self.out, 1, "setp.eq.b32", mask, -1);
        let next = op!(self.out, 32, "add.u32", self.syncs, 1);
        let next = op!(self.out, 32, "min.u32", next, MAX_SYNCS);
        emit!(
            self.out,
            "{}selp.u32 {}, {next}, {MAX_SYNCS}, {is_whole};",
            under(guard),
            self.syncs
        );
    }

    /// The lanes of a warp load or store a matrix together.
    pub(super) fn around_matrix_access(&mut self, step: &Step, write: impl FnOnce(&mut Self)) {
        let is_matrix = step.is(&["ldmatrix", "stmatrix"]);
        if is_matrix {
            self.count_sync(step.guard.as_ref(), &Arg::Int(-1));
        }
        write(self);
        if is_matrix {
            self.count_sync(step.guard.as_ref(), &Arg::Int(-1));
        }
    }

    /// A lane that is not in its own mask skips the operation.
    pub(super) fn warp_operation(&mut self, index: usize) {
        let mut step = self.plan.body.steps[index].clone();
        let Some(mask) = step.member_mask().cloned() else { return };
        let is_guarded = self.plan.guards_mask(index);
        if is_guarded && !matches!(mask, Arg::Int(-1 | 0xffff_ffff)) {
            let [mask, own] = [&mask, &Arg::Word("%lanemask_eq".into())]
                .map(|it| op!(self.out, 32, "mov.b32", it));
            let bit = op!(self.out, 32, "and.b32", mask, own);
            let [is_out, is_in] = ["setp.eq.b32", "setp.ne.b32"].map(|test| {
                let answer = op!(self.out, 1, test, bit, 0);
                self.out.and(step.guard.as_ref(), answer)
            });
            let (site, mask) = (self.site(index, Event::NotInMask), self.out.resize(mask, 64));
            self.report(is_out, site, [Arg::Reg(mask), Arg::Int(0)]);
            for result in step.results().into_iter().filter(|result| result.bits == 32) {
                emit!(self.out, "@{is_out} mov.b32 {result}, 0;");
            }
            step.guard = Some(Arg::Reg(is_in));
        }
        if step.is(&["bar"]) {
            self.count_sync(step.guard.as_ref(), &mask);
        }
        if step.is(&["shfl"]) {
            self.shuffle_marks(index, &step, is_guarded.then_some(&mask));
        } else {
            self.pass_poison(&step);
        }
        emit!(self.out, "{step}");
    }

    fn shuffle_marks(&mut self, index: usize, step: &Step, guarded_mask: Option<&Arg>) {
        let value = &step.results()[..1];
        if self.origins.marks.are_shuffled {
            let (mark, _) = self.origins.marks.shuffled(&mut self.out, step);
            self.origins.marks.assign(&mut self.out, step, value, mark);
        }
        if !self.poison.are_shuffled {
            return;
        }
        let (mut mark, is_in_range) = self.poison.shuffled(&mut self.out, step);
        if let Some(mask) = guarded_mask {
            let (present, yes) =
                (op!(self.out, 32, "mov.b32", 0), op!(self.out, 1, "setp.eq.u32", 0, 0));
            emit!(
                self.out,
                "{}vote.sync.ballot.b32 {present}, {yes}, {mask};",
                under(step.guard.as_ref())
            );
            let source = self.source_lane(step);
            let bit = op!(self.out, 32, "bfe.u32", present, source, 1);
            let is_absent = op!(self.out, 1, "setp.eq.and.u32", bit, 0, is_in_range);
            mark =
                op!(self.out, 32, "selp.u32", self.site(index, Event::AbsentLane), mark, is_absent);
        }
        self.poison.assign(&mut self.out, step, value, mark);
    }

    /// The lane that a shuffle reads, if that is in range.
    fn source_lane(&mut self, step: &Step) -> Reg {
        let lane = op!(self.out, 32, "mov.u32", "%laneid");
        let operand = op!(self.out, 32, "and.b32", step.args[2], 31);
        let opcodes = [("up", "sub.u32"), ("down", "add.u32"), ("bfly", "xor.b32")];
        if let Some((_, opcode)) = opcodes.iter().find(|(mode, _)| step.has(mode)) {
            return op!(self.out, 32, opcode, lane, operand);
        }
        let segment = op!(self.out, 32, "bfe.u32", step.args[3], 8, 5);
        let differing = op!(self.out, 32, "xor.b32", lane, operand);
        let kept = op!(self.out, 32, "and.b32", differing, segment);
        op!(self.out, 32, "xor.b32", operand, kept)
    }
}
