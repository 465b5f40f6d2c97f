//! Flags: an atomic read sees either the first value of its place, or some write.
//!
//! If the reader acquires and that write released an access, the access is ordered. So two
//! accesses can race only if the read saw the first value, or a write by a third thread that did
//! not release the earlier one. Read-modify-writes that change nothing, as in
//! `atomicAdd(&flag, 0)`, pass on what was released, and are left out.

use warpvet_ir::{AtomicOp, Space};

use super::signals::Released;
use super::{Instance, Pair, Side};
use crate::term::{Cond, Poly};
use crate::threads::twin;
use crate::trace::Exchange;

impl Exchange {
    pub(super) fn changes_nothing(&self) -> bool {
        match (self.op, &self.operands[..]) {
            (Some(AtomicOp::Add | AtomicOp::Or | AtomicOp::Xor), [operand]) => operand.is_zero(),
            (Some(AtomicOp::CompareSwap), [expected, new]) => expected == new,
            _ => false,
        }
    }
}

impl Pair<'_, '_> {
    /// That a read before `later` saw no write that released `earlier`.
    pub(super) fn unflagged(
        &mut self,
        earlier: Side,
        later: Side,
        read: &mut Instance,
    ) -> Option<Cond> {
        let (trace, own) = (self.order.trace, self.order.access_of(read.exchange));
        let (initial, writers) = self.order.history(self.terms, read.exchange)?;
        let window = self.terms.range(&read.result);
        let [initial, place] = [&initial, &own.offset].map(|poly| {
            let poly = read.at.poly(self.terms, poly);
            self.poly(later, &poly)
        });
        let value = self.poly(later, &read.result);
        let is_shared = self.order.task.kernel.objects[own.object].space == Space::Shared;
        let (mut sources, mut any_releases) = (vec![self.terms.eq(&value, &initial)], false);
        for index in writers {
            let (write, exchange) = (&trace.accesses[index], self.order.exchange_of(index));
            let data = exchange.map(|exchange| &trace.exchanges[exchange]);
            if exchange.is_some_and(|exchange| self.order.spans(exchange, self.scope))
                && data.is_some_and(Exchange::changes_nothing)
            {
                continue;
            }
            let mut third =
                twin(self.terms, if is_shared { &trace.inputs.block_vars } else { &[] });
            let mut parts = third.conds(self.terms, &trace.paths.facts(write.path));
            let offset = third.poly(self.terms, &write.offset);
            parts.push(self.terms.eq(&offset, &place));
            let swaps =
                data.filter(|data| matches!(data.op, Some(AtomicOp::Swap | AtomicOp::CompareSwap)));
            if let Some(written) =
                write.value.as_ref().or(swaps.and_then(|data| data.operands.last()))
            {
                let written = third.poly(self.terms, written);
                let written = self.terms.wrap(&written, window);
                parts.push(self.terms.eq(&written, &value));
            }
            let released = exchange.map_or(Released::Nobody, |write| {
                self.order.released(earlier.access, write, self.scope)
            });
            if released != Released::Nobody {
                let threads =
                    trace.inputs.thread_vars.iter().filter(|_| released == Released::Writer);
                let vars: Vec<_> = threads.chain(&trace.inputs.block_vars).copied().collect();
                let writer: Vec<Poly> =
                    vars.iter().map(|&var| third.atom(self.terms, var)).collect();
                parts.push(!self.has_values(earlier, &vars, &writer));
                any_releases = true;
            }
            sources.push(self.terms.all(parts));
        }
        any_releases.then(|| self.terms.any(sources))
    }
}
