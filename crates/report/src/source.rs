//! The lines of the user's files.

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use warpvet_ir::finding::Position;

pub(crate) struct SourceLines<'a> {
    base: &'a Path,
    files: HashMap<PathBuf, Vec<Vec<u8>>>,
}

impl<'a> SourceLines<'a> {
    pub fn new(base: &'a Path) -> Self {
        SourceLines { base, files: HashMap::new() }
    }

    /// As bytes, since that is what columns count. An unreadable file has none.
    pub fn of(&mut self, file: &Path) -> &[Vec<u8>] {
        self.files.entry(file.to_owned()).or_insert_with(|| read_lines(&self.base.join(file)))
    }

    pub fn at(&mut self, position: &Position) -> Option<&[u8]> {
        let index = (position.line as usize).checked_sub(1)?;
        self.of(&position.file).get(index).map(Vec::as_slice)
    }
}

pub(crate) fn decode(line: &[u8]) -> String {
    String::from_utf8_lossy(line).replace('\u{feff}', "")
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

/// What a column marks in the decoded line. An unknown column marks all of it.
pub(crate) fn span(line: &[u8], column: u32) -> Range<usize> {
    let text = decode(line);
    match (column as usize).checked_sub(1) {
        Some(column) if column < line.len() => {
            token(&text, text.floor_char_boundary(decode(&line[..column]).len()))
        }
        _ => text.trim_end().len() - text.trim().len()..text.trim_end().len(),
    }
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
