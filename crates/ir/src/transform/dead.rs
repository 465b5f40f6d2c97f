//! Removes what has no effect.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::address::Address;
use super::aliases::Aliases;
use crate::uses::Flows;
use crate::{BackgroundOp, Block, Def, Inst, InstData, Kernel, Op, Space, Terminator, Value};

/// Removes each `Read` of a value that cannot come from `Unset`.
pub(super) fn remove_needless_reads(kernel: &mut Kernel) -> bool {
    let insts = || kernel.placed_insts().map(|inst| &kernel.insts[inst]);
    if !insts().any(|inst| matches!(inst.op, Op::Read(_))) {
        return false;
    }
    let computed = insts().filter(|inst| inst.op.is_pure());
    let pairs = computed.flat_map(|inst| inst.args.iter().map(|&arg| (arg, inst.results[0])));
    let flows = Flows::with_edges(kernel, pairs.collect());
    let mut pending: Vec<Value> =
        insts().filter(|inst| inst.op == Op::Unset).map(|inst| inst.results[0]).collect();
    let mut maybe_unset = EntitySet::new();
    while let Some(value) = pending.pop() {
        if maybe_unset.insert(value) {
            pending.extend(flows.targets(value));
        }
    }
    let mut aliases = Aliases::default();
    let changed = retain_insts(kernel, |_, inst| {
        let needless = matches!(inst.op, Op::Read(_)) && !maybe_unset.contains(inst.args[0]);
        if needless {
            aliases.replace(inst.results[0], inst.args[0]);
        }
        !needless
    });
    aliases.apply(kernel);
    changed
}

/// Removes the instructions and block parameters on which no effect, check or branch depends.
pub(super) fn remove_dead_code(kernel: &mut Kernel) -> bool {
    let mut pending: Vec<Value> = Vec::new();
    let mut incoming: SecondaryMap<Block, Vec<&[Value]>> = SecondaryMap::new();
    let mut param_index: SecondaryMap<Value, u32> = SecondaryMap::new();
    for block in kernel.blocks.values() {
        block.params.iter().zip(0..).for_each(|(&param, index)| param_index[param] = index);
        let needed =
            block.insts.iter().map(|&inst| &kernel.insts[inst]).filter(|i| must_run(kernel, i));
        pending.extend(needed.flat_map(|inst| &inst.args));
        if let Terminator::Branch { condition, .. } = block.terminator {
            pending.push(condition);
        }
        for edge in block.terminator.edges().iter().filter(|edge| !edge.args.is_empty()) {
            incoming[edge.block].push(&edge.args);
        }
    }
    let mut live = EntitySet::new();
    while let Some(value) = pending.pop() {
        match live.insert(value).then(|| kernel.values[value].def) {
            Some(Def::Result(inst)) => pending.extend(&kernel.insts[inst].args),
            Some(Def::BlockParam(block)) => {
                pending
                    .extend(incoming[block].iter().map(|args| args[param_index[value] as usize]));
            }
            _ => {}
        }
    }
    let is_used = |inst: &InstData| inst.results.iter().any(|&result| live.contains(result));
    let mut kept = EntitySet::new();
    kept.extend(
        kernel
            .placed_insts()
            .filter(|&inst| must_run(kernel, &kernel.insts[inst]) || is_used(&kernel.insts[inst])),
    );
    retain_insts(kernel, |id, _| kept.contains(id)) | retain_params(kernel, &live)
}

/// Removes each `Complete` from a kernel that attaches nothing.
pub(super) fn remove_needless_completions(kernel: &mut Kernel) -> bool {
    let attaches = |inst| matches!(kernel.insts[inst].op, Op::Background(BackgroundOp::Attach(_)));
    !kernel.placed_insts().any(attaches)
        && retain_insts(kernel, |_, inst| inst.op != Op::Background(BackgroundOp::Complete))
}

fn must_run(kernel: &Kernel, inst: &InstData) -> bool {
    match inst.op {
        Op::Opaque(ref name) if crate::printf::is_printf(name) => true,
        // A read is a fault only through a use of its value.
        Op::Read(_) | Op::Unset | Op::Arbitrary(_) | Op::Opaque(_) | Op::ActiveMask => false,
        Op::Load(access) => !Address::of(kernel, inst.args[0]).is_some_and(|at| {
            kernel.objects[at.object].space == Space::Private
                && at.admits(kernel, kernel.ty(inst.results[0]).bytes(), access.align)
        }),
        _ => !inst.op.is_pure() || !inst.all_checks().is_empty(),
    }
}

fn retain_insts(kernel: &mut Kernel, mut keep: impl FnMut(Inst, &InstData) -> bool) -> bool {
    let mut changed = false;
    for block in kernel.blocks.values_mut() {
        let count = block.insts.len();
        block.insts.retain(|&inst| keep(inst, &kernel.insts[inst]));
        changed |= block.insts.len() < count;
    }
    changed
}

fn retain_params(kernel: &mut Kernel, live: &EntitySet<Value>) -> bool {
    for block in kernel.blocks.keys() {
        let mut terminator = std::mem::take(&mut kernel.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            let mut params = kernel.blocks[edge.block].params.iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| live.contains(param)));
        }
        kernel.blocks[block].terminator = terminator;
    }
    let mut changed = false;
    for block in kernel.blocks.values_mut() {
        let count = block.params.len();
        block.params.retain(|&param| live.contains(param));
        changed |= block.params.len() < count;
    }
    changed
}
