//! Barriers and fences.

use warpvet_ir::{Atomicity, Comparison, Op, Order, Type, WarpOp};

use super::{Form, Lifted, Lifter, Refusal, require};

const BLOCK_BARRIER: Op = Op::Barrier { shared: true, global: true };

impl Lifter<'_, '_> {
    pub(super) fn barrier(&mut self, form: &mut Form) -> Lifted {
        if form.flag("warp") && form.word(&["sync"]).is_ok() {
            let [mask] = form.exactly()?;
            let mask = self.read(mask, Type::I32)?;
            self.ir.effect(Op::Warp(WarpOp::Sync), &[mask]);
            return Ok(());
        }
        if form.flag("cluster") {
            return self.cluster_barrier(form);
        }
        form.flag("cta");
        let aligned = form.flag("aligned") || form.opcode == "bar";
        let action = form.word(&["sync", "arrive", "red"])?;
        if action == "red" {
            require(aligned)?;
            return self.barrier_reduction(form);
        }
        let wait = action == "sync";
        let args = match form.operands {
            [id] if wait && aligned && id.int().is_some() => {
                self.ir.effect(BLOCK_BARRIER, &[]);
                return Ok(());
            }
            [id] if wait => [self.read(id, Type::I32)?, self.word(0)],
            [id, threads] => self.read_each([id, threads], Type::I32)?,
            _ => return Err(Refusal::Unsupported),
        };
        self.ir.effect(Op::NamedBarrier { wait }, &args);
        Ok(())
    }

    fn barrier_reduction(&mut self, form: &mut Form) -> Lifted {
        let [destination, id, vote] = form.exactly()?;
        require(id.int().is_some())?;
        form.word(&["u32", "pred"])?;
        let op = form.word(&["popc", "and", "or"])?;
        let vote = self.read(vote, Type::Bool)?;
        let counted = if op == "and" { self.not(vote) } else { vote };
        let count = self.ir.value(BLOCK_BARRIER, &[counted], Type::I32);
        let result = match op {
            "popc" => count,
            "and" => self.compare_const(Comparison::Eq, count, 0),
            _ => self.compare_const(Comparison::Ne, count, 0),
        };
        self.write(destination, result)
    }

    pub(super) fn fence(&mut self, form: &mut Form) -> Lifted {
        // All proxies are taken to be one. The cluster's barrier is what publishes an mbarrier.
        if form.flag("proxy") || form.flag("mbarrier_init") {
            return form.ignore_rest();
        }
        let default = if form.opcode == "membar" { Order::SeqCst } else { Order::AcqRel };
        let order = form.order().unwrap_or(default);
        let scope = form.scope().ok_or(Refusal::Unsupported)?;
        self.ir.effect(Op::Fence(Atomicity { scope, order }), &[]);
        Ok(())
    }
}
