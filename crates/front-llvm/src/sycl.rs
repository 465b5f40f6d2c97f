//! SYCL sources, and what DPC++'s runtime guarantees to their kernels.

mod includes;

use std::ffi::OsString;

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashSet;
use warpvet_ir::spec::Origin;
use warpvet_ir::{CastOp, Def, Kernel, Op, ParamId, Value};

pub use self::includes::{Inclusion, inclusion};
use crate::Error;

/// What follows an accessor's name in the names of its extents.
pub(crate) const RANGE: &str = ".get_range()";
pub(crate) const UNNAMED_RANGE: &str = "the accessor's range";

/// Gives each check of a coordinate the name of its range.
pub(crate) fn name_ranges(kernel: &mut Kernel) {
    for inst in kernel.insts.keys() {
        if let Op::Subscript { array, .. } = &kernel.insts[inst].op
            && **array == *UNNAMED_RANGE
            && let Some((Op::Cast(CastOp::Truncate), &[size])) =
                kernel.definition(kernel.insts[inst].args[2])
            && let Def::Param(param) = kernel.values[size].def
        {
            let array = kernel.params[param].name.as_str().into();
            kernel.insts[inst].op = Op::Subscript { array, count: 1 };
        }
    }
}

/// Adds what holds of every launch: an accessor has as many elements as its range, and the runtime
/// refuses a launch whose indexes do not fit an `int`.
pub(crate) fn add_guarantees(kernel: &mut Kernel, flags: &[OsString]) -> Result<(), Error> {
    drop_unused_extents(kernel);
    let mut clauses = Vec::new();
    for param in kernel.params.values() {
        if let Some(accessor) = param.name.strip_suffix(&format!("{RANGE}[0]")) {
            let start = format!("{accessor}{RANGE}");
            let names = kernel.params.values().map(|param| param.name.as_str());
            let extents = Vec::from_iter(names.filter(|name| name.starts_with(&start)));
            clauses.push(format!("len({accessor}) == {}", extents.join(" * ")));
        }
    }
    let rules = &kernel.rules;
    let axes = (0..3).filter(|&axis| rules.named_grid[usize::from(axis)]);
    let sizes: Vec<String> = (axes.filter_map(|axis| rules.spelling.renumber(axis)))
        .map(|dimension| format!("get_global_range({dimension})"))
        .collect();
    if !flags.iter().any(|flag| flag == "-fno-sycl-id-queries-fit-in-int") {
        let product = (sizes.len() > 1).then(|| sizes.join(" * "));
        clauses.extend(sizes.into_iter().chain(product).map(|it| format!("{it} <= {}", i32::MAX)));
    }
    for clause in clauses {
        warpvet_contract::require(kernel, &clause, Origin::Flag)?;
    }
    Ok(())
}

/// An accessor's first extent follows from its length, so it is a parameter only if it is used.
fn drop_unused_extents(kernel: &mut Kernel) {
    let insts = kernel.placed_insts().flat_map(|inst| kernel.insts[inst].args.iter().copied());
    let edges = kernel.blocks.values().flat_map(|block| block.terminator.args());
    let required = kernel.requires.iter().flat_map(|clause| clause.args.iter().copied());
    let used: FxHashSet<Def> =
        insts.chain(edges).chain(required).map(|value: Value| kernel.values[value].def).collect();
    let mut kept = PrimaryMap::<ParamId, _>::new();
    let renamed: Vec<Def> = (std::mem::take(&mut kernel.params).into_iter())
        .map(|(id, param)| {
            let is_needless =
                param.name.ends_with(&format!("{RANGE}[0]")) && !used.contains(&Def::Param(id));
            if is_needless { Def::Const(0) } else { Def::Param(kept.push(param)) }
        })
        .collect();
    kernel.params = kept;
    for value in kernel.values.values_mut() {
        if let Def::Param(param) = value.def {
            value.def = renamed[param.index()];
        }
    }
    warpvet_ir::transform::simplify(kernel);
}
