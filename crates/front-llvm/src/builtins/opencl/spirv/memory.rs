//! Atomics, barriers, fences and address spaces.

use smallvec::smallvec;
use warpvet_ir::BinaryOp::{And, Or, Shr, Xor};
use warpvet_ir::Sign::{Signed, Unsigned};
use warpvet_ir::{AtomicOp, Builder, Comparison, Kind, Object, Op, Scalar, Space, Type, Value};

use super::super::control::{differs, equals};
use super::super::sync::{barrier, ordered_fence, with_atomicity};
use super::group::{SUB_GROUP, WORK_GROUP};
use super::{Call, Scalars, State, call_opencl};
use crate::module::TyKind;

const GLOBAL_SPACE: u32 = 1;
const LOCAL_SPACE: u32 = 3;

/// OpenCL's `memory_scope` for each of SPIR-V's scopes.
const SCOPES: [u64; 5] = [3, 2, 1, 4, 0];
/// OpenCL's `memory_order_acquire` and `memory_order_release`.
const ACQUIRE: u64 = 2;
const RELEASE: u64 = 3;

pub fn lift(call: &mut Call, name: &str, state: &mut State) -> Option<Scalars> {
    let args = call.scalars();
    if let Some(name) = name.strip_prefix("Atomic") {
        return atomic(call, name, &args, state);
    }
    let b = &mut *call.b;
    match (name, &args[..]) {
        ("MemoryBarrier", &[scope, semantics]) => {
            let (flags, order, scope) =
                (flags(b, semantics), order(b, semantics), scope_of(b, scope));
            ordered_fence(b, flags, order, scope);
        }
        ("ControlBarrier", &[group, scope, semantics]) => {
            let group =
                b.kernel.constant(group).filter(|group| [WORK_GROUP, SUB_GROUP].contains(group))?;
            let (flags, none) = (flags(b, semantics), b.constant(Type::I32, 0));
            // A scope that is wider than the group makes it release before and acquire after.
            let own = b.constant(Type::I32, group);
            let is_wider = b.compare(Comparison::Lt(Unsigned), scope, own);
            let (fenced, scope) = (b.select(is_wider, flags, none), scope_of(b, scope));
            let [release, acquire] = [RELEASE, ACQUIRE].map(|order| b.constant(Type::I32, order));
            ordered_fence(b, fenced, release, scope);
            if group == WORK_GROUP {
                barrier(b, flags);
            } else {
                call_opencl(call, state, ("sub_group_barrier", Type::I32, Unsigned), &[&[flags]])?;
            }
            ordered_fence(call.b, fenced, acquire, scope);
        }
        (_, &[pointer, _]) => {
            let is_inside = match name.strip_prefix("GenericCastToPtrExplicit_To")? {
                "Global" => is_global(b, pointer),
                "Local" => b.value(Op::InSpace(Space::Shared), &[pointer], Type::Bool),
                _ => b.value(Op::InSpace(Space::Private), &[pointer], Type::Bool),
            };
            let null = b.constant(Type::Ptr, 0);
            return Some(smallvec![b.select(is_inside, pointer, null)]);
        }
        _ => return None,
    }
    Some(smallvec![])
}

fn atomic(call: &mut Call, name: &str, args: &[Value], state: &mut State) -> Option<Scalars> {
    let (&[address, scope, semantics], operands) = args.split_first_chunk()?;
    let TyKind::Pointer { address_space } = call.args[0].ty.kind else { return None };
    let b = &mut *call.b;
    let ty = call.result.scalar().or(operands.last().map(|&value| b.ty(value)))?;
    let function = match name {
        "Load" => "load",
        "Store" => "store",
        "Exchange" => "exchange",
        "IAdd" | "FAddEXT" => "fetch_add",
        "ISub" => "fetch_sub",
        "SMin" | "UMin" | "FMinEXT" => "fetch_min",
        "SMax" | "UMax" | "FMaxEXT" => "fetch_max",
        "And" => "fetch_and",
        "Or" => "fetch_or",
        "Xor" => "fetch_xor",
        "CompareExchange" => "",
        _ => return None,
    };
    assert_space(b, address, address_space, "an `atomic_ref`");
    let (order, scope) = (order(b, semantics), scope_of(b, scope));
    if let &[_on_failure, new, expected] = operands {
        let swap = |b: &mut Builder, atomicity| {
            let op = Op::Atomic(AtomicOp::CompareSwap, atomicity);
            vec![b.value(op, &[address, expected, new], ty)]
        };
        return Some(with_atomicity(b, order, scope, swap).into());
    }
    let sign = if name.starts_with('U') { Unsigned } else { Signed };
    let name = format!("atomic_{function}_explicit");
    call_opencl(call, state, (&name, ty, sign), &[&[address], operands, &[order, scope]])
}

/// Checks that `pointer` is null or in the numbered space, as the type of `user` says.
pub fn assert_space(b: &mut Builder, pointer: Value, address_space: u32, user: &str) {
    let (space, is_inside) = match address_space {
        GLOBAL_SPACE => ("global", is_global(b, pointer)),
        LOCAL_SPACE => {
            let is_local = b.value(Op::InSpace(Space::Shared), &[pointer], Type::Bool);
            let is_null = equals(b, pointer, 0);
            ("local", b.binary(Or, is_local, is_null))
        }
        _ => return,
    };
    let fault = format!("uses {user} for `{space}_space` on memory that is not {space}");
    b.inst(Op::Assert(fault.into()), &[is_inside], &[], Kind::AddressSpace.into());
}

/// SYCL's global space holds constant tables too.
fn is_global(b: &mut Builder, pointer: Value) -> Value {
    let [is_local, is_private] = [Space::Shared, Space::Private]
        .map(|space| b.value(Op::InSpace(space), &[pointer], Type::Bool));
    let is_other = b.binary(Or, is_local, is_private);
    b.binary_const(Xor, is_other, 1)
}

/// What `group_local_memory` calls. Each call in the inlined kernel has its own object.
pub fn allocate_local(call: &mut Call) -> Option<Scalars> {
    let args = call.exactly::<2>().filter(|_| call.symbol == "__sycl_allocateLocalMemory")?;
    let [bytes, align] = args.map(|arg| call.b.kernel.constant(arg));
    let name = "group_local_memory";
    let object = Object::new(name, Space::Shared, Some(bytes?), align?, Scalar::BYTE.into());
    let object = call.b.kernel.objects.push(object);
    Some(smallvec![call.b.address_of(object)])
}

fn scope_of(b: &mut Builder, scope: Value) -> Value {
    if let Some(&known) = b.kernel.constant(scope).and_then(|scope| SCOPES.get(scope as usize)) {
        return b.constant(Type::I32, known);
    }
    let none = b.constant(Type::I32, 0);
    SCOPES.iter().zip(0..).fold(none, |otherwise, (&own, number)| {
        let (is_it, own) = (equals(b, scope, number), b.constant(Type::I32, own));
        b.select(is_it, own, otherwise)
    })
}

/// Bits 1 to 4 of the semantics stand for OpenCL's orders 2 to 5.
fn order(b: &mut Builder, semantics: Value) -> Value {
    let relaxed = b.constant(Type::I32, 0);
    (1..=4).fold(relaxed, |weaker, bit| {
        let masked = b.binary_const(And, semantics, 1 << bit);
        let (is_it, own) = (differs(b, masked, 0), b.constant(Type::I32, bit + 1));
        b.select(is_it, own, weaker)
    })
}

/// Bits 8 and 9 of the semantics are OpenCL's flags for local and global memory.
fn flags(b: &mut Builder, semantics: Value) -> Value {
    let lowered = b.binary_const(Shr(Unsigned), semantics, 8);
    b.binary_const(And, lowered, 3)
}
