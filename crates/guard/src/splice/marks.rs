//! A second register beside some of the kernel's, which holds a site or 0.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::text::{Text, under};
use crate::ptx::{Arg, Body, Reg, Step};

#[derive(Default)]
pub struct Marks {
    of: BTreeMap<Reg, Reg>,
    /// If one shuffle passes marks on, all do, since lanes may meet at different ones.
    pub are_shuffled: bool,
}

impl Marks {
    pub fn new(out: &mut Text, marked: &FxHashSet<Reg>) -> Self {
        let mut marked: Vec<Reg> = marked.iter().copied().collect();
        marked.sort_unstable();
        let is_marked = |reg: &Reg| marked.binary_search(reg).is_ok();
        let shuffles =
            |body: &Body| body.has(|it| it.is(&["shfl"]) && it.results().iter().any(is_marked));
        let are_shuffled = shuffles(&out.body);
        let of = marked.into_iter().map(|reg| (reg, op!(out, 32, "mov.u32", 0))).collect();
        Marks { of, are_shuffled }
    }

    pub fn get(&self, reg: Reg) -> Option<Reg> {
        self.of.get(&reg).copied()
    }

    /// The marks of the registers in `operands`.
    pub fn within(&self, operands: &[Arg]) -> Vec<Reg> {
        operands.iter().flat_map(Arg::registers).filter_map(|reg| self.get(reg)).collect()
    }

    /// A mark that is set if that of any register in the operand is.
    pub fn read(&self, out: &mut Text, operand: &Arg) -> Reg {
        self.any(out, std::slice::from_ref(operand))
    }

    pub fn any(&self, out: &mut Text, operands: &[Arg]) -> Reg {
        let mark = out.fold("max.u32", self.within(operands));
        mark.unwrap_or_else(|| op!(out, 32, "mov.u32", 0))
    }

    pub fn marks_result(&self, step: &Step) -> bool {
        step.results().iter().any(|reg| self.of.contains_key(reg))
    }

    /// The mark of what a computation gives: of the operand that it selects, or else of any.
    pub fn computed(&self, out: &mut Text, step: &Step) -> Reg {
        match step.operands() {
            [a, b, choice] if step.is(&["selp"]) => {
                let [a, b, own] = [a, b, choice].map(|operand| self.read(out, operand));
                let choice = out.hold(choice);
                let chosen = op!(out, 32, "selp.u32", a, b, choice);
                op!(out, 32, "max.u32", chosen, own)
            }
            _ if !step.is_computation() => op!(out, 32, "mov.u32", 0),
            operands => self.any(out, operands),
        }
    }

    /// The mark of what a shuffle gives, and whether its source lane is in range.
    pub fn shuffled(&self, out: &mut Text, step: &Step) -> (Reg, Reg) {
        let (mark, is_in_range) = (op!(out, 32, "mov.u32", 0), op!(out, 1, "setp.ne.u32", 0, 0));
        let mut twin = step.clone();
        twin.args[1] = Arg::Reg(self.read(out, &step.args[1]));
        twin.args[0] = Arg::Pair(vec![Arg::Reg(mark), Arg::Reg(is_in_range)]);
        emit!(out, "{twin}");
        (mark, is_in_range)
    }

    /// Marks these results of a step.
    pub fn assign(&self, out: &mut Text, step: &Step, results: &[Reg], mark: Reg) {
        for own in results.iter().filter_map(|&reg| self.get(reg)) {
            emit!(out, "{}mov.u32 {own}, {mark};", under(step.guard.as_ref()));
        }
    }
}
