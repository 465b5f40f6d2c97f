//! What can be read off source text without compiling it.

use std::collections::BTreeSet;

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// Splits source into words, literals, directives and single marks, each with its line.
fn tokens(source: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    let mut rest = source.strip_prefix(b"\xef\xbb\xbf").unwrap_or(source);
    let mut line = 1;
    let pieces = std::iter::from_fn(move || {
        let until = |is_end: &dyn Fn(usize) -> bool| {
            (1..rest.len()).find(|&i| is_end(i)).unwrap_or(rest.len())
        };
        let ends_line = |i: usize| rest[i] == b'\n' && !rest[..i].trim_ascii_end().ends_with(b"\\");
        let len = match *rest {
            [] => return None,
            [b'/', b'*', ..] => until(&|i| i > 3 && rest[..i].ends_with(b"*/")),
            [b'/', b'/', ..] => until(&ends_line),
            [b'#', ..] => until(&|i| ends_line(i) || rest[i..].starts_with(b"/*")),
            [quote @ (b'"' | b'\''), ..] => until(&|i| {
                rest[i] == b'\n' || i > 1 && rest[i - 1] == quote && rest[i - 2] != b'\\'
            }),
            [first, ..] if is_word_byte(first) => until(&|i| !is_word_byte(rest[i])),
            _ => 1,
        };
        let piece;
        (piece, rest) = rest.split_at(len);
        let start = line;
        line += piece.iter().filter(|&&byte| byte == b'\n').count() as u32;
        Some((start, piece))
    });
    pieces.filter(|(_, piece)| {
        !(piece[0].is_ascii_whitespace() || piece.starts_with(b"//") || piece.starts_with(b"/*"))
    })
}

/// The text of a directive after `#` and `name`.
fn directive<'a>(token: &'a [u8], name: &str) -> Option<&'a str> {
    let rest = token.strip_prefix(b"#")?.trim_ascii_start().strip_prefix(name.as_bytes())?;
    Some(rest.utf8_chunks().next()?.valid().trim())
}

/// The headers in angle brackets that are included before anything else is said.
pub fn leading_includes(source: &[u8]) -> Vec<String> {
    tokens(source)
        .filter(|(_, token)| directive(token, "pragma") != Some("once"))
        .map_while(|(_, token)| {
            Some(directive(token, "include")?.strip_prefix('<')?.split_once('>')?.0.to_owned())
        })
        .collect()
}

/// Adds the macros that a header tests, and the first part of each path that it includes.
pub fn directive_words(header: &[u8], words: &mut BTreeSet<String>) {
    let mut is_continued = false;
    for line in header.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii) {
        let condition = directive(line, "if").or_else(|| directive(line, "elif"));
        if is_continued || condition.is_some() {
            let names = line.split(|&byte| !is_word_byte(byte)).filter(|name| !name.is_empty());
            words.extend(names.map(|name| String::from_utf8_lossy(name).into_owned()));
            is_continued = line.ends_with(b"\\");
        } else if let Some(path) = directive(line, "include") {
            words.extend(path.split(['<', '>', '"', '/']).nth(1).map(str::to_owned));
        }
    }
}

/// Whether `name` is a word of the source.
pub fn mentions(source: &[u8], name: &str) -> bool {
    tokens(source).any(|(_, token)| token == name.as_bytes())
}

/// The names and lines of the kernel templates that the source defines.
pub fn kernel_templates(source: &[u8]) -> Vec<(String, u32)> {
    const NOT_NAMES: [&[u8]; 4] = [b"noexcept", b"requires", b"decltype", b"__attribute__"];
    let mut templates = Vec::new();
    let (mut head, mut depth) = (Vec::<(u32, &[u8])>::new(), 0usize);
    for (line, token) in tokens(source).filter(|(_, token)| token[0] != b'#') {
        match token {
            b";" | b"{" | b"}" if depth == 0 => {
                let words: Vec<&[u8]> = head.iter().map(|&(_, word)| word).collect();
                let is_template =
                    matches!(words[..], [b"template", b"<", first, ..] if first != b">");
                let is_name =
                    |pair: &&[(u32, &[u8])]| pair[1].1 == b"(" && !NOT_NAMES.contains(&pair[0].1);
                if token == b"{"
                    && is_template
                    && words.contains(&&b"__global__"[..])
                    && let Some(&[(line, name), _]) = head.windows(2).rfind(is_name)
                {
                    templates.push((String::from_utf8_lossy(name).into_owned(), line));
                }
                head.clear();
            }
            b")" => depth = depth.saturating_sub(1),
            _ => {
                head.extend((depth == 0).then_some((line, token)));
                depth += usize::from(token == b"(");
            }
        }
    }
    templates
}
