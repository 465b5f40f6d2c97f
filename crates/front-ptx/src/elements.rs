//! Works out from their uses what PTX leaves untyped: the elements of arrays and the signs of
//! parameters. Contracts and messages speak in these terms.

use rustc_hash::FxHashMap;
use warpvet_ir::BinaryOp::{Div, Max, Min, MulHigh, Rem, Shr};
use warpvet_ir::provenance::Provenance;
use warpvet_ir::{
    CastOp, Comparison, Def, Kernel, ObjectId, Op, ParamKind, Scalar, Sign, Space, Type, Value,
};

/// What the instructions that use a value take it for.
#[derive(Clone, Copy, Default)]
struct Uses {
    float: Option<Type>,
    signed: bool,
    unsigned: bool,
}

impl Uses {
    fn scalar(self, ty: Type) -> Scalar {
        let ty = self.float.unwrap_or(ty);
        let is_signed = ty.is_int() && (self.signed || (!self.unsigned && ty != Type::I8));
        Scalar { ty, sign: if is_signed { Sign::Signed } else { Sign::Unsigned } }
    }
}

fn uses(kernel: &Kernel) -> FxHashMap<Value, Uses> {
    let mut uses: FxHashMap<Value, Uses> = FxHashMap::default();
    for inst in kernel.placed_insts().map(|inst| &kernel.insts[inst]) {
        match inst.op {
            Op::Cast(CastOp::Bits) => {
                let (from, to) = (inst.args[0], inst.results[0]);
                for (bits, ty) in [(from, kernel.ty(to)), (to, kernel.ty(from))] {
                    if ty.is_float() {
                        uses.entry(bits).or_default().float = Some(ty);
                    }
                }
            }
            Op::Cast(CastOp::Extend(sign) | CastOp::IntToFloat(sign, _))
            | Op::Compare(Comparison::Lt(sign) | Comparison::Le(sign))
            | Op::Binary(
                Div(sign) | Rem(sign) | Min(sign) | Max(sign) | MulHigh(sign) | Shr(sign),
            ) => {
                for &arg in &inst.args {
                    let uses = uses.entry(arg).or_default();
                    uses.signed |= sign == Sign::Signed;
                    uses.unsigned |= sign == Sign::Unsigned;
                }
            }
            _ => {}
        }
    }
    // A masked load reaches its uses through a block parameter.
    for edge in kernel.blocks.values().rev().flat_map(|block| block.terminator.edges()) {
        for (&arg, param) in edge.args.iter().zip(&kernel.blocks[edge.block].params) {
            if let Some(&later) = uses.get(param) {
                uses.entry(arg).or_insert(later);
            }
        }
    }
    uses
}

pub(crate) fn describe(kernel: &mut Kernel) {
    let (uses, provenance) = (uses(kernel), Provenance::new(kernel));
    let scalar = |kernel: &Kernel, value| {
        uses.get(&value).copied().unwrap_or_default().scalar(kernel.ty(value))
    };
    let mut elements: FxHashMap<ObjectId, Scalar> = FxHashMap::default();
    for inst in kernel.placed_insts().map(|inst| &kernel.insts[inst]) {
        let (pointer, value) = match (&inst.op, &inst.args[..]) {
            (Op::Load(_), &[pointer]) => (pointer, inst.results[0]),
            (Op::Store(_) | Op::Atomic(..), &[pointer, value, ..]) => (pointer, value),
            _ => continue,
        };
        let found = scalar(kernel, value);
        for &object in provenance.objects(pointer).unwrap_or_default() {
            elements
                .entry(object)
                .and_modify(|known| *known = common(*known, found))
                .or_insert(found);
        }
    }
    for (id, scalar) in elements {
        let object = &mut kernel.objects[id];
        let divides = object.bytes.is_none_or(|bytes| bytes % scalar.ty.bytes() == 0);
        if object.element.bytes == 1
            && object.space != Space::Private
            && divides
            && scalar.ty != Type::Ptr
        {
            object.element = scalar.into();
        }
    }
    for value in kernel.values.keys() {
        let Def::Param(param) = kernel.values[value].def else { continue };
        let used = scalar(kernel, value);
        if let ParamKind::Scalar(declared) = &mut kernel.params[param].kind
            && declared.ty == used.ty
        {
            *declared = used;
        }
    }
}

/// An element that suits both kinds of access.
fn common(a: Scalar, b: Scalar) -> Scalar {
    match (a.ty == b.ty, a.ty.bits() == b.ty.bits()) {
        (true, _) => a,
        (_, true) => Scalar { ty: a.ty.as_int(), sign: Sign::Unsigned },
        _ => Scalar::BYTE,
    }
}
