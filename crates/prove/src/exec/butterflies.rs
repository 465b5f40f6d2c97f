//! Float reductions by `shfl_xor`, after which several lanes hold the same bits.
//!
//! If `op` commutes, `op(v, shfl_xor(v, m))` is the same in lanes `l` and `l ^ m`, and keeps every
//! such symmetry that `v` had. Sums of doubles are left out, as a NaN's payload depends on the
//! order, and so are sums that the compiler may fuse with a product in `v`.

use rustc_hash::FxHashMap;
use warpvet_ir::{FloatOp, Inst, Op, Type};

use super::Exec;
use crate::term::{Head, Poly};
use crate::threads::layouts::by_thread;

#[derive(Default)]
pub struct Butterflies {
    /// For the result of a shuffle, its operand and the bit that it flips in the lane.
    partners: FxHashMap<Poly, (Poly, u32)>,
    symmetries: FxHashMap<Poly, u32>,
    flips: FxHashMap<Poly, Option<u32>>,
}

impl Butterflies {
    /// The bits of the lane on which a value does not depend.
    pub fn symmetry(&self, value: &Poly) -> u32 {
        self.symmetries.get(value).copied().unwrap_or(0)
    }
}

impl Exec<'_> {
    /// Notes a shuffle from `lane`, which is known to take part.
    pub(super) fn note_shuffle(&mut self, operand: Poly, lane: &Poly, result: Poly) {
        let (terms, inputs) = (&mut *self.terms, &self.trace.inputs);
        let flip = self.butterflies.flips.entry(lane.clone()).or_insert_with(|| {
            let own = inputs.lane(terms);
            let (own, theirs) = (by_thread(terms, inputs, &own)?, by_thread(terms, inputs, lane)?);
            let flip = own[0] ^ theirs[0];
            let is_even = own.iter().zip(theirs).all(|(own, theirs)| own ^ theirs == flip);
            u32::try_from(flip).ok().filter(|flip| is_even && flip.is_power_of_two())
        });
        self.butterflies.partners.extend(flip.map(|flip| (result, (operand, flip))));
    }

    pub(super) fn note_combination(&mut self, inst: Inst, operands: &[Poly], result: &Poly) {
        let data = &self.kernel.insts[inst];
        let (Op::Float(op @ (FloatOp::Add | FloatOp::Min | FloatOp::Max), mode), [a, b]) =
            (&data.op, operands)
        else {
            return;
        };
        for (own, theirs) in [(a, b), (b, a)] {
            let partner = self.butterflies.partners.get(theirs).filter(|partner| partner.0 == *own);
            let Some(&(_, flip)) = partner else { continue };
            let may_fuse = *op == FloatOp::Add && mode.loose && self.may_be_loose_product(own);
            if !may_fuse && self.kernel.ty(data.args[0]) != Type::F64 {
                let symmetry = self.butterflies.symmetry(own) | flip;
                self.butterflies.symmetries.insert(result.clone(), symmetry);
            }
        }
    }

    fn may_be_loose_product(&self, value: &Poly) -> bool {
        let Some(Head::Apply(function)) = value.as_atom().map(|atom| self.terms.head(atom)) else {
            return false;
        };
        self.loose_functions.iter().any(|(&inst, &own)| {
            own == function
                && !matches!(self.kernel.insts[inst].op, Op::Float(FloatOp::Add | FloatOp::Fma, _))
        })
    }
}
