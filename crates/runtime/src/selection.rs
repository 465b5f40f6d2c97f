//! Which launches the user's flags choose to check.

use std::ops::Range;

use regex::Regex;
use warpvet_journal::Settings;

pub struct Selection {
    names: Option<Regex>,
    window: Range<u64>,
    /// The launches so far of the kernels that are selected.
    launches: u64,
}

impl Selection {
    pub fn new(settings: &Settings) -> Result<Self, regex::Error> {
        let names = settings.kernel.as_deref().map(Regex::new).transpose()?;
        Ok(Selection { names, window: settings.launches.clone(), launches: 0 })
    }

    pub fn has_kernel(&self, name: &str) -> bool {
        self.names.as_ref().is_none_or(|names| names.is_match(name))
    }

    /// Counts a launch of a selected kernel, and says whether it is to be checked.
    pub fn takes_launch(&mut self) -> bool {
        self.launches += 1;
        self.window.contains(&(self.launches - 1))
    }
}
