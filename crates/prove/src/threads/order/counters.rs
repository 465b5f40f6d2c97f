//! Counters: places that the kernel only adds to.
//!
//! Read as unsigned, every addend is natural, so each addition claims the next stretch of numbers
//! after the counter's first value. While the total of all additions is at most the modulus, the
//! stretches are disjoint. While the first value plus that total fits, they all lie between the
//! two. The total is bounded by counting executions: by the threads and iterations, or by an index
//! that differs in each and that the path keeps below some limit.

use warpvet_ir::{AtomicOp, Scope, Sign, Space};

use super::{Instance, Order, Pair, Side};
use crate::Task;
use crate::algebra::{self, Effort};
use crate::path::Paths;
use crate::term::{Cond, Poly, Terms};
use crate::threads::convergence::Trust;
use crate::threads::{agree, twin};
use crate::trace::{Access, Trace};

/// A counter with more additions than this in the trace is not followed.
const MAX_ADDITIONS: usize = 16;

/// Adds to the trace where the results of additions lie.
pub fn bound_results(task: &Task, terms: &mut Terms, trace: &mut Trace) {
    let mut order =
        Order::without_groups(task, trace, Trust { barriers: false, warp_syncs: false });
    let mut facts = Vec::new();
    for (exchange, data) in trace.exchanges.iter().enumerate() {
        let Some(([first, end], result)) = data.limits.zip(data.result) else { continue };
        let Some((initial, total)) = order.total(terms, exchange) else { continue };
        if terms.locals(&initial).is_empty() {
            let last = &initial + total;
            let fits = terms.le(&last, &(terms.atom_range(result).hi + 1).into());
            let ends = [terms.eq(&first.into(), &initial), terms.eq(&end.into(), &last)];
            let is_plain = algebra::proves(terms, &trace.paths.everywhere, fits, Effort::Quick);
            facts.extend(ends.map(|end| if is_plain { end } else { terms.implies(fits, end) }));
        }
    }
    trace.paths.everywhere.extend(facts);
}

impl Order<'_> {
    /// The first value of the counter that an exchange adds to, and a bound on all that is added.
    fn total(&mut self, terms: &mut Terms, exchange: usize) -> Option<(Poly, Poly)> {
        let (initial, writers) =
            self.history(terms, exchange).filter(|each| each.1.len() <= MAX_ADDITIONS)?;
        let is_shared =
            self.task.kernel.objects[self.access_of(exchange).object].space == Space::Shared;
        let scope = if is_shared || self.trace.inputs.block_vars.is_empty() {
            Scope::Block
        } else {
            Scope::Device
        };
        let mut total = Poly::ZERO;
        for &write in &writers {
            let adding = self.exchange_of(write).filter(|&each| self.spans(each, scope))?;
            let (data, access) = (&self.trace.exchanges[adding], &self.trace.accesses[write]);
            let addend = data.operands.first().filter(|_| data.op == Some(AtomicOp::Add))?;
            let most = match terms.locals(addend).is_empty() {
                true => addend.clone(),
                false => algebra::ranges(
                    terms,
                    &self.trace.paths.facts(access.path),
                    std::slice::from_ref(addend),
                )?[0]
                    .hi
                    .into(),
            };
            let limit = self.work_limit(terms, adding).filter(|_| writers.len() == 1);
            total = total
                + match limit {
                    Some(limit) => {
                        most * (self.threads(terms, access, is_shared) + 1)
                            + terms.max(&(limit - &initial), &Poly::ZERO)
                    }
                    None => most * self.executions(terms, access, is_shared)?,
                };
        }
        (terms.locals(&total).is_empty() && !total.is_too_big()).then_some((initial, total))
    }

    /// A bound on the threads that make an access, in one block or in all.
    fn threads(&self, terms: &mut Terms, access: &Access, in_block: bool) -> Poly {
        let inputs = &self.trace.inputs;
        let threads =
            if self.sole_thread(terms, access).is_some() { 1.into() } else { inputs.threads() };
        inputs.grid_dim.iter().filter(|_| !in_block).fold(threads, |threads, size| threads * size)
    }

    /// A bound on how often an access is made, in one block or in all.
    fn executions(&self, terms: &mut Terms, access: &Access, in_block: bool) -> Option<Poly> {
        let (trace, inputs) = (self.trace, &self.trace.inputs);
        let counters = access.loops.iter().map(|&index| trace.loops[index].counter);
        let blocks = inputs.block_vars.iter().filter(|_| !in_block);
        let vars: Vec<Poly> = inputs
            .thread_vars
            .iter()
            .chain(blocks)
            .copied()
            .chain(counters.clone())
            .map(Poly::from)
            .collect();
        let mut other = twin(terms, if in_block { &inputs.block_vars } else { &[] });
        let facts = trace.paths.facts(access.path);
        let both = [other.conds(terms, &facts), facts.clone()].concat();
        let guard = trace.paths.guard(terms, access.path, Paths::ROOT, |step| step.control);
        for test in terms.conjuncts(guard) {
            let Some(slack) = terms.as_inequality(test) else { continue };
            let (local, limit) =
                slack.partition(|mono, _| mono.atoms().any(|atom| terms.is_local(atom)));
            let (index, natural) = (-&local, terms.at_least_zero(-&local));
            let clash = [agree(terms, &mut other, &[index]), !agree(terms, &mut other, &vars)];
            let clash = terms.all(clash);
            // In one block, an index that counts through the grid would be a poor bound.
            let is_apt =
                !(local.is_zero() || in_block && terms.depends_on(&local, &inputs.block_vars));
            if is_apt
                && algebra::proves(terms, &facts, natural, Effort::Quick)
                && algebra::refutes(terms, &both, clash, Effort::Thorough)
            {
                return Some(terms.max(&(limit + 1), &Poly::ZERO));
            }
        }
        let iterations = counters
            .map(|counter| terms.atom_range(counter).count())
            .try_fold(1i128, i128::checked_mul);
        Some(self.threads(terms, access, in_block) * iterations.filter(|&count| count < 1 << 32)?)
    }

    /// For an addition in a loop that a thread repeats only after a result below some limit, that
    /// limit. Until the counter wraps, those results claim no more than the numbers below it and
    /// one addend, and each thread has one other.
    fn work_limit(&self, terms: &mut Terms, exchange: usize) -> Option<Poly> {
        let (access, result) = (self.access_of(exchange), self.trace.exchanges[exchange].result?);
        let [index] = access.loops[..] else { return None };
        let (own, unsigned) =
            (&self.trace.loops[index], self.trace.exchanges[exchange].ty.limits(Sign::Unsigned));
        // A negative result that is read as unsigned and repeats is below the limit all the more.
        let readings = [result.into(), terms.wrap(&result.into(), unsigned.into())];
        let slacks =
            terms.conjuncts(own.repeats).into_iter().filter_map(|test| terms.as_inequality(test));
        let mut limits = slacks.flat_map(|slack| readings.clone().map(|value| &slack + value + 1));
        limits
            .find(|limit| terms.locals(limit).is_empty())
            .filter(|_| terms.locals(&access.offset).is_empty())
    }

    /// That the additions to the counter of an exchange never come round to their first result.
    fn never_laps(&mut self, terms: &mut Terms, exchange: usize) -> Cond {
        if !self.counters.contains_key(&exchange) {
            let data = &self.trace.exchanges[exchange];
            let cond = self.total(terms, exchange).map_or(Cond::FALSE, |(initial, total)| {
                let (_, largest) = data.ty.limits(Sign::Signed);
                match self.work_limit(terms, exchange) {
                    Some(_) => terms.le(&(initial + total), &(largest + 1).into()),
                    None => terms.le(&total, &(2 * (largest + 1)).into()),
                }
            });
            self.counters.insert(exchange, cond);
        }
        self.counters[&exchange]
    }
}

/// The numbers that one addition claims, if it happens.
struct Stretch {
    exchange: usize,
    happens: Cond,
    args: Vec<Poly>,
    place: Poly,
    start: Poly,
    end: Poly,
}

impl Pair<'_, '_> {
    fn stretches(&mut self, side: Side) -> Vec<Stretch> {
        let (trace, probe) = (self.order.trace, self.terms.equation(side.access.offset.clone()));
        let mut stretches = Vec::new();
        for Instance { exchange, result, args, mut at } in
            self.order.instances(self.terms, &[probe])
        {
            let (data, access) = (&trace.exchanges[exchange], self.order.access_of(exchange));
            let is_in_reach = self.order.spans(exchange, self.scope);
            if data.limits.is_none() || !is_in_reach {
                continue;
            }
            let happens = if result.as_atom() == data.result
                && trace.paths.starts_with(side.access.path, access.path)
            {
                Cond::TRUE
            } else {
                let mut parts = trace.inputs.thread_exists(self.terms);
                parts.push(trace.certainly_follows(self.terms, access.path, Paths::ROOT));
                let vars = self.terms.locals(&data.result.map(Poly::from).unwrap_or_default());
                let ranges: Vec<_> = vars
                    .iter()
                    .map(|&var| (at.atom(self.terms, var), self.terms.atom_range(var)))
                    .collect();
                let mut parts = at.conds(self.terms, &parts);
                parts.extend(ranges.iter().map(|(value, range)| self.terms.within(value, *range)));
                self.terms.all(parts)
            };
            let never_laps = self.order.never_laps(self.terms, exchange);
            let (place, addend) =
                (at.poly(self.terms, &access.offset), at.poly(self.terms, &data.operands[0]));
            let some = self.terms.at_least_zero(&addend - 1);
            let happens = self.terms.all([happens, never_laps, some]);
            stretches.push(Stretch {
                exchange,
                happens: self.cond(side, happens),
                args: args.iter().map(|arg| self.poly(side, arg)).collect(),
                place: self.poly(side, &place),
                start: self.poly(side, &result),
                end: self.poly(side, &(result + addend)),
            });
        }
        stretches
    }

    /// That the additions which the two addresses come from are one, or claim different numbers.
    pub(super) fn distinct_counts(&mut self, a: Side, b: Side) -> Cond {
        let (own, theirs, mut facts) = (self.stretches(a), self.stretches(b), Vec::new());
        for own in &own {
            let object = self.order.access_of(own.exchange).object;
            for theirs in
                theirs.iter().filter(|each| self.order.access_of(each.exchange).object == object)
            {
                let same: Vec<Cond> =
                    own.args.iter().zip(&theirs.args).map(|(a, b)| self.terms.eq(a, b)).collect();
                let same_start = self.terms.eq(&own.start, &theirs.start);
                let same_args = self
                    .terms
                    .all(same.into_iter().chain([(own.exchange == theirs.exchange).into()]));
                let is_one = self.terms.and(same_args, same_start);
                let cases = [
                    !own.happens,
                    !theirs.happens,
                    !self.terms.eq(&own.place, &theirs.place),
                    is_one,
                    self.terms.le(&own.end, &theirs.start),
                    self.terms.le(&theirs.end, &own.start),
                ];
                let is_alike = self.order.trace.exchanges[own.exchange].ty
                    == self.order.trace.exchanges[theirs.exchange].ty;
                facts.extend(is_alike.then(|| self.terms.any(cases)));
            }
        }
        self.terms.all(facts)
    }
}
