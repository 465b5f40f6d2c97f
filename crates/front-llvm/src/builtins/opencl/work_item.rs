//! A work-item's place in the launch. Work-groups are uniform, and in a proof the global offset is 0.

use std::mem::offset_of;

use smallvec::smallvec;
use warpvet_ir::BinaryOp::{Add, Max, Min, Mul};
use warpvet_ir::Quantity::{self, BlockDim, BlockIdx, GridDim, ThreadIdx};
use warpvet_ir::Sign::Unsigned;
use warpvet_ir::{Builder, Type, Value};

use super::control::{differs, equals};
use super::{Call, Scalars, Signature, State, implementation_choice, load, passed};
use crate::opencl::Geometry;

/// What a function gives along one axis.
#[derive(Clone, Copy)]
enum Measure {
    Plain(Quantity),
    GlobalId,
    GlobalSize,
}

impl Measure {
    /// The value for an axis beyond the third.
    fn beyond(self) -> u64 {
        matches!(self, Measure::GlobalSize | Measure::Plain(BlockDim | GridDim)).into()
    }

    fn quantities(self) -> Vec<Quantity> {
        match self {
            Measure::Plain(quantity) => vec![quantity],
            Measure::GlobalId => vec![BlockIdx, BlockDim, ThreadIdx],
            Measure::GlobalSize => vec![GridDim, BlockDim],
        }
    }

    /// The first quantity, times the second, plus the third.
    fn along(self, b: &mut Builder, axis: u8) -> Value {
        let mut read = |quantity| {
            let narrow = b.launch(quantity, axis);
            b.resize(narrow, Type::I64, Unsigned)
        };
        let terms: Vec<Value> = self.quantities().into_iter().map(&mut read).collect();
        let steps = terms[1..].iter().zip([Mul, Add]);
        steps.fold(terms[0], |value, (&term, op)| b.binary(op, value, term))
    }
}

pub fn lift(call: &mut Call, signature: &Signature, state: &mut State) -> Option<Scalars> {
    let value = match (signature.name, &call.scalars()[..]) {
        ("get_local_id", &[axis]) => measure(call, Measure::Plain(ThreadIdx), axis),
        ("get_group_id", &[axis]) => measure(call, Measure::Plain(BlockIdx), axis),
        ("get_local_size" | "get_enqueued_local_size", &[axis]) => {
            measure(call, Measure::Plain(BlockDim), axis)
        }
        ("get_num_groups", &[axis]) => measure(call, Measure::Plain(GridDim), axis),
        ("get_global_id", &[axis]) => {
            let id = measure(call, Measure::GlobalId, axis);
            global_offset(call.b, state, axis).map_or(id, |offset| call.b.binary(Add, id, offset))
        }
        ("get_global_size", &[axis]) => measure(call, Measure::GlobalSize, axis),
        ("get_global_offset", &[axis]) => {
            global_offset(call.b, state, axis).unwrap_or_else(|| call.b.constant(Type::I64, 0))
        }
        ("get_local_linear_id", []) => {
            call.name_axis(ThreadIdx, 0);
            let rank = call.b.thread_rank();
            call.b.resize(rank, Type::I64, Unsigned)
        }
        ("get_global_linear_id", []) => {
            call.name_axis(ThreadIdx, 0);
            call.name_axis(BlockIdx, 0);
            global_rank(call.b)
        }
        ("get_work_dim", []) => work_dimensions(call.b, state),
        _ => return None,
    };
    Some(smallvec![value])
}

fn measure(call: &mut Call, measure: Measure, axis: Value) -> Value {
    let known = call.b.kernel.constant(axis);
    let mut value = call.b.constant(Type::I64, measure.beyond());
    for candidate in (0..3).filter(|&candidate| known.is_none_or(|axis| axis == candidate)) {
        for quantity in measure.quantities() {
            call.name_axis(quantity, candidate as u8);
        }
        let along = measure.along(call.b, candidate as u8);
        if known.is_some() {
            return along;
        }
        let is_chosen = equals(call.b, axis, candidate);
        value = call.b.select(is_chosen, along, value);
    }
    value
}

fn global_offset(b: &mut Builder, state: &mut State, axis: Value) -> Option<Value> {
    let (argument, known) = (state.geometry?, b.kernel.constant(axis));
    let mut value = b.constant(Type::I64, 0);
    for candidate in (0..3).filter(|&candidate| known.is_none_or(|axis| axis == candidate as u64)) {
        let place = offset_of!(Geometry, global_offset) + candidate * size_of::<u64>();
        let name = format!("global_offset[{candidate}]");
        let offset = *state.global_offset[candidate]
            .get_or_insert_with(|| passed(b, &name, argument, place, Type::I64));
        let is_chosen = equals(b, axis, candidate as u64);
        value = b.select(is_chosen, offset, value);
    }
    Some(value)
}

fn global_rank(b: &mut Builder) -> Value {
    let outermost = Measure::GlobalId.along(b, 2);
    [1, 0].into_iter().fold(outermost, |rank, axis| {
        let (size, id) = (Measure::GlobalSize.along(b, axis), Measure::GlobalId.along(b, axis));
        let scaled = b.binary(Mul, rank, size);
        b.binary(Add, scaled, id)
    })
}

/// The work-items of a work-group, as an `i32`.
pub fn group_size(b: &mut Builder) -> Value {
    let [x, y, z] = [0, 1, 2].map(|axis| b.launch(BlockDim, axis));
    let plane = b.binary(Mul, x, y);
    b.binary(Mul, plane, z)
}

/// The host may count trailing dimensions of size 1, or not.
fn work_dimensions(b: &mut Builder, state: &mut State) -> Value {
    if let Some(argument) = state.geometry {
        let declare =
            || passed(b, "work_dim", argument, offset_of!(Geometry, dimensions), Type::I32);
        return *state.work_dimensions.get_or_insert_with(declare);
    }
    let choice = *state.work_dimensions.get_or_insert_with(|| implementation_choice(b, "work_dim"));
    let chosen = load(b, choice, Type::I32);
    let chosen = b.binary_const(Min(Unsigned), chosen, 3);
    let chosen = b.binary_const(Max(Unsigned), chosen, 1);
    [1, 2].into_iter().fold(chosen, |count, axis| {
        let size = Measure::GlobalSize.along(b, axis);
        let is_used = differs(b, size, 1);
        let raised = b.binary_const(Max(Unsigned), count, u64::from(axis) + 1);
        b.select(is_used, raised, count)
    })
}
