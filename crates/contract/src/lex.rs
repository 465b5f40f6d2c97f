//! Splits C and C++ into tokens, for both source files and clauses. It works on bytes, so the
//! encoding of comments and strings does not matter, and it accepts anything.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Word,
    Number,
    Character,
    String,
    Punctuation,
    LineComment,
    BlockComment,
    /// The end of a line that no backslash joins to the next.
    Newline,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub class: Class,
    pub start: usize,
    pub bytes: &'a [u8],
}

impl<'a> Token<'a> {
    pub fn end(&self) -> usize {
        self.start + self.bytes.len()
    }

    /// The token's text, or a replacement character if it is not UTF-8.
    pub fn text(&self) -> &'a str {
        str::from_utf8(self.bytes).unwrap_or("\u{fffd}")
    }

    pub fn is_code(&self) -> bool {
        !matches!(self.class, Class::LineComment | Class::BlockComment | Class::Newline)
    }
}

pub const BOM: &[u8] = b"\xef\xbb\xbf";

/// Longer ones come first.
const OPERATORS: [&str; 15] =
    ["==>", "...", "==", "!=", "<=", ">=", "&&", "||", "<<", ">>", "->", "::", "..", "++", "--"];

pub fn tokens(source: &[u8]) -> impl Iterator<Item = Token<'_>> {
    let mut start = if source.starts_with(BOM) { BOM.len() } else { 0 };
    std::iter::from_fn(move || {
        loop {
            let rest = source.get(start..).filter(|rest| !rest.is_empty())?;
            let (class, length) = first_token(rest);
            let token = class.map(|class| Token { class, start, bytes: &rest[..length] });
            start += length;
            if token.is_some() {
                return token;
            }
        }
    })
}

/// The tokens of a clause, without its comments.
pub fn code(text: &str) -> Vec<Token<'_>> {
    tokens(text.as_bytes()).filter(Token::is_code).collect()
}

/// One spelling for a run of tokens, however it was spaced.
pub fn spell(tokens: &[Token]) -> String {
    let stands_alone = |token: &Token| matches!(token.text(), "::" | "(" | ")" | "[" | "]" | ",");
    let is_operator = |token: &Token| token.class == Class::Punctuation;
    let mut text = String::new();
    for (index, token) in tokens.iter().enumerate() {
        if let Some(last) = tokens[..index].last() {
            let could_merge =
                is_operator(last) == is_operator(token) || last.class == Class::Number;
            if could_merge && !stands_alone(last) && !stands_alone(token) {
                text.push(' ');
            }
        }
        text.push_str(token.text());
    }
    text
}

/// The length of the line ending that `bytes` starts with, if any.
pub fn line_ending(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [b'\r', b'\n', ..] => Some(2),
        [b'\n' | b'\r', ..] => Some(1),
        _ => None,
    }
}

/// The length of the backslash and line ending that `bytes` starts with, if any.
pub fn splice(bytes: &[u8]) -> Option<usize> {
    let blanks = bytes.strip_prefix(b"\\")?.iter().take_while(|byte| b" \t".contains(byte)).count();
    Some(1 + blanks + line_ending(&bytes[1 + blanks..])?)
}

pub fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The class and length of the first token. White space has no class.
fn first_token(rest: &[u8]) -> (Option<Class>, usize) {
    if let Some(length) = line_ending(rest) {
        return (Some(Class::Newline), length);
    }
    let (class, length) = match rest {
        [b' ' | b'\t' | 0x0b | 0x0c, ..] => return (None, 1),
        [b'\\', ..] if let Some(length) = splice(rest) => return (None, length),
        [b'/', b'/', ..] => (Class::LineComment, rest_of_line(rest, None)),
        [b'/', b'*', body @ ..] => (Class::BlockComment, 2 + through(body, b"*/")),
        [b'"', ..] => (Class::String, rest_of_line(rest, Some(b'"'))),
        [b'\'', ..] => (Class::Character, rest_of_line(rest, Some(b'\''))),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Class::Number, number(rest)),
        [first, ..] if is_word_byte(*first) => word(rest),
        _ => {
            let operator = OPERATORS.iter().find(|operator| rest.starts_with(operator.as_bytes()));
            (Class::Punctuation, operator.map_or(1, |operator| operator.len()))
        }
    };
    (Some(class), length)
}

/// The length up to the end of the line, or through a closing `quote`.
fn rest_of_line(rest: &[u8], quote: Option<u8>) -> usize {
    let mut length = 1;
    while length < rest.len() && line_ending(&rest[length..]).is_none() {
        if Some(rest[length]) == quote {
            return length + 1;
        }
        let escape = quote.is_some() && rest[length] == b'\\';
        length += splice(&rest[length..]).unwrap_or(if escape { 2 } else { 1 });
    }
    length.min(rest.len())
}

/// The length through the first `closer`, or else of everything.
fn through(bytes: &[u8], closer: &[u8]) -> usize {
    let found = bytes.windows(closer.len()).position(|window| window == closer);
    found.map_or(bytes.len(), |at| at + closer.len())
}

/// A preprocessing number, except that it stops before the `..` of a range.
fn number(rest: &[u8]) -> usize {
    let is_hex = rest.get(..2).is_some_and(|prefix| prefix.eq_ignore_ascii_case(b"0x"));
    let exponent = if is_hex { b'p' } else { b'e' };
    let mut length = 1;
    loop {
        match &rest[length..] {
            [b'.', b'.', ..] => return length,
            [letter, b'+' | b'-', ..] if letter.to_ascii_lowercase() == exponent => length += 2,
            [b'\'', digit, ..] if digit.is_ascii_alphanumeric() => length += 1,
            [byte, ..] if is_word_byte(*byte) || *byte == b'.' => length += 1,
            _ => return length,
        }
    }
}

/// An identifier, or a raw string with its prefix.
fn word(rest: &[u8]) -> (Class, usize) {
    const LONGEST_DELIMITER: usize = 16;
    let length = rest.iter().take_while(|&&byte| is_word_byte(byte)).count();
    if matches!(&rest[..length], b"R" | b"LR" | b"uR" | b"UR" | b"u8R")
        && let Some(quoted) = rest[length..].strip_prefix(b"\"")
        && let Some(open) = quoted.iter().take(LONGEST_DELIMITER + 1).position(|&byte| byte == b'(')
    {
        let closer = [b")", &quoted[..open], b"\""].concat();
        return (Class::String, length + 1 + open + through(&quoted[open..], &closer));
    }
    (Class::Word, length)
}
