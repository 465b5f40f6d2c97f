//! The fast paths: whole warps at a time, where no value has a tag and nothing goes wrong.
//!
//! Each says whether it has run its instruction. If not, it has changed nothing that the plain way
//! would not change too.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};

use warpvet_ir::{Access, AtomicOp, Kind, Op, Order, Space, Type, WarpOp, eval};

use super::port::store_of;
use super::screening::note;
use super::{Machine, Redo};
use crate::lanes::{LANES, Lanes, Mask, first, lanes};
use crate::live::Use;
use crate::memory::{Flat, Placed, Spread, Watch, Window};
use crate::program::{Instruction, Reg, Shortcut};
use crate::vector::{Active, fill, ones, passing, vectorized};

/// A longer copy counts as several steps.
const MAX_COPY: u64 = 127;

/// A number of 1, 2, 4 or 8 bytes.
trait Word: Copy + Into<u64> {
    const BYTES: u64 = size_of::<Self>() as u64;
    fn of(bits: u64) -> Self;
}

macro_rules! words {
    ($($word:ty),*) => {$(
        impl Word for $word {
            #[inline(always)]
            fn of(bits: u64) -> Self {
                bits as $word
            }
        }
    )*};
}

words!(u8, u16, u32, u64);

/// Evaluates `$body` with `$W` as the word of `$bytes` bytes.
macro_rules! with_word {
    ($bytes:expr, $W:ident => $body:expr) => {
        with_word!(@match $bytes, $W, $body, 4 => u32, 8 => u64, 1 => u8, _ => u16)
    };
    (@match $bytes:expr, $W:ident, $body:expr, $($size:pat => $word:ty),*) => {
        match $bytes {
            $($size => {
                type $W = $word;
                $body
            })*
        }
    };
}

/// Calls `f` for each lane of `mask`, in order.
#[inline(always)]
fn each(mask: Mask, mut f: impl FnMut(usize)) {
    if mask == Mask::MAX {
        for lane in 0..LANES {
            f(lane);
        }
    } else {
        for lane in lanes(mask) {
            f(lane);
        }
    }
}

/// An access whose lanes all lie inside one object, in memory that is in one piece.
struct Reach<'a, 'r> {
    placed: &'a Placed<'a>,
    flat: Flat,
    /// Less `base`, each is a lane's offset in the store.
    addresses: &'r Lanes,
    base: u64,
    is_contiguous: bool,
    is_uniform: bool,
}

impl Reach<'_, '_> {
    /// The bytes of a lane, in the store or in a shadow that is laid out like it.
    #[inline(always)]
    fn at<W>(&self, start: *mut u8, lane: usize) -> *mut W {
        start.wrapping_sub(self.base as usize).wrapping_add(self.addresses[lane] as usize).cast()
    }

    #[inline(always)]
    unsafe fn write<W: Word>(&self, to: *mut u8, values: &Lanes, mask: Mask) {
        if self.is_contiguous {
            let mut words = [W::of(0); LANES];
            fill(&mut words, |lane| W::of(values[lane]));
            unsafe { self.at::<[W; LANES]>(to, 0).write_unaligned(words) }
        } else {
            each(mask, |lane| unsafe {
                self.at::<W>(to, lane).write_unaligned(W::of(values[lane]))
            })
        }
    }
}

impl<'a> Machine<'a> {
    #[inline(always)]
    pub(super) fn take_shortcut(&mut self, shortcut: &Shortcut, active: &Active) -> bool {
        let Shortcut { sweep, ref constants, args, result, .. } = *shortcut;
        // SAFETY: a shortcut has registers of this program, and its result is no argument.
        let operands = unsafe { self.block.registers.untagged(result, active.mask, args) };
        // SAFETY: there are shortcuts only where their instructions are available.
        operands.is_some_and(|(out, [a, b, c])| !unsafe { sweep(out, a, b, c, active, constants) })
    }

    /// Checks the addresses of an access, and shows it to the screen.
    #[inline(always)]
    fn reach<'r>(
        &mut self,
        step: &Instruction,
        (pointer, width, align): (Reg, u64, u64),
        how: Use,
        (active, spare): (&Active, &'r mut MaybeUninit<Lanes>),
    ) -> Option<Reach<'a, 'r>> {
        let (layout, block, mask) = (self.layout, &mut self.block, active.mask);
        let (registers, [first_arg, a, b]) = (&block.registers, step.args);
        let tagged = registers.tagged(first_arg) | registers.tagged(a) | registers.tagged(b);
        // SAFETY: registers do not move, and an access writes none but its result.
        let mut addresses: &'r Lanes = unsafe { &*std::ptr::from_ref(registers.lanes(pointer)) };
        let placed = layout.placed(Window::of(addresses[first(mask)]))?;
        if placed.watch == Watch::History && !layout.is_live() {
            return None;
        }
        let (space, last) = (placed.object.space, placed.bytes.checked_sub(width)?);
        let is_special = (tagged | block.warps[self.warp].misled) & mask != 0
            || placed.owner.is_some()
            || how != Use::Read && space == Space::Constant;
        if is_special {
            return None;
        }
        let offset = |lane: usize| addresses[lane].wrapping_sub(placed.base);
        // An offset is in range if neither it nor the room after it is negative.
        let flaws = |lane: usize| {
            (offset(lane) | last.wrapping_sub(offset(lane))) & 1 << 63
                | addresses[lane] & (align - 1)
        };
        if active.any(flaws) != 0 {
            return None;
        }
        let (base, Range { start, end }) = (placed.base - placed.start, placed.focus.clone());
        let is_in_focus = |lane: usize| {
            let offset = addresses[lane].wrapping_sub(base);
            ones(offset.wrapping_add(width) > start) & ones(offset < end)
        };
        if placed.watch == Watch::History && active.any(is_in_focus) != 0 {
            return None;
        }
        let flat = store_of(&mut self.globals, &mut block.stores, placed.home).flat()?;
        if space == Space::Private {
            let (stride, rank) = (placed.stride() as u32, (self.warp * LANES) as u32);
            let own = spare.write([0; LANES]);
            fill(own, |at| {
                addresses[at].wrapping_add((rank + at as u32).wrapping_mul(stride).into())
            });
            addresses = own;
        }
        let mut reach =
            Reach { placed, flat, addresses, base, is_contiguous: false, is_uniform: false };
        let visit = block.visit(placed, self.warp, how);
        let is_noted = match visit {
            None => placed.region.is_none(),
            Some(visit) if space == Space::Shared => {
                block.screens[placed.home].postpone(visit, (addresses, base), mask, width)
            }
            Some(_) => false,
        };
        if is_noted {
            return Some(reach);
        }
        let spread = match width.is_power_of_two() {
            true => Spread::new(addresses, base, width, mask),
            false => Spread::apart(addresses, base, width, mask),
        };
        if note((layout, placed), &mut block.screens, (how, visit), &spread) {
            self.redo(Redo::WithHistory(placed.home));
        }
        if let Some((region, _)) = placed.region.filter(|(region, _)| !region.is_all_written()) {
            for (_, offsets) in spread.runs(false) {
                match how {
                    _ if how == Use::Write || matches!(step.op, Op::Store(_)) => {
                        region.mark_written(offsets)
                    }
                    _ if !region.is_written(offsets) => return None,
                    _ => {}
                }
            }
        }
        (reach.is_contiguous, reach.is_uniform) = (spread.is_contiguous(), spread.is_uniform());
        Some(reach)
    }

    /// Whether the warp has no part in any order but that of barriers.
    #[inline(always)]
    fn is_unordered(&self, step: &Instruction, order: Order) -> bool {
        !self.follows_order
            || order == Order::Relaxed
                && self.warp().orders.is_empty()
                && !self.program.effects.before_acquire.contains(step.inst)
    }
}

/// Whether none of an access's bytes is undefined.
#[inline(always)]
fn is_defined<W: Word>(reach: &Reach, mask: Mask) -> bool {
    let (Some(undefined), mut all) = (reach.flat.undefined, 0) else { return true };
    // SAFETY: the lanes are inside the store, and its shadow is as long.
    each(mask, |lane| all |= unsafe { reach.at::<W>(undefined, lane).read_unaligned() }.into());
    all == 0
}

vectorized! {
    /// Runs a memory access or a shuffle.
    pub(super) fn run(machine: &mut Machine, step: &Instruction, active: &Active) -> bool {
        let follows_order = machine.follows_order;
        let is_simple = |access: Access| !follows_order || access.atomic.is_none() && !access.volatile;
        match step.op {
            Op::Load(access) if is_simple(access) => {
                with_word!(step.ty.bytes(), W => load::<W>(machine, step, access.align, active))
            }
            _ if step.ty == Type::Ptr => false,
            Op::Store(access) if is_simple(access) && step.operand != Type::Ptr => {
                with_word!(step.operand.bytes(), W => store::<W>(machine, step, access, active))
            }
            Op::Copy { to_align, from_align } => copy(machine, step, [to_align, from_align], active),
            Op::Atomic(op, atomicity) if machine.is_unordered(step, atomicity.order) => {
                match step.ty.bytes() {
                    4 => update::<u32>(machine, step, op, active),
                    8 => update::<u64>(machine, step, op, active),
                    _ => false,
                }
            }
            Op::Warp(op) => meet(machine, step, op, active),
            _ => false,
        }
    }

    #[inline(never)]
    fn load<W: Word>(machine: &mut Machine, step: &Instruction, align: u64, active: &Active) -> bool {
        let spare = &mut MaybeUninit::uninit();
        let Some(reach) = machine.reach(step, (step.args[0], W::BYTES, align), Use::Read, (active, spare)) else {
            return false;
        };
        let (mask, data) = (active.mask, reach.flat.data);
        if !is_defined::<W>(&reach, mask) {
            return false;
        }
        let out = machine.block.registers.result(step.result, mask);
        // SAFETY: the active lanes are inside the store.
        unsafe {
            if reach.is_contiguous {
                let start = reach.at::<W>(data, 0);
                fill(out, |lane| start.add(lane).read_unaligned().into());
            } else if reach.is_uniform {
                let value = reach.at::<W>(data, first(mask)).read_unaligned().into();
                active.map(out, |_| (value, 0));
            } else {
                each(mask, |lane| out[lane] = reach.at::<W>(data, lane).read_unaligned().into());
            }
        }
        if step.ty == Type::Ptr && machine.layout.is_live() {
            machine.make_pointers(step.result, mask);
        }
        true
    }

    /// A copy of a few bytes, as of a struct.
    #[inline(never)]
    fn copy(machine: &mut Machine, step: &Instruction, aligns: [u64; 2], active: &Active) -> bool {
        let (mask, [to, from, count]) = (active.mask, step.args);
        let counts = machine.block.registers.lanes(count);
        let bytes = counts[first(mask)];
        let differ = active.any(|lane| counts[lane] ^ bytes) != 0;
        if differ || !(1..=MAX_COPY).contains(&bytes) || machine.program.effects.has_polls {
            return false;
        }
        let [spare, other] = &mut [MaybeUninit::uninit(); 2];
        let source = machine.reach(step, (from, bytes, aligns[1]), Use::Read, (active, spare));
        let Some(source) = source else { return false };
        // SAFETY: the lanes are inside the store, and its shadow is as long.
        let shadow = |start, lane| unsafe { std::slice::from_raw_parts(source.at(start, lane), bytes as _) };
        let has_undefined = |start| lanes(mask).any(|lane| shadow(start, lane).iter().any(|&it: &u8| it != 0));
        if source.flat.undefined.is_some_and(has_undefined) {
            return false;
        }
        let target = machine.reach(step, (to, bytes, aligns[0]), Use::Write, (active, other));
        let Some(target) = target else { return false };
        for lane in lanes(mask) {
            // SAFETY: as above.
            unsafe {
                target.at::<u8>(target.flat.data, lane).copy_from(source.at(source.flat.data, lane), bytes as _);
                if let Some(undefined) = target.flat.undefined {
                    target.at::<u8>(undefined, lane).write_bytes(0, bytes as _);
                }
            }
        }
        true
    }

    #[inline(never)]
    fn store<W: Word>(machine: &mut Machine, step: &Instruction, access: Access, active: &Active) -> bool {
        let mut how = Use::Write;
        if access.volatile || access.atomic.is_some() {
            let window = Window::of(machine.block.registers.lanes(step.args[0])[first(active.mask)]);
            let atomicity = machine.layout.placed(window).and_then(|it| access.atomicity(it.object.space));
            how = atomicity.map_or(how, |_| Use::Atomic);
        }
        let (spare, request) = (&mut MaybeUninit::uninit(), (step.args[0], W::BYTES, access.align));
        let Some(reach) = machine.reach(step, request, how, (active, spare)) else {
            return false;
        };
        let (mask, values) = (active.mask, machine.block.registers.lanes(step.args[1]));
        // A thread that waits in a loop must be told whether a store changes anything.
        if machine.program.effects.has_polls {
            // SAFETY: the active lanes are inside the store.
            let old = |at| unsafe { reach.at::<W>(reach.flat.data, at).read_unaligned() }.into();
            machine.version += u64::from(lanes(mask).any(|lane| old(lane) != values[lane]));
        }
        // SAFETY: the active lanes are inside the store, and its shadow is as long.
        unsafe {
            reach.write::<W>(reach.flat.data, values, mask);
            if let Some(undefined) = reach.flat.undefined {
                reach.write::<W>(undefined, &[0; LANES], mask);
            }
        }
        true
    }

    #[inline(never)]
    fn update<W: Word>(machine: &mut Machine, step: &Instruction, op: AtomicOp, active: &Active) -> bool {
        let spare = &mut MaybeUninit::uninit();
        let Some(reach) = machine.reach(step, (step.args[0], W::BYTES, W::BYTES), Use::Atomic, (active, spare)) else {
            return false;
        };
        let (mask, ty, space) = (active.mask, step.ty, reach.placed.object.space);
        if !is_defined::<W>(&reach, mask) || ty.is_float() && !step.checks.is_disjoint(Kind::tiny()) {
            return false;
        }
        let is_contested = machine.crew.is_some() && reach.placed.region.is_some();
        let (out, [_, a, b]) = machine.block.registers.operands(step.result, mask, step.args);
        let is_float = ty.is_float();
        let apply = |old, lane: usize| match op {
            AtomicOp::CompareSwap => if old == a[lane] { b[lane] } else { old },
            // Flushing changes nothing here, and `eval` would do it in software.
            AtomicOp::Add if ty == Type::F32 && let Some(sum) = normal_sum(old, a[lane]) => sum,
            _ => eval::atomic(op, ty, space, old, &[a[lane], b[lane]]),
        };
        if op == AtomicOp::Add && !is_float && !is_contested {
            each(mask, |lane| {
                let at = reach.at::<W>(reach.flat.data, lane);
                // SAFETY: the lane is inside the store.
                unsafe {
                    out[lane] = at.read_unaligned().into();
                    at.write_unaligned(W::of(out[lane].wrapping_add(a[lane])));
                }
            });
            machine.version += u64::from(active.any(|lane| a[lane]) != 0);
            return true;
        }
        let mut changed = 0;
        for lane in lanes(mask) {
            let at = reach.at::<W>(reach.flat.data, lane);
            // SAFETY: the lane is inside the store. In a region its address is aligned.
            unsafe {
                if is_contested {
                    exchange(at, |old| apply(old, lane));
                    continue;
                }
                out[lane] = at.read_unaligned().into();
                let new = apply(out[lane], lane);
                if is_float && !eval::to_f64(ty, new).is_finite() {
                    let done = lanes(mask & !(Mask::MAX << lane)).collect::<Vec<_>>();
                    let restore = |&lane: &usize| {
                        reach.at::<W>(reach.flat.data, lane).write_unaligned(W::of(out[lane]))
                    };
                    done.iter().rev().for_each(restore);
                    return false;
                }
                changed |= new ^ out[lane];
                at.write_unaligned(W::of(new));
            }
        }
        machine.version += u64::from(changed != 0);
        true
    }

    /// A warp operation at which all the live lanes arrive together, and which names them all.
    fn meet(machine: &mut Machine, step: &Instruction, op: WarpOp, active: &Active) -> bool {
        let (mask, warp) = (active.mask, machine.warp());
        let [named, value, source] = step.args;
        let registers = &machine.block.registers;
        let tagged = registers.tagged(named) | registers.tagged(value) | registers.tagged(source);
        let named = registers.lanes(named);
        let differs = active.any(|lane| named[lane] ^ named[first(mask)]) != 0;
        if warp.live != mask || warp.halted != 0 || tagged & mask != 0 || differs {
            return false;
        }
        let named = named[first(mask)] as Mask;
        let misses_some = named & warp.exited() != 0 && !machine.kernel.rules.exit_arrives;
        if mask & !named != 0 || misses_some || op == WarpOp::Match {
            return false;
        }
        if op == WarpOp::Sync {
            let orders_nothing = !machine.follows_order && warp.misled == 0;
            machine.version += u64::from(orders_nothing);
            return orders_nothing;
        }
        let (out, [_, values, sources]) = machine.block.registers.operands(step.result, mask, step.args);
        let common = match op {
            WarpOp::Ballot => (passing(|lane| values[lane] != 0) & mask).into(),
            WarpOp::Reduce(op) => {
                let fold = |a, b| eval::binary(op, Type::I32, a, b);
                lanes(mask).map(|lane| values[lane]).reduce(fold).unwrap_or(0)
            }
            _ if active.any(|lane| 1 << (sources[lane] % LANES as u64)) & !u64::from(mask) != 0 => {
                return false;
            }
            _ => {
                each(mask, |lane| out[lane] = values[sources[lane] as usize % LANES]);
                machine.version += 1;
                return true;
            }
        };
        active.map(out, |_| (common, 0));
        machine.version += 1;
        true
    }
}

/// The sum of two `f32`s, if it is normal and neither is subnormal.
#[inline(always)]
fn normal_sum(a: u64, b: u64) -> Option<u64> {
    let [a, b] = [a, b].map(|bits| f32::from_bits(bits as u32));
    ((a + b).is_normal() && !a.is_subnormal() && !b.is_subnormal())
        .then(|| (a + b).to_bits().into())
}

/// Updates a word that other threads of the process may be updating too.
#[inline(always)]
unsafe fn exchange<W: Word>(at: *mut W, update: impl Fn(u64) -> u64) {
    unsafe {
        if W::BYTES == 4 {
            AtomicU32::from_ptr(at.cast())
                .update(Relaxed, Relaxed, |old| update(old.into()) as u32);
        } else {
            AtomicU64::from_ptr(at.cast()).update(Relaxed, Relaxed, update);
        }
    }
}
