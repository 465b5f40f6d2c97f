//! The small libraries that take the place of CUDA's driver and runtime on the simulator.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

macro_rules! built {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))),*] };
}

/// The first two are those that programs are built against.
const LIBRARIES: [(&str, &[u8]); 3] = built!("libcuda.so.1", "libcudart.so.13", "libcudart.so.12");

pub fn paths(folder: &Path) -> [PathBuf; 3] {
    LIBRARIES.map(|(name, _)| folder.join(name))
}

pub fn write(folder: &Path) -> Result<[PathBuf; 3]> {
    for (path, (name, bytes)) in paths(folder).iter().zip(LIBRARIES) {
        std::fs::write(path, bytes).with_context(|| format!("cannot write a temporary {name}"))?;
    }
    Ok(paths(folder))
}
