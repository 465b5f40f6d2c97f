//! Checks that a kernel is well formed:
//!
//! - Every id names something that exists, and a location's callers come before it.
//! - Objects have possible sizes, alignments and elements, and `may_alias` is symmetric.
//! - Constants fit their types, and parameters and addresses have theirs.
//! - An instruction is in at most one block, and each value's `Def` says where it is defined.
//! - Each operation has the arguments and results that its signature gives, and only checks that
//!   it can carry. No kind is both checked and waived.
//! - In reachable blocks, each definition dominates its uses.
//! - The entry has no parameters and no edge to it. An edge's arguments match its block's
//!   parameters. A branch tests a `Bool` and leads to two different blocks.
//! - A clause's arguments exist and have the types that it reads, its variables are bound, and its
//!   float operands agree. A requirement's arguments are available everywhere, and it reads no
//!   thread or block index.

mod clauses;
mod signatures;

use cranelift_entity::{EntitySet, SecondaryMap};

use crate::flow::Flow;
use crate::*;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{site}: {message}")]
pub struct Invalid {
    pub site: Site,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Site {
    #[strum(to_string = "kernel")]
    Kernel,
    #[strum(to_string = "{0}")]
    Block(Block),
    #[strum(to_string = "{0}")]
    Inst(Inst),
}

type Checked = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($message:tt)*) => {
        if !$holds {
            return Err(format!($($message)*));
        }
    };
}
use ensure;

pub fn validate(kernel: &Kernel) -> Result<(), Invalid> {
    let at = |site| move |message| Invalid { site, message };
    declarations(kernel).map_err(at(Site::Kernel))?;
    let (mut places, mut placed) = (Places::new(), EntitySet::new());
    for (block, data) in &kernel.blocks {
        block_shape(kernel, block, &mut places).map_err(at(Site::Block(block)))?;
        for &inst in &data.insts {
            if !placed.insert(inst) {
                return Err(at(Site::Inst(inst))("it is placed twice".into()));
            }
            instruction(kernel, inst).map_err(at(Site::Inst(inst)))?;
        }
    }
    let flow = Flow::new(kernel);
    for &block in flow.order() {
        let data = &kernel.blocks[block];
        let is_available = |value: Value, index: usize| {
            let is_before =
                |(home, at)| if home == block { at <= index } else { flow.dominates(home, block) };
            let holds = kernel.values[value].def.is_leaf() || places[value].is_some_and(is_before);
            ensure!(holds, "the definition of {value} does not dominate this use");
            Ok(())
        };
        for (index, &inst) in data.insts.iter().enumerate() {
            let mut args = kernel.insts[inst].args.iter();
            args.try_for_each(|&arg| is_available(arg, index)).map_err(at(Site::Inst(inst)))?;
        }
        let mut args = data.terminator.args();
        args.try_for_each(|arg| is_available(arg, usize::MAX)).map_err(at(Site::Block(block)))?;
    }
    Ok(())
}

/// The block that defines each value, and the index of the first instruction that may use it.
type Places = SecondaryMap<Value, Option<(Block, usize)>>;

fn declarations(kernel: &Kernel) -> Checked {
    let Kernel { sources: Sources { files, locations }, objects, .. } = kernel;
    ensure!(!kernel.blocks.is_empty(), "there is no entry block");
    for (loc, location) in locations {
        ensure!(files.is_valid(location.file), "there is no {}", location.file);
        ensure!(location.caller.is_none_or(|caller| caller < loc), "{loc} comes before its caller");
    }
    for loc in kernel.clauses.values().map(|clause| clause.loc).chain([kernel.loc]) {
        ensure!(locations.is_valid(loc), "there is no {loc}");
    }
    for waiver in &kernel.waivers {
        ensure!(files.is_valid(waiver.file), "there is no {}", waiver.file);
    }
    for (id, Object { name, bytes, align, element, may_alias, holder, .. }) in objects {
        let is_sound = |Holder { object, offset }| {
            object < id
                && bytes.is_none()
                && objects[object].holder.is_none()
                && offset.saturating_add(Type::Ptr.bytes()) <= objects[object].element.bytes
        };
        ensure!(holder.is_none_or(is_sound), "the holder of `{name}` has no room for its pointer");
        ensure!(bytes.is_none_or(|bytes| bytes < Object::MAX_BYTES), "`{name}` is too large");
        ensure!(align.is_power_of_two(), "the alignment of `{name}` is no power of two");
        let fits = element
            .padding
            .iter()
            .all(|range| range.start <= range.end && range.end <= element.bytes);
        ensure!(element.bytes > 0 && fits, "the element of `{name}` has an impossible layout");
        let is_mutual =
            |&other: &ObjectId| objects.get(other).is_some_and(|o| o.may_alias.contains(&id));
        ensure!(
            may_alias.iter().all(is_mutual),
            "`{name}` may alias an object that does not say so"
        );
    }
    for Param { name, kind, .. } in kernel.params.values() {
        let is_sound = match *kind {
            ParamKind::Scalar(scalar) => scalar.ty != Type::Ptr,
            ParamKind::Pointer { object, .. } => objects.is_valid(object),
        };
        ensure!(is_sound, "the pointer `{name}` has no object");
    }
    for (value, &ValueData { ty, def }) in &kernel.values {
        let is_sound = match def {
            Def::Const(bits) => bits <= ty.mask(),
            Def::Param(param) => {
                kernel.params.get(param).is_some_and(|param| param.kind.ty() == ty)
            }
            Def::Object(object) => objects.is_valid(object) && ty == Type::Ptr,
            Def::Result(inst) => kernel.insts.is_valid(inst),
            Def::BlockParam(block) => kernel.blocks.is_valid(block),
        };
        ensure!(is_sound, "{value} cannot be {def:?} with type {ty}");
    }
    kernel.requires.iter().try_for_each(|requirement| {
        let types = types(kernel, &requirement.args)?;
        let is_leaf = |&arg: &Value| kernel.values[arg].def.is_leaf();
        ensure!(requirement.args.iter().all(is_leaf), "a requirement has a computed argument");
        clauses::check(kernel, requirement.clause, &types, false)
    })
}

fn types(kernel: &Kernel, values: &[Value]) -> Result<Vec<Type>, String> {
    let ty = |&value: &Value| {
        kernel.values.get(value).map(|data| data.ty).ok_or_else(|| format!("there is no {value}"))
    };
    values.iter().map(ty).collect()
}

fn block_shape(kernel: &Kernel, block: Block, places: &mut Places) -> Checked {
    let BlockData { params, insts, terminator } = &kernel.blocks[block];
    ensure!(block != kernel.entry() || params.is_empty(), "the entry block has parameters");
    let mut define = |values: &[Value], def, index| {
        values.iter().try_for_each(|&value| {
            let says_so = kernel.values.get(value).is_some_and(|data| data.def == def);
            ensure!(says_so, "{value} does not say that it is defined here");
            ensure!(places[value].replace((block, index)).is_none(), "{value} is defined twice");
            Ok(())
        })
    };
    define(params, Def::BlockParam(block), 0)?;
    for (index, &inst) in insts.iter().enumerate() {
        ensure!(kernel.insts.is_valid(inst), "there is no {inst}");
        define(&kernel.insts[inst].results, Def::Result(inst), index + 1)?;
    }
    for Edge { block: to, args } in terminator.edges() {
        ensure!(kernel.blocks.is_valid(*to) && *to != kernel.entry(), "no edge can lead to {to}");
        let (given, wanted) = (types(kernel, args)?, types(kernel, &kernel.blocks[*to].params)?);
        ensure!(given == wanted, "{to} takes {wanted:?}, but is given {given:?}");
    }
    if let Terminator::Branch { condition, edges, loc } = terminator {
        ensure!(types(kernel, &[*condition])? == [Type::Bool], "the condition is no bool");
        ensure!(edges[0].block != edges[1].block, "both edges lead to {}", edges[0].block);
        ensure!(kernel.sources.locations.is_valid(*loc), "there is no {loc}");
    }
    Ok(())
}

fn instruction(kernel: &Kernel, inst: Inst) -> Checked {
    let data @ InstData { op, checks, waived, loc, .. } = &kernel.insts[inst];
    let (args, results) = (types(kernel, &data.args)?, types(kernel, &data.results)?);
    ensure!(kernel.sources.locations.is_valid(*loc), "there is no {loc}");
    ensure!(
        signatures::admits(op, &args, &results),
        "{op:?} cannot take {args:?} and give {results:?}"
    );
    let foreign = data.all_checks() - signatures::possible_checks(op);
    ensure!(foreign.is_empty(), "{op:?} cannot carry {foreign}");
    ensure!(checks.is_disjoint(*waived), "{} is both checked and waived", *checks & *waived);
    match *op {
        Op::Forget(object) => {
            let is_private = kernel.objects.get(object).is_some_and(|o| o.space == Space::Private);
            ensure!(is_private, "only a private object can be forgotten");
            Ok(())
        }
        Op::Clause(_, clause) => clauses::check(kernel, clause, &args, true),
        _ => Ok(()),
    }
}
