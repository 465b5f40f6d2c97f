//! Inline assembly, which the PTX front end lifts.

use warpvet_front_ptx::{Asm, InlineAssembly};
use warpvet_ir::{Kernel, Op, Type};

use super::{Call, Scalars};

/// Cooperative groups find their scratch space whenever a group is made, but use it only in
/// large tiles. So it is arbitrary at first, and unknown only if it turns out to be used.
const SCRATCH: &str = "a tile of more than 32 threads, or another use of reserved shared memory";

pub fn assembly(
    call: &mut Call,
    state: &mut InlineAssembly,
    template: &str,
    constraints: &str,
) -> Scalars {
    if call.args.is_empty() && call.is_within("cooperative_groups") {
        if template.contains("%reserved_smem") {
            return call.opaque(Op::Arbitrary(SCRATCH.into()));
        }
        // Only the grid's barrier uses it, which `unmodelled` names.
        if template.contains("%envreg") {
            return call.opaque(Op::Arbitrary("the grid's workspace".into()));
        }
    }
    let asm =
        Asm { template, constraints, inputs: &call.scalars(), outputs: &call.result.scalars() };
    state.lift(call.b, asm).into()
}

/// Makes unknown the reads of the scratch space that simplifying has left.
pub fn settle_unmodelled(kernel: &mut Kernel) {
    for inst in kernel.insts.values_mut() {
        if let Op::Arbitrary(name) = &inst.op
            && **name == *SCRATCH
        {
            inst.op = Op::Unknown(name.clone());
        }
    }
}

/// Lifts a call as one PTX instruction. In `operands`, `{d}` stands for all the results, `{0}` and
/// so on for one argument, and `{*}` for all arguments.
pub fn instruction(call: &mut Call, opcode: &str, operands: &str) -> Scalars {
    let letter = |ty: Type| match ty {
        Type::F32 => "f",
        Type::F64 => "d",
        _ => match ty.bits() {
            1 => "b",
            ..=16 => "h",
            32 => "r",
            _ => "l",
        },
    };
    let mut constraints: Vec<String> =
        call.result.scalars().into_iter().map(|ty| format!("={}", letter(ty))).collect();
    let spell = |range: std::ops::Range<usize>| {
        range.map(|i| format!("${i}")).collect::<Vec<_>>().join(", ")
    };
    let outputs = constraints.len();
    let mut operands = operands.replace("{d}", &spell(0..outputs));
    for (index, arg) in call.args.iter().enumerate() {
        let start = constraints.len();
        for &value in &arg.values {
            let ty = call.b.ty(value);
            let is_immediate = ty == Type::I32 && call.b.kernel.constant(value).is_some();
            constraints.push(if is_immediate { "n" } else { letter(ty) }.to_owned());
        }
        operands = operands.replace(&format!("{{{index}}}"), &spell(start..constraints.len()));
    }
    let template =
        format!("{opcode} {};", operands.replace("{*}", &spell(outputs..constraints.len())));
    assembly(call, &mut InlineAssembly::default(), &template, &constraints.join(","))
}
