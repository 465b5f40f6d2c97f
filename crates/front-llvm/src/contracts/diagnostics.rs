//! Tells clang's errors in markers from those in the user's code.

use std::path::PathBuf;

use regex::Regex;
use warpvet_contract::Overlay;

use crate::Error;

/// The contract's error if the first error is in a marker, and else the errors before any that is.
pub fn explain(overlay: &Overlay, path: PathBuf, mut diagnostics: String) -> Error {
    let pattern = Regex::new(r"(?m)^\S.*?:(\d+):\d+: (?:(note)|(?:fatal )?error):(.*)$")
        .expect("the pattern is valid");
    let (mut errors, mut start, mut message) = (0, 0, "");
    let in_marker = pattern.captures_iter(&diagnostics).find_map(|found| {
        // An error in the prelude has a note at the marker that led to it.
        if found.get(2).is_none() {
            (errors, start, message) = (errors + 1, found.get(0)?.start(), found.get(3)?.as_str());
        }
        overlay.explain(found[1].parse().ok()?, message.trim())
    });
    match in_marker {
        Some(error) if errors <= 1 => return error.into(),
        Some(_) => diagnostics.truncate(diagnostics[..start].trim_end().len()),
        None => {}
    }
    Error::Compile { path, diagnostics }
}
