//! Which threads touched which cells around a race or an overrun.

use std::collections::BTreeMap;

use warpvet_ir::Inst;
use warpvet_ir::diagram::{Cells, Diagram, Touch};

use super::Machine;
use super::access::Request;
use crate::lanes::{Mask, lanes};
use crate::memory::Window;
use crate::program::Instruction;
use crate::{Fault, Thread, describe};

/// An access that a traced thread attempted.
pub struct Attempt {
    thread: Thread,
    inst: Inst,
    object: usize,
    offset: i64,
    request: Request,
}

impl Attempt {
    /// How many bytes lie between it and `offset`.
    fn distance(&self, offset: i64) -> u64 {
        let last = self.offset.saturating_add_unsigned(self.request.bytes.saturating_sub(1));
        offset.clamp(self.offset, last).abs_diff(offset)
    }
}

impl Machine<'_> {
    #[cold]
    pub(super) fn note_attempts(&mut self, step: &Instruction, request: Request, mask: Mask) {
        for lane in lanes(mask) {
            let registers = &self.block.registers;
            let address = registers.lanes(request.pointer)[lane];
            let window = registers.tag(request.pointer, lane).window.unwrap_or(Window::of(address));
            if let Some(object) = self.layout.index(window) {
                let offset = address.wrapping_sub(self.layout.objects[object].base) as i64;
                let thread = self.public_thread(self.thread(lane));
                self.log.attempts.push(Attempt {
                    thread,
                    inst: step.inst,
                    object,
                    offset,
                    request,
                });
            }
        }
    }

    /// Shows, for each traced thread and each end of the fault, the access that came closest.
    pub(super) fn draw_cells(&self, fault: &Fault) -> Option<Diagram> {
        let (object, focus) = fault.cell?;
        let ends = [fault.inst, fault.other];
        let mut closest = BTreeMap::<(Thread, Inst, bool), &Attempt>::new();
        for attempt in &self.log.attempts {
            let is_near = fault.threads.iter().any(|own| own.is_near(attempt.thread));
            if is_near && attempt.object == object && ends.contains(&Some(attempt.inst)) {
                let key = (attempt.thread, attempt.inst, attempt.request.writes);
                let best = closest.entry(key).or_insert(attempt);
                if attempt.distance(focus) < best.distance(focus) {
                    *best = attempt;
                }
            }
        }
        let placed = &self.layout.objects[object];
        let size = placed.object.element.bytes;
        let touches = closest.into_values().map(|attempt| {
            let hits = attempt.distance(focus) == 0;
            let end = (attempt.thread, Some(attempt.inst));
            Touch {
                thread: describe::thread(self.kernel, self.layout.launch, attempt.thread),
                cell: if hits { focus } else { attempt.offset }.div_euclid(size as i64),
                writes: attempt.request.writes,
                is_faulty: hits && fault.threads.iter().copied().zip(ends).any(|own| own == end),
            }
        });
        let cells = Cells {
            object: placed.name(),
            length: placed.bytes / size,
            touches: touches.collect(),
        };
        cells.touches.iter().any(|touch| touch.is_faulty).then_some(Diagram::Cells(cells))
    }
}
