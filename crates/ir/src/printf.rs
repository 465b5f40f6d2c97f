//! `printf`, which is an [`Op::Opaque`](crate::Op::Opaque) that no pass removes.

/// `(format: ptr, ...) -> i32`, with a value for each number or lane that is printed.
pub const UNPACKED: &str = "printf";
/// `(format: ptr, values: ptr) -> i32`. Each value is aligned to its own size.
pub const PACKED: &str = "vprintf";

pub fn is_printf(name: &str) -> bool {
    name == UNPACKED || name == PACKED
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Text(&'a [u8]),
    Conversion(Conversion<'a>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conversion<'a> {
    pub flags: &'a [u8],
    pub width: Option<Count>,
    pub precision: Option<Count>,
    /// More than 1 for OpenCL's `%v4f`.
    pub lanes: u64,
    /// The size of the integer that is shown.
    pub shown_bytes: u64,
    pub letter: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Fixed(u64),
    /// `*`: an `int` before the value gives it.
    Given,
}

impl Conversion<'_> {
    pub fn is_float(&self) -> bool {
        b"aAeEfFgG".contains(&self.letter)
    }

    /// The size of its value, as a variadic call passes a scalar.
    pub fn passed_bytes(&self) -> u64 {
        if self.is_float() || b"sp".contains(&self.letter) { 8 } else { self.shown_bytes.max(4) }
    }
}

fn take<'a>(rest: &mut &'a [u8], test: impl Fn(&u8) -> bool) -> &'a [u8] {
    let taken;
    (taken, *rest) = rest.split_at(rest.iter().take_while(|byte| test(byte)).count());
    taken
}

fn skip(rest: &mut &[u8], byte: u8) -> bool {
    rest.strip_prefix(&[byte]).map(|after| *rest = after).is_some()
}

fn number(rest: &mut &[u8]) -> Option<u64> {
    let digits = take(rest, u8::is_ascii_digit).iter().map(|digit| u64::from(digit - b'0'));
    digits.reduce(|high, digit| high.saturating_mul(10).saturating_add(digit))
}

fn count(rest: &mut &[u8]) -> Option<Count> {
    if skip(rest, b'*') { Some(Count::Given) } else { number(rest).map(Count::Fixed) }
}

/// The pieces of a format. A conversion that is cut short is dropped.
pub fn pieces(mut rest: &[u8]) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let rest = &mut rest;
        if !skip(rest, b'%') {
            let text = take(rest, |&byte| byte != b'%');
            return (!text.is_empty()).then_some(Piece::Text(text));
        }
        let (flags, width) = (take(rest, |byte| b"-+ #0".contains(byte)), count(rest));
        let precision = skip(rest, b'.').then(|| count(rest).unwrap_or(Count::Fixed(0)));
        let lanes = if skip(rest, b'v') { number(rest).unwrap_or(1) } else { 1 };
        let shown_bytes = match take(rest, |byte| b"hljztL".contains(byte)) {
            b"hh" => 1,
            b"h" => 2,
            b"" | b"hl" | b"L" => 4,
            _ => 8,
        };
        Some(match *rest.split_off_first()? {
            b'%' => Piece::Text(b"%"),
            letter => Piece::Conversion(Conversion {
                flags,
                width,
                precision,
                lanes,
                shown_bytes,
                letter,
            }),
        })
    })
}
