//! Decides whether CUDA's work goes to a GPU or to the simulator.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use warpvet_driver::Api;

use crate::args::{RunArgs, RunTarget};

pub fn simulates_cuda(args: &RunArgs) -> Result<bool> {
    let names_device = args.shared.device.is_some();
    if args.on == Some(RunTarget::Gpu) {
        ensure!(!names_device, "--device does not apply to a run on the GPU");
        Api::load().context("the program was not run, and nothing was checked")?;
    }
    Ok(args.on.map_or_else(|| names_device || !has_gpu(), |on| on == RunTarget::Sim))
}

/// Starting the driver is slow and makes threads, so it is a last resort, in a process of its own.
fn has_gpu() -> bool {
    let Ok(api) = Api::load() else { return false };
    // SAFETY: this process has one thread, and the child only asks and exits.
    Path::new("/dev/nvidiactl").exists()
        || unsafe {
            let (child, mut status) = (libc::fork(), 0);
            if child == 0 {
                libc::_exit(((api.cuInit)(0) != 0).into());
            }
            child > 0 && libc::waitpid(child, &mut status, 0) == child && status == 0
        }
}
