//! Barriers for a group that is no block: the lanes of a mask, some warps, or the whole grid.
//!
//! A gathering is trusted once every member of a group is shown to come to it, in the same
//! iterations, whenever one does. One thread's passing it then orders the members' accesses that
//! stand before it in the program against those that stand after.
//!
//! A named barrier opens when enough threads have come, whoever they are. So its group must be a
//! run of exactly that many threads, and no other thread may use its id.

use warpvet_ir::{Check, FIRST_SPARE_BARRIER, Kind, Scope, WARP_SIZE};

use super::{Pair, Side, clusters};
use crate::Task;
use crate::algebra;
use crate::exec::has_bit;
use crate::ledger::{Ledger, Question};
use crate::path::Paths;
use crate::term::{Cond, Poly, Subst, Terms};
use crate::threads::convergence::Trust;
use crate::threads::{agree, twin};
use crate::trace::{Gathering, Group, Trace};

pub struct Trusted {
    pub gathering: usize,
    pub members: Members,
    /// The number of accesses before the members arrive, which may be well before they wait.
    pub arrival: usize,
}

/// Who is in the group of a thread that is at a gathering.
#[derive(Clone, PartialEq)]
pub enum Members {
    Lanes(Poly),
    /// The first one's rank, and how many.
    Threads(Poly, i128),
    Cluster,
    Grid,
}

/// Decides the gatherings' own checks, and gives those that can be trusted.
pub fn decide(
    task: &Task,
    terms: &mut Terms,
    trace: &Trace,
    ledger: &mut Ledger,
    trust: Trust,
) -> Vec<Trusted> {
    let runs: Vec<Option<Members>> =
        trace.gatherings.iter().map(|each| run_of(terms, trace, each)).collect();
    let mut trusted = Vec::new();
    for (index, gathering) in trace.gatherings.iter().enumerate() {
        let (members, failure) = match &gathering.group {
            Group::Lanes(mask) => (trust.warp_syncs.then(|| Members::Lanes(mask.clone())), ""),
            Group::ClusterArrival { .. } | Group::Cluster => continue,
            Group::Grid => (
                (trust.barriers && is_uniform(terms, trace, gathering)).then_some(Members::Grid),
                "not every block is known to reach this barrier of the grid",
            ),
            Group::Named { waits, .. } => (
                runs[index].clone().filter(|_| *waits && meets(task, terms, trace, &runs, index)),
                "a named barrier is followed only if one run of warps uses its id, and all of them wait",
            ),
        };
        let checks = task.kernel.insts[gathering.inst].checks
            & (Kind::BarrierDivergence | Kind::ExitBeforeBarrier);
        match members {
            Some(_) if is_spare(terms, gathering) => {}
            Some(members) => {
                trusted.push(Trusted { gathering: index, members, arrival: gathering.accesses });
            }
            None => checks
                .iter()
                .for_each(|kind| ledger.block(Check { inst: gathering.inst, kind }, failure)),
        }
    }
    trusted
}

fn is_spare(terms: &Terms, gathering: &Gathering) -> bool {
    let spare = i128::from(FIRST_SPARE_BARRIER);
    matches!(&gathering.group, Group::Named { id, .. } if terms.range(id).lo >= spare)
}

fn is_uniform(terms: &Terms, trace: &Trace, gathering: &Gathering) -> bool {
    let vars = [&trace.inputs.thread_vars[..], &trace.inputs.block_vars].concat();
    trace.paths.since(gathering.path, Paths::ROOT).iter().all(|step| {
        !terms.cond_depends_on(
            step.repeats.map_or(step.control, |index| trace.loops[index].repeats),
            &vars,
        )
    })
}

/// A guess at the threads that use a named barrier: all that come to it, or else those that have
/// the same quotient by its count.
fn run_of(terms: &mut Terms, trace: &Trace, gathering: &Gathering) -> Option<Members> {
    let Group::Named { threads, .. } = &gathering.group else { return None };
    let count =
        threads.as_constant().filter(|&count| count > 0 && count % i128::from(WARP_SIZE) == 0)?;
    let rank = trace.inputs.rank();
    let ranks =
        algebra::ranges(terms, &trace.paths.facts(gathering.path), std::slice::from_ref(&rank))?[0];
    let is_run = ranks.count() == count && ranks.lo % i128::from(WARP_SIZE) == 0;
    Some(Members::Threads(
        if is_run { ranks.lo.into() } else { terms.div(&rank, &count.into()) * count },
        count,
    ))
}

/// Whether the guessed threads all come to a named barrier together, and alone use its id.
fn meets(
    task: &Task,
    terms: &mut Terms,
    trace: &Trace,
    runs: &[Option<Members>],
    index: usize,
) -> bool {
    let (own, inputs) = (&trace.gatherings[index], &trace.inputs);
    let (Group::Named { id, .. }, Some(Members::Threads(first, count))) =
        (&own.group, &runs[index])
    else {
        return false;
    };
    let facts = trace.paths.facts(own.path);
    let refuted = |terms: &mut Terms, more: Vec<Cond>, fault| {
        !task.is_late()
            && Question::new([&facts[..], &more].concat(), fault).refute(terms).is_some()
    };
    let counters = own.loops.iter().map(|&index| trace.loops[index].counter);
    let mut other =
        twin(terms, &inputs.block_vars.iter().copied().chain(counters).collect::<Vec<_>>());
    let (end, rank) = (first + *count, other.poly(terms, &inputs.rank()));
    let mut member = other.conds(terms, &trace.paths.everywhere);
    member.push(terms.between(first, &rank, &end));
    let claims = [
        terms.between(first, &inputs.rank(), &end),
        terms.le(&end, &inputs.threads()),
        trace.neighbour_follows(terms, own.path, Paths::ROOT, &mut other),
        agree(terms, &mut other, std::slice::from_ref(id)),
        // The block's own barriers use the id 0.
        terms.at_least_zero(id - i128::from(trace.meetings.iter().any(|each| each.mask.is_none()))),
    ];
    if !claims.iter().all(|&claim| refuted(terms, member.clone(), !claim)) {
        return false;
    }
    let mut other = twin(terms, &inputs.block_vars);
    trace.gatherings.iter().zip(runs).all(|(theirs, run)| {
        let Group::Named { id: their_id, waits, .. } = &theirs.group else { return true };
        let their_id = other.poly(terms, their_id);
        let is_alike = match run {
            Some(Members::Threads(start, size)) if size == count && *waits => {
                let (start, rank) = (other.poly(terms, start), other.poly(terms, &inputs.rank()));
                let parts = [terms.eq(&start, first), terms.between(first, &rank, &end)];
                terms.all(parts)
            }
            _ => Cond::FALSE,
        };
        let (same_id, more) =
            (terms.eq(id, &their_id), other.conds(terms, &trace.paths.facts(theirs.path)));
        let fault = terms.and(same_id, !is_alike);
        refuted(terms, more, fault)
    })
}

impl Pair<'_, '_> {
    /// That a trusted gathering of both threads lies between their accesses.
    pub(super) fn gathered_between(&mut self, a: Side, b: Side) -> Cond {
        /// Only so many gatherings on each side of an access are tried.
        const NEAREST: usize = 3;
        let (trace, mut cases) = (self.order.trace, Vec::new());
        for (pivot, partner) in [(a, b), (b, a)] {
            let groups = self.order.groups.iter();
            let around = groups.filter(|each| {
                pivot.access.loops.starts_with(&trace.gatherings[each.gathering].loops)
            });
            let around: Vec<_> = around
                .map(|each| (&trace.gatherings[each.gathering], each.members.clone(), each.arrival))
                .collect();
            let next = around.partition_point(|each| each.0.accesses <= pivot.index);
            for (gathering, members, arrival) in
                &around[next.saturating_sub(NEAREST)..around.len().min(next + NEAREST)]
            {
                let together = self.in_group(members, pivot, partner);
                for (passes, counters) in self.passings(gathering, pivot) {
                    let directions = [(pivot, partner), (partner, pivot)].map(|(early, late)| {
                        let before = self.is_before(early, gathering, *arrival, &counters);
                        let after = !self.is_before(late, gathering, gathering.accesses, &counters);
                        self.terms.and(before, after)
                    });
                    let separates = self.terms.any(directions);
                    cases.push(self.terms.all([together, passes, separates]));
                }
            }
        }
        self.terms.any(cases)
    }

    fn in_group(&mut self, members: &Members, pivot: Side, partner: Side) -> Cond {
        let inputs = &self.order.trace.inputs;
        match members {
            Members::Grid => Cond::TRUE,
            Members::Cluster => clusters::same(self.order.task, self.terms, inputs, self.other),
            _ if self.scope > Scope::Block => Cond::FALSE,
            Members::Lanes(mask) => {
                let (warp, lane) = (inputs.warp(self.terms), inputs.lane(self.terms));
                let (mask, lane) = (self.poly(pivot, mask), self.poly(partner, &lane));
                let parts =
                    [agree(self.terms, self.other, &[warp]), has_bit(self.terms, &mask, &lane)];
                self.terms.all(parts)
            }
            Members::Threads(first, count) => {
                let (first, rank) = (self.poly(pivot, first), self.poly(partner, &inputs.rank()));
                self.terms.between(&first, &rank, &(&first + *count))
            }
        }
    }

    /// Iterations in which a side's thread may pass a gathering, each with a condition under which
    /// it does: its own, and the one before.
    fn passings(&mut self, gathering: &Gathering, side: Side) -> Vec<(Cond, Vec<Poly>)> {
        let (trace, paths) = (self.order.trace, &self.order.trace.paths);
        let counters: Vec<Poly> =
            gathering.loops.iter().map(|&index| trace.loops[index].counter.into()).collect();
        let comes = trace.certainly_follows(
            self.terms,
            gathering.path,
            paths.common_prefix(gathering.path, side.access.path),
        );
        let mut passings = vec![(comes, counters.clone())];
        if let Some(innermost) = gathering.loops.last().map(|&index| &trace.loops[index])
            && innermost.back.is_some_and(|back| paths.starts_with(back, gathering.path))
            && self.is_the_same_each_time(gathering)
        {
            let previous = Poly::from(innermost.counter) - 1;
            let mut earlier = Subst::new(self.terms, [(innermost.counter, previous.clone())]);
            let counters =
                counters.iter().map(|counter| earlier.poly(self.terms, counter)).collect();
            passings.push((self.terms.at_least_zero(previous), counters));
        }
        let rename = |(passes, counters): (Cond, Vec<Poly>)| {
            (
                self.cond(side, passes),
                counters.iter().map(|counter| self.poly(side, counter)).collect(),
            )
        };
        passings.into_iter().map(rename).collect()
    }

    fn is_the_same_each_time(&self, gathering: &Gathering) -> bool {
        let counters: Vec<_> =
            gathering.loops.iter().map(|&index| self.order.trace.loops[index].counter).collect();
        !matches!(&gathering.group, Group::Lanes(mask) if self.terms.depends_on(mask, &counters))
    }

    /// That an access stands before `position`, in these iterations of a gathering's loops.
    fn is_before(
        &mut self,
        side: Side,
        gathering: &Gathering,
        position: usize,
        counters: &[Poly],
    ) -> Cond {
        let common =
            side.access.loops.iter().zip(&gathering.loops).take_while(|(a, b)| a == b).count();
        (0..common).rev().fold((side.index < position).into(), |within, depth| {
            let own =
                self.poly(side, &self.order.trace.loops[gathering.loops[depth]].counter.into());
            let (earlier, same) =
                (self.terms.lt(&own, &counters[depth]), self.terms.eq(&own, &counters[depth]));
            let tie = self.terms.and(same, within);
            self.terms.or(earlier, tie)
        })
    }
}
