//! Recovers the NaNs and infinities that clang makes by folding, as in `1e30f * 1e30f`.
//!
//! With strict exceptions clang folds nothing that is inexact, but it also drops the initialisers of
//! device variables. So that is a second compile, made only if the user's code holds such a
//! constant, and only its faulty operations on constants are taken from it.

use std::mem::discriminant;

use cranelift_entity::{EntityRef, SecondaryMap};
use smallvec::smallvec;
use warpvet_ir::{FloatMode, Op, Rounding, Sign, Type, eval};

use super::folded::FoldedFloat;
use super::*;

/// A constant's type and its lanes.
type Numbers = (Type, Vec<u64>);

impl Module {
    fn users_functions(&self) -> impl Iterator<Item = (FunctionId, &Function)> {
        self.functions.iter().filter(|&(id, _)| self.is_users(id))
    }

    pub fn has_nonfinite_constant(&self) -> bool {
        let instrs = self.users_functions().flat_map(|(_, function)| function.instrs.values());
        let operands = instrs.flat_map(|instr| &instr.args).filter_map(Operand::constant);
        // A local array is copied from a table that is named after its function.
        let tables = self.globals.values().filter(|global| global.symbol.starts_with("__const."));
        operands.chain(tables.filter_map(|table| table.initializer.as_deref())).any(is_nonfinite)
    }

    /// Neither module has been simplified.
    pub fn recover_overflows(&mut self, strict: &Module) {
        for (_, twin) in strict.users_functions() {
            for (instr, fault) in faults(strict, twin) {
                let own = self.users_functions().find(|(_, own)| own.symbol == twin.symbol);
                if let Some((id, _)) = own {
                    self.insert_fault(id, (strict, twin, instr), fault);
                }
            }
        }
    }

    fn insert_fault(
        &mut self,
        id: FunctionId,
        (strict, twin, instr): (&Module, &Function, InstrId),
        fault: FoldedFloat,
    ) {
        let block = twin.blocks.values().find(|block| block.contains(&instr));
        let (earlier, later): (Vec<InstrId>, Vec<_>) =
            block.into_iter().flatten().partition(|&&other| other < instr);
        let anchor = later.into_iter().chain(earlier.into_iter().rev()).find_map(|next| {
            let place = &strict.places[twin.instrs[next].place?];
            let like = |module, function| lookalikes(module, function, &twin.instrs[next], place);
            let (theirs, own) = (like(strict, twin), like(self, &self.functions[id]));
            let rank = theirs.iter().position(|&other| other == next)?;
            (theirs.len() == own.len()).then(|| own[rank])
        });
        let anchor = anchor.filter(|_| !may_be_discarded(strict, twin, instr));
        let place = twin.instrs[instr].place.map(|place| {
            self.places.push(Place { inlined_at: None, ..strict.places[place].clone() })
        });
        let opcode = match anchor {
            Some(_) => Opcode::FoldedFloat(Box::new(fault)),
            None => Opcode::Unsupported("a choice of a constant that overflows".to_owned()),
        };
        let function = &mut self.functions[id];
        let anchor = anchor.unwrap_or(function.blocks[BlockId::new(0)][0]);
        let ty = Arc::new(TyData { kind: TyKind::Void, bytes: 0 });
        let added = function.instrs.push(Instr { opcode, args: smallvec![], ty, place });
        for block in function.blocks.values_mut() {
            if let Some(at) = block.iter().position(|&other| other == anchor) {
                block.insert(at, added);
            }
        }
    }
}

/// Whether a result goes into one side of a `?:`, both of which clang computes if they are constant.
fn may_be_discarded(module: &Module, function: &Function, first: InstrId) -> bool {
    let mut derived = vec![first];
    function.instrs.iter().skip(first.index()).any(|(id, instr)| {
        let mut sources = instr.args.iter().filter_map(Operand::instr);
        let uses_it = sources.any(|source| derived.contains(&source));
        derived.extend((uses_it && steps(module, instr).is_some()).then_some(id));
        uses_it && matches!(instr.opcode, Opcode::Select)
    })
}

/// The instructions of the same sort as `instr` at `place`. A macro can make several.
fn lookalikes(module: &Module, function: &Function, instr: &Instr, place: &Place) -> Vec<InstrId> {
    let is_alike = |other: &Instr| {
        let own = other.place.map(|own| &module.places[own]);
        discriminant(&other.opcode) == discriminant(&instr.opcode)
            && !matches!(other.opcode, Opcode::Phi(_))
            && own.is_some_and(|own| (own.line, own.column) == (place.line, place.column))
    };
    function.instrs.iter().filter(|(_, other)| is_alike(other)).map(|(id, _)| id).collect()
}

fn is_nonfinite(constant: &Constant) -> bool {
    match &constant.kind {
        ConstantKind::Aggregate(parts) => parts.iter().any(|part| is_nonfinite(part)),
        ConstantKind::Bytes(_) => numbers(constant).is_some_and(|(ty, lanes)| {
            ty.is_float() && lanes.iter().any(|&bits| !eval::to_f64(ty, bits).is_finite())
        }),
        _ => false,
    }
}

fn numbers(constant: &Constant) -> Option<Numbers> {
    let element = constant.ty.part(0).map_or(&constant.ty, |(_, element)| element);
    let ty = element.scalar()?;
    let lanes = match &constant.kind {
        ConstantKind::Zero => vec![0; constant.ty.scalars().len()],
        ConstantKind::Bytes(bytes) => {
            bytes.chunks(ty.bytes() as usize).map(little_endian).collect()
        }
        ConstantKind::Aggregate(parts) => {
            parts.iter().map(|part| numbers(part)?.1.pop()).collect::<Option<_>>()?
        }
        _ => return None,
    };
    Some((ty, lanes))
}

/// The operations that clang would have folded into a NaN or an infinity.
fn faults(module: &Module, function: &Function) -> Vec<(InstrId, FoldedFloat)> {
    let (mut known, mut faults) = (SecondaryMap::<InstrId, Option<Numbers>>::new(), Vec::new());
    for (id, instr) in &function.instrs {
        let value = |operand: &Operand| match operand {
            Operand::Result(earlier) => known[*earlier].clone(),
            _ => numbers(operand.constant()?),
        };
        let (Some(to), Some((ops, arity))) = (instr.ty.lane().scalar(), steps(module, instr))
        else {
            continue;
        };
        let args = Vec::from_iter(instr.args.iter().take(arity).map(value));
        // A product and a sum are one call, and the product alone may be of constants.
        let args = Vec::from_iter(args.into_iter().map_while(|arg| arg));
        let Some(((from, first), rest)) = args.split_first() else { continue };
        let lanes = first.iter().enumerate().map(|(lane, &first)| {
            let mut others = rest.iter().map(|(_, lanes)| lanes.get(lane).copied());
            ops.iter().try_fold(first, |so_far, op| {
                let (operands, result) = match *op {
                    Op::Cast(cast) => (vec![so_far], eval::cast(cast, *from, to, so_far)),
                    Op::Float(float, mode) => {
                        let mut operands = vec![so_far];
                        if float.arity() == 2 {
                            operands.push(others.next()??);
                        }
                        let result = eval::float(float, mode, to, &operands);
                        (operands, result)
                    }
                    _ => return None,
                };
                let kinds = eval::float_faults(op, *from, to, &operands, result);
                // A division by zero has been recovered from its guard.
                let is_guarded = matches!(op, Op::Float(FloatOp::Div, _))
                    && instr.ty.scalar().is_some()
                    && eval::to_f64(to, operands[1]) == 0.0;
                if !kinds.is_disjoint(Kind::nonfinite()) && !is_guarded {
                    faults.push((id, FoldedFloat { op: op.clone(), from: *from, to, operands }));
                }
                Some(result)
            })
        });
        known[id] = lanes.collect::<Option<_>>().map(|lanes| (to, lanes));
    }
    faults.dedup_by_key(|fault| fault.0);
    faults
}

/// What an instruction does to its first operand, step by step, and how many operands it has.
fn steps(module: &Module, instr: &Instr) -> Option<(Vec<Op>, usize)> {
    let name = match instr.opcode {
        Opcode::Float { op: FloatOp::Neg, .. } => "fneg",
        Opcode::Call { callee: Callee::Direct(callee), .. } => {
            let symbol = &module.functions[callee].symbol;
            symbol.strip_prefix("llvm.experimental.constrained.")?.split('.').next()?
        }
        _ => return None,
    };
    let float = |op| Op::Float(op, FloatMode::default());
    let rounding = Rounding::NearestEven;
    let cast = |op| (vec![Op::Cast(op)], 1);
    Some(match name {
        "fneg" => (vec![float(FloatOp::Neg)], 1),
        "fadd" => (vec![float(FloatOp::Add)], 2),
        "fsub" => (vec![float(FloatOp::Sub)], 2),
        "fmul" => (vec![float(FloatOp::Mul)], 2),
        "fdiv" => (vec![float(FloatOp::Div)], 2),
        "fmuladd" => (vec![float(FloatOp::Mul), float(FloatOp::Add)], 3),
        "fptrunc" | "fpext" => cast(CastOp::FloatToFloat { rounding, saturate: false }),
        "sitofp" => cast(CastOp::IntToFloat(Sign::Signed, rounding)),
        "uitofp" => cast(CastOp::IntToFloat(Sign::Unsigned, rounding)),
        _ => return None,
    })
}
