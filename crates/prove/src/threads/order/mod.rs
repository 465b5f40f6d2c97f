//! What keeps two accesses from racing, besides the barriers of a block and of a whole warp.
//!
//! | file | rule |
//! |---|---|
//! | `groups` | barriers of some lanes, of some warps, or of the grid |
//! | `clusters` | a cluster's barrier, and its blocks' shared memory |
//! | `rounds`, `phases` | what comes before an mbarrier's phase ends, and after |
//! | `signals` | what a release and an acquire carry, for the next three |
//! | `flags` | a read that sees a write comes after it |
//! | `tickets` | a count of all arrivals comes after each |
//! | `locks` | the holders of a lock come one after another |
//! | `counters` | additions to one counter give different results |
//!
//! Each rule gives a condition that holds if the two accesses happen and are not ordered. The race
//! check adds it to its question.

pub mod clusters;
pub mod counters;
mod flags;
pub mod groups;
mod locks;
pub mod phases;
pub mod rounds;
mod signals;
mod tickets;

use std::rc::Rc;

use rustc_hash::FxHashMap;
use warpvet_ir::{Check, Initial, Kind, Queue, Scope};

use super::convergence::Trust;
use super::twin;
use crate::Task;
use crate::algebra::{self, Effort};
use crate::clause::stored_scalar;
use crate::ledger::{Lead, Ledger, Question};
use crate::path::Path;
use crate::routes::Routes;
use crate::term::{Atom, Cond, Head, Poly, Subst, Terms};
use crate::trace::{Access, Exchange, Trace};

/// What is known of a trace's synchronisation, for any pair of accesses.
pub struct Order<'a> {
    task: &'a Task<'a>,
    trace: &'a Trace,
    routes: Routes<'a>,
    trust: Trust,
    /// The gatherings at which every member of a group meets the others.
    groups: Vec<groups::Trusted>,
    /// The rest are by the index of an exchange, and are found when first needed.
    writers: FxHashMap<usize, Option<Rc<[usize]>>>,
    counters: FxHashMap<usize, Cond>,
    locks: FxHashMap<usize, Option<Rc<locks::Lock>>>,
}

/// One of two accesses. The second is spoken of in renamed variables.
#[derive(Clone, Copy)]
struct Side<'a> {
    index: usize,
    access: &'a Access,
    is_renamed: bool,
}

/// Two accesses of different threads.
struct Pair<'a, 'p> {
    order: &'p mut Order<'a>,
    terms: &'p mut Terms,
    other: &'p mut Subst,
    /// The scope that holds both threads.
    scope: Scope,
}

/// One execution of an exchange, or if that never happens a value on which nothing depends.
struct Instance {
    exchange: usize,
    result: Poly,
    /// The thread's indexes, its block's and the iterations.
    args: Vec<Poly>,
    /// Turns the exchange's own variables into those.
    at: Subst,
}

impl<'a> Order<'a> {
    /// Also decides the checks of the gatherings, and blocks those that background copies hide.
    pub fn new(
        task: &'a Task<'a>,
        terms: &mut Terms,
        trace: &'a Trace,
        ledger: &mut Ledger,
        trust: Trust,
    ) -> Self {
        block_untimed(task, trace, ledger);
        let mut groups = groups::decide(task, terms, trace, ledger, trust);
        groups.extend(clusters::decide(task, terms, trace, ledger));
        Order { groups, ..Order::without_groups(task, trace, trust) }
    }

    fn without_groups(task: &'a Task<'a>, trace: &'a Trace, trust: Trust) -> Self {
        let (groups, writers, counters, locks) = Default::default();
        let routes = Routes::new(task.kernel, task.survey);
        Order { task, trace, routes, trust, groups, writers, counters, locks }
    }

    /// Narrows the question whether access `first` races with the renamed access `second`, of
    /// another thread within `scope`.
    pub fn narrow(
        &mut self,
        terms: &mut Terms,
        other: &mut Subst,
        scope: Scope,
        [first, second]: [usize; 2],
        question: &mut Question,
    ) {
        let trace = self.trace;
        let has_others = scope > Scope::Thread
            && (!self.groups.is_empty()
                || trace.exchanges.iter().any(|each| each.result.is_some()));
        if !has_others && trace.phases.is_empty()
            || algebra::refutes(terms, &question.facts, question.fault, Effort::Quick)
        {
            return;
        }
        let [a, b] = [(first, false), (second, true)].map(|(index, is_renamed)| Side {
            index,
            access: &trace.accesses[index],
            is_renamed,
        });
        let may_signal = [a, b].iter().all(|side| {
            let space = self.task.kernel.objects[side.access.object].space;
            self.task.survey.signalling.may_order(space) && !side.access.is_mbarrier()
        });
        let mut pair = Pair { order: self, terms, other, scope };
        let mut parts = vec![question.fault, !pair.phase_between(a, b)];
        if has_others {
            parts.extend([pair.distinct_counts(a, b), pair.one_last_ticket(a, b)]);
        }
        // An asynchronous copy does not end where its instruction does.
        if has_others && !a.access.asynchronous && !b.access.asynchronous {
            parts.push(!pair.gathered_between(a, b));
            for (earlier, later) in [(a, b), (b, a)] {
                parts.push(pair.unsignalled(earlier, later, may_signal));
            }
            parts.extend(may_signal.then(|| !pair.hold_one_lock(a, b)));
        }
        question.fault = terms.all(parts);
    }

    fn access_of(&self, exchange: usize) -> &'a Access {
        &self.trace.accesses[self.trace.exchanges[exchange].access]
    }

    fn exchange_of(&self, access: usize) -> Option<usize> {
        self.trace.exchanges.binary_search_by_key(&access, |each| each.access).ok()
    }

    /// The accesses that may write where an exchange is, if they are all known and of its width.
    fn writers(&mut self, terms: &mut Terms, exchange: usize) -> Option<Rc<[usize]>> {
        let (trace, own) = (self.trace, self.access_of(exchange));
        let is_known = trace.unknown.is_empty()
            && trace.strays.iter().all(|&(_, writes)| !writes)
            && !self.task.survey.mapped.contains(own.object)
            && self.task.kernel.objects[own.object].may_alias.is_empty();
        let find = || {
            let mut other = twin(terms, &[]);
            let (mut found, width) = (Vec::new(), own.bytes.as_constant().filter(|_| is_known)?);
            let writes = |(_, write): &(usize, &Access)| write.writes && write.object == own.object;
            for (index, write) in trace.accesses.iter().enumerate().filter(writes) {
                let gap = other.poly(terms, &write.offset) - &own.offset;
                let bytes = other.poly(terms, &write.bytes);
                let ends = [terms.lt(&gap, &own.bytes), terms.lt(&-bytes, &gap)];
                let facts = [
                    trace.paths.facts(own.path),
                    other.conds(terms, &trace.paths.facts(write.path)),
                ]
                .concat();
                let (overlaps, askew) = (terms.all(ends), !terms.divides(width, &gap));
                if !algebra::refutes(terms, &facts, overlaps, Effort::Quick) {
                    let is_alike = write.bytes == own.bytes
                        && !write.asynchronous
                        && algebra::refutes(terms, &facts, askew, Effort::Quick);
                    found.push(is_alike.then_some(index)?);
                }
            }
            Some(found.into())
        };
        self.writers.entry(exchange).or_insert_with(find).clone()
    }

    /// The constant that a plain store gives to a place that starts unset, before any atomic
    /// write. The checks for unset reads and for races see to it that it is there in time.
    fn initializer(&self, exchange: usize, write: usize) -> Option<i128> {
        let (own, write) = (self.access_of(exchange), &self.trace.accesses[write]);
        let is_checked = self.task.kernel.insts[own.inst]
            .checks
            .is_superset(Kind::Uninitialized | Kind::DataRace)
            && !self.task.waives_races;
        let is_unset = self.task.kernel.objects[own.object].initial == Initial::Unset;
        let mut atomics = self
            .trace
            .accesses
            .iter()
            .filter(|each| each.object == own.object && each.atomic.is_some());
        let is_first = atomics.all(|atomic| !self.routes.leads(atomic.inst, write.inst));
        write
            .value
            .as_ref()?
            .as_constant()
            .filter(|_| is_checked && is_unset && is_first && write.atomic.is_none())
    }

    /// What the place of an exchange holds before any atomic writes it, in the range of the
    /// exchange's result, and the other accesses that write it.
    fn history(&mut self, terms: &mut Terms, exchange: usize) -> Option<(Poly, Vec<usize>)> {
        let (own, data) = (self.access_of(exchange), &self.trace.exchanges[exchange]);
        let writers = self.writers(terms, exchange)?;
        let (first, later): (Vec<usize>, Vec<usize>) =
            writers.iter().partition(|&&write| self.initializer(exchange, write).is_some());
        let mut values = first.iter().filter_map(|&write| self.initializer(exchange, write));
        let initial = match self.task.kernel.objects[own.object].initial {
            Initial::Input => {
                let scalar = stored_scalar(self.task.kernel, own.object, data.ty);
                let value = terms.input(own.object, scalar, own.offset.clone());
                terms.mark_read(&value);
                value
            }
            _ => values.next().filter(|&value| values.all(|other| other == value))?.into(),
        };
        Some((terms.wrap(&initial, terms.atom_range(data.result?)), later))
    }

    /// The executions of exchanges whose results `conds` speak of.
    fn instances(&self, terms: &Terms, conds: &[Cond]) -> Vec<Instance> {
        let instance = |atom: Atom| {
            let Head::Apply(_) = terms.head(atom) else { return None };
            let is_its = |each: &Exchange| {
                each.result.is_some_and(|own| terms.head(own) == terms.head(atom))
            };
            let exchange = self.trace.exchanges.iter().position(is_its)?;
            let vars = terms
                .node(self.trace.exchanges[exchange].result?)
                .args
                .iter()
                .filter_map(Poly::as_atom);
            let args = terms.node(atom).args.clone();
            let at = Subst::new(terms, vars.zip(args.clone()));
            Some(Instance { exchange, result: atom.into(), args, at })
        };
        terms.reachable(conds).into_iter().filter_map(instance).collect()
    }
}

impl Pair<'_, '_> {
    fn poly(&mut self, side: Side, poly: &Poly) -> Poly {
        if side.is_renamed { self.other.poly(self.terms, poly) } else { poly.clone() }
    }

    fn cond(&mut self, side: Side, cond: Cond) -> Cond {
        if side.is_renamed { self.other.cond(self.terms, cond) } else { cond }
    }

    /// That each of `vars` has this value for one side.
    fn has_values(&mut self, side: Side, vars: &[Atom], values: &[Poly]) -> Cond {
        let each: Vec<Cond> = vars
            .iter()
            .zip(values)
            .map(|(&var, value)| {
                let own = self.poly(side, &var.into());
                self.terms.eq(&own, value)
            })
            .collect();
        self.terms.all(each)
    }
}

/// Gives up on a check, if it is made, but has a witness looked for on `path`.
pub fn doubt(
    task: &Task,
    trace: &Trace,
    ledger: &mut Ledger,
    check: Check,
    path: Path,
    reason: &str,
) {
    if task.kernel.insts[check.inst].checks.contains(check.kind) {
        ledger.block(check, reason);
        let question = Question::new(trace.paths.facts(path), Cond::TRUE);
        ledger.leads.push(Lead { checks: [check][..].into(), question });
    }
}

/// Gives up on the races and unset reads of objects that a background copy may still be using.
fn block_untimed(task: &Task, trace: &Trace, ledger: &mut Ledger) {
    let mut untimed = trace.untimed.clone();
    let unfollowed = |each: &&Access| each.signalled && trace.phases.is_empty();
    let copies = trace.accesses.iter().filter(unfollowed);
    untimed.extend(copies.map(|copy| (copy.object, Queue::Signalled)));
    untimed.sort_by_key(|&(object, queue)| (object, queue as u8));
    untimed.dedup();
    for (object, queue) in untimed.into_iter().filter(|each| task.survey.writes.contains(each.0)) {
        let reason = match queue {
            Queue::Matrix => {
                "`wgmma` reads this memory across other synchronisation, which only the simulator follows"
            }
            Queue::Bulk => {
                "a bulk copy uses this memory across other synchronisation, which only the simulator follows"
            }
            _ => {
                "a copy that completes on an mbarrier uses this memory, and the mbarrier's phases are not regular enough to follow"
            }
        };
        let aliases = &task.kernel.objects[object].may_alias;
        for access in trace
            .accesses
            .iter()
            .filter(|each| each.object == object || aliases.contains(&each.object))
        {
            let kinds = task.kernel.insts[access.inst].checks
                & (Kind::DataRace | Kind::SameValueRace | Kind::Uninitialized);
            kinds.iter().for_each(|kind| ledger.block(Check { inst: access.inst, kind }, reason));
        }
        // One lead is enough to have launches tried.
        let writes = |each: &&Access| each.object == object && each.writes;
        if let Some(write) = trace.accesses.iter().rfind(writes) {
            doubt(
                task,
                trace,
                ledger,
                Check { inst: write.inst, kind: Kind::DataRace },
                write.path,
                reason,
            );
        }
    }
}
