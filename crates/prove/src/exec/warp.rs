//! Barriers and warp operations.

use std::rc::Rc;

use warpvet_ir::*;

use super::Exec;
use super::taint::{Origin, Source, Taint};
use super::value::Val;
use crate::path::Paths;
use crate::term::{Cond, Head, Poly, Range, Role, Subst, Terms};
use crate::trace::{Group, LastBarrier, Mark, Mask, Meeting, Ordering, Trace};

const FULL_MASK: i128 = u32::MAX as i128;

/// Two conditions on the thread that `other` turns this one into, a lane of the same warp: one
/// that implies that this thread's `mask` names it, and one that follows from that.
pub fn names_lane(
    terms: &mut Terms,
    trace: &Trace,
    mask: &Mask,
    other: &mut Subst,
) -> (Cond, Cond) {
    match mask {
        Mask::Value(value) => {
            let own_lane = trace.inputs.lane(terms);
            let lane = other.poly(terms, &own_lane);
            let named = has_bit(terms, value, &lane);
            (named, named)
        }
        Mask::Ballot { path, vote, among, key, .. } => {
            let (surely, only_if) = names_lane(terms, trace, among, other);
            let (vote, came) = (
                other.cond(terms, *vote),
                trace.neighbour_follows(terms, *path, Paths::ROOT, other),
            );
            let their_key = other.poly(terms, key);
            let matches = terms.eq(key, &their_key);
            let vote = terms.and(vote, matches);
            let facts = other.conds(terms, &trace.paths.facts(*path));
            (terms.all([surely, came, vote]), terms.all(facts.into_iter().chain([only_if, vote])))
        }
        Mask::Active { .. } => {
            let rank = trace.inputs.rank();
            let other_rank = other.poly(terms, &rank);
            (terms.eq(&rank, &other_rank), Cond::TRUE)
        }
    }
}

pub fn has_bit(terms: &mut Terms, mask: &Poly, bit: &Poly) -> Cond {
    let Some(mask) = mask.as_constant() else {
        let power = terms.pow2(bit);
        let bit = terms.bit(mask, &power);
        return !terms.zero(bit);
    };
    let starts = (0..32).filter(|bit| (mask & !(mask << 1)) >> bit & 1 == 1);
    let runs: Vec<Cond> = starts
        .map(|start| {
            terms.within(
                bit,
                Range::new(start, start + i128::from((mask >> start).trailing_ones()) - 1),
            )
        })
        .collect();
    terms.any(runs)
}

impl Exec<'_> {
    /// Records a meeting, which begins a new interval for each of `orderings`.
    fn meet(&mut self, inst: Inst, mask: Option<Rc<Mask>>, orderings: &[Ordering]) {
        if self.rehearsing {
            return;
        }
        let counters = self.counters().into_iter().map(Poly::from).collect();
        let interval = Rc::new(vec![LastBarrier {
            mark: Mark::Barrier(self.trace.meetings.len()),
            counters,
            when: Cond::TRUE,
        }]);
        orderings
            .iter()
            .for_each(|&ordering| self.state.intervals[ordering as usize] = interval.clone());
        self.trace.meetings.push(Meeting { inst, path: self.state.path, mask });
    }

    pub(super) fn barrier(&mut self, inst: Inst, shared: bool, global: bool) -> Option<Val> {
        let orderings = [
            (Ordering::Shared, shared),
            (Ordering::Global, global),
            (Ordering::Warp, shared && global),
        ];
        self.meet(
            inst,
            None,
            &orderings.into_iter().filter(|each| each.1).map(|each| each.0).collect::<Vec<_>>(),
        );
        self.update_clock(|clock| {
            for (count, orders) in clock.barriers.iter_mut().zip([shared, global]) {
                *count = &*count + i128::from(orders);
            }
            clock.published = clock.completed.clone();
        });
        let data = &self.kernel.insts[inst];
        let vote =
            self.used(*data.args.first().filter(|_| matches!(data.op, Op::Barrier { .. }))?).cond();
        let threads = self.trace.inputs.threads();
        let scope = if self.is_checked(inst, Kind::BarrierDivergence) {
            self.block_scope()
        } else {
            self.thread_scope()
        };
        let count = self.terms.unknown(Range::new(0, self.terms.range(&threads).hi), &scope);
        let (own, others) = (self.terms.indicator(vote), self.terms.indicator(!vote));
        for fact in [self.terms.le(&own, &count), self.terms.le(&(&count + others), &threads)] {
            self.assume(fact);
        }
        // What is so for this thread, whichever it is, is so for all that meet here.
        if self.is_checked(inst, Kind::BarrierDivergence) && !self.rehearsing {
            let is_uniform = !self.terms.cond_depends_on(vote, &self.trace.inputs.thread_vars);
            let may_be_some = if is_uniform { vote } else { (!self.holds(!vote)).into() };
            let none = self.terms.zero(count.clone());
            let fact = self.terms.or(may_be_some, none);
            self.assume(fact);
        }
        Some(self.typed(count, Type::I32))
    }

    pub(super) fn named_barrier(&mut self, inst: Inst, wait: bool) {
        let args = &self.kernel.insts[inst].args;
        let [id, count] = [0, 1].map(|index| {
            self.used(args[index]);
            self.number_of(args[index], Sign::Unsigned)
        });
        let whole =
            [self.terms.zero(count.clone()), self.terms.eq(&count, &self.trace.inputs.threads())];
        let whole = self.terms.any(whole);
        let is_real = id.as_constant().is_some_and(|id| id < FIRST_SPARE_BARRIER.into());
        if wait && is_real && self.holds(whole) {
            self.barrier(inst, true, true);
            if !count.is_zero() && !self.rehearsing {
                self.trace.counted_barriers.push(inst);
            }
        } else {
            self.gather(inst, Group::Named { id, threads: count, waits: wait });
        }
    }

    fn mask(&mut self, value: Value) -> Rc<Mask> {
        let poly = self.used(value).poly(self.terms);
        match self.masks.get(&poly) {
            Some(known) => known.clone(),
            None => Rc::new(Mask::Value(self.number_of(value, Sign::Unsigned))),
        }
    }

    /// An unknown on which the lanes that take part with `mask` agree, if they do on `key`.
    fn shared_by_lanes(&mut self, inst: Inst, mask: &Mask, key: &Poly, range: Range) -> Poly {
        let together =
            self.is_checked(inst, Kind::WarpMask) && !matches!(mask, Mask::Active { .. });
        let scope = if together { self.block_scope() } else { self.thread_scope() };
        let args = scope
            .into_iter()
            .map(Poly::from)
            .chain([self.trace.inputs.warp(self.terms), mask.value().clone(), key.clone()])
            .collect();
        let function = self.terms.function(range);
        self.terms.apply(function, args)
    }

    pub(super) fn active_mask(&mut self) -> Val {
        let value = self.terms.unknown(Range::new(1, FULL_MASK), &self.thread_scope());
        self.masks.insert(
            value.clone(),
            Rc::new(Mask::Active { value: value.clone(), path: self.state.path }),
        );
        self.typed(value, Type::I32)
    }

    pub(super) fn warp_operation(&mut self, inst: Inst, op: WarpOp) -> Option<Val> {
        let args = &self.kernel.insts[inst].args;
        let mask = self.mask(args[0]);
        let orders = op == WarpOp::Sync && mask.value().as_constant() == Some(FULL_MASK);
        self.meet(inst, Some(mask.clone()), if orders { &[Ordering::Warp] } else { &[] });
        if let (WarpOp::Sync, Mask::Value(lanes), false) = (op, &*mask, orders) {
            self.gather(inst, Group::Lanes(lanes.clone()));
        }
        if op == WarpOp::Shuffle {
            return Some(self.shuffle(inst, &mask));
        }
        let operand = self.used(*args.get(1)?);
        let value = match op {
            WarpOp::Ballot => self.ballot(inst, mask, operand.cond(), Poly::ZERO),
            WarpOp::Match => {
                let key = self.number_of(args[1], Sign::Unsigned);
                self.ballot(inst, mask, Cond::TRUE, key)
            }
            WarpOp::Reduce(op) => {
                let range = self.range_of_reduction(inst, op, &mask);
                self.shared_by_lanes(inst, &mask, &Poly::ZERO, range)
            }
            _ => return None,
        };
        Some(self.typed(value, Type::I32))
    }

    /// Every lane that takes part has come this way, so its operand has the range of this one's.
    fn range_of_reduction(&mut self, inst: Inst, op: BinaryOp, mask: &Mask) -> Range {
        let InstData { args, results, .. } = &self.kernel.insts[inst];
        let any = Range::from(Type::I32.limits(Sign::Signed));
        let (sign, lanes) = match op {
            BinaryOp::Min(sign) | BinaryOp::Max(sign) => (sign, 1),
            BinaryOp::Add => (Sign::Signed, WARP_SIZE.into()),
            _ => return any,
        };
        if self.rehearsing
            || !self.is_checked(inst, Kind::WarpMask)
            || !matches!(mask, Mask::Value(_))
            || !self.task.survey.matters.contains(results[0])
        {
            return any;
        }
        let operand = self.number_of(args[1], sign);
        let own = self.tight_range(&operand);
        Some(own * Range::new(1, lanes))
            .filter(|all| all.is_finite() && !all.is_empty())
            .unwrap_or(any)
    }

    fn ballot(&mut self, inst: Inst, among: Rc<Mask>, vote: Cond, key: Poly) -> Poly {
        if vote == Cond::TRUE && key.is_zero() && self.is_whole_warp(&among) {
            return FULL_MASK.into();
        }
        let value = self.shared_by_lanes(inst, &among, &key, Range::new(0, FULL_MASK));
        if self.is_checked(inst, Kind::WarpMask) {
            let some = self.terms.at_least_zero(&value - 1);
            let fact = self.terms.implies(vote, some);
            self.assume(fact);
            if self.task.survey.counts_bits {
                let lane = self.trace.inputs.lane(self.terms);
                let power = self.terms.pow2(&lane);
                let (bit, voted) = (self.terms.bit(&value, &power), self.terms.indicator(vote));
                let fact = self.terms.eq(&bit, &voted);
                self.assume(fact);
            }
            if !self.rehearsing {
                self.assume_of_lowest_voter(&value, vote, &among);
                self.masks.insert(
                    value.clone(),
                    Rc::new(Mask::Ballot {
                        value: value.clone(),
                        key,
                        path: self.state.path,
                        vote,
                        among,
                    }),
                );
            }
        }
        value
    }

    /// The lane that `__ffs` finds in a ballot has voted for it.
    fn assume_of_lowest_voter(&mut self, ballot: &Poly, vote: Cond, among: &Mask) {
        if !self.task.survey.finds_bits || !matches!(among, Mask::Value(_)) {
            return;
        }
        let lane = self.terms.count_bits(Head::TrailingZeros, ballot);
        let rank = self.trace.inputs.warp(self.terms) * i128::from(WARP_SIZE) + lane;
        let thread = self.trace.inputs.thread_at(self.terms, &rank);
        let voted = Subst::new(self.terms, thread).cond(self.terms, vote);
        let some = self.terms.at_least_zero(ballot - 1);
        let fact = self.terms.implies(some, voted);
        self.assume(fact);
    }

    /// Whether all 32 lanes take part in an operation with this mask.
    fn is_whole_warp(&mut self, mask: &Mask) -> bool {
        let (threads, size) = (self.trace.inputs.threads(), i128::from(WARP_SIZE));
        let is_full = self.terms.divides(size, &threads) == Cond::TRUE;
        if self.rehearsing || !is_full || mask.value().as_constant() != Some(FULL_MASK) {
            return false;
        }
        let lane = Poly::from(self.terms.var("lane", Range::new(0, size - 1), Role::Local));
        let rank = self.trace.inputs.warp(self.terms) * size + lane;
        let thread = self.trace.inputs.thread_at(self.terms, &rank);
        let mut other = Subst::new(self.terms, thread);
        let came =
            self.trace.neighbour_follows(self.terms, self.state.path, Paths::ROOT, &mut other);
        self.holds(came)
    }

    fn shuffle(&mut self, inst: Inst, mask: &Mask) -> Val {
        let data = &self.kernel.insts[inst];
        let (ty, value) = (self.kernel.ty(data.args[1]), self.get(data.args[1]));
        // A rehearsal's values hide which of them differ between threads.
        if self.rehearsing || !self.is_checked(inst, Kind::WarpMask) {
            self.used(data.args[1]);
            return self.arbitrary(ty);
        }
        self.used(data.args[2]);
        let lane = self.number_of(data.args[2], Sign::Unsigned);
        let rank = self.trace.inputs.warp(self.terms) * i128::from(WARP_SIZE) + &lane;
        let rank = self.terms.recombined(&rank);
        let thread = self.trace.inputs.thread_at(self.terms, &rank);
        let mut source = Subst::new(self.terms, thread);
        let present = self.is_present(mask, &lane, &rank, &mut source);
        let (own, others): (Vec<Source>, Vec<Source>) = value
            .taint
            .sources()
            .iter()
            .partition(|each| matches!(each.origin, Origin::Absent(_) | Origin::Unset));
        others.into_iter().for_each(|each| self.sink(each, self.state.path));
        let taint = Taint::of(own).map_conditions(|when| source.cond(self.terms, when));
        let taint = taint.union(self.terms, &Taint::from(Origin::Absent(inst), !present));
        let value = Val { taint: Taint::default(), ..value };
        let matters = self.task.survey.matters.contains(data.results[0]) && ty.is_int();
        let own = value.poly(self.terms);
        let is_mixture = own.atoms().filter(|&atom| self.terms.reads_data(atom)).count() > 1;
        let result = if matters && is_mixture && self.terms.range(&own).is_finite() {
            // Each step of a reduction would double its term, and only the range is of use.
            let theirs = self.terms.unknown(self.terms.range(&own), &self.thread_scope());
            let (theirs, garbage) = (
                Val::new(theirs, [Sign::Signed, Sign::Unsigned].map(|sign| value.fits(sign))),
                self.arbitrary(ty),
            );
            self.choose(present, &theirs, &garbage)
        } else if matters {
            let (theirs, garbage) = (value.substitute(self.terms, &mut source), self.arbitrary(ty));
            self.assume_of_source(present, &value, &mut source);
            self.choose(present, &theirs, &garbage)
        } else {
            let result = self.arbitrary(ty);
            if present == Cond::TRUE {
                let theirs = result.poly(self.terms);
                self.note_shuffle(own, &lane, theirs);
            }
            result
        };
        Val { taint, ..result }
    }

    /// A condition under which the source lane takes part in this shuffle.
    fn is_present(&mut self, mask: &Mask, lane: &Poly, rank: &Poly, source: &mut Subst) -> Cond {
        // The lanes that a ballot or the hardware found are alive, and the check on the mask
        // makes them take part unless they have exited since.
        if let Mask::Ballot { value, path, .. } | Mask::Active { value, path } = mask
            && self.is_bit_of(lane, value)
        {
            let stayed = self.trace.neighbour_follows(self.terms, self.state.path, *path, source);
            let (_, named) = names_lane(self.terms, &self.trace, mask, source);
            let claim = self.terms.implies(named, stayed);
            if self.holds(claim) {
                return Cond::TRUE;
            }
        }
        let exists = self.terms.lt(rank, &self.trace.inputs.threads());
        let (named, _) = names_lane(self.terms, &self.trace, mask, source);
        let came = self.trace.neighbour_follows(self.terms, self.state.path, Paths::ROOT, source);
        let parts =
            [exists, named, came].map(|part| if self.holds(part) { Cond::TRUE } else { part });
        self.terms.all(parts)
    }

    /// Whether `lane` is the lowest or the highest bit of `mask`.
    fn is_bit_of(&mut self, lane: &Poly, mask: &Poly) -> bool {
        let ends = [
            self.terms.count_bits(Head::TrailingZeros, mask),
            self.terms.count_bits(Head::BitLength, mask) - 1,
        ];
        let some = self.terms.at_least_zero(mask - 1);
        self.holds(some)
            && ends.iter().any(|end| {
                let same = self.terms.eq(lane, end);
                self.holds(same)
            })
    }

    /// The source lane came the same way, so what is known of the value here is known of it there.
    fn assume_of_source(&mut self, present: Cond, value: &Val, source: &mut Subst) {
        const MAX_FACTS: usize = 6;
        let poly = value.poly(self.terms);
        let mut about = self.facts();
        about.retain(|&fact| {
            self.terms
                .support(fact)
                .iter()
                .any(|&atom| !self.terms.is_var(atom) && poly.contains(atom))
        });
        about.truncate(MAX_FACTS);
        let theirs = source.conds(self.terms, &about);
        let theirs = self.terms.all(theirs);
        let fact = self.terms.implies(present, theirs);
        self.assume(fact);
    }
}
