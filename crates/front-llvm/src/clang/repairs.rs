//! Makes clang accept what nvcc does. A repair is tried only once clang has complained, and keeps
//! every line's number.

use std::path::Path;

use regex::bytes::{Captures, Regex};

/// A CUDA source as it is to be compiled.
#[derive(Clone, PartialEq, Eq)]
pub struct Source {
    pub text: Vec<u8>,
    /// Whether `legacy.cuh` goes before it.
    pub needs_legacy: bool,
    /// Whether a kernel launches another, which takes a mode that no precompiled header is in.
    pub is_relocatable: bool,
}

/// Parts of the names that `legacy.cuh` declares.
const LEGACY_NAMES: [&str; 4] = ["texture", "Texture", "cudaThread", "cudaDeviceProp"];

impl Source {
    /// The source with the repairs that these diagnostics call for, if there are any.
    pub fn repaired(&self, path: &Path, diagnostics: &str) -> Option<Source> {
        let mut repaired = Source { text: close_up_chevrons(&self.text), ..*self };
        for (place, error) in diagnostics.lines().filter_map(|line| line.split_once(": error: ")) {
            repaired.needs_legacy |= LEGACY_NAMES.iter().any(|name| error.contains(name));
            repaired.is_relocatable |= error.contains("requires relocatable device code");
            if error.contains("'#pragma unroll'") || error.contains("not an integral constant") {
                repaired.text = without_unrolling(&repaired.text);
            }
            if error.starts_with("initialization is not supported for __shared__")
                && let Some(line) = line_at(path, place)
            {
                repaired.text = leave_unconstructed(&repaired.text, line.trim_ascii());
            }
        }
        (repaired != *self).then_some(repaired)
    }
}

/// The text of the line `FILE:LINE:COLUMN`, if the file is `path`. In what is compiled, contracts
/// may have moved it.
fn line_at(path: &Path, place: &str) -> Option<Vec<u8>> {
    let number = place.strip_prefix(&*path.to_string_lossy())?.split(':').nth(1)?;
    let index = number.parse::<usize>().ok()?.checked_sub(1)?;
    std::fs::read(path).ok()?.split(|&byte| byte == b'\n').nth(index).map(<[u8]>::to_vec)
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

/// Formatters spread launches out, as in `k << <grid, block >> > (x)`.
fn close_up_chevrons(source: &[u8]) -> Vec<u8> {
    let launch = pattern(r"(?-u)(\boperator\s*)?(< *< *<)([^;]*?)(> *> *>)(\s*\()");
    let closed = launch.replace_all(source, |parts: &Captures| {
        if parts.get(1).is_some() {
            return parts[0].to_vec();
        }
        let [open, close] =
            [("<<<", 2), (">>>", 4)].map(|(marks, i)| format!("{marks:0$}", parts[i].len()));
        [open.as_bytes(), &parts[3], close.as_bytes(), &parts[5]].concat()
    });
    closed.into_owned()
}

/// nvcc ignores a `#pragma unroll` that it cannot use.
fn without_unrolling(source: &[u8]) -> Vec<u8> {
    let pragma = pattern(r"(?m-u)^[ \t]*#[ \t]*pragma[ \t]+unroll\b[\w \t()+*-]*");
    pragma.replace_all(source, &b""[..]).into_owned()
}

/// nvcc does not run the constructor of a `__shared__` variable, such as a `cuda::barrier`.
fn leave_unconstructed(source: &[u8], line: &[u8]) -> Vec<u8> {
    const REPLACEMENT: &str = "typedef ${ty}__warpvet_${name}${counts}; \
        auto &${name} = []() -> __warpvet_${name} & { \
        __shared__ __warpvet::unconstructed<__warpvet_${name}> ${name}; return ${name}.value; }();";
    let declaration = pattern(
        r"(?-u)(?:static +)?__shared__ +(?<ty>[^;=]*?[ >*])(?<name>\w+)(?<counts>(?: *\[[^;]*\])?) *;",
    );
    let lines = source.split_inclusive(|&byte| byte == b'\n').map(|text| {
        let is_it = text.trim_ascii() == line;
        if is_it { declaration.replace_all(text, REPLACEMENT.as_bytes()) } else { text.into() }
    });
    lines.collect::<Vec<_>>().concat()
}
