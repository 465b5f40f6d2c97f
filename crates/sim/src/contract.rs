//! Checks a launch against the device, the standing assumptions and the kernel's `requires`.

use warpvet_ir::launch::{Argument, Run, Values};
use warpvet_ir::*;

use crate::memory::{Layout, Placed, Window, overlap};
use crate::spec::{self, Operand, Scope};
use crate::{Fault, Options, SimError, Thread, describe};

pub fn check(layout: &Layout, options: &Options) -> Result<Option<Fault>, SimError> {
    let (kernel, launch) = (layout.kernel, layout.launch);
    let is_dynamic =
        |placed: &&Placed| placed.object.space == Space::Shared && placed.object.bytes.is_none();
    let dynamic_shared = layout.objects.iter().filter(is_dynamic).map(|placed| placed.bytes).sum();
    if let Err(reason) =
        options.device.check_launch(kernel, launch.grid, launch.block, dynamic_shared)
    {
        return match options.enabled.contains(Kind::InvalidLaunch) {
            true => Ok(Some(Fault::of_launch(Kind::InvalidLaunch, kernel.loc, reason))),
            false => Err(SimError::BadLaunch(reason)),
        };
    }
    if !options.enabled.contains(Kind::Precondition) {
        return Ok(None);
    }
    if options.standing_assumptions
        && let Some(fault) = broken_assumption(layout)
    {
        return Ok(Some(fault));
    }
    let mut undecided = None;
    for requirement in &kernel.requires {
        let clause = &kernel.clauses[requirement.clause];
        let operand = |&arg| Some(Operand::new(kernel.ty(arg), layout.leaf(arg), None));
        let operands: Vec<_> = requirement.args.iter().map(operand).collect();
        let scope = Scope {
            layout,
            operands: &operands,
            thread: Thread::default(),
            present: None,
            deadline: options.deadline,
        };
        match spec::evaluate(&clause.condition, scope).0 {
            Some(true) => {}
            Some(false) => {
                let message = format!("the launch breaks `requires {}`", clause.text);
                return Ok(Some(Fault::of_launch(Kind::Precondition, clause.loc, message)));
            }
            None => undecided = undecided.or(Some(clause)),
        }
    }
    undecided.map_or(Ok(None), |clause| Err(SimError::Undecided { clause: clause.text.clone() }))
}

fn broken_assumption(layout: &Layout) -> Option<Fault> {
    let kernel = layout.kernel;
    let broken = |fact: String, assumption: &str| {
        let message = format!("{fact}, but the contract assumes that {assumption}");
        Some(Fault::of_launch(Kind::Precondition, kernel.loc, message))
    };
    let nonfinite = |name: &str, place: &str, value: String| {
        let fault = broken(format!("{place} is {value}"), "input floats are finite")?;
        Some(fault.help(format!("to allow it, add `//@ requires may_be_nonfinite({name})`")))
    };
    let mut pointers = Vec::new();
    for (Param { name, kind, may_be_nonfinite, .. }, argument) in
        kernel.params.values().zip(&layout.launch.args)
    {
        match (*kind, *argument) {
            (ParamKind::Scalar(scalar), Argument::Scalar(bits))
                if !may_be_nonfinite && is_nonfinite(scalar.ty, bits) =>
            {
                return nonfinite(name, name, scalar.show(bits));
            }
            (ParamKind::Pointer { nullable: false, .. }, Argument::Null) => {
                return broken(
                    format!("{name} is null"),
                    "it is not, as the kernel never tests it",
                );
            }
            (ParamKind::Pointer { object, .. }, Argument::Buffer | Argument::Alias { .. }) => {
                pointers.push(object)
            }
            _ => {}
        }
    }
    for (index, &id) in pointers.iter().enumerate() {
        let (object, window) = (&kernel.objects[id], Window::of(layout.address(id)));
        let overlaps = |other: &&ObjectId| {
            Window::of(layout.address(**other)) == window && !object.may_alias.contains(other)
        };
        if let Some(&other) = pointers[..index].iter().find(overlaps) {
            let (a, b) = (&kernel.objects[other].name, &object.name);
            let fault =
                broken(format!("{a} and {b} point into one buffer"), "pointers do not overlap")?;
            return Some(
                fault.help(format!("to allow it, add `//@ requires may_alias({a}, {b})`")),
            );
        }
    }
    for Placed { id, object, .. } in layout.objects.iter().filter(|placed| placed.member.is_none())
    {
        let (name, address) = (&object.name, layout.address(*id));
        let Some(placed) = layout.placed(Window::of(address)) else { continue };
        if address % object.align != 0 {
            let (excess, align) = (describe::count(address % object.align, "byte"), object.align);
            let fault = broken(
                format!("{name} starts {excess} past a multiple of {align}"),
                "it is aligned",
            )?;
            return Some(
                fault.help(format!(
                    "state its alignment with `//@ requires aligned({name}, BYTES)`"
                )),
            );
        }
        let scalar = object.element.scalar;
        if scalar.ty.is_float()
            && !object.may_be_nonfinite
            && let Some((offset, bits)) = find_nonfinite(placed, scalar.ty, address - placed.base)
        {
            return nonfinite(name, &describe::element(placed, offset as i64), scalar.show(bits));
        }
    }
    None
}

fn is_nonfinite(ty: Type, bits: u64) -> bool {
    ty.is_float() && !eval::to_f64(ty, bits).is_finite()
}

/// The offset and bits of a float from `start` on that is NaN or infinite.
fn find_nonfinite(placed: &Placed, ty: Type, start: u64) -> Option<(u64, u64)> {
    /// Enough floats to cover a constant run's whole pattern, and the cut ones at its ends.
    const EDGE: u64 = 10;
    let width = ty.bytes();
    placed.contents.within(start..placed.bytes).iter().find_map(|piece| {
        let bytes = overlap(&piece.bytes, &(start..placed.bytes));
        let indices = (bytes.start - start) / width..(bytes.end - start).div_ceil(width);
        let Run { ty: own, values, offset } = piece.run;
        let is_monotone = match values {
            Values::Constant { .. } => true,
            Values::Range { .. } => *own == ty && offset % width == start % width,
            Values::List(_) => false,
        };
        let mut skipped = indices.end..indices.end;
        if is_monotone && indices.end - indices.start > 2 * EDGE {
            skipped = indices.start + EDGE..indices.end - EDGE;
        }
        let offsets = (indices.start..skipped.start)
            .chain(skipped.end..indices.end)
            .map(|index| start + index * width);
        let whole = offsets.filter(|offset| offset + width <= placed.bytes);
        whole
            .map(|offset| (offset, placed.initial_value(offset, width)))
            .find(|&(_, bits)| is_nonfinite(ty, bits))
    })
}
