//! The exact version of each part.

use std::process::{Command, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::{Part, Toolchain};

const PATIENCE: Duration = Duration::from_secs(5);

impl Toolchain {
    /// In the part's own words. This starts its program.
    pub fn version(&self, part: Part) -> Option<String> {
        let path = self.find(part).ok()?;
        if matches!(part, Part::Clang | Part::Z3 | Part::Sycl) {
            let mut command = Command::new(path);
            command.arg("--version").stdin(Stdio::null()).stdout(Stdio::piped());
            let mut child = command.stderr(Stdio::null()).spawn().ok()?;
            if child.wait_timeout(PATIENCE).ok()?.is_none() {
                child.kill().and_then(|()| child.wait()).ok();
                return None;
            }
            let output = child.wait_with_output().ok()?;
            return String::from_utf8_lossy(&output.stdout).lines().next().map(str::to_owned);
        }
        let header = std::fs::read_to_string(path.join("include/cuda_runtime_api.h")).ok()?;
        let number = header.lines().find_map(|line| line.strip_prefix("#define CUDART_VERSION"))?;
        let number: u32 = number.trim().parse().ok()?;
        Some(format!("{}.{}", number / 1000, number % 1000 / 10))
    }
}
