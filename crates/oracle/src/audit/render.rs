//! An audit's results as text and JSON.

use serde_json::{Value, json};

use super::{Audit, Sample, Standard};
use crate::Function;

const STANDARDS: [(Standard, &str, &str); 3] = [
    (Standard::Table, "table", "warpvet's table"),
    (Standard::Bound, "bound", "NVIDIA's error bounds"),
    (Standard::C, "c", "C's exception classes"),
];
const EXAMPLES_IN_TEXT: usize = 3;
const EXAMPLES_IN_JSON: usize = 32;

pub struct Report {
    pub gpu: String,
    pub compiler: String,
    pub seconds: f64,
    pub audits: Vec<Audit>,
}

impl Report {
    fn against(&self, standard: Standard) -> impl Iterator<Item = (&Function, &[Sample])> {
        let audits = self.audits.iter();
        audits.filter_map(move |audit| {
            Some((&audit.function, &audit.disagreements.get(&standard)?[..]))
        })
    }

    /// Otherwise a proof may be false on this GPU.
    pub fn table_holds(&self) -> bool {
        self.against(Standard::Table).next().is_none()
    }

    fn status(&self) -> &'static str {
        if self.table_holds() { "clean" } else { "failed" }
    }

    pub fn text(&self) -> String {
        let row = |name: &str, tried: &str, worst: &str| format!("{name:21}{tried:>10}  {worst}");
        let mut lines = vec![row("function", "inputs", "worst error, and its bound")];
        for Audit { function, tried, is_exhaustive, worst, .. } in &self.audits {
            let tried =
                if *is_exhaustive { format!("all 2^{}", tried.ilog2()) } else { tried.to_string() };
            let worst = worst
                .iter()
                .flatten()
                .map(|sample| format!("{} of {}", error(sample), sample.bound));
            lines.push(
                row(&function.name, &tried, &Vec::from_iter(worst).join("; "))
                    .trim_end()
                    .to_owned(),
            );
        }
        for (standard, _, title) in STANDARDS {
            let count = self.against(standard).count();
            lines.push(format!("\nfunctions that disagree with {title}: {count}"));
            for (function, samples) in self.against(standard) {
                let examples = examples(samples, EXAMPLES_IN_TEXT).into_iter();
                lines.extend(
                    examples.map(|sample| format!("  {}", complaint(standard, function, sample))),
                );
            }
        }
        let Report { gpu, compiler, seconds, audits } = self;
        lines.push(format!(
            "\naudited {} functions from {compiler} on {gpu} in {seconds:.0} s",
            audits.len()
        ));
        lines.push(format!("result: {}\n", self.status()));
        lines.join("\n")
    }

    pub fn json(&self) -> String {
        let functions = self.audits.iter().map(|audit| {
            let function = &audit.function;
            let disagreements = STANDARDS.map(|(standard, key, _)| {
                let samples = audit.disagreements.get(&standard).map_or(&[][..], Vec::as_slice);
                let examples = examples(samples, EXAMPLES_IN_JSON).into_iter();
                (key, Value::from_iter(examples.map(|sample| to_json(function, sample))))
            });
            json!({
                "name": function.name,
                "inputs": audit.tried,
                "exhaustive": audit.is_exhaustive,
                "worst": Value::from_iter(audit.worst.iter().flatten().map(|sample| to_json(function, sample))),
                "disagreements": Value::from_iter(disagreements),
            })
        });
        let document = json!({
            "version": 1,
            "status": self.status(),
            "gpu": self.gpu,
            "compiler": self.compiler,
            "seconds": self.seconds,
            "functions": Value::from_iter(functions),
        });
        format!("{document:#}\n")
    }
}

/// The worst, then others spread evenly from the least operands to the greatest.
fn examples(samples: &[Sample], count: usize) -> Vec<&Sample> {
    let Some(worst) = samples.iter().max_by(|a, b| a.share.total_cmp(&b.share)) else {
        return Vec::new();
    };
    let mut others =
        Vec::from_iter(samples.iter().filter(|sample| sample.operands != worst.operands));
    others.sort_by_key(|sample| sample.operands);
    others.dedup_by_key(|sample| sample.operands);
    let wanted = others.len().min(count - 1);
    let spread = (0..wanted).map(|index| others[index * (others.len() - 1) / (wanted - 1).max(1)]);
    [worst].into_iter().chain(spread).collect()
}

fn error(sample: &Sample) -> String {
    match sample.bound.absolute > 0.0 {
        true => format!("{:.2e}", sample.absolute),
        false => sample.ulps.to_string(),
    }
}

fn complaint(standard: Standard, function: &Function, sample: &Sample) -> String {
    let fact = format!("{} is {}", function.call(sample.operands), function.show(sample.result));
    let expected = function.show(sample.expected);
    match standard {
        Standard::C => format!(
            "{fact}; C gives {}",
            function.show(function.precise().evaluate(sample.operands))
        ),
        Standard::Table => format!("{fact}; the table expects {expected}"),
        Standard::Bound => format!(
            "{fact}, not {expected}: off by {}, where {} is allowed",
            error(sample),
            sample.bound
        ),
    }
}

fn to_json(function: &Function, sample: &Sample) -> Value {
    let operands = sample.operands[..function.arity()].iter().map(|bits| format!("{bits:#x}"));
    json!({
        "call": function.call(sample.operands),
        "operands": Value::from_iter(operands),
        "result": function.show(sample.result),
        "expected": function.show(sample.expected),
        "ulps": sample.ulps,
        "absolute": sample.absolute,
        "bound": sample.bound.to_string(),
    })
}
