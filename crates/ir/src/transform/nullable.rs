//! Which pointer parameters may be null.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Comparison, Def, Kernel, Op, ParamKind, Type, Value};

/// Leaves nullable only the pointers that the user's own code compares with null. The kernel
/// must be normalized, so that a pointer can be followed to its parameter.
pub fn settle_nullable(kernel: &mut Kernel) {
    let mut tested = Vec::new();
    for inst in kernel.placed_insts().map(|inst| &kernel.insts[inst]) {
        let file = kernel.sources.locations[inst.loc].file;
        if matches!(inst.op, Op::Compare(Comparison::Eq | Comparison::Ne))
            && kernel.ty(inst.args[0]) == Type::Ptr
            && inst.args.iter().any(|&arg| kernel.constant(arg) == Some(0))
            && !kernel.sources.files[file].library
        {
            tested.extend_from_slice(&inst.args);
        }
    }
    let mut incoming = FxHashMap::<Value, Vec<Value>>::default();
    for edge in kernel.blocks.values().flat_map(|block| block.terminator.edges()) {
        for (&param, &arg) in kernel.blocks[edge.block].params.iter().zip(&edge.args) {
            incoming.entry(param).or_default().push(arg);
        }
    }
    let mut params = FxHashSet::default();
    let mut seen = FxHashSet::default();
    while let Some(value) = tested.pop() {
        match kernel.values[value].def {
            _ if !seen.insert(value) => {}
            Def::Param(param) => _ = params.insert(param),
            Def::BlockParam(_) => tested.extend(incoming.remove(&value).unwrap_or_default()),
            Def::Result(inst) if matches!(kernel.insts[inst].op, Op::Select | Op::Read(_)) => {
                tested.extend_from_slice(&kernel.insts[inst].args);
            }
            _ => {}
        }
    }
    for (id, param) in kernel.params.iter_mut() {
        if let ParamKind::Pointer { nullable, .. } = &mut param.kind {
            *nullable &= params.contains(&id);
        }
    }
}
