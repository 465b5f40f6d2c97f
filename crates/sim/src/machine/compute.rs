//! Arithmetic, lane by lane. Its meaning is in [`warpvet_ir::eval`]; this file carries tags along.

use warpvet_ir::BinaryOp::*;
use warpvet_ir::Sign::{Signed, Unsigned};
use warpvet_ir::Type::{Bool, I64};
use warpvet_ir::math::MathFn;
use warpvet_ir::*;

use super::Machine;
use crate::describe;
use crate::lanes::{Mask, filter, first, lanes};
use crate::memory::Window;
use crate::program::{Instruction, Reg};
use crate::taint::{self, Tag};

type TagRule<'r> = dyn Fn([u64; 3], [Tag; 3]) -> (u64, Option<Window>) + 'r;

impl Machine<'_> {
    /// Sets the result, with no tag, to the value that `f` gives for the arguments. Says whether
    /// `f` suspected a fault in any lane.
    #[inline]
    fn map_testing(
        &mut self,
        step: &Instruction,
        mask: Mask,
        f: impl Fn([u64; 3]) -> (u64, bool),
    ) -> bool {
        let (out, [a, b, c]) = self.block.registers.operands(step.result, mask, step.args);
        lanes(mask).fold(false, |any, lane| {
            let (value, is_suspect) = f([a[lane], b[lane], c[lane]]);
            out[lane] = value;
            any | is_suspect
        })
    }

    #[inline]
    fn map(&mut self, step: &Instruction, mask: Mask, f: impl Fn([u64; 3]) -> u64) {
        self.map_testing(step, mask, move |args| (f(args), false));
    }

    /// The lanes in which an argument has a tag.
    #[inline]
    fn tagged(&self, step: &Instruction, mask: Mask) -> Mask {
        let ([a, b, c], registers) = (step.args, &self.block.registers);
        mask & (registers.tagged(a) | registers.tagged(b) | registers.tagged(c))
    }

    /// Tags the result in `mask` by `rule`, which is given the arguments' bits and tags, and
    /// gives the undefined bits and the object.
    #[inline]
    fn retag(
        &mut self,
        step: &Instruction,
        mask: Mask,
        rule: impl Fn([u64; 3], [Tag; 3]) -> (u64, Option<Window>),
    ) {
        if mask != 0 {
            self.retag_lanes(step, mask, &rule);
        }
    }

    #[cold]
    fn retag_lanes(&mut self, step: &Instruction, mask: Mask, rule: &TagRule) {
        let registers = &mut self.block.registers;
        for lane in lanes(mask) {
            let tags = step.args.map(|arg| registers.tag(arg, lane));
            let (undefined, window) = rule(step.args.map(|arg| registers.lanes(arg)[lane]), tags);
            let tag = match undefined {
                0 => Tag { window, ..Tag::default() },
                _ => self.origins.blend(undefined, tags),
            };
            registers.set_tag(step.result, lane, tag);
        }
    }

    /// Makes the whole result undefined where any bit of an argument is.
    fn retag_wholly(&mut self, step: &Instruction, mask: Mask) {
        self.retag(step, self.tagged(step, mask), |_, _| (step.ty.mask(), None));
    }

    pub(super) fn unary(&mut self, step: &Instruction, op: UnaryOp, mask: Mask) {
        self.map(step, mask, |[a, ..]| eval::unary(op, step.ty, a));
        self.retag(step, self.tagged(step, mask), |_, [a, ..]| match op {
            UnaryOp::ReverseBits => (eval::unary(op, step.ty, a.undefined), None),
            _ => (u64::from(2 * step.ty.bits() - 1), None),
        });
    }

    pub(super) fn binary(&mut self, step: &Instruction, op: BinaryOp, mask: Mask) {
        let (ty, checks) = (step.ty, step.checks);
        let may_fail = self.map_testing(step, mask, |[a, b, _]| {
            let fails =
                !checks.is_empty() && !eval::binary_faults(op, ty, a, b).is_disjoint(checks);
            (eval::binary(op, ty, a, b), fails)
        });
        self.retag(step, self.tagged(step, mask), |[a, b, _], [ta, tb, _]| {
            let undefined = taint::binary(op, ty, (a, ta.undefined), (b, tb.undefined));
            (undefined, taint::provenance(op, ty, (a, ta.window), (b, tb.window)))
        });
        if may_fail {
            self.check_binary(step, op, mask);
        }
    }

    #[cold]
    fn check_binary(&mut self, step: &Instruction, op: BinaryOp, mask: Mask) {
        let ty = step.ty;
        for lane in lanes(mask) {
            let registers = &self.block.registers;
            let [a, b, _] = step.args.map(|arg| registers.lanes(arg)[lane]);
            let [is_a_defined, is_b_defined, _] =
                step.args.map(|arg| registers.tag(arg, lane).undefined == 0);
            let mut kinds = eval::binary_faults(op, ty, a, b) & step.checks;
            if !is_a_defined {
                kinds &= Kind::DivByZero | Kind::ShiftRange;
            }
            if !is_b_defined || kinds.is_empty() {
                continue;
            }
            for kind in kinds {
                self.report(kind, step.inst, lane, |machine| {
                    arithmetic_fault(machine.kernel, kind, op, ty, [a, b])
                });
            }
            self.halt_faulty(1 << lane);
        }
    }

    pub(super) fn compare(&mut self, step: &Instruction, test: Comparison, mask: Mask) {
        let (ty, layout) = (step.operand, self.layout);
        if ty == Type::Ptr && layout.is_live() {
            self.map(step, mask, |[a, b, _]| {
                eval::compare(test, I64, layout.plain(a), layout.plain(b)).into()
            });
            return self.retag_wholly(step, mask);
        }
        self.map(step, mask, |[a, b, _]| eval::compare(test, ty, a, b).into());
        self.retag(step, self.tagged(step, mask), |[a, b, _], [ta, tb, _]| {
            (taint::decides(test, ty, (a, ta.undefined), (b, tb.undefined)).into(), None)
        });
    }

    pub(super) fn select(&mut self, step: &Instruction, mask: Mask) {
        self.map(step, mask, |[condition, a, b]| if condition != 0 { a } else { b });
        for lane in lanes(self.tagged(step, mask)) {
            let registers = &mut self.block.registers;
            let [condition, a, b] = step.args.map(|arg| registers.tag(arg, lane));
            let [is_true, x, y] = step.args.map(|arg| registers.lanes(arg)[lane]);
            let chosen = if is_true != 0 { a } else { b };
            // `unset && false` is false either way.
            let is_moot = step.ty == Bool && x == y && a.undefined | b.undefined == 0;
            let tag = match condition.undefined {
                0 => chosen,
                _ if is_moot => chosen,
                _ => self.origins.blend(step.ty.mask(), [condition, chosen]),
            };
            registers.set_tag(step.result, lane, tag);
        }
    }

    pub(super) fn cast(&mut self, step: &Instruction, op: CastOp, mask: Mask) {
        let (from, to) = (step.operand, step.ty);
        match op {
            CastOp::FromSharedAddress => return self.widen_shared_address(step, mask),
            CastOp::Extend(_) | CastOp::Truncate | CastOp::Bits | CastOp::ToSharedAddress => {
                self.map(step, mask, |[a, ..]| eval::cast(op, from, to, a));
            }
            CastOp::FloatToInt(..) | CastOp::IntToFloat(..) | CastOp::FloatToFloat { .. } => {
                self.map(step, mask, |[a, ..]| eval::cast(op, from, to, a));
                self.retag_wholly(step, mask);
                return self.check_float(step, mask);
            }
        }
        let affected = if from == Type::Ptr { mask } else { self.tagged(step, mask) };
        self.retag(step, affected, |[a, ..], [tag, ..]| {
            let window = match (from, to) {
                (Type::Ptr, _) => tag.window.or((a != 0).then_some(Window::of(a))),
                (_, Type::Ptr) => tag.window.filter(|&window| window != Window::of(a)),
                _ => tag.window.filter(|_| to.bits() >= 32),
            };
            (eval::cast(op, from, to, tag.undefined), window)
        });
        if self.layout.is_live() && (from, to) == (Type::Ptr, I64) {
            self.make_numbers(step.result, mask);
        } else if self.layout.is_live() && to == Type::Ptr {
            self.make_pointers(step.result, mask);
        }
    }

    /// Turns the pointers in a register into real addresses. Their tags give their windows.
    fn make_numbers(&mut self, register: Reg, mask: Mask) {
        let registers = &mut self.block.registers;
        for lane in lanes(mask) {
            let window = registers.tag(register, lane).window;
            let bits = &mut registers.lanes_mut(register)[lane];
            *bits = self.layout.number(*bits, window.unwrap_or(Window::of(*bits)));
        }
    }

    /// Turns the real addresses in a register into pointers.
    pub(super) fn make_pointers(&mut self, register: Reg, mask: Mask) {
        let registers = &mut self.block.registers;
        for lane in lanes(mask) {
            let tag = registers.tag(register, lane);
            let pointer = self.layout.pointer(registers.lanes(register)[lane], tag.window);
            let window = tag.window.filter(|&it| it != Window::of(pointer) && it != Window::NULL);
            registers.set(register, lane, pointer, Tag { window, ..tag });
        }
    }

    fn widen_shared_address(&mut self, step: &Instruction, mask: Mask) {
        let (layout, registers) = (self.layout, &mut self.block.registers);
        for lane in lanes(mask) {
            let address = registers.lanes(step.args[0])[lane] as u32;
            let tag = registers.tag(step.args[0], lane);
            let window = tag.window.unwrap_or_else(|| layout.shared_window(address));
            let base = layout.placed(window).map_or(0, |placed| placed.base);
            let pointer =
                base.wrapping_add_signed((address.wrapping_sub(base as u32) as i32).into());
            registers.set(step.result, lane, pointer, Tag { window: None, ..tag });
        }
    }

    pub(super) fn offset(&mut self, step: &Instruction, mask: Mask) {
        let any_strays = self.map_testing(step, mask, |[a, b, _]| {
            (a.wrapping_add(b), Window::of(a) != Window::of(a.wrapping_add(b)))
        });
        let affected = if any_strays { mask } else { self.tagged(step, mask) };
        self.retag(step, affected, |[a, b, _], [pointer, bytes, _]| {
            // Null plus an address is how some compilers turn a number into a pointer.
            let own = bytes.window.filter(|_| a == 0).unwrap_or(Window::of(a));
            let window = pointer.window.unwrap_or(own);
            let undefined = taint::binary(Add, I64, (a, pointer.undefined), (b, bytes.undefined));
            (undefined, (window != Window::of(a.wrapping_add(b))).then_some(window))
        });
        let pointers = self.block.registers.lanes(step.args[0]);
        if self.layout.is_live() && pointers[first(mask)] == 0 {
            self.make_pointers(step.result, filter(mask, |lane| pointers[lane] == 0));
        }
    }

    pub(super) fn in_space(&mut self, step: &Instruction, space: Space, mask: Mask) {
        for lane in lanes(mask) {
            let registers = &mut self.block.registers;
            let (address, tag) =
                (registers.lanes(step.args[0])[lane], registers.tag(step.args[0], lane));
            let placed = self.layout.placed(tag.window.unwrap_or(Window::of(address)));
            let is_inside = placed.map_or(Space::Global, |placed| placed.object.space) == space;
            registers.set(step.result, lane, is_inside.into(), self.origins.blend(1, [tag]));
        }
    }

    pub(super) fn float(&mut self, step: &Instruction, op: FloatOp, mode: FloatMode, mask: Mask) {
        self.map(step, mask, |args| eval::float(op, mode, step.ty, &args[..op.arity()]));
        self.retag_wholly(step, mask);
        self.check_float(step, mask);
    }

    pub(super) fn float_compare(
        &mut self,
        step: &Instruction,
        relations: FloatRelations,
        mask: Mask,
    ) {
        self.map(step, mask, |[a, b, _]| eval::float_compare(relations, step.operand, a, b).into());
        self.retag_wholly(step, mask);
    }

    pub(super) fn math(&mut self, step: &Instruction, function: MathFn, mask: Mask) {
        self.map(step, mask, |args| eval::math(function, step.ty, &args[..function.arity()]));
        self.retag_wholly(step, mask);
        self.check_float(step, mask);
    }
}

/// "computes 46341 * 46341, which overflows int".
fn arithmetic_fault(
    kernel: &Kernel,
    kind: Kind,
    op: BinaryOp,
    ty: Type,
    [a, b]: [u64; 2],
) -> String {
    let (symbol, sign) = match op {
        Div(sign) => ("/", sign),
        Rem(sign) => ("%", sign),
        Shr(sign) => (">>", sign),
        Shl => ("<<", if kind == Kind::IntOverflow { Signed } else { Unsigned }),
        _ => {
            let symbol = [(Add, "+"), (Sub, "-")]
                .iter()
                .find(|(known, _)| *known == op)
                .map_or("*", |pair| pair.1);
            (symbol, if kind == Kind::UnsignedWrap { Unsigned } else { Signed })
        }
    };
    let b_sign = if kind == Kind::ShiftRange { Signed } else { sign };
    let consequence = match kind {
        Kind::DivByZero => "a division by zero".to_owned(),
        Kind::ShiftRange => format!("but the count must be from 0 to {}", ty.bits() - 1),
        Kind::UnsignedWrap => {
            format!("which wraps {}", describe::integer_type(kernel, Scalar { ty, sign }))
        }
        _ => format!("which overflows {}", describe::integer_type(kernel, Scalar { ty, sign })),
    };
    format!(
        "computes {} {symbol} {}, {consequence}",
        ty.interpret(a, sign),
        ty.interpret(b, b_sign)
    )
}
