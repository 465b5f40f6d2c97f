//! Lists the bytes that a launch touches, for the host model.

use std::collections::BTreeMap;

use rangemap::RangeSet;
use warpvet_ir::{Inst, ObjectId, Space};

use super::Machine;
use super::access::{Request, Target};
use crate::Touched;
use crate::lanes::lanes;
use crate::program::Instruction;

#[derive(Default)]
pub struct Touches(BTreeMap<(Inst, ObjectId, bool), RangeSet<u64>>);

impl Touches {
    pub fn list(self) -> Vec<Touched> {
        let each = |((inst, object, writes), ranges): (_, RangeSet<u64>)| {
            ranges.into_iter().map(move |bytes| Touched { inst, object, writes, bytes })
        };
        self.0.into_iter().flat_map(each).collect()
    }
}

impl Machine<'_> {
    #[cold]
    pub(super) fn note_touches(&mut self, step: &Instruction, request: Request, target: Target) {
        if !matches!(target.space, Space::Global | Space::Constant) || request.bytes == 0 {
            return;
        }
        let key = (step.inst, self.layout.objects[target.object].id, request.writes);
        let (ranges, addresses) =
            (self.touches.0.entry(key).or_default(), self.block.registers.lanes(request.pointer));
        let mut starts = lanes(target.lanes).map(|lane| addresses[lane] - target.base).peekable();
        while let Some(start) = starts.next() {
            let mut end = start + request.bytes;
            while let Some(next) = starts.next_if(|next| (start..=end).contains(next)) {
                end = end.max(next + request.bytes);
            }
            ranges.insert(start..end);
        }
    }
}
