//! The directives that tie PTX to its source.

use super::Statement;
use super::token::{Token, Tokens};
use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourcePlace {
    /// The number that a `.file` directive gives.
    pub file: u32,
    pub line: u32,
    pub column: u32,
}

/// A `.loc` directive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineInfo<'a> {
    pub place: SourcePlace,
    /// The label of the inlined function's name in `.debug_str`.
    pub function: Option<&'a str>,
    pub inlined_at: Option<SourcePlace>,
}

impl<'a> Statement<'a> {
    pub fn line_info(&self) -> Result<LineInfo<'a>, Error> {
        let mut tokens = self.tokens()?;
        tokens.take()?;
        let mut info = LineInfo { place: tokens.place()?, function: None, inlined_at: None };
        loop {
            match (tokens.take()?, tokens.next) {
                (Token::Name("function_name"), Token::Name(label)) => info.function = Some(label),
                (Token::Name("inlined_at"), _) => info.inlined_at = Some(tokens.place()?),
                (Token::End, _) => return Ok(info),
                _ => {}
            }
        }
    }

    /// The number and path of a `.file` directive.
    pub fn file(&self) -> Result<(u32, String), Error> {
        let mut tokens = self.tokens()?;
        tokens.take()?;
        let number = tokens.integer()?;
        let mut path = Vec::new();
        // LLVM may give the folder and the name apart.
        while let Token::Text(part) = tokens.take()? {
            if part.starts_with(b"/") {
                path.clear();
            } else if !path.is_empty() {
                path.push(b'/');
            }
            unescape(part, &mut path);
        }
        Ok((number, String::from_utf8_lossy(&path).into_owned()))
    }

    /// The labelled strings of a `.section .debug_str`. Other sections have none.
    pub fn debug_strings(&self) -> Result<Vec<(&'a str, String)>, Error> {
        let mut tokens = self.tokens()?;
        tokens.take()?;
        let mut strings: Vec<(&str, String)> = Vec::new();
        if tokens.take()? != Token::Dotted("debug_str") {
            return Ok(strings);
        }
        loop {
            match (tokens.take()?, strings.last_mut()) {
                (Token::Name(label), _) => strings.push((label, String::new())),
                (Token::Number(code), Some((_, text))) => {
                    text.extend(code.parse::<u8>().ok().filter(|&code| code != 0).map(char::from));
                }
                (Token::End, _) => return Ok(strings),
                _ => {}
            }
        }
    }
}

impl Tokens<'_> {
    fn place(&mut self) -> Result<SourcePlace, Error> {
        Ok(SourcePlace { file: self.integer()?, line: self.integer()?, column: self.integer()? })
    }
}

fn unescape(mut text: &[u8], out: &mut Vec<u8>) {
    loop {
        let (byte, rest) = match text {
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', rest @ ..] => {
                ((a - b'0') << 6 | (b - b'0') << 3 | (c - b'0'), rest)
            }
            [b'\\', byte @ (b'\\' | b'"'), rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return,
        };
        out.push(byte);
        text = rest;
    }
}
