//! Checks the kernel's `ensures` clauses against the memory that a whole launch has left.

use warpvet_ir::Kind;

use super::Machine;
use crate::spec::{self, Operand, Scope};
use crate::{Fault, Thread};

impl Machine<'_> {
    pub(super) fn check_ensures(&mut self) {
        let (kernel, layout) = (self.kernel, self.layout);
        // After a fault, or with some threads missing, memory is not what the kernel would leave.
        if self.omits_blocks || self.has_halted || self.is_stopped || self.log.has_faults() {
            return;
        }
        for (inst, clause) in kernel.ensures() {
            let data = &kernel.insts[inst];
            if !data.checks.contains(Kind::Postcondition) {
                continue;
            }
            let operand = |&arg| Some(Operand::new(kernel.ty(arg), layout.leaf(arg), None));
            let operands: Vec<_> = data.args.iter().map(operand).collect();
            let mut present = |object: usize, offset: u64, width: u64| {
                let placed = &layout.objects[object];
                let (store, offset) = (&mut self.globals[placed.home], placed.start + offset);
                let is_defined = (offset..offset + width).all(|at| store.mark(at).undefined == 0);
                is_defined.then(|| store.read(offset, width).0)
            };
            let (thread, deadline) = (Thread::default(), self.options.deadline);
            let scope = Scope {
                layout,
                operands: &operands,
                thread,
                present: Some(&mut present),
                deadline,
            };
            let (holds, counterexample) =
                spec::evaluate_with_counterexample(&clause.condition, scope);
            if holds == Some(false) {
                let numbers: Vec<String> = counterexample.iter().map(i128::to_string).collect();
                let place = if numbers.is_empty() {
                    String::new()
                } else {
                    format!(", at index {}", numbers.join(", "))
                };
                let message = format!("when the launch ends, `{}` is false{place}", clause.text);
                self.record(Fault {
                    inst: Some(inst),
                    ..Fault::of_launch(Kind::Postcondition, data.loc, message)
                });
            }
        }
    }
}
