//! The atomic functions of OpenCL 1.x, and those of 2.0 with their orders and scopes.

use smallvec::smallvec;
use warpvet_ir::{
    Access, AtomicOp, Atomicity, BinaryOp, Builder, Comparison, FloatOp, Op, Order, Rounding,
    Scope, Sign, Type, Value,
};

use super::control::{differs, when};
use super::sync::with_atomicity;
use super::{Call, Scalars, Signature, load};
use crate::builtins::libdevice::{float, store};

/// `memory_order_seq_cst` and `memory_scope_device`, which hold where a call gives none.
const DEFAULTS: [u64; 2] = [5, 2];

pub fn lift(call: &mut Call, signature: &Signature) -> Option<Scalars> {
    let name = signature.name.strip_prefix("atomic_").or(signature.name.strip_prefix("atom_"))?;
    let (args, b) = (call.scalars(), &mut *call.b);
    let (ty, sign) = (signature.lane?, signature.sign);
    let (&address, args) = args.split_first()?;
    if let ("init", &[value]) = (name, args) {
        store(b, address, value);
        return Some(smallvec![]);
    }
    let relaxed = Atomicity { scope: Scope::Device, order: Order::Relaxed };
    let one = b.constant(ty, 1);
    let old = match (name, args) {
        ("inc", []) => modify(b, "add", sign, address, one, relaxed),
        ("dec", []) => modify(b, "sub", sign, address, one, relaxed),
        ("cmpxchg", &[expected, new]) => {
            Some(b.value(Op::Atomic(AtomicOp::CompareSwap, relaxed), &[address, expected, new], ty))
        }
        (_, &[value]) => modify(b, name, sign, address, value, relaxed),
        _ => None,
    };
    match old {
        Some(old) => Some(smallvec![old]),
        None => ordered(b, name.trim_end_matches("_explicit"), signature, address, args),
    }
}

fn operation(name: &str, sign: Sign) -> Option<AtomicOp> {
    Some(match name {
        "add" | "sub" => AtomicOp::Add,
        "min" => AtomicOp::Min(sign),
        "max" => AtomicOp::Max(sign),
        "and" => AtomicOp::And,
        "or" => AtomicOp::Or,
        "xor" => AtomicOp::Xor,
        "xchg" => AtomicOp::Swap,
        _ => return None,
    })
}

fn modify(
    b: &mut Builder,
    name: &str,
    sign: Sign,
    address: Value,
    value: Value,
    atomicity: Atomicity,
) -> Option<Value> {
    let (op, ty) = (operation(name, sign)?, b.ty(value));
    let operand = match name {
        "sub" if ty.is_float() => float(b, FloatOp::Neg, Rounding::NearestEven, &[value]),
        "sub" => b.binary_const(BinaryOp::Mul, value, u64::MAX),
        _ => value,
    };
    Some(b.value(Op::Atomic(op, atomicity), &[address, operand], ty))
}

/// The functions of OpenCL 2.0. After their operands come the optional order and scope.
fn ordered(
    b: &mut Builder,
    name: &str,
    signature: &Signature,
    address: Value,
    args: &[Value],
) -> Option<Scalars> {
    let (ty, sign) = (signature.lane?, signature.sign);
    let fetched = match name {
        "exchange" => Some("xchg"),
        _ => name.strip_prefix("fetch_").filter(|name| operation(name, sign).is_some()),
    };
    let compares = matches!(name, "compare_exchange_strong" | "compare_exchange_weak");
    let operand_count = match name {
        "load" | "flag_test_and_set" | "flag_clear" => 0,
        _ if name == "store" || fetched.is_some() => 1,
        _ if compares => 2,
        _ => return None,
    };
    let (operands, modes) = args.split_at_checked(operand_count)?;
    let [order, scope] = DEFAULTS.map(|default| b.constant(Type::I32, default));
    let order = modes.first().copied().unwrap_or(order);
    let scope = modes.get(1 + usize::from(compares)).copied().unwrap_or(scope);
    let [zero, one] = [0, 1].map(|bits| b.constant(ty, bits));
    let results = with_atomicity(b, order, scope, |b, atomicity| {
        let access = Access { atomic: Some(atomicity), ..Access::plain(ty.bytes()) };
        let result = match (name, operands) {
            ("load", _) => Some(b.value(Op::Load(access), &[address], ty)),
            ("store" | "flag_clear", _) => {
                b.effect(Op::Store(access), &[address, *operands.first().unwrap_or(&zero)]);
                None
            }
            (_, &[expected, new]) => Some(compare_exchange(b, address, expected, new, atomicity)),
            (_, &[value]) => fetched.and_then(|op| modify(b, op, sign, address, value, atomicity)),
            _ => modify(b, "xchg", sign, address, one, atomicity).map(|old| differs(b, old, 0)),
        };
        result.into_iter().collect()
    });
    Some(results.into())
}

/// Compares bit patterns, and on failure leaves what it found at `expected_at`. The weak form
/// is taken never to fail spuriously.
fn compare_exchange(
    b: &mut Builder,
    address: Value,
    expected_at: Value,
    new: Value,
    atomicity: Atomicity,
) -> Value {
    let bits = Type::int(b.ty(new).bits()).unwrap_or(Type::I64);
    let (expected, new) = (load(b, expected_at, bits), b.reinterpret(new, bits));
    let found =
        b.value(Op::Atomic(AtomicOp::CompareSwap, atomicity), &[address, expected, new], bits);
    let failed = b.compare(Comparison::Ne, found, expected);
    when(b, failed, |b| store(b, expected_at, found));
    b.compare(Comparison::Eq, found, expected)
}
