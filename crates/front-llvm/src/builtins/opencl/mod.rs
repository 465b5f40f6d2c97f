//! The built-in functions of OpenCL C 1.2, 2.0 and 3.0, as clang names them for SPIR.

mod async_copy;
mod atomic;
pub mod control;
mod convert;
mod geometric;
mod group;
mod image;
mod integer;
mod math;
mod relational;
mod signature;
pub mod spirv;
mod sub_group;
mod sync;
mod texels;
mod vector_data;
mod work_item;

use warpvet_ir::{
    Access, Builder, Initial, Object, Op, ParamKind, Scalar, Sign, Slot, Space, Type, Value,
};

use super::{Call, Scalars};
use crate::module::{TyData, TyKind};
use signature::Signature;

/// What the built-ins of one kernel share.
#[derive(Default)]
pub struct State {
    images: Vec<image::Image>,
    /// The address of the set of this work-item's events that it has not waited for.
    open_events: Option<Value>,
    work_dimensions: Option<Value>,
    pub sub_groups: sub_group::SubGroups,
    /// In a kernel that is lifted to be run: the argument that is its `Geometry`.
    geometry: Option<u32>,
    global_offset: [Option<Value>; 3],
}

impl State {
    /// For a kernel that declares so many parameters.
    pub fn lift_for_running(&mut self, params: usize) {
        self.geometry = Some(params as u32);
    }

    /// Declares a kernel parameter that is an image or a sampler, and gives its handle.
    pub fn handle_param(
        &mut self,
        b: &mut Builder,
        argument: u32,
        name: &str,
        ty: &TyData,
    ) -> Option<Value> {
        let argument = self.geometry.and(Some(argument));
        match &ty.kind {
            TyKind::Handle(kind) if kind == "spirv.Image" => {
                Some(image::declare(b, self, name, argument))
            }
            TyKind::Handle(kind) if kind == "spirv.Sampler" => {
                Some(image::host_sampler(b, name, argument))
            }
            _ => None,
        }
    }
}

pub fn lift(call: &mut Call, state: &mut State) -> Option<Scalars> {
    let signature = Signature::parse(call.symbol);
    // All but clang's own helpers are overloaded, so a plain C name is the user's function.
    if signature.name == call.symbol && !call.symbol.starts_with("__") {
        return None;
    }
    lift_as(call, &signature, state)
}

fn lift_as(call: &mut Call, signature: &Signature, state: &mut State) -> Option<Scalars> {
    (work_item::lift(call, signature, state))
        .or_else(|| sync::lift(call, signature))
        .or_else(|| atomic::lift(call, signature))
        .or_else(|| async_copy::lift(call, signature, state))
        .or_else(|| group::lift(call, signature, state))
        .or_else(|| image::lift(call, signature, state))
        .or_else(|| vector_data::lift(call, signature))
        .or_else(|| convert::lift(call, signature))
        .or_else(|| relational::lift(call, signature))
        .or_else(|| geometric::lift(call, signature))
        .or_else(|| integer::lift(call, signature))
        .or_else(|| math::lift(call, signature))
}

/// The address of a number that the implementation chooses for a whole launch.
fn implementation_choice(b: &mut Builder, name: &str) -> Value {
    let element = Scalar { ty: Type::I32, sign: Sign::Unsigned }.into();
    let object = b.kernel.objects.push(Object::new(name, Space::Global, Some(4), 4, element));
    b.address_of(object)
}

/// The address of shared bytes that stand in for what the hardware does without them.
fn modelling_array(b: &mut Builder, name: &str, bytes: u64, initial: Initial) -> Value {
    b.kernel.rules.modelling_shared += bytes;
    let array = Object::new(name, Space::Shared, Some(bytes), 8, Scalar::BYTE.into());
    let object = b.kernel.objects.push(Object { initial, ..array });
    b.address_of(object)
}

/// A number that a launch passes, and that the source does not declare.
fn passed(b: &mut Builder, name: &str, argument: u32, offset: usize, ty: Type) -> Value {
    let slot = Some(Slot { argument, offset: offset as u64 });
    b.param_in(slot, name, ParamKind::Scalar(Scalar { ty, sign: Sign::Unsigned }))
}

fn load(b: &mut Builder, from: Value, ty: Type) -> Value {
    b.value(Op::Load(Access::plain(ty.bytes())), &[from], ty)
}

/// `pointer` advanced by `index` steps of `stride` bytes.
fn element(b: &mut Builder, pointer: Value, index: Value, stride: u64) -> Value {
    let index = b.resize(index, Type::I64, Sign::Unsigned);
    let bytes = b.binary_const(warpvet_ir::BinaryOp::Mul, index, stride);
    b.value(Op::Offset, &[pointer, bytes], Type::Ptr)
}
