//! Recovers the faulty float operations that clang folds, such as `0.f / 0.f` and `(int)3e10f`.
//!
//! Clang is asked to guard each division and conversion. Where it has folded one that fails, the
//! guard is `false`, and the handler that it calls is given the operands and their types.

use smallvec::smallvec;
use warpvet_ir::{Builder, CastOp, FloatMode, FloatOp, Op, Rounding, Sign, Type};

use super::*;

#[derive(Clone)]
pub struct FoldedFloat {
    pub(super) op: Op,
    pub(super) from: Type,
    pub(super) to: Type,
    pub(super) operands: Vec<u64>,
}

impl FoldedFloat {
    /// Appends the operation, just for its checks.
    pub fn repeat(&self, b: &mut Builder) {
        let args: Vec<_> = self.operands.iter().map(|&bits| b.constant(self.from, bits)).collect();
        match self.op {
            Op::Cast(op) => b.checked_cast(op, args[0], self.to),
            _ => b.value(self.op.clone(), &args, self.to),
        };
    }
}

pub fn remove_float_guards(
    function: &mut Function,
    symbols: &PrimaryMap<FunctionId, String>,
    globals: &PrimaryMap<GlobalId, Global>,
) {
    for block in function.blocks.keys() {
        let Some(&last) = function.blocks[block].last() else { continue };
        let Opcode::Branch([passed, failed]) = function.instrs[last].opcode else { continue };
        let [.., call, _] = function.blocks[failed][..] else { continue };
        let Opcode::Call { callee: Callee::Direct(callee), .. } = function.instrs[call].opcode
        else {
            continue;
        };
        if !symbols[callee].starts_with("__ubsan_handle_") {
            continue;
        }
        let always_fails = function.instrs[last].args.remove(0).number() == Some(0);
        function.instrs[last].opcode = Opcode::Jump(passed);
        let folded = folded(&function.instrs[call].args, globals).filter(|_| always_fails);
        for instr in std::mem::take(&mut function.blocks[failed]) {
            function.instrs[instr].args.clear();
        }
        if let Some(folded) = folded {
            let (ty, place) = (function.instrs[last].ty.clone(), function.instrs[call].place);
            let opcode = Opcode::FoldedFloat(Box::new(folded));
            let instr = function.instrs.push(Instr { opcode, args: smallvec![], ty, place });
            let end = function.blocks[block].len() - 1;
            function.blocks[block].insert(end, instr);
        }
    }
}

/// The first argument leads to a place and one or two types, each a kind and a size.
fn folded(args: &[Operand], globals: &PrimaryMap<GlobalId, Global>) -> Option<FoldedFloat> {
    let fields = |pointer: &Constant| match pointer.kind {
        ConstantKind::Global(id) => match &globals[id].initializer.as_ref()?.kind {
            ConstantKind::Aggregate(fields) => Some(fields.clone()),
            _ => None,
        },
        _ => None,
    };
    let size = |ty: &Constant| Operand::Constant(fields(ty)?.get(1)?.clone()).number();
    let (data, operands) = args.split_first()?;
    let data = fields(data.constant()?)?;
    let ty = match size(data.get(1)?)? {
        16 => Type::F16,
        32 => Type::F32,
        64 => Type::F64,
        _ => return None,
    };
    let (op, to) = match data.get(2) {
        Some(target) => {
            let code = size(target)?;
            let sign = if code & 1 == 1 { Sign::Signed } else { Sign::Unsigned };
            let cast = CastOp::FloatToInt(sign, Rounding::TowardZero);
            (Op::Cast(cast), Type::int(1 << (code >> 1).min(6))?)
        }
        None => (Op::Float(FloatOp::Div, FloatMode::default()), ty),
    };
    let operands = operands.iter().map(Operand::number).collect::<Option<_>>()?;
    Some(FoldedFloat { op, from: ty, to, operands })
}
