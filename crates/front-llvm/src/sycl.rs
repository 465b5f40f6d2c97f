//! SYCL sources, and what DPC++'s runtime guarantees to their kernels.

mod includes;
mod runnable;

use std::ffi::OsString;

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::FxHashSet;
use warpvet_ir::spec::{Bool, Int, Origin, Relation};
use warpvet_ir::{CastOp, Def, Kernel, Op, ParamId, Sign, Value};

pub use self::includes::{HEADERS, Inclusion, inclusion};
pub use self::runnable::{Part, compile, device_code, host_code};
pub(crate) use self::runnable::{bitcode_of_spirv, interface_flags};
use crate::Error;

/// What follows an accessor's name in the names of its extents.
pub(crate) const RANGE: &str = ".get_range()";
pub(crate) const BUFFER_RANGE: &str = ".buffer_range";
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

/// In a run, an accessor's object is its whole buffer, and a contract speaks of what it covers. So
/// a clause about an accessor is checked only where those are the same.
pub(crate) fn excuse_ranged_accessors(kernel: &mut Kernel) {
    let Kernel { params, values, requires, insts, clauses, .. } = kernel;
    let named = || {
        values.iter().filter_map(|(value, data)| match data.def {
            Def::Param(param) => Some((params[param].name.as_str(), value)),
            _ => None,
        })
    };
    let mut excuse = |clause, args: &mut Vec<Value>| {
        for (name, whole) in named() {
            let Some((accessor, index)) = name.split_once(BUFFER_RANGE) else { continue };
            let find = |wanted: &str| named().find(|own| own.0 == wanted).map(|own| own.1);
            if let Some(own) = find(&format!("{accessor}{RANGE}{index}"))
                && find(accessor).is_some_and(|pointer| args.contains(&pointer))
            {
                let [a, b] = [0, 1].map(|next| Int::Arg(args.len() + next, Sign::Unsigned));
                args.extend([own, whole]);
                let warpvet_ir::spec::Clause { condition, .. } = &mut clauses[clause];
                let is_ranged = Bool::Compare(Relation::Ne, a, b);
                *condition = Bool::Or(is_ranged.into(), condition.clone().into());
            }
        }
    };
    requires.iter_mut().for_each(|each| excuse(each.clause, &mut each.args));
    for inst in insts.values_mut() {
        if let Op::Clause(warpvet_ir::ClauseRole::Ensures, clause) = inst.op {
            let mut args = inst.args.to_vec();
            excuse(clause, &mut args);
            inst.args = args.into();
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
