//! Statements in a function's body.

use super::{DirectiveKind, Outline};

/// Where an expression can be made to run, and what must surround it there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub offset: usize,
    pub before: &'static str,
    pub after: &'static str,
    /// Whether it stands for a `for` loop's missing condition, so a truth value must follow.
    pub is_condition: bool,
}

impl Slot {
    pub fn statement(offset: usize) -> Self {
        Slot { offset, before: "", after: ";", is_condition: false }
    }

    /// Before a statement that must stay the only one, such as the body of an `if` with no braces.
    /// This `if` has its own `else`, so it takes no other.
    fn prefix(offset: usize) -> Self {
        Slot { offset, before: "if (", after: ", 0) {} else", is_condition: false }
    }
}

impl Outline<'_> {
    /// The place for an `assert` or `assume` that ends at `offset`, before the token `next`.
    pub fn statement_slot(&self, next: usize, offset: usize) -> Result<Slot, &'static str> {
        if self.namespaces(next).is_some() {
            return Err("stands in the body of a kernel or a device function");
        }
        // A macro's argument can hold statements too.
        let in_block = self.parent(next).is_some_and(|opener| {
            self.text(opener) == "{"
                || (self.text_before(next) == ";" && self.text_before(opener) != "for")
        });
        let offset = self.before_loop_pragmas(next, offset);
        match (self.text_before(next), self.text(next)) {
            (_, "else") => Err("cannot stand before an `else`; put it inside braces"),
            (";" | "{" | "}" | ":", _) | (_, "}") if in_block => Ok(Slot::statement(offset)),
            (last, _) if in_block && (last == ")" || self.is_word(next - 1)) => {
                Ok(Slot::prefix(offset))
            }
            _ => Err("stands between statements, not inside one"),
        }
    }

    /// `offset`, or the start of a `#pragma` above it that must stay next to its loop.
    fn before_loop_pragmas(&self, next: usize, mut offset: usize) -> usize {
        if !matches!(self.text(next), "for" | "while" | "do") {
            return offset;
        }
        let directives = self.directives_before(next);
        let above = &directives[..directives.partition_point(|directive| directive.start < offset)];
        let (mut depth, mut saw_pragma) = (0, false);
        for directive in above.iter().rev() {
            match directive.kind {
                DirectiveKind::If | DirectiveKind::Else if depth == 0 => break,
                DirectiveKind::If => depth -= 1,
                DirectiveKind::Endif => depth += 1,
                kind => saw_pragma |= kind == DirectiveKind::Pragma,
            }
            if depth == 0 && std::mem::take(&mut saw_pragma) {
                offset = directive.start;
            }
        }
        offset
    }

    /// The header of the loop that starts at `next`, after any labels, attributes and macros.
    pub fn loop_slot(&self, next: usize) -> Result<Slot, &'static str> {
        const NO_LOOP: &str = "stands above a `for`, `while` or `do`";
        let is_preamble = |index: usize| match self.text(index) {
            "for" | "while" | "do" | "if" | "else" | "switch" => false,
            text => self.is_word(index) || matches!(text, "(" | "[" | ":"),
        };
        let keyword = self.top_level(next).find(|&index| !is_preamble(index)).ok_or(NO_LOOP)?;
        let before_condition = match (self.text(keyword), self.text(keyword + 1)) {
            ("do", _) => return Ok(Slot::prefix(self.code[keyword].end())),
            ("while", "(") => keyword + 1,
            ("for", "(") => {
                let mut header =
                    self.top_level(keyword + 2).take_while(|&index| self.text(index) != ")");
                match (
                    header.find(|&index| self.text(index) == ";"),
                    header.any(|index| self.text(index) == ";"),
                ) {
                    (Some(first), true) => first,
                    _ => return Err("cannot stand above a range-based `for`"),
                }
            }
            _ => return Err(NO_LOOP),
        };
        let is_condition = self.text(before_condition + 1) == ";";
        Ok(Slot { offset: self.code[before_condition].end(), before: "", after: ",", is_condition })
    }

    /// The last token of the statement or declaration that starts at `index`.
    pub fn statement_end(&self, mut index: usize) -> usize {
        let mut unfinished = Vec::new();
        'statement: loop {
            let mut end = match self.text(index) {
                keyword @ ("if" | "for" | "while" | "switch") => {
                    unfinished.push(keyword);
                    index = self.skip(index + 1 + usize::from(self.text(index + 1) == "constexpr"));
                    continue;
                }
                keyword @ ("do" | "else") => {
                    unfinished.push(keyword);
                    index += 1;
                    continue;
                }
                "{" => self.skip(index) - 1,
                _ => self.simple_end(index),
            };
            while let Some(keyword) = unfinished.pop() {
                match (keyword, self.text(end + 1)) {
                    ("if", "else") => {
                        index = end + 1;
                        continue 'statement;
                    }
                    ("do", "while") => end = self.simple_end(end + 1),
                    _ => {}
                }
            }
            return end.min(self.code.len().saturating_sub(1));
        }
    }

    fn simple_end(&self, start: usize) -> usize {
        let end = self.top_level(start).find_map(|index| match self.text(index) {
            ";" => Some(index),
            ")" | "]" | "}" => Some(index.saturating_sub(1)),
            "{" if !matches!(self.text(self.skip(index)), ";" | "," | "(" | ".") => {
                Some(self.skip(index) - 1)
            }
            _ => None,
        });
        end.unwrap_or(start)
    }

    /// Whether the `#if` branch that `offset` is in ends before the code token `next`.
    pub fn leaves_branch(&self, offset: usize, next: usize) -> bool {
        let mut depth = 0;
        self.directives_before(next).iter().filter(|directive| directive.start > offset).any(
            |directive| {
                let leaves = depth == 0
                    && matches!(directive.kind, DirectiveKind::Else | DirectiveKind::Endif);
                depth += i32::from(directive.kind == DirectiveKind::If)
                    - i32::from(directive.kind == DirectiveKind::Endif);
                leaves
            },
        )
    }
}
