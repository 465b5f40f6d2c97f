//! Reads a built-in's mangled name, which says what LLVM's types leave out.

use warpvet_ir::{Sign, Type};

/// A function's name, and the type of its first parameter or of what that points to.
#[derive(Debug, PartialEq, Eq)]
pub struct Signature<'a> {
    pub name: &'a str,
    pub sign: Sign,
    /// The type of each lane, if it is a number.
    pub lane: Option<Type>,
    pub lanes: u64,
    /// The name of an opaque type, such as `ocl_image2d_ro`.
    pub handle: Option<&'a str>,
}

impl<'a> Signature<'a> {
    pub fn parse(symbol: &'a str) -> Self {
        let (name, mut rest) = symbol.strip_prefix("_Z").and_then(counted).unwrap_or((symbol, ""));
        rest = rest.trim_start_matches(['P', 'V', 'K']);
        while let Some((_qualifier, after)) = rest.strip_prefix('U').and_then(counted) {
            rest = after.trim_start_matches(['V', 'K']);
        }
        let vector = rest.strip_prefix("Dv").and_then(|rest| rest.split_once('_'));
        let (lanes, rest) = vector.map_or((1, rest), |(n, rest)| (n.parse().unwrap_or(1), rest));
        let lane = match rest.as_bytes() {
            [b'a' | b'c' | b'h', ..] => Some(Type::I8),
            [b's' | b't', ..] => Some(Type::I16),
            [b'i' | b'j', ..] => Some(Type::I32),
            [b'l' | b'm', ..] => Some(Type::I64),
            [b'D', b'h', ..] => Some(Type::F16),
            [b'f', ..] => Some(Type::F32),
            [b'd', ..] => Some(Type::F64),
            _ => None,
        };
        let sign =
            if rest.starts_with(['h', 't', 'j', 'm']) { Sign::Unsigned } else { Sign::Signed };
        Signature { name, sign, lane, lanes, handle: counted(rest).map(|(name, _)| name) }
    }
}

/// Splits off a name that its length precedes.
fn counted(text: &str) -> Option<(&str, &str)> {
    let (length, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    rest.split_at_checked(length.parse().ok()?)
}

/// The lanes that a vector takes up in memory: three take the room of four.
pub fn padded(lanes: u64) -> u64 {
    lanes.next_power_of_two()
}
