//! Kernels in the IR's text form, with abbreviations.
//!
//! - `t` and `b` are `threadIdx.x` and `blockIdx.x`, and `first` is `t == 0`.
//! - `x[i]` is the address of the `i`th four bytes of `x`.
//! - `if c: STATEMENT` runs one instruction or terminator only where `c` holds.
//! - A line that starts with `+v` is there only in the variant `v`, and one with `-v` only outside it.
//! - `// <name>` names a line.

use std::collections::BTreeMap;
use std::path::Path;

use warpvet_ir::launch::Launch;
use warpvet_ir::{Kernel, text, transform};
use warpvet_sim::launch_file::{self, LaunchFile};

pub struct Expanded {
    pub kernel: Kernel,
    pub labels: BTreeMap<u32, String>,
}

pub fn expand(source: &str, variants: &[&str]) -> Expanded {
    let (mut lines, mut labels) = (Vec::<String>::new(), BTreeMap::new());
    for line in source.lines() {
        let (line, comment) = line.split_once("//").unwrap_or((line, ""));
        let Some(line) = chosen(line.trim(), variants) else { continue };
        let id = lines.len();
        let guarded = line.strip_prefix("if ").and_then(|rest| rest.split_once(": "));
        if let Some((condition, _)) = guarded {
            lines
                .extend([format!("branch {condition}, then{id}, after{id}"), format!("then{id}:")]);
        }
        let statement =
            with_addresses(guarded.map_or(line, |(_, statement)| statement), &mut lines);
        lines.push(statement.clone());
        if let Some(label) =
            comment.trim().strip_prefix('<').and_then(|rest| rest.strip_suffix('>'))
        {
            labels.extend((id..lines.len()).map(|index| (index as u32 + 1, label.to_owned())));
        }
        if guarded.is_some() {
            let is_terminator = statement == "exit" || statement.starts_with("jump");
            lines.extend((!is_terminator).then(|| format!("jump after{id}")));
            lines.push(format!("after{id}:"));
        }
        if line == "start:" {
            let preamble = [
                "t: i32 = launch(threadIdx.x)",
                "b: i32 = launch(blockIdx.x)",
                "first: bool = eq t, 0:i32",
            ];
            lines.extend(preamble.map(str::to_owned));
        }
    }
    let mut kernel = text::parse(&lines.join("\n"))
        .unwrap_or_else(|error| panic!("{error}: {}\n{source}", lines[error.line as usize - 1]));
    transform::attach_float_checks(&mut kernel);
    transform::attach_checks(&mut kernel);
    Expanded { kernel, labels }
}

fn chosen<'a>(line: &'a str, variants: &[&str]) -> Option<&'a str> {
    match line.strip_prefix(['+', '-']).and_then(|rest| rest.split_once(' ')) {
        Some((variant, rest)) if variants.contains(&variant) == line.starts_with('+') => {
            chosen(rest.trim(), variants)
        }
        Some(_) => None,
        None => Some(line),
    }
}

fn with_addresses(statement: &str, lines: &mut Vec<String>) -> String {
    let words = statement.split(' ').map(|word| {
        let subscript =
            word.trim_end_matches(',').strip_suffix(']').and_then(|word| word.split_once('['));
        let Some((base, index)) = subscript else { return word.to_owned() };
        let (id, ty) = (lines.len(), if index.parse::<i32>().is_ok() { ":i32" } else { "" });
        lines.push(format!("wide{id}: i64 = extend(signed) {index}{ty}"));
        lines.push(format!("bytes{id}: i64 = mul wide{id}, 4:i64"));
        lines.push(format!("address{id}: ptr = offset {base}, bytes{id}"));
        format!("address{id}")
    });
    words.collect::<Vec<_>>().join(" ")
}

/// A launch file from lines that are parted by `;`. The grid and the block are 1 unless given.
pub fn launch_file(settings: &str) -> LaunchFile {
    let mut lines: Vec<_> = settings.split(';').map(|line| line.trim().to_owned()).collect();
    for key in ["grid =", "block ="] {
        if !lines.iter().any(|line| line.starts_with(key)) {
            lines.push(format!("{key} 1"));
        }
    }
    let text = format!("version = 1\nsource = 'k.cu'\nkernel = 'k'\n{}", lines.join("\n"));
    launch_file::parse(Path::new("launch.toml"), text)
        .unwrap_or_else(|error| panic!("{error}: {settings}"))
}

pub fn launch(kernel: &Kernel, settings: &str) -> Launch {
    launch_file(settings).bind(kernel).unwrap_or_else(|error| panic!("{error}: {settings}"))
}
