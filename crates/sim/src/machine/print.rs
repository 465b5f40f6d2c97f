//! `printf`, in a live launch.

use std::ffi::{CString, c_int};

use warpvet_ir::printf::{self, Conversion, Count, Piece};
use warpvet_ir::{Sign, Type, eval};

use super::Machine;
use super::port::{own_copy, store_of};
use crate::lanes::Mask;
use crate::memory::{Window, width_mask};
use crate::program::Instruction;
use crate::taint::Tag;

/// A launch prints no more than this, as a device's buffer has an end too.
const MAX_BYTES: usize = 256 << 20;
const MAX_WIDTH: i64 = 1 << 16;

/// The values that a call has yet to print.
enum Values {
    Listed(std::vec::IntoIter<(Type, u64)>),
    /// The buffer, and the offset after the last value.
    Packed(u64, u64),
}

impl Machine<'_> {
    pub(super) fn print(&mut self, step: &Instruction, is_packed: bool, mask: Mask) {
        let (args, plan) = (&self.kernel.insts[step.inst].args, &self.program.registers);
        for lane in self.in_lane_order(mask) {
            let bits = |arg| self.block.registers.lanes(plan.of(arg))[lane];
            let all = Vec::from_iter(args.iter().map(|&arg| (self.kernel.ty(arg), bits(arg))));
            let (format, mut values) = match all[..] {
                [(_, format), (_, buffer)] if is_packed => (format, Values::Packed(buffer, 0)),
                [(_, format), ref rest @ ..] => {
                    (format, Values::Listed(Vec::from(rest).into_iter()))
                }
                [] => continue,
            };
            let mut count = 0;
            for piece in printf::pieces(&self.string(lane, format, u64::MAX)) {
                let text = match piece {
                    Piece::Text(text) => text.to_vec(),
                    Piece::Conversion(conversion) => {
                        count += 1;
                        self.convert(lane, &conversion, &mut values).unwrap_or_default()
                    }
                };
                if self.printed.len() < MAX_BYTES {
                    self.printed.extend(text);
                }
            }
            // CUDA's gives the number of its arguments, and OpenCL's gives 0.
            let result = if self.kernel.rules.exit_arrives { count } else { 0 };
            if !self.kernel.insts[step.inst].results.is_empty() {
                self.block.registers.set(step.result, lane, result, Tag::default());
            }
        }
    }

    /// Reads with no check, since the front end has put checked loads before the call.
    fn glimpse(&mut self, lane: usize, pointer: u64, width: u64) -> Option<u64> {
        let placed = self.layout.placed(Window::of(pointer))?;
        let offset = pointer.checked_sub(placed.base).filter(|it| it + width <= placed.bytes)?;
        let start = own_copy(placed, self.thread(lane));
        let store = store_of(&mut self.globals, &mut self.block.stores, placed.home);
        Some(store.read(start + offset, width).0)
    }

    fn string(&mut self, lane: usize, pointer: u64, most: u64) -> Vec<u8> {
        let pointer = self.layout.pointer(pointer, None);
        let bytes = (0..most).map_while(|at| self.glimpse(lane, pointer.wrapping_add(at), 1));
        bytes.take_while(|&byte| byte != 0).map(|byte| byte as u8).collect()
    }

    fn next_value(&mut self, lane: usize, values: &mut Values, ty: Type) -> Option<(Type, u64)> {
        match values {
            Values::Listed(rest) => rest.next(),
            Values::Packed(buffer, end) => {
                let offset = end.next_multiple_of(ty.bytes());
                *end = offset + ty.bytes();
                Some((ty, self.glimpse(lane, buffer.wrapping_add(offset), ty.bytes())?))
            }
        }
    }

    fn convert(&mut self, lane: usize, how: &Conversion, values: &mut Values) -> Option<Vec<u8>> {
        let [width, precision] = [(how.width, 0), (how.precision, -1)].map(|(count, absent)| {
            let number = match count {
                None => absent,
                Some(Count::Fixed(number)) => number.min(MAX_WIDTH as u64) as i64,
                Some(Count::Given) => (self.next_value(lane, values, Type::I32)?.1 as i32).into(),
            };
            Some(number.clamp(-MAX_WIDTH, MAX_WIDTH) as c_int)
        });
        let (width, precision) = (width?, precision?);
        let is_wide = b"diuoxX".contains(&how.letter);
        let length: &[u8] = if is_wide { b"ll" } else { b"" };
        let format =
            CString::new([b"%", how.flags, b"*.*", length, &[how.letter]].concat()).ok()?;
        macro_rules! formatted {
            ($value:expr) => {{
                let print = |text: &mut [u8]| {
                    let (to, room) = (text.as_mut_ptr().cast(), text.len());
                    // SAFETY: the format has one conversion, which is for this type.
                    unsafe { libc::snprintf(to, room, format.as_ptr(), width, precision, $value) }
                };
                let mut text = vec![0; print(&mut []).max(0) as usize + 1];
                print(&mut text);
                text.pop();
                text
            }};
        }
        let passed =
            if how.is_float() { Type::F64 } else { Type::int(8 * how.passed_bytes() as u32)? };
        let mut parts = Vec::new();
        for _ in 0..how.lanes {
            let (ty, bits) = self.next_value(lane, values, passed)?;
            let shown = Type::int(8 * how.shown_bytes as u32)?;
            parts.push(match how.letter {
                b'd' | b'i' => formatted!(shown.interpret(bits, Sign::Signed) as i64),
                _ if is_wide => formatted!(bits & width_mask(how.shown_bytes)),
                _ if how.is_float() && ty.is_float() => formatted!(eval::to_f64(ty, bits)),
                b'c' => formatted!(bits as c_int),
                b'p' => formatted!(self.layout.plain(bits) as *const u8),
                b's' => {
                    let text = CString::new(self.string(lane, bits, precision as u64)).ok()?;
                    formatted!(text.as_ptr())
                }
                _ => return None,
            });
        }
        Some(parts.join(&b','))
    }
}
