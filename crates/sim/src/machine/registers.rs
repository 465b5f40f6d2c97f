//! The registers of a block's warps, with their tags.

use smallvec::SmallVec;

use crate::lanes::{LANES, Lanes, Mask, lanes, volume};
use crate::program::{Reg, RegisterPlan};
use crate::taint::Tag;
use crate::vector::Active;

#[derive(Default)]
pub struct Registers {
    values: Vec<Row>,
    /// The lanes of each register that have a tag. Nearly always none.
    tagged: Vec<Mask>,
    tags: Vec<Option<Box<[Tag; LANES]>>>,
    /// Whether any lane has ever had one.
    has_tags: bool,
    uniform_count: u32,
    per_warp: usize,
    /// How far the selected warp's registers lie from the first warp's.
    shift: usize,
}

#[derive(Clone)]
#[repr(align(64))]
struct Row(Lanes);

/// A copy of a register, in some of its lanes.
pub struct Saved {
    values: Lanes,
    tags: Vec<(usize, Tag)>,
}

impl Registers {
    fn count(plan: &RegisterPlan, block: [u32; 3]) -> u64 {
        let warps = volume(block).div_ceil(LANES as u64);
        u64::from(plan.uniform_count) + warps * u64::from(plan.count - plan.uniform_count)
    }

    pub fn footprint(plan: &RegisterPlan, block: [u32; 3]) -> u64 {
        Self::count(plan, block) * size_of::<Lanes>() as u64
    }

    pub fn new(plan: &RegisterPlan, block: [u32; 3]) -> Self {
        let count = Self::count(plan, block) as usize;
        Registers {
            values: vec![Row([0; LANES]); count],
            tagged: vec![0; count],
            tags: Vec::new(),
            has_tags: false,
            uniform_count: plan.uniform_count,
            per_warp: (plan.count - plan.uniform_count) as usize,
            shift: 0,
        }
    }

    pub fn bytes(&self) -> u64 {
        size_of_val(self.values.as_slice()) as u64
    }

    #[inline]
    pub fn select_warp(&mut self, warp: usize) {
        self.shift = warp * self.per_warp;
    }

    #[inline]
    fn slot(&self, register: Reg) -> usize {
        register.0 as usize + if register.0 < self.uniform_count { 0 } else { self.shift }
    }

    #[inline]
    pub fn lanes(&self, register: Reg) -> &Lanes {
        &self.values[self.slot(register)].0
    }

    #[inline]
    pub fn lanes_mut(&mut self, register: Reg) -> &mut Lanes {
        let slot = self.slot(register);
        &mut self.values[slot].0
    }

    /// A register of any warp, selected or not.
    #[inline]
    pub fn lanes_of(&self, warp: usize, register: Reg) -> &Lanes {
        let shift = if register.0 < self.uniform_count { 0 } else { warp * self.per_warp };
        &self.values[register.0 as usize + shift].0
    }

    /// A register to write, with its tags cleared in `mask`.
    #[inline]
    pub fn result(&mut self, register: Reg, mask: Mask) -> &mut Lanes {
        let slot = self.slot(register);
        self.tagged[slot] &= !mask;
        &mut self.values[slot].0
    }

    /// As [`Self::result`], with other registers to read.
    #[inline(always)]
    pub fn operands(
        &mut self,
        result: Reg,
        mask: Mask,
        [a, b, c]: [Reg; 3],
    ) -> (&mut Lanes, [&Lanes; 3]) {
        let (slot, a, b, c) = (self.slot(result), self.slot(a), self.slot(b), self.slot(c));
        self.tagged[slot] &= !mask;
        let (before, rest) = self.values.split_at_mut(slot);
        let (result, after) = rest.split_first_mut().expect("the register exists");
        let (before, after) = (&*before, &*after);
        let read = |arg: usize| if arg < slot { &before[arg].0 } else { &after[arg - slot - 1].0 };
        (&mut result.0, [read(a), read(b), read(c)])
    }

    /// As [`Self::operands`], unless an operand has a tag in `mask`.
    ///
    /// # Safety
    /// All are registers of the plan, and `result` is none of the others.
    #[inline(always)]
    pub unsafe fn untagged(
        &mut self,
        result: Reg,
        mask: Mask,
        [a, b, c]: [Reg; 3],
    ) -> Option<(&mut Lanes, [&Lanes; 3])> {
        let (slot, a, b, c) = (self.slot(result), self.slot(a), self.slot(b), self.slot(c));
        debug_assert!(![a, b, c].contains(&slot) && slot.max(a).max(b).max(c) < self.values.len());
        let (tagged, values) = (self.tagged.as_mut_ptr(), self.values.as_mut_ptr());
        unsafe {
            if self.has_tags {
                if (*tagged.add(a) | *tagged.add(b) | *tagged.add(c)) & mask != 0 {
                    return None;
                }
                *tagged.add(slot) &= !mask;
            }
            let read = |arg: usize| &(*values.add(arg)).0;
            Some((&mut (*values.add(slot)).0, [read(a), read(b), read(c)]))
        }
    }

    #[inline]
    pub fn tagged(&self, register: Reg) -> Mask {
        self.tagged[self.slot(register)]
    }

    #[inline]
    pub fn tag(&self, register: Reg, lane: usize) -> Tag {
        let slot = self.slot(register);
        if self.tagged[slot] >> lane & 1 == 0 {
            return Tag::default();
        }
        self.tags[slot].as_ref().map_or_else(Tag::default, |tags| tags[lane])
    }

    #[inline]
    pub fn set_tag(&mut self, register: Reg, lane: usize, tag: Tag) {
        let slot = self.slot(register);
        if tag.is_empty() {
            self.tagged[slot] &= !(1 << lane);
        } else {
            self.tagged[slot] |= 1 << lane;
            self.has_tags = true;
            self.tags.resize(self.values.len(), None);
            self.tags[slot].get_or_insert_default()[lane] = tag;
        }
    }

    #[inline]
    pub fn set(&mut self, register: Reg, lane: usize, bits: u64, tag: Tag) {
        self.lanes_mut(register)[lane] = bits;
        self.set_tag(register, lane, tag);
    }

    #[inline(always)]
    pub fn copy(&mut self, to: Reg, from: Reg, active: &Active) {
        let mask = active.mask;
        let (out, [values, ..]) = self.operands(to, mask, [from; 3]);
        active.map(out, |lane| (values[lane], 0));
        for lane in lanes(self.tagged(from) & mask) {
            self.set_tag(to, lane, self.tag(from, lane));
        }
    }

    /// Makes copies `(to, from)` of which one may overwrite the source of another.
    pub fn copy_at_once(&mut self, moves: &[(Reg, Reg)], mask: Mask) {
        let saved: SmallVec<[_; 4]> =
            moves.iter().map(|&(_, from)| self.save(from, mask)).collect();
        moves.iter().zip(&saved).for_each(|(&(to, _), saved)| self.restore(to, mask, saved));
    }

    pub fn save(&self, register: Reg, mask: Mask) -> Saved {
        let tags = lanes(self.tagged(register) & mask).map(|lane| (lane, self.tag(register, lane)));
        Saved { values: *self.lanes(register), tags: tags.collect() }
    }

    pub fn restore(&mut self, register: Reg, mask: Mask, saved: &Saved) {
        let out = self.result(register, mask);
        lanes(mask).for_each(|lane| out[lane] = saved.values[lane]);
        saved.tags.iter().for_each(|&(lane, tag)| self.set_tag(register, lane, tag));
    }
}
