//! Constructors that fold constants, so that engines see `256` and not `(64 / 4) * 16`.

use warpvet_ir::spec::{Bool, Float, FloatNode, Int, IntOp, Relation};
use warpvet_ir::{CastOp, FloatMode, FloatOp, FloatRelation, Rounding, Scalar, Sign, Type, eval};

pub fn not(a: Bool) -> Bool {
    match a {
        Bool::Const(value) => Bool::Const(!value),
        Bool::Not(inner) => *inner,
        a => Bool::Not(a.into()),
    }
}

pub fn and(a: Bool, b: Bool) -> Bool {
    match (a, b) {
        (Bool::Const(true), other) | (other, Bool::Const(true)) => other,
        (Bool::Const(false), _) => Bool::Const(false),
        (a, b) => Bool::And(a.into(), b.into()),
    }
}

pub fn or(a: Bool, b: Bool) -> Bool {
    match (a, b) {
        (Bool::Const(false), other) | (other, Bool::Const(false)) => other,
        (Bool::Const(true), _) => Bool::Const(true),
        (a, b) => Bool::Or(a.into(), b.into()),
    }
}

pub fn implies(a: Bool, b: Bool) -> Bool {
    match a {
        Bool::Const(holds) => or(Bool::Const(!holds), b),
        a => Bool::Implies(a.into(), b.into()),
    }
}

pub fn compare(relation: Relation, a: Int, b: Int) -> Bool {
    let (Int::Const(a), Int::Const(b)) = (&a, &b) else { return Bool::Compare(relation, a, b) };
    Bool::Const(match relation {
        Relation::Eq => a == b,
        Relation::Ne => a != b,
        Relation::Lt => a < b,
        Relation::Le => a <= b,
        Relation::Gt => a > b,
        Relation::Ge => a >= b,
    })
}

pub fn int_op(op: IntOp, a: Int, b: Int) -> Int {
    match (op, a, b) {
        (_, Int::Const(a), Int::Const(b)) if let Some(value) = eval::int_op(op, a, b) => {
            Int::Const(value)
        }
        (IntOp::Add, Int::Const(0), other)
        | (IntOp::Add, other, Int::Const(0))
        | (IntOp::Mul, other, Int::Const(1)) => other,
        (_, a, b) => Int::Binary(op, a.into(), b.into()),
    }
}

pub fn int_if(condition: Bool, a: Int, b: Int) -> Int {
    match condition {
        Bool::Const(true) => a,
        Bool::Const(false) => b,
        condition => Int::If(condition.into(), a.into(), b.into()),
    }
}

pub fn float(ty: Type, node: FloatNode) -> Float {
    Float { ty, node: node.into() }
}

fn constant(value: &Float) -> Option<u64> {
    match *value.node {
        FloatNode::Const(bits) => Some(bits),
        _ => None,
    }
}

pub fn float_if(condition: Bool, a: Float, b: Float) -> Float {
    match condition {
        Bool::Const(true) => a,
        Bool::Const(false) => b,
        condition => float(a.ty, FloatNode::If(condition, a, b)),
    }
}

pub fn float_compare(relation: Relation, a: Float, b: Float) -> Bool {
    use FloatRelation::*;
    let relations = match relation {
        Relation::Eq => Equal.into(),
        Relation::Ne => !Equal,
        Relation::Lt => Less.into(),
        Relation::Le => Less | Equal,
        Relation::Gt => Greater.into(),
        Relation::Ge => Greater | Equal,
    };
    match (constant(&a), constant(&b)) {
        (Some(x), Some(y)) => Bool::Const(eval::float_compare(relations, a.ty, x, y)),
        _ => Bool::FloatCompare(relations, a, b),
    }
}

pub fn float_op(op: FloatOp, ty: Type, args: Vec<Float>) -> Float {
    let node = match args.iter().map(constant).collect::<Option<Vec<_>>>() {
        Some(bits) => FloatNode::Const(eval::float(op, FloatMode::default(), ty, &bits)),
        None => FloatNode::Op(op, args),
    };
    float(ty, node)
}

pub fn convert(value: Float, to: Type) -> Float {
    let cast = CastOp::FloatToFloat { rounding: Rounding::NearestEven, saturate: false };
    match constant(&value) {
        _ if value.ty == to => value,
        Some(bits) => float(to, FloatNode::Const(eval::cast(cast, value.ty, to, bits))),
        None => float(to, FloatNode::Convert(value)),
    }
}

pub fn from_int(value: Int, to: Type) -> Float {
    let cast = CastOp::IntToFloat(Sign::Signed, Rounding::NearestEven);
    let node = match value {
        Int::Const(value) if let Ok(value) = i64::try_from(value) => {
            FloatNode::Const(eval::cast(cast, Type::I64, to, value.cast_unsigned()))
        }
        value => FloatNode::FromInt(value),
    };
    float(to, node)
}

/// C's cast of a float to an integer, if the float is a constant that fits.
pub fn truncate(value: &Float, to: Scalar) -> Option<i128> {
    let value = eval::to_f64(value.ty, constant(value)?);
    let (least, greatest) = to.ty.limits(to.sign);
    (value.is_finite() && (least..=greatest).contains(&(value as i128))).then_some(value as i128)
}
