//! Whether a launch's accesses leave no gap in a range of bytes.
//!
//! As for a read of unset memory, the thread that accesses each byte is guessed from the address's
//! digits, and the guess is then proved right.

use super::writer;
use crate::ledger::Question;
use crate::path::Paths;
use crate::term::{Atom, Cond, Poly, Range, Role, Subst, Terms, gcd};
use crate::trace::{Access, Trace};

/// Only so many accesses are tried.
const MAX_ACCESSES: usize = 16;

pub fn fills(
    terms: &mut Terms,
    trace: &Trace,
    accesses: &[&Access],
    bytes: std::ops::Range<i128>,
) -> bool {
    // The elements of a vector are one access.
    let mut runs: Vec<(&Access, i128)> = Vec::new();
    for &access in accesses {
        let Some(size) = access.bytes.as_constant() else { continue };
        match runs.last_mut() {
            Some((first, run))
                if first.path == access.path && &first.offset + *run == access.offset =>
            {
                *run += size;
            }
            _ => runs.push((access, size)),
        }
    }
    runs.retain(|(access, _)| !access.offset.atoms().any(|atom| terms.reads_data(atom)));
    runs.truncate(MAX_ACCESSES);
    let length = bytes.end.saturating_sub(bytes.start);
    if runs.is_empty() || length >= 1 << 62 {
        return false;
    }
    let unit = runs.iter().fold(length, |unit, run| gcd(unit, run.1));
    let piece = terms.var("piece", Range::new(0, length / unit - 1), Role::Local);
    let target = Poly::from(piece) * unit + bytes.start;
    let covers: Vec<Cond> =
        runs.into_iter().map(|run| cover(terms, trace, run, &target, unit)).collect();
    let gap = !terms.any(covers);
    Question::new(trace.inputs.facts.clone(), gap).refute(terms).is_some()
}

/// That a guessed instance of an access happens, and covers `unit` bytes at `target`.
fn cover(
    terms: &mut Terms,
    trace: &Trace,
    (access, bytes): (&Access, i128),
    target: &Poly,
    unit: i128,
) -> Cond {
    let inputs = &trace.inputs;
    let counters = access.loops.iter().map(|&index| trace.loops[index].counter);
    let free: Vec<Atom> =
        inputs.thread_vars.iter().chain(&inputs.block_vars).copied().chain(counters).collect();
    let (values, exists) = writer::guess(terms, trace, access, &free, &[], target);
    let happens = trace.certainly_follows(terms, access.path, Paths::ROOT);
    let mut instance = Subst::new(terms, values);
    let mut parts = vec![exists, instance.cond(terms, happens)];
    let start = instance.poly(terms, &access.offset);
    parts.extend([terms.le(&start, target), terms.le(&(target + unit), &(start + bytes))]);
    terms.all(parts)
}
