//! Decides the float checks.
//!
//! The executor leaves a `record` of where values come from. `graph` and `memory` turn it into
//! nodes for the floats that checks depend on, and `solve` gives each a `span` of values, using
//! `arithmetic`, the comparisons in `facts`, and `drift` for loops. What spans alone cannot show,
//! `relations` tries. Every step errs only toward more values.
//!
//! For what stays open, `clues` guides the search for a witness and `limits` guides inference.

pub mod arithmetic;
mod assertions;
mod bits;
mod blend;
pub mod clues;
mod drift;
mod facts;
mod graph;
mod integers;
pub mod limits;
mod matching;
mod memory;
mod norms;
mod ratio;
pub mod record;
mod reduction;
mod relations;
mod running;
mod softmax;
mod solve;
pub mod span;
mod team;
pub mod verdicts;

use std::collections::{BTreeMap, BTreeSet};

use warpvet_ir::{Check, Inst, Kind};

use self::graph::Graph;
pub use self::integers::Bounds;
pub use self::solve::{Input, Solver};
use crate::Task;
use crate::attempt::Attempt;
use crate::term::Terms;
use crate::trace::Trace;

/// Solves an execution's floats, with relations only if spans leave a check open.
pub fn study<T>(
    task: &Task,
    terms: &mut Terms,
    trace: &Trace,
    conclude: impl FnOnce(&mut Solver) -> T,
) -> T {
    let graph = Graph::new(task, terms, trace, false);
    let mut solver = Solver::new(task, terms, trace, &graph);
    solver.solve();
    if solver.doubts().is_empty() {
        return conclude(&mut solver);
    }
    let graph = Graph::new(task, terms, trace, true);
    let mut solver = Solver::new(task, terms, trace, &graph);
    solver.solve_with_relations();
    conclude(&mut solver)
}

/// The float checks that an attempt does not prove.
pub fn doubts(task: &Task, attempt: &mut Attempt) -> BTreeSet<Check> {
    let mut doubts = study(task, &mut attempt.terms, &attempt.trace, |solver| solver.doubts());
    let is_lost =
        |check: &Check| attempt.terms.overflowed || attempt.ledger.blocked.contains_key(check);
    doubts.extend(checks(task).filter(is_lost));
    doubts
}

/// Bounds on the result of each conversion to an integer.
pub fn conversions(task: &Task, terms: &mut Terms, trace: &Trace) -> BTreeMap<Inst, Bounds> {
    study(task, terms, trace, |solver| solver.conversions())
}

pub fn is_float(check: &Check) -> bool {
    Kind::floats().contains(check.kind)
}

pub fn checks<'a>(task: &Task<'a>) -> impl Iterator<Item = Check> + 'a {
    task.kernel.checks().filter(is_float)
}
