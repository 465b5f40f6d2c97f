//! Runs a loop: unrolled, or once for an arbitrary iteration.

use std::rc::Rc;

use warpvet_ir::flow::LoopId;
use warpvet_ir::{Block, Sign};

use super::summary::Summary;
use super::taint::{Origin, Source, Taint};
use super::value::Val;
use super::{Arrival, Exec, State};
use crate::path::{Path, Step};
use crate::term::{Atom, Cond, Poly, Range, Subst};
use crate::trace::{Interval, LastBarrier, Mark, Variable};

/// Doubling or halving a 64-bit number ends within this many iterations.
const MAX_UNROLLING: i128 = 66;

/// A loop that is being executed.
pub struct Frame {
    id: LoopId,
    pub back: Vec<Arrival>,
    exits: Vec<Exit>,
    /// Uses of values that the header's parameters may taint.
    pub sinks: Vec<(Source, Path)>,
    /// The user's invariants.
    pub suggested: Vec<Cond>,
    /// The claims of the checks that a rehearsal passed over.
    pub needed: Vec<Cond>,
    /// The conditions of its branches.
    pub tested: Vec<Cond>,
}

struct Exit {
    from: Block,
    to: Block,
    arrival: Arrival,
    /// The loop's live-out values, where they are defined.
    live: Vec<Option<Val>>,
}

impl Exec<'_> {
    /// Hands a thread to the block that it goes to, or to the loop that it repeats or leaves.
    pub(super) fn send(&mut self, from: Block, to: Block, arrival: Arrival) {
        let survey = self.task.survey;
        match self.frames.last_mut() {
            Some(frame) if to == survey.flow.loops()[frame.id].header => frame.back.push(arrival),
            Some(frame) if !survey.contains(frame.id, to) => {
                let defined = |value| {
                    survey
                        .defining_block(self.kernel, value)
                        .is_some_and(|home| survey.flow.dominates(home, from))
                };
                let live = survey.loops[frame.id]
                    .live_out
                    .iter()
                    .map(|&value| self.values[value].clone().filter(|_| defined(value)))
                    .collect();
                frame.exits.push(Exit { from, to, arrival, live });
            }
            _ => self.pending[to].push(arrival),
        }
    }

    pub(super) fn suggest_invariant(&mut self, claim: Cond) {
        if let Some(frame) = self.frames.last_mut() {
            frame.suggested.extend(self.terms.conjuncts(claim));
        }
    }

    /// Executes the body once.
    pub(super) fn iterate(&mut self, id: LoopId, arrival: Arrival) -> Frame {
        let shape = &self.task.survey.flow.loops()[id];
        self.frames.push(Frame {
            id,
            back: Vec::new(),
            exits: Vec::new(),
            sinks: Vec::new(),
            suggested: Vec::new(),
            needed: Vec::new(),
            tested: Vec::new(),
        });
        self.run_block(shape.header, arrival);
        self.run(shape.positions.start + 1..shape.positions.end);
        let mut frame = self.frames.pop().expect("the frame was pushed above");
        if frame.back.len() > 1 {
            frame.back = vec![self.merge(std::mem::take(&mut frame.back))];
        }
        frame
    }

    pub(super) fn run_loop(&mut self, id: LoopId, entry: Arrival) {
        let survey = &self.task.survey.loops[id];
        let unrolled = (survey.geometric_exit && !self.rehearsing)
            .then(|| self.unroll(id, entry.clone(), None))
            .flatten();
        let exits = unrolled.unwrap_or_else(|| {
            let summary = self.summarize(id, &entry);
            let visits = self.terms.atom_range(summary.counter).count();
            let short = visits <= MAX_UNROLLING && !self.rehearsing;
            let wanted = visits <= 2 || self.plan.unroll || summary.is_irregular;
            self.trace.could_unroll |= short && !wanted;
            let unrolled =
                (short && wanted).then(|| self.unroll(id, entry.clone(), Some(visits))).flatten();
            unrolled.unwrap_or_else(|| self.run_summary(id, entry, summary))
        });
        let paths: Vec<Path> = exits.iter().map(|exit| exit.arrival.state.path).collect();
        let fork = self.fork(&paths);
        for (index, &value) in survey.live_out.iter().enumerate() {
            let each: Vec<Option<&Val>> =
                exits.iter().map(|exit| exit.live[index].as_ref()).collect();
            match self.merge_values(&fork, &each) {
                Some(merged) => self.set(value, merged),
                None => self.values[value] = None,
            }
        }
        exits.into_iter().for_each(|exit| self.send(exit.from, exit.to, exit.arrival));
    }

    /// Executes every iteration, or nothing if there are too many. The header is known to be
    /// visited at most `visits` times.
    fn unroll(
        &mut self,
        id: LoopId,
        mut arrival: Arrival,
        visits: Option<i128>,
    ) -> Option<Vec<Exit>> {
        let (checkpoint, mut exits) = (self.trace.checkpoint(), Vec::new());
        let sinks: Vec<usize> = self.frames.iter().map(|frame| frame.sinks.len()).collect();
        for visit in 1..=MAX_UNROLLING {
            if self.fuel <= 0 {
                break;
            }
            let mut frame = self.iterate(id, arrival.clone());
            exits.append(&mut frame.exits);
            let Some(next) = frame.back.pop().filter(|_| Some(visit) != visits) else {
                return Some(exits);
            };
            let geometric = &self.task.survey.loops[id].geometric;
            let stuck = visits.is_none()
                && geometric.iter().all(|&index| next.args[index].form == arrival.args[index].form);
            if stuck {
                let summary = self.summarize(id, &next);
                exits.append(&mut self.run_summary(id, next, summary));
                return Some(exits);
            }
            arrival = next;
        }
        self.trace.roll_back(checkpoint);
        self.frames.iter_mut().zip(sinks).for_each(|(frame, length)| frame.sinks.truncate(length));
        None
    }

    /// The state at the top of an arbitrary iteration of the trace's loop number `index`.
    pub(super) fn enter_iteration(&mut self, id: LoopId, entry: &State, index: usize) -> State {
        let survey = &self.task.survey.loops[id];
        self.state = entry.clone();
        self.changed.extend(survey.writes.iter());
        self.forget_contents(|object| survey.writes.contains(object));
        if survey.synchronizes {
            self.forget_what_others_may_write();
            let header = Rc::new(vec![LastBarrier {
                mark: Mark::Header(index),
                counters: Vec::new(),
                when: Cond::TRUE,
            }]);
            self.state.intervals = [header.clone(), header.clone(), header];
        }
        self.state.path = self
            .trace
            .paths
            .extend(entry.path, Step { repeats: Some(index), ..Step::fact(Cond::TRUE) });
        self.trace.loops[index].header = self.state.path;
        self.state.clone()
    }

    fn run_summary(&mut self, id: LoopId, entry: Arrival, summary: Summary) -> Vec<Exit> {
        let Summary { index, counter, mut values, invariants, .. } = summary;
        let header = self.enter_iteration(id, &entry.state, index).path;
        invariants.into_iter().for_each(|fact| self.assume(fact));
        let depth = self.frames.len();
        if self.tracks_taint() {
            for (slot, value) in values.iter_mut().enumerate() {
                value.taint = Taint::from(Origin::Carried { frame: depth, slot }, Cond::TRUE);
            }
        }
        self.record_entry(index, &entry.args, &mut values);
        let first_access = self.trace.accesses.len();
        let at_header = values.clone();
        self.open_loops.push(index);
        let mut frame = self.iterate(id, Arrival { state: self.state.clone(), args: values });
        self.open_loops.pop();
        let back = frame.back.pop();
        self.record_repeat(back.as_ref().map(|back| &back.args[..]));
        let repeats = back.as_ref().map_or(Cond::FALSE, |back| {
            self.trace.paths.guard(self.terms, back.state.path, header, |step| step.control)
        });
        (self.trace.loops[index].back, self.trace.loops[index].repeats) =
            (back.as_ref().map(|back| back.state.path), repeats);
        self.trace.paths.step_mut(header).fact =
            self.repeated_before(entry.state.path, counter, repeats);
        if self.task.survey.loops[id].synchronizes && !self.rehearsing {
            self.resolve_intervals(
                index,
                &entry.state,
                back.as_ref().map(|back| &back.state),
                first_access,
                &mut frame.exits,
            );
        }
        if let Some(back) =
            back.as_ref().filter(|_| self.task.survey.has_ensures && !self.rehearsing)
        {
            self.record_variables(id, index, [&entry, back], &at_header);
        }
        let carried = Carried { frame: depth, entry: &entry, back: back.as_ref() };
        for (source, path) in frame.sinks {
            for (each, at_back) in self.expand(&carried, source, &counter.into()) {
                self.sink(each, at_back.unwrap_or(path));
            }
        }
        self.leave(frame.exits, entry.state.path, index, &carried)
    }

    fn record_variables(
        &mut self,
        id: LoopId,
        index: usize,
        ends: [&Arrival; 2],
        at_header: &[Val],
    ) {
        let header = self.task.survey.flow.loops()[id].header;
        for (slot, &param) in self.kernel.blocks[header].params.iter().enumerate() {
            let (ty, value) = (self.kernel.ty(param), at_header[slot].poly(self.terms));
            let counter = self.trace.loops[index].counter;
            let origin = value.linear_in(counter).filter(|(step, _)| step.as_constant() == Some(1));
            self.trace.loops[index].origins.extend(origin.map(|(_, first)| first));
            let sign =
                [Sign::Signed, Sign::Unsigned].into_iter().find(|&sign| at_header[slot].fits(sign));
            let Some(sign) = sign.filter(|_| value.atoms().any(|atom| self.terms.reads_data(atom)))
            else {
                continue;
            };
            let [first, next] = ends.map(|end| {
                self.state.path = end.state.path;
                self.number(&end.args[slot], ty, sign)
            });
            self.trace.loops[index].variables.push(Variable { ty, first, value, next });
        }
    }

    /// That the previous iteration, if there was one, went round again.
    fn repeated_before(&mut self, entry: Path, counter: Atom, repeats: Cond) -> Cond {
        self.state.path = entry;
        let first = self.terms.zero(counter.into());
        let mut facts = Vec::new();
        for part in self.terms.conjuncts(repeats) {
            let before = self.terms.cond_at(part, counter, Poly::from(counter) - 1);
            let at_first = self.terms.cond_at(before, counter, Poly::ZERO);
            facts.push(if self.holds(at_first) { before } else { self.terms.or(first, before) });
        }
        self.terms.all(facts)
    }

    /// The number of the iteration in which a thread leaves.
    fn last_iteration(&mut self, counter: Atom, repeats: Cond) -> Poly {
        let linear = self.terms.as_inequality(repeats).and_then(|poly| poly.linear_in(counter));
        if let Some((_, rest)) = linear.filter(|(weight, rest)| {
            weight.as_constant() == Some(-1) && !self.terms.depends_on(rest, &[counter])
        }) {
            let count = rest + 1;
            let natural = self.terms.at_least_zero(count.clone());
            return if self.holds(natural) { count } else { self.terms.max(&count, &Poly::ZERO) };
        }
        let range =
            if repeats == Cond::FALSE { Range::point(0) } else { self.terms.atom_range(counter) };
        let others: Vec<Atom> =
            self.terms.cond_locals(repeats).iter().copied().filter(|&var| var != counter).collect();
        self.terms.unknown(range, &others)
    }

    /// Moves the exits from an arbitrary iteration to the last.
    fn leave(
        &mut self,
        mut exits: Vec<Exit>,
        entry: Path,
        index: usize,
        carried: &Carried,
    ) -> Vec<Exit> {
        let (counter, repeats) = (self.trace.loops[index].counter, self.trace.loops[index].repeats);
        self.state.path = entry;
        let last = self.last_iteration(counter, repeats);
        self.trace.loops[index].last = Some(last.clone());
        let mut subst = Subst::new(self.terms, [(counter, last.clone())]);
        let in_range = self.terms.within(&last, self.terms.atom_range(counter));
        let start = self.trace.paths.extend(entry, Step::fact(in_range));
        let (mut others, mut others_staying) = (Vec::new(), Vec::new());
        let count = exits.len();
        exits.sort_by_key(|exit| self.task.survey.may_meet.contains(exit.to));
        for (number, exit) in exits.iter_mut().enumerate() {
            let steps = self.trace.paths.since(exit.arrival.state.path, entry);
            let control = self.terms.all(steps.iter().map(|step| step.control));
            let control = subst.cond(self.terms, control);
            // A thread leaves by some exit, so the last needs no test of its own.
            let step = match number + 1 == count {
                true => {
                    let control = !self.terms.any(others.iter().copied());
                    Step {
                        fact: control,
                        control,
                        staying: !self.terms.any(others_staying.iter().copied()),
                        repeats: None,
                    }
                }
                false => Step { fact: control, control, staying: control, repeats: None },
            };
            others.push(control);
            if !self.kernel.rules.exit_arrives || self.task.survey.may_meet.contains(exit.to) {
                others_staying.push(control);
            }
            let mut path = self.trace.paths.extend(start, step);
            for step in steps {
                path = self.trace.paths.extend(path, Step::fact(subst.cond(self.terms, step.fact)));
            }
            let state = &mut exit.arrival.state;
            let last_path = std::mem::replace(&mut state.path, path);
            state.cells = Rc::new(
                state
                    .cells
                    .iter()
                    .filter(|cell| self.was_known_before(&carried.entry.state, cell))
                    .cloned()
                    .collect(),
            );
            state.intervals = state.intervals.clone().map(|interval| {
                Rc::new(
                    interval.iter().map(|each| each.substitute(self.terms, &mut subst)).collect(),
                )
            });
            for value in exit.arrival.args.iter_mut().chain(exit.live.iter_mut().flatten()) {
                *value = value.substitute(self.terms, &mut subst);
                value.source = self.record_exit(last_path, value.source);
                let sources = value
                    .taint
                    .sources()
                    .iter()
                    .flat_map(|&source| self.expand(carried, source, &last));
                let sources: Vec<Source> = sources.map(|(source, _)| source).collect();
                value.taint = sources.into_iter().fold(Taint::default(), |all, source| {
                    all.union(self.terms, &Taint::of(vec![source]))
                });
            }
        }
        exits
    }

    fn was_known_before(&self, entry: &State, cell: &super::memory::Cell) -> bool {
        entry.cells.iter().any(|old| old.same_place(cell) && old.value.form == cell.value.form)
    }

    /// What may really taint a value that `source` taints in `iteration`. Sources from an earlier
    /// iteration come with the path that carried them round, and speak of that iteration.
    fn expand(
        &mut self,
        carried: &Carried,
        source: Source,
        iteration: &Poly,
    ) -> Vec<(Source, Option<Path>)> {
        let slot_of = |source: &Source| match source.origin {
            Origin::Carried { frame, slot } if frame == carried.frame => Some(slot),
            _ => None,
        };
        let Some(slot) = slot_of(&source) else { return vec![(source, None)] };
        let (mut slots, mut next, mut persists, mut found) =
            (vec![(slot, source.read)], 0, false, Vec::new());
        while let Some((&(current, read), back)) = slots.get(next).zip(carried.back) {
            next += 1;
            for each in back.args[current].taint.sources() {
                let read = each.read.or(read);
                match slot_of(each) {
                    Some(other) => {
                        persists = true;
                        slots.extend((!slots.contains(&(other, read))).then_some((other, read)));
                    }
                    None => found.push((Source { read, ..*each }, Some(back.state.path))),
                }
            }
        }
        let first = if persists { Cond::TRUE } else { self.terms.zero(iteration.clone()) };
        for (slot, read) in slots {
            for each in carried.entry.args[slot].taint.sources() {
                found.push((
                    Source {
                        origin: each.origin,
                        read: each.read.or(read),
                        when: self.terms.all([source.when, each.when, first]),
                    },
                    None,
                ));
            }
        }
        found
    }

    /// Says which barrier a thread at the loop's header had passed last, now that the body is known.
    fn resolve_intervals(
        &mut self,
        index: usize,
        entry: &State,
        back: Option<&State>,
        first_access: usize,
        exits: &mut [Exit],
    ) {
        for ordering in 0..3 {
            let round = back.map(|back| back.intervals[ordering].clone()).unwrap_or_default();
            let at_header = self.last_barriers_at_header(index, &entry.intervals[ordering], &round);
            let accesses = self.trace.accesses[first_access..]
                .iter_mut()
                .map(|access| &mut access.intervals[ordering]);
            for interval in accesses
                .chain(exits.iter_mut().map(|exit| &mut exit.arrival.state.intervals[ordering]))
            {
                let Some(open) = interval.iter().find(|last| last.mark == Mark::Header(index))
                else {
                    continue;
                };
                let own = interval.iter().filter(|last| last.mark != Mark::Header(index)).cloned();
                let earlier = at_header.iter().map(|last| LastBarrier {
                    when: self.terms.and(open.when, last.when),
                    ..last.clone()
                });
                *interval =
                    Rc::new(own.chain(earlier).filter(|last| last.when != Cond::FALSE).collect());
            }
        }
    }

    fn last_barriers_at_header(
        &mut self,
        index: usize,
        entry: &Interval,
        round: &Interval,
    ) -> Vec<LastBarrier> {
        let counter = self.trace.loops[index].counter;
        let iteration = Poly::from(counter);
        let (skipping, passed): (Vec<&LastBarrier>, Vec<_>) =
            round.iter().partition(|last| last.mark == Mark::Header(index));
        let mut previous = Subst::new(self.terms, [(counter, &iteration - 1)]);
        let skips = self.terms.any(skipping.iter().map(|last| last.when));
        let (first, skipped) =
            (self.terms.zero(iteration.clone()), previous.cond(self.terms, skips));
        let none_since_entry = self.terms.or(first, skipped);
        let mut candidates: Vec<(LastBarrier, Cond)> =
            entry.iter().map(|last| (last.clone(), none_since_entry)).collect();
        candidates
            .extend(passed.iter().map(|last| (last.substitute(self.terms, &mut previous), !first)));
        if skipped != Cond::FALSE {
            let earlier =
                self.terms.unknown(Range::NATURAL, &[self.thread_scope(), vec![counter]].concat());
            let long_ago = self.terms.lt(&earlier, &(&iteration - 1));
            let (when, mut subst) =
                (self.terms.and(skipped, long_ago), Subst::new(self.terms, [(counter, earlier)]));
            candidates
                .extend(passed.iter().map(|last| (last.substitute(self.terms, &mut subst), when)));
        }
        candidates
            .into_iter()
            .map(|(last, when)| LastBarrier { when: self.terms.and(last.when, when), ..last })
            .collect()
    }
}

/// The values that come into a summarised loop's header.
struct Carried<'a> {
    frame: usize,
    entry: &'a Arrival,
    back: Option<&'a Arrival>,
}
