//! Writes `requires` clauses into a source file.

use std::collections::BTreeMap;

use crate::lex;
use crate::source::{Kernelness, Outline};

/// A kernel that contracts cannot be written above, such as one that a macro defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line} does not hold the name of exactly one kernel's definition")]
pub struct NoPlace {
    pub line: u32,
}

/// Gives `source` with `//@ requires` lines added above kernels, below the clauses that they have.
/// The keys are the lines of the kernels' names. Every other byte stays as it is.
pub fn write_requires(
    source: &[u8],
    clauses: &BTreeMap<u32, Vec<String>>,
) -> Result<Vec<u8>, NoPlace> {
    let outline = Outline::new(source);
    let mut starts = BTreeMap::<u32, Vec<usize>>::new();
    for kernel in outline.definitions().filter(|function| function.kernelness != Kernelness::No) {
        // Above a directive, the clause might fall into another branch than its kernel.
        let is_cut = |&index: &usize| !outline.directives_before(index).is_empty();
        let first = (kernel.start..=kernel.name).rfind(is_cut).unwrap_or(kernel.start);
        let line = outline.presumed_line(outline.code[kernel.name].start);
        starts.entry(line).or_default().push(outline.code[first].start);
    }
    let mut others = BTreeMap::<u32, Vec<usize>>::new();
    for (kernel, start) in outline.sycl_kernels() {
        let line = outline.presumed_line(outline.code[kernel.name].start);
        others.entry(line).or_default().push(outline.code[start].start);
    }
    others.into_iter().for_each(|(line, own)| _ = starts.entry(line).or_insert(own));
    let mut insertions = BTreeMap::new();
    for (&line, clauses) in clauses.iter().filter(|(_, clauses)| !clauses.is_empty()) {
        let Some(&[start]) = starts.get(&line).map(Vec::as_slice) else {
            return Err(NoPlace { line });
        };
        insertions.insert(start, lines_at(&outline, start, clauses));
    }
    let (mut edited, mut copied) = (Vec::new(), 0);
    for (start, text) in insertions {
        edited.extend([&source[copied..start], &text].concat());
        copied = start;
    }
    edited.extend(&source[copied..]);
    Ok(edited)
}

/// The text that puts `clauses` on lines of their own before `start`.
fn lines_at(outline: &Outline, start: usize, clauses: &[String]) -> Vec<u8> {
    let source = outline.source;
    let ending = |at: usize| Some(&source[at..at + lex::line_ending(&source[at..])?]);
    let ending = (start..source.len()).chain(0..start).find_map(ending).unwrap_or(b"\n");
    let prefix = outline.line_prefix(start);
    let prefix = prefix.strip_prefix(lex::BOM).unwrap_or(prefix);
    let indent = &prefix[..prefix.len() - prefix.trim_ascii_start().len()];
    let next_line = [ending, indent].concat();
    let mut text = if indent == prefix { Vec::new() } else { next_line.clone() };
    for (index, clause) in clauses.iter().enumerate() {
        if !clauses[..index].contains(clause) {
            let clause = clause.replace(['\r', '\n'], " ");
            text.extend([b"//@ requires ", clause.as_bytes(), &next_line].concat());
        }
    }
    text
}
