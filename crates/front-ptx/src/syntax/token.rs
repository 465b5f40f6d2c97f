//! Cuts PTX into tokens.

use crate::{Error, Position};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    Name(&'a str),
    /// A directive or a modifier, without its dot: `reg`, `shared::cta`, `2d`.
    Dotted(&'a str),
    Number(&'a str),
    /// What stands between the quotes.
    Text(&'a [u8]),
    Symbol(u8),
    End,
}

/// A cursor that holds one token of lookahead.
#[derive(Clone)]
pub(super) struct Tokens<'a> {
    text: &'a [u8],
    origin: Position,
    pub next: Token<'a>,
    /// Where `next` starts.
    pub start: usize,
    end: usize,
    /// Where the token before `next` ends.
    pub consumed: usize,
}

fn continues_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$'
}

impl<'a> Tokens<'a> {
    /// Reads `text`, which stands at `origin`, from the byte `from`.
    pub fn new(text: &'a [u8], origin: Position, from: usize) -> Result<Self, Error> {
        let mut tokens =
            Tokens { text, origin, next: Token::End, start: from, end: from, consumed: from };
        tokens.take()?;
        Ok(tokens)
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        self.origin.after(&self.text[..self.start]).error(message)
    }

    pub fn expected(&self, what: &str) -> Error {
        match self.next {
            Token::End => self.error(format!("expected {what}, but the text ends")),
            _ => {
                let found = &self.text[self.start..self.end.min(self.start + 40)];
                self.error(format!("expected {what}, found `{}`", String::from_utf8_lossy(found)))
            }
        }
    }

    pub fn starts_line(&self) -> bool {
        self.text[self.consumed..self.start].contains(&b'\n')
    }

    /// The text from `next` on.
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.start..]
    }

    pub fn take(&mut self) -> Result<Token<'a>, Error> {
        self.consumed = self.end;
        self.skip_trivia()?;
        let scanned = self.scan()?;
        Ok(std::mem::replace(&mut self.next, scanned))
    }

    pub fn eat(&mut self, symbol: u8) -> Result<bool, Error> {
        let found = self.next == Token::Symbol(symbol);
        if found {
            self.take()?;
        }
        Ok(found)
    }

    pub fn expect(&mut self, symbol: u8) -> Result<(), Error> {
        if self.eat(symbol)? {
            Ok(())
        } else {
            Err(self.expected(&format!("`{}`", symbol as char)))
        }
    }

    pub fn name(&mut self) -> Result<&'a str, Error> {
        let Token::Name(name) = self.next else { return Err(self.expected("a name")) };
        self.take()?;
        Ok(name)
    }

    pub fn dotted(&mut self) -> Result<Option<&'a str>, Error> {
        let Token::Dotted(word) = self.next else { return Ok(None) };
        self.take()?;
        Ok(Some(word))
    }

    fn byte(&self, at: usize) -> u8 {
        self.text.get(at).copied().unwrap_or(0)
    }

    fn skip_while(&self, from: usize, skip: impl Fn(u8) -> bool) -> usize {
        from + self.text[from..].iter().take_while(|&&byte| skip(byte)).count()
    }

    fn skip_trivia(&mut self) -> Result<(), Error> {
        self.start = self.end;
        loop {
            // PTX that was cut from a binary ends in NULs.
            self.start = self.skip_while(self.start, |b| b.is_ascii_whitespace() || b == 0);
            match self.rest() {
                [b'/', b'/', ..] => self.start = self.skip_while(self.start, |b| b != b'\n'),
                [b'/', b'*', comment @ ..] => match comment.windows(2).position(|w| w == b"*/") {
                    Some(length) => self.start += length + 4,
                    None => return Err(self.error("this comment is never closed")),
                },
                [0xef, 0xbb, 0xbf, ..] if self.start == 0 => self.start = 3,
                _ => return Ok(()),
            }
        }
    }

    fn word(&self, from: usize) -> &'a str {
        // Only ASCII is ever scanned into a word.
        std::str::from_utf8(&self.text[from..self.end]).unwrap_or_default()
    }

    fn scan(&mut self) -> Result<Token<'a>, Error> {
        let start = self.start;
        self.end = start;
        let Some(&first) = self.text.get(start) else { return Ok(Token::End) };
        let word_follows = continues_name(self.byte(start + 1));
        self.end = start + 1;
        Ok(match first {
            b'0'..=b'9' => {
                self.scan_number();
                Token::Number(self.word(start))
            }
            b'.' if word_follows => {
                self.end = self.skip_while(self.end, continues_name);
                while self.text[self.end..].starts_with(b"::") {
                    self.end = self.skip_while(self.end + 2, continues_name);
                }
                Token::Dotted(self.word(start + 1))
            }
            b'"' => {
                while self.byte(self.end) != b'"' {
                    if self.end >= self.text.len() || self.byte(self.end) == b'\n' {
                        return Err(self.error("this string is never closed"));
                    }
                    self.end += 1 + usize::from(self.byte(self.end) == b'\\');
                }
                self.end += 1;
                Token::Text(&self.text[start + 1..self.end - 1])
            }
            _ if continues_name(first) || (first == b'%' && word_follows) => {
                self.end = self.skip_while(self.end, continues_name);
                Token::Name(self.word(start))
            }
            _ if first.is_ascii_punctuation() => Token::Symbol(first),
            _ => return Err(self.error(format!("byte {first:#04x} cannot appear in PTX text"))),
        })
    }

    fn scan_number(&mut self) {
        let is_decimal =
            !self.byte(self.end).is_ascii_alphabetic() || self.byte(self.start) != b'0';
        self.end = self.skip_while(self.end, |byte| continues_name(byte) || byte == b'.');
        let in_exponent = matches!(self.byte(self.end - 1), b'e' | b'E');
        if is_decimal && in_exponent && matches!(self.byte(self.end), b'+' | b'-') {
            self.end = self.skip_while(self.end + 1, |byte| byte.is_ascii_digit());
        }
    }
}
