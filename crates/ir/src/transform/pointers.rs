//! Turns integer arithmetic on addresses back into pointers and offsets.
//!
//! PTX, inline or not, computes addresses in integers. This splits each such integer into the
//! pointer that it came from and an offset, through sums, masks, selects and block parameters.
//! The numbers stay the same, and the engines see which object each access belongs to.

use std::mem::take;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::aliases::Aliases;
use super::dead::remove_dead_code;
use crate::BinaryOp::{Add, And, Or, Sub, Xor};
use crate::flow::Flow;
use crate::{
    BinaryOp, Block, Builder, CastOp, Comparison, Def, InstData, Kernel, Op, Sign, Type, Value,
};

/// An integer that is the address of `base`, plus `offset`. With an `i32` offset that is the
/// address in the shared window, and only the integer's low 32 bits are described.
#[derive(Clone, Copy)]
struct Split {
    base: Value,
    offset: Value,
}

pub(super) fn recover_pointers(builder: &mut Builder) -> bool {
    let kernel = &builder.kernel;
    let exposes = |inst: &InstData| match inst.op {
        Op::Cast(CastOp::Bits | CastOp::ToSharedAddress) => kernel.ty(inst.args[0]) == Type::Ptr,
        _ => false,
    };
    if !kernel.placed_insts().any(|inst| exposes(&kernel.insts[inst])) {
        return false;
    }
    let flow = Flow::new(kernel);
    let mut recovery = Recovery {
        wanted: wanted(kernel),
        builder,
        splits: SecondaryMap::new(),
        split_params: SecondaryMap::new(),
        aliases: Aliases::default(),
        changed: false,
    };
    for &block in flow.order() {
        recovery.block(block, flow.predecessors(block));
    }
    flow.order().iter().for_each(|&block| recovery.pass_splits(block));
    let Recovery { builder, aliases, changed, .. } = recovery;
    aliases.apply(&mut builder.kernel);
    remove_dead_code(&mut builder.kernel);
    changed
}

/// The integers that go into a pointer or a comparison.
fn wanted(kernel: &Kernel) -> EntitySet<Value> {
    let mut incoming: SecondaryMap<Value, Vec<Value>> = SecondaryMap::new();
    for edge in kernel.blocks.values().flat_map(|block| block.terminator.edges()) {
        for (&arg, &param) in edge.args.iter().zip(&kernel.blocks[edge.block].params) {
            incoming[param].push(arg);
        }
    }
    let consumers = kernel.placed_insts().map(|inst| &kernel.insts[inst]).filter(|inst| {
        matches!(inst.op, Op::Compare(_))
            || matches!(inst.op, Op::Cast(_)) && kernel.ty(inst.results[0]) == Type::Ptr
    });
    let mut pending: Vec<Value> = consumers.flat_map(|inst| inst.args.iter().copied()).collect();
    let mut wanted = EntitySet::new();
    while let Some(value) = pending.pop() {
        if matches!(kernel.ty(value), Type::I32 | Type::I64) && wanted.insert(value) {
            pending.extend(kernel.definition(value).map_or(&incoming[value][..], |(_, args)| args));
        }
    }
    wanted
}

struct Recovery<'a> {
    builder: &'a mut Builder,
    wanted: EntitySet<Value>,
    splits: SecondaryMap<Value, Option<Split>>,
    /// The positions of the parameters for which a base and an offset were added, and the
    /// offsets' types.
    split_params: SecondaryMap<Block, Vec<(usize, Type)>>,
    aliases: Aliases,
    changed: bool,
}

impl Recovery<'_> {
    fn block(&mut self, block: Block, predecessors: &[Block]) {
        self.builder.block = block;
        let insts = take(&mut self.builder.kernel.blocks[block].insts);
        for (index, param) in
            self.builder.kernel.blocks[block].params.clone().into_iter().enumerate()
        {
            let blocks = &self.builder.kernel.blocks;
            let edges = predecessors.iter().flat_map(|&from| blocks[from].terminator.edges());
            let mut args = edges.filter(|edge| edge.block == block).map(|edge| edge.args[index]);
            if self.wanted.contains(param)
                && let Some(entering) = args.find_map(|arg| self.splits[arg])
            {
                self.split_param(block, index, self.builder.ty(entering.offset));
            }
        }
        for inst in insts {
            self.builder.kernel.blocks[block].insts.push(inst);
            let data = self.builder.kernel.insts[inst].clone();
            let [result] = data.results[..] else { continue };
            self.builder.loc = data.loc;
            if self.wanted.contains(result) {
                self.splits[result] = self.split(&data);
            } else if let Some(simpler) = self.consume(&data) {
                self.aliases.replace(result, simpler);
                self.changed = true;
            }
        }
    }

    fn split_param(&mut self, block: Block, index: usize, ty: Type) {
        let param = self.builder.kernel.blocks[block].params[index];
        let [base, offset] = [Type::Ptr, ty].map(|ty| self.builder.block_param(block, ty));
        self.splits[param] = Some(Split { base, offset });
        self.split_params[block].push((index, ty));
        if self.builder.ty(param) == ty {
            let start = self.start(base, ty);
            let sum = self.builder.binary(Add, start, offset);
            self.aliases.replace(param, sum);
            self.changed = true;
        }
    }

    /// Gives the new parameters of the block's successors their arguments.
    fn pass_splits(&mut self, block: Block) {
        self.builder.block = block;
        let mut terminator = take(&mut self.builder.kernel.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            for (index, ty) in self.split_params[edge.block].clone() {
                let Split { base, offset } = self.force(edge.args[index], ty);
                edge.args.extend([base, offset]);
            }
        }
        self.builder.terminate(terminator);
    }

    /// The address of `base` as an integer of type `ty`.
    fn start(&mut self, base: Value, ty: Type) -> Value {
        let op = if ty == Type::I32 { CastOp::ToSharedAddress } else { CastOp::Bits };
        self.builder.cast(op, base, ty)
    }

    /// A split of any integer, with an offset of type `ty`.
    fn force(&mut self, value: Value, ty: Type) -> Split {
        self.splits[value].filter(|split| self.builder.ty(split.offset) == ty).unwrap_or_else(
            || {
                let op = if ty == Type::I32 { CastOp::FromSharedAddress } else { CastOp::Bits };
                let address = self.builder.resize(value, ty, Sign::Unsigned);
                Split {
                    base: self.builder.cast(op, address, Type::Ptr),
                    offset: self.builder.constant(ty, 0),
                }
            },
        )
    }

    fn split(&mut self, inst: &InstData) -> Option<Split> {
        let ty = self.builder.ty(inst.results[0]);
        match (&inst.op, &inst.args[..]) {
            (Op::Cast(CastOp::Bits | CastOp::ToSharedAddress), &[base]) => {
                let is_pointer = self.builder.ty(base) == Type::Ptr;
                is_pointer.then(|| Split { base, offset: self.builder.constant(ty, 0) })
            }
            (Op::Cast(CastOp::Extend(_) | CastOp::Truncate), &[value]) => {
                self.splits[value].filter(|split| self.builder.ty(split.offset) == Type::I32)
            }
            (Op::Read(_), &[value]) => {
                let Split { base, offset } = self.splits[value]?;
                Some(Split {
                    base: self.builder.value(inst.op.clone(), &[base], Type::Ptr),
                    offset,
                })
            }
            (Op::Select, &[condition, a, b]) => {
                let ty = self.builder.ty(self.splits[a].or(self.splits[b])?.offset);
                let (a, b) = (self.force(a, ty), self.force(b, ty));
                let base = self.builder.select(condition, a.base, b.base);
                Some(Split { base, offset: self.builder.select(condition, a.offset, b.offset) })
            }
            (&Op::Binary(op), &[a, b]) => match (self.splits[a], self.splits[b]) {
                (Some(split), None) => self.moved(split, op, b),
                (None, Some(split)) if op != Sub => self.moved(split, op, a),
                _ => None,
            },
            _ => None,
        }
    }

    /// The split of `address op number`, if that displaces, aligns or swizzles the address.
    fn moved(
        &mut self,
        Split { base, offset }: Split,
        op: BinaryOp,
        number: Value,
    ) -> Option<Split> {
        let (kernel, ty) = (&self.builder.kernel, self.builder.ty(offset));
        let touched = match op {
            Add | Sub => 0,
            And => !kernel.constant(number)? & ty.mask(),
            Or | Xor => kernel.constant(number)?,
            _ => return None,
        };
        // With high bits changed it is no longer an address, but a remainder or a tag.
        if touched >> 31 != 0 {
            return None;
        }
        let align = match kernel.values[base].def {
            Def::Object(object) => kernel.objects[object].align,
            _ => 1,
        };
        let number = self.builder.resize(number, ty, Sign::Unsigned);
        if touched < align {
            return Some(Split { base, offset: self.builder.binary(op, offset, number) });
        }
        let start = self.start(base, ty);
        let address = self.builder.binary(Add, start, offset);
        let moved = self.builder.binary(op, address, number);
        Some(Split { base, offset: self.builder.binary(Sub, moved, start) })
    }

    /// The pointer that an integer stands for, if its split has an offset of type `ty`.
    fn pointer(&mut self, value: Value, ty: Type) -> Option<Value> {
        if self.builder.kernel.constant(value) == Some(0) && ty == Type::I64 {
            return Some(self.builder.constant(Type::Ptr, 0));
        }
        let split = self.splits[value].filter(|split| self.builder.ty(split.offset) == ty)?;
        let bytes = self.builder.resize(split.offset, Type::I64, Sign::Signed);
        Some(self.builder.value(Op::Offset, &[split.base, bytes], Type::Ptr))
    }

    /// The result of an instruction that takes addresses, in terms of their splits.
    fn consume(&mut self, inst: &InstData) -> Option<Value> {
        match (&inst.op, &inst.args[..]) {
            (Op::Cast(CastOp::Bits | CastOp::FromSharedAddress), &[address])
                if self.builder.ty(inst.results[0]) == Type::Ptr =>
            {
                self.pointer(address, self.builder.ty(address))
            }
            (&Op::Compare(comparison), &[a, b]) if self.builder.ty(a) == Type::I64 => {
                self.splits[a].or(self.splits[b])?;
                let (a, b) = (self.pointer(a, Type::I64)?, self.pointer(b, Type::I64)?);
                Some(self.builder.compare(comparison, a, b))
            }
            (&Op::Compare(comparison @ (Comparison::Eq | Comparison::Ne)), &[a, b]) => {
                let (a, b) = (self.splits[a]?, self.splits[b]?);
                (a.base == b.base).then(|| self.builder.compare(comparison, a.offset, b.offset))
            }
            _ => None,
        }
    }
}
