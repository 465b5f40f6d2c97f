//! What each kernel of a program may do with its objects, as far as its code alone shows.

use std::time::Instant;

use cranelift_entity::EntitySet;
use warpvet_ir::*;

use super::fields::{self, Field};
use crate::survey::Survey;
use crate::{Options, Task};

pub struct Usage<'a> {
    pub reads: EntitySet<ObjectId>,
    pub writes: EntitySet<ObjectId>,
    /// Those whose values can decide a branch, an address or a check.
    pub steers: EntitySet<ObjectId>,
    /// Whether it may touch memory through a pointer that is none of its objects'.
    pub strays: bool,
    /// Its loads of integers that decide something, from fields.
    pub fields: Vec<(Inst, Field)>,
    /// For executing it. One that cannot be executed has none.
    pub task: Option<Task<'a>>,
}

/// Whether an object is a variable of the device that outlives a launch.
pub fn is_variable(object: &Object) -> bool {
    object.bytes.is_some() && object.initial == Initial::Input
}

/// What tells such a variable from others of its name.
pub fn identity(object: &Object) -> &str {
    object.symbol.as_deref().map_or(&object.name, host::identity)
}

impl<'a> Usage<'a> {
    pub fn new(
        kernel: &'a Kernel,
        survey: &'a Survey,
        options: &Options,
        deadline: Instant,
    ) -> Self {
        let mut task = Task::new(kernel, survey, options, deadline);
        task.unsized_objects.clear();
        let mut usage = Usage::of_code(kernel, survey);
        usage.strays |= kernel.objects.values().any(|object| object.holder.is_some());
        usage.fields = fields::loads(kernel, survey);
        usage.fields.retain(|&(load, field)| {
            field.ty.is_int() && survey.matters.contains(kernel.insts[load].results[0])
        });
        Usage { task: survey.flow.is_reducible().then_some(task), ..usage }
    }

    /// Only what it reads and writes.
    pub fn of_code(kernel: &Kernel, survey: &Survey) -> Self {
        let (mut reads, mut writes, mut strays) = (EntitySet::new(), survey.writes.clone(), false);
        let mut steers = EntitySet::new();
        for inst in kernel.placed_insts().map(|inst| &kernel.insts[inst]) {
            let read = match inst.op {
                Op::Load(_) | Op::Atomic(..) => &inst.args[..1],
                Op::Copy { .. } | Op::AsyncCopy { .. } => &inst.args[1..2],
                Op::Background(BackgroundOp::Copy(_)) | Op::Unknown(_) => {
                    writes.extend(kernel.objects.keys());
                    reads.extend(kernel.objects.keys());
                    strays |= matches!(inst.op, Op::Unknown(_));
                    continue;
                }
                Op::Store(_) | Op::Fill { .. } => &[],
                _ => continue,
            };
            reads.extend(read.iter().flat_map(|&pointer| survey.targets(kernel, pointer)));
            if inst.results.iter().any(|&result| survey.matters.contains(result)) {
                steers.extend(survey.targets(kernel, inst.args[0]));
            }
            let mut pointers = read.iter().chain(&inst.args[..1]);
            strays |= pointers.any(|&pointer| survey.provenance.objects(pointer).is_none());
        }
        Usage { reads, writes, steers, strays, fields: Vec::new(), task: None }
    }

    pub fn touches(&self, object: ObjectId) -> bool {
        self.reads.contains(object) || self.writes.contains(object)
    }
}
