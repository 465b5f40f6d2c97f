//! The inputs from which an instruction's operands may be computed.

use rustc_hash::{FxHashMap, FxHashSet};
use warpvet_ir::provenance::Provenance;
use warpvet_ir::*;

#[derive(Default)]
pub struct Sources {
    /// Loads from memory that the launch fills.
    pub loads: FxHashSet<Inst>,
    pub params: Vec<(Value, ParamId, Scalar)>,
    /// Whether a value may come through shared memory or from another lane.
    pub crosses_threads: bool,
}

/// Follows values back through private and shared memory, but not through addresses or branches.
pub fn of(kernel: &Kernel, inst: Inst) -> Sources {
    let provenance = Provenance::new(kernel);
    let objects = |pointer| provenance.objects(pointer).into_iter().flatten().copied();
    let mut stored = FxHashMap::<ObjectId, Vec<Value>>::default();
    for data in kernel.placed_insts().map(|inst| &kernel.insts[inst]) {
        if matches!(data.op, Op::Store(_) | Op::Atomic(..)) {
            objects(data.args[0]).for_each(|id| stored.entry(id).or_default().push(data.args[1]));
        }
    }
    let mut incoming = FxHashMap::<Value, Vec<Value>>::default();
    for edge in kernel.blocks.values().flat_map(|block| block.terminator.edges()) {
        for (&param, &arg) in kernel.blocks[edge.block].params.iter().zip(&edge.args) {
            incoming.entry(param).or_default().push(arg);
        }
    }
    let (mut sources, mut seen) = (Sources::default(), FxHashSet::default());
    let mut pending = kernel.insts[inst].args.to_vec();
    while let Some(value) = pending.pop() {
        if !seen.insert(value) || kernel.ty(value) == Type::Ptr {
            continue;
        }
        match kernel.values[value].def {
            Def::Param(id) => {
                if let ParamKind::Scalar(scalar) = kernel.params[id].kind {
                    sources.params.push((value, id, scalar));
                }
            }
            Def::BlockParam(_) => pending.extend(incoming.get(&value).into_iter().flatten()),
            Def::Result(from) => match (&kernel.insts[from].op, &kernel.insts[from].args[..]) {
                (Op::Load(_) | Op::Atomic(..), &[pointer, ..]) => {
                    sources.loads.insert(from);
                    for id in objects(pointer) {
                        let space = kernel.objects[id].space;
                        sources.crosses_threads |= space == Space::Shared;
                        if matches!(space, Space::Shared | Space::Private) {
                            pending.extend(stored.remove(&id).unwrap_or_default());
                        }
                    }
                }
                (Op::Warp(_), args) => {
                    sources.crosses_threads = true;
                    pending.extend(args.get(1));
                }
                (Op::Select, args) => pending.extend(&args[1..]),
                (_, args) => pending.extend(args),
            },
            Def::Const(_) | Def::Object(_) => {}
        }
    }
    sources.params.sort_by_key(|&(_, id, _)| id);
    sources
}
