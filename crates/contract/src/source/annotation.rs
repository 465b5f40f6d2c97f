//! Finds the `//@` comments that are contracts, and joins their continuation lines.

use strum::{Display, EnumIter, EnumString, IntoEnumIterator};

use super::{Comment, Outline};
use crate::lex::{self, Class};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Keyword {
    Requires,
    Ensures,
    Assert,
    Assume,
    Invariant,
    Allow,
}

/// What follows a keyword, with the places that its lines came from.
#[derive(Clone, Debug, Default)]
pub struct Text {
    pub text: String,
    /// For each line, its offset in `text`, and its line and column in the file.
    lines: Vec<(usize, u32, u32)>,
}

impl Text {
    /// The line and column of an offset in the text.
    pub fn place(&self, at: usize) -> (u32, u32) {
        let line = self.lines.iter().rfind(|line| line.0 <= at);
        line.map_or((1, 1), |&(start, line, column)| (line, column + (at - start) as u32))
    }

    /// The text on one line, without comments or a final semicolon.
    pub fn clause(&self) -> String {
        let mut clause = String::new();
        let mut end = None;
        for token in lex::code(&self.text).into_iter().filter(|token| token.bytes != b";") {
            if end.replace(token.end()).is_some_and(|end| end < token.start) {
                clause.push(' ');
            }
            clause.push_str(token.text());
        }
        clause
    }
}

pub struct Annotation {
    /// Or what is wrong with the comment.
    pub keyword: Result<Keyword, String>,
    pub text: Text,
    /// The offsets of its first comment's start and its last comment's end.
    pub start: usize,
    pub end: usize,
    /// The index of the code token that follows it.
    pub before: usize,
    /// Whether code precedes it on its line.
    pub trailing: bool,
}

impl Outline<'_> {
    pub fn annotations(&self) -> Vec<Annotation> {
        let mut annotations = Vec::<Annotation>::new();
        let mut is_unfinished = false;
        for comment in &self.comments {
            let body = &comment.token.bytes[3..];
            let indent = body.len() - body.trim_ascii_start().len();
            let word = body[indent..].iter().take_while(|&&byte| lex::is_word_byte(byte)).count();
            let name = decode(&body[indent..indent + word]);
            let last = annotations.last_mut().filter(|last| {
                last.before == comment.before
                    && self.line(last.end) + 1 == self.line(comment.token.start)
            });
            match (name.parse::<Keyword>(), last) {
                (Err(_), Some(last)) if is_unfinished || starts_with_operator(body) => {
                    self.append(last, comment, indent);
                }
                (keyword, last) => {
                    match (keyword.ok().map(Ok).or_else(|| misspelling(&name)), last) {
                        (Some(keyword), _) => {
                            annotations.push(self.start(keyword, comment, indent + word))
                        }
                        (None, Some(last)) if indent > 1 => self.append(last, comment, indent),
                        (None, _) => continue,
                    }
                }
            }
            let is_clause =
                annotations.last().is_some_and(|last| last.keyword != Ok(Keyword::Allow));
            is_unfinished = is_clause && ends_with_operator(body);
        }
        annotations
    }

    fn start(
        &self,
        keyword: Result<Keyword, String>,
        comment: &Comment,
        skipped: usize,
    ) -> Annotation {
        let Comment { token, before, in_directive, trailing } = *comment;
        let keyword = match keyword {
            Ok(_) if in_directive => {
                Err("a contract cannot stand in a preprocessor directive".into())
            }
            keyword => keyword,
        };
        let (start, text) = (token.start, Text::default());
        let mut annotation = Annotation { keyword, text, start, end: start, before, trailing };
        self.append(&mut annotation, comment, skipped);
        annotation
    }

    /// Adds what follows the first `skipped` bytes after a comment's `//@`.
    fn append(&self, annotation: &mut Annotation, comment: &Comment, skipped: usize) {
        let Text { text, lines } = &mut annotation.text;
        let end = comment.token.end();
        let mut at = comment.token.start + 3 + skipped;
        loop {
            at = end - self.source[at..end].trim_ascii_start().len();
            let splice = (at..end).find_map(|at| Some((at, lex::splice(&self.source[at..end])?)));
            if !lines.is_empty() {
                text.push('\n');
            }
            lines.push((text.len(), self.presumed_line(at), self.column(at)));
            text.push_str(&decode(&self.source[at..splice.map_or(end, |(at, _)| at)]));
            let Some((backslash, length)) = splice else { break };
            let rest = self.source[backslash + length..end].trim_ascii_start();
            at = end - rest.strip_prefix(b"//@").unwrap_or(rest).len();
        }
        annotation.end = end;
    }
}

/// UTF-8, or else Latin-1.
fn decode(bytes: &[u8]) -> String {
    str::from_utf8(bytes)
        .map_or_else(|_| bytes.iter().map(|&byte| char::from(byte)).collect(), Into::into)
}

fn misspelling(word: &str) -> Option<Result<Keyword, String>> {
    const LONGER_THAN_ANY: usize = 16;
    let lower = word.get(..word.len().min(LONGER_THAN_ANY))?.to_ascii_lowercase();
    let meant = Keyword::iter().map(|keyword| keyword.to_string()).find(|keyword| {
        let slips = if keyword.len() > 6 && lower.get(..1) == keyword.get(..1) { 2 } else { 1 };
        strsim::osa_distance(&lower, keyword) <= slips
    })?;
    Some(Err(format!("`{word}` is not a contract keyword; write `{meant}`")))
}

fn starts_with_operator(body: &[u8]) -> bool {
    let first = lex::tokens(body).find(lex::Token::is_code);
    first.is_some_and(|token| {
        token.class == Class::Punctuation && !matches!(token.text(), "{" | "}")
    })
}

fn ends_with_operator(body: &[u8]) -> bool {
    let last = lex::tokens(body).filter(lex::Token::is_code).last();
    last.is_some_and(|token| {
        token.class == Class::Punctuation && !matches!(token.text(), ")" | "]" | ";")
    })
}
