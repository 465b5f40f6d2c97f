//! Loads, stores and atomics, and the checks of their addresses.

use warpvet_ir::{Access, AtomicOp, Atomicity, Kind, ObjectId, Op, Scope, Space, Type, eval};

use super::port::own_copy;
use super::report::Use;
use super::{Machine, Redo};
use crate::lanes::{LANES, Mask, filter, first, lanes};
use crate::memory::{Layout, Touch, Window, width_mask};
use crate::program::{Instruction, Reg};
use crate::taint::Tag;
use crate::{describe, live};

/// What an instruction asks of an address.
#[derive(Clone, Copy)]
pub struct Request {
    pub pointer: Reg,
    pub bytes: u64,
    pub align: u64,
    pub writes: bool,
}

/// Lanes whose accesses lie in one object.
#[derive(Clone, Copy)]
pub struct Target {
    pub object: usize,
    pub base: u64,
    pub space: Space,
    pub lanes: Mask,
}

fn touch(writes: bool, atomicity: Option<Atomicity>, space: Space) -> Touch {
    let scope = match atomicity {
        None => Scope::Thread,
        // Only its own block sees shared memory, so no wider scope could add to it.
        Some(Atomicity { scope, .. }) if space == Space::Shared && scope >= Scope::Block => {
            Scope::Device
        }
        Some(Atomicity { scope, .. }) => scope,
    };
    Touch { writes, scope }
}

/// A pointer as memory holds it. It keeps its window only where its address would not tell it.
fn in_memory(layout: &Layout, space: Space, (pointer, tag): (u64, Tag)) -> (u64, Tag) {
    if !layout.is_live() {
        return (pointer, tag);
    }
    let window = tag.window.unwrap_or(Window::of(pointer));
    let number = layout.number(pointer, window);
    let is_needed = space != Space::Global && Window::of(layout.pointer(number, None)) != window;
    (number, Tag { window: is_needed.then_some(window), ..tag })
}

impl Machine<'_> {
    /// Takes from `pending` the next lanes that have a sound address in one object. Other lanes
    /// that it takes are halted, or get garbage as their result if that fault is not checked.
    #[inline]
    pub(super) fn next_target(
        &mut self,
        step: &Instruction,
        request: Request,
        pending: &mut Mask,
    ) -> Option<Target> {
        let target = self.find_target(step, request, pending)?;
        if self.options.lists_touches {
            self.note_touches(step, request, target);
        }
        if self.layout.is_live() && request.bytes > 0 {
            let how = match step.op {
                _ if !request.writes => live::Use::Read,
                Op::Store(access) if access.atomicity(target.space).is_some() => live::Use::Atomic,
                Op::Atomic(..) => live::Use::Atomic,
                _ => live::Use::Write,
            };
            self.screen(request, target, how);
        }
        Some(target)
    }

    #[inline]
    fn find_target(
        &mut self,
        step: &Instruction,
        request: Request,
        pending: &mut Mask,
    ) -> Option<Target> {
        if *pending & self.warp().traced != 0 {
            self.note_attempts(step, request, *pending & self.warp().traced);
        }
        let registers = &self.block.registers;
        let addresses = registers.lanes(request.pointer);
        if *pending != 0
            && registers.tagged(request.pointer) & *pending == 0
            && let Some(object) = self.layout.index(Window::of(addresses[first(*pending)]))
            && let placed = &self.layout.objects[object]
            && placed.owner.is_none()
            && let Some(last) = placed.bytes.checked_sub(request.bytes)
            && !(request.writes && placed.object.space == Space::Constant)
        {
            // An offset is in range if neither it nor the room after it is negative.
            let flaws = |lane: usize| {
                let offset = addresses[lane].wrapping_sub(placed.base);
                (offset | last.wrapping_sub(offset)) >> 63 | addresses[lane] & (request.align - 1)
            };
            let all = match *pending {
                Mask::MAX => (0..LANES).fold(0, |all, lane| all | flaws(lane)),
                some => lanes(some).fold(0, |all, lane| all | flaws(lane)),
            };
            if all == 0 {
                let lanes = std::mem::take(pending);
                return Some(Target {
                    object,
                    base: placed.base,
                    space: placed.object.space,
                    lanes,
                });
            }
        }
        if *pending == 0 { None } else { self.next_target_slowly(step, request, pending) }
    }

    #[cold]
    fn next_target_slowly(
        &mut self,
        step: &Instruction,
        request: Request,
        pending: &mut Mask,
    ) -> Option<Target> {
        *pending = self.require_defined(request.pointer, *pending, Use::Address(step.inst));
        while *pending != 0 {
            let registers = &self.block.registers;
            let addresses = *registers.lanes(request.pointer);
            let window_of = |lane| {
                registers.tag(request.pointer, lane).window.unwrap_or(Window::of(addresses[lane]))
            };
            let window = window_of(first(*pending));
            let group = filter(*pending, |lane| window_of(lane) == window);
            *pending &= !group;
            let sound = filter(group, |lane| {
                self.check_address(step, request, lane, window, addresses[lane])
            });
            if let Some(object) = self.layout.index(window).filter(|_| sound != 0) {
                let placed = &self.layout.objects[object];
                return Some(Target {
                    object,
                    base: placed.base,
                    space: placed.object.space,
                    lanes: sound,
                });
            }
        }
        None
    }

    /// Says whether a lane can make its access.
    fn check_address(
        &mut self,
        step: &Instruction,
        request: Request,
        lane: usize,
        window: Window,
        address: u64,
    ) -> bool {
        let Request { bytes, align, writes, .. } = request;
        let (layout, verb) = (self.layout, if writes { "writes" } else { "reads" });
        let placed = layout.placed(window);
        // The launch has no say in what such a pointer is, so its being in no object shows nothing.
        let is_unstated =
            placed.is_none() && self.program.effects.follows_input.contains(step.inst);
        if !layout.is_live() && (is_unstated || window == Window::UNLISTED) {
            self.give_up(step, "a pointer in memory that the launch gives no buffer", 1 << lane);
            return false;
        }
        if placed.is_some_and(|placed| !self.check_owner(step, placed, lane)) {
            return false;
        }
        let offset = address.wrapping_sub(placed.map_or(0, |placed| placed.base));
        let fits =
            placed.is_some_and(|placed| offset <= placed.bytes && bytes <= placed.bytes - offset);
        let is_constant = placed.is_some_and(|placed| placed.object.space == Space::Constant);
        let kind = match fits && !(writes && is_constant) {
            false => Kind::OutOfBounds,
            true if !address.is_multiple_of(align) && step.checks.contains(Kind::Misaligned) => {
                Kind::Misaligned
            }
            true => return true,
        };
        if step.result != Reg::ZERO {
            self.block.registers.set(step.result, lane, 0, Tag::garbage(step.ty.mask()));
        }
        let is_stray = placed.is_none() && describe::is_stray(layout, window, address);
        let of_strays = self.options.enabled & (Kind::UseAfterFree | Kind::AddressSpace);
        if !step.checks.contains(kind) && (!is_stray || of_strays.is_empty()) {
            return false;
        }
        self.report_with(kind, step.inst, lane, |machine, fault| {
            let Some(placed) = placed else {
                fault.stray = is_stray.then_some(address);
                return format!("{verb} {}", describe::stray_pointer(layout, window, address));
            };
            // The first byte that is outside.
            let outside = if offset < placed.bytes { placed.bytes } else { offset } as i64;
            fault.cell = layout.index(window).filter(|_| !fits).map(|object| (object, outside));
            let longest = match placed.object.space {
                Space::Shared => machine.options.device.max_shared as i64,
                _ => i64::MAX,
            };
            fault.overruns = (!fits && (0..longest).contains(&outside)).then_some(placed.id);
            let name = placed.name();
            let reason = match kind {
                Kind::Misaligned => format!(
                    "its address is {} past a multiple of {align}",
                    describe::count(address % align, "byte")
                ),
                _ if fits => format!("{name} is in constant memory"),
                _ => format!("{name} has {}", describe::size(placed)),
            };
            format!("{verb} {}, but {reason}", describe::span(placed, offset as i64, bytes))
        });
        self.halt_faulty(1 << lane);
        false
    }

    /// The lanes of a mask in the order in which their writes happen.
    #[inline]
    pub(super) fn in_lane_order(&self, mask: Mask) -> impl Iterator<Item = usize> + use<> {
        let order = self.lane_order.into_iter().map(|lane| usize::from(lane) % LANES);
        order.filter(move |lane| mask >> lane & 1 == 1)
    }

    pub(super) fn load(&mut self, step: &Instruction, access: Access, mut mask: Mask) {
        let (pointer, width) = (step.args[0], step.ty.bytes());
        let request = Request { pointer, bytes: width, align: access.align, writes: false };
        while let Some(target) = self.next_target(step, request, &mut mask) {
            let atomicity = access.atomicity(target.space);
            self.with_port(step, target.object, touch(false, atomicity, target.space), |port| {
                port.load_lanes(step.result, pointer, target.lanes, width);
            });
            if step.ty == Type::Ptr && self.layout.is_live() {
                self.make_pointers(step.result, target.lanes);
            }
            if let Some(atomicity) = atomicity {
                lanes(target.lanes)
                    .for_each(|lane| self.observe(step, target.space, lane, atomicity));
            }
            self.trace_access(step, target, step.result, "reads", "from");
        }
    }

    pub(super) fn store(&mut self, step: &Instruction, access: Access, mut mask: Mask) {
        let ([pointer, value, _], width) = (step.args, step.operand.bytes());
        let request = Request { pointer, bytes: width, align: access.align, writes: true };
        while let Some(target) = self.next_target(step, request, &mut mask) {
            let atomicity = access.atomicity(target.space);
            let order = self.in_lane_order(target.lanes);
            let mut published = Vec::new();
            if target.space == Space::Global {
                for lane in lanes(target.lanes & self.block.registers.tagged(value)) {
                    let offset = self.block.registers.lanes(pointer)[lane] - target.base;
                    let tag = self.block.registers.tag(value, lane);
                    let stored = (self.block.registers.lanes(value)[lane], tag);
                    published.push((
                        lane,
                        self.publish_value(step, target.object, lane, offset, stored),
                    ));
                }
            }
            let (layout, is_pointer) = (self.layout, step.operand == Type::Ptr);
            self.with_port(step, target.object, touch(true, atomicity, target.space), |port| {
                for lane in order {
                    let offset = port.registers.lanes(pointer)[lane] - target.base;
                    let tag = match published.iter().find(|&&(known, _)| known == lane) {
                        Some(&(_, tag)) => tag,
                        None => port.registers.tag(value, lane),
                    };
                    let mut stored = (port.registers.lanes(value)[lane], tag);
                    if is_pointer {
                        stored = in_memory(layout, target.space, stored);
                    }
                    port.store(lane, offset, width, stored.0, stored.1);
                }
            });
            if let Some(atomicity) = atomicity {
                for lane in self.in_lane_order(target.lanes) {
                    self.signal(step, target.space, lane, atomicity, true);
                }
            }
            self.trace_access(step, target, value, "writes", "to");
        }
    }

    /// Reports the undefined bits of a value that goes to global memory, unless they land in
    /// padding. Gives the tag that the value keeps there.
    pub(super) fn publish_value(
        &mut self,
        step: &Instruction,
        object: usize,
        lane: usize,
        offset: u64,
        (bits, tag): (u64, Tag),
    ) -> Tag {
        if tag.undefined == 0 {
            return if self.goes_on { Tag::default() } else { tag };
        }
        let placed = &self.layout.objects[object];
        let fields = (0..8).filter(|byte| !placed.is_padding(offset + byte));
        let undefined = tag.undefined & fields.fold(0, |all, byte| all | 0xff << (8 * byte));
        if undefined == 0 || !tag.is_tainted() {
            return Tag::default();
        }
        self.report_use(
            tag,
            lane,
            Use::GlobalStore { inst: step.inst, address: placed.base + offset, bits },
        );
        Tag::garbage(if self.goes_on { 0 } else { undefined })
    }

    pub(super) fn atomic(
        &mut self,
        step: &Instruction,
        op: AtomicOp,
        atomicity: Atomicity,
        mut mask: Mask,
    ) {
        let ([pointer, operands @ ..], width) = (step.args, step.ty.bytes());
        let request = Request { pointer, bytes: width, align: width, writes: true };
        while let Some(target) = self.next_target(step, request, &mut mask) {
            if self.crew.is_some() && self.layout.objects[target.object].region.is_some() {
                // Only the fast path is atomic for the process's other threads.
                return self.redo(Redo::InOrder);
            }
            let usable = operands.iter().fold(target.lanes, |usable, &operand| {
                self.require_defined(operand, usable, Use::Atomic(step.inst))
            });
            for lane in self.in_lane_order(usable) {
                self.observe(step, target.space, lane, atomicity);
                let (layout, is_pointer) = (self.layout, step.ty == Type::Ptr);
                let writes = op != AtomicOp::CompareSwap || self.swaps(step, target, lane);
                let touch = touch(writes, Some(atomicity), target.space);
                let (old, new, tag) = self.with_port(step, target.object, touch, |port| {
                    let offset = port.registers.lanes(pointer)[lane] - target.base;
                    let (old, tag) = port.peek(lane, offset, width);
                    let values = operands.map(|operand| port.registers.lanes(operand)[lane]);
                    let values =
                        if is_pointer { values.map(|it| layout.plain(it)) } else { values };
                    let new = eval::atomic(op, step.ty, target.space, old, &values);
                    let kept = match op {
                        AtomicOp::Swap => port.registers.tag(operands[0], lane),
                        _ if tag.undefined != 0 => Tag::garbage(width_mask(width)),
                        _ => Tag::default(),
                    };
                    match writes {
                        true => port.store(lane, offset, width, new, kept),
                        false => drop(port.load(lane, offset, width)),
                    }
                    let result = if is_pointer { layout.pointer(old, tag.window) } else { old };
                    port.registers.set(step.result, lane, result, tag);
                    (old, new, tag)
                });
                if step.ty.is_float() && tag.undefined == 0 {
                    let [address, operand, _] =
                        step.args.map(|arg| self.block.registers.lanes(arg)[lane]);
                    self.check_float_atomic(step, lane, address, [old, operand], new);
                }
                // A swap only hands the old value on. The others compute with it.
                if tag.is_tainted() && op != AtomicOp::Swap {
                    self.report_use(tag, lane, Use::Atomic(step.inst));
                    let garbage = Tag::garbage(width_mask(width));
                    self.block.registers.set_tag(step.result, lane, garbage);
                }
                self.signal(step, target.space, lane, atomicity, false);
            }
            self.trace_access(
                step,
                Target { lanes: usable, ..target },
                step.result,
                "atomically replaces",
                "in",
            );
        }
    }

    /// Whether a compare-and-swap may find what it expects. One that does not only reads.
    fn swaps(&mut self, step: &Instruction, target: Target, lane: usize) -> bool {
        let ([pointer, expected, _], layout) = (step.args, self.layout);
        self.with_port(step, target.object, touch(false, None, target.space), |port| {
            let offset = port.registers.lanes(pointer)[lane] - target.base;
            let (old, tag) = port.peek(lane, offset, step.ty.bytes());
            let wanted = port.registers.lanes(expected)[lane];
            tag.is_tainted()
                || old == if step.ty == Type::Ptr { layout.plain(wanted) } else { wanted }
        })
    }

    pub(super) fn forget(&mut self, object: ObjectId, mask: Mask) {
        let Some(index) = self.layout.index(Window::of(self.layout.address(object))) else {
            return;
        };
        for lane in lanes(mask) {
            let start = own_copy(&self.layout.objects[index], self.thread(lane));
            self.block.stores[index].forget(start);
        }
    }
}
