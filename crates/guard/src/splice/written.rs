//! Keeps and consults the shadows that say what has been written.
//!
//! A buffer's is described at [`written_shadow`](crate::written_shadow). A variable's has a byte
//! for each granule: 0 if nothing wrote it, [`WRITTEN`], or the mark of the unset value that did.
//! An element is unset only if all its bytes are, so that padding does not count.

use warpvet_ir::Space;

use super::Splicer;
use super::access::Landing;
use crate::launch::SHADOW_ALIGN;
use crate::plan::Touch;
use crate::proof::Region;
use crate::ptx::{Arg, Reg};
use crate::report::Event;
use crate::variant::{PointerWord, Word};

const WRITTEN: u32 = 0xff;

impl Splicer<'_> {
    pub(super) fn unwritten_site(&mut self, touch: &Touch, region: Region) -> usize {
        self.site(touch.step, Event::Unwritten { object: self.name(region) })
    }

    /// `marks` are those of the elements that the step has read, for a copy to pass on.
    pub(super) fn follow_writes(
        &mut self,
        touch: &Touch,
        landings: &[Landing],
        marks: &mut Vec<Reg>,
    ) {
        let (plan, access) = (self.plan, &touch.access);
        let step = &plan.body.steps[touch.step];
        for landing in landings.iter().filter(|it| plan.reads_shadow(touch, it.region)) {
            let found = self.read_shadow(touch, landing);
            *marks = match marks.is_empty() {
                true => found,
                false => marks
                    .iter()
                    .zip(found)
                    .map(|(a, b)| op!(self.out, 32, "max.u32", a, b))
                    .collect(),
            };
        }
        if step.is(&["ld", "ldu"]) {
            self.poison_results(step, marks);
        } else if step.is(&["atom", "red"]) {
            self.pass_poison(step);
            marks.drain(..).for_each(|mark| self.report_mark(None, mark));
        } else if step.is(&["st"]) {
            *marks =
                access.values.iter().map(|value| self.poison.read(&mut self.out, value)).collect();
        } else if access.reads {
            self.pass_poison(step);
        }
        let written =
            landings.iter().filter(|it| access.writes && plan.tracked.contains_key(&it.region));
        for landing in written {
            match landing.region {
                Region::Buffer(index) => self.mark_buffer(touch, landing, index),
                _ if plan.carriers.contains(&landing.region) => {
                    _ = self.mark_variable(touch, landing, marks)
                }
                _ => _ = self.mark_variable(touch, landing, &[]),
            }
        }
    }

    /// The address of an access's first shadow byte, and its place in the shadow in bytes of data.
    fn buffer_shadow(&mut self, landing: &Landing, index: usize) -> (Reg, Reg) {
        let start = self.out.word(Word::Pointer(index, PointerWord::Start));
        let shadow = self.out.word(Word::Pointer(index, PointerWord::Shadow));
        let slack = op!(self.out, 64, "and.b64", start, SHADOW_ALIGN - 1);
        let place = op!(self.out, 64, "add.u64", landing.offset, slack);
        let byte = op!(self.out, 64, "shr.u64", place, 2);
        (op!(self.out, 64, "add.u64", shadow, byte), self.out.resize(place, 32))
    }

    fn variable_shadow(&mut self, landing: &Landing) -> Option<(Reg, u64)> {
        let (space, granule) =
            (self.plan.space(landing.region), self.plan.tracked[&landing.region]);
        let shadow = self.areas.shadow(landing.region, space, false, &mut self.out)?;
        let byte = op!(self.out, 64, "shr.u64", landing.offset, granule.ilog2());
        Some((op!(self.out, 64, "add.u64", shadow, byte), granule))
    }

    /// The mark of each element.
    fn read_shadow(&mut self, touch: &Touch, landing: &Landing) -> Vec<Reg> {
        let (access, here) = (&touch.access, landing.is_whole);
        let (site, count) =
            (self.unwritten_site(touch, landing.region), access.bytes / access.element);
        if let Region::Buffer(index) = landing.region {
            let (shadow, place) = self.buffer_shadow(landing, index);
            let width = 8 * access.bytes.div_ceil(4);
            let bits = width.max(32) as u8;
            let mut flags = op!(self.out, bits, format!("mov.b{bits}"), -1);
            let is_atomic = access.scope_in(Space::Global).is_some();
            let order = if is_atomic { ".volatile" } else { "" };
            emit!(self.out, "@{here} ld{order}.global.u{width} {flags}, [{shadow}];");
            if access.bytes < 4 {
                let first = op!(self.out, 32, "and.b32", place, 3);
                flags = op!(self.out, 32, "shr.u32", flags, first);
            }
            let mark = |element: u64| {
                let bytes = element * access.element..(element + 1) * access.element;
                let mask = bytes.fold(0u64, |mask, byte| mask | 1 << (byte / 4 * 8 + byte % 4));
                let own = op!(self.out, bits, format!("and.b{bits}"), flags, mask);
                let is_unset = op!(self.out, 1, format!("setp.eq.b{bits}"), own, 0);
                op!(self.out, 32, "selp.u32", site, 0, is_unset)
            };
            return (0..count).map(mark).collect();
        }
        let Some((shadow, granule)) = self.variable_shadow(landing) else { return Vec::new() };
        let granules = access.element / granule;
        let mark = |element: u64| {
            let read = |at| {
                let state = op!(self.out, 32, "mov.u32", WRITTEN);
                emit!(self.out, "@{here} ld.u8 {state}, [{shadow}+{at}];");
                state
            };
            let states = (element * granules..(element + 1) * granules).map(read).collect();
            let state = self.out.fold("max.u32", states)?;
            let is_unset = op!(self.out, 1, "setp.eq.u32", state, 0);
            let is_written = op!(self.out, 1, "setp.eq.u32", state, WRITTEN);
            let mark = op!(self.out, 32, "selp.u32", site, state, is_unset);
            Some(op!(self.out, 32, "selp.u32", 0, mark, is_written))
        };
        (0..count).filter_map(mark).collect()
    }

    fn mark_buffer(&mut self, touch: &Touch, landing: &Landing, index: usize) {
        let ((shadow, place), here) = (self.buffer_shadow(landing, index), landing.is_whole);
        if let bytes @ 4.. = touch.access.bytes {
            let width = 2 * bytes;
            return emit!(
                self.out,
                "@{here} st.global.u{width} [{shadow}], {};",
                u64::MAX >> (64 - width)
            );
        }
        // Neighbours share the byte, so it takes an atomic, which is spared if it has been done.
        let word = op!(self.out, 64, "and.b64", shadow, -4);
        let [byte, first] = [12, 3].map(|mask| op!(self.out, 32, "and.b32", place, mask));
        let shift = op!(self.out, 32, "mad.lo.u32", byte, 2, first);
        let own = op!(self.out, 32, "shl.b32", (1 << touch.access.bytes) - 1, shift);
        let flags = op!(self.out, 32, "mov.b32", -1);
        emit!(self.out, "@{here} ld.global.u32 {flags}, [{word}];");
        let known = op!(self.out, 32, "and.b32", flags, own);
        let is_new = op!(self.out, 1, "setp.ne.u32", known, own);
        emit!(self.out, "@{is_new} red.global.or.b32 [{word}], {own};");
    }

    fn mark_variable(&mut self, touch: &Touch, landing: &Landing, marks: &[Reg]) -> Option<()> {
        let ((shadow, granule), access) = (self.variable_shadow(landing)?, &touch.access);
        let state = |mark: &Reg| {
            // A mark that does not fit is lost.
            let is_clean = op!(self.out, 1, "setp.eq.u32", mark, 0);
            let kept = op!(self.out, 32, "min.u32", mark, WRITTEN);
            Arg::Reg(op!(self.out, 32, "selp.u32", WRITTEN, kept, is_clean))
        };
        let (states, written): (Vec<Arg>, _) =
            (marks.iter().map(state).collect(), Arg::Int(WRITTEN.into()));
        for at in 0..access.bytes / granule {
            let state = states.get((at * granule / access.element) as usize).unwrap_or(&written);
            emit!(self.out, "@{} st.u8 [{shadow}+{at}], {state};", landing.is_whole);
        }
        Some(())
    }
}
