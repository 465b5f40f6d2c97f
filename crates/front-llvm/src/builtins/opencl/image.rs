//! Images. An image's handle is its position among the kernel's images, and its sizes are
//! parameters.
//!
//! In a proof a read gives any value, and a write is a store to the texel's own bytes. The object
//! has room for the largest image, so that an address is linear in the coordinates. A kernel that
//! is run has real images, which `texels` reads and writes.

use std::mem::offset_of;

use smallvec::smallvec;
use warpvet_ir::BinaryOp::{And, Mul};
use warpvet_ir::Sign::{Signed, Unsigned};
use warpvet_ir::spec::{Bool, Clause, Int, Origin, Relation, Requirement};
use warpvet_ir::{Builder, Comparison, Object, Op, ParamKind, Scalar, Slot, Space, Type, Value};

use super::control::{equals, switch, when};
use super::{Call, Scalars, Signature, State, element, load, passed, texels};
use crate::builtins::libdevice::store;
use crate::lift::results;
use crate::opencl::ImageArgument;

/// Four channels of 32 bits.
const TEXEL_BYTES: u64 = 16;
const OBJECT_BYTES: u64 = TEXEL_BYTES << 37;
/// The bits of a sampler that say what a coordinate outside the image reads; 0 forbids one.
pub const ADDRESSING: u64 = 0b1110;
const CLAMP_TO_EDGE: u64 = 2;

macro_rules! fields {
    ($($field:ident),*) => { &[$((stringify!($field), offset_of!(ImageArgument, $field))),*] };
}
const FIELDS: &[(&str, usize)] = fields!(
    width,
    height,
    depth,
    array_size,
    channel_data_type,
    channel_order,
    row_pitch,
    slice_pitch,
    texel_bytes,
    channel_bytes,
    encoding,
    positions
);

/// The name of each axis, with the most texels along it.
pub type Axes = &'static [(&'static str, u64)];

pub struct Image {
    /// Which of a launch's arguments describes it, if it is real.
    argument: Option<u32>,
    name: String,
    texels: Value,
    /// The parameters that the kernel has needed so far.
    properties: Vec<(&'static str, Value)>,
}

fn axes(kind: &str) -> Option<Axes> {
    Some(match kind.strip_prefix("ocl_image")?.rsplit_once('_')?.0 {
        "1d" | "1d_buffer" => &[("width", 1 << 28)],
        "1d_array" => &[("width", 1 << 16), ("array_size", 1 << 11)],
        "2d" | "2d_depth" => &[("width", 1 << 16), ("height", 1 << 16)],
        "2d_array" | "2d_array_depth" => {
            &[("width", 1 << 13), ("height", 1 << 13), ("array_size", 1 << 11)]
        }
        "3d" => &[("width", 1 << 13), ("height", 1 << 13), ("depth", 1 << 11)],
        _ => return None,
    })
}

pub fn declare(b: &mut Builder, state: &mut State, name: &str, argument: Option<u32>) -> Value {
    let element = Scalar { ty: Type::I32, sign: Unsigned }.into();
    let bytes = argument.is_none().then_some(OBJECT_BYTES);
    let object = Object::new(name, Space::Global, bytes, Object::BUFFER_ALIGN, element);
    let object = b.kernel.objects.push(object);
    let slot = argument.map(|argument| Slot { argument, offset: 0 });
    let texels = match slot {
        Some(_) => b.param_in(slot, name, ParamKind::Pointer { object, nullable: false }),
        None => b.address_of(object),
    };
    state.images.push(Image { argument, name: name.to_owned(), texels, properties: Vec::new() });
    b.constant(Type::I64, state.images.len() as u64 - 1)
}

/// In a proof, a sampler that the host passes is taken to allow any coordinate.
pub fn host_sampler(b: &mut Builder, name: &str, argument: Option<u32>) -> Value {
    match argument {
        Some(argument) => passed(b, name, argument, 0, Type::I64),
        None => b.constant(Type::I64, CLAMP_TO_EDGE),
    }
}

impl Image {
    /// One of the [`FIELDS`] of a real image.
    pub fn field(&mut self, b: &mut Builder, name: &'static str) -> Value {
        self.property(b, (name, u32::MAX.into()))
    }

    /// A parameter that lies between 1 and `limit`.
    fn property(&mut self, b: &mut Builder, (property, limit): (&'static str, u64)) -> Value {
        if let Some(&(_, known)) = self.properties.iter().find(|(name, _)| *name == property) {
            return known;
        }
        let name = format!("{}.{property}", self.name);
        let field = FIELDS.iter().find(|field| field.0 == property).zip(self.argument);
        let slot = field.map(|(field, argument)| Slot { argument, offset: field.1 as u64 });
        let kind = ParamKind::Scalar(Scalar { ty: Type::I32, sign: Signed });
        let value = b.param_in(slot, &name, kind);
        self.properties.push((property, value));
        if slot.is_some() {
            return value;
        }
        let at_most = |low, high| Box::new(Bool::Compare(Relation::Le, low, high));
        let clause = b.kernel.clauses.push(Clause {
            text: format!("1 <= {name} && {name} <= {limit}"),
            loc: b.kernel.loc,
            condition: Bool::And(
                at_most(Int::Const(1), Int::Arg(0, Signed)),
                at_most(Int::Arg(0, Signed), Int::Const(limit.into())),
            ),
        });
        b.kernel.requires.push(Requirement { clause, args: vec![value], origin: Origin::Flag });
        value
    }

    /// Checks that `coordinates` lie inside the image, and gives the texel's address.
    pub fn texel(&mut self, b: &mut Builder, axes: Axes, coordinates: &[Value]) -> Value {
        let (mut address, mut stride) = (self.texels, TEXEL_BYTES);
        for (&axis, &coordinate) in axes.iter().zip(coordinates) {
            let size = self.property(b, axis);
            let is_beyond = b.compare(Comparison::Le(Unsigned), size, coordinate);
            let index = b.resize(is_beyond, Type::I64, Unsigned);
            let array = format!("{}.{}", self.name, axis.0).into();
            b.effect(Op::Subscript { array, count: 1 }, &[index, coordinate, size]);
            if self.argument.is_some() {
                let pitch = match axis.0 {
                    "width" => self.field(b, "texel_bytes"),
                    "height" => self.field(b, "row_pitch"),
                    _ => self.field(b, "slice_pitch"),
                };
                let offset = b.binary(Mul, coordinate, pitch);
                address = element(b, address, offset, 1);
            } else {
                address = element(b, address, coordinate, stride);
                stride *= axis.1;
            }
        }
        address
    }
}

pub fn lift(call: &mut Call, signature: &Signature, state: &mut State) -> Option<Scalars> {
    if let ("__translate_sampler_initializer", &[bits]) = (signature.name, &call.scalars()[..]) {
        return Some(smallvec![call.b.resize(bits, Type::I64, Unsigned)]);
    }
    let kind = signature.handle?;
    let axes = axes(kind)?;
    let types = &call.result.scalars()[..];
    let args: Vec<&[Value]> = call.args.iter().map(|arg| &arg.values[..]).collect();
    let (&[handle], args) = (*args.first()?, &args[1..]) else { return None };
    let (verb, property) = signature.name.split_once("_image")?;
    let is_real = state.geometry.is_some();
    let use_image: &dyn Fn(&mut Builder, &mut Image) -> Vec<Value> = match (verb, property, args) {
        ("get", "_dim", []) => &move |b, image| {
            let zero = b.constant(Type::I32, 0);
            let sizes = axes.iter().map(|&axis| image.property(b, axis));
            sizes.chain([zero]).take(types.len()).collect()
        },
        ("get", _, []) => {
            let formats = [("channel_data_type", 0xffff), ("channel_order", 0xffff)];
            let &axis =
                axes.iter().chain(&formats).find(|(name, _)| property.get(1..) == Some(name))?;
            let ty = *types.first()?;
            &move |b, image| {
                let value = image.property(b, axis);
                vec![b.resize(value, ty, Unsigned)]
            }
        }
        ("write", _, &[coordinates, channels]) if is_real => &move |b, image| {
            let texel = image.texel(b, axes, coordinates);
            texels::write(b, image, texel, channels);
            Vec::new()
        },
        ("read", _, &[coordinates]) if is_real => {
            &move |b, image| texels::read(b, image, (axes, coordinates), None, types)
        }
        ("read", _, &[&[sampler], coordinates]) if is_real => {
            &move |b, image| texels::read(b, image, (axes, coordinates), Some(sampler), types)
        }
        ("write", _, &[coordinates, channels]) => &move |b, image| {
            let texel = image.texel(b, axes, coordinates);
            for (&channel, offset) in channels.iter().zip((0..).step_by(4)) {
                let at = b.offset(texel, offset);
                store(b, at, channel);
            }
            Vec::new()
        },
        ("read", _, &[coordinates]) => &move |b, image| {
            let texel = image.texel(b, axes, coordinates);
            if kind.ends_with("_rw") {
                load(b, texel, Type::I32);
            }
            any_texel(b, coordinates, types)
        },
        ("read", _, &[&[sampler], coordinates, ..]) if !is_real => &move |b, image| {
            if coordinates.iter().all(|&coordinate| b.ty(coordinate).is_int()) {
                let addressing = b.binary_const(And, sampler, ADDRESSING);
                let must_be_inside = equals(b, addressing, 0);
                when(b, must_be_inside, |b| _ = image.texel(b, axes, coordinates));
            }
            any_texel(b, coordinates, types)
        },
        _ => return None,
    };
    let candidates: Vec<usize> = (0..state.images.len()).collect();
    if candidates.is_empty() {
        return None;
    }
    Some(
        switch(call.b, handle, &candidates, |b, &index| use_image(b, &mut state.images[index]))
            .into(),
    )
}

/// The channel format, which only the host knows, and filtering decide what is read.
fn any_texel(b: &mut Builder, coordinates: &[Value], types: &[Type]) -> Vec<Value> {
    results(b, Op::Arbitrary("an image".into()), coordinates, types).into_vec()
}
