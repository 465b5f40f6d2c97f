//! Records what the traced threads do.

use warpvet_ir::{Loc, Scalar, Sign, Space, Type};

use super::Machine;
use super::access::Target;
use super::floats::Read;
use crate::lanes::{Mask, lanes};
use crate::program::{Instruction, Reg};
use crate::{Event, EventKind, describe};

impl Machine<'_> {
    /// Records an event for each traced lane. `deed` is its text after the thread's name.
    #[inline]
    pub(super) fn trace(
        &mut self,
        step: &Instruction,
        kind: EventKind,
        mask: Mask,
        deed: impl Fn(&Self, usize) -> String,
    ) {
        for lane in lanes(mask & self.warp().traced) {
            let (id, loc) = (self.thread(lane), self.kernel.insts[step.inst].loc);
            let text = format!("{} {}", self.name(id), deed(self, lane));
            self.log.trace.push(Event { thread: self.public_thread(id), loc, kind, text });
        }
    }

    /// Traces "reads 1.5 from x[3]".
    #[inline]
    pub(super) fn trace_access(
        &mut self,
        step: &Instruction,
        target: Target,
        value: Reg,
        verb: &str,
        preposition: &str,
    ) {
        self.trace(step, EventKind::Access, target.lanes, |machine, lane| {
            let (shown, place) = machine.accessed(step, target, value, lane);
            format!("{verb} {shown} {preposition} {place}")
        });
        if value == step.result && matches!(target.space, Space::Global | Space::Constant) {
            for lane in lanes(target.lanes & self.warp().traced) {
                let (shown, place) = self.accessed(step, target, value, lane);
                let (thread, text) =
                    (self.public_thread(self.thread(lane)), format!("{place} ({shown})"));
                self.log.reads.push(Read { thread, inst: step.inst, text });
            }
        }
    }

    /// The value and the element of a lane's access.
    fn accessed(
        &self,
        step: &Instruction,
        target: Target,
        value: Reg,
        lane: usize,
    ) -> (String, String) {
        let (registers, placed) = (&self.block.registers, &self.layout.objects[target.object]);
        let (declared, bits) = (placed.object.element.scalar, registers.lanes(value)[lane]);
        let ty = if value == step.result { step.ty } else { step.operand };
        let scalar = if declared.ty.bytes() == ty.bytes() {
            declared
        } else {
            Scalar { ty, sign: Sign::Signed }
        };
        let shown = match ty {
            _ if registers.tag(value, lane).undefined != 0 => "an undefined value".to_owned(),
            Type::Ptr => format!("a pointer to {}", describe::address(self.layout, bits)),
            _ => scalar.show(bits),
        };
        let place = describe::address(self.layout, registers.lanes(step.args[0])[lane]);
        (shown, place)
    }

    #[cold]
    pub(super) fn trace_line(&mut self, loc: Loc, mask: Mask) {
        let sources = &self.kernel.sources;
        let place = &sources.locations[sources.user_frame(loc)];
        let line = (place.file, place.line);
        for lane in lanes(mask & self.warp().traced) {
            let id = self.thread(lane);
            let thread = self.public_thread(id);
            if self.log.lines.insert(thread, line) != Some(line) {
                let text = format!("{} runs line {}", self.name(id), place.line);
                self.log.trace.push(Event { thread, loc, kind: EventKind::Line, text });
            }
        }
    }
}
