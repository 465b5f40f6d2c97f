//! Reports as SARIF 2.1.0, in the form that GitHub's code scanning reads.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use warpvet_ir::Kind;
use warpvet_ir::finding::{Position, Related, Verdict};

use crate::manual::{cwe, manual_page, summary};
use crate::overview::{Entry, Overview};
use crate::shown;
use crate::source::{SourceLines, decode};

const SCHEMA: &str = "https://json.schemastore.org/sarif-2.1.0.json";
const ROOT: &str = "%SRCROOT%";
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub(crate) fn render(overview: &Overview, base: &Path) -> String {
    let mut writer = Writer { base, lines: SourceLines::new(base), seen: HashMap::new() };
    let kinds = BTreeSet::from_iter(overview.entries.iter().map(|entry| entry.finding.kind));
    let results: Value = overview.entries.iter().map(|entry| writer.result(entry)).collect();
    let errors =
        overview.errors.iter().map(|error| ("error", error.position.as_ref(), &error.message));
    let warnings = overview.warnings.iter().map(|(position, text)| ("warning", *position, text));
    let notifications = errors.chain(warnings).map(|(level, position, text)| {
        let locations = position.map(|position| writer.location(position));
        json!({"level": level, "message": message(text), "locations": Value::from_iter(locations)})
    });
    let notifications = Value::from_iter(notifications);
    let sources = overview.record.iter().flat_map(|record| &record.sources);
    let artifacts = sources.map(
        |(path, hash)| json!({"location": writer.artifact(path), "hashes": {"sha-256": hash}}),
    );
    let root = format!("file://{}/", encode(base.to_string_lossy().trim_end_matches('/')));
    let document = json!({
        "$schema": SCHEMA,
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "warpvet",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": Value::from_iter(kinds.into_iter().map(rule)),
            }},
            "invocations": [{
                "executionSuccessful": overview.errors.is_empty(),
                "toolExecutionNotifications": notifications,
            }],
            "originalUriBaseIds": {ROOT: {"uri": root}},
            "artifacts": Value::from_iter(artifacts),
            "columnKind": "unicodeCodePoints",
            "results": results,
            "properties": {"status": overview.status, "caveats": overview.caveats},
        }],
    });
    format!("{document:#}\n")
}

fn rule(kind: Kind) -> Value {
    let tags = cwe(kind).iter().map(|id| format!("external/cwe/cwe-{id}"));
    json!({
        "id": kind.to_string(),
        "shortDescription": {"text": kind.to_string()},
        "fullDescription": {"text": summary(kind)},
        "help": {"text": manual_page(kind), "markdown": manual_page(kind)},
        "properties": {"tags": Value::from_iter(tags.chain(["correctness".to_owned()]))},
    })
}

struct Writer<'a> {
    base: &'a Path,
    lines: SourceLines<'a>,
    /// How often each fingerprint has come. Equal ones would be taken for one alert.
    seen: HashMap<String, u32>,
}

impl Writer<'_> {
    fn result(&mut self, entry: &Entry) -> Value {
        let finding = entry.finding;
        let level = match finding.verdict {
            Verdict::Failed => "error",
            Verdict::Unproved => "warning",
            _ => "note",
        };
        let related = finding.related.iter().enumerate().map(|(id, related)| {
            let mut location = self.noted(related);
            location["id"] = (id + 1).into();
            location
        });
        let related = Value::from_iter(related);
        let occurrence =
            *self.seen.entry(entry.fingerprint.clone()).and_modify(|n| *n += 1).or_insert(1);
        let mut result = json!({
            "ruleId": finding.kind.to_string(),
            "level": level,
            "message": message(&sentences(entry)),
            "locations": [self.location(&finding.position)],
            "relatedLocations": related,
            "occurrenceCount": entry.count.max(1),
            "partialFingerprints": {"warpvet/v1": format!("{}:{occurrence}", entry.fingerprint)},
            "properties": {"verdict": finding.verdict.to_string(), "kernel": entry.kernel},
        });
        if !entry.stack.is_empty() {
            let frames = entry.stack.iter().map(|frame| json!({"location": self.noted(frame)}));
            result["stacks"] = json!([{"frames": Value::from_iter(frames)}]);
        }
        if finding.verdict == Verdict::Waived {
            result["suppressions"] =
                json!([{"kind": "inSource", "justification": finding.message}]);
        }
        if let Some(is_known) = entry.is_known {
            result["baselineState"] = if is_known { "unchanged" } else { "new" }.into();
        }
        result
    }

    fn noted(&mut self, Related { position, note }: &Related) -> Value {
        let mut location = self.location(position);
        location["message"] = message(note);
        location
    }

    fn location(&mut self, position: &Position) -> Value {
        let mut place = json!({"artifactLocation": self.artifact(&position.file)});
        if position.line > 0 {
            place["region"] = json!({"startLine": position.line});
            if let Some(bytes) = (position.column as usize).checked_sub(1) {
                let before = self.lines.at(position).and_then(|line| line.get(..bytes));
                let characters = before.map_or(bytes, |before| decode(before).chars().count());
                place["region"]["startColumn"] = (characters + 1).into();
            }
        }
        json!({"physicalLocation": place})
    }

    fn artifact(&self, file: &Path) -> Value {
        let path = shown(file, self.base);
        match path.starts_with('/') {
            true => json!({"uri": format!("file://{}", encode(&path))}),
            false => json!({"uri": encode(&path), "uriBaseId": ROOT}),
        }
    }
}

fn sentences(entry: &Entry) -> String {
    let finding = entry.finding;
    let mut lines = vec![match finding.verdict {
        Verdict::Failed => finding.message.clone(),
        verdict => format!("{verdict}: {}", finding.message),
    }];
    lines.extend(entry.kernel.map(|kernel| format!("kernel: {kernel}")));
    lines.extend(entry.witness.map(|witness| format!("with: {}", witness.summary())));
    if finding.verdict == Verdict::Conditional {
        lines.extend(entry.inferred.iter().map(|clause| format!("//@ requires {clause}")));
    }
    lines.extend(finding.help.iter().map(|help| format!("help: {help}")));
    lines.join("\n")
}

/// Brackets would start a link, and braces a placeholder.
fn message(text: &str) -> Value {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\\' | '[' | ']' => escaped.push('\\'),
            '{' | '}' => escaped.push(character),
            _ => {}
        }
        escaped.push(character);
    }
    json!({"text": escaped})
}

fn encode(path: &str) -> String {
    utf8_percent_encode(path, ESCAPED).to_string()
}
