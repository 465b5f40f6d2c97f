//! What an mbarrier's phases order, once `rounds` has numbered them.
//!
//! A wait returns only when every thread that can contribute to its round has. So it comes after
//! the round's copies, and after whatever those threads did before they arrived, or was ordered
//! before that by a barrier of their warp or block.

use warpvet_ir::{Scope, WARP_SIZE};

use super::{Pair, Side};
use crate::path::Path;
use crate::term::{Atom, Cond, Poly, Subst, Terms};
use crate::trace::{Access, Deed, Mark, Ordering, Signal, Trace};

/// Only so many arrivals after an access are tried.
const NEAREST: usize = 4;

#[derive(Default)]
pub struct Phases {
    pub(super) sites: Vec<Site>,
}

/// An arrival, a copy or a wait, in at most one loop. A wait stands for the loop that it spins in.
pub struct Site {
    pub signal: usize,
    pub path: Path,
    pub within: Option<usize>,
    pub counter: Option<Atom>,
    /// Stands for some iteration other than the present one.
    pub instance: Atom,
    /// Holds for the threads that can come here, and speaks of nothing but their indexes.
    pub threads: Cond,
    pub round: Poly,
    /// The waits for an arrival's or a copy's round, or the reverse.
    pub partners: Vec<Counterpart>,
}

/// An iteration of another site, as a function of the present one's.
pub struct Counterpart {
    pub site: usize,
    pub iteration: Poly,
    pub when: Cond,
}

/// Where a thread is.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    path: Path,
    loops: &'a [usize],
    /// The number of an access there.
    index: usize,
}

/// A write that a phase puts before a read.
pub struct Delivery {
    /// The iteration of the write's outermost loop, if the phase fixes it.
    pub iteration: Option<(usize, Poly)>,
    /// In the reader's variables, and in the writer's.
    pub received: Cond,
    pub sent: Cond,
}

impl Signal {
    pub(super) fn is_wait(&self) -> bool {
        matches!(self.deed, Deed::PassParity(_) | Deed::PassState(_))
    }
}

impl<'a> Point<'a> {
    pub(super) fn of_site(trace: &'a Trace, site: &Site) -> Self {
        let signal = &trace.signals[site.signal];
        Point { path: site.path, loops: &signal.loops, index: signal.accesses - 1 }
    }

    fn of_access(trace: &'a Trace, index: usize) -> Self {
        Point { path: trace.accesses[index].path, loops: &trace.accesses[index].loops, index }
    }
}

impl Site {
    /// That a thread at `point` has been through this wait, in the iteration `self.instance`.
    pub(super) fn is_passed(&self, terms: &mut Terms, trace: &Trace, point: Point) -> Cond {
        let (signal, paths) = (&trace.signals[self.signal], &trace.paths);
        let is_spinning = signal.loops.last().is_some_and(|spin| point.loops.contains(spin));
        let mut is_earlier = Cond::from(signal.accesses <= point.index && !is_spinning);
        let mut start = paths.common_prefix(self.path, point.path);
        if let Some(index) = self.within {
            let own = &trace.loops[index];
            if point.loops.first() == Some(&index) {
                let lead = i128::from(is_earlier == Cond::FALSE);
                is_earlier = terms.le(&(Poly::from(self.instance) + lead), &own.counter.into());
                start = own.header;
            } else {
                start = paths.common_prefix(paths.parent(own.header), point.path);
            }
        }
        let comes = trace.certainly_follows(terms, self.path, start);
        let comes =
            self.counter.map_or(comes, |var| terms.cond_at(comes, var, self.instance.into()));
        terms.and(is_earlier, comes)
    }

    pub(super) fn is_passed_in(
        &self,
        terms: &mut Terms,
        trace: &Trace,
        point: Point,
        iteration: &Poly,
    ) -> Cond {
        let passed = self.is_passed(terms, trace, point);
        terms.cond_at(passed, self.instance, iteration.clone())
    }

    /// The indexes of one thread that can come here.
    pub(super) fn some_thread(
        &self,
        terms: &mut Terms,
        trace: &Trace,
    ) -> Option<Vec<(Atom, Poly)>> {
        (0..terms.range(&trace.inputs.threads()).lo).find_map(|rank| {
            let thread = trace.inputs.thread_at(terms, &rank.into());
            (Subst::new(terms, thread.clone()).cond(terms, self.threads) == Cond::TRUE)
                .then_some(thread)
        })
    }

    /// That a thread's earlier access comes before this arrival of some thread.
    fn carries(
        &self,
        terms: &mut Terms,
        trace: &Trace,
        access: &Access,
        trusts_barriers: bool,
    ) -> Cond {
        let signal = &trace.signals[self.signal];
        let [last] = &signal.interval[..] else { return self.threads };
        let is_between = trusts_barriers
            && last.counters.len() == signal.loops.len()
            && access.intervals[Ordering::Warp as usize]
                .iter()
                .all(|own| (own.mark, &own.counters) != (last.mark, &last.counters));
        match last.mark {
            Mark::Barrier(meeting) if is_between && trace.meetings[meeting].mask.is_none() => {
                Cond::TRUE
            }
            Mark::Barrier(_) if is_between => {
                let first = trace.inputs.warp(terms) * i128::from(WARP_SIZE);
                let leader = trace.inputs.thread_at(terms, &first);
                let led = Subst::new(terms, leader).cond(terms, self.threads);
                terms.or(self.threads, led)
            }
            _ => self.threads,
        }
    }
}

impl Phases {
    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    fn copy_of(&self, trace: &Trace, index: usize) -> Option<&Site> {
        self.sites.iter().find(|site| {
            matches!(&trace.signals[site.signal].deed, Deed::Copy { accesses, .. } if accesses.contains(&index))
        })
    }

    /// The sites whose rounds an access can come before. With each, in the access's variables,
    /// the iteration and the condition.
    fn carriers(
        &self,
        terms: &mut Terms,
        trace: &Trace,
        index: usize,
        trusts_barriers: bool,
    ) -> Vec<(usize, Poly, Cond)> {
        let access = &trace.accesses[index];
        let mut carriers = Vec::new();
        for (number, site) in self.sites.iter().enumerate() {
            let signal = &trace.signals[site.signal];
            let (is_later, own) = (
                index < signal.accesses,
                site.counter.filter(|_| access.loops.first() == site.within.as_ref()),
            );
            let iteration =
                own.map(|counter| Poly::from(counter) + i128::from(!is_later)).unwrap_or_default();
            let carried = match &signal.deed {
                Deed::Copy { accesses, .. } if accesses.contains(&index) => Cond::TRUE,
                Deed::Arrive { arrivals, .. }
                    if !access.asynchronous
                        && terms.range(arrivals).lo > 0
                        && (is_later || own.is_some()) =>
                {
                    site.carries(terms, trace, access, trusts_barriers)
                }
                _ => continue,
            };
            let exists = terms.within(&iteration, terms.atom_range(site.instance));
            carriers.push((!is_later, (number, iteration, terms.and(exists, carried))));
        }
        carriers.sort_by_key(|&(wraps, _)| wraps);
        carriers.into_iter().map(|(_, carrier)| carrier).take(NEAREST).collect()
    }

    /// The ways in which a write comes before a read, through the reader's latest waits.
    pub fn deliveries(
        &self,
        terms: &mut Terms,
        trace: &Trace,
        [writer, reader]: [usize; 2],
        trusts_barriers: bool,
    ) -> Vec<Delivery> {
        let mut deliveries = Vec::new();
        let point = Point::of_access(trace, reader);
        for (number, iteration, sent) in self.carriers(terms, trace, writer, trusts_barriers) {
            let event = &self.sites[number];
            let is_in_loop = event.counter.is_some() && iteration.as_atom() == event.counter;
            let is_around = |wait: &&Site| {
                trace.signals[wait.signal].is_wait()
                    && wait.within.is_none_or(|index| point.loops.first() == Some(&index))
            };
            for wait in
                self.sites.iter().filter(is_around).filter(|_| is_in_loop || iteration.is_zero())
            {
                let own = wait.counter.map(Poly::from).unwrap_or_default();
                let passed = wait.is_passed_in(terms, trace, point, &own);
                for source in wait.partners.iter().filter(|source| source.site == number) {
                    deliveries.push(Delivery {
                        iteration: event
                            .within
                            .filter(|_| is_in_loop)
                            .map(|index| (index, source.iteration.clone())),
                        received: terms.and(passed, source.when),
                        sent,
                    });
                }
            }
        }
        deliveries.retain(|delivery| delivery.received != Cond::FALSE);
        deliveries
    }
}

impl Pair<'_, '_> {
    /// That a phase ends between two accesses of one block.
    pub(super) fn phase_between(&mut self, a: Side, b: Side) -> Cond {
        let (trace, trust) = (self.order.trace, self.order.trust);
        let phases = &trace.phases;
        // What the phases rest on must not rest on them.
        if self.scope > Scope::Block || a.access.is_mbarrier() || b.access.is_mbarrier() {
            return Cond::FALSE;
        }
        let mut cases = Vec::new();
        if let [Some(own), Some(theirs)] = [a, b].map(|side| phases.copy_of(trace, side.index)) {
            let places = [(a, own), (b, theirs)]
                .map(|(side, site)| self.poly(side, &trace.signals[site.signal].place));
            let rounds = [(a, own), (b, theirs)].map(|(side, site)| self.poly(side, &site.round));
            let parts =
                [self.terms.eq(&places[0], &places[1]), !self.terms.eq(&rounds[0], &rounds[1])];
            cases.push(self.terms.all(parts));
        }
        for (earlier, later) in [(a, b), (b, a)] {
            let trusted = trust.barriers && trust.warp_syncs;
            for (event, iteration, carried) in
                phases.carriers(self.terms, trace, earlier.index, trusted)
            {
                let event = &phases.sites[event];
                let mut at = Subst::new(self.terms, event.counter.map(|var| (var, iteration)));
                for partner in &event.partners {
                    let wait = &phases.sites[partner.site];
                    let (when, iteration) = (
                        at.cond(self.terms, partner.when),
                        at.poly(self.terms, &partner.iteration),
                    );
                    let sent = self.terms.and(carried, when);
                    let passed =
                        wait.is_passed(self.terms, trace, Point::of_access(trace, later.index));
                    let (passed, iteration) =
                        (self.cond(later, passed), self.poly(earlier, &iteration));
                    let parts = [
                        self.cond(earlier, sent),
                        self.terms.cond_at(passed, wait.instance, iteration),
                    ];
                    cases.push(self.terms.all(parts));
                }
            }
        }
        self.terms.any(cases)
    }
}
