//! Applies the two exemptions from the float checks, so that no engine needs to know them.
//!
//! A result that a select or a branch discards is no fault. `choices` turns such a select into a
//! branch, and `discards` moves each operation to the places that keep its result. An infinity from
//! `exp` whose only use is `a / (c + exp(x))` is no fault either, and `logistic` drops its check.

mod choices;
mod discards;
mod logistic;

use cranelift_entity::EntitySet;

use super::compact::compact;
use crate::{Builder, CastOp, InstData, Kernel, Kind, Op, Value};

/// Each round handles one more level of selects that choose between selects.
const ROUNDS: usize = 4;

/// Drops or moves the float checks that are exempt. The kernel must be simplified.
pub fn apply_float_exemptions(kernel: &mut Kernel) {
    if kernel.insts.values().all(|inst| !has_float_check(inst)) {
        return;
    }
    logistic::drop_overflows(kernel);
    for round in 1..=ROUNDS {
        let split = Builder::edit(kernel, |builder| choices::split(builder, round == ROUNDS));
        if split.changed {
            compact(kernel);
        }
        if Builder::edit(kernel, discards::move_to_keepers) {
            compact(kernel);
        }
        if !split.has_more {
            break;
        }
    }
}

/// A `conversion` is undefined whether or not its result is kept.
fn has_float_check(inst: &InstData) -> bool {
    !inst.all_checks().is_disjoint(Kind::floats() - Kind::Conversion)
}

/// Whether an instruction only computes a float, or its bits.
fn is_movable(kernel: &Kernel, inst: &InstData) -> bool {
    let is_float = |value: Value| kernel.ty(value).is_float();
    inst.op.is_pure()
        && (is_float(inst.results[0])
            || inst.op == Op::Cast(CastOp::Bits) && is_float(inst.args[0]))
}

/// The results of movable instructions that have a float check, or are computed from such.
fn checked_values(kernel: &Kernel) -> EntitySet<Value> {
    let mut values = EntitySet::new();
    for inst in kernel.insts.values().filter(|inst| is_movable(kernel, inst)) {
        if has_float_check(inst) || inst.args.iter().any(|&arg| values.contains(arg)) {
            values.insert(inst.results[0]);
        }
    }
    values
}
