//! Finds each `exp` whose only use is `a / (c + exp(x))`.

use cranelift_entity::SecondaryMap;

use crate::math::MathFn;
use crate::{CastOp, FloatOp, InstData, Kernel, Kind, Op, Value, eval};

/// What all the uses of a value have in common.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Role {
    #[default]
    Unused,
    Divisor,
    /// A term of a sum that is a divisor.
    Term,
    Other,
}

pub(super) fn drop_overflows(kernel: &mut Kernel) {
    let exponentials = exponentials(kernel);
    let mut roles = SecondaryMap::<Value, Role>::new();
    for value in kernel.blocks.values().flat_map(|block| block.terminator.args()) {
        roles[value] = Role::Other;
    }
    // Instructions are numbered in the order of the control flow, so uses come later.
    for inst in kernel.insts.keys().rev() {
        let data = &kernel.insts[inst];
        let result = data.results.first().copied();
        let own = result.map_or(Role::Other, |result| roles[result]);
        let is_exponential = result.is_some_and(|result| exponentials[result].is_some());
        let is_fused = matches!(data.op, Op::Float(FloatOp::Fma, _))
            && own == Role::Divisor
            && data.args[..2].iter().any(|&arg| exponentials[arg] == Some(MathFn::FastExp2));
        for (index, &arg) in data.args.iter().enumerate() {
            let role = match (&data.op, own) {
                (Op::Float(FloatOp::Div, _) | Op::Math(MathFn::FastDivide), _) if index == 1 => {
                    Role::Divisor
                }
                (Op::Float(FloatOp::Add, _), Role::Divisor) => Role::Term,
                (Op::Float(FloatOp::Fma, _), Role::Divisor) if index == 2 || is_fused => Role::Term,
                (_, Role::Term) if is_exponential && exponentials[arg].is_some() => Role::Term,
                (_, Role::Divisor) if passes_on(kernel, data) => Role::Divisor,
                _ => Role::Other,
            };
            let is_consistent = roles[arg] == Role::Unused || roles[arg] == role;
            roles[arg] = if is_consistent { role } else { Role::Other };
        }
        if is_fused || is_exponential && own == Role::Term {
            kernel.insts[inst].checks -= Kind::FpOverflow;
            kernel.insts[inst].waived -= Kind::FpOverflow;
        }
    }
}

/// For each value that is an exponential, its function. In PTX, one is a power of two that is then
/// scaled or converted.
fn exponentials(kernel: &Kernel) -> SecondaryMap<Value, Option<MathFn>> {
    use MathFn::*;
    let mut found = SecondaryMap::<Value, Option<MathFn>>::new();
    for inst in kernel.insts.values() {
        let function = match inst.op {
            Op::Math(function @ (Exp | Exp2 | Exp10 | FastExp | FastExp2 | FastExp10)) => {
                Some(function)
            }
            _ if passes_on(kernel, inst) => found[inst.args[0]],
            Op::Float(FloatOp::Mul, _) => {
                inst.args.iter().find_map(|&arg| found[arg].filter(|&from| from == FastExp2))
            }
            _ => None,
        };
        if function.is_some() {
            found[inst.results[0]] = function;
        }
    }
    found
}

/// Whether an instruction gives its first operand, in another type or flushed.
fn passes_on(kernel: &Kernel, inst: &InstData) -> bool {
    match inst.op {
        Op::Cast(CastOp::FloatToFloat { .. }) => true,
        Op::Float(FloatOp::Mul, _) => {
            kernel.constant(inst.args[1]) == Some(eval::from_f64(kernel.ty(inst.args[1]), 1.0))
        }
        _ => false,
    }
}
