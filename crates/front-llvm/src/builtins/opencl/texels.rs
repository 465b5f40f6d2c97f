//! Reads and writes of a real image, whose layout comes with the launch as an [`ImageArgument`].
//! The formulas are those of the OpenCL specification's chapter on image addressing and filtering.

use warpvet_ir::BinaryOp::{Add, And, Max, Min, Mul, Or, Rem, Shl, Shr, Sub, Xor};
use warpvet_ir::Sign::{Signed, Unsigned};
use warpvet_ir::{Builder, CastOp, Comparison, FloatOp, Rounding, Scalar, Type, Value};

use super::control::{differs, equals, repeat, switch, when};
use super::image::{ADDRESSING, Axes, Image};
use super::load;
use super::math::{mad, nearest};
use crate::builtins::libdevice::{float, number, store};
use crate::opencl::{Encoding, ImageArgument};

/// A sampler's flags.
const NORMALIZED: u64 = 1;
const CLAMP: u64 = 4;
const REPEAT: u64 = 6;
const MIRRORED_REPEAT: u64 = 8;
const LINEAR: u64 = 0x20;

const CHANNELS: [Type; 3] = [Type::I8, Type::I16, Type::I32];
/// A coordinate is held within this, which no image's size nears, so that no step overflows.
const FARTHEST: f64 = 1e9;

fn has(b: &mut Builder, flags: Value, flag: u64) -> Value {
    let masked = b.binary_const(And, flags, flag);
    differs(b, masked, 0)
}

/// Lowers `body` twice, and takes the version for `condition`.
fn either(
    b: &mut Builder,
    condition: Value,
    mut body: impl FnMut(&mut Builder, bool) -> Vec<Value>,
) -> Vec<Value> {
    let selector = b.resize(condition, Type::I32, Unsigned);
    switch(b, selector, &[false, true], |b, &holds| body(b, holds))
}

fn with_number(b: &mut Builder, op: FloatOp, x: Value, constant: f64) -> Value {
    let constant = number(b, Type::F32, constant);
    nearest(b, op, &[x, constant])
}

fn clamp_float(b: &mut Builder, x: Value, low: f64, high: f64) -> Value {
    let raised = with_number(b, FloatOp::Max, x, low);
    with_number(b, FloatOp::Min, raised, high)
}

fn to_int(b: &mut Builder, x: Value, rounding: Rounding) -> Value {
    b.cast(CastOp::FloatToInt(Signed, rounding), x, Type::I32)
}

fn to_float(b: &mut Builder, x: Value) -> Value {
    b.cast(CastOp::IntToFloat(Signed, Rounding::NearestEven), x, Type::F32)
}

fn resize_float(b: &mut Builder, x: Value, to: Type) -> Value {
    let op = CastOp::FloatToFloat { rounding: Rounding::NearestEven, saturate: false };
    if b.ty(x) == to { x } else { b.cast(op, x, to) }
}

fn clamp_index(b: &mut Builder, index: Value, size: Value) -> Value {
    let (raised, last) = (b.binary_const(Max(Signed), index, 0), b.binary_const(Sub, size, 1));
    b.binary(Min(Signed), raised, last)
}

/// How the channels of an image are stored.
struct Format {
    is_signed: Value,
    is_float: Value,
    /// An index into [`CHANNELS`].
    width: Value,
    channel_bytes: Value,
    positions: Value,
}

impl Format {
    fn of(b: &mut Builder, image: &mut Image) -> Format {
        let (encoding, channel_bytes) =
            (image.field(b, "encoding"), image.field(b, "channel_bytes"));
        Format {
            is_signed: has(b, encoding, 1),
            is_float: equals(b, encoding, Encoding::Float as u64),
            width: b.binary_const(Shr(Unsigned), channel_bytes, 1),
            channel_bytes,
            positions: image.field(b, "positions"),
        }
    }

    /// Whether a texel has the component, and where.
    fn channel(&self, b: &mut Builder, texel: Value, component: u64) -> (Value, Value) {
        let lowered = b.binary_const(Shr(Unsigned), self.positions, 8 * component);
        let position = b.binary_const(And, lowered, 0xff);
        let offset = b.binary(Mul, position, self.channel_bytes);
        (differs(b, position, ImageArgument::ABSENT.into()), super::element(b, texel, offset, 1))
    }

    /// The integer that stands for 1.
    fn scale(&self, b: &mut Builder, channel: Type) -> Value {
        let [signed, unsigned] =
            [Signed, Unsigned].map(|sign| number(b, Type::F32, channel.limits(sign).1 as f64));
        b.select(self.is_signed, signed, unsigned)
    }

    /// `to` is `f32` or `i32`.
    fn decode(&self, b: &mut Builder, bits: Value, to: Type) -> Value {
        let channel = b.ty(bits);
        if channel == Type::I32 {
            return b.reinterpret(bits, to);
        }
        let [signed, unsigned] = [Signed, Unsigned].map(|sign| b.resize(bits, Type::I32, sign));
        let whole = b.select(self.is_signed, signed, unsigned);
        if to == Type::I32 {
            return whole;
        }
        let (whole, scale) = (to_float(b, whole), self.scale(b, channel));
        let fraction = nearest(b, FloatOp::Div, &[whole, scale]);
        let fraction = with_number(b, FloatOp::Max, fraction, -1.0);
        if channel == Type::I8 {
            return fraction;
        }
        let half = b.reinterpret(bits, Type::F16);
        let widened = resize_float(b, half, Type::F32);
        b.select(self.is_float, widened, fraction)
    }

    fn encode(&self, b: &mut Builder, value: Value, channel: Type) -> Value {
        if channel == Type::I32 {
            return b.reinterpret(value, channel);
        }
        let (low, high) = channel.limits(Signed);
        if b.ty(value) == Type::I32 {
            let raised = b.binary_const(Max(Signed), value, low as u64);
            let signed = b.binary_const(Min(Signed), raised, high as u64);
            let unsigned = b.binary_const(Min(Unsigned), value, channel.mask());
            let saturated = b.select(self.is_signed, signed, unsigned);
            return b.resize(saturated, channel, Unsigned);
        }
        either(b, self.is_float, |b, is_float| {
            if is_float && channel == Type::I16 {
                let half = resize_float(b, value, Type::F16);
                return vec![b.reinterpret(half, channel)];
            }
            let [signed, unsigned] = [-1.0, 0.0].map(|low| clamp_float(b, value, low, 1.0));
            let (fraction, scale) =
                (b.select(self.is_signed, signed, unsigned), self.scale(b, channel));
            let scaled = nearest(b, FloatOp::Mul, &[fraction, scale]);
            let whole = to_int(b, scaled, Rounding::NearestEven);
            vec![b.resize(whole, channel, Unsigned)]
        })[0]
    }

    /// The four components of a texel, or of the border if it is not inside.
    fn read(&self, b: &mut Builder, texel: Value, is_inside: Value, ty: Type) -> Vec<Value> {
        let zero = b.constant(ty, 0);
        let one = if ty.is_float() { number(b, ty, 1.0) } else { b.constant(ty, 1) };
        switch(b, self.width, &CHANNELS, |b, &channel| {
            let component = |component| {
                let (is_present, address) = self.channel(b, texel, component);
                let is_stored = b.binary(And, is_present, is_inside);
                either(b, is_stored, |b, is_stored| {
                    if !is_stored {
                        let missing = if component == 3 { one } else { zero };
                        return vec![b.select(is_present, zero, missing)];
                    }
                    let bits = load(b, address, channel);
                    vec![self.decode(b, bits, ty)]
                })[0]
            };
            (0..4).map(component).collect()
        })
    }
}

pub fn write(b: &mut Builder, image: &mut Image, texel: Value, components: &[Value]) {
    let format = Format::of(b, image);
    switch(b, format.width, &CHANNELS, |b, &channel| {
        // Red goes last, since it is the one that a lone channel of luminance holds.
        for (component, &value) in components.iter().enumerate().rev() {
            let (is_present, address) = format.channel(b, texel, component as u64);
            when(b, is_present, |b| {
                let is_half = b.ty(value) == Type::F16;
                let value = if is_half { resize_float(b, value, Type::F32) } else { value };
                let bits = format.encode(b, value, channel);
                store(b, address, bits);
            });
        }
        Vec::new()
    });
}

/// Without a sampler, the coordinates must lie inside the image.
pub fn read(
    b: &mut Builder,
    image: &mut Image,
    (axes, coordinates): (Axes, &[Value]),
    sampler: Option<Value>,
    types: &[Type],
) -> Vec<Value> {
    let format = Format::of(b, image);
    let ty = if types.iter().any(|ty| ty.is_float()) { Type::F32 } else { Type::I32 };
    let components = match sampler {
        Some(flags) => {
            Sampling::new(b, image, axes, coordinates, flags).read(b, image, &format, ty)
        }
        None => {
            let (texel, yes) = (image.texel(b, axes, coordinates), b.constant(Type::Bool, 1));
            format.read(b, texel, yes, ty)
        }
    };
    components.into_iter().zip(types).map(|(value, &ty)| resize_float(b, value, ty)).collect()
}

struct Sampling {
    axes: Axes,
    mode: Value,
    is_linear: Value,
    /// For each axis but that of layers: the first texel's index, and the weight of the second.
    starts: Vec<(Value, Option<Value>)>,
    layer: Option<Value>,
}

impl Sampling {
    fn new(b: &mut Builder, image: &mut Image, axes: Axes, at: &[Value], flags: Value) -> Self {
        let mode = b.binary_const(And, flags, ADDRESSING);
        let is_exact = at.iter().all(|&coordinate| b.ty(coordinate).is_int());
        let is_linear = has(b, flags, if is_exact { 0 } else { LINEAR });
        let mut sampling = Sampling { axes, mode, is_linear, starts: Vec::new(), layer: None };
        for (&(axis, _), &coordinate) in axes.iter().zip(at) {
            let size = image.field(b, axis);
            if axis == "array_size" {
                let layer = match is_exact {
                    true => coordinate,
                    false => to_int(b, coordinate, Rounding::NearestEven),
                };
                sampling.layer = Some(clamp_index(b, layer, size));
            } else if is_exact {
                sampling.starts.push((coordinate, None));
            } else {
                let is_normalized = has(b, flags, NORMALIZED);
                let position = sampling.position(b, coordinate, size, is_normalized);
                let floor = float(b, FloatOp::Round, Rounding::Down, &[position]);
                let weight = nearest(b, FloatOp::Sub, &[position, floor]);
                sampling.starts.push((to_int(b, floor, Rounding::Down), Some(weight)));
            }
        }
        sampling
    }

    /// In texels. For a linear filter it counts from the first one's centre.
    fn position(&self, b: &mut Builder, s: Value, size: Value, is_normalized: Value) -> Value {
        let s = clamp_float(b, s, -FARTHEST, FARTHEST);
        let floor = float(b, FloatOp::Round, Rounding::Down, &[s]);
        let repeated = nearest(b, FloatOp::Sub, &[s, floor]);
        let half = with_number(b, FloatOp::Mul, s, 0.5);
        let (periods, minus_two) =
            (nearest(b, FloatOp::Round, &[half]), number(b, Type::F32, -2.0));
        let folded = mad(b, periods, minus_two, s);
        let mirrored = nearest(b, FloatOp::Abs, &[folded]);
        let modes = [(REPEAT, repeated), (MIRRORED_REPEAT, mirrored)];
        let wrapped = modes.into_iter().fold(s, |otherwise, (mode, wrapped)| {
            let is_chosen = equals(b, self.mode, mode);
            b.select(is_chosen, wrapped, otherwise)
        });
        let size = to_float(b, size);
        let scaled = nearest(b, FloatOp::Mul, &[wrapped, size]);
        let position = b.select(is_normalized, scaled, s);
        let position = clamp_float(b, position, -FARTHEST, FARTHEST);
        let centred = with_number(b, FloatOp::Sub, position, 0.5);
        b.select(self.is_linear, centred, position)
    }

    fn read(&self, b: &mut Builder, image: &mut Image, format: &Format, ty: Type) -> Vec<Value> {
        if ty != Type::F32 || self.starts.iter().any(|start| start.1.is_none()) {
            let first = b.constant(Type::I32, 0);
            return self.corner(b, image, format, first, ty);
        }
        let zero = b.constant(ty, 0);
        let sums = [(); 4].map(|()| b.variable("sum", 4, 4, Scalar { ty, sign: Signed }.into()));
        sums.iter().for_each(|&sum| store(b, sum, zero));
        let one = b.constant(Type::I32, 1);
        let all = b.binary_const(Shl, one, self.starts.len() as u64);
        let corners = b.select(self.is_linear, all, one);
        repeat(b, corners, |b, corner| {
            let mut weight = number(b, ty, 1.0);
            for (axis, far) in self.starts.iter().flat_map(|start| start.1).enumerate() {
                let (is_far, whole) = (has(b, corner, 1 << axis), number(b, ty, 1.0));
                let near = nearest(b, FloatOp::Sub, &[whole, far]);
                let share = b.select(is_far, far, near);
                weight = nearest(b, FloatOp::Mul, &[weight, share]);
            }
            for (value, sum) in self.corner(b, image, format, corner, ty).into_iter().zip(sums) {
                let total = either(b, self.is_linear, |b, is_linear| {
                    let so_far = load(b, sum, ty);
                    vec![if is_linear { mad(b, weight, value, so_far) } else { value }]
                });
                store(b, sum, total[0]);
            }
        });
        sums.map(|sum| load(b, sum, ty)).into()
    }

    /// The texel that is one further along each axis whose bit `corner` has.
    fn corner(
        &self,
        b: &mut Builder,
        image: &mut Image,
        format: &Format,
        corner: Value,
        ty: Type,
    ) -> Vec<Value> {
        let [is_free, has_border, repeats] = [0, CLAMP, REPEAT].map(|it| equals(b, self.mode, it));
        // A filter's last texel may lie outside with no weight, so that is not held against it.
        let is_nearest = b.binary_const(Xor, self.is_linear, 1);
        let is_checked = b.binary(And, is_free, is_nearest);
        let (mut is_outside, mut indexes) = (b.constant(Type::Bool, 0), Vec::new());
        for (axis, (&(name, _), &(start, _))) in self.axes.iter().zip(&self.starts).enumerate() {
            let (size, is_far) = (image.field(b, name), has(b, corner, 1 << axis));
            let step = b.resize(is_far, Type::I32, Unsigned);
            let index = b.binary(Add, start, step);
            let is_beyond = b.compare(Comparison::Le(Unsigned), size, index);
            is_outside = b.binary(Or, is_outside, is_beyond);
            let raised = b.binary(Add, index, size);
            let wrapped = b.binary(Rem(Unsigned), raised, size);
            let clamped = clamp_index(b, index, size);
            let addressed = b.select(repeats, wrapped, clamped);
            indexes.push(b.select(is_checked, index, addressed));
        }
        indexes.extend(self.layer);
        let texel = image.texel(b, self.axes, &indexes);
        let is_border = b.binary(And, has_border, is_outside);
        let is_inside = b.binary_const(Xor, is_border, 1);
        format.read(b, texel, is_inside, ty)
    }
}
