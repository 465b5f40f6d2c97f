//! Functions that combine the values of a work-group or a sub-group. A sub-group is a warp.

use smallvec::smallvec;
use warpvet_ir::BinaryOp::{Add, And, Div, Min, Mul, Shr, Sub, Xor};
use warpvet_ir::Sign::{Signed, Unsigned};
use warpvet_ir::{
    Access, AtomicOp, Atomicity, BinaryOp, Builder, Comparison, FloatOp, Object, Op, Order,
    Quantity, Rounding, Scalar, Scope, Sign, Space, Type, Value, WARP_SIZE, WarpOp, eval,
};

use super::control::{differs, equals, repeat, when};
use super::sync::RENDEZVOUS;
use super::work_item::group_size;
use super::{Call, Scalars, Signature, State, load};
use crate::builtins::libdevice::{float, store};

const WIDTH: u64 = WARP_SIZE as u64;

#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Whole,
    Inclusive,
    Exclusive,
}

/// A reduction or a scan.
#[derive(Clone, Copy)]
struct Fold {
    extent: Extent,
    op: AtomicOp,
}

impl Fold {
    fn named(name: &str, sign: Sign) -> Option<Fold> {
        let (extent, op) = name.rsplit_once('_')?;
        let extent = match extent {
            "reduce" => Extent::Whole,
            "scan_inclusive" => Extent::Inclusive,
            "scan_exclusive" => Extent::Exclusive,
            _ => return None,
        };
        let op = match op {
            "add" => AtomicOp::Add,
            "min" => AtomicOp::Min(sign),
            "max" => AtomicOp::Max(sign),
            _ => return None,
        };
        Some(Fold { extent, op })
    }

    fn identity(self, b: &mut Builder, ty: Type) -> Value {
        let bits = match self.op {
            AtomicOp::Min(_) if ty.is_float() => eval::from_f64(ty, f64::INFINITY),
            AtomicOp::Max(_) if ty.is_float() => eval::from_f64(ty, f64::NEG_INFINITY),
            AtomicOp::Min(sign) => ty.limits(sign).1 as u64,
            AtomicOp::Max(sign) => ty.limits(sign).0 as u64,
            _ => 0,
        };
        b.constant(ty, bits)
    }

    fn combine(self, b: &mut Builder, x: Value, y: Value) -> Value {
        let (on_integers, on_floats) = match self.op {
            AtomicOp::Min(sign) => (BinaryOp::Min(sign), FloatOp::Min),
            AtomicOp::Max(sign) => (BinaryOp::Max(sign), FloatOp::Max),
            _ => (Add, FloatOp::Add),
        };
        match b.ty(x).is_float() {
            true => float(b, on_floats, Rounding::NearestEven, &[x, y]),
            false => b.binary(on_integers, x, y),
        }
    }
}

pub fn lift(call: &mut Call, signature: &Signature, state: &mut State) -> Option<Scalars> {
    let (args, b) = (call.scalars(), &mut *call.b);
    let result = if let Some(name) = signature.name.strip_prefix("work_group_") {
        smallvec![work_group(b, state, name, signature.sign, &args)?]
    } else if let ("sub_group_barrier", [_] | [_, _]) = (signature.name, &args[..]) {
        let mask = members(b);
        b.effect(Op::Warp(WarpOp::Sync), &[mask]);
        smallvec![]
    } else if let Some(name) = signature.name.strip_prefix("sub_group_") {
        let (sign, lanes) = (signature.sign, call.args.first()?.values.len());
        let (values, rest) = args.split_at(lanes);
        values.iter().map(|&value| sub_group(b, name, sign, value, rest)).collect::<Option<_>>()?
    } else {
        smallvec![sub_group_shape(b, signature.name)?]
    };
    call.name_axis(Quantity::ThreadIdx, 0);
    Some(result)
}

/// `any` or `all`. `tally` takes `leading` and a truth value, and is 0 if that is nowhere true.
fn vote(b: &mut Builder, name: &str, value: Value, tally: Op, leading: &[Value]) -> Value {
    let test = if name == "any" { differs } else { equals };
    let decides = test(b, value, 0);
    let tally = b.value(tally, &[leading, &[decides]].concat(), Type::I32);
    let holds = test(b, tally, 0);
    b.resize(holds, Type::I32, Unsigned)
}

fn work_group(
    b: &mut Builder,
    state: &mut State,
    name: &str,
    sign: Sign,
    args: &[Value],
) -> Option<Value> {
    let (&value, ids) = args.split_first()?;
    Some(match (name, ids.len()) {
        ("any" | "all", 0) => vote(b, name, value, RENDEZVOUS, &[]),
        ("broadcast", 1..=3) => {
            let always = b.constant(Type::Bool, 1);
            let is_source = (ids.iter().zip(0..)).fold(always, |so_far, (&id, axis)| {
                let own = b.launch(Quantity::ThreadIdx, axis);
                let own = b.resize(own, b.ty(id), Unsigned);
                let matches = b.compare(Comparison::Eq, own, id);
                b.binary(And, so_far, matches)
            });
            let bits = b.reinterpret(value, Type::int(b.ty(value).bits())?);
            let zero = b.constant(b.ty(bits), 0);
            let given = b.select(is_source, bits, zero);
            let bits =
                fold_work_group(b, state, Fold { extent: Extent::Whole, op: AtomicOp::Or }, given);
            b.reinterpret(bits, b.ty(value))
        }
        (_, 0) => fold_work_group(b, state, Fold::named(name, sign)?, value),
        _ => return None,
    })
}

/// The values meet in one atomic cell, so that none of the user's accesses become ordered.
fn fold_work_group(b: &mut Builder, state: &mut State, fold: Fold, value: Value) -> Value {
    let ty = b.ty(value);
    let cell = *state.group_cell.get_or_insert_with(|| {
        let element = Scalar::BYTE.into();
        let cell = Object::new("the work-group's result", Space::Shared, Some(8), 8, element);
        let object = b.kernel.objects.push(cell);
        b.address_of(object)
    });
    let atomicity = Atomicity { scope: Scope::Block, order: Order::Relaxed };
    let access = Access { atomic: Some(atomicity), ..Access::plain(ty.bytes()) };
    let contribute = |b: &mut Builder| b.value(Op::Atomic(fold.op, atomicity), &[cell, value], ty);
    let identity = fold.identity(b, ty);
    b.effect(Op::Store(access), &[cell, identity]);
    b.effect(RENDEZVOUS, &[]);
    if fold.extent == Extent::Whole {
        contribute(b);
        b.effect(RENDEZVOUS, &[]);
        let whole = b.value(Op::Load(access), &[cell], ty);
        b.effect(RENDEZVOUS, &[]);
        return whole;
    }
    let before = b.variable("the scan so far", ty.bytes(), ty.bytes(), Scalar::BYTE.into());
    store(b, before, identity);
    let (size, rank) = (group_size(b), b.thread_rank());
    repeat(b, size, |b, turn| {
        let has_turn = b.compare(Comparison::Eq, rank, turn);
        when(b, has_turn, |b| {
            let old = contribute(b);
            store(b, before, old);
        });
        b.effect(RENDEZVOUS, &[]);
    });
    let before = load(b, before, ty);
    if fold.extent == Extent::Inclusive { fold.combine(b, before, value) } else { before }
}

fn sub_group_shape(b: &mut Builder, name: &str) -> Option<Value> {
    Some(match name {
        "get_sub_group_local_id" => b.lane(),
        "get_sub_group_size" => sub_group_size(b),
        "get_max_sub_group_size" => b.constant(Type::I32, WIDTH),
        "get_sub_group_id" => {
            let rank = b.thread_rank();
            b.binary_const(Div(Unsigned), rank, WIDTH)
        }
        "get_num_sub_groups" | "get_enqueued_num_sub_groups" => {
            let size = group_size(b);
            let rounded_up = b.binary_const(Add, size, WIDTH - 1);
            b.binary_const(Div(Unsigned), rounded_up, WIDTH)
        }
        _ => return None,
    })
}

/// The last sub-group of a work-group may be short.
fn sub_group_size(b: &mut Builder) -> Value {
    let (size, rank) = (group_size(b), b.thread_rank());
    let id = b.binary_const(Div(Unsigned), rank, WIDTH);
    let first = b.binary_const(Mul, id, WIDTH);
    let remaining = b.binary(Sub, size, first);
    b.binary_const(Min(Unsigned), remaining, WIDTH)
}

/// A mask may name lanes that do not exist.
fn members(b: &mut Builder) -> Value {
    b.constant(Type::I32, u64::MAX)
}

fn value_of_lane(b: &mut Builder, value: Value, lane: Value) -> Value {
    let (mask, lane) = (members(b), b.binary_const(And, lane, WIDTH - 1));
    b.value(Op::Warp(WarpOp::Shuffle), &[mask, value, lane], b.ty(value))
}

/// The value from `distance` lanes before, or `otherwise` if there is no such lane.
fn earlier(b: &mut Builder, value: Value, distance: u64, otherwise: Value) -> Value {
    let (lane, zero) = (b.lane(), b.constant(Type::I32, 0));
    let source = b.binary_const(Sub, lane, distance);
    let exists = b.compare(Comparison::Le(Signed), zero, source);
    let source = b.select(exists, source, lane);
    let found = value_of_lane(b, value, source);
    b.select(exists, found, otherwise)
}

fn sub_group(
    b: &mut Builder,
    name: &str,
    sign: Sign,
    value: Value,
    rest: &[Value],
) -> Option<Value> {
    Some(match (name, rest) {
        ("any" | "all", []) => {
            let mask = members(b);
            vote(b, name, value, Op::Warp(WarpOp::Ballot), &[mask])
        }
        ("broadcast" | "shuffle", &[source]) => value_of_lane(b, value, source),
        ("shuffle_xor" | "shuffle_up" | "shuffle_down", &[step]) => {
            let op = match name {
                "shuffle_xor" => Xor,
                "shuffle_up" => Sub,
                _ => Add,
            };
            let lane = b.lane();
            let source = b.binary(op, lane, step);
            // Beyond the sub-group the result is undefined.
            let beyond = b.binary_const(Shr(Unsigned), source, WIDTH.ilog2().into());
            let (is_inside, found) = (equals(b, beyond, 0), value_of_lane(b, value, source));
            let undefined =
                b.value(Op::Arbitrary("a lane beyond the sub-group".into()), &[], b.ty(value));
            b.select(is_inside, found, undefined)
        }
        (_, []) => fold_sub_group(b, Fold::named(name, sign)?, value),
        _ => return None,
    })
}

fn fold_sub_group(b: &mut Builder, fold: Fold, value: Value) -> Value {
    let identity = fold.identity(b, b.ty(value));
    let inclusive = (0..WIDTH.ilog2()).fold(value, |partial, step| {
        let before = earlier(b, partial, 1 << step, identity);
        fold.combine(b, before, partial)
    });
    match fold.extent {
        Extent::Inclusive => inclusive,
        Extent::Exclusive => earlier(b, inclusive, 1, identity),
        Extent::Whole => {
            let size = sub_group_size(b);
            let last = b.binary_const(Sub, size, 1);
            value_of_lane(b, inclusive, last)
        }
    }
}
