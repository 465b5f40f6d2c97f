//! Functions that combine the values of a work-group or a sub-group.

use smallvec::smallvec;
use warpvet_ir::BinaryOp::{Add, And, Max, Min, Mul, Or, Shr, Xor};
use warpvet_ir::Sign::Unsigned;
use warpvet_ir::{
    Access, AtomicOp, Atomicity, BinaryOp, Builder, Comparison, FloatOp, Initial, Kind, Kinds, Op,
    Order, Quantity, Rounding, Scalar, Scope, Sign, Type, Value, eval,
};

use super::control::{differs, equals, repeat, when};
use super::sub_group::MOST_ITEMS;
use super::sync::RENDEZVOUS;
use super::work_item::group_size;
use super::{Call, Scalars, Signature, State, load, modelling_array};
use crate::builtins::libdevice::{float, store};

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    Inclusive,
    Exclusive,
}

/// A reduction or a scan.
#[derive(Clone, Copy)]
pub struct Fold {
    pub extent: Extent,
    op: BinaryOp,
    sign: Sign,
}

impl Fold {
    pub fn named(name: &str, sign: Sign) -> Option<Fold> {
        let (extent, op) = name.rsplit_once('_')?;
        let extent = match extent {
            "reduce" => Extent::Whole,
            "scan_inclusive" => Extent::Inclusive,
            "scan_exclusive" => Extent::Exclusive,
            _ => return None,
        };
        let op = match op {
            "add" => Add,
            "mul" => Mul,
            "min" => Min(sign),
            "max" => Max(sign),
            "and" => And,
            "or" => Or,
            "xor" => Xor,
            _ => return None,
        };
        Some(Fold { extent, op, sign })
    }

    pub fn identity(self, b: &mut Builder, ty: Type) -> Value {
        let bits = match self.op {
            Min(_) if ty.is_float() => eval::from_f64(ty, f64::INFINITY),
            Max(_) if ty.is_float() => eval::from_f64(ty, f64::NEG_INFINITY),
            Mul if ty.is_float() => eval::from_f64(ty, 1.0),
            Min(sign) => ty.limits(sign).1 as u64,
            Max(sign) => ty.limits(sign).0 as u64,
            Mul => 1,
            And => u64::MAX,
            _ => 0,
        };
        b.constant(ty, bits)
    }

    pub fn combine(self, b: &mut Builder, x: Value, y: Value) -> Value {
        let on_floats = match self.op {
            Min(_) => FloatOp::Min,
            Max(_) => FloatOp::Max,
            Mul => FloatOp::Mul,
            _ => FloatOp::Add,
        };
        match b.ty(x).is_float() {
            true => float(b, on_floats, Rounding::NearestEven, &[x, y]),
            false => b.checked(self.op, x, y, self.checks(b, b.ty(x))),
        }
    }

    /// Narrower integers are promoted, and cannot overflow.
    fn checks(self, b: &Builder, ty: Type) -> Kinds {
        match (self.op, self.sign, ty) {
            (Add | Mul, Sign::Signed, Type::I32 | Type::I64) => {
                !b.kernel.inexpressible & Kind::IntOverflow
            }
            _ => Kinds::empty(),
        }
    }

    fn as_atomic(self) -> Option<AtomicOp> {
        Some(match self.op {
            Add => AtomicOp::Add,
            Min(sign) => AtomicOp::Min(sign),
            Max(sign) => AtomicOp::Max(sign),
            And => AtomicOp::And,
            Or => AtomicOp::Or,
            Xor => AtomicOp::Xor,
            _ => return None,
        })
    }
}

pub fn lift(call: &mut Call, signature: &Signature, state: &mut State) -> Option<Scalars> {
    let (args, b) = (call.scalars(), &mut *call.b);
    let result = if let Some(name) = signature.name.strip_prefix("work_group_") {
        smallvec![work_group(b, name, signature.sign, &args)?]
    } else if let ("sub_group_barrier", [_] | [_, _]) = (signature.name, &args[..]) {
        state.sub_groups.barrier(b);
        smallvec![]
    } else if let Some(name) = signature.name.strip_prefix("sub_group_") {
        let (sign, lanes) = (signature.sign, call.args.first()?.values.len());
        let (values, rest) = args.split_at(lanes);
        values
            .iter()
            .map(|&value| state.sub_groups.combine(b, name, sign, value, rest))
            .collect::<Option<_>>()?
    } else {
        smallvec![state.sub_groups.shape(b, signature.name)?]
    };
    call.name_axis(Quantity::ThreadIdx, 0);
    Some(result)
}

/// `any` or `all`. `tally` takes `leading` and a truth value, and is 0 if that is nowhere true.
pub fn vote(b: &mut Builder, name: &str, value: Value, tally: Op, leading: &[Value]) -> Value {
    let test = if name == "any" { differs } else { equals };
    let decides = test(b, value, 0);
    let tally = b.value(tally, &[leading, &[decides]].concat(), Type::I32);
    let holds = test(b, tally, 0);
    b.resize(holds, Type::I32, Unsigned)
}

fn work_group(b: &mut Builder, name: &str, sign: Sign, args: &[Value]) -> Option<Value> {
    let (&value, ids) = args.split_first()?;
    Some(match (name, ids.len()) {
        ("any" | "all", 0) => vote(b, name, value, RENDEZVOUS, &[]),
        ("broadcast", 1..=3) => {
            ids.iter().zip(0..).for_each(|(&id, axis)| check_source(b, id, axis));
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
            let fold = Fold { extent: Extent::Whole, op: Or, sign: Unsigned };
            let bits = fold_work_group(b, fold, given);
            b.reinterpret(bits, b.ty(value))
        }
        (_, 0) => fold_work_group(b, Fold::named(name, sign)?, value),
        _ => return None,
    })
}

/// A broadcast's source exists, and is the same for all. They agree on it bit by bit, since a proof
/// can follow a vote.
fn check_source(b: &mut Builder, id: Value, axis: u8) {
    let size = b.launch(Quantity::BlockDim, axis);
    let size = b.resize(size, b.ty(id), Unsigned);
    let exists = b.compare(Comparison::Lt(Unsigned), id, size);
    b.effect(Op::Assert("a broadcast's source is in the work-group".into()), &[exists]);
    if b.kernel.constant(id).is_some() {
        return;
    }
    let bits = b.constant(b.ty(id), MOST_ITEMS.ilog2().into());
    repeat(b, bits, |b, place| {
        let shifted = b.binary(Shr(Unsigned), id, place);
        let bit = b.binary_const(And, shifted, 1);
        let anywhere = vote(b, "any", bit, RENDEZVOUS, &[]);
        let bit = b.resize(bit, Type::I32, Unsigned);
        let agrees = b.compare(Comparison::Le(Unsigned), anywhere, bit);
        b.effect(Op::Assert("a broadcast has one source".into()), &[agrees]);
    });
}

/// Checks a work-item's addition of `value` to the sum so far. No sum overflows if every value is
/// small enough, which a proof can see without knowing the sums.
fn check_addition(b: &mut Builder, fold: Fold, before: Value, value: Value) {
    let ty = b.ty(value);
    if fold.op != Add || fold.checks(b, ty).is_empty() {
        return;
    }
    let (size, most) = (group_size(b), b.constant(ty, ty.limits(Sign::Signed).1 as u64));
    let size = b.resize(size, ty, Unsigned);
    let share = b.binary(BinaryOp::Div(Unsigned), most, size);
    let zero = b.constant(ty, 0);
    let least = b.binary(BinaryOp::Sub, zero, share);
    let [above, below] = [(share, value), (value, least)]
        .map(|(low, high)| b.compare(Comparison::Lt(Sign::Signed), low, high));
    let is_large = b.binary(Or, above, below);
    let large = b.value(RENDEZVOUS, &[is_large], Type::I32);
    // Naming its own value here lets inference find a bound for that.
    let is_any_large = differs(b, large, 0);
    let may_overflow = b.binary(Or, is_large, is_any_large);
    let before = b.select(may_overflow, before, zero);
    fold.combine(b, before, value);
}

/// The values meet in one atomic cell, so that none of the user's accesses become ordered.
fn fold_work_group(b: &mut Builder, fold: Fold, value: Value) -> Value {
    let ty = b.ty(value);
    // Each fold has its own, so that a proof can bound what it holds.
    let cell = modelling_array(b, "the work-group's result", ty.bytes(), Initial::Unset);
    let atomicity = Atomicity { scope: Scope::Block, order: Order::Relaxed };
    let access = Access { atomic: Some(atomicity), ..Access::plain(ty.bytes()) };
    // With no atomic for it, the work-items take turns.
    let contribute = |b: &mut Builder| match fold.as_atomic() {
        Some(op) => b.value(Op::Atomic(op, atomicity), &[cell, value], ty),
        None => {
            let old = b.value(Op::Load(access), &[cell], ty);
            let new = fold.combine(b, old, value);
            b.effect(Op::Store(access), &[cell, new]);
            old
        }
    };
    let whole = |b: &mut Builder| {
        let whole = b.value(Op::Load(access), &[cell], ty);
        b.effect(RENDEZVOUS, &[]);
        whole
    };
    let identity = fold.identity(b, ty);
    b.effect(Op::Store(access), &[cell, identity]);
    b.effect(RENDEZVOUS, &[]);
    if fold.extent == Extent::Whole && fold.as_atomic().is_some() {
        let before = contribute(b);
        b.effect(RENDEZVOUS, &[]);
        check_addition(b, fold, before, value);
        return whole(b);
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
    check_addition(b, fold, before, value);
    match fold.extent {
        Extent::Whole => whole(b),
        // That has been checked.
        Extent::Inclusive => Fold { sign: Unsigned, ..fold }.combine(b, before, value),
        Extent::Exclusive => before,
    }
}
