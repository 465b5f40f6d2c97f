//! Reads the launch's shape and arguments, by the names and types of a kernel.

use std::path::Path;

use rustc_hash::FxHashMap;
use warpvet_ir::launch::{Argument, Buffer, Launch};
use warpvet_ir::{Kernel, ObjectId, ParamKind};

use super::names::{self, Names};
use super::node::{Mistake, Node};
use super::{buffer, number};

pub fn launch(root: &Node, kernel: &Kernel, folder: &Path) -> Result<Launch, Mistake> {
    let names = Names::new(kernel);
    let mut launch = Launch {
        grid: triple(&root.need("grid")?, 1)?,
        block: triple(&root.need("block")?, 1)?,
        schedule: root
            .get("schedule")
            .map_or(Ok(0), |node| number::read(&node, number::SCHEDULE))?,
        ..Launch::default()
    };
    let block = |node: &Node| match triple(node, 0)? {
        index if (0..3).all(|axis| index[axis] < launch.grid[axis]) => Ok(index),
        _ => Err(node.mistake("is outside the grid")),
    };
    launch.only_blocks = root.get("only_blocks").map(|list| list.each(block)).transpose()?;

    let mut given = FxHashMap::default();
    for (name, node) in root.get("args").map_or(Ok(Vec::new()), |args| args.entries())? {
        collect(name.to_owned(), node, &names.params, &mut given)?;
    }
    for (param, name) in kernel.params.values().zip(&names.params) {
        let missing = || {
            root.get("args")
                .as_ref()
                .unwrap_or(root)
                .mistake(format!("gives no value for the parameter `{name}`"))
        };
        let node = given.get(name).ok_or_else(missing)?;
        launch.args.push(match param.kind {
            ParamKind::Scalar(scalar) => Argument::Scalar(number::read(node, scalar)?),
            ParamKind::Pointer { .. } if node.value.as_str() == Some("null") => Argument::Null,
            ParamKind::Pointer { .. } if node.get("alias").is_some() => {
                alias(node, kernel, &names, &given)?
            }
            ParamKind::Pointer { object, .. } => {
                launch.buffers.extend(
                    buffer::read(node, &kernel.objects[object], folder)?
                        .map(|buffer| (object, buffer)),
                );
                Argument::Buffer
            }
        });
    }

    for (name, node) in root.get("variables").map_or(Ok(Vec::new()), |table| table.entries())? {
        let Some(&(_, id)) = names.variables.iter().find(|(known, _)| known == name) else {
            let known = names::list(names.variables.iter().map(|(name, _)| name));
            return Err(
                node.mistake(format!("is not a variable that the kernel uses; it uses {known}"))
            );
        };
        launch
            .buffers
            .extend(buffer::read(&node, &kernel.objects[id], folder)?.map(|buffer| (id, buffer)));
    }
    if let Some(node) = root.get("shared_bytes") {
        let buffer = Buffer { bytes: buffer::size(&node, 1)?, ..Buffer::default() };
        if names.dynamic_shared.and_then(|id| launch.buffers.insert(id, buffer)).is_some() {
            return Err(node.mistake("sizes an array that `variables` sizes too"));
        }
    }
    Ok(launch)
}

/// `4`, `[4]`, `[4, 2]` or `[4, 2, 1]`.
fn triple(node: &Node, rest: u32) -> Result<[u32; 3], Mistake> {
    let axis = |node: &Node| u32::try_from(node.count()?).map_err(|_| node.mistake("is too large"));
    let given = if node.value.is_array() { node.each(axis)? } else { vec![axis(node)?] };
    match given.len() {
        1..=3 => Ok([0, 1, 2].map(|axis| given.get(axis).copied().unwrap_or(rest))),
        _ => Err(node.mistake("must have one, two or three numbers")),
    }
}

/// Finds the parameter that `name` is, or those that are its fields and items.
fn collect<'t>(
    name: String,
    node: Node<'t>,
    params: &[String],
    given: &mut FxHashMap<String, Node<'t>>,
) -> Result<(), Mistake> {
    let has_parts = |opener| {
        params
            .iter()
            .any(|param| param.strip_prefix(&name).is_some_and(|rest| rest.starts_with(opener)))
    };
    let parts: Vec<_> = if params.contains(&name) {
        return given
            .insert(name, node.clone())
            .map_or(Ok(()), |_| Err(node.mistake("is given twice")));
    } else if has_parts('.') {
        node.entries()?.into_iter().map(|(field, node)| (format!("{name}.{field}"), node)).collect()
    } else if has_parts('[') {
        let items = node.each(|item| Ok(item.clone()))?.into_iter().enumerate();
        items.map(|(index, node)| (format!("{name}[{index}]"), node)).collect()
    } else {
        return Err(
            node.mistake(format!("is not a parameter; the kernel has {}", names::list(params)))
        );
    };
    parts.into_iter().try_for_each(|(name, node)| collect(name, node, params, given))
}

fn alias(
    node: &Node,
    kernel: &Kernel,
    names: &Names,
    given: &FxHashMap<String, Node>,
) -> Result<Argument, Mistake> {
    node.allow_only(&["alias", "at", "at_byte"])?;
    let target = node.need("alias")?;
    let name = target.string()?;
    let has_buffer =
        given.get(name).is_none_or(|node| !node.value.is_str() && node.get("alias").is_none());
    let named = names.objects.iter().find(|(_, known)| *known == name && has_buffer);
    let object: ObjectId =
        *named.ok_or_else(|| target.mistake("must name an argument that has its own buffer"))?.0;
    Ok(Argument::Alias { object, offset: buffer::offset(node, &kernel.objects[object])? })
}
