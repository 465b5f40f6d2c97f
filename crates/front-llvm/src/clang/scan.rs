//! What can be read off source text without compiling it.

use std::collections::BTreeSet;
use std::path::Path;

use warpvet_contract::Outline;

/// The text of a directive after `#` and `name`.
fn directive<'a>(line: &'a [u8], name: &str) -> Option<&'a str> {
    let rest = line.strip_prefix(b"#")?.trim_ascii_start().strip_prefix(name.as_bytes())?;
    Some(rest.utf8_chunks().next()?.valid().trim())
}

/// What a file says before any code or condition.
pub enum Leading {
    /// A header in angle brackets.
    Header(String),
    /// The definition of a macro.
    Macro(String),
}

/// Reads on into the headers in quotes that lie beside the file.
pub fn leading_directives(path: &Path, source: &[u8]) -> Vec<Leading> {
    let mut leading = Vec::new();
    read_leading(path, source, 0, &mut leading);
    leading
}

/// Gives `Some` if the file says nothing else.
fn read_leading(path: &Path, source: &[u8], depth: u32, leading: &mut Vec<Leading>) -> Option<()> {
    const MAX_DEPTH: u32 = 4;
    let outline = Outline::new(source);
    let lines: Vec<&[u8]> = (outline.directives.iter())
        .take_while(|directive| directive.before == 0)
        .map(|directive| &source[directive.start..directive.end])
        .collect();
    for &line in &lines[usize::from(is_guarded(&lines))..] {
        if let Some(name) = defined(line) {
            leading.push(Leading::Macro(name.to_owned()));
        } else if directive(line, "pragma") != Some("once") {
            let (bracket, rest) = directive(line, "include")?.split_at_checked(1)?;
            let name = rest.split_once(['>', '"'])?.0;
            match bracket {
                "<" => leading.push(Leading::Header(name.to_owned())),
                "\"" if depth < MAX_DEPTH => {
                    let header = Some(path.parent()?.join(name)).filter(|path| path.is_file())?;
                    read_leading(&header, &std::fs::read(&header).ok()?, depth + 1, leading)?;
                }
                _ => return None,
            }
        }
    }
    outline.code.is_empty().then_some(())
}

/// The names that a file includes, each with whether an `#if` other than its guard is around it.
pub fn includes(source: &[u8]) -> Vec<(String, bool)> {
    let lines = source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source).split(|&byte| byte == b'\n');
    let lines = Vec::from_iter(lines.map(<[u8]>::trim_ascii).filter(|line| line.starts_with(b"#")));
    let (mut depth, mut names) = (-i32::from(is_guarded(&lines)), Vec::new());
    for line in lines {
        depth += i32::from(directive(line, "if").is_some());
        depth -= i32::from(directive(line, "endif").is_some());
        let name = directive(line, "include").and_then(|rest| rest.split(['<', '>', '"']).nth(1));
        names.extend(name.map(|name| (name.to_owned(), depth > 0)));
    }
    names
}

fn defined(line: &[u8]) -> Option<&str> {
    directive(line, "define")?.split([' ', '\t', '(', '/']).next()
}

/// Whether a file's directives start with an include guard.
fn is_guarded(lines: &[&[u8]]) -> bool {
    matches!(lines, [test, definition, ..]
        if directive(test, "ifndef").is_some_and(|guard| Some(guard) == defined(definition)))
}

/// Adds the macros that a header tests, and the first part of each path that it includes. A word
/// too many costs only time, so comments need not be recognised.
pub fn directive_words(header: &[u8], words: &mut BTreeSet<String>) {
    let mut is_continued = false;
    for line in header.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
        if is_continued || directive(line, "if").or_else(|| directive(line, "elif")).is_some() {
            let names = line.split(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_');
            let names = names.filter(|name| !name.is_empty());
            words.extend(names.map(|name| String::from_utf8_lossy(name).into_owned()));
            is_continued = line.ends_with(b"\\");
        } else if let Some(path) = directive(line, "include") {
            let first = path.split(['<', '>', '"', '/']).nth(1);
            words.extend(first.filter(|first| !first.is_empty()).map(str::to_owned));
        }
    }
}
