//! What execution records of atomics and of barriers that are not a block's, for `threads::order`.

use warpvet_ir::*;

use super::Exec;
use super::value::window;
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
        if !ty.is_int() || only.is_mbarrier() {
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
}
