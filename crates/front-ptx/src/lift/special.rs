//! Special registers.

use warpvet_ir::BinaryOp::{Add, And, Div, Mul, Rem, Shl};
use warpvet_ir::{Op, Quantity, Sign, Type, Value};

use super::{Lifted, Lifter, Refusal, operand};

/// Registers whose value depends on the moment or the machine.
const VARYING: [(&str, Type); 12] = [
    ("%warpid", Type::I32),
    ("%nwarpid", Type::I32),
    ("%nsmid", Type::I32),
    ("%clock", Type::I32),
    ("%clock_hi", Type::I32),
    ("%clock64", Type::I64),
    ("%globaltimer", Type::I64),
    ("%globaltimer_lo", Type::I32),
    ("%globaltimer_hi", Type::I32),
    ("%smid", Type::I32),
    ("%gridid", Type::I64),
    ("%current_graph_exec", Type::I64),
];

/// How the names of the other special registers start.
const UNMODELLED: [&str; 9] = [
    "%envreg",
    "%pm",
    "%cluster",
    "%ncluster",
    "%is_explicit_cluster",
    "%dynamic_smem",
    "%aggr_smem",
    "%reserved_smem",
    "%total_smem",
];

impl Lifter<'_, '_> {
    pub(super) fn special(&mut self, name: &str, part: Option<&str>) -> Lifted<Value> {
        let axis = part.and_then(operand::component).filter(|&axis| axis < 3);
        let known = match (axis, part) {
            (Some(axis), _) => self.special_vector(name, axis as u8),
            (None, None) => self.special_scalar(name),
            _ => None,
        };
        known.ok_or_else(|| match UNMODELLED.iter().any(|start| name.starts_with(start)) {
            true if name.contains("cluster") => super::cluster::unshaped(),
            true => Refusal::Described(format!("the special register `{name}`")),
            false => Refusal::Invalid(format!("`{name}` is not declared")),
        })
    }

    /// Reads an index or size of the launch, whose axis the source thereby names.
    fn launch(&mut self, quantity: Quantity, axis: u8) -> Value {
        let kernel = &mut self.ir.kernel;
        let named = match quantity {
            Quantity::ThreadIdx | Quantity::BlockDim => &mut kernel.rules.named_block,
            Quantity::BlockIdx | Quantity::GridDim => &mut kernel.rules.named_grid,
        };
        let file = kernel.sources.locations[self.ir.loc].file;
        named[usize::from(axis)] |= !kernel.sources.files[file].library;
        self.ir.launch(quantity, axis)
    }

    /// The cluster's shape, if the kernel fixes it.
    fn cluster(&self) -> Option<[u32; 3]> {
        self.ir.kernel.rules.cluster
    }

    fn special_vector(&mut self, name: &str, axis: u8) -> Option<Value> {
        let (quantity, in_cluster) = match name {
            "%tid" => (Quantity::ThreadIdx, None),
            "%ntid" => (Quantity::BlockDim, None),
            "%ctaid" => (Quantity::BlockIdx, None),
            "%nctaid" => (Quantity::GridDim, None),
            "%clusterid" => (Quantity::BlockIdx, Some(Div(Sign::Unsigned))),
            "%nclusterid" => (Quantity::GridDim, Some(Div(Sign::Unsigned))),
            "%cluster_ctaid" => (Quantity::BlockIdx, Some(Rem(Sign::Unsigned))),
            "%cluster_nctaid" => return Some(self.word(self.cluster()?[usize::from(axis)])),
            _ => return None,
        };
        let value = self.launch(quantity, axis);
        Some(match in_cluster {
            Some(op) => self.ir.binary_const(op, value, self.cluster()?[usize::from(axis)].into()),
            None => value,
        })
    }

    fn special_scalar(&mut self, name: &str) -> Option<Value> {
        if let Some(&(_, ty)) = VARYING.iter().find(|(known, _)| *known == name) {
            let value = self.ir.value(Op::Arbitrary(format!("`{name}`").into()), &[], ty);
            // No clock gets as far as the sign bit, so differences of times cannot overflow.
            let is_time = matches!(name, "%clock64" | "%globaltimer");
            return Some(if is_time {
                self.ir.binary_const(And, value, u64::MAX >> 1)
            } else {
                value
            });
        }
        let (bits, inverted) = match name {
            "%laneid" => return Some(self.ir.lane()),
            "%cluster_nctarank" => {
                return Some(self.word(self.cluster()?.into_iter().fold(1, u32::wrapping_mul)));
            }
            "%is_explicit_cluster" => {
                return self.cluster().map(|_| self.ir.constant(Type::Bool, 1));
            }
            "%cluster_ctarank" => return self.cluster_rank(),
            "%lanemask_eq" => (1, false),
            "%lanemask_ge" => (!0, false),
            "%lanemask_gt" => (!1, false),
            "%lanemask_lt" => (!0, true),
            "%lanemask_le" => (!1, true),
            _ => return None,
        };
        let (bits, lane) = (self.word(bits), self.ir.lane());
        let mask = self.ir.binary(Shl, bits, lane);
        Some(if inverted { self.not(mask) } else { mask })
    }

    fn cluster_rank(&mut self) -> Option<Value> {
        let mut rank = self.word(0);
        for (axis, size) in self.cluster()?.into_iter().enumerate().rev() {
            if size > 1 {
                let index = self.special_vector("%cluster_ctaid", axis as u8)?;
                let scaled = self.ir.binary_const(Mul, rank, size.into());
                rank = self.ir.binary(Add, scaled, index);
            }
        }
        Some(rank)
    }
}
