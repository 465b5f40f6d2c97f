//! `--write-contracts`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Error, Result};

use super::kernel::Proof;
use crate::error::Located;
use crate::{files, output};

/// Clauses by the line of their kernel. The instances of a template share theirs.
type Clauses = BTreeMap<u32, Vec<String>>;

/// Writes inferred preconditions above their kernels, and gives what went wrong.
pub fn write(proofs: &[Proof]) -> Vec<Error> {
    // What the instances at each place need, each distinct set once.
    let mut equations = BTreeMap::<_, BTreeSet<Vec<_>>>::new();
    for report in proofs.iter().map(|proof| &proof.checked.report) {
        let own = report.inferred.iter().filter(|clause| clause.contains(" == "));
        equations.entry(&report.position).or_default().insert(own.collect());
    }
    let mut by_file = BTreeMap::<_, Clauses>::new();
    for proof in proofs.iter().filter(|proof| !proof.checked.report.inferred.is_empty()) {
        let report = &proof.checked.report;
        if !proof.is_editable {
            let name = &report.name;
            output::print_warning(&format!(
                "`{name}` is not in your own source, so put its preconditions in warpvet.toml"
            ));
            continue;
        }
        if equations[&report.position].len() > 1 {
            let name = &report.name;
            output::print_warning(&format!(
                "`{name}` needs other equations than its template's other instances, so write them \
                 in terms of the template's parameters"
            ));
            continue;
        }
        let file = &report.position.file;
        let clauses =
            by_file.entry(file.canonicalize().unwrap_or_else(|_| file.clone())).or_default();
        clauses.entry(report.position.line).or_default().extend_from_slice(&report.inferred);
    }
    by_file
        .into_iter()
        .flat_map(|(file, clauses)| edit(&file, clauses).unwrap_or_else(|e| vec![e]))
        .collect()
}

/// A kernel with no place for its clauses is an error that does not stop the others.
fn edit(file: &Path, mut clauses: Clauses) -> Result<Vec<Error>> {
    let (source, mut errors) = (files::read(file)?, Vec::new());
    while !clauses.is_empty() {
        match warpvet_contract::write_requires(&source, &clauses) {
            Ok(edited) => {
                files::replace(file, &edited)?;
                output::print_message(&format!("wrote preconditions into {}", file.display()));
                break;
            }
            Err(no_place) => {
                clauses.remove(&no_place.line);
                let message =
                    format!("cannot write preconditions, since {no_place}; use warpvet.toml");
                errors.push(Located::new(file, no_place.line as usize, 0, message).into());
            }
        }
    }
    Ok(errors)
}
