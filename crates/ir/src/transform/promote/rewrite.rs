//! Replaces the accesses to promoted variables, on a walk down the dominator tree.

use std::mem::{replace, take};

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::accesses::{Accesses, Region};
use super::joins::Joins;
use super::layout::{Layout, SliceId};
use crate::flow::Flow;
use crate::transform::aliases::Aliases;
use crate::{Access, BinaryOp, Block, Builder, Def, Inst, Op, Sign, Type, Value};

pub(super) fn rewrite(builder: &mut Builder, flow: &Flow, layout: &Layout, joins: &Joins) {
    let mut rewriter = Rewriter {
        builder,
        layout,
        aliases: Aliases::default(),
        current: SecondaryMap::new(),
        overwritten: Vec::new(),
        initial: SecondaryMap::new(),
        prologue: Vec::new(),
    };
    let mut dominators: Vec<(Block, usize)> = Vec::new();
    for block in flow.dominator_order() {
        while let Some((_, mark)) = dominators.pop_if(|(above, _)| !flow.dominates(*above, block)) {
            for (slice, value) in rewriter.overwritten.drain(mark..).rev() {
                rewriter.current[slice] = value;
            }
        }
        dominators.push((block, rewriter.overwritten.len()));
        rewriter.block(block, joins);
    }
    let Rewriter { builder: Builder { kernel, .. }, aliases, prologue, .. } = rewriter;
    let entry = kernel.entry();
    kernel.blocks[entry].insts.splice(..0, prologue);
    // Only now, so that the addresses that the layout knows have stayed the only known ones.
    aliases.apply(kernel);
}

struct Rewriter<'a> {
    builder: &'a mut Builder,
    layout: &'a Layout,
    aliases: Aliases,
    current: SecondaryMap<SliceId, Option<Value>>,
    /// What to restore to `current` on the way back up the tree.
    overwritten: Vec<(SliceId, Option<Value>)>,
    /// The values that slices start with, and the instructions that give them.
    initial: SecondaryMap<SliceId, Option<Value>>,
    prologue: Vec<Inst>,
}

impl Rewriter<'_> {
    fn block(&mut self, block: Block, joins: &Joins) {
        self.builder.block = block;
        for &slice in &joins[block] {
            let param = self.builder.block_param(block, self.layout.slices[slice].ty);
            self.set(slice, param);
        }
        for inst in take(&mut self.builder.kernel.blocks[block].insts) {
            let kernel = &mut self.builder.kernel;
            match self.layout.promoted(Accesses::of(kernel, &kernel.insts[inst])) {
                Accesses { read: None, write: None } => kernel.blocks[block].insts.push(inst),
                accesses => self.access(inst, accesses),
            }
        }
        let mut terminator = take(&mut self.builder.kernel.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            edge.args.extend(joins[edge.block].iter().map(|&slice| self.get(slice)));
        }
        self.builder.terminate(terminator);
    }

    fn access(&mut self, inst: Inst, accesses: Accesses) {
        let inst = self.builder.kernel.insts[inst].clone();
        let layout = self.layout;
        self.builder.loc = inst.loc;
        let Some(region) = accesses.write else {
            let Some(region) = accesses.read else { return };
            if let Op::Copy { to_align, .. } = inst.op {
                for slice in layout.overlapping(region) {
                    let value = self.read_slice(slice, region);
                    let offset = layout.slices[slice].start - region.start;
                    let (to, access) = self.piece(inst.args[0], offset, to_align);
                    self.builder.effect(Op::Store(access), &[to, value]);
                }
            } else {
                let value = self.read(region, self.builder.ty(inst.results[0]));
                self.aliases.replace(inst.results[0], value);
            }
            return;
        };
        // All is read before anything is written, since a copy may overlap itself.
        let mut values: SmallVec<[(SliceId, Value); 4]> = SmallVec::new();
        for slice in layout.overlapping(region) {
            let (offset, ty) = (layout.slices[slice].start - region.start, layout.slices[slice].ty);
            let value = match (&inst.op, accesses.read) {
                (Op::Store(_), _) => self.extract(self.aliases.resolve(inst.args[1]), offset, ty),
                (Op::Fill { .. }, _) => self.repeat(inst.args[1], ty),
                (Op::Copy { .. }, Some(from)) => {
                    let start = from.start + offset;
                    self.read(Region { start, end: start + ty.bytes(), ..from }, ty)
                }
                (&Op::Copy { from_align, .. }, None) => {
                    let (from, access) = self.piece(inst.args[1], offset, from_align);
                    self.builder.value(Op::Load(access), &[from], ty)
                }
                _ => self.unwritten(slice),
            };
            values.push((slice, value));
        }
        values.into_iter().for_each(|(slice, value)| self.set(slice, value));
    }

    /// The address of a piece of a copy. The first piece checks the alignment of the whole.
    fn piece(&mut self, base: Value, offset: u64, align: u64) -> (Value, Access) {
        (
            self.builder.offset(base, offset as i64),
            Access::plain(if offset == 0 { align } else { 1 }),
        )
    }

    fn set(&mut self, slice: SliceId, value: Value) {
        self.overwritten.push((slice, self.current[slice].replace(value)));
    }

    fn get(&mut self, slice: SliceId) -> Value {
        self.current[slice].or(self.initial[slice]).unwrap_or_else(|| {
            let block = self.builder.block;
            let count = self.builder.kernel.blocks[block].insts.len();
            let loc = replace(&mut self.builder.loc, self.builder.kernel.loc);
            let value = self.unwritten(slice);
            self.builder.loc = loc;
            self.prologue.extend(self.builder.kernel.blocks[block].insts.drain(count..));
            *self.initial[slice].insert(value)
        })
    }

    fn unwritten(&mut self, slice: SliceId) -> Value {
        let slice = self.layout.slices[slice];
        match slice.is_padding {
            true => self.builder.constant(slice.ty, 0),
            false => self.builder.value(Op::Unset, &[], slice.ty),
        }
    }

    /// A slice's value, marked as read if it could be unset. Needless marks are removed later.
    fn read_slice(&mut self, slice: SliceId, region: Region) -> Value {
        let value = self.get(slice);
        let kernel = &self.builder.kernel;
        let is_joined = matches!(kernel.values[value].def, Def::BlockParam(_));
        if !is_joined && !matches!(kernel.definition(value), Some((Op::Unset, _))) {
            return value;
        }
        let name = kernel.objects[region.object].name.as_str().into();
        self.builder.value(Op::Read(name), &[value], self.builder.ty(value))
    }

    fn read(&mut self, region: Region, ty: Type) -> Value {
        let mut whole = None;
        for id in self.layout.overlapping(region) {
            let (slice, value) = (self.layout.slices[id], self.read_slice(id, region));
            if slice.start <= region.start && region.end <= slice.end() {
                return self.extract(value, region.start - slice.start, ty);
            }
            let low = self.shifted_down(value, region.start.saturating_sub(slice.start));
            let wide = self.builder.resize(low, ty.as_int(), Sign::Unsigned);
            let shift = 8 * slice.start.saturating_sub(region.start);
            let placed = self.builder.binary_const(BinaryOp::Shl, wide, shift);
            whole = Some(
                whole.map_or(placed, |below| self.builder.binary(BinaryOp::Or, below, placed)),
            );
        }
        self.builder.reinterpret(whole.expect("every byte that is read has a slice"), ty)
    }

    /// The `ty` that starts `offset` bytes into `value`.
    fn extract(&mut self, value: Value, offset: u64, ty: Type) -> Value {
        if self.builder.ty(value).bits() == ty.bits() {
            return self.builder.reinterpret(value, ty);
        }
        let low = self.shifted_down(value, offset);
        let narrow = self.builder.resize(low, ty.as_int(), Sign::Unsigned);
        self.builder.reinterpret(narrow, ty)
    }

    fn shifted_down(&mut self, value: Value, bytes: u64) -> Value {
        let bits = self.builder.reinterpret(value, self.builder.ty(value).as_int());
        self.builder.binary_const(BinaryOp::Shr(Sign::Unsigned), bits, 8 * bytes)
    }

    /// The `ty` whose every byte is `byte`.
    fn repeat(&mut self, byte: Value, ty: Type) -> Value {
        let wide = self.builder.resize(byte, ty.as_int(), Sign::Unsigned);
        let repeated = self.builder.binary_const(BinaryOp::Mul, wide, u64::MAX / 0xff);
        self.builder.reinterpret(repeated, ty)
    }
}
