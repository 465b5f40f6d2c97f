//! Bulk copies, the reads of matrix products, and mbarriers.

use warpvet_ir::*;

use super::Exec;
use crate::routes;
use crate::survey::synchronizes;
use crate::term::Poly;
use crate::trace::{Deed, Ordering, Signal, flat_place};

impl Exec<'_> {
    pub(super) fn background(&mut self, inst: Inst, op: BackgroundOp) {
        let first = self.trace.accesses.len();
        let queue = match op {
            BackgroundOp::Copy(queue) => {
                self.copy(inst, 16, 16);
                queue
            }
            BackgroundOp::Read(queue) | BackgroundOp::Write(queue) => {
                self.copy_one_end(inst, op == BackgroundOp::Write(queue));
                queue
            }
            BackgroundOp::Attach(queue) => return self.attach(inst, queue),
            _ => return,
        };
        if queue == Queue::Signalled {
            self.unattached = first..self.trace.accesses.len();
            return;
        }
        // It counts as made at once if its thread waits for it before anything could tell.
        // Otherwise only the checks of its addresses are decided.
        for index in first..self.trace.accesses.len() {
            let access = &self.trace.accesses[index];
            if !self.is_awaited_at_once(inst, queue, access.object, access.writes) {
                self.trace.untimed.push((access.object, queue));
            }
        }
    }

    fn attach(&mut self, inst: Inst, queue: Queue) {
        let accesses = std::mem::take(&mut self.unattached);
        let copied = self.trace.accesses[accesses.clone()].iter().find(|access| access.writes);
        let bytes = copied.filter(|_| queue == Queue::Signalled).map(|access| access.bytes.clone());
        self.signal(inst, bytes.map_or(Deed::Other, |bytes| Deed::Copy { accesses, bytes }));
    }

    pub(super) fn mbarrier(&mut self, inst: Inst, op: MbarrierOp) {
        let args = &self.kernel.insts[inst].args;
        let mut number = |index: usize| self.number_of(args[index], Sign::Unsigned);
        let deed = match op {
            MbarrierOp::Advance => return,
            MbarrierOp::Init => Deed::Init { arrivals: number(1) },
            MbarrierOp::Arrive { releases } => match (number(1), number(2)) {
                (arrivals, _) if !releases && !arrivals.is_zero() => Deed::Other,
                (arrivals, bytes) => Deed::Arrive { arrivals, bytes, state: self.poly_of(args[3]) },
            },
            MbarrierOp::Pass { acquires: true } => match self.kernel.ty(args[1]) {
                Type::I32 => Deed::PassParity(self.poly_of(args[1])),
                _ => Deed::PassState(self.poly_of(args[1])),
            },
            MbarrierOp::Pass { acquires: false } | MbarrierOp::Other => Deed::Other,
        };
        self.signal(inst, deed);
    }

    fn signal(&mut self, inst: Inst, deed: Deed) {
        if self.rehearsing {
            return;
        }
        let place = self.own_shared_place(self.kernel.insts[inst].args[0]);
        self.trace.signals.push(Signal {
            inst,
            path: self.state.path,
            loops: self.open_loops.clone(),
            accesses: self.trace.accesses.len(),
            interval: self.state.intervals[Ordering::Warp as usize].clone(),
            deed: if place.is_some() { deed } else { Deed::Other },
            place: place.unwrap_or_default(),
        });
    }

    fn own_shared_place(&mut self, pointer: Value) -> Option<Poly> {
        let (pointer, mut place) = (self.poly_of(pointer), None);
        for target in self.trace.inputs.resolve(self.terms, &pointer) {
            let object = target.object.filter(|&object| {
                self.kernel.objects[object].space == Space::Shared
                    && !self.task.survey.mapped.contains(object)
            })?;
            let offset = self.typed(target.offset, Type::I64);
            let own = flat_place(object, &self.number(&offset, Type::I64, Sign::Signed));
            place =
                Some(place.map_or(own.clone(), |rest| self.terms.ite(target.when, &own, &rest)));
        }
        place
    }

    fn is_awaited_at_once(&self, copy: Inst, queue: Queue, object: ObjectId, writes: bool) -> bool {
        let (kernel, survey) = (self.kernel, self.task.survey);
        let commits =
            |inst: Inst| kernel.insts[inst].op == Op::Background(BackgroundOp::Commit(queue));
        let completes = |inst: Inst| match kernel.insts[inst].op {
            Op::Background(BackgroundOp::Wait { queue: own, pending: 0, reads_only }) => {
                own == queue && !(reads_only && writes)
            }
            _ => false,
        };
        let open = routes::reach(kernel, survey, [Some(copy)], None, commits);
        let committed = open.insts.iter().filter(|&inst| commits(inst)).map(Some);
        let closed = routes::reach(kernel, survey, committed, None, completes);
        let could_tell = |inst: Inst| {
            let data = &kernel.insts[inst];
            let reads = match data.op {
                Op::Load(_) | Op::Background(BackgroundOp::Read(_)) => Some(0),
                Op::Copy { .. } | Op::AsyncCopy { .. } | Op::Background(BackgroundOp::Copy(_)) => {
                    Some(1)
                }
                _ => None,
            };
            let written = crate::survey::writes_first_argument(&data.op).then_some(0);
            let mut conflicting = written.into_iter().chain(reads.filter(|_| writes));
            let orders = synchronizes(&data.op)
                || matches!(data.op, Op::Atomic(..) | Op::Store(Access { atomic: Some(_), .. }));
            orders
                || conflicting.any(|arg| survey.targets(kernel, data.args[arg]).contains(&object))
        };
        kernel.objects[object].may_alias.is_empty()
            && [open, closed]
                .iter()
                .all(|reach| !reach.exits && !reach.insts.iter().any(could_tell))
    }
}
