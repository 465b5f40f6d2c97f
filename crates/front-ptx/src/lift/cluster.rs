//! Clusters of blocks: their barrier, and each other's shared memory.

use warpvet_ir::BinaryOp::{And, Shr};
use warpvet_ir::{Comparison, Op, Order, Sign, Type, Value};

use super::{Form, Lifted, Lifter, Refusal};
use crate::syntax::Operand;

pub(super) fn unshaped() -> Refusal {
    Refusal::Described("a cluster whose shape no `__cluster_dims__` fixes".to_owned())
}

impl Lifter<'_, '_> {
    fn cluster_blocks(&self) -> Lifted<u32> {
        let rules = &self.ir.kernel.rules;
        rules.cluster.map(|_| rules.cluster_blocks()).ok_or_else(unshaped)
    }

    pub(super) fn cluster_barrier(&mut self, form: &mut Form) -> Lifted {
        self.cluster_blocks()?;
        form.flag("aligned");
        let releases = form.order() != Some(Order::Relaxed);
        let arrives = form.word(&["arrive", "wait"])? == "arrive";
        self.ir.effect(if arrives { Op::ClusterArrive { releases } } else { Op::ClusterWait }, &[]);
        Ok(())
    }

    /// `mapa`.
    pub(super) fn map_address(&mut self, form: &mut Form) -> Lifted {
        self.cluster_blocks()?;
        let (space, ty) = (form.space(), form.integer()?.ty);
        let [destination, address, rank] = form.exactly()?;
        let (address, rank) = (self.read_whole(address)?, self.read(rank, Type::I32)?);
        let pointer = self.pointer_from(space, address)?;
        let mapped = self.ir.value(Op::MapShared, &[pointer, rank], Type::Ptr);
        let mapped = space.map_or(mapped, |space| self.address_in(space, mapped));
        let mapped = self.fit(mapped, ty, Sign::Unsigned);
        self.write(destination, mapped)
    }

    /// Does `act` with `pointers` mapped to each block of a multicast's `mask`, or without a
    /// mask, with them as they are.
    pub(super) fn multicast(
        &mut self,
        mask: Option<&Operand>,
        pointers: [Value; 2],
        act: impl Fn(&mut Self, [Value; 2]),
    ) -> Lifted {
        let Some(mask) = mask else {
            act(self, pointers);
            return Ok(());
        };
        let mask = self.read(mask, Type::I16)?;
        for rank in 0..self.cluster_blocks()? {
            let shifted = self.ir.binary_const(Shr(Sign::Unsigned), mask, rank.into());
            let bit = self.ir.binary_const(And, shifted, 1);
            let (is_named, rank) = (self.compare_const(Comparison::Ne, bit, 0), self.word(rank));
            self.only_if(is_named, |this| {
                let map = |pointer| this.ir.value(Op::MapShared, &[pointer, rank], Type::Ptr);
                let mapped = pointers.map(map);
                act(this, mapped);
            });
        }
        Ok(())
    }
}
