//! Tickets: a counter that starts at 0, and to which each block, or each thread, adds 1 once.
//!
//! Its value never exceeds the number of additions since it was last 0. So a read of the number
//! of all who could add comes after every addition, and after what each of them released. An
//! addition's own result counts one less, and only one addition can get it. There may be a counter
//! for each row or plane of the grid.

use warpvet_ir::{AtomicOp, Scope, Sign};

use super::signals::Released;
use super::{Instance, Pair, Side};
use crate::ledger::Question;
use crate::term::{Cond, Poly};
use crate::threads::{agree, twin};

/// The counter that an instance reads, in the variables of the side that knows of it.
struct Count {
    /// The exchange that adds.
    arrival: usize,
    /// The thread of each block that does, if not all.
    taker: Option<Vec<Poly>>,
    place: Poly,
    /// That all the other additions came before the instance.
    is_full: Cond,
}

impl Pair<'_, '_> {
    fn count(&mut self, side: Side, read: &mut Instance) -> Option<Count> {
        let (trace, inputs) = (self.order.trace, &self.order.trace.inputs);
        let (initial, writers) =
            self.order.history(self.terms, read.exchange).filter(|_| self.scope > Scope::Block)?;
        let mut arrivals = Vec::new();
        for write in writers {
            if trace.accesses[write].value.as_ref().is_some_and(Poly::is_zero) {
                continue;
            }
            let exchange =
                self.order.exchange_of(write).filter(|&each| self.order.spans(each, self.scope))?;
            arrivals.extend((!trace.exchanges[exchange].changes_nothing()).then_some(exchange));
        }
        let [arrival] = arrivals[..] else { return None };
        let (data, access) = (&trace.exchanges[arrival], self.order.access_of(arrival));
        let adds_one = data.op == Some(AtomicOp::WrappingInc)
            || data.op == Some(AtomicOp::Add) && data.operands[0].as_constant() == Some(1);
        if !adds_one
            || !access.loops.is_empty()
            || self.terms.depends_on(&access.offset, &inputs.thread_vars)
        {
            return None;
        }
        let taker = self.order.sole_thread(self.terms, access);
        let threads = if taker.is_some() { 1.into() } else { inputs.threads() };
        let most =
            threads * self.blocks_at_one_place(arrival)? - i128::from(read.exchange == arrival);
        let value = self.terms.wrap(&read.result, data.ty.limits(Sign::Unsigned).into());
        let initial = read.at.poly(self.terms, &initial);
        let parts = [self.terms.zero(initial), self.terms.le(&most, &value)];
        let (is_full, place) = (
            self.terms.all(parts),
            read.at.poly(self.terms, &self.order.access_of(read.exchange).offset),
        );
        Some(Count {
            arrival,
            taker,
            place: self.poly(side, &place),
            is_full: self.cond(side, is_full),
        })
    }

    /// How many blocks of the grid would add at one place, if they all did.
    fn blocks_at_one_place(&mut self, arrival: usize) -> Option<Poly> {
        let (trace, access) = (self.order.trace, self.order.access_of(arrival));
        let (mut blocks, mut choosing) = (Poly::from(1), Vec::new());
        for (index, size) in trace.inputs.block_idx.iter().zip(&trace.inputs.grid_dim) {
            match index.as_atom().filter(|&var| self.terms.depends_on(&access.offset, &[var])) {
                Some(_) => choosing.push(index.clone()),
                None => blocks = blocks * size,
            }
        }
        let (mut other, facts) = (twin(self.terms, &[]), trace.paths.everywhere.clone());
        let clash = [
            agree(self.terms, &mut other, std::slice::from_ref(&access.offset)),
            !agree(self.terms, &mut other, &choosing),
        ];
        let facts = [other.conds(self.terms, &facts), facts].concat();
        Question::new(facts, self.terms.all(clash)).refute(self.terms).map(|_| blocks)
    }

    /// That a read before `later` counted an addition that is `earlier`, or that released it.
    pub(super) fn counted_in(
        &mut self,
        earlier: Side,
        later: Side,
        read: &mut Instance,
        acquired: bool,
    ) -> Option<Cond> {
        let Count { arrival, taker, place, is_full } = self.count(later, read)?;
        let (trace, access) = (self.order.trace, self.order.access_of(arrival));
        let is_carried = match (self.order.released(earlier.access, arrival, self.scope), taker) {
            // A write precedes whatever follows a read that saw it, with no fence.
            _ if earlier.index == trace.exchanges[arrival].access => Cond::TRUE,
            (released, _) if !acquired || released == Released::Nobody => return None,
            (Released::Writer, Some(taker)) => {
                self.has_values(earlier, &trace.inputs.thread_vars, &taker)
            }
            _ => Cond::TRUE,
        };
        let own_place = self.poly(earlier, &access.offset);
        let same_place = self.terms.eq(&own_place, &place);
        Some(self.terms.all([is_full, is_carried, same_place]))
    }

    /// That the two blocks have not both taken the last ticket of one counter.
    pub(super) fn one_last_ticket(&mut self, a: Side, b: Side) -> Cond {
        let [own, theirs] = [a, b].map(|side| {
            let (seen, _) = self.order.seen(self.terms, side.access, self.scope);
            let last = |mut seen: super::signals::Seen| {
                self.count(side, &mut seen.instance)
                    .filter(|count| count.arrival == seen.instance.exchange)
            };
            seen.into_iter().filter_map(last).collect::<Vec<Count>>()
        });
        let mut clashes = Vec::new();
        for own in &own {
            for theirs in theirs.iter().filter(|theirs| theirs.arrival == own.arrival) {
                let same_place = self.terms.eq(&own.place, &theirs.place);
                clashes.push(self.terms.all([same_place, own.is_full, theirs.is_full]));
            }
        }
        !self.terms.any(clashes)
    }
}
