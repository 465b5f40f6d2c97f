//! Writes the copies of the user's files.

use std::collections::BTreeMap;

use super::marker::TEXT;
use super::{File, Mark, Overlay, Role, Site};
use crate::lex::{self, Class};
use crate::query::Query;
use crate::source::{DirectiveKind, Outline};

/// Markers number their lines from here, far above any real file's.
const FIRST_LINE: u32 = 1_000_000_000;
/// The most lines that one mark is followed by.
const LINES_PER_MARK: u32 = 8;

/// A file that has insertions.
pub struct Copy {
    file: usize,
    /// Each offset where text may be inserted, with the line and the indentation that resume there.
    resumptions: BTreeMap<usize, (u32, usize)>,
}

impl Copy {
    pub fn new(overlay: &Overlay, file: usize, outline: &Outline) -> Option<Self> {
        let mut offsets = Vec::new();
        for site in &overlay.sites {
            offsets.extend(site.comment_end.filter(|_| site.file == file));
            if site.host == file {
                offsets.extend(site.declared_at.values().chain([&site.slot.offset]));
            }
        }
        let complaints = overlay.complaints.iter().filter(|complaint| complaint.file == file);
        offsets.extend(complaints.map(|complaint| complaint.offset));
        // An inactive branch's insertions still take up lines, and its `#line`s do not undo that.
        let first = *offsets.iter().min()?;
        let branches = outline.directives.iter().filter(|directive| {
            directive.start > first
                && matches!(directive.kind, DirectiveKind::Else | DirectiveKind::Endif)
        });
        offsets.extend(branches.map(|directive| directive.end));
        let resumption =
            |offset| (offset, (outline.presumed_line(offset), outline.line_prefix(offset).len()));
        Some(Copy { file, resumptions: offsets.into_iter().map(resumption).collect() })
    }
}

/// The text to insert at each offset of each file.
#[derive(Default)]
struct Insertions {
    texts: BTreeMap<(usize, usize), String>,
    marks: Vec<Mark>,
}

impl Insertions {
    fn add(&mut self, file: usize, offset: usize, text: &str) {
        self.texts.entry((file, offset)).or_default().push_str(text);
    }

    fn line(&mut self, mark: Mark) -> String {
        self.marks.push(mark);
        format!("#line {}\n", FIRST_LINE + (self.marks.len() as u32 - 1) * LINES_PER_MARK)
    }

    fn add_site(&mut self, number: usize, site: &Site) {
        let flag = format!("__warpvet_active_{number}");
        let (mut open, mut close) = (String::new(), String::new());
        if let Some(offset) = site.comment_end {
            self.add(site.file, offset, &format!("#define {flag}\n"));
            (open, close) = (format!("#ifdef {flag}\n"), "#endif\n".to_owned());
            if let Role::Requires { on_prototype: true, .. } = site.role {
                let line = self.line(Mark::Late(number));
                self.add(
                    site.file,
                    offset,
                    &format!("#ifdef {flag}_missed\n{line}#error\n#endif\n"),
                );
                self.add(
                    site.host,
                    site.slot.offset,
                    &format!("#ifndef {flag}\n#define {flag}_missed\n#endif\n"),
                );
            }
        }
        let mut calls = BTreeMap::from([(site.slot.offset, String::new())]);
        for (index, question) in site.questions.iter().enumerate() {
            let (subject, answer) = match &question.query {
                Query::Value(name) => (name.clone(), format!("__WARPVET_VALUE({name})")),
                Query::Shape(name) => (name.clone(), format!("__WARPVET_SHAPE({name})")),
                Query::Offset { base, field } => {
                    (format!("{base}.{field}"), format!("__WARPVET_OFFSET({field}, {base})"))
                }
            };
            let tokens = lex::code(&subject);
            let words = || {
                tokens.iter().filter(|token| token.class == Class::Word).map(|token| token.text())
            };
            let declared = tokens
                .iter()
                .enumerate()
                .filter(|(at, _)| *at == 0 || tokens[at - 1].text() != ".");
            let offset = declared.filter_map(|(_, token)| site.declared_at.get(token.text())).max();
            let macros = words()
                .filter(|word| site.may_name_macros && !matches!(*word, "and" | "or" | "not"));
            let condition: String = macros.map(|word| format!(" && !defined {word}")).collect();
            let line = self.line(Mark::Question(number, index));
            let call = format!(
                "#if 1{condition}\n{line}__warpvet_marker({number}, {index}, {answer}),\n#endif\n"
            );
            calls.entry(*offset.unwrap_or(&site.slot.offset)).or_default().push_str(&call);
        }
        for (offset, calls) in calls {
            let last = match offset == site.slot.offset {
                true => {
                    format!("__warpvet_marker({number}, {TEXT}, __WARPVET_EXPAND({}))", site.code)
                }
                false => "(void)0".to_owned(),
            };
            let line = self.line(Mark::Site(number));
            let (before, after) = (site.slot.before, site.slot.after);
            let marker = format!(
                "{open}{line}{before}(__WARPVET_RUN (\n{calls}{line}{last})){after}\n{close}"
            );
            self.add(site.host, offset, &marker);
        }
    }
}

impl Overlay {
    fn insertions(&self) -> Insertions {
        let mut insertions = Insertions::default();
        for (index, complaint) in self.complaints.iter().enumerate() {
            let line = insertions.line(Mark::Complaint(index));
            insertions.add(complaint.file, complaint.offset, &format!("{line}#error\n"));
        }
        for (number, site) in self.sites.iter().enumerate() {
            insertions.add_site(number, site);
        }
        let mut conditions: Vec<_> = self
            .sites
            .iter()
            .filter(|site| site.slot.is_condition)
            .map(|site| (site.host, site.slot.offset))
            .collect();
        conditions.dedup();
        conditions.into_iter().for_each(|(file, offset)| insertions.add(file, offset, "1\n"));
        insertions
    }

    /// The files to compile in place of some of `files`, which this was made from. Each has the
    /// path of the file that it stands for.
    pub fn copies(&mut self, files: &[File]) -> Vec<File> {
        let Insertions { texts, marks } = self.insertions();
        self.marks = marks;
        let write = |copy: &Copy| {
            let File { path, bytes: source } = &files[copy.file];
            let (mut bytes, mut copied) = (Vec::new(), 0);
            for (&offset, &(line, indent)) in &copy.resumptions {
                let text = texts.get(&(copy.file, offset)).map_or("", String::as_str);
                bytes.extend(&source[copied..offset]);
                bytes.extend(
                    format!("\n\n{text}#line {line}\n")
                        .bytes()
                        .chain(std::iter::repeat_n(b' ', indent)),
                );
                copied = offset;
            }
            bytes.extend(&source[copied..]);
            File { path: path.clone(), bytes }
        };
        self.copies.iter().map(write).collect()
    }

    pub(super) fn mark_at(&self, line: u32) -> Option<Mark> {
        self.marks.get((line.checked_sub(FIRST_LINE)? / LINES_PER_MARK) as usize).copied()
    }
}
