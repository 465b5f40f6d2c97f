//! The closing table of checks by kind and verdict.

use std::collections::BTreeMap;

use warpvet_ir::finding::Verdict::{self, *};
use warpvet_ir::{Kind, Kinds};

pub(super) const VERDICTS: [Verdict; 5] = [Proved, Waived, Conditional, Unproved, Failed];

pub(super) fn checks(counts: &BTreeMap<(Kind, Verdict), u32>) -> String {
    let row = |name: &str, cells: [String; 5]| {
        let cells = VERDICTS.iter().zip(cells).map(|(verdict, cell)| {
            format!("{cell:>width$}", width = verdict.to_string().len() + 2)
        });
        format!("{name:19}{}", cells.collect::<String>())
    };
    let sums = |kinds: Kinds| {
        VERDICTS.map(|verdict| {
            match kinds.iter().filter_map(|kind| counts.get(&(kind, verdict))).sum::<u32>() {
                0 => ".".to_owned(),
                sum => sum.to_string(),
            }
        })
    };
    let present: Kinds = counts.keys().map(|&(kind, _)| kind).collect();
    let mut rows = vec![row("check", VERDICTS.map(|verdict| verdict.to_string()))];
    rows.extend(present.iter().map(|kind| row(kind.into(), sums(kind.into()))));
    rows.push(row("total", sums(present)));
    rows.join("\n")
}
