//! Lines of the user's source, marked at the places that a finding names.

use std::path::Path;

use annotate_snippets::{AnnotationKind, Element, Level, Origin, Snippet, normalize_untrusted_str};
use warpvet_ir::finding::{Position, Related};

use crate::shown;
use crate::source::{SourceLines, decode, span};

/// Places further apart than this many lines get an excerpt each, which bounds an excerpt's cost.
const NEARBY: u32 = 100;

/// A place, and its note unless it is the finding's own.
type Mark<'m> = (&'m Position, Option<&'m str>);

pub(super) struct Excerpts<'a> {
    base: &'a Path,
    lines: SourceLines<'a>,
}

impl<'a> Excerpts<'a> {
    pub fn new(base: &'a Path) -> Self {
        Excerpts { base, lines: SourceLines::new(base) }
    }

    pub fn of(&mut self, primary: &Position, related: &[Related]) -> Vec<Element<'static>> {
        let related = related.iter().map(|related| (&related.position, Some(&*related.note)));
        let mut marks: Vec<Mark> = [(primary, None)].into_iter().chain(related).collect();
        let mut elements = Vec::new();
        while let Some(&(first, note)) = marks.first() {
            let path = shown(&first.file, self.base);
            let lines = self.lines.of(&first.file);
            let exists =
                |position: &Position| (1..=lines.len()).contains(&(position.line as usize));
            if !exists(first) {
                elements.extend(bare(path, first, note));
                marks.remove(0);
                continue;
            }
            let nearby = marks.extract_if(.., |(position, _)| {
                let is_near = position.line.abs_diff(first.line) <= NEARBY;
                position.file == first.file && is_near && exists(position)
            });
            elements.push(excerpt(path, lines, &nearby.collect::<Vec<_>>()));
        }
        elements
    }
}

/// A place whose line cannot be shown.
fn bare(path: String, position: &Position, note: Option<&str>) -> Vec<Element<'static>> {
    let mut origin = Origin::path(normalize_untrusted_str(&path));
    if position.line > 0 {
        origin = origin.line(position.line as usize);
        if position.column > 0 {
            origin = origin.char_column(position.column as usize);
        }
    }
    let note = note.map(|note| Level::NOTE.message(normalize_untrusted_str(note)));
    [origin.into()].into_iter().chain(note.map(Element::from)).collect()
}

fn excerpt(path: String, lines: &[Vec<u8>], marks: &[Mark]) -> Element<'static> {
    let numbers = marks.iter().map(|(position, _)| position.line as usize);
    let (first, last) = (numbers.clone().min().unwrap_or(1), numbers.max().unwrap_or(1));
    let mut source = String::new();
    let mut annotations = Vec::new();
    for number in first..=last {
        let line = &lines[number - 1];
        let text = decode(line);
        for (position, note) in marks.iter().filter(|mark| mark.0.line as usize == number) {
            let span = span(line, position.column);
            let span = source.len() + span.start..source.len() + span.end;
            annotations.push(match note {
                None => AnnotationKind::Primary.span(span),
                Some(note) => {
                    AnnotationKind::Context.span(span).label(normalize_untrusted_str(note))
                }
            });
        }
        source = source + &text + "\n";
    }
    let path = normalize_untrusted_str(&path);
    Snippet::source(source).path(path).line_start(first).annotations(annotations).into()
}
