//! Which instructions a thread can come to after another, whatever the data.

use std::cell::RefCell;
use std::rc::Rc;

use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;
use warpvet_ir::*;

use crate::survey::Survey;

/// The fences that end a route.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Until {
    End,
    Release(Scope),
    Acquire(Scope),
}

/// What lies on some routes, their last instructions included.
#[derive(Default)]
pub struct Reach {
    pub insts: EntitySet<Inst>,
    pub exits: bool,
}

/// Follows the routes from each of `starts`, or from the kernel's entry for `None`. They end at
/// an instruction that `stops` accepts, and before the block `avoided`.
pub fn reach(
    kernel: &Kernel,
    survey: &Survey,
    starts: impl IntoIterator<Item = Option<Inst>>,
    avoided: Option<Block>,
    stops: impl Fn(Inst) -> bool,
) -> Reach {
    let after = |inst: Inst| {
        let block = survey.block_of[inst]?;
        Some((block, 1 + kernel.blocks[block].insts.iter().position(|&own| own == inst)?))
    };
    let starts =
        starts.into_iter().filter_map(|start| start.map_or(Some((kernel.entry(), 0)), after));
    let (mut work, mut reach, mut entered) =
        (Vec::from_iter(starts), Reach::default(), EntitySet::new());
    entered.extend(avoided);
    while let Some((block, first)) = work.pop() {
        let data = &kernel.blocks[block];
        let is_stopped = data.insts[first..].iter().any(|&inst| {
            reach.insts.insert(inst);
            stops(inst)
        });
        if !is_stopped {
            reach.exits |= data.terminator == Terminator::Exit;
            let next = data.terminator.edges().iter().map(|edge| edge.block);
            work.extend(next.filter(|&block| entered.insert(block)).map(|block| (block, 0)));
        }
    }
    reach
}

/// Remembers the routes from each instruction.
pub struct Routes<'a> {
    kernel: &'a Kernel,
    survey: &'a Survey,
    known: RefCell<FxHashMap<(Inst, Until), Rc<Reach>>>,
}

impl<'a> Routes<'a> {
    pub fn new(kernel: &'a Kernel, survey: &'a Survey) -> Self {
        Routes { kernel, survey, known: RefCell::default() }
    }

    fn after(&self, start: Inst, until: Until) -> Rc<Reach> {
        let stops = |inst: Inst| match (&self.kernel.insts[inst].op, until) {
            (Op::Fence(fence), Until::Release(scope)) => {
                fence.order.releases() && fence.scope >= scope
            }
            (Op::Fence(fence), Until::Acquire(scope)) => {
                fence.order.acquires() && fence.scope >= scope
            }
            _ => false,
        };
        let find = || Rc::new(reach(self.kernel, self.survey, [Some(start)], None, stops));
        self.known.borrow_mut().entry((start, until)).or_insert_with(find).clone()
    }

    pub fn leads(&self, from: Inst, to: Inst) -> bool {
        !self.passes(from, Until::End, to)
    }

    /// Whether every route from `from` to `to` has such a fence.
    pub fn passes(&self, from: Inst, fence: Until, to: Inst) -> bool {
        !self.after(from, fence).insts.contains(to)
    }

    /// As [`Routes::passes`], and every route to the thread's end too.
    pub fn always_passes(&self, from: Inst, fence: Until, to: Inst) -> bool {
        self.passes(from, fence, to) && !self.after(from, fence).exits
    }

    pub fn dominates(&self, first: Inst, second: Inst) -> bool {
        match (self.survey.block_of[first], self.survey.block_of[second]) {
            (Some(a), Some(b)) if a == b => {
                let mut insts = self.kernel.blocks[a].insts.iter();
                insts.find(|&&inst| inst == first || inst == second) != Some(&second)
            }
            (Some(a), Some(b)) => self.survey.flow.dominates(a, b),
            _ => false,
        }
    }
}

/// Where atomics may order a kernel's other accesses, in a direction that the order of its
/// instructions does not give. What a load reads there does not follow from the race checks.
#[derive(Default)]
pub struct Signalling {
    /// The spaces of the objects that flags, tickets and locks are tried on.
    spaces: Vec<Space>,
    after_acquire: EntitySet<Inst>,
}

impl Signalling {
    pub fn new(kernel: &Kernel, survey: &Survey) -> Self {
        let (mut acquires, mut spaces) = (Vec::new(), Vec::new());
        for inst in kernel.placed_insts() {
            let data = &kernel.insts[inst];
            let atomicity = |space| match data.op {
                Op::Atomic(_, atomicity) | Op::Fence(atomicity) => Some(atomicity),
                Op::Load(access) => access.atomicity(space),
                _ => None,
            };
            let Some(widest) = atomicity(Space::Global) else { continue };
            acquires.extend(widest.order.acquires().then_some(Some(inst)));
            for object in
                data.args.first().map(|&arg| survey.targets(kernel, arg)).unwrap_or_default()
            {
                let space = kernel.objects[object].space;
                if atomicity(space).is_some() && !spaces.contains(&space) {
                    spaces.push(space);
                }
            }
        }
        if acquires.is_empty() {
            return Signalling::default();
        }
        spaces.retain(|&space| matches!(space, Space::Global | Space::Shared));
        if spaces == [Space::Shared] {
            spaces.push(Space::Global);
        }
        Signalling { spaces, after_acquire: reach(kernel, survey, acquires, None, |_| false).insts }
    }

    pub fn may_order(&self, space: Space) -> bool {
        self.spaces.contains(&space)
    }

    /// Whether another thread's write to this space may have been ordered before `inst`.
    pub fn may_precede(&self, inst: Inst, space: Space) -> bool {
        self.may_order(space) && self.after_acquire.contains(inst)
    }
}
