//! Data races: no two threads' conflicting accesses overlap between the same barriers.
//!
//! Accesses that differ only by a uniform offset are first tried as one family, and split only if
//! that fails, so that an unrolled kernel needs far fewer questions than it has pairs.

use std::collections::{BTreeMap, BTreeSet};

use warpvet_ir::finding::Method;
use warpvet_ir::{Check, Inst, Kind, ObjectId, Scope, Space};

use super::convergence::Trust;
use super::layouts::Layouts;
use super::order::{Order, clusters};
use super::{agree, precedes, twin};
use crate::Task;
use crate::algebra::{self, Effort};
use crate::enumerate::Overlap;
use crate::ledger::{Ledger, Question};
use crate::path::Path;
use crate::term::{Cond, Head, Poly, Range, Role, Subst, Terms, gcd};
use crate::trace::{Access, Interval, Mark, Ordering, Trace};

/// A check with more open questions than this is given up.
const MAX_LEADS: usize = 12;
/// About what it costs to build a question.
const STEPS_PER_QUESTION: i64 = 30;
const MAX_OPEN_ACCESSES: usize = 4;

/// Where the second thread is.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Relation {
    /// Only an asynchronous copy can race with its own thread.
    SameThread,
    SameBlock,
    OtherBlock,
}

/// Some accesses, as one whose offset ranges over all of theirs.
struct Span {
    path: Path,
    offset: Poly,
}

struct Races<'a, 'o> {
    order: &'a mut Order<'o>,
    task: &'a Task<'a>,
    terms: &'a mut Terms,
    trace: &'a Trace,
    ledger: &'a mut Ledger,
    trust: Trust,
    relation: Relation,
    other: Subst,
    leads: BTreeMap<Inst, usize>,
    layouts: Layouts,
}

pub fn decide(task: &Task, terms: &mut Terms, trace: &Trace, ledger: &mut Ledger, trust: Trust) {
    let inputs = &trace.inputs;
    let order = &mut Order::new(task, terms, trace, ledger, trust);
    for relation in [Relation::SameThread, Relation::SameBlock, Relation::OtherBlock] {
        let (possible, shared) = match relation {
            Relation::SameThread => {
                (task.survey.has_async, [&inputs.thread_vars[..], &inputs.block_vars].concat())
            }
            Relation::SameBlock => (!inputs.thread_vars.is_empty(), inputs.block_vars.clone()),
            Relation::OtherBlock => (!inputs.block_vars.is_empty(), Vec::new()),
        };
        if possible {
            let other = twin(terms, &shared);
            Races {
                order,
                task,
                terms,
                trace,
                ledger,
                trust,
                relation,
                other,
                leads: BTreeMap::new(),
                layouts: Layouts::default(),
            }
            .decide_all();
        }
    }
    for &(stray, stray_writes) in &trace.strays {
        let targets = task.survey.targets(task.kernel, task.kernel.insts[stray].args[0]);
        let copies = task.kernel.insts[stray].args.len() > 2;
        for access in trace.accesses.iter().filter(|access| {
            (stray_writes || access.writes) && (copies || targets.contains(&access.object))
        }) {
            for check in race_checks(task, access.inst) {
                ledger.block(
                    check,
                    "another access, whose object is not known, may touch the same memory",
                );
            }
        }
    }
}

fn race_checks(task: &Task, inst: Inst) -> impl Iterator<Item = Check> {
    (task.kernel.insts[inst].checks & (Kind::DataRace | Kind::SameValueRace))
        .iter()
        .map(move |kind| Check { inst, kind })
}

/// Whether a load that was presumed to see an object's first contents does: no other thread
/// writes its place, and its own thread does not do so earlier.
pub fn sees_first_contents(task: &Task, terms: &mut Terms, trace: &Trace, load: usize) -> bool {
    let object = trace.accesses[load].object;
    let aliases = &task.kernel.objects[object].may_alias;
    let stores = trace.accesses.iter().enumerate().filter(|(_, store)| {
        store.writes && (store.object == object || aliases.contains(&store.object))
    });
    trace.strays.iter().all(|&(_, writes)| !writes)
        && sees_none_of(terms, trace, load, stores.map(|store| store.0))
}

/// Whether a load, whose races are checked, never reads what one of these accesses wrote.
pub fn sees_none_of(
    terms: &mut Terms,
    trace: &Trace,
    load: usize,
    stores: impl IntoIterator<Item = usize>,
) -> bool {
    let (read, inputs) = (&trace.accesses[load], &trace.inputs);
    let mut other = twin(terms, &[]);
    let same_thread =
        agree(terms, &mut other, &[&inputs.thread_idx[..], &inputs.block_idx].concat());
    stores.into_iter().all(|index| {
        let store = &trace.accesses[index];
        let theirs = (other.poly(terms, &read.offset), other.poly(terms, &read.bytes));
        let overlaps =
            overlapping(terms, &Overlap([(store.offset.clone(), store.bytes.clone()), theirs]));
        let mut earlier = precedes(terms, trace, index, load, &mut other);
        if are_alternatives(trace, store, read) {
            let counters = read.loops.iter().map(|&index| trace.loops[index].counter.into());
            let same_iteration = agree(terms, &mut other, &Vec::from_iter(counters));
            earlier = terms.and(earlier, !same_iteration);
        }
        // With no barrier at all, another thread's store would be a race, which is checked.
        let meets = !trace.meetings.is_empty() || !trace.gatherings.is_empty();
        let ordered = if meets { !same_thread } else { Cond::FALSE };
        let own = terms.and(same_thread, earlier);
        let matters = terms.or(own, ordered);
        let facts =
            [trace.paths.facts(store.path), other.conds(terms, &trace.paths.facts(read.path))]
                .concat();
        let fault = terms.and(overlaps, matters);
        store.object == read.object && Question::new(facts, fault).refute(terms).is_some()
    })
}

/// Whether two accesses in the same loops lie on the two sides of a branch.
fn are_alternatives(trace: &Trace, a: &Access, b: &Access) -> bool {
    let fork = trace.paths.common_prefix(a.path, b.path);
    let [own, other] = [a, b].map(|access| trace.paths.since(access.path, fork));
    a.loops == b.loops
        && own.iter().any(|step| other.iter().any(|opposite| opposite.control == !step.control))
}

fn overlapping(terms: &mut Terms, Overlap([(a, a_bytes), (b, b_bytes)]): &Overlap) -> Cond {
    let ends = [terms.lt(a, &(b + b_bytes)), terms.lt(b, &(a + a_bytes))];
    terms.all(ends)
}

impl Races<'_, '_> {
    fn access(&self, index: usize) -> &Access {
        &self.trace.accesses[index]
    }

    fn interval(&self, access: &Access) -> Interval {
        let shared = self.task.kernel.objects[access.object].space == Space::Shared;
        access.intervals[if shared { Ordering::Shared } else { Ordering::Global } as usize].clone()
    }

    /// Whether barriers can keep accesses to this object apart.
    fn uses_barriers(&self, object: ObjectId) -> bool {
        let has_async = self.task.survey.has_async
            && self
                .trace
                .accesses
                .iter()
                .any(|access| access.asynchronous && access.object == object);
        self.relation == Relation::SameBlock && self.trust.barriers && !has_async
    }

    fn decide_all(&mut self) {
        let objects = &self.task.kernel.objects;
        let mut by_object: BTreeMap<ObjectId, Vec<usize>> = BTreeMap::new();
        for (index, access) in self.trace.accesses.iter().enumerate() {
            let visible = match objects[access.object].space {
                Space::Private => false,
                Space::Shared => {
                    self.relation != Relation::OtherBlock
                        || self.task.survey.mapped.contains(access.object)
                }
                Space::Global | Space::Constant => true,
            };
            if visible && self.task.survey.writes.contains(access.object) {
                by_object.entry(access.object).or_default().push(index);
            }
        }
        let families: BTreeMap<ObjectId, Vec<Vec<usize>>> = by_object
            .into_iter()
            .map(|(object, accesses)| (object, self.families(object, accesses)))
            .collect();
        for (&object, own) in &families {
            for (a, b) in self.concurrent_families(object, own) {
                self.decide_families(&own[a], &own[b]);
            }
            for others in objects[object]
                .may_alias
                .iter()
                .filter(|&&other| other > object)
                .filter_map(|other| families.get(other))
            {
                own.iter().for_each(|a| others.iter().for_each(|b| self.decide_families(a, b)));
            }
        }
    }

    fn families(&self, object: ObjectId, accesses: Vec<usize>) -> Vec<Vec<usize>> {
        let uses_barriers = self.uses_barriers(object);
        let mut families: Vec<Vec<usize>> = Vec::new();
        let mut numbers = rustc_hash::FxHashMap::default();
        for index in accesses {
            let access = self.access(index);
            let local = access
                .offset
                .partition(|mono, _| mono.atoms().any(|atom| self.terms.is_local(atom)))
                .0;
            let timing = (self.relation != Relation::OtherBlock)
                .then(|| (access.intervals.clone(), access.clock.clone()));
            let alone = (!uses_barriers
                && self.task.survey.has_async
                && self.relation == Relation::SameThread)
                .then_some(index);
            let key = (
                local,
                access.bytes.clone(),
                access.writes,
                access.atomic,
                (access.asynchronous, access.signalled, access.owner.clone()),
                access.loops.clone(),
                timing,
                alone,
            );
            let number = *numbers.entry(key).or_insert(families.len());
            families.resize(families.len().max(number + 1), Vec::new());
            families[number].push(index);
        }
        families
            .iter_mut()
            .for_each(|family| family.sort_by_key(|&index| &self.trace.accesses[index].offset));
        families
    }

    /// The pairs of families, of which one writes, that may lie between the same barriers.
    fn concurrent_families(
        &self,
        object: ObjectId,
        families: &[Vec<usize>],
    ) -> BTreeSet<(usize, usize)> {
        let mut by_mark: BTreeMap<Mark, Vec<usize>> = BTreeMap::new();
        for (number, family) in families.iter().enumerate() {
            let marks = if self.uses_barriers(object) {
                self.interval(self.access(family[0])).iter().map(|last| last.mark).collect()
            } else {
                vec![Mark::Start]
            };
            marks.into_iter().for_each(|mark| by_mark.entry(mark).or_default().push(number));
        }
        let mut pairs = BTreeSet::new();
        for numbers in by_mark.values() {
            for &a in numbers.iter().filter(|&&a| self.access(families[a][0]).writes) {
                pairs.extend(numbers.iter().map(|&b| (a.min(b), a.max(b))));
            }
        }
        pairs
    }

    fn conflict(&self, a: &Access, b: &Access) -> bool {
        let needed = match (self.relation, self.task.kernel.objects[a.object].space) {
            (Relation::OtherBlock, Space::Shared) => Scope::Cluster,
            (Relation::OtherBlock, _) => Scope::Device,
            _ => Scope::Block,
        };
        let both_atomic =
            [a, b].iter().all(|access| access.atomic.is_some_and(|scope| scope >= needed));
        (a.writes || b.writes)
            && !both_atomic
            && (self.relation != Relation::SameThread || a.asynchronous || b.asynchronous)
    }

    /// With an allowance, a few open questions settle it that an access's object gets a shadow.
    fn is_shadowed(&self, access: usize) -> bool {
        let object = self.access(access).object;
        let is_open = |it: &&Access| it.object == object && self.leads.contains_key(&it.inst);
        self.task.allowance.is_some()
            && self.leads.len() > MAX_OPEN_ACCESSES
            && self.trace.accesses.iter().filter(is_open).count() > MAX_OPEN_ACCESSES
    }

    fn decide_families(&mut self, a: &[usize], b: &[usize]) {
        if !self.conflict(self.access(a[0]), self.access(b[0])) {
            return;
        }
        let checks: Vec<Check> = a
            .iter()
            .chain(b)
            .flat_map(|&index| race_checks(self.task, self.access(index).inst))
            .collect();
        if self.terms.is_exhausted() || self.is_shadowed(a[0]) {
            return checks
                .into_iter()
                .for_each(|check| self.ledger.block(check, crate::OUT_OF_TIME));
        }
        if self.relation == Relation::SameBlock && self.tables_differ(a, b) {
            return self.ledger.credit(&checks, Method::Enumeration);
        }
        let spans = self.span(a).zip(self.span(b));
        let blurred = spans
            .as_ref()
            .and_then(|(first, second)| self.blurred(first).zip(self.blurred(second)));
        let is_pair = a.len() == 1 && b.len() == 1;
        for (first, second) in blurred.into_iter().chain(spans.filter(|_| !is_pair)) {
            let question = self.question((a[0], first), (b[0], second));
            if algebra::refutes(self.terms, &question.facts, question.fault, Effort::Quick) {
                return self.ledger.credit(&checks, Method::Algebra);
            }
        }
        if is_pair {
            return self.decide_pair(a[0], b[0]);
        }
        let (larger, smaller) = if a.len() >= b.len() { (a, b) } else { (b, a) };
        let (left, right) = larger.split_at(larger.len() / 2);
        if a == b {
            [(left, left), (left, right), (right, right)]
                .into_iter()
                .for_each(|(a, b)| self.decide_families(a, b));
        } else {
            [left, right].into_iter().for_each(|half| self.decide_families(half, smaller));
        }
    }

    fn tables_differ(&mut self, a: &[usize], b: &[usize]) -> bool {
        const MAX_PAIRS: usize = 256;
        let Trace { accesses, inputs, .. } = self.trace;
        let mut pairs =
            a.iter().flat_map(|&a| b.iter().map(move |&b| [&accesses[a], &accesses[b]]));
        a.len() * b.len() <= MAX_PAIRS
            && pairs.all(|pair| {
                self.layouts.keep_threads_apart(self.terms, inputs, &mut self.other, pair)
                    == Some(true)
            })
    }

    fn blurred(&mut self, span: &Span) -> Option<Span> {
        let offset = self.layouts.blurred(self.terms, &self.trace.inputs, &span.offset)?;
        Some(Span { path: span.path, offset })
    }

    /// One access that covers a family, if their offsets lie along one line.
    fn span(&mut self, family: &[usize]) -> Option<Span> {
        let start = self.access(family[0]).offset.clone();
        let path = family
            .iter()
            .map(|&index| self.access(index).path)
            .reduce(|a, b| self.trace.paths.common_prefix(a, b))?;
        let gaps: Vec<Poly> =
            family.iter().map(|&index| &self.access(index).offset - &start).collect();
        let Some(first) = gaps.iter().find(|gap| !gap.is_zero()) else {
            return Some(Span { path, offset: start });
        };
        let direction =
            first.div_floor(first.terms().iter().fold(0, |content, term| gcd(content, term.1)));
        let multiple = |gap: &Poly| {
            Some(gap.div_rem(&direction)).filter(|(_, rest)| rest.is_zero())?.0.as_constant()
        };
        let multiples: Vec<i128> = gaps.iter().map(multiple).collect::<Option<_>>()?;
        let unit = multiples.iter().fold(0, |unit, &multiple| gcd(unit, multiple));
        let range =
            multiples.iter().map(|multiple| Range::point(multiple / unit)).reduce(Range::hull)?;
        let member = self.terms.var("member", range, Role::Local);
        Some(Span { path, offset: start + direction * unit * Poly::from(member) })
    }

    fn decide_pair(&mut self, first: usize, second: usize) {
        let [a, b] = [first, second].map(|index| &self.trace.accesses[index]);
        let checks: Vec<Check> =
            race_checks(self.task, a.inst).chain(race_checks(self.task, b.inst)).collect();
        if [a, b]
            .iter()
            .all(|access| self.leads.get(&access.inst).is_some_and(|&leads| leads >= MAX_LEADS))
        {
            return checks.into_iter().for_each(|check| {
                self.ledger.block(check, "it may conflict with many other accesses")
            });
        }
        if checks.is_empty() {
            return;
        }
        let span = |access: &Access| Span { path: access.path, offset: access.offset.clone() };
        let mut question = self.question((first, span(a)), (second, span(b)));
        let values = a
            .value
            .as_ref()
            .zip(b.value.as_ref())
            .filter(|_| a.bytes == b.bytes && a.object == b.object);
        if let Some((own, theirs)) =
            values.filter(|_| checks.iter().all(|check| check.kind == Kind::DataRace))
        {
            if algebra::refutes(self.terms, &question.facts, question.fault, Effort::Quick) {
                return self.ledger.credit(&checks, Method::Algebra);
            }
            let (value, offset) =
                (self.other.poly(self.terms, theirs), self.other.poly(self.terms, &b.offset));
            let alike = [self.terms.eq(own, &value), self.hold_one_reduction(first, second)];
            let harmless = [self.terms.any(alike), self.terms.eq(&a.offset, &offset)];
            let harmless = self.terms.all(harmless);
            question.fault = self.terms.and(question.fault, !harmless);
        }
        let scope = match self.relation {
            Relation::SameThread => Scope::Thread,
            Relation::SameBlock => Scope::Block,
            Relation::OtherBlock => Scope::Device,
        };
        self.order.narrow(self.terms, &mut self.other, scope, [first, second], &mut question);
        if !self.ledger.ask(self.task, self.terms, &checks, question) {
            [a, b].iter().for_each(|access| *self.leads.entry(access.inst).or_default() += 1);
        }
    }

    /// That two stores are one, made by lanes that a butterfly has left with the same value.
    fn hold_one_reduction(&mut self, first: usize, second: usize) -> Cond {
        let (access, inputs) = (&self.trace.accesses[first], &self.trace.inputs);
        if first != second || access.butterfly == 0 || self.relation != Relation::SameBlock {
            return Cond::FALSE;
        }
        let kept = Poly::from(i128::from(!access.butterfly));
        let group = self.terms.bitwise(Head::And, &inputs.rank(), &kept);
        let parts = [agree(self.terms, &mut self.other, &[group]), self.is_same_instance(access)];
        self.terms.all(parts)
    }

    /// Whether two spans race, each timed as the access with the given number.
    fn question(
        &mut self,
        (first, own): (usize, Span),
        (second, theirs): (usize, Span),
    ) -> Question {
        let (trace, inputs) = (self.trace, &self.trace.inputs);
        let (a, b) = (&trace.accesses[first], &trace.accesses[second]);
        let their_place =
            (self.other.poly(self.terms, &theirs.offset), self.other.poly(self.terms, &b.bytes));
        let overlap = Some(Overlap([(own.offset, a.bytes.clone()), their_place]))
            .filter(|_| a.object == b.object);
        let overlaps =
            overlap.as_ref().map_or(Cond::TRUE, |overlap| overlapping(self.terms, overlap));
        let one_copy = clusters::one_owner(self.task, self.terms, inputs, &mut self.other, [a, b]);
        let overlaps = self.terms.and(overlaps, one_copy);
        if overlaps == Cond::FALSE {
            return Question::new(Vec::new(), Cond::FALSE);
        }
        let distinct = match self.relation {
            Relation::SameThread => Cond::TRUE,
            Relation::SameBlock => !agree(self.terms, &mut self.other, &inputs.thread_idx),
            Relation::OtherBlock => !agree(self.terms, &mut self.other, &inputs.block_idx),
        };
        let concurrent = self.concurrent(first, second);
        let other_block = (self.relation == Relation::OtherBlock)
            .then(|| inputs.block_idx.clone().map(|index| self.other.poly(self.terms, &index)));
        let mut facts = trace.paths.facts(own.path);
        self.terms.charge(STEPS_PER_QUESTION);
        let their_facts = self.other.conds(self.terms, &trace.paths.facts(theirs.path));
        facts.extend(their_facts.into_iter().filter(|fact| !trace.paths.everywhere.contains(fact)));
        Question {
            facts,
            fault: self.terms.all([overlaps, distinct, concurrent]),
            overlap,
            other_block,
        }
    }

    fn concurrent(&mut self, first: usize, second: usize) -> Cond {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        match self.relation {
            Relation::OtherBlock => Cond::TRUE,
            Relation::SameBlock if !self.trust.barriers => Cond::TRUE,
            _ if a.asynchronous || b.asynchronous => self.in_flight_together(first, second),
            _ => {
                let between_barriers = self.same_interval(&self.interval(a), &self.interval(b));
                let [own, theirs] = [a, b].map(|access| &access.intervals[Ordering::Warp as usize]);
                if !self.trust.warp_syncs || *own == self.interval(a) && *theirs == self.interval(b)
                {
                    return between_barriers;
                }
                let warp = self.trace.inputs.warp(self.terms);
                let (same_warp, between_syncs) =
                    (agree(self.terms, &mut self.other, &[warp]), self.same_interval(own, theirs));
                let unordered = self.terms.implies(same_warp, between_syncs);
                self.terms.and(between_barriers, unordered)
            }
        }
    }

    fn same_interval(&mut self, own: &Interval, theirs: &Interval) -> Cond {
        let mut cases = Vec::new();
        for a in own.iter() {
            for b in theirs.iter().filter(|b| b.mark == a.mark) {
                let b = b.substitute(self.terms, &mut self.other);
                let same: Vec<Cond> =
                    a.counters.iter().zip(&b.counters).map(|(a, b)| self.terms.eq(a, b)).collect();
                cases.push(self.terms.all(same.into_iter().chain([a.when, b.when])));
            }
        }
        self.terms.any(cases)
    }

    /// That neither access is over, and known to be, before the other starts.
    fn in_flight_together(&mut self, first: usize, second: usize) -> Cond {
        let (a, b) = (&self.trace.accesses[first], &self.trace.accesses[second]);
        let own = &a.clock;
        let space = usize::from(self.task.kernel.objects[a.object].space != Space::Shared);
        let [barriers, committed, completed, published] =
            [&b.clock.barriers[space], &b.clock.committed, &b.clock.completed, &b.clock.published]
                .map(|count| self.other.poly(self.terms, count));
        let ends = if self.relation == Relation::SameThread {
            let earlier = precedes(self.terms, self.trace, first, second, &mut self.other);
            let later = if first == second { self.is_same_instance(a) } else { Cond::FALSE };
            let a_over =
                if a.asynchronous { self.terms.lt(&own.committed, &completed) } else { earlier };
            let b_over =
                if b.asynchronous { self.terms.lt(&committed, &own.completed) } else { !earlier };
            [a_over, b_over, later]
        } else {
            // One thread's counts speak for another's only if all count alike.
            let counts = [a, b]
                .map(|access| &access.clock)
                .into_iter()
                .flat_map(|clock| [&clock.barriers[space], &clock.committed, &clock.published]);
            if !self.counts_are_uniform()
                || counts
                    .into_iter()
                    .any(|count| self.terms.depends_on(count, &self.trace.inputs.thread_vars))
            {
                return Cond::TRUE;
            }
            let a_over = if a.asynchronous {
                self.terms.lt(&own.committed, &published)
            } else {
                self.terms.lt(&own.barriers[space], &barriers)
            };
            let b_over = if b.asynchronous {
                self.terms.lt(&committed, &own.published)
            } else {
                self.terms.lt(&barriers, &own.barriers[space])
            };
            [a_over, b_over, Cond::FALSE]
        };
        // No count ends a copy that completes on an mbarrier.
        let ends = ends.into_iter().zip([a.signalled, b.signalled, false]);
        !self.terms.any(ends.filter(|end| !end.1).map(|end| end.0))
    }

    fn is_same_instance(&mut self, access: &Access) -> Cond {
        let counters: Vec<Poly> =
            access.loops.iter().map(|&index| self.trace.loops[index].counter.into()).collect();
        agree(self.terms, &mut self.other, &counters)
    }

    /// Whether no thread leaves early, with copies in flight that the others' waits would not cover.
    fn counts_are_uniform(&self) -> bool {
        let steps = self
            .trace
            .meetings
            .iter()
            .filter(|meeting| meeting.mask.is_none())
            .flat_map(|meeting| self.trace.paths.since(meeting.path, crate::path::Paths::ROOT));
        let mut decisions = steps
            .map(|step| step.repeats.map_or(step.control, |index| self.trace.loops[index].repeats));
        !decisions.any(|cond| self.terms.cond_depends_on(cond, &self.trace.inputs.thread_vars))
    }
}
