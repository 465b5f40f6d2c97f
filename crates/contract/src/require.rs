//! Adds lowered clauses to a kernel, with what they change about its standing assumptions.

use warpvet_ir::finding::Position;
use warpvet_ir::spec::{Bool, Clause, ClauseId, Origin, Requirement};
use warpvet_ir::{
    Def, Initial, Kernel, Loc, ObjectId, ParamKind, Quantity, Space, Value, transform,
};

use crate::Error;
use crate::lower::{Effect, Lowered, When, lower};
use crate::names::{Answers, Names, object_of};
use crate::syntax::parse;

/// Adds the precondition `text`, which may name the kernel's parameters, its shared, constant and
/// global variables, and the launch. After an error the kernel is unchanged.
///
/// `uninitialized` and `may_alias` add checks, so they must come before `select_checks`.
pub fn require(kernel: &mut Kernel, text: &str, origin: Origin) -> Result<(), Error> {
    let names = Names { kernel, answers: &Answers::default(), in_kernel: true };
    let lowered = parse(text).and_then(|expr| lower(&expr, names, When::Launch));
    let lowered = lowered.map_err(|problem| Error {
        position: Position::of(&kernel.sources, kernel.loc),
        message: format!("in `{}`, for `{}`: {}", abridge(text), kernel.name, problem.message),
    })?;
    let adds_checks =
        |effect: &Effect| matches!(effect, Effect::Uninitialized(_) | Effect::MayAlias(..));
    let adds_checks = lowered.effects.iter().any(adds_checks);
    add_requirement(kernel, lowered, text.trim(), kernel.loc, origin);
    if adds_checks {
        transform::attach_checks(kernel);
    }
    Ok(())
}

pub(crate) fn abridge(text: &str) -> String {
    const SHOWN: usize = 160;
    let text = text.trim();
    text.char_indices()
        .nth(SHOWN)
        .map_or(text.to_owned(), |(cut, _)| format!("{}...", &text[..cut]))
}

pub(crate) fn add_requirement(
    kernel: &mut Kernel,
    lowered: Lowered,
    text: &str,
    loc: Loc,
    origin: Origin,
) {
    let effects = lowered.effects.clone();
    let (clause, args) = add_clause(kernel, lowered, text, loc);
    kernel.requires.push(Requirement { clause, args: args.clone(), origin });
    for effect in effects {
        if let Effect::TestsAlignment(arg) = effect {
            restate_alignment(kernel, args[arg]);
        }
    }
}

/// Gives the clause and its arguments, for a requirement or an instruction.
pub(crate) fn add_clause(
    kernel: &mut Kernel,
    lowered: Lowered,
    text: &str,
    loc: Loc,
) -> (ClauseId, Vec<Value>) {
    let args: Vec<Value> = lowered.args.iter().map(|arg| arg.into_value(kernel)).collect();
    for effect in lowered.effects {
        apply(kernel, effect, &args);
    }
    let clause = Clause { text: text.to_owned(), loc, condition: lowered.condition };
    (kernel.clauses.push(clause), args)
}

fn object_at(kernel: &Kernel, pointer: Value) -> Option<ObjectId> {
    object_of(kernel, kernel.values[pointer].def)
}

fn apply(kernel: &mut Kernel, effect: Effect, args: &[Value]) {
    match effect {
        Effect::NamesAxis(variable) => {
            let named = match variable.quantity {
                Quantity::ThreadIdx | Quantity::BlockDim => &mut kernel.rules.named_block,
                Quantity::BlockIdx | Quantity::GridDim => &mut kernel.rules.named_grid,
            };
            named[usize::from(variable.axis)] = true;
        }
        Effect::TestsForNull(arg) => {
            if let Def::Param(param) = kernel.values[args[arg]].def
                && let ParamKind::Pointer { nullable, .. } = &mut kernel.params[param].kind
            {
                *nullable = true;
            }
        }
        Effect::TestsAlignment(_) => {}
        Effect::BoxBytes(map, bytes) => kernel.rules.boxes.push((map, bytes)),
        Effect::MayAlias(a, b) => {
            if let (Some(a), Some(b)) = (object_at(kernel, args[a]), object_at(kernel, args[b]))
                && a != b
                && !kernel.objects[a].may_alias.contains(&b)
            {
                kernel.objects[a].may_alias.push(b);
                kernel.objects[b].may_alias.push(a);
            }
        }
        Effect::Uninitialized(arg) => {
            if let Some(object) = object_at(kernel, args[arg]) {
                kernel.objects[object].initial = Initial::Unset;
            }
        }
        Effect::MayBeNonfinite(arg) => {
            if let Some(object) = object_at(kernel, args[arg]) {
                kernel.objects[object].may_be_nonfinite = true;
            } else if let Def::Param(param) = kernel.values[args[arg]].def {
                kernel.params[param].may_be_nonfinite = true;
            }
        }
    }
}

/// Replaces a buffer's standing alignment by the greatest that is required unconditionally, or
/// else by that of its scalars. That of a shared array can only grow.
fn restate_alignment(kernel: &mut Kernel, pointer: Value) {
    let def = kernel.values[pointer].def;
    let Some(object) = object_of(kernel, def) else { return };
    let mut stated = None;
    for requirement in &kernel.requires {
        let mut conjuncts = vec![&kernel.clauses[requirement.clause].condition];
        while let Some(conjunct) = conjuncts.pop() {
            match conjunct {
                Bool::And(a, b) => conjuncts.extend([&**a, &**b]),
                Bool::Aligned { pointer, bytes }
                    if kernel.values[requirement.args[*pointer]].def == def =>
                {
                    stated = stated.max(Some(*bytes));
                }
                _ => {}
            }
        }
    }
    let object = &mut kernel.objects[object];
    object.align = match def {
        Def::Param(_) => stated.unwrap_or(object.element.scalar.ty.bytes()),
        _ if object.space == Space::Shared => stated.unwrap_or(1).max(object.align),
        _ => object.align,
    };
}
