//! Gives each copy through a tensor map its size, which only the opaque map holds.

use super::attach_checks;
use crate::flow::Flow;
use crate::{
    BackgroundOp, BinaryOp, Builder, Def, Inst, Kernel, MbarrierOp, Op, Queue, Type, Value,
};

/// The name of the parameter or variable that `address` lies in, with its offset if it has one.
fn map_name(kernel: &Kernel, mut address: Value) -> Option<String> {
    let mut offset = 0u64;
    let name = loop {
        address = match (kernel.values[address].def, kernel.definition(address)) {
            (Def::Object(object), _) => break &kernel.objects[object].name,
            (Def::Param(param), _) => break &kernel.params[param].name,
            (_, Some((Op::Cast(_) | Op::Read(_), &[inner]))) => inner,
            (_, Some((Op::Offset | Op::Binary(BinaryOp::Add), &[base, bytes]))) => {
                offset = offset.wrapping_add(kernel.constant(bytes)?);
                base
            }
            _ => return None,
        };
    };
    Some(if offset == 0 { name.clone() } else { format!("{name}_at_{offset}") })
}

/// Each [`Op::BoxBytes`], with the name of its map if that is plain.
pub fn tensor_maps(kernel: &Kernel) -> Vec<(Inst, Option<String>)> {
    let uses = kernel.placed_insts().filter(|&inst| kernel.insts[inst].op == Op::BoxBytes);
    uses.map(|inst| (inst, map_name(kernel, kernel.insts[inst].args[0]))).collect()
}

/// The size of the one map that the kernel loads through, if each load has an arrival beside it
/// that expects the same number of bytes.
fn expected_box(kernel: &Kernel) -> Option<(String, u32)> {
    let (flow, mut loads, mut expectations) = (Flow::new(kernel), Vec::new(), Vec::new());
    for &block in flow.order() {
        for inst in kernel.blocks[block].insts.iter().map(|&inst| &kernel.insts[inst]) {
            match (&inst.op, &inst.args[..]) {
                (Op::Background(BackgroundOp::Write(_)), &[_, mut bytes]) => {
                    while let Some((Op::Cast(_), &[narrow])) = kernel.definition(bytes) {
                        bytes = narrow;
                    }
                    let (Op::BoxBytes, &[map]) = kernel.definition(bytes)? else { return None };
                    loads.push((map_name(kernel, map)?, flow.loop_of(block)));
                }
                (Op::Background(BackgroundOp::Copy(Queue::Signalled)) | Op::MapShared, _) => {
                    return None;
                }
                (Op::Mbarrier(MbarrierOp::Arrive { .. }), &[_, _, bytes, _]) => {
                    let bytes = u32::try_from(kernel.constant(bytes)?).ok()?;
                    expectations.extend((bytes > 0).then_some((bytes, flow.loop_of(block))));
                }
                _ => {}
            }
        }
    }
    let (map, bytes) = (&loads.first()?.0, expectations.first()?.0);
    let mut pairs = loads.iter().zip(&expectations);
    let are_alike = pairs.all(|(load, &expected)| load.0 == *map && expected == (bytes, load.1));
    (loads.len() == expectations.len() && are_alike).then(|| (map.clone(), bytes))
}

/// Replaces each [`Op::BoxBytes`] by what the contract or the kernel says, or else by
/// [`Op::Unknown`].
pub fn size_boxes(kernel: &mut Kernel) {
    let maps = tensor_maps(kernel);
    if maps.is_empty() {
        return;
    }
    let expected = expected_box(kernel);
    let boxes = &mut kernel.rules.boxes;
    boxes.extend(expected.filter(|(map, _)| boxes.iter().all(|stated| stated.0 != *map)));
    Builder::edit(kernel, |builder| {
        for (inst, map) in maps {
            let mut boxes = builder.kernel.rules.boxes.iter();
            let bytes = boxes.find(|known| Some(&known.0) == map.as_ref()).map(|known| known.1);
            let unknown = |what: String| (Op::Unknown(what.into()), Default::default());
            let (op, args) = match (bytes, map) {
                (Some(bytes), _) => {
                    let bytes = builder.constant(Type::I32, bytes.into());
                    (Op::Binary(BinaryOp::Or), [bytes; 2][..].into())
                }
                (_, Some(map)) => {
                    unknown(format!("a tensor copy with no `requires box_bytes({map}) == ...`"))
                }
                _ => unknown("a tensor map that is chosen at run time".to_owned()),
            };
            let data = &mut builder.kernel.insts[inst];
            (data.op, data.args) = (op, args);
        }
    });
    attach_checks(kernel);
}
