//! Function headers.

use super::{DirectiveKind, Outline};
use crate::syntax::builtin_type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernelness {
    Yes,
    /// A macro in its header may make it one.
    Perhaps,
    No,
}

/// A definition or a prototype. The fields are indexes of code tokens.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    pub start: usize,
    pub name: usize,
    /// The `(` of its parameters.
    pub(super) open: usize,
    /// The `{` of its body, or its `;`.
    pub end: usize,
    pub kernelness: Kernelness,
}

pub struct Parameter<'a> {
    pub name: Option<&'a str>,
    /// Its type's tokens, without those that do not tell overloads apart.
    pub ty: Vec<&'a str>,
}

const ATTRIBUTES: [&str; 11] = [
    "__attribute__",
    "__attribute",
    "__declspec",
    "__launch_bounds__",
    "__cluster_dims__",
    "__maxnreg__",
    "_Pragma",
    "alignas",
    "decltype",
    "noexcept",
    "requires",
];

impl<'a> Outline<'a> {
    /// The first token of the declaration or statement that `index` is in.
    pub fn declaration_start(&self, mut index: usize) -> usize {
        while let Some(opener) = self.parent(index).filter(|&opener| self.text(opener) != "{") {
            index = opener;
        }
        while !matches!(self.text_before(index), "" | ";" | "{" | "}") && !self.ends_macro(index) {
            index = self.partners[index - 1].unwrap_or(index - 1).min(index - 1);
        }
        index
    }

    /// Whether a macro that is a whole declaration seems to end before `index`.
    fn ends_macro(&self, index: usize) -> bool {
        (self.text_before(index) == ")" || self.is_word(index - 1))
            && self.is_word(index)
            && self.blank_line_before(index)
    }

    /// The function that a comment before `index` belongs to: one for each branch, if an `#if`
    /// that opens after the comment offers several headers.
    pub fn functions_after(&self, index: usize, comment: usize) -> Vec<Function> {
        let Some(first) = self.function_from(self.declaration_start(index)) else {
            return Vec::new();
        };
        let mut functions = vec![first];
        let following = self.directives.partition_point(|directive| directive.start < comment);
        // How many conditionals that opened before the first header ended are open, and how many
        // that opened later.
        let (mut outer, mut inner) = (0usize, 0usize);
        for directive in &self.directives[following..] {
            let is_past = directive.before > first.end;
            match directive.kind {
                _ if is_past && outer == 0 => break,
                DirectiveKind::If if is_past => inner += 1,
                DirectiveKind::If => outer += 1,
                DirectiveKind::Endif if inner > 0 => inner -= 1,
                DirectiveKind::Endif => outer = outer.saturating_sub(1),
                DirectiveKind::Else if is_past && inner == 0 => {
                    let next = self.function_from(directive.before);
                    let is_new =
                        |next: &Function| functions.last().is_some_and(|last| last.end < next.end);
                    let is_twin = |next: &Function| self.text(next.name) == self.text(first.name);
                    functions.extend(next.filter(is_new).filter(is_twin));
                }
                _ => {}
            }
        }
        functions
    }

    /// The functions that are defined outside any other.
    pub fn definitions(&self) -> impl Iterator<Item = Function> {
        let is_body = |&index: &usize| self.text(index) == "{" && self.namespaces(index).is_some();
        let bodies = (0..self.code.len()).filter(is_body);
        bodies.filter_map(|body| self.function_from(self.declaration_start(body)))
    }

    fn function_from(&self, start: usize) -> Option<Function> {
        let mut call = None;
        let mut header = self.top_level(start);
        let end = loop {
            let index = header.next()?;
            match self.text(index) {
                "{" | ";" => break index,
                "}" | ")" | "]" => return None,
                _ if index > start && self.ends_macro(index) => return None,
                "(" if index > start && !ATTRIBUTES.contains(&self.text(index - 1)) => {
                    call = self.name_before(index, start).map(|name| (name, index)).or(call);
                }
                _ => {}
            }
        };
        let (name, open) = call?;
        Some(Function { start, name, open, end, kernelness: self.kernelness(start, name, end) })
    }

    /// The name before a `(`, which template arguments may follow.
    fn name_before(&self, open: usize, start: usize) -> Option<usize> {
        let mut angles = 0;
        let name = (start..open).rev().take(256).find(|&index| {
            angles += angle_change(self.text(index));
            angles >= 0 && self.text(index) != "<"
        })?;
        self.is_word(name).then_some(name)
    }

    fn kernelness(&self, start: usize, name: usize, end: usize) -> Kernelness {
        let mut angles = 0;
        let specifiers = self.top_level(start).take_while(|&index| index < name).filter(|&index| {
            angles += angle_change(self.text(index));
            angles <= 0 && self.is_word(index)
        });
        let words: Vec<&str> = specifiers.map(|index| self.text(index)).collect();
        let rules_out = |word: &&str| {
            matches!(*word, "__device__" | "__host__") || builtin_type(word).is_some()
        };
        let is_plain =
            |word: &&str| matches!(*word, "void" | "static" | "inline" | "extern" | "template");
        if words.iter().any(|word| matches!(*word, "__global__" | "__kernel" | "kernel")) {
            Kernelness::Yes
        } else if words.iter().any(rules_out)
            || (!words.is_empty() && words.iter().all(is_plain))
            || (words.is_empty() && self.text(end) == ";")
            || self.namespaces(start).is_none()
        {
            Kernelness::No
        } else {
            Kernelness::Perhaps
        }
    }

    /// The namespaces around a token, outermost first, unless it is inside anything else.
    pub fn namespaces(&self, mut index: usize) -> Option<Vec<&'a str>> {
        const DEEPEST: usize = 256;
        let mut names = Vec::new();
        for _ in 0..DEEPEST {
            let Some(brace) = self.parent(index) else {
                names.reverse();
                return Some(names);
            };
            let header = (0..brace).rev().take(DEEPEST).map(|index| self.text(index));
            let header: Vec<&str> =
                header.take_while(|text| !matches!(*text, ";" | "{" | "}")).collect();
            match header.iter().position(|text| *text == "namespace") {
                Some(keyword) => {
                    names.extend(header[..keyword].iter().filter(|text| **text != "::"))
                }
                None if header.get(1) == Some(&"extern") => {}
                None => return None,
            }
            index = brace;
        }
        None
    }

    pub fn qualified_name(&self, function: &Function) -> Vec<&'a str> {
        let mut first = function.name;
        while first >= 2 && self.text(first - 1) == "::" && self.is_word(first - 2) {
            first -= 2;
        }
        let mut name = self.namespaces(function.start).unwrap_or_default();
        name.extend((first..=function.name).step_by(2).map(|index| self.text(index)));
        name
    }

    pub fn parameters(&self, function: &Function) -> Vec<Parameter<'a>> {
        let close = self.skip(function.open) - 1;
        let indexes: Vec<usize> =
            self.top_level(function.open + 1).take_while(|&index| index < close).collect();
        let mut angles = 0;
        let declarations = indexes.split(|&index| {
            angles += angle_change(self.text(index));
            angles <= 0 && self.text(index) == ","
        });
        declarations
            .map(|tokens| self.parameter(tokens))
            .filter(|parameter| !matches!(parameter.ty[..], [] | ["void"]))
            .collect()
    }

    fn parameter(&self, tokens: &[usize]) -> Parameter<'a> {
        let matters =
            |text: &&str| !matches!(text.trim_matches('_'), "const" | "restrict" | "struct");
        let texts = tokens.iter().map(|&index| self.text(index)).take_while(|text| *text != "=");
        let mut ty: Vec<&str> = texts.filter(matters).collect();
        let brackets = ty.iter().rev().take_while(|text| **text == "[").count();
        ty.truncate(ty.len() - brackets);
        let is_named = matches!(ty[..], [.., before, last] if before != "::"
            && last.bytes().all(crate::lex::is_word_byte)
            && builtin_type(last).is_none());
        let name = if is_named { ty.pop() } else { None };
        ty.extend(std::iter::repeat_n("*", brackets));
        Parameter { name, ty }
    }

    /// The offset just past the statement of a function's body that seems to declare `name`. Only
    /// shared arrays are looked for in inner blocks.
    pub fn local_declaration(&self, function: &Function, name: &str) -> Option<usize> {
        let is_use = |&index: &usize| {
            self.text(index) == name && !matches!(self.text(index - 1), "." | "->")
        };
        let first = (function.end + 1..self.skip(function.end)).find(is_use)?;
        let start = self.declaration_start(first);
        let words = || (start..first).map(|index| self.text(index));
        let is_declaration = self.parent(first) == self.parent(start)
            && matches!(self.text(first + 1), "[" | "=" | ";" | "," | "{")
            && self.is_word(start)
            && (self.is_word(first - 1) || matches!(self.text(first - 1), "*" | ">" | "," | ")"))
            && !words()
                .any(|word| matches!(word, "if" | "else" | "for" | "while" | "do" | "return"));
        let is_visible =
            self.parent(start) == Some(function.end) || words().any(|word| word == "__shared__");
        let end = self.top_level(first).find(|&index| matches!(self.text(index), ";" | "}"))?;
        (is_declaration && is_visible && self.text(end) == ";").then(|| self.code[end].end())
    }
}

fn angle_change(text: &str) -> i32 {
    match text {
        "<" => 1,
        ">" => -1,
        ">>" => -2,
        _ => 0,
    }
}
