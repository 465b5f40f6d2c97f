//! Gives each value a register by linear scan, so that a warp's registers stay in the cache.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use cranelift_entity::SecondaryMap;
use warpvet_ir::flow::Flow;
use warpvet_ir::*;

use super::loops_around;

/// A register rests for this many steps, so that a shortcut for several reads none that it writes.
const FUSED: u32 = 2;

/// A register. Those below [`RegisterPlan::uniform_count`] are the same for a whole block, and
/// each warp has its own copy of the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Reg(pub u32);

impl Reg {
    pub const ZERO: Reg = Reg(0);
}

pub struct RegisterPlan {
    assigned: SecondaryMap<Value, Reg>,
    /// The constants, parameters and objects that the code uses.
    pub leaves: Vec<(Reg, Value)>,
    /// The launch variables that the code reads.
    pub launch: Vec<(Reg, LaunchVar)>,
    pub uniform_count: u32,
    pub count: u32,
}

/// The first and last position at which a value's register must be kept for it.
#[derive(Clone, Copy, Default)]
struct Lifetime {
    start: u32,
    end: u32,
}

impl RegisterPlan {
    pub fn new(kernel: &Kernel, flow: &Flow) -> Self {
        let lifetimes = lifetimes(kernel, flow);
        let mut plan = RegisterPlan {
            assigned: SecondaryMap::new(),
            leaves: Vec::new(),
            launch: Vec::new(),
            uniform_count: 0,
            count: 1,
        };
        let (mut thread_indices, mut scanned) = (Vec::new(), Vec::new());
        for (value, lifetime) in lifetimes.iter() {
            let Some(lifetime) = *lifetime else { continue };
            match kernel.values[value].def {
                Def::Result(inst) => match kernel.insts[inst].op {
                    Op::Launch(var) if var.quantity == Quantity::ThreadIdx => {
                        thread_indices.push((value, var));
                    }
                    Op::Launch(var) => plan.assign_launch(value, var),
                    _ => scanned.push((lifetime, value)),
                },
                Def::BlockParam(_) => scanned.push((lifetime, value)),
                Def::Const(_) | Def::Param(_) | Def::Object(_) => {
                    plan.assigned[value] = plan.reserve();
                    plan.leaves.push((plan.assigned[value], value));
                }
            }
        }
        plan.uniform_count = plan.count;
        for (value, var) in thread_indices {
            plan.assign_launch(value, var);
        }

        scanned.sort_by_key(|(lifetime, _)| lifetime.start);
        let (mut busy, mut free) = (BinaryHeap::new(), Vec::new());
        for (lifetime, value) in scanned {
            while let Some(&Reverse((end, register))) = busy.peek()
                && end + FUSED < lifetime.start
            {
                busy.pop();
                free.push(register);
            }
            plan.assigned[value] = free.pop().unwrap_or_else(|| plan.reserve());
            busy.push(Reverse((lifetime.end, plan.assigned[value])));
        }
        plan
    }

    pub fn of(&self, value: Value) -> Reg {
        self.assigned[value]
    }

    /// A register that nothing else uses.
    pub fn reserve(&mut self) -> Reg {
        self.count += 1;
        Reg(self.count - 1)
    }

    fn assign_launch(&mut self, value: Value, var: LaunchVar) {
        let known = self.launch.iter().find(|(_, known)| *known == var).map(|&(reg, _)| reg);
        self.assigned[value] = known.unwrap_or_else(|| {
            let register = self.reserve();
            self.launch.push((register, var));
            register
        });
    }
}

fn lifetimes(kernel: &Kernel, flow: &Flow) -> SecondaryMap<Value, Option<Lifetime>> {
    let mut ends = Vec::with_capacity(flow.order().len());
    for &block in flow.order() {
        let start = ends.last().map_or(0, |end| end + 1);
        ends.push(start + kernel.blocks[block].insts.len() as u32 + 1);
    }
    let mut homes = SecondaryMap::<Value, usize>::new();
    let mut lifetimes = SecondaryMap::<Value, Option<Lifetime>>::new();
    let mut cover = |value: Value, position: u32| {
        let lifetime = lifetimes[value].get_or_insert(Lifetime { start: position, end: position });
        lifetime.start = lifetime.start.min(position);
        lifetime.end = lifetime.end.max(position);
    };
    let last = ends.last().copied().unwrap_or(0);
    for (index, &block) in flow.order().iter().enumerate() {
        let data = &kernel.blocks[block];
        let results = data.insts.iter().flat_map(|&inst| &kernel.insts[inst].results);
        for &value in data.params.iter().chain(results) {
            homes[value] = index;
        }
        // A value from outside a loop is needed again in the loop's next iteration.
        let mut uses = |value: Value, position: u32| {
            if !flow.is_reducible() && homes[value] != index {
                cover(value, 0);
                cover(value, last);
            }
            let loops = loops_around(flow, block).map(|id| &flow.loops()[id].positions);
            let outermost = loops.take_while(|range| !range.contains(&homes[value])).last();
            cover(value, outermost.map_or(position, |range| ends[range.end - 1]));
        };
        let start = ends[index] - data.insts.len() as u32 - 1;
        data.params.iter().for_each(|&param| uses(param, start));
        for (position, &inst) in (start + 1..).zip(&data.insts) {
            let inst = &kernel.insts[inst];
            inst.args.iter().chain(&inst.results).for_each(|&value| uses(value, position));
        }
        if let Terminator::Branch { condition, .. } = data.terminator {
            uses(condition, ends[index]);
        }
        let edges = data.terminator.edges();
        edges.iter().flat_map(|edge| &edge.args).for_each(|&arg| uses(arg, ends[index]));
        for &param in edges.iter().flat_map(|edge| &kernel.blocks[edge.block].params) {
            cover(param, ends[index]);
        }
    }
    lifetimes
}
