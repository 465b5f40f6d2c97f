//! Products, lengths and directions of vectors.

use smallvec::smallvec;
use warpvet_ir::FloatOp::{Abs, CopySign, Div, Mul, Neg, Sqrt, Sub};
use warpvet_ir::FloatRelation::Equal;
use warpvet_ir::{BinaryOp, Builder, Type, Value};

use super::math::{mad, nearest};
use super::relational::relates;
use super::{Call, Scalars, Signature};
use crate::builtins::generic::{INFINITE, in_classes};
use crate::builtins::libdevice::{math, number};

pub fn lift(call: &mut Call, signature: &Signature) -> Option<Scalars> {
    let ty = signature.lane.filter(|ty| ty.is_float())?;
    let args: Vec<&[Value]> = call.args.iter().map(|arg| &arg.values[..]).collect();
    let name = signature.name.trim_start_matches("fast_");
    let (is_fast, b) = (name != signature.name, &mut *call.b);
    Some(match (name, &args[..]) {
        ("dot", &[u, v]) => smallvec![dot(b, u, v)?],
        ("length", &[v]) => smallvec![length(b, v, is_fast)?],
        ("distance", &[u, v]) => {
            let between: Scalars =
                u.iter().zip(v).map(|(&x, &y)| nearest(b, Sub, &[x, y])).collect();
            smallvec![length(b, &between, is_fast)?]
        }
        ("normalize", &[v]) => {
            let v = if is_fast { v.into() } else { without_infinities(b, v, ty) };
            let length = length(b, &v, is_fast)?;
            // A vector of zeros stays as it is.
            let [zero, one] = [0.0, 1.0].map(|value| number(b, ty, value));
            let is_zero = relates(b, length, Equal, zero);
            let divisor = b.select(is_zero, one, length);
            v.iter().map(|&lane| nearest(b, Div, &[lane, divisor])).collect()
        }
        ("cross", &[u @ [_, _, _, ..], v @ [_, _, _, ..]]) => {
            let zero = number(b, ty, 0.0);
            let lanes = [(1, 2), (2, 0), (0, 1)].map(|(i, j)| {
                let second = nearest(b, Mul, &[u[j], v[i]]);
                let second = nearest(b, Neg, &[second]);
                mad(b, u[i], v[j], second)
            });
            lanes.into_iter().chain([zero]).take(u.len()).collect()
        }
        _ => return None,
    })
}

fn dot(b: &mut Builder, u: &[Value], v: &[Value]) -> Option<Value> {
    let mut pairs = u.iter().zip(v);
    let first = pairs.next().map(|(&x, &y)| nearest(b, Mul, &[x, y]))?;
    Some(pairs.fold(first, |sum, (&x, &y)| mad(b, x, y, sum)))
}

/// Only the fast form may overflow or underflow on the way.
fn length(b: &mut Builder, v: &[Value], is_fast: bool) -> Option<Value> {
    if is_fast {
        let square = dot(b, v, v)?;
        return Some(nearest(b, Sqrt, &[square]));
    }
    let first = nearest(b, Abs, v.get(..1)?);
    v[1..].iter().try_fold(first, |so_far, &lane| math(b, "hypot", &[so_far, lane], b.ty(lane)))
}

/// If any lane is infinite, those lanes become 1 and the others 0, with their signs.
fn without_infinities(b: &mut Builder, v: &[Value], ty: Type) -> Scalars {
    let infinite: Scalars = v.iter().map(|&lane| in_classes(b, lane, INFINITE)).collect();
    let none = b.constant(Type::Bool, 0);
    let any = infinite.iter().fold(none, |any, &lane| b.binary(BinaryOp::Or, any, lane));
    let [zero, one] = [0.0, 1.0].map(|value| number(b, ty, value));
    (v.iter().zip(infinite))
        .map(|(&lane, is_infinite)| {
            let (unit, factor) = (nearest(b, CopySign, &[one, lane]), b.select(any, zero, one));
            let finite = b.select(is_infinite, zero, lane);
            let scaled = nearest(b, Mul, &[finite, factor]);
            b.select(is_infinite, unit, scaled)
        })
        .collect()
}
