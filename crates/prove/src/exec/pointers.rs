//! Pointers that come out of memory, and the spaces that pointers are in.

use warpvet_ir::{Inst, Kind, Object, ObjectId, Sign, Space, Type, Value};

use super::Exec;
use super::value::Val;
use crate::inputs::ObjectInputs;
use crate::pointees;
use crate::term::{Cond, Poly, Range};

/// A table with more entries than this is not read as a choice among them.
const MAX_CHOICES: usize = 32;

impl Exec<'_> {
    /// The value that an input held at first, if it is the pointer to a pointee's buffer.
    pub(super) fn input_pointer(&mut self, holder: ObjectId, slot: &Poly, ty: Type) -> Option<Val> {
        if !matches!(ty, Type::Ptr | Type::I64) {
            return None;
        }
        let pointee = pointees::at(self.kernel, self.terms, holder, slot)?;
        let address = self.trace.inputs.member(self.terms, pointee, slot)?;
        let size = pointees::size(self.terms, pointee, slot);
        self.terms.mark_read(&size);
        let (null, empty) = (self.terms.zero(address.clone()), self.terms.zero(size.clone()));
        let (least, most) =
            (&self.trace.inputs.objects[pointee].bytes, i128::from(Object::MAX_BYTES));
        let facts = [
            self.terms.between(least, &size, &most.into()),
            self.terms.choose(null, empty, !empty),
        ];
        // The load has been checked to be inside the holder, where every slot has its buffer.
        facts.into_iter().for_each(|fact| self.assume(fact));
        Some(self.typed(address, ty))
    }

    /// The address and size of an object, or of a pointee's buffer at a slot.
    pub(super) fn buffer(&mut self, object: ObjectId, slot: Option<&Poly>) -> ObjectInputs {
        let mut known = self.trace.inputs.objects[object].clone();
        if let Some(slot) = slot {
            known.base = self.trace.inputs.member(self.terms, object, slot).unwrap_or(known.base);
            if self.kernel.objects[object].holder.is_some() {
                known.bytes = pointees::size(self.terms, object, slot);
            }
        }
        known
    }

    /// An access's offset in its object. Even where bounds are not checked, a pointee's buffers
    /// are taken to be apart, as distinct objects are.
    pub(super) fn among_members(
        &mut self,
        when: Cond,
        slot: Option<&Poly>,
        offset: Poly,
        bytes: &Poly,
    ) -> Poly {
        let Some(slot) = slot else { return offset };
        if !self.rehearsing {
            let most = Range::new(0, i128::from(Object::MAX_BYTES));
            let ends =
                [self.terms.within(&offset, most), self.terms.within(&(&offset + bytes), most)];
            let inside = self.terms.all(ends);
            let fact = self.terms.implies(when, inside);
            self.assume(fact);
        }
        pointees::flatten(slot, &offset)
    }

    /// An entry of a thread's own table that has pointers, such as a struct passed by value: the
    /// known one at `offset`, or else `otherwise`.
    pub(super) fn among_private_cells(
        &mut self,
        object: ObjectId,
        offset: &Poly,
        ty: Type,
        otherwise: Val,
    ) -> Val {
        let cells = self.state.cells.clone();
        let own = || cells.iter().filter(|cell| cell.object == object && cell.stored);
        if self.kernel.objects[object].space != Space::Private
            || own().all(|cell| cell.ty != Type::Ptr)
        {
            return otherwise;
        }
        let mut choices = Vec::new();
        for cell in own().filter(|cell| cell.ty == ty) {
            let here = self.terms.eq(offset, &cell.offset);
            choices.extend((!self.holds(!here)).then_some((here, &cell.value)));
        }
        if choices.len() > MAX_CHOICES {
            return otherwise;
        }
        let some = self.terms.any(choices.iter().map(|choice| choice.0));
        let last = self.holds(some).then(|| choices.pop()).flatten();
        self.choose_among(&choices, last.map_or(&otherwise, |(_, value)| value))
    }

    /// Nests the choices as a balanced tree, so that the term stays shallow.
    fn choose_among(&mut self, choices: &[(Cond, &Val)], otherwise: &Val) -> Val {
        let Some(((_, pivot), _)) = choices.split_first() else { return otherwise.clone() };
        let (front, back) = choices.split_at(choices.len().div_ceil(2));
        let in_front = self.terms.any(front.iter().map(|choice| choice.0));
        let (then, others) =
            (self.choose_among(&front[1..], pivot), self.choose_among(back, otherwise));
        self.choose(in_front, &then, &others)
    }

    /// The same place in the shared memory of another block. Any other pointer loses its object.
    pub(super) fn map_shared(&mut self, inst: Inst) -> Option<Val> {
        let args = &self.kernel.insts[inst].args;
        let pointer = self.used(args[0]).poly(self.terms);
        self.used(args[1]);
        let rank = self.number_of(args[1], Sign::Unsigned);
        let exists = self.terms.lt(&rank, &i128::from(self.kernel.rules.cluster_blocks()).into());
        self.check(inst, Kind::OutOfBounds, exists);
        let mut mapped = None;
        for target in self.trace.inputs.resolve(self.terms, &pointer) {
            let object =
                target.object.filter(|&id| self.kernel.objects[id].space == Space::Shared)?;
            let own = self.trace.inputs.member(self.terms, object, &rank)? + target.offset;
            mapped =
                Some(mapped.map_or(own.clone(), |rest| self.terms.ite(target.when, &own, &rest)));
        }
        mapped.map(Val::congruent)
    }

    pub(super) fn in_space(&mut self, pointer: Value, space: Space) -> Cond {
        let pointer = self.poly_of(pointer);
        let mut cases = Vec::new();
        for target in self.trace.inputs.resolve(self.terms, &pointer) {
            let inside = match target.object {
                Some(object) => (self.kernel.objects[object].space == space).into(),
                None if target.offset.is_zero() => (space == Space::Global).into(),
                None => self.arbitrary(Type::Bool).cond(),
            };
            cases.push(self.terms.and(target.when, inside));
        }
        self.terms.any(cases)
    }
}
