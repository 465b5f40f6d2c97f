//! Threads that skip a barrier on their way out of the kernel, which CUDA allows.
//!
//! The barrier opens only once they have exited. So their last accesses come before what the others
//! do after it, although they stand later in the kernel, and there is no race to report.

use cranelift_entity::EntitySet;
use warpvet_ir::{Block, Inst, ObjectId, Space};

use super::convergence;
use crate::Task;
use crate::term::Terms;
use crate::trace::Trace;

#[derive(Clone, Default)]
pub struct Stragglers {
    /// The blocks that a thread may run while others wait for it at a barrier.
    blocks: EntitySet<Block>,
    /// The objects that it may write there.
    pub writes: EntitySet<ObjectId>,
}

impl Stragglers {
    /// Adds those that the trace shows, and says if they touch memory in a block that is new.
    pub fn extend(&mut self, task: &Task, terms: &mut Terms, trace: &Trace) -> bool {
        let (mut blocks, mut work) = (EntitySet::new(), trace.side_exits.clone());
        while let Some(block) = work.pop() {
            if blocks.insert(block) {
                let edges = task.kernel.blocks[block].terminator.edges();
                work.extend(edges.iter().map(|edge| edge.block));
            }
        }
        let mut found = Stragglers { blocks, writes: self.writes.clone() };
        let mut is_new = false;
        for access in &trace.accesses {
            let object = &task.kernel.objects[access.object];
            if object.space != Space::Private
                && task.survey.writes.contains(access.object)
                && found.may_run(task, access.inst)
            {
                is_new |= !self.may_run(task, access.inst);
                let written = object.may_alias.iter().chain([&access.object]);
                found.writes.extend(written.copied().filter(|_| access.writes));
            }
        }
        if !is_new || convergence::nobody_skips_a_barrier(terms, trace) {
            return false;
        }
        self.blocks.extend(found.blocks.iter());
        self.writes = found.writes;
        true
    }

    pub fn may_run(&self, task: &Task, inst: Inst) -> bool {
        task.survey.block_of[inst].is_some_and(|block| self.blocks.contains(block))
    }
}
