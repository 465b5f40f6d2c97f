//! What a clause sees in memory, at one offset or at many that lie in one run.

use std::ops::Range;

use warpvet_ir::launch::{Run, Values};
use warpvet_ir::spec::{Arg, Int, IntOp, Place};
use warpvet_ir::{FloatRelation, Initial, Scalar, Sign, Type, eval};

use super::float::Between;
use super::linear::{Interval, Linear};
use super::{Evaluator, Operand};
use crate::memory::{Layout, Window};

enum Loaded<'s> {
    /// The same bits at every offset.
    Same(u64),
    /// The values of a range run at these indices.
    Rising(&'s Run, Linear),
}

pub fn listed_bytes(layout: &Layout) -> u64 {
    let runs = layout.launch.buffers.values().flat_map(|buffer| &buffer.runs);
    let lists = runs.filter(|run| matches!(run.values, Values::List(_)));
    let live = layout.tracks().map(|(placed, _)| 2 * placed.bytes);
    lists.map(|run| run.end() - run.offset).chain(live).sum()
}

impl<'s> Evaluator<'s> {
    /// The pointer that a place's offset counts from.
    pub(super) fn start_of(&mut self, place: &Place) -> Option<Operand> {
        let Some(via) = &place.via else { return self.scope.operands[place.pointer] };
        let offset = Box::new(Int::Const(self.exact(via)?));
        match self.load(&Place { via: None, offset, ..*place }, Type::Ptr)? {
            Loaded::Same(bits) if Window::of(bits) != Window::UNLISTED => {
                Some(Operand::new(Type::Ptr, self.scope.layout.pointer(bits, None), None))
            }
            _ => None,
        }
    }

    fn load(&mut self, place: &Place, ty: Type) -> Option<Loaded<'s>> {
        let offset = self.int(&place.offset)?;
        let pointer = self.start_of(place)?;
        let Some((object, placed, start)) = self.pointee(pointer) else {
            self.is_unspecified = true;
            return None;
        };
        let (offset, width) = (offset.plus(start)?, ty.bytes());
        let Interval { low, high } = offset.hull(&self.bound)?;
        let last = i128::from(placed.bytes) - i128::from(width);
        self.is_unspecified |= high < 0 || low > last;
        if low < 0 || high > last {
            return None;
        }
        let bytes = low as u64..high as u64 + width;
        if let Some(present) = self.scope.present.as_mut().filter(|_| !place.old && placed.written)
        {
            return (low == high).then(|| present(object, bytes.start, width))?.map(Loaded::Same);
        }
        if let Some(track) = self.scope.layout.track(placed) {
            let original = || Loaded::Same(track.original(placed.start + bytes.start, width));
            return (low == high).then(original);
        }
        let pieces = placed.contents.within(bytes.clone());
        let given: u64 = pieces
            .iter()
            .take(8)
            .map(|piece| piece.bytes.end.min(bytes.end) - piece.bytes.start.max(bytes.start))
            .sum();
        let is_given = given == bytes.end - bytes.start;
        let same = Some(Loaded::Same(placed.initial_value(bytes.start, width)));
        match (pieces, &placed.object.initial) {
            ([], Initial::Unset) => {
                self.is_unspecified = true;
                None
            }
            (_, initial) if low == high => same.filter(|_| is_given || *initial != Initial::Unset),
            ([], Initial::Input) => same,
            ([piece], _) if is_given => {
                let (run, stride) = (piece.run, i128::from(piece.run.ty.bytes()));
                match run.values {
                    Values::Constant { .. } => offset.plus(-low)?.divided_exactly(stride).and(same),
                    Values::Range { .. } if run.ty == ty => Some(Loaded::Rising(
                        run,
                        offset.plus(-i128::from(run.offset))?.divided_exactly(stride)?,
                    )),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    pub(super) fn load_int(
        &mut self,
        place: &Place,
        Scalar { ty, sign }: Scalar,
    ) -> Option<Linear> {
        let (run, index) = match self.load(place, ty)? {
            Loaded::Same(bits) => return Some(Interval::point(ty.interpret(bits, sign)).into()),
            Loaded::Rising(run, index) => (run, index),
        };
        let least = index.hull(&self.bound)?.low;
        let first = run.get(least as u64);
        let step = ty.interpret(run.get(least as u64 + 1).wrapping_sub(first), Sign::Signed);
        let values = index.plus(-least)?.times(step)?.plus(ty.interpret(first, sign))?;
        let (Interval { low, high }, (min, max)) = (values.hull(&self.bound)?, ty.limits(sign));
        Some(if min <= low && high <= max { values } else { Interval::new(min, max)?.into() })
    }

    pub(super) fn load_float(&mut self, place: &Place, ty: Type) -> Option<Between> {
        match self.load(place, ty)? {
            Loaded::Same(bits) => Some(Between::exactly(bits)),
            Loaded::Rising(run, index) => {
                let Interval { low, high } = index.hull(&self.bound)?;
                Between::around(ty, &[run.get(low as u64), run.get(high as u64)])
            }
        }
    }

    /// A relation in which two floats of one range run cannot stand, given their indices.
    pub(super) fn excluded_by_order(
        &mut self,
        a: &Place,
        b: &Place,
        ty: Type,
    ) -> Option<FloatRelation> {
        let (Loaded::Rising(run, i), Loaded::Rising(other, j)) =
            (self.load(a, ty)?, self.load(b, ty)?)
        else {
            return None;
        };
        let Values::Range { step, .. } = run.values else { return None };
        let gap = i.add(IntOp::Sub, &j)?.hull(&self.bound)?;
        let is_known = std::ptr::eq(run, other) && (gap.high <= 0 || gap.low >= 0);
        let is_at_most = (gap.high <= 0) == (eval::to_f64(ty, step) >= 0.0);
        is_known.then_some(if is_at_most { FloatRelation::Greater } else { FloatRelation::Less })
    }

    /// Whether the elements at `indices` all differ. They are cut into stretches of evenly spaced
    /// values, and those whose limits overlap are compared.
    pub(super) fn distinct(
        &mut self,
        pointer: Arg,
        scalar: Scalar,
        indices: Range<i128>,
    ) -> Option<bool> {
        let Some(all) = Interval::new(indices.start, indices.end.checked_sub(1)?) else {
            return Some(true);
        };
        let depth = self.bound.len();
        let stride = Int::Const(scalar.ty.bytes().into());
        let offset = Int::Binary(IntOp::Mul, Int::Bound(depth).into(), stride.into());
        let place = Place { pointer, via: None, offset: offset.into(), old: false };

        let (mut pending, mut stretches) = (vec![all], Vec::new());
        while let Some(range) = pending.pop() {
            let values = self.within(range, |this| {
                let values = this.load_int(&place, scalar)?.divided_exactly(1)?;
                values.hull(&this.bound)
            });
            match values {
                Some(values) if values.is_point() && !range.is_point() => return Some(false),
                Some(values) => stretches
                    .push((values, (values.high - values.low) / (range.high - range.low).max(1))),
                None if self.work > self.allowed => return None,
                None => pending.extend(<[_; 2]>::from(range.halves()?)),
            }
        }
        stretches.sort_unstable_by_key(|(values, _)| values.low);
        for (index, &(values, step)) in stretches.iter().enumerate() {
            let overlapping =
                stretches[index + 1..].iter().take_while(|(later, _)| later.low <= values.high);
            for &(later, later_step) in overlapping {
                // Remainders by `step` repeat within that many values.
                let common =
                    (later.low..=later.high.min(values.high)).step_by(later_step.max(1) as usize);
                for value in common.take(step.max(1) as usize) {
                    self.work += 1;
                    if (value - values.low) % step.max(1) == 0 {
                        return Some(false);
                    } else if self.work > self.allowed {
                        return None;
                    }
                }
            }
        }
        Some(true)
    }
}
