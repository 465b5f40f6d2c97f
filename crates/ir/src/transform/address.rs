//! Pointers whose object and offset are known.

use crate::{Def, Kernel, ObjectId, Op, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Address {
    pub object: ObjectId,
    pub offset: u64,
}

impl Address {
    /// Folding leaves at most one constant `Offset` on an object's address.
    pub fn of(kernel: &Kernel, pointer: Value) -> Option<Address> {
        let (base, offset) = match kernel.definition(pointer) {
            Some((Op::Offset, &[base, offset])) => (base, kernel.constant(offset)?),
            _ => (pointer, 0),
        };
        match kernel.values[base].def {
            Def::Object(object) => Some(Address { object, offset }),
            _ => None,
        }
    }

    /// Whether an access here is sure to be in bounds and aligned.
    pub fn admits(self, kernel: &Kernel, bytes: u64, align: u64) -> bool {
        let object = &kernel.objects[self.object];
        let fits = |size| self.offset.checked_add(bytes).is_some_and(|end| end <= size);
        object.bytes.is_some_and(fits) && align <= object.align && self.offset.is_multiple_of(align)
    }
}

/// The object whose address a pointer is, but for any offsets.
pub(super) fn root(kernel: &Kernel, mut pointer: Value) -> Option<ObjectId> {
    while let Some((Op::Offset, &[base, _])) = kernel.definition(pointer) {
        pointer = base;
    }
    match kernel.values[pointer].def {
        Def::Object(object) => Some(object),
        _ => None,
    }
}
