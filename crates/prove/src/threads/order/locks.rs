//! Locks: a place that is taken by swapping a constant for another, and given back by its holder.
//!
//! A thread holds the lock from the branch on which its swap found the free value until it next
//! writes a lock. If every other write is such a swap, or comes from the holder and goes to the
//! place that it took, then no two threads hold one place at once, and each takes it from the last
//! one's write. Accesses made while holding it are then ordered, if each is acquired and released.

use std::rc::Rc;

use cranelift_entity::EntitySet;
use warpvet_ir::*;

use super::{Order, Pair, Side};
use crate::routes::{self, Until};
use crate::term::{Cond, Terms};
use crate::trace::Access;

pub struct Lock {
    /// The exchanges that take it, each with the instructions at which a thread may not hold it
    /// by that one.
    takers: Vec<(usize, EntitySet<Inst>)>,
    givers: Vec<usize>,
}

impl Order<'_> {
    /// For an exchange that tries to take a lock, the free value and the block that follows success.
    fn attempt(&self, exchange: usize) -> Option<(u64, Block)> {
        let (kernel, survey, inst) =
            (self.task.kernel, self.task.survey, self.access_of(exchange).inst);
        let data = &kernel.insts[inst];
        let Terminator::Branch { condition, edges, .. } =
            &kernel.blocks[survey.block_of[inst]?].terminator
        else {
            return None;
        };
        let (Op::Compare(test @ (Comparison::Eq | Comparison::Ne)), &[a, b]) =
            kernel.definition(*condition)?
        else {
            return None;
        };
        let (tested, constant) = if kernel.constant(b).is_some() { (a, b) } else { (b, a) };
        let (constant, held) = (kernel.constant(constant)?, kernel.constant(*data.args.last()?)?);
        let is_swap = match data.op {
            Op::Atomic(AtomicOp::CompareSwap, _) => kernel.constant(data.args[1]) == Some(constant),
            ref op => matches!(op, Op::Atomic(AtomicOp::Swap, _)),
        };
        let success = edges[usize::from(*test == Comparison::Ne)].block;
        let is_alone = survey.flow.predecessors(success).len() == 1;
        (is_swap && held != constant && data.results[0] == tested && is_alone)
            .then_some((constant, success))
    }

    /// Whether an access is made by a thread that holds the place of `taker`, as the access's own
    /// variables give it.
    fn is_held(
        &self,
        terms: &Terms,
        (taker, free): &(usize, EntitySet<Inst>),
        access: &Access,
    ) -> bool {
        let own = self.access_of(*taker);
        let left = own.loops.iter().filter(|index| !access.loops.contains(index));
        let left: Vec<_> = left.map(|&index| self.trace.loops[index].counter).collect();
        !free.contains(access.inst) && !terms.depends_on(&own.offset, &left)
    }

    fn find_lock(&mut self, terms: &mut Terms, exchange: usize) -> Option<Lock> {
        let (free, _) = self.attempt(exchange)?;
        let writers = self.writers(terms, exchange)?;
        let writers = writers.iter().filter(|&&write| self.initializer(exchange, write).is_none());
        let writers: Vec<usize> =
            writers.map(|&write| self.exchange_of(write)).collect::<Option<_>>()?;
        let mut lock = Lock { takers: Vec::new(), givers: Vec::new() };
        for &write in &writers {
            let Some((_, success)) = self.attempt(write).filter(|attempt| attempt.0 == free) else {
                lock.givers.push(write);
                continue;
            };
            // An unrolled loop repeats an instruction, and the routes cannot tell its copies apart.
            let own = self.access_of(write);
            let mut copies = self.trace.accesses.iter().filter(|each| each.inst == own.inst);
            copies
                .all(|copy| copy.object == own.object && copy.offset == own.offset)
                .then_some(())?;
            let starts = writers.iter().map(|&each| Some(self.access_of(each).inst)).chain([None]);
            let free =
                routes::reach(self.task.kernel, self.task.survey, starts, Some(success), |_| false);
            lock.takers.push((write, free.insts));
        }
        let is_holder = |&giver: &usize| {
            let own = self.access_of(giver);
            let mut takers = lock.takers.iter();
            takers.any(|taker| {
                self.is_held(terms, taker, own) && self.access_of(taker.0).offset == own.offset
            })
        };
        lock.givers.iter().all(is_holder).then_some(lock)
    }

    /// The exchanges by which the thread that makes an access holds a lock that orders it.
    fn locks_held(
        &mut self,
        terms: &mut Terms,
        access: &Access,
        scope: Scope,
    ) -> Vec<(usize, Rc<Lock>)> {
        let mut held = Vec::new();
        for (exchange, data) in self.trace.exchanges.iter().enumerate() {
            if !self.locks.contains_key(&exchange) {
                let lock = self.find_lock(terms, exchange).map(Rc::new);
                self.locks.insert(exchange, lock);
            }
            let Some(lock) = &self.locks[&exchange] else { continue };
            let is_held = lock
                .takers
                .iter()
                .any(|taker| taker.0 == exchange && self.is_held(terms, taker, access));
            let is_acquired = data.atomicity.order.acquires()
                || self.routes.passes(
                    self.access_of(exchange).inst,
                    Until::Acquire(scope),
                    access.inst,
                );
            let releases = |&giver: &usize| {
                self.trace.exchanges[giver].atomicity.order.releases()
                    || self.routes.passes(
                        access.inst,
                        Until::Release(scope),
                        self.access_of(giver).inst,
                    )
            };
            let mut all = lock.takers.iter().map(|taker| &taker.0).chain(&lock.givers);
            if is_held
                && is_acquired
                && lock.givers.iter().all(releases)
                && all.all(|&each| self.spans(each, scope))
                && self.is_handed_on(lock, scope)
            {
                held.push((exchange, lock.clone()));
            }
        }
        held
    }

    /// Whether what one holder released reaches all later ones: a holder between them writes the
    /// lock with a read-modify-write, or else acquires and then releases.
    fn is_handed_on(&self, lock: &Lock, scope: Scope) -> bool {
        lock.givers.iter().filter(|&&giver| self.trace.exchanges[giver].op.is_none()).all(|&giver| {
            let (inst, order) = (self.access_of(giver).inst, self.trace.exchanges[giver].atomicity.order);
            lock.takers.iter().all(|&(taker, _)| {
                let start = self.access_of(taker).inst;
                let acquires = self.trace.exchanges[taker].atomicity.order.acquires();
                let is_fenced = |fence| self.routes.passes(start, fence, inst);
                let one_way = |inst: Inst| matches!(self.task.kernel.insts[inst].op, Op::Fence(fence) if fence.order.acquires() != fence.order.releases());
                match (acquires, order.releases()) {
                    (true, true) => true,
                    (true, false) => is_fenced(Until::Release(scope)),
                    (false, true) => is_fenced(Until::Acquire(scope)),
                    (false, false) => is_fenced(Until::Acquire(scope)) && !self.task.kernel.placed_insts().any(one_way),
                }
            })
        })
    }
}

impl Pair<'_, '_> {
    /// That both accesses are made while holding the same lock.
    pub(super) fn hold_one_lock(&mut self, a: Side, b: Side) -> Cond {
        let [own, theirs] =
            [a, b].map(|side| self.order.locks_held(self.terms, side.access, self.scope));
        let mut cases = Vec::new();
        for (first, lock) in &own {
            for (second, _) in
                theirs.iter().filter(|each| lock.takers.iter().any(|taker| taker.0 == each.0))
            {
                let [own, theirs] = [(a, *first), (b, *second)]
                    .map(|(side, taker)| self.poly(side, &self.order.access_of(taker).offset));
                cases.push(self.terms.eq(&own, &theirs));
            }
        }
        self.terms.any(cases)
    }
}
