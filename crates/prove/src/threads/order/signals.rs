//! What a release and an acquire carry, as in PTX's memory model.
//!
//! A write releases an access if it is a release itself, or a fence stands on every route from
//! the access to it. It does so for the whole block if a barrier stands between them as well,
//! before or after the fence. Acquiring is the mirror image. Every atomic and fence must have a
//! scope that holds both threads.

use warpvet_ir::{Inst, Op, Scope, Space};

use super::{Instance, Order, Pair, Side};
use crate::algebra;
use crate::path::Paths;
use crate::routes::Until;
use crate::term::{Cond, Poly, Subst, Terms};
use crate::trace::{Access, Meeting};

/// Whose execution of an access comes before an atomic write, for whoever acquires it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Released {
    Nobody,
    Writer,
    WritersBlock,
}

/// An atomic read that comes before an access.
pub struct Seen {
    pub instance: Instance,
    /// Whether what was released to it does too.
    pub acquired: bool,
}

impl<'a> Order<'a> {
    /// The barriers that order global memory and that every thread passes on its way to `inst`.
    fn barriers_before(&self, inst: Inst) -> impl Iterator<Item = &'a Meeting> {
        self.trace.meetings.iter().filter(move |meeting| {
            matches!(self.task.kernel.insts[meeting.inst].op, Op::Barrier { global: true, .. })
                && self.trust.barriers
                && self.routes.dominates(meeting.inst, inst)
        })
    }

    /// Whether an exchange is atomic with every thread in `scope`.
    pub(super) fn spans(&self, exchange: usize, scope: Scope) -> bool {
        let widest = match self.task.kernel.objects[self.access_of(exchange).object].space {
            Space::Private => Scope::Thread,
            Space::Shared => Scope::Block,
            Space::Global | Space::Constant => Scope::System,
        };
        self.trace.exchanges[exchange].atomicity.scope.min(widest) >= scope
    }

    pub(super) fn released(&self, access: &Access, write: usize, scope: Scope) -> Released {
        let (routes, fence, inst) =
            (&self.routes, Until::Release(scope), self.access_of(write).inst);
        let releases = self.trace.exchanges[write].atomicity.order.releases();
        let carries = |barrier: &Meeting| {
            !routes.leads(barrier.inst, access.inst)
                && (releases
                    || routes.passes(barrier.inst, fence, inst)
                    || routes.always_passes(access.inst, fence, barrier.inst))
        };
        if !self.spans(write, scope) || inst == access.inst {
            Released::Nobody
        } else if scope > Scope::Block && self.barriers_before(inst).any(carries) {
            Released::WritersBlock
        } else if !routes.leads(inst, access.inst)
            && (releases || routes.passes(access.inst, fence, inst))
        {
            Released::Writer
        } else {
            Released::Nobody
        }
    }

    /// The indexes of the one thread of a block that makes an access, if they are constants.
    pub(super) fn sole_thread(&self, terms: &mut Terms, access: &Access) -> Option<Vec<Poly>> {
        let vars: Vec<Poly> = self.trace.inputs.thread_vars.iter().map(|&var| var.into()).collect();
        let ranges = algebra::ranges(terms, &self.trace.paths.facts(access.path), &vars)?;
        ranges.iter().map(|range| Some(range.as_point()?.into())).collect()
    }

    /// What a thread that is past a barrier knows of the threads that alone make atomic reads
    /// before it: if one comes to the barrier, it has left every loop on the way.
    fn facts_of_neighbours(&self, terms: &mut Terms, access: &Access) -> Vec<Cond> {
        let (trace, survey) = (self.trace, self.task.survey);
        let is_passed_once = |barrier: &&Meeting| {
            survey.block_of[barrier.inst].is_some_and(|block| survey.flow.loop_of(block).is_none())
        };
        let mut facts = Vec::new();
        for read in trace.exchanges.iter().filter(|each| each.result.is_some()) {
            let own = &trace.accesses[read.access];
            let mut barriers = self.barriers_before(access.inst).filter(is_passed_once);
            let Some(barrier) = barriers.find(|barrier| !self.routes.leads(barrier.inst, own.inst))
            else {
                continue;
            };
            let Some(thread) = self.sole_thread(terms, own) else { continue };
            let mut neighbour =
                Subst::new(terms, trace.inputs.thread_vars.iter().copied().zip(thread));
            let exists = trace.inputs.thread_exists(terms);
            let mut comes = neighbour.conds(terms, &exists);
            comes.push(trace.neighbour_follows(terms, barrier.path, Paths::ROOT, &mut neighbour));
            let comes = terms.all(comes);
            for fact in trace.paths.facts(barrier.path) {
                if !self.instances(terms, &[fact]).is_empty() {
                    let fact = neighbour.cond(terms, fact);
                    facts.push(terms.implies(comes, fact));
                }
            }
        }
        facts
    }

    /// The atomic reads whose results a thread knows of when it makes an access, and what it knows
    /// of them beyond its own path. What it knows of has happened, so its own reads precede it.
    pub(super) fn seen(
        &self,
        terms: &mut Terms,
        access: &Access,
        scope: Scope,
    ) -> (Vec<Seen>, Cond) {
        let (routes, fence, inputs) = (&self.routes, Until::Acquire(scope), &self.trace.inputs);
        let learned =
            if scope > Scope::Block { self.facts_of_neighbours(terms, access) } else { Vec::new() };
        let facts = [self.trace.paths.facts(access.path), learned.clone()].concat();
        let mut seen = Vec::new();
        for instance in self.instances(terms, &facts) {
            let (thread, rest) = instance.args.split_at(inputs.thread_vars.len());
            let are = |args: &[Poly], vars: &[_]| {
                args.iter().zip(vars).all(|(arg, &var)| arg.as_atom() == Some(var))
            };
            if !are(rest, &inputs.block_vars) || !self.spans(instance.exchange, scope) {
                continue;
            }
            let read = self.access_of(instance.exchange).inst;
            let acquires = self.trace.exchanges[instance.exchange].atomicity.order.acquires();
            let own = are(thread, &inputs.thread_vars)
                .then(|| acquires || routes.passes(read, fence, access.inst));
            let barriers = self
                .barriers_before(access.inst)
                .filter(|barrier| scope > Scope::Block && !routes.leads(barrier.inst, read));
            let relayed = barriers.map(|barrier| {
                acquires
                    || routes.passes(barrier.inst, fence, access.inst)
                    || routes.always_passes(read, fence, barrier.inst)
            });
            seen.extend(relayed.chain(own).max().map(|acquired| Seen { instance, acquired }));
        }
        (seen, terms.all(learned))
    }
}

impl Pair<'_, '_> {
    /// That no flag or ticket puts `earlier` before `later`.
    pub(super) fn unsignalled(&mut self, earlier: Side, later: Side, may_signal: bool) -> Cond {
        let (seen, learned) = self.order.seen(self.terms, later.access, self.scope);
        let mut parts = Vec::new();
        for Seen { mut instance, acquired } in seen {
            let acquired = acquired && may_signal;
            parts.extend(
                self.counted_in(earlier, later, &mut instance, acquired).map(|ordered| !ordered),
            );
            parts.extend(acquired.then(|| self.unflagged(earlier, later, &mut instance)).flatten());
        }
        if !parts.is_empty() {
            parts.push(self.cond(later, learned));
        }
        self.terms.all(parts)
    }
}
