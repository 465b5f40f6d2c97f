//! Scalar types. Front ends split vectors and structs into these.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// The type of a value. Integers have no sign: operations do. A value is held as its bit
/// pattern, zero-extended to 64 bits.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "lowercase")]
pub enum Type {
    /// One bit. Never loaded or stored.
    Bool,
    I8,
    I16,
    I32,
    I64,
    E4M3,
    E5M2,
    F16,
    BF16,
    F32,
    F64,
    /// An object and a byte offset into it, in any address space. Eight bytes in memory. The
    /// constant 0 is null.
    Ptr,
}

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Type::Bool => 1,
            Type::I8 | Type::E4M3 | Type::E5M2 => 8,
            Type::I16 | Type::F16 | Type::BF16 => 16,
            Type::I32 | Type::F32 => 32,
            Type::I64 | Type::F64 | Type::Ptr => 64,
        }
    }

    pub fn bytes(self) -> u64 {
        self.bits().div_ceil(8).into()
    }

    /// Whether this is `Bool` or one of the `I` types.
    pub fn is_int(self) -> bool {
        self <= Type::I64
    }

    pub fn is_float(self) -> bool {
        !self.is_int() && self != Type::Ptr
    }

    pub fn int(bits: u32) -> Option<Type> {
        [Type::Bool, Type::I8, Type::I16, Type::I32, Type::I64]
            .into_iter()
            .find(|ty| ty.bits() == bits)
    }

    /// The integer type of the same width.
    pub fn as_int(self) -> Type {
        Type::int(self.bits()).unwrap_or(Type::I64)
    }

    /// The bits that a value of this type can have set.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The number that a bit pattern of this type stands for.
    pub fn interpret(self, bits: u64, sign: Sign) -> i128 {
        let spare = 64 - self.bits();
        match sign {
            Sign::Signed => (((bits << spare) as i64) >> spare).into(),
            Sign::Unsigned => (bits & self.mask()).into(),
        }
    }

    /// The least and greatest number of this width.
    pub fn limits(self, sign: Sign) -> (i128, i128) {
        let count = 1i128 << self.bits();
        match sign {
            Sign::Signed => (-count / 2, count / 2 - 1),
            Sign::Unsigned => (0, count - 1),
        }
    }
}

/// The limits of a float type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Format {
    /// The gap between 1 and the next number.
    pub epsilon: f64,
    pub least_normal: f64,
    /// The greatest finite number.
    pub largest: f64,
}

impl Format {
    /// Any type that is no float has the limits of `f64`.
    #[inline]
    pub fn of(ty: Type) -> Self {
        let (epsilon, least_normal, largest) = match ty {
            Type::E4M3 => (0.125, 1.0 / 64.0, 448.0),
            Type::E5M2 => (0.25, 1.0 / 16384.0, 57344.0),
            Type::F16 => (1.0 / 1024.0, 1.0 / 16384.0, 65504.0),
            Type::BF16 => (1.0 / 128.0, f32::MIN_POSITIVE, f32::from_bits(0x7f7f_0000)),
            Type::F32 => (f32::EPSILON, f32::MIN_POSITIVE, f32::MAX),
            _ => {
                let (epsilon, least_normal) = (f64::EPSILON, f64::MIN_POSITIVE);
                return Format { epsilon, least_normal, largest: f64::MAX };
            }
        };
        let [epsilon, least_normal, largest] = [epsilon, least_normal, largest].map(f64::from);
        Format { epsilon, least_normal, largest }
    }

    /// The least positive number.
    pub fn tiniest(self) -> f64 {
        self.least_normal * self.epsilon
    }

    pub fn is_subnormal(self, value: f64) -> bool {
        value != 0.0 && value.abs() < self.least_normal
    }
}

/// How an operation reads an integer's bits.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "lowercase")]
pub enum Sign {
    Signed,
    Unsigned,
}

/// A scalar type as the source declared it. The sign of a non-integer is `Unsigned`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scalar {
    pub ty: Type,
    pub sign: Sign,
}

impl Scalar {
    pub const BYTE: Scalar = Scalar { ty: Type::I8, sign: Sign::Unsigned };
}
