//! The arithmetic types whose meaning needs no compiler.

use warpvet_ir::{Scalar, Sign, Type};

/// The type that `spelling` names on a 64-bit device, if it is a keyword or a standard alias.
pub fn builtin_type(spelling: &str) -> Option<Scalar> {
    use {Sign::*, Type::*};
    let (mut ty, mut sign, mut named) = (I32, Signed, false);
    for word in spelling.strip_prefix("std::").unwrap_or(spelling).split(' ') {
        match word {
            "const" => continue,
            "int" | "int32_t" | "signed" => {}
            "unsigned" | "uint" | "uint32_t" => sign = Unsigned,
            "char" | "int8_t" => ty = I8,
            "short" | "int16_t" => ty = I16,
            "long" | "int64_t" | "ptrdiff_t" => ty = I64,
            "uchar" | "uint8_t" => (ty, sign) = (I8, Unsigned),
            "ushort" | "uint16_t" => (ty, sign) = (I16, Unsigned),
            "ulong" | "uint64_t" | "size_t" => (ty, sign) = (I64, Unsigned),
            "bool" => (ty, sign) = (Bool, Unsigned),
            "float" => (ty, sign) = (F32, Unsigned),
            "double" => (ty, sign) = (F64, Unsigned),
            _ => return None,
        }
        named = true;
    }
    named.then_some(Scalar { ty, sign })
}

/// The number that a type such as `const float *` points to.
pub fn pointee(ty: &str) -> Option<Scalar> {
    let words = ty.strip_suffix('*')?.split_whitespace().filter(|&word| word != "const");
    match words.collect::<Vec<_>>().join(" ").as_str() {
        "half" | "__half" => Some(Scalar { ty: Type::F16, sign: Sign::Unsigned }),
        "__nv_bfloat16" => Some(Scalar { ty: Type::BF16, sign: Sign::Unsigned }),
        other => builtin_type(other),
    }
}
