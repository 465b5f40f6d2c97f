//! C's number and character literals.

use warpvet_ir::{Sign, Type, eval};

use super::Node;

pub fn number(text: &str) -> Option<Node> {
    let text = text.replace('\'', "").to_ascii_lowercase();
    match (text.strip_prefix("0x"), text.strip_prefix("0b")) {
        (Some(digits), _) if digits.contains('p') => float(digits, |body, _| hex_float(body)),
        (Some(digits), _) => integer(digits, 16),
        (_, Some(digits)) => integer(digits, 2),
        _ if text.contains(['.', 'e']) => float(&text, decimal_float),
        _ => integer(&text, if text.starts_with('0') { 8 } else { 10 }),
    }
}

fn integer(text: &str, radix: u32) -> Option<Node> {
    let digits = text.trim_end_matches(['u', 'l', 'z']);
    let suffix = &text[digits.len()..];
    let value = i128::from_str_radix(digits, radix).ok()?;
    let (has_u, width) = match suffix.strip_prefix('u').or(suffix.strip_suffix('u')) {
        Some(width) => (true, width),
        None => (false, suffix),
    };
    let ty = match width {
        "" if value <= u32::MAX.into() => Type::I32,
        "" | "l" | "ll" | "z" => Type::I64,
        _ => return None,
    };
    let is_unsigned = has_u || (radix != 10 && value > ty.limits(Sign::Signed).1);
    Some(Node::Int(value, is_unsigned.then_some(ty)))
}

fn float(text: &str, read: fn(&str, Type) -> Option<f64>) -> Option<Node> {
    const SUFFIXES: [(&str, Type); 5] =
        [("f16", Type::F16), ("h", Type::F16), ("f", Type::F32), ("l", Type::F64), ("", Type::F64)];
    let (body, ty) =
        SUFFIXES.iter().find_map(|&(suffix, ty)| Some((text.strip_suffix(suffix)?, ty)))?;
    let bits = eval::from_f64(ty, read(body, ty)?);
    eval::to_f64(ty, bits).is_finite().then_some(Node::Float(ty, bits))
}

fn decimal_float(text: &str, ty: Type) -> Option<f64> {
    // Going through `f64` would round twice.
    if ty == Type::F32 { text.parse::<f32>().ok().map(f64::from) } else { text.parse().ok() }
}

fn hex_float(text: &str) -> Option<f64> {
    let (digits, exponent) = text.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u128::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = i32::from(exponent.parse::<i16>().ok()?)
        - 4 * i32::from(u8::try_from(fraction.len()).ok()?);
    // In two steps, since the power alone may be out of range.
    Some(mantissa as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

pub fn character(text: &str) -> Option<Node> {
    let body = text.strip_prefix('\'')?.strip_suffix('\'')?;
    let byte = match body.as_bytes() {
        [b'\\', b'x', ..] => u8::from_str_radix(&body[2..], 16).ok()?,
        [b'\\', b'0'..=b'7', ..] => u8::from_str_radix(&body[1..], 8).ok()?,
        [b'\\', letter] => {
            let escape = b"abtnvfr\\'\"?".iter().position(|known| known == letter)?;
            b"\x07\x08\t\n\x0b\x0c\r\\'\"?"[escape]
        }
        [byte] if *byte != b'\\' => *byte,
        _ => return None,
    };
    Some(Node::Int(byte.cast_signed().into(), None))
}
