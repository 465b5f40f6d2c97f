//! Reports as text, in the style of rustc.

mod excerpt;
mod program;
mod table;

use std::path::Path;

use annotate_snippets::{Group, Level, Message, Renderer, normalize_untrusted_str};
use warpvet_ir::finding::{Finding, KernelReport, Position, Related, Verdict};

use self::excerpt::Excerpts;
pub(crate) use self::program::program;
use crate::overview::Entry;
use crate::{
    InputError, ProofReport, RunReport, UncheckedTemplate, WaiverUse, Witness, list, shown,
};

pub(crate) fn proof(report: &ProofReport, color: bool, base: &Path) -> String {
    let mut page = Page::new(color, base);
    let entries = report.entries();
    // Conditional checks share one remedy, which the kernel's summary gives.
    for Entry { kernel, finding, witness, is_known, .. } in &entries {
        if finding.verdict != Verdict::Conditional && *is_known != Some(true) {
            page.finding(kernel.unwrap_or_default(), finding, *witness);
        }
    }
    report.waivers.iter().filter(|waiver| !waiver.used).for_each(|waiver| page.stale(waiver));
    report.unchecked.iter().for_each(|template| page.unchecked(template));
    // Errors are only counted here: the command line prints them on standard error.
    if report.kernels.is_empty() {
        return page.finish();
    }
    report.kernels.iter().for_each(|kernel| page.summary(&kernel.report, kernel.is_host));
    page.paragraphs.push(table::checks(&report.checks()));
    page.closing(report);
    if report.baseline.is_some() {
        let known = entries.iter().filter(|entry| entry.is_known == Some(true)).count();
        let new = counted(entries.len() - known, "new finding");
        page.lines(&[format!("baseline: {new}, and {known} that it already has")]);
    }
    page.finish()
}

pub(crate) fn run(report: &RunReport, color: bool, base: &Path) -> String {
    let mut page = Page::new(color, base);
    if !report.trace.is_empty() {
        let step = |Related { position, note }: &Related| {
            format!("{}:{}: {note}", shown(&position.file, base), position.line)
        };
        page.lines(&Vec::from_iter(report.trace.iter().map(step)));
    }
    report.findings.iter().for_each(|finding| page.finding(&report.kernel, finding, None));
    let mut lines = vec![format!("ran `{}` with {}", report.kernel, report.launch.summary())];
    lines.extend(report.unfinished.iter().map(|why| format!("stopped early: {why}")));
    lines.extend(report.gpu.iter().flat_map(|gpu| gpu.lines()));
    lines.push(format!("result: {}", report.status().name()));
    page.lines(&lines);
    page.finish()
}

pub(crate) fn error(error: &InputError, color: bool, base: &Path) -> String {
    let mut page = Page::new(color, base);
    page.error(error);
    page.finish()
}

struct Page<'a> {
    renderer: Renderer,
    base: &'a Path,
    excerpts: Excerpts<'a>,
    paragraphs: Vec<String>,
}

impl<'a> Page<'a> {
    fn new(color: bool, base: &'a Path) -> Self {
        let renderer = if color { Renderer::styled() } else { Renderer::plain() };
        Page { renderer, base, excerpts: Excerpts::new(base), paragraphs: Vec::new() }
    }

    fn finish(self) -> String {
        if self.paragraphs.is_empty() { String::new() } else { self.paragraphs.join("\n\n") + "\n" }
    }

    fn group(&mut self, group: Group<'_>) {
        self.paragraphs.push(self.renderer.render(&[group]));
    }

    fn lines(&mut self, lines: &[String]) {
        self.paragraphs.push(normalize_untrusted_str(&lines.join("\n")));
    }

    fn finding(&mut self, kernel: &str, finding: &Finding, witness: Option<&Witness>) {
        let mut notes = vec![match witness {
            Some(witness) => note("note", &format!("in `{kernel}`, with {}", witness.summary())),
            None => note("note", &format!("in `{kernel}`")),
        }];
        if let Some(witness) = witness.filter(|witness| !witness.contents.is_empty()) {
            notes.push(note("input", &witness.contents.join("; ")));
        }
        notes.extend(finding.help.iter().map(|help| note("help", help)));
        let replay = witness.and_then(|witness| witness.replay_command(self.base));
        notes.extend(replay.map(|command| note("replay", &command)));
        self.annotated(finding, notes);
    }

    fn annotated(&mut self, finding: &Finding, notes: Vec<Message<'static>>) {
        let Finding { verdict, message, .. } = finding;
        let title = match verdict {
            Verdict::Failed => Level::ERROR.primary_title(message),
            Verdict::Unproved => Level::WARNING.primary_title(format!("{verdict}: {message}")),
            _ => Level::NOTE.primary_title(format!("{verdict}: {message}")),
        };
        let excerpts = self.excerpts.of(&finding.position, &finding.related);
        self.group(title.id(finding.kind.to_string()).elements(excerpts).elements(notes));
    }

    fn unchecked(&mut self, template: &UncheckedTemplate) {
        let name = &template.name;
        let title = format!("unchecked: nothing instantiates the template `{name}`");
        let excerpts = self.excerpts.of(&template.position, &[]);
        let help = note("help", &format!("name its arguments: --instantiate '{name}<...>'"));
        self.group(Level::WARNING.primary_title(title).elements(excerpts).element(help));
    }

    fn stale(&mut self, waiver: &WaiverUse) {
        let excerpts = self.excerpts.of(&waiver.position, &[]);
        let help = note("help", "remove it, or move it to the line that it is for");
        self.group(
            Level::WARNING.primary_title(waiver.complaint()).elements(excerpts).element(help),
        );
    }

    fn error(&mut self, error: &InputError) {
        let message = error.message.trim_end();
        let (summary, detail) = message.split_once('\n').unwrap_or((message, ""));
        let excerpts = error.position.iter().flat_map(|position| self.excerpts.of(position, &[]));
        let mut text =
            self.renderer.render(&[Level::ERROR.primary_title(summary).elements(excerpts)]);
        for line in detail.lines() {
            text = text + "\n" + &normalize_untrusted_str(line);
        }
        self.paragraphs.push(text);
    }

    fn summary(&mut self, kernel: &KernelReport, is_host: bool) {
        let what = if is_host { "program" } else { "kernel" };
        let KernelReport { name, verdict, level, .. } = kernel;
        let Position { file, line, .. } = &kernel.position;
        let file = shown(file, self.base);
        let mut lines = vec![format!("{what} `{name}` ({file}:{line}): {verdict}, level {level}")];
        if !kernel.inferred.is_empty() {
            let kinds = (kernel.checks.iter())
                .filter(|((_, verdict), _)| *verdict == Verdict::Conditional)
                .map(|((kind, _), count)| format!("{count} {kind}"));
            lines.push(match list(kinds).as_str() {
                "" => "  these preconditions were inferred:".into(),
                kinds => format!("  conditional checks ({kinds}) hold under these preconditions:"),
            });
            lines.extend(kernel.inferred.iter().map(|clause| format!("    //@ requires {clause}")));
        }
        lines.extend(kernel.assumptions.iter().map(|sentence| format!("  assumed: {sentence}")));
        if !kernel.not_checked.is_empty() {
            let kinds = list(kernel.not_checked);
            lines.push(format!("  not checked, since this input cannot express it: {kinds}"));
        }
        self.lines(&lines);
    }

    fn closing(&mut self, report: &ProofReport) {
        let mut lines = Vec::new();
        let methods = report.methods();
        if !methods.is_empty() {
            let shares = methods.iter().map(|(method, count)| format!("{method} {count}"));
            lines.push(format!("proved by: {}", list(shares)));
        }
        lines.extend(report.caveats().iter().map(|caveat| format!("note: {caveat}")));
        if report.kernels.iter().any(|kernel| !kernel.report.inferred.is_empty()) {
            lines.push(
                "help: paste the preconditions above their kernel, or use --write-contracts".into(),
            );
        }
        let groups = [(false, "kernel"), (true, "program")]
            .map(|group| table::VERDICTS.map(|verdict| (group, verdict)));
        let kernels = groups.into_iter().flatten().filter_map(|((is_host, noun), verdict)| {
            let count = report
                .kernels
                .iter()
                .filter(|k| (k.is_host, k.report.verdict) == (is_host, verdict))
                .count();
            (count > 0).then(|| format!("{} {verdict}", counted(count, noun)))
        });
        let others =
            [(report.unchecked.len(), "unchecked template"), (report.errors.len(), "error")];
        let others = others.into_iter().filter(|&(count, _)| count > 0);
        let tally = list(kernels.chain(others.map(|(count, noun)| counted(count, noun))));
        lines.push(format!("result: {} ({tally})", report.status()));
        self.lines(&lines);
    }
}

fn note(name: &'static str, text: &str) -> Message<'static> {
    Level::NOTE.with_name(name).message(normalize_untrusted_str(text))
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
