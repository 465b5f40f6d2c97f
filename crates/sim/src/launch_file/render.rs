//! Writes a launch as a person would type it.

use warpvet_ir::launch::{Argument, Buffer, Launch, Run, Values};
use warpvet_ir::{Kernel, Object, ParamKind, Scalar, Sign};

use super::names::Names;
use super::{Header, Packed, VERSION, number};

/// A buffer that takes more columns than this gets a line for each run.
const WIDTH: usize = 80;

pub fn render(header: &Header, kernel: &Kernel, launch: &Launch) -> String {
    let names = Names::new(kernel);
    let mut lines = vec![
        format!("version = {VERSION}"),
        format!("source = {}", quoted(&header.source.to_string_lossy())),
        format!("kernel = {}", quoted(&header.kernel)),
    ];
    let lists = [
        ("flags", &header.flags),
        ("instantiate", &header.instantiate),
        ("requires", &header.requires),
    ];
    for (key, items) in lists.into_iter().filter(|(_, items)| !items.is_empty()) {
        lines.push(format!("{key} = {}", list(items.iter().map(|item| quoted(item)))));
    }
    lines.extend(
        header.checks.map(|kinds| {
            format!("checks = {}", list(kinds.iter().map(|kind| quoted(kind.into()))))
        }),
    );
    lines.extend(header.device.map(|device| format!("device = {}", quoted(device.name))));

    lines.push(format!("\ngrid = {:?}\nblock = {:?}", launch.grid, launch.block));
    let is_bare = |buffer: &&Buffer| buffer.misalignment == 0 && buffer.runs.is_empty();
    let shared =
        names.dynamic_shared.and_then(|id| Some((id, launch.buffers.get(&id).filter(is_bare)?)));
    lines.extend(shared.map(|(_, buffer)| format!("shared_bytes = {}", buffer.bytes)));
    lines.extend(launch.only_blocks.as_ref().map(|blocks| format!("only_blocks = {blocks:?}")));
    if launch.schedule != 0 {
        lines.push(format!("schedule = {}", number::write(number::SCHEDULE, launch.schedule)));
    }

    let contents = |id| {
        launch.buffers.get(&id).map_or("{}".to_owned(), |given| buffer(&kernel.objects[id], given))
    };
    lines.push("\n[args]".to_owned());
    for ((param, argument), name) in kernel.params.values().zip(&launch.args).zip(&names.params) {
        let value = match (param.kind, *argument) {
            (ParamKind::Scalar(scalar), Argument::Scalar(bits)) => number::write(scalar, bits),
            (ParamKind::Pointer { object, .. }, Argument::Buffer) => contents(object),
            (_, Argument::Alias { object, offset }) => {
                let target =
                    names.objects.get(&object).map(|name| format!("alias = {}", quoted(name)));
                table(target.into_iter().chain([amount(
                    ["at", "at_byte"],
                    &kernel.objects[object],
                    offset,
                )]))
            }
            _ => quoted("null"),
        };
        lines.push(format!("{} = {value}", key(name)));
    }
    let is_given =
        |id| launch.buffers.contains_key(&id) && shared.is_none_or(|(sized, _)| sized != id);
    let mut variables = names.variables.iter().filter(|(_, id)| is_given(*id)).peekable();
    lines.extend(variables.peek().map(|_| "\n[variables]".to_owned()));
    lines.extend(variables.map(|(name, id)| format!("{} = {}", key(name), contents(*id))));
    if let Some(Packed { by, ir, ptx }) = &header.packed {
        lines.push(format!("\n[packed]\nby = {}\nir = {}", quoted(by), quoted(ir)));
        lines.extend(ptx.iter().map(|ptx| format!("ptx = {}", quoted(ptx))));
    }
    lines.join("\n") + "\n"
}

fn buffer(object: &Object, buffer: &Buffer) -> String {
    let bytes = object.bytes.unwrap_or(buffer.bytes);
    let mut fields = vec![amount(["len", "bytes"], object, bytes)];
    if buffer.misalignment != 0 {
        fields.push(format!("misalign = {}", buffer.misalignment));
    }
    let mut runs = buffer.runs.iter().flat_map(|run| clipped(run, bytes)).peekable();
    if let Some(first) = runs.next_if(|run| run.offset == 0 && run.end() == bytes) {
        fields.extend(run(object, &first, bytes));
    }
    let overrides = runs.map(|later| {
        let place = amount(["at", "at_byte"], object, later.offset);
        table([place].into_iter().chain(run(object, &later, bytes)))
    });
    let overrides: Vec<_> = overrides.collect();
    match overrides.iter().map(String::len).sum::<usize>() {
        0 => {}
        1..=WIDTH => fields.push(format!("set = {}", list(overrides))),
        _ => fields.push(format!("set = [\n    {},\n]", overrides.join(",\n    "))),
    }
    table(fields)
}

/// The part of a run that lies in a buffer of `bytes`, with a value that the end cuts as bytes.
fn clipped(run: &Run, bytes: u64) -> Vec<Run> {
    if run.end() <= bytes {
        return vec![run.clone()];
    }
    let (room, width) = (bytes.saturating_sub(run.offset), run.ty.bytes());
    let mut whole = run.clone();
    match &mut whole.values {
        Values::Constant { count, .. } | Values::Range { count, .. } => *count = room / width,
        Values::List(values) => values.truncate((room / width) as usize),
    }
    let cut = (0..room % width).map(|byte| run.get(room / width) >> (8 * byte) & 0xff);
    let cut = Run { offset: whole.end(), ty: Scalar::BYTE.ty, values: Values::List(cut.collect()) };
    [whole, cut].into_iter().filter(|run| run.count() > 0).collect()
}

fn run(object: &Object, run: &Run, bytes: u64) -> Vec<String> {
    let declared = object.element.scalar;
    let scalar =
        Scalar { ty: run.ty, sign: if run.ty.is_int() { declared.sign } else { Sign::Unsigned } };
    let show = |bits| number::write(scalar, bits);
    let count = (run.end() != bytes).then(|| format!("count = {}", run.count()));
    let (values, count) = match run.values {
        Values::Constant { bits, count: 1 } => (format!("value = {}", show(bits)), None),
        Values::Constant { bits, .. } => (format!("fill = {}", show(bits)), count),
        Values::Range { start, step, .. } => (
            format!(
                "start = {}, step = {}",
                show(start),
                number::write(number::signed(scalar), step)
            ),
            count,
        ),
        Values::List(ref values) => {
            (format!("values = {}", list(values.iter().map(|&bits| show(bits)))), None)
        }
    };
    let ty = (scalar != declared).then(|| format!("type = {}", quoted(&number::type_name(scalar))));
    [ty, count, Some(values)].into_iter().flatten().collect()
}

/// A number of bytes under the first key, as elements, or else under the second.
fn amount([in_elements, in_bytes]: [&str; 2], object: &Object, bytes: u64) -> String {
    match bytes % object.element.bytes {
        0 => format!("{in_elements} = {}", bytes / object.element.bytes),
        _ => format!("{in_bytes} = {bytes}"),
    }
}

fn quoted(text: &str) -> String {
    toml_writer::ToTomlValue::to_toml_value(&text)
}

fn key(name: &str) -> String {
    toml_writer::ToTomlKey::to_toml_key(&name)
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", Vec::from_iter(items).join(", "))
}

fn table(fields: impl IntoIterator<Item = String>) -> String {
    format!("{{ {} }}", Vec::from_iter(fields).join(", "))
}
