//! The user's files, with the verdict of each line's checks in the margin.

use std::collections::BTreeMap;
use std::path::Path;

use maud::{Markup, html};
use warpvet_ir::Kind;
use warpvet_ir::finding::{Method, Position, Verdict};

use crate::overview::Overview;
use crate::source::{SourceLines, decode};
use crate::{list, shown};

/// A longer file shows only the lines around its checks.
const WHOLE: usize = 2000;
const CONTEXT: u32 = 5;

/// The checks of one kind and verdict on one line.
#[derive(Default)]
struct Mark {
    count: u32,
    methods: Vec<Method>,
    /// The index of the first finding.
    finding: Option<usize>,
}

type Margin = BTreeMap<u32, BTreeMap<(Verdict, Kind), Mark>>;

pub(super) struct Listings<'a> {
    base: &'a Path,
    lines: SourceLines<'a>,
    /// The readable files, each with its number.
    files: BTreeMap<&'a Path, (usize, Margin)>,
}

impl<'a> Listings<'a> {
    pub fn new(overview: &'a Overview, base: &'a Path) -> Self {
        let mut listings = Listings { base, lines: SourceLines::new(base), files: BTreeMap::new() };
        for report in overview.kernels.iter().map(|kernel| &kernel.report) {
            listings.margin(&report.position);
            for site in &report.sites {
                if let Some(marks) = listings.margin(&site.position) {
                    let mark = marks.entry((site.verdict, site.kind)).or_default();
                    mark.count += site.count;
                    mark.methods.extend(site.method.filter(|new| !mark.methods.contains(new)));
                }
            }
        }
        for (index, entry) in overview.entries.iter().enumerate() {
            let finding = entry.finding;
            for related in finding.related.iter().chain(&entry.stack) {
                listings.margin(&related.position);
            }
            if let Some(marks) = listings.margin(&finding.position) {
                let mark = marks.entry((finding.verdict, finding.kind)).or_default();
                let has_card = finding.verdict != Verdict::Conditional;
                mark.finding = mark.finding.or(has_card.then_some(index));
            }
        }
        listings
    }

    fn margin(&mut self, position: &'a Position) -> Option<&mut BTreeMap<(Verdict, Kind), Mark>> {
        self.lines.at(position)?;
        let number = self.files.len();
        let (_, margin) = self.files.entry(&position.file).or_insert((number, Margin::new()));
        Some(margin.entry(position.line).or_default())
    }

    pub fn anchor(&self, position: &Position) -> Option<String> {
        let (number, margin) = self.files.get(position.file.as_path())?;
        margin.contains_key(&position.line).then(|| anchor(*number, position.line))
    }

    /// One line, marked from its column on.
    pub fn excerpt(&mut self, position: &Position) -> Markup {
        let Some(line) = self.lines.at(position) else { return html! {} };
        let text = decode(line);
        let span = crate::source::span(line, position.column);
        html! {
            pre.excerpt {
                span.number { (position.line) }
                (text[..span.start].trim_start()) mark { (text[span.clone()]) } (text[span.end..])
            }
        }
    }

    pub fn all(&mut self) -> Markup {
        html! {
            @if !self.files.is_empty() { h2 { "Source" } }
            @for (path, (number, margin)) in &self.files {
                details.file open[self.files.len() <= 10] {
                    summary { (shown(path, self.base)) }
                    table.source { (rows(self.lines.of(path), *number, margin)) }
                }
            }
        }
    }
}

fn rows(lines: &[Vec<u8>], file: usize, margin: &Margin) -> Markup {
    let is_shown = |&(line, _): &(u32, _)| {
        let mut near = margin.range(line.saturating_sub(CONTEXT)..=line + CONTEXT);
        lines.len() <= WHOLE || near.next().is_some()
    };
    html! {
        @for (line, text) in (1..).zip(lines).filter(is_shown) {
            @let marks = margin.get(&line);
            @let worst = marks.and_then(|marks| marks.keys().last()).map(|&(verdict, _)| verdict);
            tr id=[marks.map(|_| anchor(file, line))] class=[worst] {
                td.margin {
                    @for (&(verdict, kind), mark) in marks.into_iter().flatten() {
                        (chip(verdict, kind, mark))
                    }
                }
                td.number { (line) }
                td { (decode(text)) }
            }
        }
    }
}

/// A check that holds gets a sign, and any other its name.
fn chip(verdict: Verdict, kind: Kind, mark: &Mark) -> Markup {
    let by = if mark.methods.is_empty() { "" } else { " by " };
    let title = format!("{} {kind}: {verdict}{by}{}", mark.count.max(1), list(&mark.methods));
    html! {
        a.chip.(verdict) title=(title) href=[mark.finding.map(|index| format!("#finding-{index}"))] {
            @match verdict {
                Verdict::Proved => "✓",
                Verdict::Conditional => "if",
                Verdict::Waived => { "– " (kind) }
                Verdict::Unproved => { "? " (kind) }
                Verdict::Failed => { "✗ " (kind) }
            }
        }
    }
}

fn anchor(file: usize, line: u32) -> String {
    format!("file{file}-{line}")
}
