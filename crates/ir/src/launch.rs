//! One concrete launch of a kernel: a witness, or an input that a user wrote.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{ObjectId, Scalar, Type, eval};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launch {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// One for each parameter, in order.
    pub args: Vec<Argument>,
    /// The size of each object that the launch sizes, and the contents of each input. An object
    /// that is not here has its fixed size, or none, and inputs are zero.
    pub buffers: BTreeMap<ObjectId, Buffer>,
    /// The blocks to run, if not all. Those left out are taken to be scheduled last.
    pub only_blocks: Option<Vec<[u32; 3]>>,
    /// Chooses the order in which blocks, warps and lanes run. 0 is ascending.
    pub schedule: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Argument {
    /// A number's bit pattern.
    Scalar(u64),
    /// The start of the parameter's own object.
    Buffer,
    Null,
    /// A pointer `offset` bytes into another parameter's object.
    Alias {
        object: ObjectId,
        offset: u64,
    },
}

/// The contents of an object, described compactly so that a 9 GB table costs nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Buffer {
    pub bytes: u64,
    /// The first byte's address, modulo 256.
    pub misalignment: u64,
    /// Later runs overwrite earlier ones. Bytes that none covers are zero in an input, and
    /// unwritten in an object that starts unset.
    pub runs: Vec<Run>,
}

/// Consecutive values of one type, from a byte offset.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub offset: u64,
    pub ty: Type,
    pub values: Values,
}

impl Run {
    pub fn count(&self) -> u64 {
        match &self.values {
            Values::Constant { count, .. } | Values::Range { count, .. } => *count,
            Values::List(values) => values.len() as u64,
        }
    }

    /// The offset of the byte after its last.
    pub fn end(&self) -> u64 {
        self.offset.saturating_add(self.count().saturating_mul(self.ty.bytes()))
    }

    /// The bits of the value at `index`.
    pub fn get(&self, index: u64) -> u64 {
        let ty = self.ty;
        let bits = match self.values {
            Values::Constant { bits, .. } => bits,
            Values::Range { start, step, .. } if ty.is_float() && index > 0 => {
                let (start, step) = (eval::to_f64(ty, start), eval::to_f64(ty, step));
                eval::from_f64(ty, step.mul_add(index as f64, start))
            }
            Values::Range { start, step, .. } => start.wrapping_add(index.wrapping_mul(step)),
            Values::List(ref values) => values[index as usize],
        };
        bits & ty.mask()
    }
}

/// Values as bit patterns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Values {
    Constant {
        bits: u64,
        count: u64,
    },
    /// `start + k * step`, wrapping for integers and rounded once for floats.
    Range {
        start: u64,
        step: u64,
        count: u64,
    },
    List(Vec<u64>),
}

impl Scalar {
    /// A value as a person writes it: `-3`, `true`, `0.1` (not `0.10000000149011612`) or `nan`.
    pub fn show(self, bits: u64) -> String {
        match self.ty {
            Type::Bool => (bits != 0).to_string(),
            Type::F64 => format!("{:?}", f64::from_bits(bits)).to_lowercase(),
            ty if ty.is_float() => format!("{:?}", eval::to_f64(ty, bits) as f32).to_lowercase(),
            ty => ty.interpret(bits, self.sign).to_string(),
        }
    }
}
