//! Operations across the lanes of a warp.

use warpvet_ir::BinaryOp::{Add, And, Max, Min, Or, Xor};
use warpvet_ir::{Comparison, Op, ShuffleMode, Type, UnaryOp, Value, WarpOp};

use super::{Form, Lifted, Lifter, Refusal, require};

impl Lifter<'_, '_> {
    /// Takes the mask, which is the last operand. Forms without `.sync` use the active lanes.
    fn member_mask(&mut self, form: &mut Form) -> Lifted<Value> {
        if !form.flag("sync") {
            return Ok(self.ir.value(Op::ActiveMask, &[], Type::I32));
        }
        let (mask, rest) = form.operands.split_last().ok_or(Refusal::Unsupported)?;
        form.operands = rest;
        self.read(mask, Type::I32)
    }

    fn ballot(&mut self, mask: Value, vote: Value) -> Value {
        self.ir.value(Op::Warp(WarpOp::Ballot), &[mask, vote], Type::I32)
    }

    /// Waits for the live lanes of `mask`, without ordering memory, and gives them.
    pub(super) fn gather_lanes(&mut self, mask: Value) -> Value {
        let yes = self.ir.constant(Type::Bool, 1);
        self.ballot(mask, yes)
    }

    pub(super) fn shuffle(&mut self, form: &mut Form) -> Lifted {
        use ShuffleMode::{Down, Index, Up};
        let mode =
            form.one_of(&[("up", Up), ("down", Down), ("bfly", ShuffleMode::Xor), ("idx", Index)])?;
        form.word_sign()?;
        let mask = self.member_mask(form)?;
        let [destination, value, lane, limits] = form.exactly()?;
        let [value, lane, limits] = self.read_each([value, lane, limits], Type::I32)?;
        let (result, in_range) = self.ir.shuffle(mode, mask, value, lane, limits);
        self.write_pair(destination, result, in_range)
    }

    pub(super) fn vote(&mut self, form: &mut Form) -> Lifted {
        let mode = form.word(&["all", "any", "uni", "ballot"])?;
        form.word(&["pred", "b32"])?;
        let mask = self.member_mask(form)?;
        let [destination, vote] = form.exactly()?;
        let vote = self.read(vote, Type::Bool)?;
        let against = self.not(vote);
        let nobody = |this: &mut Self, vote| {
            let lanes = this.ballot(mask, vote);
            this.compare_const(Comparison::Eq, lanes, 0)
        };
        let result = match mode {
            "ballot" => self.ballot(mask, vote),
            "all" => nobody(self, against),
            "any" => {
                let none = nobody(self, vote);
                self.not(none)
            }
            _ => {
                let (none, all) = (nobody(self, vote), nobody(self, against));
                self.ir.binary(Or, none, all)
            }
        };
        self.write(destination, result)
    }

    pub(super) fn match_lanes(&mut self, form: &mut Form) -> Lifted {
        let ty = form.one_of(&[("b32", Type::I32), ("b64", Type::I64)])?;
        let mask = self.member_mask(form)?;
        let [destination, value] = form.exactly()?;
        let value = self.read(value, ty)?;
        let matching = self.ir.value(Op::Warp(WarpOp::Match), &[mask, value], Type::I32);
        if form.word(&["any", "all"])? == "any" {
            return self.write(destination, matching);
        }
        let lanes = self.gather_lanes(mask);
        let (all, zero) = (self.ir.compare(Comparison::Eq, matching, lanes), self.word(0));
        let result = self.ir.select(all, lanes, zero);
        self.write_pair(destination, result, all)
    }

    pub(super) fn reduce_lanes(&mut self, form: &mut Form) -> Lifted {
        let sign = form.word_sign()?;
        let op = form.one_of(&[
            ("add", Add),
            ("min", Min(sign)),
            ("max", Max(sign)),
            ("and", And),
            ("or", Or),
            ("xor", Xor),
        ])?;
        let mask = self.member_mask(form)?;
        let [destination, value] = form.exactly()?;
        let value = self.read(value, Type::I32)?;
        let result = self.ir.value(Op::Warp(WarpOp::Reduce(op)), &[mask, value], Type::I32);
        self.write(destination, result)
    }

    pub(super) fn active_mask(&mut self, form: &mut Form) -> Lifted {
        require(form.flag("b32"))?;
        let [destination] = form.exactly()?;
        let lanes = self.ir.value(Op::ActiveMask, &[], Type::I32);
        self.write(destination, lanes)
    }

    /// PTX only promises the same leader for the same mask. This takes it to be the lowest lane.
    pub(super) fn elect(&mut self, form: &mut Form) -> Lifted {
        let mask = self.member_mask(form)?;
        let [destination] = form.exactly()?;
        let lanes = self.gather_lanes(mask);
        let (leader, lane) = (self.unary(UnaryOp::TrailingZeros, lanes), self.ir.lane());
        let is_leader = self.ir.compare(Comparison::Eq, lane, leader);
        self.write_pair(destination, leader, is_leader)
    }
}
