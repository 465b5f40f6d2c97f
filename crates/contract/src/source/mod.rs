//! As much of a source file's structure as placing contracts needs, found without preprocessing.
//! Whatever is inserted on the strength of it is still subject to the file's own `#if`s.

mod annotation;
mod declaration;
mod statement;
mod sycl;

pub use annotation::{Annotation, Keyword, Text};
pub use declaration::{Function, Kernelness};
pub use statement::Slot;

use crate::lex::{self, Class, Token};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DirectiveKind {
    If,
    /// `#else`, or any `#elif`.
    Else,
    Endif,
    Pragma,
    /// With the number that it gives to the next line.
    Line(u32),
    Other,
}

pub struct Directive {
    pub kind: DirectiveKind,
    pub start: usize,
    /// Where its line ends.
    pub end: usize,
    /// The index of the code token that follows it.
    pub before: usize,
}

struct Comment<'a> {
    token: Token<'a>,
    before: usize,
    in_directive: bool,
    /// Whether code precedes it on its line.
    trailing: bool,
}

pub struct Outline<'a> {
    pub source: &'a [u8],
    /// Everything but comments, directives and what `#if 0` hides.
    pub code: Vec<Token<'a>>,
    pub directives: Vec<Directive>,
    /// The comments that start with `//@`.
    comments: Vec<Comment<'a>>,
    /// For each code token, the innermost bracket that is open before it.
    parents: Vec<Option<usize>>,
    /// For each bracket, its other half.
    partners: Vec<Option<usize>>,
    line_starts: Vec<usize>,
    /// For each `#line`, the true number of the line after it, and the number that it gets.
    renumberings: Vec<(u32, u32)>,
}

/// An `#if` that is open.
struct Conditional {
    open_bracket: Option<usize>,
    was_hidden: bool,
}

impl<'a> Outline<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        let mut outline = Outline {
            source,
            code: Vec::new(),
            directives: Vec::new(),
            comments: Vec::new(),
            parents: Vec::new(),
            partners: Vec::new(),
            line_starts: line_starts(source),
            renumberings: Vec::new(),
        };
        let (mut open, mut hidden) = (None, false);
        let mut conditionals = Vec::<Conditional>::new();
        let mut line = Vec::<Token>::new();
        let end = Token { class: Class::Newline, start: source.len(), bytes: &[] };
        for token in lex::tokens(source).chain([end]) {
            let in_directive = line.first().is_some_and(|first| first.bytes == b"#");
            match token.class {
                Class::LineComment if token.bytes.starts_with(b"//@") && !hidden => {
                    let before = outline.code.len() + if in_directive { 0 } else { line.len() };
                    let trailing = !line.is_empty();
                    outline.comments.push(Comment { token, before, in_directive, trailing });
                }
                Class::LineComment | Class::BlockComment => {}
                Class::Newline if in_directive => {
                    match outline.add_directive(&line, token.start, hidden) {
                        DirectiveKind::If => {
                            conditionals
                                .push(Conditional { open_bracket: open, was_hidden: hidden });
                            hidden |= line[1..].iter().map(Token::text).eq(["if", "0"]);
                        }
                        DirectiveKind::Else if let Some(conditional) = conditionals.last() => {
                            (open, hidden) = (conditional.open_bracket, conditional.was_hidden);
                        }
                        DirectiveKind::Endif if let Some(conditional) = conditionals.pop() => {
                            hidden = conditional.was_hidden;
                        }
                        _ => {}
                    }
                    line.clear();
                }
                Class::Newline if hidden => line.clear(),
                Class::Newline => {
                    line.drain(..).for_each(|token| outline.add_code(token, &mut open))
                }
                _ => line.push(token),
            }
        }
        outline
    }

    fn add_directive(&mut self, line: &[Token], end: usize, hidden: bool) -> DirectiveKind {
        let word = |index: usize| line.get(index).map_or("", Token::text);
        let kind = match word(1) {
            "if" | "ifdef" | "ifndef" => DirectiveKind::If,
            "else" | "elif" | "elifdef" | "elifndef" => DirectiveKind::Else,
            "endif" => DirectiveKind::Endif,
            "pragma" => DirectiveKind::Pragma,
            name => match word(if name == "line" { 2 } else { 1 }).parse() {
                Ok(number) if !hidden => DirectiveKind::Line(number),
                _ => DirectiveKind::Other,
            },
        };
        if let DirectiveKind::Line(number) = kind {
            self.renumberings.push((self.line(end) + 1, number));
        }
        self.directives.push(Directive {
            kind,
            start: line[0].start,
            end,
            before: self.code.len(),
        });
        kind
    }

    fn add_code(&mut self, token: Token<'a>, open: &mut Option<usize>) {
        let index = self.code.len();
        self.code.push(token);
        self.parents.push(*open);
        self.partners.push(None);
        match (*open, token.text()) {
            (_, "(" | "[" | "{") => *open = Some(index),
            (Some(opener), closer)
                if matches!((self.text(opener), closer), ("(", ")") | ("[", "]") | ("{", "}")) =>
            {
                (self.partners[opener], self.partners[index]) = (Some(index), Some(opener));
                *open = self.parents[opener];
            }
            _ => {}
        }
    }

    /// The text of a code token, which is empty past the end.
    pub fn text(&self, index: usize) -> &'a str {
        self.code.get(index).map_or("", Token::text)
    }

    /// The text of the code token before `index`, which is empty at the start.
    pub fn text_before(&self, index: usize) -> &'a str {
        index.checked_sub(1).map_or("", |index| self.text(index))
    }

    fn is_word(&self, index: usize) -> bool {
        self.code.get(index).is_some_and(|token| token.class == Class::Word)
    }

    fn parent(&self, index: usize) -> Option<usize> {
        *self.parents.get(index)?
    }

    /// The token after `index`, or after the whole group that it opens.
    fn skip(&self, index: usize) -> usize {
        self.partners.get(index).copied().flatten().unwrap_or(index).max(index) + 1
    }

    /// The tokens from `index` to the end of the file, with each group standing as its opener.
    fn top_level(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |&index| Some(self.skip(index)))
            .take_while(|&index| index < self.code.len())
    }

    /// The directives that stand just before the code token `index`.
    pub fn directives_before(&self, index: usize) -> &[Directive] {
        let start = self.directives.partition_point(|directive| directive.before < index);
        let end = self.directives.partition_point(|directive| directive.before <= index);
        &self.directives[start..end]
    }

    fn blank_line_before(&self, index: usize) -> bool {
        let (Some(last), Some(next)) = (index.checked_sub(1), self.code.get(index)) else {
            return false;
        };
        let between = self.line(self.code[last].end()) as usize..self.line(next.start) as usize - 1;
        between.into_iter().any(|line| {
            self.source[self.line_starts[line]..self.line_starts[line + 1]].trim_ascii().is_empty()
        })
    }

    pub fn line(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    /// The line that the compiler reports for `offset`, after the file's own `#line`s.
    pub fn presumed_line(&self, offset: usize) -> u32 {
        let line = self.line(offset);
        let earlier =
            &self.renumberings[..self.renumberings.partition_point(|&(at, _)| at <= line)];
        earlier.last().map_or(line, |&(at, number)| number.saturating_add(line - at))
    }

    /// What precedes `offset` on its line, a byte order mark included.
    pub fn line_prefix(&self, offset: usize) -> &'a [u8] {
        &self.source[self.line_starts[self.line(offset) as usize - 1]..offset]
    }

    pub fn column(&self, offset: usize) -> u32 {
        let prefix = self.line_prefix(offset);
        prefix.strip_prefix(lex::BOM).unwrap_or(prefix).len() as u32 + 1
    }
}

fn line_starts(source: &[u8]) -> Vec<usize> {
    let ends = (0..source.len()).filter(|&at| lex::line_ending(&source[at..]) == Some(1));
    [0].into_iter().chain(ends.map(|end| end + 1)).collect()
}

/// Whether a source seems to have a function called `main`.
pub fn defines_main(source: &[u8]) -> bool {
    memchr::memmem::find(source, b"main").is_some()
        && crate::lex::code(&String::from_utf8_lossy(source))
            .windows(2)
            .any(|pair| [pair[0].text(), pair[1].text()] == ["main", "("])
}
