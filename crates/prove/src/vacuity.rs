//! An `assume` that rules out every run would make any proof empty.

use warpvet_ir::finding::Position;
use warpvet_ir::{ClauseRole, Inst, Op};

use crate::exec::{self, Plan};
use crate::inputs::Inputs;
use crate::term::Terms;
use crate::{ContractError, Task};

/// Refuses an assumption that every thread comes to before any loop, and that cannot hold.
pub fn refuse(task: &Task) -> Result<(), ContractError> {
    let (kernel, flow) = (task.kernel, &task.survey.flow);
    let Some(inst) = contradiction(task).filter(|_| flow.is_reducible()) else { return Ok(()) };
    let what = match kernel.insts[inst].op {
        Op::Clause(_, clause) => format!("`{}`", kernel.clauses[clause].text),
        _ => "the condition".to_owned(),
    };
    Err(ContractError {
        position: Position::of(&kernel.sources, kernel.sources.user_frame(kernel.insts[inst].loc)),
        message: format!(
            "nothing satisfies the contract of `{}`: {what} is assumed, but cannot hold here",
            kernel.name
        ),
    })
}

fn contradiction(task: &Task) -> Option<Inst> {
    let (kernel, flow) = (task.kernel, &task.survey.flow);
    let assumes = |&inst: &Inst| {
        matches!(kernel.insts[inst].op, Op::Assume | Op::Clause(ClauseRole::Assume, _))
    };
    let opening = flow.order().split(|&block| flow.is_header(block)).next()?;
    let last = opening.iter().rposition(|&block| kernel.blocks[block].insts.iter().any(assumes))?;
    let mut terms = Terms::new();
    let inputs = Inputs::new(kernel, task.device, &[], &mut terms)?;
    // Presuming nothing of memory, since no presumption is checked here.
    let mut plan = Plan::default();
    plan.distrusted.extend(kernel.insts.keys());
    let trace = exec::execute_first(last + 1, task, &plan, &mut terms, inputs)?;
    trace.contradiction.filter(|_| !terms.overflowed && trace.unknown.is_empty())
}
