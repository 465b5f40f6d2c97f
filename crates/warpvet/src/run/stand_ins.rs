//! The small libraries that take the place of CUDA's driver and runtime on the simulator, and of
//! OpenCL's loader.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

macro_rules! built {
    ($($name:literal),*) => { [$(($name, include_bytes!(concat!(env!("OUT_DIR"), "/", $name)))),*] };
}

/// The first two are those that programs are built against.
const LIBRARIES: [(&str, &[u8]); 3] = built!("libcuda.so.1", "libcudart.so.13", "libcudart.so.12");
const LOADERS: [(&str, &[u8]); 2] = built!("libOpenCL.so", "libOpenCL.so.1");

pub fn paths(folder: &Path) -> [PathBuf; 3] {
    LIBRARIES.map(|(name, _)| folder.join(name))
}

pub fn write(folder: &Path) -> Result<[PathBuf; 3]> {
    for (name, bytes) in LIBRARIES {
        save(folder, name, bytes)?;
    }
    Ok(paths(folder))
}

/// Gives the libraries that have a loader's names. A loader that the program has built in is told
/// that the `runtime` is the only platform.
pub fn write_opencl(folder: &Path, runtime: &Path, command: &mut Command) -> Result<Vec<PathBuf>> {
    save(folder, "warpvet.icd", runtime.as_os_str().as_encoded_bytes())?;
    command.env("OCL_ICD_VENDORS", folder).env_remove("OCL_ICD_FILENAMES");
    LOADERS.iter().map(|(name, bytes)| save(folder, name, bytes)).collect()
}

fn save(folder: &Path, name: &str, bytes: &[u8]) -> Result<PathBuf> {
    let path = folder.join(name);
    std::fs::write(&path, bytes).with_context(|| format!("cannot write a temporary {name}"))?;
    Ok(path)
}
