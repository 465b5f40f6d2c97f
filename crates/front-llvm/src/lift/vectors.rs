//! Operations that move the scalars of vectors and aggregates, or regroup their bits.

use std::ops::Range;

use warpvet_ir::BinaryOp::{Or, Shl, Shr};
use warpvet_ir::Comparison;
use warpvet_ir::Sign::Unsigned;

use super::*;

/// Where the part at `path` lies among an aggregate's scalars.
fn span(mut ty: &TyData, path: &[usize]) -> Option<Range<usize>> {
    let mut start = 0;
    for &index in path {
        start += ty.parts().take(index).map(|(_, part)| part.scalars().len()).sum::<usize>();
        ty = ty.part(index)?.1;
    }
    Some(start..start + ty.scalars().len())
}

/// The number of bits that each scalar of a number or vector stands for.
fn widths(ty: &TyData) -> Vec<u32> {
    let mut widths = Vec::new();
    ty.each_leaf(0, &mut |_, leaf| match leaf.odd_width() {
        Some(bits) => widths.extend((0..bits).step_by(64).map(|start| (bits - start).min(64))),
        None => widths.extend(leaf.scalar().map(Type::bits)),
    });
    widths
}

impl Lifter<'_> {
    pub(super) fn rearrange(
        &mut self,
        instr: &Instr,
        tys: &[&Ty],
        args: &[Lifted],
    ) -> Option<Scalars> {
        let mut whole = args[0].scalars.clone();
        match &instr.opcode {
            Opcode::ExtractValue(path) => return Some(whole[span(tys[0], path)?].into()),
            Opcode::InsertValue(path) => {
                whole[span(tys[0], path)?].copy_from_slice(&args[1].scalars)
            }
            _ if tys[0].lane().scalar().is_none() => return None,
            Opcode::Shuffle(mask) => {
                let unchosen = self.b.constant(self.b.ty(whole[0]), 0);
                whole.extend_from_slice(&args[1].scalars);
                return Some(mask.iter().map(|lane| lane.map_or(unchosen, |i| whole[i])).collect());
            }
            Opcode::ExtractElement => {
                let chosen = self.choose_lane(args[1].scalars[0], whole.len());
                let mut value = whole[0];
                for (&lane, is_chosen) in whole.iter().zip(chosen).skip(1) {
                    value = self.select(&[is_chosen, lane, value].map(Lifted::from)).scalars[0];
                }
                return Some(smallvec![value]);
            }
            _ => {
                let (new, chosen) =
                    (args[1].scalars[0], self.choose_lane(args[2].scalars[0], whole.len()));
                for (lane, is_chosen) in whole.iter_mut().zip(chosen) {
                    *lane = self.select(&[is_chosen, new, *lane].map(Lifted::from)).scalars[0];
                }
            }
        }
        Some(whole)
    }

    /// Checks an index into a vector, and says for each lane whether it is the one.
    fn choose_lane(&mut self, index: Value, count: usize) -> Scalars {
        let index = self.resize(index, Type::I64, Unsigned);
        self.subscript(&"vector".into(), count as u64, index);
        (0..count as u64)
            .map(|lane| {
                let lane = self.b.constant(Type::I64, lane);
                self.compare(Comparison::Eq, index, lane)
            })
            .collect()
    }

    pub(super) fn bitcast(
        &mut self,
        from: &TyData,
        to: &TyData,
        value: &[Value],
    ) -> Option<Scalars> {
        let source: Vec<(Value, u32)> = value.iter().copied().zip(widths(from)).collect();
        let mut start = 0;
        (to.scalars().into_iter().zip(widths(to)))
            .map(|(ty, bits)| {
                start += bits;
                self.gather(&source, start - bits..start, ty)
            })
            .collect()
    }

    /// The scalar that holds bits `wanted` of these pieces, each of which has the given width.
    pub(super) fn gather(
        &mut self,
        pieces: &[(Value, u32)],
        wanted: Range<u32>,
        ty: Type,
    ) -> Option<Value> {
        let int = Type::int(ty.bits())?;
        let (mut gathered, mut end) = (None, 0);
        for &(piece, bits) in pieces {
            let start = end;
            end += bits;
            if (start..end) == wanted && self.b.ty(piece).bits() == ty.bits() {
                return Some(self.b.reinterpret(piece, ty));
            }
            if start < wanted.end && wanted.start < end {
                let piece = self.b.reinterpret(piece, Type::int(self.b.ty(piece).bits())?);
                let part = self.binary_const(
                    Shr(Unsigned),
                    piece,
                    wanted.start.saturating_sub(start).into(),
                );
                let part = self.resize(part, int, Unsigned);
                let part = self.binary_const(Shl, part, start.saturating_sub(wanted.start).into());
                gathered = Some(gathered.map_or(part, |low| self.binary(Or, low, part)));
            }
        }
        let gathered = match wanted.len() as u32 {
            bits if bits < int.bits() => self.narrow_limbs(&[gathered?], bits)[0],
            _ => gathered?,
        };
        Some(self.b.reinterpret(gathered, ty))
    }
}
