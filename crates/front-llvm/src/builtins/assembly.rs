//! Inline assembly, which the PTX front end lifts.

use warpvet_front_ptx::{Asm, InlineAssembly};
use warpvet_ir::{Kernel, Op, Type};

use super::{Call, Scalars};

/// Registers that cooperative groups read whenever a group is made, and use only for what warpvet
/// does not model.
const UNMODELLED: [(&str, &str); 2] = [
    ("%reserved_smem", "a tile of more than 32 threads, or another use of reserved shared memory"),
    ("%envreg", "a grid-wide barrier, or another use of the driver's workspace"),
];

pub fn assembly(
    call: &mut Call,
    state: &mut InlineAssembly,
    template: &str,
    constraints: &str,
) -> Scalars {
    if let Some((_, name)) = UNMODELLED.iter().find(|(register, _)| template.contains(register))
        && call.args.is_empty()
        && !constraints.contains("memory")
        && call.b.kernel.sources.files[call.b.kernel.sources.locations[call.b.loc].file].library
    {
        return call.opaque(Op::Arbitrary((*name).into()));
    }
    let asm =
        Asm { template, constraints, inputs: &call.scalars(), outputs: &call.result.scalars() };
    state.lift(call.b, asm).into()
}

/// Makes unknown the reads of unmodelled registers that normalizing did not find to be unused.
pub fn settle_unmodelled(kernel: &mut Kernel) {
    for inst in kernel.insts.values_mut() {
        if let Op::Arbitrary(name) = &inst.op
            && UNMODELLED.iter().any(|(_, unmodelled)| **unmodelled == **name)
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
