//! The exact version of each part.

use std::process::Command;

use crate::{Part, Toolchain};

impl Toolchain {
    /// In the part's own words. This starts its program.
    pub fn version(&self, part: Part) -> Option<String> {
        let path = self.find(part).ok()?;
        if matches!(part, Part::Clang | Part::Z3) {
            let output = Command::new(path).arg("--version").output().ok()?;
            return String::from_utf8_lossy(&output.stdout).lines().next().map(str::to_owned);
        }
        let header = std::fs::read_to_string(path.join("include/cuda_runtime_api.h")).ok()?;
        let number = header.lines().find_map(|line| line.strip_prefix("#define CUDART_VERSION"))?;
        let number: u32 = number.trim().parse().ok()?;
        Some(format!("{}.{}", number / 1000, number % 1000 / 10))
    }
}
