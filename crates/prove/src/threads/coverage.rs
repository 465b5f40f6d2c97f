//! Whether a launch's accesses leave no gap in a range of bytes.
//!
//! As for a read of unset memory, the thread that accesses each byte is guessed from the address's
//! digits, and the guess is then proved right.

use std::collections::BTreeSet;

use super::writer;
use crate::ledger::Question;
use crate::path::Paths;
use crate::term::{Atom, Cond, Poly, Range, Role, Subst, Terms, gcd};
use crate::trace::{Access, Trace};

/// Only so many are tried.
const MAX_RUNS: usize = 16;

/// Accesses that adjoin, as a vector's elements do, or that unrolling has evenly spaced.
struct Run {
    access: Access,
    bytes: i128,
    /// The variable in the offset that picks one of those that are spaced.
    member: Option<Atom>,
}

/// The accesses that lie at `gaps` from `first`.
fn runs(terms: &mut Terms, first: &Access, gaps: &BTreeSet<i128>) -> Vec<Run> {
    let Some(size) = first.bytes.as_constant() else { return Vec::new() };
    let mut pieces: Vec<(i128, i128)> = Vec::new();
    for &gap in gaps {
        match pieces.last_mut() {
            Some((start, bytes)) if *start + *bytes == gap => *bytes += size,
            _ => pieces.push((gap, size)),
        }
    }
    let run = |shift: Poly, bytes, member| Run {
        access: Access { offset: &first.offset + shift, ..first.clone() },
        bytes,
        member,
    };
    if let [(start, bytes), (second, _), ..] = pieces[..]
        && pieces.iter().zip(0..).all(|(&piece, n)| piece == (start + n * (second - start), bytes))
    {
        let member = terms.var("member", Range::new(0, pieces.len() as i128 - 1), Role::Local);
        return vec![run(Poly::from(member) * (second - start) + start, bytes, Some(member))];
    }
    pieces.into_iter().map(|(start, bytes)| run(start.into(), bytes, None)).collect()
}

pub fn fills(
    terms: &mut Terms,
    trace: &Trace,
    accesses: &[&Access],
    bytes: std::ops::Range<i128>,
) -> bool {
    let mut families: Vec<(&Access, BTreeSet<i128>)> = Vec::new();
    for &access in accesses {
        if access.offset.atoms().any(|atom| terms.reads_data(atom)) {
            continue;
        }
        let gap = |first: &Access| {
            let is_alike = first.path == access.path && first.bytes == access.bytes;
            (&access.offset - &first.offset).as_constant().filter(|_| is_alike)
        };
        match families.iter_mut().find_map(|(first, gaps)| Some((gap(first)?, gaps))) {
            Some((gap, gaps)) => _ = gaps.insert(gap),
            None => families.push((access, [0].into())),
        }
    }
    let mut runs: Vec<Run> =
        families.iter().flat_map(|(first, gaps)| runs(terms, first, gaps)).collect();
    runs.truncate(MAX_RUNS);
    let length = bytes.end.saturating_sub(bytes.start);
    if runs.is_empty() || length >= 1 << 62 {
        return false;
    }
    let unit = runs.iter().fold(length, |unit, run| gcd(unit, run.bytes));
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
    Run { access, bytes, member }: Run,
    target: &Poly,
    unit: i128,
) -> Cond {
    let inputs = &trace.inputs;
    let counters = access.loops.iter().map(|&index| trace.loops[index].counter);
    let free: Vec<Atom> = inputs
        .thread_vars
        .iter()
        .chain(&inputs.block_vars)
        .copied()
        .chain(counters)
        .chain(member)
        .collect();
    let (values, exists) = writer::guess(terms, trace, &access, &free, &[], target);
    let happens = trace.certainly_follows(terms, access.path, Paths::ROOT);
    let mut instance = Subst::new(terms, values);
    let mut parts = vec![exists, instance.cond(terms, happens)];
    let start = instance.poly(terms, &access.offset);
    parts.extend([terms.le(&start, target), terms.le(&(target + unit), &(start + bytes))]);
    terms.all(parts)
}
