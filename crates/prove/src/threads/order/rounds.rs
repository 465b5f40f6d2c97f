//! Numbers the phase of its mbarrier that each arrival, copy and wait belongs to: its *round*.
//!
//! The numbers are guessed from the order of the sites and the period of their addresses, and then
//! these are proved of them:
//!
//! 1. A barrier is initialised before all else, and nothing else writes it until it is done with.
//! 2. For each place and round, at most one iteration of one *batch* of sites can contribute. If
//!    all of its threads do, that is exactly the expected arrivals and bytes.
//! 3. A wait's parity is its round's, or it waits on the state from an arrival of its round.
//! 4. Whoever contributes to a round, or waits for it, knows that the one before is over: it has
//!    waited for that itself, or for a phase to which someone arrived who had.
//!
//! By induction on time, each contribution lands in the phase that its round names, and a wait
//! returns only when that phase has had them all. A wait for round -1 returns at once.

use std::ops::RangeInclusive;

use num_integer::Integer;
use warpvet_ir::Space;

use super::phases::{Counterpart, Phases, Point, Site};
use crate::Task;
use crate::algebra::{self, Effort};
use crate::path::Paths;
use crate::routes::Routes;
use crate::term::{Atom, Cond, Poly, Range, Role, Subst, Terms};
use crate::threads::twin;
use crate::trace::{Access, Deed, Signal, Trace, flat_place};

/// The most stages that a pipeline can have.
const MAX_STAGES: i128 = 8;
/// Sites are compared in pairs, so there cannot be many.
const MAX_SITES: usize = 128;

struct Rounds<'a> {
    task: &'a Task<'a>,
    terms: &'a mut Terms,
    trace: &'a Trace,
    sites: Vec<Site>,
    /// After so many iterations, every site is back at its place and parity.
    period: i128,
}

/// Gives no phases unless every mbarrier of the kernel is understood.
pub fn find(task: &Task, terms: &mut Terms, trace: &Trace) -> Phases {
    let is_known = trace.unknown.is_empty() && trace.strays.iter().all(|&(_, writes)| !writes);
    if trace.signals.is_empty() || trace.signals.len() > MAX_SITES || !is_known {
        return Phases::default();
    }
    Rounds { task, terms, trace, sites: Vec::new(), period: 2 }.prove().unwrap_or_default()
}

fn require(holds: bool) -> Option<()> {
    holds.then_some(())
}

impl<'a> Rounds<'a> {
    fn prove(mut self) -> Option<Phases> {
        for index in 0..self.trace.signals.len() {
            self.add_site(index)?;
        }
        self.guess_rounds()?;
        let all = 0..self.sites.len();
        let (waits, events): (Vec<usize>, Vec<usize>) =
            all.clone().partition(|&site| self.signal(site).is_wait());
        require(all.clone().all(|site| self.is_left_alone(site)))?;
        self.check_batches(&events)?;
        require(waits.iter().all(|&wait| self.settle_parity(wait)))?;
        for site in all.clone() {
            let partners = if self.signal(site).is_wait() { &events } else { &waits };
            self.sites[site].partners = self.counterparts(site, partners, 0);
        }
        require(all.into_iter().all(|site| self.knows_previous_round(site, &waits)))?;
        Some(Phases { sites: self.sites })
    }

    fn signal(&self, site: usize) -> &'a Signal {
        &self.trace.signals[self.sites[site].signal]
    }

    /// Whether `cond` is false in all iterations. They are split by their residues, which makes
    /// places and parities constant.
    fn never(&mut self, cond: Cond, counters: &[Atom]) -> bool {
        let Some(&counter) = counters.iter().find(|&&var| self.terms.cond_depends_on(cond, &[var]))
        else {
            return !self.task.is_late()
                && algebra::refutes(
                    self.terms,
                    &self.trace.paths.everywhere,
                    cond,
                    Effort::Thorough,
                );
        };
        let (most, period) = (self.terms.atom_range(counter).hi, self.period);
        (0..period.min(most + 1)).all(|residue| {
            let laps =
                self.terms.var("laps", Range::new(0, (most - residue) / period), Role::Local);
            let case = self.terms.cond_at(cond, counter, Poly::from(laps) * period + residue);
            self.never(case, counters)
        })
    }

    /// Whether `claim` holds whenever a thread is at a site.
    fn holds_at(&mut self, site: usize, claim: Cond) -> bool {
        let (path, counter) = (self.sites[site].path, self.sites[site].counter);
        let taken = self.trace.paths.guard(self.terms, path, Paths::ROOT, |step| step.control);
        let fault = self.terms.and(taken, !claim);
        self.never(!claim, counter.as_slice()) || self.never(fault, counter.as_slice())
    }

    fn add_site(&mut self, index: usize) -> Option<()> {
        let (trace, signal) = (self.trace, &self.trace.signals[index]);
        let (mut path, mut loops) = (signal.path, &signal.loops[..]);
        let mut varying = trace.inputs.thread_vars.clone();
        match &signal.deed {
            Deed::Other => return None,
            Deed::Init { .. } => return Some(()),
            Deed::PassParity(phase) | Deed::PassState(phase) => {
                // A mere test changes nothing. A wait is a loop that cannot be left without passing.
                let Some((&spin, outer)) = loops.split_last() else { return Some(()) };
                let spin = &trace.loops[spin];
                let passes = trace.certainly_follows(self.terms, path, spin.header);
                let escapes = self.terms.and(!spin.repeats, !passes);
                let is_fixed = |poly| !self.terms.depends_on(poly, &[spin.counter]);
                if !is_fixed(phase) || !is_fixed(&signal.place) || !self.never(escapes, &[]) {
                    return Some(());
                }
                (path, loops) = (trace.paths.parent(spin.header), outer);
            }
            Deed::Arrive { arrivals, bytes, .. } => {
                require(self.terms.locals_of_all([arrivals, bytes]).is_empty())?;
            }
            Deed::Copy { bytes, .. } => require(self.terms.locals(bytes).is_empty())?,
        }
        varying.extend(&trace.inputs.block_vars);
        require(loops.len() <= 1 && !self.terms.depends_on(&signal.place, &varying))?;
        let counter = loops.first().map(|&index| trace.loops[index].counter);
        let iterations = counter.map_or(Range::point(0), |counter| self.terms.atom_range(counter));
        let controls = trace.paths.guard(self.terms, path, Paths::ROOT, |step| step.control);
        let mut tests = self.terms.conjuncts(controls);
        tests.retain(|&test| {
            let vars = self.terms.cond_locals(test);
            !vars.is_empty() && vars.iter().all(|var| trace.inputs.thread_vars.contains(var))
        });
        self.sites.push(Site {
            signal: index,
            path,
            within: loops.first().copied(),
            counter,
            instance: self.terms.var("instance", iterations, Role::Input),
            threads: self.terms.all(tests),
            round: Poly::ZERO,
            partners: Vec::new(),
        });
        Some(())
    }

    /// After how many iterations a site is back at its place, if it comes back.
    fn stages(&mut self, site: usize) -> Option<i128> {
        let (counter, place) = (self.sites[site].counter?, &self.signal(site).place);
        let at = |terms: &mut Terms, iteration: i128| {
            Subst::new(terms, [(counter, iteration.into())]).poly(terms, place)
        };
        let places: Vec<Poly> = (0..=2 * MAX_STAGES).map(|each| at(self.terms, each)).collect();
        (1..=MAX_STAGES)
            .find(|&gap| places.iter().zip(&places[gap as usize..]).all(|(a, b)| a == b))
    }

    fn guess_rounds(&mut self) -> Option<()> {
        let (routes, count) = (Routes::new(self.task.kernel, self.task.survey), self.sites.len());
        let is_copy = |signal: &Signal| matches!(signal.deed, Deed::Copy { .. });
        // The rounds before a site's loop, and those before it in one iteration.
        let (mut before, mut within) = (vec![Poly::ZERO; count], vec![0; count]);
        for site in 0..count {
            let own = self.signal(site);
            for earlier in 0..site {
                let theirs = self.signal(earlier);
                if is_copy(theirs)
                    || theirs.is_wait() != own.is_wait()
                    || !routes.leads(theirs.inst, own.inst)
                {
                    continue;
                }
                let same = self.terms.eq(&own.place, &theirs.place);
                if self.sites[earlier].within == self.sites[site].within {
                    let is_parted = (earlier..site).any(|each| self.signal(each).is_wait());
                    if same == Cond::TRUE {
                        within[site] = within[site].max(within[earlier] + i128::from(is_parted));
                    }
                } else if same != Cond::FALSE {
                    let same = if self.sites[earlier].within.is_some() { Cond::TRUE } else { same };
                    before[site] =
                        self.terms.ite(same, &(within[earlier] + 1).into(), &before[site]);
                }
            }
        }
        for site in 0..count {
            let own = self.signal(site);
            let alike = (0..count).filter(|&each| {
                let theirs = self.signal(each);
                self.sites[each].within == self.sites[site].within
                    && (theirs.is_wait(), is_copy(theirs), &theirs.place)
                        == (own.is_wait(), false, &own.place)
            });
            let uses = alike.map(|each| within[each] + 1).max().unwrap_or(1);
            let mut round = &before[site] + within[site];
            if let Some((stages, counter)) = self.stages(site).zip(self.sites[site].counter) {
                self.period = self.period.lcm(&(2 * stages));
                round = round + self.terms.div(&counter.into(), &stages.into()) * uses;
            }
            self.sites[site].round = round;
        }
        require(self.period <= 2 * MAX_STAGES)?;
        // A copy goes with the nearest site that expects bytes at its place.
        for site in 0..count {
            let own = self.signal(site);
            let expects = |&each: &usize| {
                matches!(&self.signal(each).deed, Deed::Arrive { bytes, .. } if !bytes.is_zero())
                    && self.sites[each].within == self.sites[site].within
                    && self.signal(each).place == own.place
            };
            if is_copy(own) {
                let waits = |each: usize| {
                    (each.min(site)..each.max(site)).filter(|&at| self.signal(at).is_wait()).count()
                };
                let nearest = (0..count).filter(expects).min_by_key(|&each| waits(each))?;
                self.sites[site].round = self.sites[nearest].round.clone();
            }
        }
        Some(())
    }

    /// Whether an access can write the mbarrier that a signal uses.
    fn may_write(&mut self, write: &Access, signal: &Signal) -> bool {
        let (mut other, paths) = (twin(self.terms, &[]), &self.trace.paths);
        let (start, place) =
            (flat_place(write.object, &write.offset), other.poly(self.terms, &signal.place));
        let ends =
            [self.terms.lt(&start, &(&place + 8)), self.terms.lt(&place, &(&start + &write.bytes))];
        let overlaps = self.terms.all(ends);
        overlaps != Cond::FALSE && {
            let facts =
                [paths.facts(write.path), other.conds(self.terms, &paths.facts(signal.path))];
            !algebra::refutes(self.terms, &facts.concat(), overlaps, Effort::Quick)
        }
    }

    /// The initialisations that can be of a site's place: their stores, and what they expect.
    fn inits(&mut self, site: usize) -> Vec<(usize, &'a Poly)> {
        let (trace, own) = (self.trace, self.signal(site));
        let mut inits = Vec::new();
        for init in &trace.signals {
            if let Deed::Init { arrivals } = &init.deed {
                let stores = (0..init.accesses).rev().take_while(|&index| {
                    trace.accesses[index].inst == trace.accesses[init.accesses - 1].inst
                        && trace.signals.iter().all(|each| {
                            index + 1 != each.accesses || each.accesses == init.accesses
                        })
                });
                let stores = stores.filter(|&index| self.may_write(&trace.accesses[index], own));
                inits.extend(stores.map(|store| (store, arrivals)));
            }
        }
        inits
    }

    /// Condition 1. The race checks order those plain writes as the program does.
    fn is_left_alone(&mut self, site: usize) -> bool {
        let (trace, own, inits) = (self.trace, self.signal(site), self.inits(site));
        trace.accesses.iter().enumerate().all(|(index, write)| {
            let is_shared = self.task.kernel.objects[write.object].space == Space::Shared;
            let is_apart = write.atomic.is_none()
                && !trace.stragglers.may_run(self.task, write.inst)
                && write.loops.first().is_none_or(|outer| own.loops.first() != Some(outer))
                && inits.iter().any(|init| init.0 == index) == (index < own.accesses);
            !write.writes
                || !is_shared
                || write.is_mbarrier()
                || is_apart
                || !self.may_write(write, own)
        })
    }

    /// How many threads of a block can come to a site.
    fn thread_count(&mut self, site: usize) -> Option<Poly> {
        let (threads, inputs) = (self.sites[site].threads, &self.trace.inputs);
        if threads == Cond::TRUE {
            return Some(inputs.threads());
        }
        let mut count = 0;
        for rank in 0..inputs.threads().as_constant()? {
            let thread = inputs.thread_at(self.terms, &rank.into());
            count +=
                i128::from(Subst::new(self.terms, thread).cond(self.terms, threads).as_constant()?);
        }
        Some(count.into())
    }

    /// Condition 2.
    fn check_batches(&mut self, events: &[usize]) -> Option<()> {
        let mut batches: Vec<Vec<usize>> = Vec::new();
        for &event in events {
            let key = |site: usize| {
                (self.sites[site].within, &self.sites[site].round, &self.signal(site).place)
            };
            match batches.iter_mut().find(|batch| key(batch[0]) == key(event)) {
                Some(batch) => batch.push(event),
                None => batches.push(vec![event]),
            }
        }
        for (number, batch) in batches.iter().enumerate() {
            let (mut arrived, mut owed) = (Poly::ZERO, Poly::ZERO);
            for &site in batch {
                let threads = self.thread_count(site)?;
                match &self.signal(site).deed {
                    Deed::Arrive { arrivals, bytes, .. } => {
                        require(
                            self.terms.range(arrivals).lo > 0 || self.precedes_arrival(site, batch),
                        )?;
                        (arrived, owed) = (arrived + arrivals * &threads, owed + bytes * &threads);
                    }
                    Deed::Copy { bytes, .. } => owed = owed - bytes * &threads,
                    _ => {}
                }
            }
            let inits = self.inits(batch[0]);
            require(
                owed.is_zero() && !inits.is_empty() && inits.iter().all(|init| *init.1 == arrived),
            )?;
            require(batches[..=number].iter().all(|other| self.never_meet(batch[0], other[0])))?;
        }
        Some(())
    }

    /// Whether each thread that can expect bytes at a site does so before it arrives in the batch.
    fn precedes_arrival(&mut self, site: usize, batch: &[usize]) -> bool {
        batch.iter().filter(|&&later| later > site).any(|&later| {
            let (own, theirs) = (&self.sites[site], &self.sites[later]);
            let start = self.trace.paths.common_prefix(own.path, theirs.path);
            let comes = self.trace.certainly_follows(self.terms, own.path, start);
            let claim = self.terms.and(comes, theirs.threads);
            let fault = self.terms.and(own.threads, !claim);
            matches!(&self.signal(later).deed, Deed::Arrive { arrivals, .. } if self.terms.range(arrivals).lo > 0)
                && self.never(fault, &[])
        })
    }

    /// That `site` in its own iteration has the place of `other` in `iteration`, and its round
    /// less `gap`.
    fn coincide(&mut self, site: usize, other: usize, iteration: &Poly, gap: i128) -> Cond {
        let (own, theirs) = (self.signal(site), self.signal(other));
        let mut at =
            Subst::new(self.terms, self.sites[other].counter.map(|var| (var, iteration.clone())));
        let [place, round] =
            [&theirs.place, &self.sites[other].round].map(|poly| at.poly(self.terms, poly));
        let parts = [
            self.terms.eq(&own.place, &place),
            self.terms.eq(&(&self.sites[site].round + gap), &round),
        ];
        self.terms.all(parts)
    }

    /// Whether no two iterations of these sites share a place and a round, whether they happen or not.
    fn never_meet(&mut self, site: usize, other: usize) -> bool {
        let (own, theirs) = (self.sites[site].counter, self.sites[other].instance);
        let met = self.coincide(site, other, &theirs.into(), 0);
        let is_one = self.terms.eq(&own.map(Poly::from).unwrap_or_default(), &theirs.into());
        let fault = if site == other { self.terms.and(met, !is_one) } else { met };
        self.never(fault, &Vec::from_iter(own.into_iter().chain([theirs])))
    }

    /// Condition 3, which may move a wait back by one round.
    fn settle_parity(&mut self, wait: usize) -> bool {
        match &self.signal(wait).deed {
            Deed::PassParity(parity) => [0, -1].into_iter().any(|shift| {
                let round = &self.sites[wait].round + shift;
                let agrees = self.terms.divides(2, &(&round - parity));
                self.holds_at(wait, agrees) && {
                    self.sites[wait].round = round;
                    true
                }
            }),
            Deed::PassState(state) => self.is_state_of_round(wait, state),
            _ => false,
        }
    }

    fn is_state_of_round(&self, wait: usize, value: &Poly) -> bool {
        let is_source = |site: usize| {
            matches!(&self.signal(site).deed, Deed::Arrive { state, .. } if state == value)
                && self.signal(site).place == self.signal(wait).place
                && (self.sites[site].within, &self.sites[site].round)
                    == (self.sites[wait].within, &self.sites[wait].round)
        };
        match self.terms.matching_choice(value) {
            Some((_, choice)) => choice.args.iter().all(|each| self.is_state_of_round(wait, each)),
            None => (0..self.sites.len()).any(is_source),
        }
    }

    /// The iterations of `others` that have a site's place, and its round plus `gap`.
    fn counterparts(&mut self, site: usize, others: &[usize], gap: i128) -> Vec<Counterpart> {
        let (counter, mut found) = (self.sites[site].counter, Vec::new());
        for &other in others {
            let shifts: RangeInclusive<i128> = if self.sites[other].counter.is_some() {
                -self.period..=self.period
            } else {
                0..=0
            };
            for shift in shifts {
                let start = counter.filter(|_| self.sites[other].counter.is_some());
                let iteration = start.map(Poly::from).unwrap_or_default() + shift;
                let exists = self
                    .terms
                    .within(&iteration, self.terms.atom_range(self.sites[other].instance));
                let same = self.coincide(site, other, &iteration, gap);
                let (both, differs) = (self.terms.and(exists, same), self.terms.and(exists, !same));
                if !self.never(both, counter.as_slice()) {
                    let when = if self.never(differs, counter.as_slice()) { exists } else { both };
                    found.push(Counterpart { site: other, iteration, when });
                }
            }
        }
        found
    }

    /// Condition 4.
    fn knows_previous_round(&mut self, site: usize, waits: &[usize]) -> bool {
        let (trace, previous) = (self.trace, self.counterparts(site, waits, -1));
        let here = Point::of_site(trace, &self.sites[site]);
        let is_first = self.terms.at_least_zero(-&self.sites[site].round);
        let mut cases = vec![is_first];
        for Counterpart { site: wait, iteration, when } in &previous {
            let passed = self.sites[*wait].is_passed_in(self.terms, trace, here, iteration);
            cases.push(self.terms.and(*when, passed));
        }
        let direct = self.terms.any(cases.clone());
        if self.holds_at(site, direct) {
            return true;
        }
        let own = self.sites[site].counter.map(Poly::from).unwrap_or_default();
        let relays = waits.iter().map(|&wait| &self.sites[wait]);
        for relay in relays.filter(|relay| relay.within == self.sites[site].within) {
            let relayed = relay.is_passed_in(self.terms, trace, here, &own);
            for arrival in relay.partners.iter().filter(|_| relayed != Cond::FALSE) {
                let sender = &self.sites[arrival.site];
                let Some(thread) = sender.some_thread(self.terms, trace) else { continue };
                let arrives = matches!(&trace.signals[sender.signal].deed,
                    Deed::Arrive { arrivals, .. } if self.terms.range(arrivals).lo > 0);
                for wait in previous.iter().filter(|_| arrives) {
                    let awaited = &self.sites[wait.site];
                    let passed =
                        awaited.is_passed(self.terms, trace, Point::of_site(trace, sender));
                    let values = (thread.iter().cloned())
                        .chain(sender.counter.map(|counter| (counter, arrival.iteration.clone())))
                        .chain([(awaited.instance, wait.iteration.clone())]);
                    let passed = Subst::new(self.terms, values).cond(self.terms, passed);
                    cases.push(self.terms.all([relayed, arrival.when, wait.when, passed]));
                }
            }
        }
        let known = self.terms.any(cases);
        self.holds_at(site, known)
    }
}
