//! Follows the bits of a float through the integer operations that pack and unpack it.

use warpvet_ir::*;

use super::record::{Event, EventId, Executed, Source};
use crate::term::Poly;

const MAX_STEPS: usize = 64;
const MAX_PACKING: u32 = 6;

pub struct Bits<'a> {
    pub kernel: &'a Kernel,
    pub events: &'a [Event],
}

impl Bits<'_> {
    pub fn definition(&self, source: Source) -> Option<(&InstData, &Executed)> {
        let Source::Event(event) = source else { return None };
        self.events[event].executed().map(|executed| (&self.kernel.insts[executed.inst], executed))
    }

    fn constant(&self, source: Source) -> Option<u64> {
        if let Source::Leaf(value) = source { self.kernel.constant(value) } else { None }
    }

    /// The earliest value and bit from which `width` bits were copied unchanged.
    pub fn trace(&self, source: Source, bit: u32, width: u32) -> (Source, u32) {
        let steps =
            std::iter::successors(Some((source, bit)), |&(from, at)| self.step(from, at, width));
        steps.take(MAX_STEPS).last().unwrap_or((source, bit))
    }

    fn step(&self, source: Source, bit: u32, width: u32) -> Option<(Source, u32)> {
        let (data, Executed { args, .. }) = self.definition(source)?;
        let count = || u32::try_from(self.constant(args[1])?).ok().filter(|&count| count < 64);
        let (side, bit) = match data.op {
            Op::Read(_) | Op::Cast(CastOp::Bits | CastOp::Truncate | CastOp::Extend(_)) => (0, bit),
            Op::Binary(BinaryOp::Shr(_)) => (0, bit + count()?),
            Op::Binary(BinaryOp::Shl) => (0, bit.checked_sub(count()?)?),
            Op::Binary(BinaryOp::Or) => {
                let is_alone =
                    |&side: &usize| self.ones(args[1 - side], 0) & field(bit, width) == 0;
                ((0..2).find(is_alone)?, bit)
            }
            Op::Binary(BinaryOp::And) => {
                let keeps = |mask: u64| !mask & field(bit, width) == 0;
                ((0..2).find(|&side| self.constant(args[1 - side]).is_some_and(keeps))?, bit)
            }
            _ => return None,
        };
        (bit + width <= self.kernel.ty(data.args[side]).bits()).then_some((args[side], bit))
    }

    /// The bits that may be set.
    fn ones(&self, source: Source, depth: u32) -> u64 {
        let Some((data, executed)) = self.definition(source).filter(|_| depth < MAX_PACKING) else {
            return self.constant(source).unwrap_or(u64::MAX);
        };
        let ones = |side: usize| {
            self.ones(executed.args[side], depth + 1) & self.kernel.ty(data.args[side]).mask()
        };
        let count = || self.constant(executed.args[1]).filter(|&count| count < 64);
        match data.op {
            Op::Cast(CastOp::Extend(Sign::Unsigned) | CastOp::Truncate) => ones(0),
            Op::Binary(BinaryOp::Or) => ones(0) | ones(1),
            Op::Binary(BinaryOp::And) => ones(0) & ones(1),
            Op::Binary(BinaryOp::Shl) => count().map_or(u64::MAX, |count| ones(0) << count),
            Op::Binary(BinaryOp::Shr(Sign::Unsigned)) => {
                count().map_or(u64::MAX, |count| ones(0) >> count)
            }
            _ => u64::MAX,
        }
    }

    /// The least and greatest values of an integer that is a constant with more bits put in.
    pub fn patterns(&self, source: Source) -> Option<[u64; 2]> {
        let (data, Executed { args, .. }) = self.definition(source)?;
        let fixed = self.constant(*args.get(1)?).filter(|_| data.op == Op::Binary(BinaryOp::Or))?;
        Some([fixed, self.ones(source, 0)])
    }

    /// The 64-bit value and the lane, if an event joins two shuffles of that value's halves.
    pub fn shuffled_in_halves(&self, event: EventId) -> Option<(Source, Poly)> {
        let [low, high] = [0, 32].map(|bit| {
            let (half, 0) = self.trace(Source::Event(event), bit, 32) else { return None };
            let (data, executed) = self.definition(half)?;
            let lane = executed.number.clone().filter(|_| data.checks.contains(Kind::WarpMask))?;
            let (whole, at) = self.trace(executed.args[1], 0, 32);
            (at == bit).then_some((whole, lane))
        });
        low.filter(|low| Some(low) == high.as_ref())
    }
}

fn field(bit: u32, width: u32) -> u64 {
    (u64::MAX >> (64 - width)) << bit
}
