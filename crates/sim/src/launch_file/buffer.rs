//! Reads the size and contents of one object.

use std::path::Path;

use warpvet_ir::launch::{Buffer, Run, Values};
use warpvet_ir::{Object, Scalar, eval};

use super::node::{Mistake, Node};
use super::{npy, number};

/// The ways to give values, of which a run has one.
const SOURCES: [&str; 5] = ["fill", "value", "values", "start", "file"];
const RUN_KEYS: [&str; 5] = ["step", "count", "at", "at_byte", "type"];
const BUFFER_KEYS: [&str; 4] = ["len", "bytes", "misalign", "set"];

/// `None` for `{}`, which leaves the object as it is by default.
pub fn read(node: &Node, object: &Object, folder: &Path) -> Result<Option<Buffer>, Mistake> {
    let scalar = object.element.scalar;
    let is_table = node.value.is_table();
    if is_table {
        node.allow_only(&[&BUFFER_KEYS[..], &SOURCES, &RUN_KEYS].concat())?;
        if node.entries()?.is_empty() {
            return Ok(None);
        }
    }
    let stated = match node.one_of(&["len", "bytes"])? {
        Some((key, count)) => {
            Some(size(&count, if key == "len" { object.element.bytes } else { 1 })?)
        }
        None => None,
    };
    if let Some(fixed) = object.bytes.filter(|&fixed| stated.is_some_and(|stated| stated != fixed))
    {
        return Err(node
            .mistake(format!("has {fixed} bytes in the source, so it cannot have another size")));
    }
    let bytes = stated.or(object.bytes);

    let plain = |values| Some(Run { offset: 0, ty: scalar.ty, values });
    let first = match () {
        () if is_table => run(node, object, bytes, folder)?,
        () if node.value.is_array() => plain(list(node, scalar)?),
        () if bytes == Some(scalar.ty.bytes()) => {
            plain(Values::Constant { bits: number::read(node, scalar)?, count: 1 })
        }
        () => {
            return Err(
                node.mistake("must be a list of values, or a table such as { len = 8, fill = 1 }")
            );
        }
    };
    let bytes = bytes.or(first.as_ref().map(Run::end)).filter(|&bytes| bytes < Object::MAX_BYTES);
    let bytes = bytes.ok_or_else(|| node.mistake("needs a `len`, of less than 4 TiB"))?;
    let fitting = |run: Run, node: &Node| match run.end() <= bytes {
        true => Ok(run),
        false => Err(node.mistake(format!(
            "has values up to byte {}, but the buffer has {bytes} bytes",
            run.end()
        ))),
    };
    let mut runs = Vec::from_iter(first.map(|run| fitting(run, node)).transpose()?);
    if let Some(overrides) = node.get("set") {
        runs.extend(overrides.each(|item| {
            item.allow_only(&[SOURCES, RUN_KEYS].concat())?;
            let run = run(item, object, Some(bytes), folder)?;
            fitting(
                run.ok_or_else(|| item.mistake(format!("needs one of {}", SOURCES.join(", "))))?,
                item,
            )
        })?);
    }
    let misalignment = match node.get("misalign") {
        Some(node) if node.count()? >= Object::BUFFER_ALIGN => {
            return Err(node.mistake("must be below 256"));
        }
        Some(node) => node.count()?,
        None => 0,
    };
    Ok(Some(Buffer { bytes, misalignment, runs }))
}

/// A count of units, in bytes.
pub fn size(node: &Node, unit: u64) -> Result<u64, Mistake> {
    let bytes = node.count()?.checked_mul(unit).filter(|&bytes| bytes < Object::MAX_BYTES);
    bytes.ok_or_else(|| node.mistake("must come to less than 4 TiB"))
}

/// What a table's `at` or `at_byte` says, in bytes.
pub fn offset(node: &Node, object: &Object) -> Result<u64, Mistake> {
    let unit = |key| if key == "at" { object.element.bytes } else { 1 };
    node.one_of(&["at", "at_byte"])?.map_or(Ok(0), |(key, count)| size(&count, unit(key)))
}

fn list(node: &Node, scalar: Scalar) -> Result<Values, Mistake> {
    node.each(|item| number::read(item, scalar)).map(Values::List)
}

/// The values that a table gives, if any, for a buffer of `bytes`.
fn run(
    node: &Node,
    object: &Object,
    bytes: Option<u64>,
    folder: &Path,
) -> Result<Option<Run>, Mistake> {
    let source = node.one_of(&SOURCES)?;
    let is_useful = |key| match (key, source.as_ref().map(|(source, _)| *source)) {
        ("step", source) => source == Some("start"),
        ("count", source) => matches!(source, Some("fill" | "start")),
        (_, source) => source.is_some(),
    };
    if let Some(stray) =
        RUN_KEYS.into_iter().filter(|key| !is_useful(key)).find_map(|key| node.get(key))
    {
        return Err(stray.mistake("does not go with the other keys of its table"));
    }
    let Some((key, source)) = source else { return Ok(None) };
    let scalar = node.get("type").map_or(Ok(object.element.scalar), |ty| number::read_type(&ty))?;
    let (ty, offset) = (scalar.ty, offset(node, object)?);
    let count = || match (node.get("count"), bytes) {
        (Some(count), _) => count.count(),
        (None, Some(bytes)) => Ok(bytes.saturating_sub(offset) / ty.bytes()),
        (None, None) => Err(node.mistake("needs a `len`")),
    };
    let values = match key {
        "fill" => Values::Constant { bits: number::read(&source, scalar)?, count: count()? },
        "value" => Values::Constant { bits: number::read(&source, scalar)?, count: 1 },
        "values" => list(&source, scalar)?,
        "start" => {
            let step = match node.get("step") {
                Some(step) => number::read(&step, scalar)
                    .or_else(|_| number::read(&step, number::signed(scalar)))?,
                None if ty.is_float() => eval::from_f64(ty, 1.0),
                None => 1,
            };
            Values::Range { start: number::read(&source, scalar)?, step, count: count()? }
        }
        _ => {
            let values = npy::read(&folder.join(source.string()?), scalar);
            Values::List(
                values.map_err(|error| source.mistake(format!("cannot be used: {error}")))?,
            )
        }
    };
    Ok(Some(Run { offset, ty, values }))
}
