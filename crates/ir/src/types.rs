//! Scalar types. Front ends split vectors and structs into these.

use strum::{Display, EnumString};

/// The type of a value. Integers have no sign: operations do. A value is held as its bit
/// pattern, zero-extended to 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display, EnumString)]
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

/// How an operation reads an integer's bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Sign {
    Signed,
    Unsigned,
}

/// A scalar type as the source declared it. The sign of a non-integer is `Unsigned`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scalar {
    pub ty: Type,
    pub sign: Sign,
}

impl Scalar {
    pub const BYTE: Scalar = Scalar { ty: Type::I8, sign: Sign::Unsigned };
}
