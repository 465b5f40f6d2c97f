//! Copies that a work-group makes in the background.
//!
//! The standard does not say which work-item copies what. So each call is made by one work-item
//! that the launch chooses freely, and a proof holds for every choice. Waiting orders the copies,
//! and no other access.

use smallvec::smallvec;
use warpvet_ir::BinaryOp::{Add, And, Min, Mul, Or, Shr, Sub, Xor};
use warpvet_ir::Sign::Unsigned;
use warpvet_ir::{Builder, Comparison, Op, Quantity, Scalar, Sign, Type, Value};

use super::control::{differs, equals, repeat, switch, when};
use super::signature::padded;
use super::sync::RENDEZVOUS;
use super::work_item::group_size;
use super::{Call, Scalars, Signature, State, element, implementation_choice, load};
use crate::builtins::libdevice::store;
use crate::module::TyKind;

const LOCAL_MEMORY: TyKind = TyKind::Pointer { address_space: 3 };

pub fn lift(call: &mut Call, signature: &Signature, state: &mut State) -> Option<Scalars> {
    let one = call.b.constant(Type::I64, 1);
    let (to, from, count, stride, event) = match (signature.name, &call.scalars()[..]) {
        ("async_work_group_copy", &[to, from, count, event]) => (to, from, count, one, event),
        ("async_work_group_strided_copy", &[to, from, count, stride, event]) => {
            (to, from, count, stride, event)
        }
        ("wait_group_events", &[count, events]) => {
            wait(call.b, state, count, events);
            return Some(smallvec![]);
        }
        _ => return None,
    };
    let bytes = signature.lane?.bytes() * padded(signature.lanes);
    // The stride belongs to the end that is in global memory.
    let strides = if call.args[0].ty.kind == LOCAL_MEMORY { [one, stride] } else { [stride, one] };
    call.name_axis(Quantity::ThreadIdx, 0);
    let b = &mut *call.b;
    meet_only_if_same(b, &[to, from, count, stride, event]);
    b.effect(RENDEZVOUS, &[]);
    let copies = is_copier(b, state);
    when(b, copies, |b| {
        repeat(b, count, |b, index| {
            let [to, from] = [(to, strides[0]), (from, strides[1])].map(|(start, stride)| {
                let index = b.binary(Mul, index, stride);
                element(b, start, index, bytes)
            });
            let read = b.constant(Type::I64, bytes);
            b.effect(Op::AsyncCopy { bytes }, &[to, from, read]);
        });
    });
    b.effect(Op::AsyncCommit, &[]);
    Some(smallvec![open_event(b, state, event)])
}

/// Every work-item must pass the same arguments. Those that differ in a bit part at a barrier.
fn meet_only_if_same(b: &mut Builder, args: &[Value]) {
    for &arg in args {
        if b.kernel.values[arg].def.is_leaf() {
            continue;
        }
        let bits = b.reinterpret(arg, Type::I64);
        let width = b.constant(Type::I64, 64);
        repeat(b, width, |b, position| {
            let lowered = b.binary(Shr(Unsigned), bits, position);
            let bit = b.binary_const(And, lowered, 1);
            switch(b, bit, &[(); 2], |b, ()| {
                b.effect(RENDEZVOUS, &[]);
                Vec::new()
            });
        });
    }
}

fn is_copier(b: &mut Builder, state: &State) -> Value {
    if state.geometry.is_some() {
        let rank = b.thread_rank();
        return equals(b, rank, 0);
    }
    let line = b.kernel.sources.locations[b.loc].line;
    let choice =
        implementation_choice(b, &format!("copier{}_at_line_{line}", b.kernel.objects.len()));
    let (chosen, size) = (load(b, choice, Type::I32), group_size(b));
    let last = b.binary_const(Sub, size, 1);
    let (copier, rank) = (b.binary(Min(Unsigned), chosen, last), b.thread_rank());
    b.compare(Comparison::Eq, rank, copier)
}

/// An event is one bit of the set at this address.
fn open_events(b: &mut Builder, state: &mut State) -> Value {
    *state.open_events.get_or_insert_with(|| {
        let element = Scalar { ty: Type::I64, sign: Sign::Unsigned }.into();
        let (set, empty) = (b.variable("events", 8, 8, element), b.constant(Type::I64, 0));
        let current = std::mem::replace(&mut b.block, b.kernel.entry());
        store(b, set, empty);
        b.block = current;
        set
    })
}

/// Gives `given` if it is an event, or else a new one.
fn open_event(b: &mut Builder, state: &mut State, given: Value) -> Value {
    let set = open_events(b, state);
    let open = load(b, set, Type::I64);
    let (above, closed) = (b.binary_const(Add, open, 1), b.binary_const(Xor, open, u64::MAX));
    let lowest_closed = b.binary(And, above, closed);
    let is_given = differs(b, given, 0);
    let event = b.select(is_given, given, lowest_closed);
    let open = b.binary(Or, open, event);
    store(b, set, open);
    event
}

fn wait(b: &mut Builder, state: &mut State, count: Value, events: Value) {
    // In a proof, work-items that wait for different events are caught as a partial wait.
    let (set, is_for_running) = (open_events(b, state), state.geometry.is_some());
    let close = |b: &mut Builder, at| {
        let (open, event) = (load(b, set, Type::I64), load(b, at, Type::I64));
        if is_for_running {
            meet_only_if_same(b, &[event]);
        }
        let others = b.binary_const(Xor, event, u64::MAX);
        let open = b.binary(And, open, others);
        store(b, set, open);
    };
    match b.kernel.constant(count) {
        // Unrolled, so that the events become constants.
        Some(count @ ..=64) => (0..count as i64).for_each(|index| {
            let at = b.offset(events, 8 * index);
            close(b, at);
        }),
        _ => repeat(b, count, |b, index| {
            let at = element(b, events, index, 8);
            close(b, at);
        }),
    }
    let open = load(b, set, Type::I64);
    let is_partial = differs(b, open, 0);
    let what = "a wait for only some of the work-group's asynchronous copies";
    when(b, is_partial, |b| b.effect(Op::Unknown(what.into()), &[]));
    let empty = b.constant(Type::I64, 0);
    store(b, set, empty);
    b.effect(Op::AsyncWait { pending: 0 }, &[]);
    b.effect(RENDEZVOUS, &[]);
}
