//! The parts of `replay` that serve a real GPU.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use warpvet_driver::Gpu;
use warpvet_ir::launch::Launch;
use warpvet_ir::{Kernel, ObjectId};
use warpvet_oracle::replay::{self, Staged};
use warpvet_report::GpuRun;
use warpvet_sim::Outcome;

use crate::files;

/// The largest buffer that `--save` writes.
const MAX_SAVED_BYTES: u64 = 1 << 30;

pub struct Job<'a> {
    pub kernel: &'a Kernel,
    pub launch: &'a Launch,
    pub simulated: &'a Outcome,
    /// The folder for the buffers that the kernel writes.
    pub save: Option<&'a Path>,
}

impl Job<'_> {
    /// `may_fuse` says whether the PTX is the user's own.
    pub fn run_on(&self, gpu: &Gpu, ptx: &str, may_fuse: bool, limit: Duration) -> Result<GpuRun> {
        let Job { kernel, launch, simulated, .. } = *self;
        let (staged, device) = (Staged::new(gpu, ptx, kernel, launch)?, gpu.name.clone());
        if let Err(error) = staged.run(limit) {
            return Ok(GpuRun { device, error: Some(error.to_string()), buffers: None });
        }
        self.save(|id, bytes| Ok(staged.read(id, 0..bytes)?))?;
        let is_whole = launch.only_blocks.is_none()
            && simulated.steps > 0
            && simulated.interrupted.is_none()
            && simulated.excluded_by.is_none()
            && !simulated.is_cut_short;
        let buffers = is_whole.then(|| staged.compare(&simulated.memory, may_fuse)).transpose()?;
        Ok(GpuRun { device, error: None, buffers })
    }

    pub fn save_simulated(&self) -> Result<()> {
        self.save(|id, bytes| Ok(Some(self.simulated.memory.read(self.launch, id, 0..bytes))))
    }

    fn save(&self, read: impl Fn(ObjectId, u64) -> Result<Option<Vec<u8>>>) -> Result<()> {
        let Some(folder) = self.save else { return Ok(()) };
        let mut names = std::collections::HashSet::new();
        for (id, _) in replay::outputs(self.kernel, self.launch, false) {
            let (name, bytes) =
                (&self.kernel.objects[id].name, replay::size(self.kernel, self.launch, id));
            ensure!(bytes <= MAX_SAVED_BYTES, "`{name}` is too large to save: the limit is 1 GiB");
            let mut name = name.replace(|c: char| !c.is_alphanumeric() && c != '.', "_");
            while !names.insert(name.clone()) {
                name.push('_');
            }
            if let Some(contents) = read(id, bytes)? {
                files::replace(&folder.join(name + ".bin"), &contents)?;
            }
        }
        Ok(())
    }
}
