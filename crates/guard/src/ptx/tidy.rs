//! Rewrites what inlining and the compiler leave in a form that guards cannot use.

use std::collections::{BTreeMap, BTreeSet};

use warpvet_ir::Space;

use super::{Arg, Body, Home, Reg, Step, Variable};

pub(super) fn tidy(body: &mut Body) {
    displace_addresses(body);
    pass_in_registers(body);
    split_frames(body);
}

/// `mov d, variable+4` has no form in which a register stands for the variable.
fn displace_addresses(body: &mut Body) {
    for step in body.steps.iter_mut().filter(|step| step.is(&["mov", "cvta"])) {
        if let [to, Arg::Displaced(base, offset)] = &step.args[..]
            && base.register().is_some()
        {
            step.args = vec![to.clone(), (**base).clone(), Arg::Int(*offset)];
            (step.opcode, step.modifiers) = ("add".into(), vec!["s64".into()]);
        }
    }
}

/// The offset, width and operand of one element of a load or store.
type Element<'a> = (i64, u32, &'a Arg);

/// The variable that a load or store names, and its elements.
fn transfers(step: &Step) -> Option<(usize, Vec<Element<'_>>)> {
    let (address, values) = match (step.opcode.as_str(), &step.args[..]) {
        ("ld", [values, address]) | ("st", [address, values]) => (address, values),
        _ => return None,
    };
    let ((&Arg::Variable(variable), offset), (_, bits)) =
        (address.address()?, step.types().next()?)
    else {
        return None;
    };
    let places = (offset..).step_by((bits as usize / 8).max(1));
    Some((variable, places.zip(values.items()).map(|(at, value)| (at, bits, value)).collect()))
}

/// An inlined call's `.param` variables become registers, so that guards can follow their values.
/// Those that are not only moved piece by piece become local.
fn pass_in_registers(body: &mut Body) {
    let is_passed = |step: &Step, index: usize| {
        step.modifiers.iter().any(|word| word.starts_with("param"))
            && body.variables[index].home == Home::Own(Space::Private)
    };
    let (mut pieces, mut in_memory) = (BTreeMap::new(), BTreeSet::new());
    let mut passing = Vec::new();
    for (position, step) in body.steps.iter().enumerate() {
        let Some((index, elements)) = transfers(step).filter(|found| is_passed(step, found.0))
        else {
            let leaves = step.args.iter().flat_map(Arg::leaves);
            in_memory.extend(leaves.filter_map(|leaf| match leaf {
                Arg::Variable(index) => Some(*index),
                _ => None,
            }));
            continue;
        };
        passing.push(position);
        for (offset, bits, value) in elements {
            let fits = value.register().is_none_or(|reg| u32::from(reg.bits) == bits);
            if !fits || bits < 16 || *pieces.entry((index, offset)).or_insert(bits) != bits {
                in_memory.insert(index);
            }
        }
    }
    for ((&(index, start), &bits), &(other, next)) in pieces.iter().zip(pieces.keys().skip(1)) {
        if index == other && start + i64::from(bits / 8) > next {
            in_memory.insert(index);
        }
    }
    let mut registers: BTreeMap<(usize, i64), Reg> = BTreeMap::new();
    for (position, mut step) in std::mem::take(&mut body.steps).into_iter().enumerate() {
        match transfers(&step).filter(|_| passing.binary_search(&position).is_ok()) {
            Some((index, elements)) if !in_memory.contains(&index) => {
                body.variables[index].home = Home::Gone;
                let ty = step.types().map(|(name, _)| name.to_owned()).collect::<Vec<_>>();
                for (offset, bits, value) in elements {
                    let fresh = || body.registers.fresh(bits as u8);
                    let piece = Arg::Reg(*registers.entry((index, offset)).or_insert_with(fresh));
                    let mut args = vec![piece, value.clone()];
                    args.rotate_left(usize::from(step.is(&["ld"])));
                    let (opcode, modifiers) = ("mov".into(), ty.clone());
                    body.steps.push(Step { opcode, modifiers, args, ..step.clone() });
                }
            }
            Some(_) => {
                step.modifiers.retain(|word| !word.starts_with("param"));
                step.modifiers.insert(0, "local".into());
                body.steps.push(step);
            }
            None => body.steps.push(step),
        }
    }
}

/// LLVM merges a function's local arrays into one, and takes the address of each as the frame's
/// plus its offset. Where the frame is used in no other way, each array becomes a variable again.
fn split_frames(body: &mut Body) {
    let frames: Vec<(usize, Reg)> = (body.steps.iter().filter(|step| step.is(&["mov"])))
        .filter_map(|step| match step.args[..] {
            [Arg::Reg(base), Arg::Variable(index)] => Some((index, base)),
            _ => None,
        })
        .filter(|&(index, _)| body.variables[index].name.is_none())
        .filter(|&(index, _)| body.variables[index].home == Home::Own(Space::Private))
        .collect();
    if let [(frame, base)] = frames[..] {
        split_frame(body, frame, base);
    }
}

fn split_frame(body: &mut Body, frame: usize, base: Reg) -> Option<()> {
    let converts = |step: &&Step| step.is(&["cvta"]) && step.sources() == [base];
    let generic = body.steps.iter().find(converts).and_then(|step| step.args[0].register());
    let is_frame =
        |arg: &Arg| arg.register().is_some_and(|reg| reg == base || Some(reg) == generic);
    let mut arrays = Vec::new();
    for (position, step) in body.steps.iter().enumerate() {
        match &step.args[..] {
            [to, from, Arg::Int(offset)]
                if step.is(&["add"]) && is_frame(from) && !is_frame(to) =>
            {
                arrays.push((position, u64::try_from(*offset).ok()?, *from != Arg::Reg(base)));
            }
            [to, _] if is_frame(to) && step.is(&["mov", "cvta"]) => {}
            args if args.iter().flat_map(Arg::leaves).any(is_frame) => return None,
            _ => {}
        }
    }
    let (whole, first) = (body.variables[frame].clone(), body.variables.len());
    let starts: Vec<u64> =
        arrays.iter().map(|array| array.1).collect::<BTreeSet<_>>().into_iter().collect();
    let size = whole.bytes.filter(|size| starts.len() > 1 && starts.last() < Some(size))?;
    for (&start, end) in starts.iter().zip(starts.iter().copied().skip(1).chain([size])) {
        let align = 1 << (start | whole.align).trailing_zeros();
        body.variables.push(Variable { bytes: Some(end - start), align, ..whole.clone() });
    }
    body.variables[frame].bytes = Some(1);
    for (position, offset, is_generic) in arrays {
        let step = &mut body.steps[position];
        step.args.truncate(1);
        step.args.push(Arg::Variable(first + starts.partition_point(|&start| start < offset)));
        let words = if is_generic { &["cvta", "local", "u64"][..] } else { &["mov", "u64"] };
        step.opcode = words[0].into();
        step.modifiers = words[1..].iter().map(|&word| word.into()).collect();
    }
    Some(())
}
