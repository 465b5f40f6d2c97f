//! What a value carries besides its bits: which of them are undefined and why, and which object
//! it points into.
//!
//! Undefined bits are followed as in Memcheck: exactly through bit operations, shifts, casts and
//! comparisons, and upward through sums and products.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use warpvet_ir::{BinaryOp, Comparison, Inst, Sign, Type, eval};

use crate::machine::ThreadId;
use crate::memory::Window;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tag {
    pub undefined: u64,
    pub origin: Origin,
    /// The object of an integer made from a pointer, or of a pointer that has strayed so far that
    /// its address no longer tells.
    pub window: Option<Window>,
}

impl Tag {
    pub fn undefined(undefined: u64, origin: Origin) -> Self {
        if undefined == 0 { Tag::default() } else { Tag { undefined, origin, window: None } }
    }

    pub fn garbage(undefined: u64) -> Self {
        Tag::undefined(undefined, Origin::GARBAGE)
    }

    pub fn is_empty(self) -> bool {
        self.undefined == 0 && self.window.is_none()
    }

    /// Whether the value must not be acted on.
    pub fn is_tainted(self) -> bool {
        self.undefined != 0 && self.origin != Origin::UNREAD
    }
}

/// Why bits are undefined: one of the two constants, or a set of [`Source`]s.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin(pub u32);

impl Origin {
    /// Nothing has written the bits, and no checked instruction has read them yet.
    pub const UNREAD: Origin = Origin(0);
    /// The bits come from a fault that is already reported, or from code that did not run.
    pub const GARBAGE: Origin = Origin(1);
    const FIRST_SET: u32 = 2;
}

/// An instruction that took an undefined value.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub inst: Inst,
    pub thread: ThreadId,
    /// The address that was read, or the lane that a shuffle named.
    pub from: u64,
}

#[derive(Default)]
pub struct Origins {
    sets: Vec<SmallVec<[Source; 1]>>,
    singles: FxHashMap<(Inst, u64), Origin>,
    unions: FxHashMap<(Origin, Origin), Origin>,
}

/// A value remembers no more sources than this.
const MAX_SOURCES: usize = 16;
/// Past this many unset places, one more that an instruction reads stands for all its others.
const MAX_SINGLES: usize = 1 << 18;

impl Origins {
    pub fn single(&mut self, source: Source) -> Origin {
        let mut key = (source.inst, source.from);
        if self.singles.len() >= MAX_SINGLES && !self.singles.contains_key(&key) {
            key.1 = u64::MAX;
        }
        *self.singles.entry(key).or_insert_with(|| push(&mut self.sets, smallvec![source]))
    }

    pub fn sources(&self, origin: Origin) -> &[Source] {
        origin.0.checked_sub(Origin::FIRST_SET).map_or(&[], |index| &self.sets[index as usize])
    }

    pub fn union(&mut self, a: Origin, b: Origin) -> Origin {
        match (a, b) {
            (Origin::UNREAD, other) | (other, Origin::UNREAD) => return other,
            (Origin::GARBAGE, _) | (_, Origin::GARBAGE) => return Origin::GARBAGE,
            _ => {}
        }
        let known = self.sources(a);
        let is_new = |source: &&Source| known.iter().all(|known| known.inst != source.inst);
        let all = known.iter().chain(self.sources(b).iter().filter(is_new));
        let set: SmallVec<_> = all.take(MAX_SOURCES).copied().collect();
        if set.len() == known.len() {
            return a;
        }
        *self.unions.entry((a, b)).or_insert_with(|| push(&mut self.sets, set))
    }

    /// A tag whose `undefined` bits are blamed on all the undefined `operands`.
    pub fn blend(&mut self, undefined: u64, operands: impl IntoIterator<Item = Tag>) -> Tag {
        let causes = operands.into_iter().filter(|tag| tag.undefined != 0);
        let origin = causes.map(|tag| tag.origin).reduce(|a, b| self.union(a, b));
        origin.map_or(Tag::default(), |origin| Tag::undefined(undefined, origin))
    }

    pub fn footprint(&self) -> u64 {
        self.sets.len() as u64 * 96
    }
}

fn push(sets: &mut Vec<SmallVec<[Source; 1]>>, set: SmallVec<[Source; 1]>) -> Origin {
    sets.push(set);
    Origin(sets.len() as u32 - 1 + Origin::FIRST_SET)
}

/// The undefined bits of `a op b`, given each operand's bits and undefined bits.
pub fn binary(op: BinaryOp, ty: Type, (a, ua): (u64, u64), (b, ub): (u64, u64)) -> u64 {
    let either = ua | ub;
    let undefined = match op {
        _ if either == 0 => 0,
        BinaryOp::And => ua & ub | ua & b | ub & a,
        BinaryOp::Or => ua & ub | ua & !b | ub & !a,
        BinaryOp::Xor => either,
        BinaryOp::Shl | BinaryOp::Shr(_) if ub == 0 => eval::binary(op, ty, ua, b),
        BinaryOp::Mul if ub == 0 => upward(ua.wrapping_mul(b)),
        BinaryOp::Mul if ua == 0 => upward(ub.wrapping_mul(a)),
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => upward(either),
        _ => u64::MAX,
    };
    undefined & ty.mask()
}

/// The lowest set bit and all above it, which a carry can reach.
fn upward(bits: u64) -> u64 {
    bits | bits.wrapping_neg()
}

/// Whether the undefined bits could change the result of a comparison.
pub fn decides(test: Comparison, ty: Type, (a, ua): (u64, u64), (b, ub): (u64, u64)) -> bool {
    match test {
        Comparison::Eq | Comparison::Ne => ua | ub != 0 && (a ^ b) & !(ua | ub) == 0,
        Comparison::Lt(sign) | Comparison::Le(sign) => {
            let flip = if sign == Sign::Signed { 1 << (ty.bits() - 1) } else { 0 };
            let least = |bits: u64, undefined: u64| bits & !undefined | undefined & flip;
            let most = |bits: u64, undefined: u64| bits & !undefined | undefined & !flip;
            eval::compare(test, ty, least(a, ua), most(b, ub))
                != eval::compare(test, ty, most(a, ua), least(b, ub))
        }
    }
}

/// The object that `a op b` points into: that of the one operand which is an address, if the
/// other is an offset, an alignment mask or a swizzle.
pub fn provenance(
    op: BinaryOp,
    ty: Type,
    a: (u64, Option<Window>),
    b: (u64, Option<Window>),
) -> Option<Window> {
    let (window, other) = match (a, b) {
        ((_, Some(window)), (other, None)) => (window, other),
        ((other, None), (_, Some(window))) if op != BinaryOp::Sub => (window, other),
        _ => return None,
    };
    let keeps = match op {
        BinaryOp::Add | BinaryOp::Sub => true,
        BinaryOp::And => other >> (ty.bits() - 1) == 1,
        BinaryOp::Or | BinaryOp::Xor => other < 1 << 16,
        _ => false,
    };
    keeps.then_some(window)
}
