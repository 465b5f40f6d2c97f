//! Follows values that must not be used, to a branch, an address, an atomic or global memory.

use warpvet_ir::Space;

use super::Splicer;
use crate::ptx::{Arg, Reg, Step};

impl Splicer<'_> {
    /// Reports the marks of what the step uses.
    pub(super) fn use_operands(&mut self, index: usize) {
        let (plan, step) = (self.plan, &self.plan.body.steps[index]);
        if !step.is(&["call", "ld", "st"]) || !step.has("param") && !step.is(&["call"]) {
            self.flush_if_full();
        }
        if step.is_computation() {
            return;
        }
        for mark in self.poison.within(step.guard.as_slice()) {
            self.report_mark(None, mark);
        }
        let is_global = |touch: &crate::plan::Touch| {
            let spaces = || touch.regions.iter().map(|&region| plan.space(region));
            touch.access.space == Some(Space::Global)
                || !touch.regions.is_empty() && spaces().all(|space| space == Space::Global)
        };
        let is_used = |operand: &&Arg| {
            matches!(operand, Arg::Address(_))
                || step.is(&["atom", "red", "brx"])
                || step.is(&["st"]) && plan.touches[index].iter().any(is_global)
        };
        let used: Vec<Arg> = step.operands().iter().filter(is_used).cloned().collect();
        for mark in self.poison.within(&used) {
            self.report_mark(step.guard.as_ref(), mark);
        }
    }

    /// Marks the results of a step that reads no shadow.
    pub(super) fn pass_poison(&mut self, step: &Step) {
        if !self.poison.marks_result(step) {
            return;
        }
        let sources = step.sources();
        let is_piecewise = step.is(&["and", "or", "prmt", "bfi", "lop3", "shf", "mov", "cvt"]);
        let mark = match step.operands() {
            [Arg::Reg(a), Arg::Reg(b)] if step.is(&["and", "or"]) && a.bits == 1 => {
                self.poison_of_logic([*a, *b], step.is(&["and"]))
            }
            // Some bits of the result may be good, and only they may be used.
            _ if is_piecewise && sources.len() > 1 => {
                let marks =
                    sources.iter().map(|&it| self.poison.read(&mut self.out, &Arg::Reg(it)));
                let marks = marks.collect();
                self.out.fold("min.u32", marks).unwrap_or(sources[0])
            }
            _ => self.poison.computed(&mut self.out, step),
        };
        self.poison.assign(&mut self.out, step, &step.results(), mark);
    }

    /// An operand's mark counts unless the other operand decides the result alone.
    fn poison_of_logic(&mut self, [a, b]: [Reg; 2], is_and: bool) -> Reg {
        let [own, theirs] = [a, b].map(|it| self.poison.read(&mut self.out, &Arg::Reg(it)));
        let mut mark = op!(self.out, 32, "min.u32", own, theirs);
        for (own, other) in [(own, b), (theirs, a)] {
            let counted = match is_and {
                true => op!(self.out, 32, "selp.u32", own, 0, other),
                false => op!(self.out, 32, "selp.u32", 0, own, other),
            };
            mark = op!(self.out, 32, "max.u32", mark, counted);
        }
        mark
    }

    /// Marks what a load gives. An element of a vector that is only copied may be a struct's
    /// padding, so it is unset only if the whole vector is.
    pub(super) fn poison_results(&mut self, step: &Step, marks: &[Reg]) {
        let results = step.args[0].items();
        let whole = self.out.fold("min.u32", marks.to_vec());
        let Some(whole) = whole.filter(|_| marks.len() == results.len()) else {
            return self.pass_poison(step);
        };
        for (result, &mark) in results.iter().zip(marks) {
            let is_copied =
                result.register().is_some_and(|reg| !self.plan.computed_with.contains(&reg));
            let mark = if is_copied { whole } else { mark };
            self.poison.assign(&mut self.out, step, &result.registers(), mark);
        }
    }
}
