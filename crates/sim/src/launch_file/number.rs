//! Numbers and their types, in both directions.

use toml::de::DeValue;
use warpvet_ir::{Scalar, Sign, Type, eval};

use super::node::{Mistake, Node};

/// `u8`, `i32`, `f16`, `ptr`.
pub fn type_name(Scalar { ty, sign }: Scalar) -> String {
    match sign {
        Sign::Unsigned if ty.is_int() && ty != Type::Bool => format!("u{}", ty.bits()),
        _ => ty.to_string(),
    }
}

pub fn read_type(node: &Node) -> Result<Scalar, Mistake> {
    let name = node.string()?;
    let sign = if name.starts_with('i') { Sign::Signed } else { Sign::Unsigned };
    let ty = name.strip_prefix('u').map_or_else(|| name.parse(), |bits| format!("i{bits}").parse());
    ty.map(|ty| Scalar { ty, sign })
        .map_err(|_| node.mistake("must be a type such as u8, i32, f16, bf16 or f32"))
}

/// The bits of a number of this type.
pub fn read(node: &Node, scalar: Scalar) -> Result<u64, Mistake> {
    let Scalar { ty, sign } = scalar;
    let (low, high) = ty.limits(if ty == Type::Bool { Sign::Unsigned } else { sign });
    let bits = match node.value {
        DeValue::String(text) => {
            let bits =
                text.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok());
            bits.filter(|&bits| bits <= ty.mask())
        }
        DeValue::Boolean(value) if ty.is_int() => Some((*value).into()),
        DeValue::Float(float) if ty.is_float() => float_bits(ty, float.as_str()),
        _ if ty.is_float() => {
            node.integer().and_then(|integer| float_bits(ty, &integer.to_string()))
        }
        _ => node
            .integer()
            .filter(|integer| (low..=high).contains(integer))
            .map(|integer| integer as u64 & ty.mask()),
    };
    bits.ok_or_else(|| match ty.is_float() {
        true => node.mistake(format!("must be a number that {ty} can hold")),
        false => node.mistake(format!("must be a whole number from {low} to {high}")),
    })
}

/// `None` if a finite number is too large for the type.
fn float_bits(ty: Type, text: &str) -> Option<u64> {
    let bits = eval::from_f64(ty, text.parse().ok()?);
    let is_special = text.ends_with("inf") || text.ends_with("nan");
    (is_special || eval::to_f64(ty, bits).is_finite()).then_some(bits)
}

/// The plainest text that reads back as exactly these bits.
pub fn write(scalar: Scalar, bits: u64) -> String {
    let bits = bits & scalar.ty.mask();
    let text = scalar.show(bits);
    let is_exact = match scalar.ty {
        ty if ty.is_float() => float_bits(ty, &text) == Some(bits),
        ty => i64::try_from(ty.interpret(bits, scalar.sign)).is_ok(),
    };
    if is_exact { text } else { format!("\"{bits:#x}\"") }
}

/// A step may be negative whatever the type.
pub fn signed(scalar: Scalar) -> Scalar {
    Scalar { sign: Sign::Signed, ..scalar }
}

pub const SCHEDULE: Scalar = Scalar { ty: Type::I64, sign: Sign::Unsigned };
