//! Joins the paths that meet at a block.

use std::rc::Rc;

use super::memory::Cell;
use super::value::Val;
use super::{Arrival, Exec, State};
use crate::path::{Path, Step};
use crate::term::{Cond, Terms};
use crate::trace::{Interval, LastBarrier};

/// How to tell which of several paths a thread came by.
pub struct Fork {
    prefix: Path,
    /// For each path, a condition that holds for it and for no other.
    pub taken: Vec<Cond>,
    /// The same, for a thread that came by no earlier one.
    tests: Vec<Cond>,
}

impl Exec<'_> {
    pub(super) fn fork(&mut self, paths: &[Path]) -> Fork {
        let all = &self.trace.paths;
        let prefix =
            paths.iter().copied().reduce(|a, b| all.common_prefix(a, b)).unwrap_or(self.state.path);
        let taken: Vec<Cond> = paths
            .iter()
            .map(|&path| all.guard(self.terms, path, prefix, |step| step.control))
            .collect();
        let mut tests: Vec<Cond> = Vec::new();
        for &cond in &taken {
            let open: Vec<Cond> = self
                .terms
                .conjuncts(cond)
                .into_iter()
                .filter(|&part| !tests.contains(&!part))
                .collect();
            tests.push(self.terms.all(open));
        }
        Fork { prefix, taken, tests }
    }

    /// The value that came along the path taken. A path without one never uses it.
    pub(super) fn merge_values(&mut self, fork: &Fork, values: &[Option<&Val>]) -> Option<Val> {
        let complete = values.iter().all(Option::is_some);
        let tests = if complete { &fork.tests } else { &fork.taken };
        let mut present =
            values.iter().zip(tests).filter_map(|(value, &test)| Some(((*value)?, test))).rev();
        let last = present.next()?.0.clone();
        let merged = present.fold(last, |others, (value, test)| self.choose(test, value, &others));
        Some(Val { source: self.record_merge(fork.prefix, &fork.taken, values), ..merged })
    }

    pub(super) fn merge(&mut self, mut arrivals: Vec<Arrival>) -> Arrival {
        if arrivals.len() == 1 {
            return arrivals.remove(0);
        }
        let paths: Vec<Path> = arrivals.iter().map(|arrival| arrival.state.path).collect();
        let fork = self.fork(&paths);
        let column = |index: usize| {
            arrivals.iter().map(|arrival| Some(&arrival.args[index])).collect::<Vec<_>>()
        };
        let args = (0..arrivals[0].args.len())
            .filter_map(|index| self.merge_values(&fork, &column(index)))
            .collect();
        let intervals = [0, 1, 2].map(|ordering| {
            let each: Vec<&Interval> =
                arrivals.iter().map(|arrival| &arrival.state.intervals[ordering]).collect();
            merge_intervals(self.terms, &fork, &each)
        });
        let cells = self.merge_cells(&fork, &arrivals);
        Arrival { state: State { path: self.merge_paths(&fork, &paths), intervals, cells }, args }
    }

    pub(super) fn merge_paths(&mut self, fork: &Fork, paths: &[Path]) -> Path {
        let suffixes: Vec<Vec<Step>> =
            paths.iter().map(|&path| self.trace.paths.since(path, fork.prefix)).collect();
        let mut either = |part: fn(&Step) -> Cond| {
            let lists: Vec<Vec<Cond>> = suffixes
                .iter()
                .map(|steps| steps.iter().map(part).filter(|&cond| cond != Cond::TRUE).collect())
                .collect();
            let any = any_of(self.terms, &lists.iter().map(Vec::as_slice).collect::<Vec<_>>());
            if self.terms.is_tautology(any) { Cond::TRUE } else { any }
        };
        let (control, staying) = (either(|step| step.control), either(|step| step.staying));
        let mut path = self
            .trace
            .paths
            .extend(fork.prefix, Step { fact: control, control, staying, repeats: None });
        for (steps, &taken) in suffixes.iter().zip(&fork.taken) {
            let learned = self
                .terms
                .all(steps.iter().filter(|step| step.fact != step.control).map(|step| step.fact));
            let fact = self.terms.implies(taken, learned);
            path = self.trace.paths.extend(path, Step::fact(fact));
        }
        path
    }

    fn merge_cells(&mut self, fork: &Fork, arrivals: &[Arrival]) -> Rc<Vec<Cell>> {
        let first = &arrivals[0].state.cells;
        if arrivals.iter().all(|arrival| Rc::ptr_eq(&arrival.state.cells, first)) {
            return first.clone();
        }
        let mut cells = Vec::new();
        for cell in first.iter() {
            let found = arrivals
                .iter()
                .map(|arrival| arrival.state.cells.iter().find(|other| other.same_place(cell)));
            if let Some(each) = found.collect::<Option<Vec<&Cell>>>() {
                let values: Vec<Option<&Val>> = each.iter().map(|cell| Some(&cell.value)).collect();
                let stored = each.iter().all(|cell| cell.stored);
                cells.extend(self.merge_values(fork, &values).map(|value| Cell {
                    value,
                    stored,
                    ..cell.clone()
                }));
            }
        }
        Rc::new(cells)
    }
}

/// The disjunction of conjunctions, factored by their common beginnings so that they cancel.
fn any_of(terms: &mut Terms, lists: &[&[Cond]]) -> Cond {
    if let [only] = lists {
        return terms.all(only.iter().copied());
    }
    if lists.iter().any(|list| list.is_empty()) {
        return Cond::TRUE;
    }
    let mut firsts: Vec<Cond> = lists.iter().map(|list| list[0]).collect();
    firsts.sort_unstable();
    firsts.dedup();
    let mut cases = Vec::new();
    for first in firsts {
        let rests: Vec<&[Cond]> =
            lists.iter().filter(|list| list[0] == first).map(|list| &list[1..]).collect();
        let rest = any_of(terms, &rests);
        cases.push(terms.and(first, rest));
    }
    terms.any(cases)
}

fn merge_intervals(terms: &mut Terms, fork: &Fork, intervals: &[&Interval]) -> Interval {
    if intervals.iter().all(|interval| *interval == intervals[0]) {
        return intervals[0].clone();
    }
    let mut merged: Vec<LastBarrier> = Vec::new();
    for (interval, &taken) in intervals.iter().zip(&fork.taken) {
        for last in interval.iter() {
            let when = terms.and(taken, last.when);
            match merged
                .iter_mut()
                .find(|other| other.mark == last.mark && other.counters == last.counters)
            {
                Some(other) => other.when = terms.or(other.when, when),
                None => merged.push(LastBarrier { when, ..last.clone() }),
            }
        }
    }
    Rc::new(merged)
}
