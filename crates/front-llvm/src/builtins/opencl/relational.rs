//! Tests and selections. True is 1 in a scalar, and -1 in a vector's lane.

use smallvec::smallvec;
use warpvet_ir::BinaryOp::{And, Or, Xor};
use warpvet_ir::FloatRelation::{Equal, Greater, Less, Unordered};
use warpvet_ir::Sign::{Signed, Unsigned};
use warpvet_ir::{Builder, Comparison, FloatRelations, Op, Type, Value};

use super::control::differs;
use super::{Call, Scalars, Signature};
use crate::builtins::generic::{FINITE, INFINITE, NAN, NORMAL, in_classes};

pub fn lift(call: &mut Call, signature: &Signature) -> Option<Scalars> {
    let (name, is_vector) = (signature.name, signature.lanes > 1);
    if let "any" | "all" = name {
        let (lanes, b) = (call.scalars(), &mut *call.b);
        let op = if name == "any" { Or } else { And };
        let merged = lanes.into_iter().reduce(|x, y| b.binary(op, x, y))?;
        let holds = top_bit(b, merged)?;
        return Some(smallvec![b.resize(holds, Type::I32, Unsigned)]);
    }
    call.each_lane(|b, args, ty| {
        let holds = match (name, args) {
            ("select", &[if_clear, if_set, choice]) => {
                let is_set = if is_vector { top_bit(b, choice)? } else { differs(b, choice, 0) };
                return Some(b.select(is_set, if_set, if_clear));
            }
            ("bitselect", &[if_clear, if_set, choice]) => {
                let bits = Type::int(ty.bits())?;
                let [if_clear, if_set, choice] =
                    [if_clear, if_set, choice].map(|value| b.reinterpret(value, bits));
                let differing = b.binary(Xor, if_clear, if_set);
                let flipped = b.binary(And, differing, choice);
                let mixed = b.binary(Xor, if_clear, flipped);
                return Some(b.reinterpret(mixed, ty));
            }
            ("isfinite", &[x]) => in_classes(b, x, FINITE),
            ("isinf", &[x]) => in_classes(b, x, INFINITE),
            ("isnan", &[x]) => in_classes(b, x, NAN),
            ("isnormal", &[x]) => in_classes(b, x, NORMAL),
            ("signbit", &[x]) => top_bit(b, x)?,
            (_, &[x, y]) => relates(b, x, relations(name)?, y),
            _ => return None,
        };
        Some(b.resize(holds, ty, if is_vector { Signed } else { Unsigned }))
    })
}

fn relations(name: &str) -> Option<FloatRelations> {
    Some(match name {
        "isequal" => Equal.into(),
        "isnotequal" => !Equal,
        "isgreater" => Greater.into(),
        "isgreaterequal" => Greater | Equal,
        "isless" => Less.into(),
        "islessequal" => Less | Equal,
        "islessgreater" => Less | Greater,
        "isordered" => !Unordered,
        "isunordered" => Unordered.into(),
        _ => return None,
    })
}

pub fn relates(b: &mut Builder, x: Value, relations: impl Into<FloatRelations>, y: Value) -> Value {
    b.value(Op::FloatCompare(relations.into()), &[x, y], Type::Bool)
}

fn top_bit(b: &mut Builder, x: Value) -> Option<Value> {
    let ty = Type::int(b.ty(x).bits())?;
    let (bits, zero) = (b.reinterpret(x, ty), b.constant(ty, 0));
    Some(b.compare(Comparison::Lt(Signed), bits, zero))
}
