//! The bytes that an instruction reads and writes, where they are known.

use std::ops::Range;

use crate::transform::address::Address;
use crate::{InstData, Kernel, ObjectId, Op};

/// A longer copy would become too many loads and stores.
const MAX_COPY_BYTES: u64 = 1024;

/// Bytes that lie within their object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Region {
    pub object: ObjectId,
    pub start: u64,
    pub end: u64,
}

impl Region {
    pub fn range(self) -> Range<u64> {
        self.start..self.end
    }
}

/// An access that is missing here has no known address, or may fault.
#[derive(Clone, Copy, Default)]
pub(super) struct Accesses {
    pub read: Option<Region>,
    pub write: Option<Region>,
}

impl Accesses {
    pub fn of(kernel: &Kernel, inst: &InstData) -> Accesses {
        let region = |arg: usize, bytes: Option<u64>, align| {
            let (address, bytes) = (Address::of(kernel, inst.args[arg])?, bytes?);
            let Address { object, offset } = address;
            address.admits(kernel, bytes, align).then(|| Region {
                object,
                start: offset,
                end: offset + bytes,
            })
        };
        let size_of = |value| Some(kernel.ty(value).bytes());
        let (read, write) = match inst.op {
            Op::Load(access) => (region(0, size_of(inst.results[0]), access.align), None),
            Op::Store(access) => (None, region(0, size_of(inst.args[1]), access.align)),
            Op::Fill { align } => (None, region(0, kernel.constant(inst.args[2]), align)),
            Op::Copy { to_align, from_align } => {
                let bytes = kernel.constant(inst.args[2]);
                let bytes = bytes.filter(|bytes| (1..=MAX_COPY_BYTES).contains(bytes));
                (region(1, bytes, from_align), region(0, bytes, to_align))
            }
            Op::Forget(object) => {
                (None, kernel.objects[object].bytes.map(|end| Region { object, start: 0, end }))
            }
            _ => (None, None),
        };
        Accesses { read, write }
    }

    /// Whether these account for the use of the instruction's argument at `index`.
    pub fn explain(self, op: &Op, index: usize) -> bool {
        match (op, index) {
            (Op::Load(_), 0) | (Op::Copy { .. }, 1) => self.read.is_some(),
            (_, 0) => self.write.is_some(),
            _ => false,
        }
    }
}
