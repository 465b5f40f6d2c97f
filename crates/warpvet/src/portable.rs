//! `--device portable`: the words for what holds on some devices and not on others.

use warpvet_ir::device::Device;

/// Such as "sm_90, gfx942 and xe-lp", with `last` for "and".
pub fn names(devices: &[&Device], last: &str) -> String {
    let names: Vec<_> = devices.iter().map(|device| device.name).collect();
    match &names[..] {
        [before @ .., end] if !before.is_empty() => format!("{} {last} {end}", before.join(", ")),
        _ => names.concat(),
    }
}

/// What to add to a message that holds on `some` of the devices that were `tried`.
pub fn contrast(some: &[&Device], tried: &[&Device]) -> String {
    let others = Vec::from_iter(tried.iter().copied().filter(|device| !some.contains(device)));
    match others.is_empty() {
        true => String::new(),
        false => format!(" (on {}, but not on {})", names(some, "and"), names(&others, "or")),
    }
}
