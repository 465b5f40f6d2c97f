//! Lines of the user's source, marked at the places that a finding names.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use annotate_snippets::{AnnotationKind, Element, Level, Origin, Snippet, normalize_untrusted_str};
use warpvet_ir::finding::{Position, Related};

use crate::shown;

/// Places further apart than this many lines get an excerpt each, which bounds an excerpt's cost.
const NEARBY: u32 = 100;

/// A place, and its note unless it is the finding's own.
type Mark<'m> = (&'m Position, Option<&'m str>);

pub(super) struct Excerpts<'a> {
    base: &'a Path,
    /// The lines of each file, as bytes, since that is what columns count. None if unreadable.
    files: HashMap<PathBuf, Vec<Vec<u8>>>,
}

impl<'a> Excerpts<'a> {
    pub fn new(base: &'a Path) -> Self {
        Excerpts { base, files: HashMap::new() }
    }

    pub fn of(&mut self, primary: &Position, related: &[Related]) -> Vec<Element<'static>> {
        let related = related.iter().map(|related| (&related.position, Some(&*related.note)));
        let mut marks: Vec<Mark> = [(primary, None)].into_iter().chain(related).collect();
        let mut elements = Vec::new();
        while let Some(&(first, note)) = marks.first() {
            let path = shown(&first.file, self.base);
            let lines = (self.files.entry(first.file.clone()))
                .or_insert_with(|| read_lines(&self.base.join(&first.file)));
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

/// Splits as clang does: at LF, CRLF and a lone CR.
fn read_lines(path: &Path) -> Vec<Vec<u8>> {
    let bytes = path.is_file().then(|| std::fs::read(path).ok()).flatten();
    let Some(bytes) = bytes.filter(|bytes| !bytes.contains(&0)) else { return Vec::new() };
    (bytes.split(|&byte| byte == b'\n'))
        .flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|&byte| byte == b'\r'))
        .map(<[u8]>::to_vec)
        .collect()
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
    let decode = |bytes: &[u8]| String::from_utf8_lossy(bytes).replace('\u{feff}', "");
    let numbers = marks.iter().map(|(position, _)| position.line as usize);
    let (first, last) = (numbers.clone().min().unwrap_or(1), numbers.max().unwrap_or(1));
    let mut source = String::new();
    let mut annotations = Vec::new();
    for number in first..=last {
        let line = &lines[number - 1];
        let text = decode(line);
        for (position, note) in marks.iter().filter(|mark| mark.0.line as usize == number) {
            let span = match (position.column as usize).checked_sub(1) {
                Some(column) if column < line.len() => {
                    token(&text, text.floor_char_boundary(decode(&line[..column]).len()))
                }
                _ => text.trim_end().len() - text.trim().len()..text.trim_end().len(),
            };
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

/// The operator at `start`, or the name there with the subscripts or arguments that follow it.
fn token(line: &str, start: usize) -> Range<usize> {
    let rest = &line[start..];
    let span_of = |accepts: fn(char) -> bool| rest.find(|c| !accepts(c)).unwrap_or(rest.len());
    let mut end = span_of(|c| c.is_alphanumeric() || c == '_');
    if end == 0 {
        let first = rest.chars().next().map_or(0, char::len_utf8);
        return start..start + span_of(|c| "+-*/%<>=&|^".contains(c)).max(first);
    }
    let mut depth = 0;
    for (index, byte) in rest.bytes().enumerate().skip(end) {
        match byte {
            b'[' | b'(' => depth += 1,
            _ if depth == 0 => break,
            b']' | b')' => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            end = index + 1;
        }
    }
    start..start + end
}
