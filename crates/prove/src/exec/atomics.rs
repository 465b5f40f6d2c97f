//! What execution records of atomics and of barriers that are not a block's, for `threads::order`.

use warpvet_ir::*;

use super::Exec;
use super::value::window;
use crate::routes;
use crate::survey::synchronizes;
use crate::term::{Head, Poly, Range, Role};
use crate::trace::{Exchange, Gathering, Group};

impl Exec<'_> {
    /// Notes an instruction that made the trace's last access, if that was atomic and its only one.
    pub(super) fn note_exchange(&mut self, inst: Inst, access: usize) {
        let [only] = &self.trace.accesses[access..] else { return };
        let (data, space) = (&self.kernel.insts[inst], self.kernel.objects[only.object].space);
        let (op, atomicity) = match data.op {
            Op::Atomic(op, atomicity) => (Some(op), Some(atomicity)),
            Op::Load(access) | Op::Store(access) => (None, access.atomicity(space)),
            _ => return,
        };
        let Some(atomicity) = atomicity else { return };
        let ty = self.kernel.ty(*data.args.get(1).unwrap_or_else(|| &data.results[0]));
        if !ty.is_int() {
            return;
        }
        let operands: Vec<Poly> = data.args[1..]
            .iter()
            .map(|&arg| {
                let poly = self.poly_of(arg);
                self.terms.wrap(&poly, window(ty, Sign::Unsigned))
            })
            .collect();
        let scope: Vec<Poly> = self.thread_scope().into_iter().map(Poly::from).collect();
        let result =
            data.results.first().filter(|&&result| self.task.survey.matters.contains(result));
        let result = result.and_then(|&result| self.poly_of(result).as_atom()).filter(|&atom| {
            matches!(self.terms.head(atom), Head::Apply(_)) && self.terms.node(atom).args == scope
        });
        // Any number lies between some two others. `counters` may find out which.
        let limits = result.filter(|_| op == Some(AtomicOp::Add)).map(|result| {
            let limits = ["first", "end"].map(|name| self.terms.var(name, Range::ALL, Role::Input));
            let facts = [
                self.terms.le(&limits[0].into(), &result.into()),
                self.terms.le(&(&operands[0] + Poly::from(result)), &limits[1].into()),
            ];
            facts.into_iter().for_each(|fact| self.assume(fact));
            limits
        });
        self.trace.exchanges.push(Exchange { access, op, atomicity, ty, operands, result, limits });
    }

    pub(super) fn gather(&mut self, inst: Inst, group: Group) {
        if !self.rehearsing {
            let (path, loops) = (self.state.path, self.open_loops.clone());
            let accesses = self.trace.accesses.len();
            self.trace.gatherings.push(Gathering { inst, path, loops, accesses, group });
        }
    }

    /// A background copy counts as made at once if its thread waits for it before anything could
    /// tell. Otherwise only the checks of its addresses are decided.
    pub(super) fn copy_in_background(&mut self, inst: Inst, queue: Queue) {
        let first = self.trace.accesses.len();
        self.copy(inst, 16, 16);
        for index in first..self.trace.accesses.len() {
            let access = &self.trace.accesses[index];
            let is_private = self.kernel.objects[access.object].space == Space::Private;
            if !is_private && !self.is_awaited_at_once(inst, queue, access.object, access.writes) {
                self.trace.untimed.push((access.object, queue));
            }
        }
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
                Op::Load(_) => Some(0),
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
