//! What the floats tell the integer prover: bounds on the results of conversions.

use std::collections::BTreeMap;

use warpvet_ir::*;

use super::arithmetic::converted;
use super::graph::{Def, NodeId};
use super::solve::Solver;
use crate::term::Poly;

const MAX_STEPS: u32 = 6;

/// They mention only the launch's choices, so they mean the same in each execution of a task.
#[derive(Clone, Default)]
pub struct Bounds {
    pub lower: Vec<Poly>,
    pub upper: Vec<Poly>,
}

/// A float is at most `poly`, or if `strict` below it.
type Limit = (Poly, bool);

impl Solver<'_> {
    pub fn conversions(&self) -> BTreeMap<Inst, Bounds> {
        let mut all: BTreeMap<Inst, (f64, f64, Bounds)> = BTreeMap::new();
        for &id in &self.graph.checked {
            let node = &self.graph.nodes[id];
            let Def::Op(Op::Cast(CastOp::FloatToInt(sign, rounding)), inst) = node.def else {
                continue;
            };
            let (data, operand) = (&self.task.kernel.insts[inst], self.operands[id][0]);
            let (least, most) = self.task.kernel.ty(data.results[0]).limits(sign);
            let saturates = self.faults[id].contains(Kind::Conversion)
                && !data.checks.contains(Kind::Conversion);
            let (mut lo, mut hi) = converted(rounding, operand);
            let mut own = Bounds::default();
            if operand.nan && saturates {
                (lo, hi) = (f64::NEG_INFINITY, f64::INFINITY);
            } else if !saturates {
                let rounds_down = rounding == Rounding::Down
                    || rounding == Rounding::TowardZero && operand.lo() >= 0.0;
                let upper = self.integer_limits(node.inputs[0], 1, MAX_STEPS).into_iter();
                own.upper =
                    upper.map(|(poly, strict)| poly - i128::from(strict && rounds_down)).collect();
                own.lower = self
                    .integer_limits(node.inputs[0], -1, MAX_STEPS)
                    .into_iter()
                    .map(|limit| -limit.0)
                    .collect();
            }
            let clamp = |end: f64| end.clamp(least as f64, most as f64);
            let (lo, hi) = if lo <= hi { (clamp(lo), clamp(hi)) } else { (lo, hi) };
            let known = all.entry(inst).or_insert_with(|| (lo, hi, own.clone()));
            (known.0, known.1) = (known.0.min(lo), known.1.max(hi));
            known.2.lower.retain(|bound| own.lower.contains(bound));
            known.2.upper.retain(|bound| own.upper.contains(bound));
        }
        let finish = |(inst, (lo, hi, mut bounds)): (Inst, (f64, f64, Bounds))| {
            bounds.lower.push((lo as i128).min(i64::MAX.into()).into());
            bounds.upper.push((hi as i128).into());
            (lo <= hi).then_some((inst, bounds))
        };
        all.into_iter().filter_map(finish).collect()
    }

    /// The integer that a node is exactly, in terms of the launch's choices.
    fn integer_value(&self, id: NodeId, depth: u32) -> Option<Poly> {
        let (node, span) = (&self.graph.nodes[id], self.spans[id]);
        if !span.is_finite() || span.size() >= 2.0 / Format::of(node.ty).epsilon || depth == 0 {
            return None;
        }
        let input = |side: usize| self.integer_value(node.inputs[side], depth - 1);
        let is_choice = |atom| self.trace.inputs.choices.iter().any(|choice| choice.1 == atom);
        match &node.def {
            Def::Fixed(_) if span.lo() == span.hi() && span.lo().fract() == 0.0 => {
                Some((span.lo() as i128).into())
            }
            Def::FromInt(_, number, _) => number.atoms().all(is_choice).then(|| number.clone()),
            Def::Op(Op::Float(FloatOp::Add, _), _) => Some(input(0)? + input(1)?),
            Def::Op(Op::Float(FloatOp::Sub, _), _) => Some(input(0)? - input(1)?),
            _ => None,
        }
    }

    /// Limits on a node times `sign`, unless it is NaN.
    fn integer_limits(&self, id: NodeId, sign: i128, depth: u32) -> Vec<Limit> {
        if let Some(value) = self.integer_value(id, MAX_STEPS) {
            return vec![(value * sign, false)];
        }
        let (node, seen) = (&self.graph.nodes[id], &self.operands[id]);
        let (Def::Op(Op::Float(op, mode), _), 1..) = (&node.def, depth) else { return Vec::new() };
        let of = |side: usize| match seen[side].nan {
            true => Vec::new(),
            false => self.integer_limits(node.inputs[side], sign, depth - 1),
        };
        let weaken =
            |limits: Vec<Limit>| limits.into_iter().map(|limit| (limit.0, false)).collect();
        match op {
            FloatOp::Min | FloatOp::Max if (*op == FloatOp::Min) == (sign > 0) => {
                weaken([of(0), of(1)].concat())
            }
            FloatOp::Min | FloatOp::Max => {
                // The other operand must be a constant that is within the limit too.
                let within = |side: usize| {
                    let other = if sign > 0 { seen[1 - side].hi() } else { -seen[1 - side].lo() };
                    let mut limits = of(side);
                    limits.retain(|limit| other <= self.terms.range(&limit.0).lo as f64);
                    limits
                };
                weaken([within(0), within(1)].concat())
            }
            FloatOp::Round if mode.rounding == Rounding::Down && sign > 0 => {
                of(0).into_iter().map(|(poly, strict)| (poly - i128::from(strict), false)).collect()
            }
            FloatOp::Round => weaken(of(0)),
            // A share of a count. A share below 1 still gives less than the count, rounded to nearest.
            FloatOp::Mul if sign > 0 && seen.iter().all(|span| span.lo() >= 0.0 && !span.nan) => {
                let share = |side: usize| {
                    let count = self
                        .integer_value(node.inputs[1 - side], MAX_STEPS)
                        .filter(|_| seen[side].hi() <= 1.0)?;
                    let is_less = seen[side].hi() < 1.0 && seen[1 - side].lo() >= 1.0;
                    Some((count, is_less && mode.rounding == Rounding::NearestEven))
                };
                (0..2).filter_map(share).collect()
            }
            _ => Vec::new(),
        }
    }
}
