//! Reads of memory that starts unset: for each byte, some thread has certainly written it.
//!
//! The writer is guessed by reading the address as a mixed-radix number whose digits are the
//! writer's indexes and iterations. The guess is then proved right like any other claim. That the
//! write is also ordered before the read is left to the race check.

use cranelift_entity::EntitySet;
use warpvet_ir::finding::Method;
use warpvet_ir::{Check, Initial, Inst, Kind, Space};

use super::common_loops;
use super::order::phases::Delivery;
use crate::Task;
use crate::algebra::{self, Effort};
use crate::enumerate;
use crate::ledger::{Ledger, Question};
use crate::path::{Path, Paths};
use crate::term::{Atom, Cond, Poly, Range, Role, Subst, Terms, gcd};
use crate::trace::{Access, Mark, Ordering, Trace};

/// Only the latest so many writes that might cover a read are tried.
const MAX_WRITES: usize = 80;
/// So many of the first writes are tried together before any other.
const FILLING_WRITES: usize = 2;
/// How many iterations back a pipelined loop's write is looked for.
const MAX_LAG: i128 = 4;
/// How many separate written ranges are kept from an enumeration.
const MAX_RUNS: usize = 130;

/// Decides every read. One in `followed` must be covered only where its value is used.
pub fn decide(
    task: &Task,
    terms: &mut Terms,
    trace: &Trace,
    ledger: &mut Ledger,
    followed: &EntitySet<Inst>,
) {
    // With an allowance, one doubtful read settles it that the object gets a shadow.
    let mut shadowed = EntitySet::new();

    for (index, read) in trace.accesses.iter().enumerate() {
        let check = Check { inst: read.inst, kind: Kind::Uninitialized };
        let object = &task.kernel.objects[read.object];
        let unset = std::iter::once(&read.object)
            .chain(&object.may_alias)
            .any(|&object| task.kernel.objects[object].initial == Initial::Unset);
        if !read.reads
            || read.forwarded
            || read.is_listed
            || !unset
            || ledger.has_enough(&[check])
            || !task.kernel.insts[read.inst].checks.contains(check.kind)
        {
            continue;
        }
        if terms.is_exhausted() || shadowed.contains(read.object) {
            ledger.block(check, crate::OUT_OF_TIME);
            continue;
        }
        let mut facts = trace.paths.facts(read.path);
        let Some(uncovered) = (Cover { task, terms, trace, reader: index }).uncovered(&mut facts)
        else {
            ledger.credit(&[check], Method::Algebra);
            continue;
        };
        if !followed.contains(read.inst) {
            if !ledger.ask(task, terms, &[check], Question::new(facts, uncovered)) {
                shadowed.extend(task.allowance.map(|_| read.object));
            }
            continue;
        }
        for each in trace.uses.iter().filter(|each| each.access == index) {
            let facts = [&trace.paths.facts(each.path)[..], &facts].concat();
            let fault = terms.and(uncovered, each.when);
            ledger.ask(task, terms, &[check], Question::new(facts, fault));
        }
    }
}

/// Whether the read with this number is certain to find its place written, used or not.
pub fn is_covered(task: &Task, terms: &mut Terms, trace: &Trace, reader: usize) -> bool {
    let read = &trace.accesses[reader];
    if read.forwarded || read.is_listed {
        return true;
    }
    let mut facts = trace.paths.facts(read.path);
    let uncovered = Cover { task, terms, trace, reader }.uncovered(&mut facts);
    uncovered.is_none_or(|uncovered| Question::new(facts, uncovered).refute(terms).is_some())
}

/// Whether one write, in the same iteration of the loops around both, is certain to cover a read.
pub fn is_covered_by(
    task: &Task,
    terms: &mut Terms,
    trace: &Trace,
    reader: usize,
    writer: usize,
) -> bool {
    let (read, write) = (&trace.accesses[reader], &trace.accesses[writer]);
    let Some(bytes) = read.bytes.as_constant() else { return false };
    let unit = gcd(bytes, gcd(write.bytes.content(), write.bytes.constant_term())).max(1);
    let piece = terms.var("piece", Range::new(0, (bytes / unit - 1).max(0)), Role::Local);
    let target = &read.offset + Poly::from(piece) * if bytes > unit { unit } else { 0 };
    let facts = trace.paths.facts(read.path);
    let mut cover = Cover { task, terms, trace, reader };
    cover.timings(writer).iter().filter(|timing| timing.earlier == Cond::TRUE).take(1).any(
        |timing| {
            let is_now =
                timing.counters.iter().all(|(counter, value)| value.as_atom() == Some(*counter));
            is_now
                && [true, false].into_iter().any(|same_thread| {
                    let covered = cover.cover(writer, timing, same_thread, &target, unit);
                    algebra::proves(cover.terms, &facts, covered, Effort::Quick)
                })
        },
    )
}

struct Cover<'a> {
    task: &'a Task<'a>,
    terms: &'a mut Terms,
    trace: &'a Trace,
    reader: usize,
}

/// When, relative to the read, a write is looked for.
struct Timing {
    /// The values of the counters of the loops around both.
    counters: Vec<(Atom, Poly)>,
    /// Up to here the writer goes the reader's way.
    together: Path,
    earlier: Cond,
    /// If an mbarrier orders the write, what that needs of the writer.
    sent: Option<Cond>,
}

impl Cover<'_> {
    /// A condition that holds if part of the read is unwritten, or `None` if one write covers it.
    fn uncovered(&mut self, facts: &mut Vec<Cond>) -> Option<Cond> {
        let read = &self.trace.accesses[self.reader];
        let extent = |access: &Access| access.extent(self.terms);
        let may_cover = |(index, write): &(usize, &Access)| {
            let in_time = *index < self.reader
                || !common_loops(read, write).is_empty()
                || !self.trace.phases.is_empty();
            write.writes
                && self.is_in_owner(write)
                && !write.reads
                && write.object == read.object
                && in_time
                && !extent(write).meet(extent(read)).is_empty()
        };
        let mut writes: Vec<(usize, &Access)> =
            self.trace.accesses.iter().enumerate().filter(may_cover).collect();
        if writes.len() > FILLING_WRITES && self.is_filled_by(&writes[..FILLING_WRITES]) {
            return None;
        }
        // The first write is most often the one that fills the object; after it, the latest.
        let first = writes.first().map(|write| write.0);
        writes.sort_by_key(|&(index, _)| {
            (index > self.reader, Some(index) != first, std::cmp::Reverse(index))
        });
        writes.truncate(MAX_WRITES);
        let element = &self.task.kernel.objects[read.object].element;
        let sizes = writes
            .iter()
            .map(|(_, write)| &write.bytes)
            .chain([&read.bytes])
            .map(|bytes| gcd(bytes.content(), bytes.constant_term()));
        let unit = sizes
            .chain(element.padding.iter().flat_map(|gap| [gap.start, gap.end]).map(i128::from))
            .fold(0, gcd)
            .max(1);
        let pieces = read.bytes.div_floor(unit);
        let mut target = read.offset.clone();
        if pieces.as_constant() != Some(1) {
            let piece = Poly::from(self.terms.var(
                "piece",
                Range::new(0, self.terms.range(&pieces).hi.max(1) - 1),
                Role::Local,
            ));
            facts.push(self.terms.lt(&piece, &pieces));
            target = target + piece * unit;
        }
        let within_element = self.terms.modulo(&target, &i128::from(element.bytes).into());
        let gaps =
            element.padding.iter().map(|gap| Range::new(gap.start.into(), i128::from(gap.end) - 1));
        let mut covers: Vec<Cond> =
            gaps.map(|gap| self.terms.within(&within_element, gap)).collect();
        covers.push(self.is_never_looked_at(&target, unit));
        let writers: Vec<usize> = writes.iter().map(|write| write.0).collect();
        for &index in &writers {
            for timing in self.deliveries(index).into_iter().chain(self.timings(index)) {
                for same_thread in [true, false] {
                    let cover = self.cover(index, &timing, same_thread, &target, unit);
                    if cover != Cond::FALSE && !covers.contains(&cover) {
                        let parts = self.terms.conjuncts(cover);
                        let holds = |part: Cond| {
                            algebra::refutes_nearby(self.terms, facts, !part)
                                || algebra::refutes(self.terms, facts, !part, Effort::Quick)
                        };
                        if parts.into_iter().all(holds) {
                            return None;
                        }
                        covers.extend(
                            (!algebra::refutes(self.terms, facts, cover, Effort::Quick))
                                .then_some(cover),
                        );
                    }
                }
            }
        }
        for range in self.enumerated(&writers) {
            covers.push(self.terms.within(&target, Range::new(range.lo, range.hi + 1 - unit)));
        }
        Some(!self.terms.any(covers))
    }

    /// Whether these writes cover all that the read can reach, so that the many after them, as in
    /// a sorting network, need no look.
    fn is_filled_by(&mut self, writes: &[(usize, &Access)]) -> bool {
        let read = &self.trace.accesses[self.reader];
        let mut extent = read.extent(self.terms);
        if self.task.kernel.insts[read.inst].checks.contains(Kind::OutOfBounds) {
            let size = self.terms.range(&self.trace.inputs.objects[read.object].bytes);
            extent = extent.meet(Range::new(0, size.hi - 1));
        }
        let writers: Vec<usize> = writes.iter().map(|write| write.0).collect();
        self.enumerated(&writers).into_iter().any(|run| extent.within(run))
    }

    /// That the reader is a copy which takes these bytes to where nothing ever reads them.
    fn is_never_looked_at(&mut self, target: &Poly, unit: i128) -> Cond {
        let (accesses, read) = (&self.trace.accesses, &self.trace.accesses[self.reader]);
        let is_own = |write: &&Access| {
            write.inst == read.inst && write.writes && !write.reads && write.path == read.path
        };
        let is_local = |write: &&Access| {
            self.task.kernel.objects[write.object].space != Space::Global
                && self.trace.strays.is_empty()
        };
        let Some(write) = accesses.get(self.reader + 1).filter(is_own).filter(is_local) else {
            return Cond::FALSE;
        };
        let copied = &write.offset + target - &read.offset;
        let looks = accesses.iter().filter(|access| access.reads && access.object == write.object);
        let looked_at: Vec<Range> =
            looks.map(|access| access.extent(self.terms) + Range::new(1 - unit, 0)).collect();
        let cases: Vec<Cond> =
            looked_at.into_iter().map(|range| self.terms.within(&copied, range)).collect();
        !self.terms.any(cases)
    }

    /// The byte ranges that earlier writes certainly cover, found by listing their addresses.
    fn enumerated(&mut self, writers: &[usize]) -> Vec<Range> {
        let (trace, mut pieces) = (self.trace, Vec::new());
        for &writer in writers.iter().filter(|&&writer| writer < self.reader).collect::<Vec<_>>() {
            let write = &trace.accesses[writer];
            let timing =
                self.timings(writer).into_iter().find(|timing| timing.earlier == Cond::TRUE);
            let Some((timing, bytes)) = timing.zip(write.bytes.as_constant()) else { continue };
            let threads =
                if self.may_be_another_thread(write) { &trace.inputs.thread_vars[..] } else { &[] };
            let counters = write.loops[timing.counters.len()..]
                .iter()
                .map(|&index| trace.loops[index].counter);
            let vars: Vec<Atom> = threads.iter().copied().chain(counters).collect();
            let mut happens =
                vec![trace.certainly_follows(self.terms, write.path, timing.together)];
            if !threads.is_empty() {
                happens.push(trace.neighbour_follows(
                    self.terms,
                    timing.together,
                    Paths::ROOT,
                    &mut Subst::default(),
                ));
                happens.extend(
                    trace
                        .inputs
                        .thread_idx
                        .iter()
                        .zip(&trace.inputs.block_dim)
                        .map(|(index, size)| self.terms.lt(index, size)),
                );
            }
            let happens = self.terms.all(happens);
            let starts = enumerate::certain_values(self.terms, &vars, happens, &write.offset);
            pieces.extend(starts.into_iter().map(|start| Range::new(start, start + bytes - 1)));
        }
        pieces.sort_unstable_by_key(|piece| piece.lo);
        pieces.dedup_by(|next, run| {
            let joins = next.lo <= run.hi + 1;
            *run = if joins { run.hull(*next) } else { *run };
            joins
        });
        pieces.truncate(MAX_RUNS);
        pieces
    }

    /// Whether a write of the reader's block shows that the block which it reads has made one too.
    fn is_in_owner(&self, write: &Access) -> bool {
        let (trace, blocks) = (self.trace, &self.trace.inputs.block_vars);
        let is_alike = |step: &crate::path::Step| {
            let decides = step.repeats.map_or(step.control, |index| trace.loops[index].repeats);
            !self.terms.cond_depends_on(decides, blocks)
        };
        write.owner.is_none()
            && (trace.accesses[self.reader].owner.is_none()
                || self.may_be_another_thread(write)
                    && [&write.offset, &write.bytes]
                        .iter()
                        .all(|poly| !self.terms.depends_on(poly, blocks))
                    && trace.paths.since(write.path, Paths::ROOT).iter().all(is_alike))
    }

    fn deliveries(&mut self, writer: usize) -> Vec<Timing> {
        let (trace, paths) = (self.trace, &self.trace.paths);
        let (read, write) = (&trace.accesses[self.reader], &trace.accesses[writer]);
        if self.task.kernel.objects[read.object].space == Space::Private {
            return Vec::new();
        }
        let outside = write
            .loops
            .first()
            .map_or(write.path, |&index| paths.parent(trace.loops[index].header));
        let deliveries = trace.phases.deliveries(
            self.terms,
            trace,
            [writer, self.reader],
            self.task.checks_meetings,
        );
        let timing = |delivery: Delivery| Timing {
            counters: Vec::from_iter(
                delivery.iteration.map(|(index, value)| (trace.loops[index].counter, value)),
            ),
            together: paths.common_prefix(read.path, outside),
            earlier: delivery.received,
            sent: Some(delivery.sent),
        };
        deliveries.into_iter().map(timing).collect()
    }

    fn timings(&mut self, writer: usize) -> Vec<Timing> {
        let (read, write) = (&self.trace.accesses[self.reader], &self.trace.accesses[writer]);
        let common = common_loops(read, write);
        let forgettings = || self.trace.forgotten.iter().filter(|each| each.object == read.object);
        let same: Vec<(Atom, Poly)> = common
            .iter()
            .map(|&index| self.trace.loops[index].counter)
            .map(|counter| (counter, counter.into()))
            .collect();
        let mut timings = Vec::new();
        // A declaration in a loop that holds only one of the two may come between them.
        let is_between = |each: &crate::trace::Forgetting| {
            let own_loops = each.loops.get(common.len());
            writer < each.accesses && each.accesses <= self.reader
                || own_loops
                    .is_some_and(|index| read.loops.contains(index) || write.loops.contains(index))
        };
        if writer < self.reader && !forgettings().any(is_between) {
            timings.push(Timing {
                counters: same.clone(),
                together: self.trace.paths.common_prefix(read.path, write.path),
                earlier: Cond::TRUE,
                sent: None,
            });
        }
        let Some(&innermost) =
            common.last().filter(|index| !forgettings().any(|each| each.loops.contains(index)))
        else {
            return timings;
        };
        let (counter, together) =
            (Poly::from(self.trace.loops[innermost].counter), self.trace.loops[innermost].header);
        let lags = 1..=if write.asynchronous { MAX_LAG } else { 1 };
        for iteration in lags.map(|lag| &counter - lag).chain([Poly::ZERO]) {
            let (mut counters, earlier) =
                (same.clone(), self.terms.between(&Poly::ZERO, &iteration, &counter));
            counters[common.len() - 1].1 = iteration;
            timings.push(Timing { counters, together, earlier, sent: None });
        }
        timings
    }

    /// Whether a race would be reported, or is impossible, if another thread's write came too late.
    fn may_be_another_thread(&self, write: &Access) -> bool {
        let read = &self.trace.accesses[self.reader];
        let ordering = match self.task.kernel.objects[read.object].space {
            Space::Private => return false,
            Space::Shared => Ordering::Shared,
            _ => Ordering::Global,
        } as usize;
        // A straggler's read may come before whatever follows a barrier, with no race.
        if self.trace.stragglers.may_run(self.task, read.inst)
            && write.intervals[ordering].iter().any(|last| last.mark != Mark::Start)
        {
            return false;
        }
        let checked = self.task.kernel.insts[read.inst].checks.contains(Kind::DataRace)
            && !self.task.waives_races
            && !self.task.survey.signalling.may_order(self.task.kernel.objects[read.object].space);
        let apart = write.intervals[ordering]
            .iter()
            .all(|own| read.intervals[ordering].iter().all(|other| own.mark != other.mark));
        checked && (write.atomic.is_none() || read.atomic.is_none())
            || apart && self.task.checks_meetings && !write.asynchronous
    }

    /// That a guessed instance of a write happens, and covers `unit` bytes at `target`.
    fn cover(
        &mut self,
        writer: usize,
        timing: &Timing,
        same_thread: bool,
        target: &Poly,
        unit: i128,
    ) -> Cond {
        let (trace, write) = (self.trace, &self.trace.accesses[writer]);
        if !same_thread && timing.sent.is_none() && !self.may_be_another_thread(write) {
            return Cond::FALSE;
        }
        let own_loops =
            write.loops[timing.counters.len()..].iter().map(|&index| trace.loops[index].counter);
        let free: Vec<Atom> = trace
            .inputs
            .thread_vars
            .iter()
            .copied()
            .filter(|_| !same_thread)
            .chain(own_loops)
            .collect();
        let (values, exists) =
            super::writer::guess(self.terms, trace, write, &free, &timing.counters, target);
        let mut parts = vec![timing.earlier, exists];
        if !same_thread {
            let mut neighbour = Subst::new(self.terms, values.clone());
            parts.push(trace.neighbour_follows(
                self.terms,
                timing.together,
                Paths::ROOT,
                &mut neighbour,
            ));
        }
        let mut instance =
            Subst::new(self.terms, values.into_iter().chain(timing.counters.clone()));
        let follows = trace.certainly_follows(self.terms, write.path, timing.together);
        let (start, bytes) =
            (instance.poly(self.terms, &write.offset), instance.poly(self.terms, &write.bytes));
        parts.extend([
            instance.cond(self.terms, follows),
            instance.cond(self.terms, timing.sent.unwrap_or(Cond::TRUE)),
            self.terms.le(&start, target),
            self.terms.le(&(target + unit), &(start + bytes)),
        ]);
        self.terms.all(parts)
    }
}
