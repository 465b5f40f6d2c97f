//! Reports as one HTML file that needs no other, and runs no script.

mod diagram;
mod listing;

use std::collections::BTreeMap;
use std::path::Path;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use warpvet_ir::finding::{KernelReport, Level, Position, Related, Verdict};

use self::listing::Listings;
use crate::manual::{cwe, summary};
use crate::overview::{Entry, Overview};
use crate::{Record, shown, totals};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub(crate) fn render(overview: &Overview, base: &Path) -> String {
    let mut page = Page { base, listings: Listings::new(overview, base) };
    // Conditional checks share one remedy, which their kernel gives.
    let mut entries: Vec<_> = overview.entries.iter().enumerate().collect();
    entries.retain(|(_, entry)| entry.finding.verdict != Verdict::Conditional);
    entries.sort_by_key(|(_, entry)| (entry.is_known, std::cmp::Reverse(entry.finding.verdict)));
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { "warpvet: " (overview.status) }
                style { (PreEscaped(include_str!("html/style.css"))) }
            }
            body {
                header { h1 { "warpvet" } (badge(&overview.status)) }
                (page.problems(overview))
                @if !overview.kernels.is_empty() {
                    div.columns { (page.kernels(overview)) (checks(overview)) }
                }
                @if !entries.is_empty() {
                    h2 { "Findings" }
                    @for (index, entry) in entries { (page.finding(index, entry)) }
                }
                (page.listings.all())
                @if let Some(record) = overview.record { (page.record(record)) }
                footer { @for caveat in &overview.caveats { p { "Note: " (caveat) } } }
            }
        }
    };
    document.into_string() + "\n"
}

struct Page<'a> {
    base: &'a Path,
    listings: Listings<'a>,
}

impl Page<'_> {
    fn problems(&self, overview: &Overview) -> Markup {
        html! {
            @for error in overview.errors {
                pre.card.failed {
                    @if let Some(position) = &error.position { (self.place(position)) ": " }
                    (error.message)
                }
            }
            @for (position, text) in &overview.warnings {
                p.card.unproved {
                    @if let Some(position) = position { (self.place(position)) ": " }
                    (text)
                }
            }
        }
    }

    fn kernels(&self, overview: &Overview) -> Markup {
        let mut by_level = BTreeMap::<Level, Vec<&KernelReport>>::new();
        for kernel in overview.kernels {
            by_level.entry(kernel.report.level).or_default().push(&kernel.report);
        }
        html! {
            section {
                h2 { "Kernels" }
                @for (level, kernels) in by_level {
                    h3.level.(level) { (level) " " small { (meaning(level)) } }
                    @for kernel in kernels { (self.kernel(kernel)) }
                }
            }
        }
    }

    fn kernel(&self, kernel: &KernelReport) -> Markup {
        html! {
            details.kernel open[kernel.verdict == Verdict::Conditional] {
                summary {
                    code { (kernel.name) } " " (badge(&kernel.verdict.to_string())) " "
                    (self.place(&kernel.position))
                }
                @if !kernel.inferred.is_empty() {
                    pre { @for clause in &kernel.inferred { "//@ requires " (clause) "\n" } }
                }
                ul {
                    @for sentence in &kernel.assumptions { li { "Assumed: " (sentence) } }
                    @for kind in kernel.not_checked { li { "Not checked: " (kind) } }
                    @for (method, count) in &kernel.methods { li { "Proved by " (method) ": " (count) } }
                }
            }
        }
    }

    fn finding(&mut self, index: usize, entry: &Entry) -> Markup {
        let finding = entry.finding;
        html! {
            article.card.(finding.verdict) id={ "finding-" (index) } {
                p.tags {
                    (badge(&finding.verdict.to_string())) " "
                    b title=(summary(finding.kind)) { (finding.kind) }
                    @for id in cwe(finding.kind) { " · CWE-" (id) }
                    @if let Some(kernel) = entry.kernel { " · in " code { (kernel) } }
                    " · " (self.place(&finding.position))
                    @if entry.count > 1 { " · " (entry.count) " times" }
                    @if entry.is_known == Some(true) { " · in the baseline" }
                }
                h3 { (finding.message) }
                (self.listings.excerpt(&finding.position))
                @for related in &finding.related {
                    (self.noted(related))
                    (self.listings.excerpt(&related.position))
                }
                @if let Some(diagram) = &finding.diagram { (diagram::render(diagram)) }
                dl {
                    @if let Some(witness) = entry.witness {
                        dt { "With" } dd { (witness.summary()) }
                        @if !witness.contents.is_empty() {
                            dt { "Input" } dd { (witness.contents.join("; ")) }
                        }
                        @if let Some(command) = witness.replay_command(self.base) {
                            dt { "Replay" } dd { code { (command) } }
                        }
                    }
                    @if let Some(help) = &finding.help { dt { "Help" } dd { (help) } }
                    @if !entry.stack.is_empty() {
                        dt { "Host" } dd { @for frame in &entry.stack { (self.noted(frame)) } }
                    }
                }
            }
        }
    }

    fn noted(&self, Related { position, note }: &Related) -> Markup {
        html! { p.note { (note) " · " (self.place(position)) } }
    }

    fn place(&self, position: &Position) -> Markup {
        html! {
            a href=[self.listings.anchor(position).map(|anchor| format!("#{anchor}"))] {
                (shown(&position.file, self.base))
                @if position.line > 0 { ":" (position.line) }
            }
        }
    }

    fn record(&self, record: &Record) -> Markup {
        html! {
            h2 { "Record" }
            dl {
                @for (tool, version) in &record.tools { dt { (tool) } dd { (version) } }
                @for command in &record.commands { dt { "Command" } dd { code { (command) } } }
                @for (path, hash) in &record.sources {
                    dt { "SHA-256" } dd { code { (hash) } " " (shown(path, self.base)) }
                }
            }
        }
    }
}

fn checks(overview: &Overview) -> Markup {
    let counts = totals(overview.kernels.iter().flat_map(|kernel| &kernel.report.checks));
    let mut kinds: Vec<_> = counts.keys().map(|&(kind, _)| kind).collect();
    let mut verdicts: Vec<_> = counts.keys().map(|&(_, verdict)| verdict).collect();
    kinds.dedup();
    verdicts.sort();
    verdicts.dedup();
    html! {
        section {
            h2 { "Checks" }
            table.checks {
                tr { th {} @for verdict in &verdicts { th { (verdict) } } }
                @for kind in kinds {
                    tr {
                        th title=(summary(kind)) { (kind) }
                        @for &verdict in &verdicts {
                            td.(verdict) { @if let Some(count) = counts.get(&(kind, verdict)) { (count) } }
                        }
                    }
                }
            }
        }
    }
}

fn badge(status: &str) -> Markup {
    html! { span.badge.(status) { (status) } }
}

fn meaning(level: Level) -> &'static str {
    match level {
        Level::None => "not wholly understood",
        Level::Stone => "wholly understood",
        Level::Bronze => "no uninitialised read, race or barrier fault",
        Level::Silver => "every default check proved",
        Level::Gold => "silver, and every ensures proved",
    }
}
