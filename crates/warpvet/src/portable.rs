//! `--device portable`: the words for what holds on some devices and not on others.

use std::collections::BTreeMap;

use warpvet_ir::device::Device;

/// Such as "sm_90, gfx942 and xe-lp", with `last` for "and".
pub fn names(devices: &[&Device], last: &str) -> String {
    let names: Vec<_> = devices.iter().map(|device| device.name).collect();
    match &names[..] {
        [before @ .., end] if !before.is_empty() => format!("{} {last} {end}", before.join(", ")),
        _ => names.concat(),
    }
}

/// The devices on which each of some things, such as findings, was seen.
pub struct Sightings<K> {
    tried: Vec<&'static Device>,
    seen_on: BTreeMap<K, Vec<&'static Device>>,
}

impl<K: Ord> Sightings<K> {
    pub fn new(tried: impl IntoIterator<Item = &'static Device>) -> Self {
        Sightings { tried: tried.into_iter().collect(), seen_on: BTreeMap::new() }
    }

    /// Says whether it is the first of this thing.
    pub fn add(&mut self, thing: K, device: &'static Device) -> bool {
        let devices = self.seen_on.entry(thing).or_default();
        let is_first = devices.is_empty();
        devices.extend((!devices.contains(&device)).then_some(device));
        is_first
    }

    /// What to add to the message about a thing that was seen. Nothing, if every device has it.
    pub fn contrast(&self, thing: &K) -> String {
        let some = &self.seen_on[thing];
        let others = Vec::from_iter(self.tried.iter().copied().filter(|it| !some.contains(it)));
        match others.is_empty() {
            true => String::new(),
            false => format!(" (on {}, but not on {})", names(some, "and"), names(&others, "or")),
        }
    }
}
