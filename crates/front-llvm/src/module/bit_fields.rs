//! Finds which bits an access to a bit-field is about, from the shifts and masks around it.

use warpvet_ir::BinaryOp::{And, Or, Shl, Shr};

use super::simplify::Users;
use super::*;

pub fn mark(function: &mut Function, users: &Users) {
    for load in function.instrs.keys() {
        if let Opcode::Load(Memory { is_bit_field: true, .. }) = function.instrs[load].opcode
            && let Some((access, bits)) = access(function, users, load)
            && let Opcode::Load(memory) | Opcode::Store(memory) =
                &mut function.instrs[access].opcode
        {
            memory.field_bits = Some(bits);
        }
    }
}

/// A write gives its store and all the field's bits. A read gives its load and the lowest bit.
fn access(function: &Function, users: &Users, load: InstrId) -> Option<(InstrId, (u64, u64))> {
    let TyKind::Int(width @ ..=64) = function.instrs[load].ty.kind else { return None };
    let user = |instr: InstrId| match users[instr][..] {
        [user] => Some((user, &function.instrs[user].opcode)),
        _ => None,
    };
    let constant = |instr: InstrId| function.instrs[instr].args[1].number();
    let lowest = match user(load) {
        Some((clear, Opcode::Binary(And, _))) => {
            if let Some((set, Opcode::Binary(Or, _))) = user(clear)
                && let Some((store, Opcode::Store(_))) = user(set)
                && function.instrs[store].args[1].instr() == function.instrs[load].args[0].instr()
            {
                let field = !constant(clear)? & u64::MAX >> (64 - width);
                return Some((store, (field.trailing_zeros().into(), field.count_ones().into())));
            }
            0
        }
        Some((down, Opcode::Binary(Shr(_), _))) => constant(down)?,
        Some((up, Opcode::Binary(Shl, _))) => match user(up) {
            Some((down, Opcode::Binary(Shr(_), _))) => {
                constant(down)?.checked_sub(constant(up)?)?
            }
            _ => 0,
        },
        _ => 0,
    };
    (lowest < width.into()).then_some((load, (lowest, 1)))
}
