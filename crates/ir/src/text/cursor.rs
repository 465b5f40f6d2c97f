//! Splits a line into tokens, and steps through them.

use std::fmt::Write;
use std::str::FromStr;

/// Contract trees are read by recursion.
const MAX_NESTING: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    pub line: u32,
    pub message: String,
}

pub(super) type Parsed<T> = Result<T, String>;

pub(super) struct Cursor<'a> {
    tokens: Vec<&'a str>,
    next: usize,
    nesting: usize,
}

pub(super) fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.-@".contains(c)
}

/// A string in quotes, with `\HEX;` for each character that would break the line or the string.
pub(super) fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        if c.is_control() || c == '"' || c == '\\' {
            _ = write!(quoted, "\\{:x};", c as u32);
        } else {
            quoted.push(c);
        }
    }
    quoted + "\""
}

impl<'a> Cursor<'a> {
    pub fn new(mut line: &'a str) -> Parsed<Self> {
        let mut tokens = Vec::new();
        loop {
            line = line.trim_start_matches([' ', '\t', ',', '\u{feff}']);
            let length = match line.chars().next() {
                None => break,
                Some('/') if line.starts_with("//") => break,
                Some('"') => line[1..].find('"').ok_or("this string has no end")? + 2,
                Some('(' | ')' | ':' | '=') => 1,
                Some(c) if is_word_char(c) => line.find(|c| !is_word_char(c)).unwrap_or(line.len()),
                Some(c) => return Err(format!("unexpected character {c:?}")),
            };
            tokens.push(&line[..length]);
            line = &line[length..];
        }
        Ok(Cursor { tokens, next: 0, nesting: 0 })
    }

    pub fn rest(&self) -> &[&'a str] {
        &self.tokens[self.next..]
    }

    /// The next token, or nothing at the end of the line.
    pub fn peek(&self) -> &'a str {
        self.rest().first().copied().unwrap_or("")
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        self.next += usize::from(found);
        found
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { self.expected(&format!("`{token}`")) }
    }

    pub fn expected<T>(&self, what: &str) -> Parsed<T> {
        match self.peek() {
            "" => Err(format!("expected {what}, found the end of the line")),
            token => Err(format!("expected {what}, found `{token}`")),
        }
    }

    /// Takes the next token if it spells a `T`.
    pub fn optional<T: FromStr>(&mut self) -> Option<T> {
        let value = self.rest().first()?.parse().ok()?;
        self.next += 1;
        Some(value)
    }

    pub fn word(&mut self) -> Parsed<&'a str> {
        let word = self.peek();
        if !word.starts_with(is_word_char) {
            return self.expected("a name");
        }
        self.next += 1;
        Ok(word)
    }

    pub fn string(&mut self) -> Parsed<String> {
        let Some(inside) = self.peek().strip_prefix('"').and_then(|rest| rest.strip_suffix('"'))
        else {
            return self.expected("a string");
        };
        self.next += 1;
        let mut parts = inside.split('\\');
        let mut text = parts.next().unwrap_or("").to_owned();
        for part in parts {
            let escape = part.split_once(';').and_then(|(code, rest)| {
                Some((char::from_u32(u32::from_str_radix(code, 16).ok()?)?, rest))
            });
            let (escaped, rest) = escape.ok_or("an escape is written like `\\22;`")?;
            text.push(escaped);
            text.push_str(rest);
        }
        Ok(text)
    }

    pub fn in_parentheses<T>(&mut self, inside: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.expect("(")?;
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(format!("parentheses are nested more than {MAX_NESTING} deep"));
        }
        let value = inside(self)?;
        self.nesting -= 1;
        self.expect(")").map(|()| value)
    }

    /// `(item, item, ...)`.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.in_parentheses(|cursor| {
            std::iter::from_fn(|| (cursor.peek() != ")").then(|| item(cursor))).collect()
        })
    }
}
