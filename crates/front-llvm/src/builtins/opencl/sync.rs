//! Barriers and fences, and the arguments that give an order or a scope.

use smallvec::smallvec;
use warpvet_ir::BinaryOp::{And, Or, Shr};
use warpvet_ir::Sign::Unsigned;
use warpvet_ir::{Atomicity, Builder, Op, Order, Scope, Type, Value};

use super::control::{differs, switch, when};
use super::{Call, Scalars, Signature};

/// By the values of `memory_order`, in which 1 is C's `consume`.
const ORDERS: [Order; 6] =
    [Order::Relaxed, Order::Acquire, Order::Acquire, Order::Release, Order::AcqRel, Order::SeqCst];
/// By the values of `memory_scope`. The last, the sub-group's, has no counterpart.
const SCOPES: [Option<Scope>; 5] =
    [Some(Scope::Thread), Some(Scope::Block), Some(Scope::Device), Some(Scope::System), None];

/// Waits for the work-group, and orders only the copies that it has waited for.
pub const RENDEZVOUS: Op = Op::Barrier { shared: false, global: false };

pub fn lift(call: &mut Call, signature: &Signature) -> Option<Scalars> {
    let (args, b) = (call.scalars(), &mut *call.b);
    let group_fence = |order| Op::Fence(Atomicity { scope: Scope::Block, order });
    match (signature.name, &args[..]) {
        ("barrier" | "work_group_barrier", &[flags]) => barrier(b, flags),
        ("work_group_barrier", &[flags, scope]) => {
            // A wider scope makes it release before and acquire after, for other work-groups too.
            let fence = |b: &mut Builder, order: u64| {
                let order = b.constant(Type::I32, order);
                ordered_fence(b, flags, order, scope);
            };
            fence(b, 3);
            barrier(b, flags);
            fence(b, 2);
        }
        ("mem_fence", [_]) => b.effect(group_fence(Order::AcqRel), &[]),
        ("read_mem_fence", [_]) => b.effect(group_fence(Order::Acquire), &[]),
        ("write_mem_fence", [_]) => b.effect(group_fence(Order::Release), &[]),
        ("atomic_work_item_fence", &[flags, order, scope]) => ordered_fence(b, flags, order, scope),
        ("prefetch", [_, _]) => {}
        _ => return None,
    }
    Some(smallvec![])
}

/// The flags are 1 for local memory, 2 for global memory and 4 for images, which are global.
pub fn barrier(b: &mut Builder, flags: Value) {
    let spaces = match b.kernel.constant(flags) {
        Some(flags) => b.constant(Type::I32, (flags | flags >> 1 & 2) & 3),
        None => {
            let shifted = b.binary_const(Shr(Unsigned), flags, 1);
            let images = b.binary_const(And, shifted, 2);
            let all = b.binary(Or, flags, images);
            b.binary_const(And, all, 3)
        }
    };
    let cases = [(false, false), (true, false), (false, true), (true, true)];
    switch(b, spaces, &cases, |b, &(shared, global)| {
        b.effect(Op::Barrier { shared, global }, &[]);
        Vec::new()
    });
}

pub fn ordered_fence(b: &mut Builder, flags: Value, order: Value, scope: Value) {
    let has_effect = differs(b, flags, 0);
    when(b, has_effect, |b| {
        with_atomicity(b, order, scope, |b, atomicity| {
            if atomicity.order != Order::Relaxed {
                b.effect(Op::Fence(atomicity), &[]);
            }
            Vec::new()
        });
    });
}

/// Lowers `body` for a `memory_order` and a `memory_scope`.
pub fn with_atomicity(
    b: &mut Builder,
    order: Value,
    scope: Value,
    mut body: impl FnMut(&mut Builder, Atomicity) -> Vec<Value>,
) -> Vec<Value> {
    switch(b, scope, &SCOPES, |b, &scope| {
        if scope.is_none() {
            b.effect(Op::Unknown("`memory_scope_sub_group`".into()), &[]);
        }
        let scope = scope.unwrap_or(Scope::Block);
        switch(b, order, &ORDERS, |b, &order| body(b, Atomicity { scope, order }))
    })
}
