//! Loads, stores and permutations of a vector's lanes.

use smallvec::smallvec;
use warpvet_ir::BinaryOp::And;
use warpvet_ir::{Access, Builder, CastOp, Op, Rounding, Type, Value};

use super::control::equals;
use super::convert::split_rounding;
use super::signature::padded;
use super::{Call, Scalars, Signature, element};

pub fn lift(call: &mut Call, signature: &Signature) -> Option<Scalars> {
    if let "shuffle" | "shuffle2" = signature.name {
        let (mask, inputs) = call.args.split_last()?;
        let lanes: Vec<Value> = inputs.iter().flat_map(|arg| arg.values.iter().copied()).collect();
        return mask.values.iter().map(|&index| pick(call.b, &lanes, index)).collect();
    }
    let (name, rounding) = split_rounding(signature.name);
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let (is_aligned, is_half) = (name.ends_with("a_half"), name.ends_with("_half"));
    let (args, b) = (call.scalars(), &mut *call.b);
    let (values, &[index, pointer]) = args.split_last_chunk()?;
    let (ty, lanes) = match name {
        "vload" | "vload_half" | "vloada_half" => {
            (call.result.lane().scalar()?, call.result.scalars().len() as u64)
        }
        "vstore" | "vstore_half" | "vstorea_half" => (b.ty(*values.first()?), values.len() as u64),
        _ => return None,
    };
    let stored = if is_half { Type::F16 } else { ty };
    let stride = stored.bytes() * if is_aligned { padded(lanes) } else { lanes };
    let start = element(b, pointer, index, stride);
    let convert = |b: &mut Builder, value, to| {
        let rounding = rounding.unwrap_or(Rounding::NearestEven);
        match b.ty(value) == to {
            true => value,
            false => b.cast(CastOp::FloatToFloat { rounding, saturate: false }, value, to),
        }
    };
    let mut loaded: Scalars = smallvec![];
    for lane in 0..lanes {
        let access = Access::plain(if is_aligned && lane == 0 { stride } else { stored.bytes() });
        let address = b.offset(start, (lane * stored.bytes()) as i64);
        if let Some(&value) = values.get(lane as usize) {
            let value = convert(b, value, stored);
            b.effect(Op::Store(access), &[address, value]);
        } else {
            let value = b.value(Op::Load(access), &[address], stored);
            loaded.push(convert(b, value, ty));
        }
    }
    Some(loaded)
}

/// Only as many bits of `index` count as it takes to number the lanes.
fn pick(b: &mut Builder, lanes: &[Value], index: Value) -> Option<Value> {
    let (&first, rest) = lanes.split_first()?;
    let index = b.binary_const(And, index, padded(lanes.len() as u64) - 1);
    Some(rest.iter().zip(1..).fold(first, |picked, (&lane, number)| {
        let is_wanted = equals(b, index, number);
        b.select(is_wanted, lane, picked)
    }))
}
