//! The buffers that pointers in input memory lead to.
//!
//! A pointee stands for one buffer for each *slot*: each offset in its holder at which a pointer
//! lies. A buffer's address and size are functions of its slot. To the rest of the prover the
//! buffers are one object, in which they lie [`Object::MAX_BYTES`] apart for each byte between
//! their slots. No buffer is that large, so two accesses that are in bounds overlap there exactly
//! if they overlap in one buffer.

use warpvet_ir::{Kernel, Object, ObjectId, Scalar, Sign, Type};

use crate::inputs::{Inputs, Target};
use crate::term::{Atom, Cond, Head, Poly, Terms};

/// Sizes are inputs of a type that no load has, so that a `forall` can speak of them.
const SIZE: Scalar = Scalar { ty: Type::Ptr, sign: Sign::Signed };

/// The pointee whose pointer lies at `slot` of `holder`, if that is the same for every element.
pub fn at(kernel: &Kernel, terms: &mut Terms, holder: ObjectId, slot: &Poly) -> Option<ObjectId> {
    let element = i128::from(kernel.objects[holder].element.bytes);
    let field = terms.modulo(slot, &element.into()).as_constant()?;
    let mut pointees = kernel.pointees(holder);
    pointees.find(|&(_, offset)| i128::from(offset) == field).map(|(pointee, _)| pointee)
}

pub fn size(terms: &mut Terms, pointee: ObjectId, slot: &Poly) -> Poly {
    terms.input(pointee, SIZE, slot.clone())
}

/// An offset in one buffer, as an offset in the pointee.
pub fn flatten(slot: &Poly, offset: &Poly) -> Poly {
    slot * i128::from(Object::MAX_BYTES) + offset
}

/// The pointee of one of whose buffers `atom` is the size.
pub fn sized_by(terms: &Terms, atom: Atom) -> Option<ObjectId> {
    if let Head::Input(pointee, SIZE) = terms.head(atom) { Some(pointee) } else { None }
}

fn sizes_in(terms: &Terms, conds: &[Cond]) -> Vec<(ObjectId, Atom)> {
    let size = |atom| Some((sized_by(terms, atom)?, atom));
    terms.reachable(conds).into_iter().filter_map(size).collect()
}

impl Inputs {
    /// The address of the buffer at a slot.
    pub fn member(&self, terms: &mut Terms, pointee: ObjectId, slot: &Poly) -> Option<Poly> {
        let known = &self.objects[pointee];
        let marker = terms.apply(known.members?, vec![slot.clone()]);
        Some(known.base.replace(known.marker, &marker))
    }

    /// A pointer as a place in one of a pointee's buffers, if it is that.
    pub fn in_pointee(&self, terms: &mut Terms, when: Cond, pointer: &Poly) -> Option<Target> {
        let (pointee, slot) = pointer.atoms().find_map(|atom| {
            let Head::Apply(function) = terms.head(atom) else { return None };
            let mut objects = self.objects.iter();
            let (pointee, _) = objects.find(|(_, object)| object.members == Some(function))?;
            Some((pointee, terms.node(atom).args[0].clone()))
        })?;
        let offset = pointer - self.member(terms, pointee, &slot)?;
        let target = Target { when, object: Some(pointee), slot: Some(slot), offset };
        Some(target).filter(|target| !terms.has_base(&target.offset))
    }

    /// What a launch can give: the first buffer of each pointee, and those that `conds` speak
    /// of, have one size.
    pub fn equal_sizes(&self, kernel: &Kernel, terms: &mut Terms, conds: &[Cond]) -> Vec<Cond> {
        let mut sizes = Vec::new();
        for (pointee, object) in &kernel.objects {
            let slot = object.holder.map(|holder| Poly::from(i128::from(holder.offset)));
            sizes.extend(slot.map(|slot| (pointee, size(terms, pointee, &slot))));
        }
        if !sizes.is_empty() {
            sizes.extend(sizes_in(terms, conds).into_iter().map(|(id, size)| (id, size.into())));
        }
        sizes.iter().map(|(pointee, size)| terms.eq(size, &self.objects[*pointee].bytes)).collect()
    }
}
