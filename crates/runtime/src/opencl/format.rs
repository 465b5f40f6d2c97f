//! The formats of images.

use opencl_sys::*;
use warpvet_front_llvm::opencl::{Encoding, ImageArgument};
use warpvet_ir::{Sign, Type, eval};

const NO: u8 = ImageArgument::ABSENT;

/// Which channel holds red, green, blue and alpha.
const ORDERS: [(cl_channel_order, [u8; 4]); 10] = [
    (CL_R, [0, NO, NO, NO]),
    (CL_A, [NO, NO, NO, 0]),
    (CL_RG, [0, 1, NO, NO]),
    (CL_RA, [0, NO, NO, 1]),
    (CL_RGBA, [0, 1, 2, 3]),
    (CL_BGRA, [2, 1, 0, 3]),
    (CL_ARGB, [1, 2, 3, 0]),
    (CL_ABGR, [3, 2, 1, 0]),
    (CL_INTENSITY, [0, 0, 0, 0]),
    (CL_LUMINANCE, [0, 0, 0, NO]),
];

const TYPES: [(cl_channel_type, Encoding, Type); 12] = [
    (CL_SNORM_INT8, Encoding::SignedFraction, Type::I8),
    (CL_SNORM_INT16, Encoding::SignedFraction, Type::I16),
    (CL_UNORM_INT8, Encoding::UnsignedFraction, Type::I8),
    (CL_UNORM_INT16, Encoding::UnsignedFraction, Type::I16),
    (CL_SIGNED_INT8, Encoding::Signed, Type::I8),
    (CL_SIGNED_INT16, Encoding::Signed, Type::I16),
    (CL_SIGNED_INT32, Encoding::Signed, Type::I32),
    (CL_UNSIGNED_INT8, Encoding::Unsigned, Type::I8),
    (CL_UNSIGNED_INT16, Encoding::Unsigned, Type::I16),
    (CL_UNSIGNED_INT32, Encoding::Unsigned, Type::I32),
    (CL_HALF_FLOAT, Encoding::Float, Type::F16),
    (CL_FLOAT, Encoding::Float, Type::F32),
];

#[derive(Clone, Copy)]
pub struct Format {
    pub order: cl_channel_order,
    pub data_type: cl_channel_type,
    pub positions: [u8; 4],
    pub encoding: Encoding,
    pub channel: Type,
}

impl Format {
    pub fn all() -> impl Iterator<Item = Format> {
        ORDERS.into_iter().flat_map(|(order, positions)| {
            TYPES.map(|(data_type, encoding, channel)| Format {
                order,
                data_type,
                positions,
                encoding,
                channel,
            })
        })
    }

    /// As a `cl_image_format`.
    pub fn name(self) -> [cl_uint; 2] {
        [self.order, self.data_type]
    }

    pub fn texel_bytes(self) -> usize {
        let last = self.positions.into_iter().filter(|&position| position != NO).max();
        (usize::from(last.unwrap_or(0)) + 1) * self.channel.bytes() as usize
    }

    /// The texel for a colour of four floats or integers.
    pub fn encode(self, colour: [u32; 4]) -> Vec<u8> {
        let (mut texel, size) = (vec![0; self.texel_bytes()], self.channel.bytes() as usize);
        for (position, bits) in self.positions.into_iter().zip(colour).rev() {
            if let Some(channel) = texel.chunks_mut(size).nth(position.into()) {
                channel.copy_from_slice(&self.encode_channel(bits).to_le_bytes()[..size]);
            }
        }
        texel
    }

    fn encode_channel(self, bits: u32) -> u64 {
        let sign = if self.encoding as u8 & 1 == 1 { Sign::Signed } else { Sign::Unsigned };
        let (real, (low, high)) = (f32::from_bits(bits), self.channel.limits(sign));
        match self.encoding {
            Encoding::Float => eval::from_f64(self.channel, real.into()),
            Encoding::Signed | Encoding::Unsigned => {
                Type::I32.interpret(bits.into(), sign).clamp(low, high) as u64
            }
            Encoding::SignedFraction | Encoding::UnsignedFraction => {
                ((real * high as f32).round_ties_even() as i128).clamp(low.max(-high), high) as u64
            }
        }
    }
}
