//! Looks for launches on which the simulator reproduces a fault.

mod contents;
pub mod explore;
mod floats;
mod genome;
pub mod shape;

use rustc_hash::FxHashSet;
use warpvet_ir::launch::{Argument, Launch};
use warpvet_ir::{Check, Kernel, ParamKind, Space};
use warpvet_sim::{Fault, Simulator};

use self::contents::{Filler, Style};
use self::shape::Shape;
use crate::Task;
use crate::trace::Trace;

/// The simulator's steps for one launch.
const MAX_STEPS: u64 = 400_000;

pub struct Witness {
    pub fault: Fault,
    pub launch: Launch,
}

/// About how many digits it takes to write a launch's numbers down.
fn size(launch: &Launch) -> u32 {
    let scalars = launch
        .args
        .iter()
        .filter_map(|arg| if let Argument::Scalar(bits) = arg { Some(*bits) } else { None });
    let sizes = launch.grid.iter().chain(&launch.block).map(|&size| u64::from(size));
    scalars.chain(sizes).map(|number| number.checked_ilog2().unwrap_or(0)).sum()
}

impl Witness {
    /// The fault, with its whole story.
    pub fn explained(&self, task: &Task) -> Fault {
        let mut fault = self.fault.clone();
        let (device, max_steps) = (task.device, 4 * MAX_STEPS);
        let options = warpvet_sim::Options { device, max_steps, ..Default::default() };
        Simulator::new(task.kernel).explain(
            &self.launch,
            &options,
            std::slice::from_mut(&mut fault),
        );
        fault
    }
}

/// The launch with one pointer argument moved onto a buffer that it may alias, in each way.
fn aliasings(kernel: &Kernel, launch: &Launch) -> Vec<Launch> {
    let mut launches = Vec::new();
    for (at, param) in kernel.params.values().enumerate() {
        let ParamKind::Pointer { object: own, .. } = param.kind else { continue };
        for &object in &kernel.objects[own].may_alias {
            let mut aliased = launch.clone();
            aliased.args[at] = Argument::Alias { object, offset: 0 };
            if let Some((old, shared)) =
                aliased.buffers.remove(&own).zip(aliased.buffers.get_mut(&object))
            {
                shared.bytes = shared.bytes.max(old.bytes);
                launches.push(aliased);
            }
        }
    }
    launches
}

pub struct Search<'a> {
    task: &'a Task<'a>,
    simulator: Simulator<'a>,
    tried: FxHashSet<Shape>,
    /// Whether a block that does not run might break an `assume`, and so disown a fault.
    needs_all_blocks: bool,
    pub found: Vec<Witness>,
}

impl<'a> Search<'a> {
    pub fn new(task: &'a Task<'a>, trace: &Trace) -> Self {
        Search {
            task,
            simulator: Simulator::new(task.kernel),
            tried: FxHashSet::default(),
            needs_all_blocks: trace.assumes_of_blocks,
            found: Vec::new(),
        }
    }

    pub fn has_broken(&self, check: Check) -> bool {
        self.found.iter().any(|witness| witness.fault.breaks(check))
    }

    fn options(&self) -> warpvet_sim::Options {
        warpvet_sim::Options {
            device: self.task.device,
            max_steps: MAX_STEPS,
            max_memory: 200 << 20,
            deadline: Some(self.task.deadline),
            ..Default::default()
        }
    }

    /// Keeps a launch's new faults, and gives its steps if it ran to the end.
    fn run(&mut self, launch: &Launch) -> Option<u64> {
        let whole = self.needs_all_blocks.then(|| Launch { only_blocks: None, ..launch.clone() });
        let launch = whole.as_ref().unwrap_or(launch);
        let outcome = self.simulator.run(launch, &self.options()).ok()?;
        if self.needs_all_blocks && outcome.interrupted.is_some() {
            return None;
        }
        let task = self.task;
        let is_unstated = |id| task.infers_lengths && task.unsized_objects.contains(&id);
        for fault in
            outcome.faults.into_iter().filter(|fault| !fault.overruns.is_some_and(is_unstated))
        {
            let is_new =
                |known: &Witness| (known.fault.kind, known.fault.inst) != (fault.kind, fault.inst);
            let explained = fault
                .inst
                .is_some_and(|inst| self.has_broken(Check { inst, kind: fault.kind }))
                && fault.other.is_none_or(|inst| self.has_broken(Check { inst, kind: fault.kind }));
            if fault.inst.is_some() && !explained && self.found.iter().all(is_new) {
                self.found.push(Witness { fault, launch: launch.clone() });
            } else if let Some(known) = self.found.iter_mut().find(|known| {
                (known.fault.kind, known.fault.inst, known.fault.other)
                    == (fault.kind, fault.inst, fault.other)
            }) && size(launch) < size(&known.launch)
            {
                *known = Witness { fault, launch: launch.clone() };
            }
        }
        outcome.interrupted.is_none().then_some(outcome.steps)
    }

    /// Runs a launch of this shape on a few kinds of data, until each of `wanted` has failed.
    pub fn try_shape(&mut self, shape: Shape, wanted: &[Check]) {
        if !self.tried.insert(shape.clone()) {
            return;
        }
        let options = self.options();
        let mut launches: Vec<Launch> = Vec::new();
        for style in Style::ALL {
            let filler = Filler {
                kernel: self.task.kernel,
                simulator: &self.simulator,
                options: &options,
                shape: &shape,
                style,
            };
            let Some(launch) = filler.fill().filter(|launch| !launches.contains(launch)) else {
                continue;
            };
            let exhausted = self.run(&launch).is_none();
            for aliased in aliasings(self.task.kernel, &launch) {
                if !exhausted && !wanted.iter().all(|&check| self.has_broken(check)) {
                    self.run(&aliased);
                }
            }
            // Threads that signal each other may be ordered by luck if they run in their order.
            let is_open = wanted.iter().any(|&check| !self.has_broken(check));
            if launches.is_empty()
                && is_open
                && self.task.survey.signalling.may_order(Space::Global)
            {
                self.run(&Launch { schedule: 1, ..launch.clone() });
            }
            if exhausted
                || self.task.is_late()
                || wanted.iter().all(|&check| self.has_broken(check))
            {
                return;
            }
            launches.push(launch);
        }
    }
}
