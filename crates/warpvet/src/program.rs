//! From files to whole programs: host code, linked, with the kernels that it can launch.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use warpvet_front_llvm::host::{self, HostFile};
use warpvet_ir::host::Program;
use warpvet_ir::{Kernel, Op};
use warpvet_toolchain::Toolchain;

use crate::error::{Located, contain_panic};
use crate::load::Source;
use crate::output;

/// One file's host code and kernels.
pub struct Part {
    pub source: Arc<Source>,
    pub host: HostFile,
    pub device: DeviceCode,
}

#[derive(Clone, Default)]
pub struct DeviceCode {
    /// Ready to prove.
    pub kernels: Vec<Kernel>,

    pub variables: Vec<(String, Vec<u8>)>,
}

pub struct Linked {
    pub program: Program,
    /// Its files, first the one that it starts in.
    pub sources: Vec<Arc<Source>>,
    /// The same files, as indexes of parts.
    pub parts: Vec<usize>,
    /// For each kernel.
    pub homes: Vec<Home>,
}

/// The part that a kernel is in, and its place there.
pub type Home = (usize, usize);

/// Whether a file's name is that of C or C++.
pub fn is_host_source(path: &Path) -> bool {
    path.extension().is_some_and(|own| ["c", "cc", "cpp", "cxx"].iter().any(|known| own == *known))
}

impl Source {
    pub fn is_cuda(&self) -> bool {
        self.flags.forces_cuda || self.has_extension("cu")
    }

    /// With `has_entries`, the functions that have a `requires` are where programs start.
    pub fn compile_host(&self, has_entries: bool, toolchain: &Toolchain) -> Result<HostFile> {
        located(&self.path, || {
            host::compile(&self.path, has_entries, &self.llvm_options(None), toolchain)
        })
    }
}

fn located<T>(
    path: &Path,
    work: impl FnOnce() -> Result<T, warpvet_front_llvm::Error>,
) -> Result<T> {
    match contain_panic(work).map_err(|why| anyhow!("cannot read {}: {why}", path.display()))? {
        Err(warpvet_front_llvm::Error::Contract(error)) => Err(Located::from(error).into()),
        result => Ok(result?),
    }
}

/// The programs of these files that use a device.
pub fn link(parts: &[Part], toolchain: &Toolchain) -> Result<Vec<Linked>> {
    let Some(first) = parts.first() else { return Ok(Vec::new()) };
    let files: Vec<_> = parts.iter().map(|part| (&part.host, &part.device.kernels[..])).collect();
    let mut programs = Vec::new();
    for host::HostCode { host, files, ambiguous } in
        located(&first.source.path, || host::link(&files, toolchain))?
    {
        if let Some(name) = ambiguous.first() {
            let path = parts[files[0]].source.path.display();
            output::print_warning(&format!(
                "several files define `{name}`, which {path} calls; pass only one of them"
            ));
        }
        if !host.insts.values().any(|inst| matches!(&inst.op, Op::Host(op) if op.concerns_device()))
        {
            continue;
        }
        let members = || files.iter().map(|&file| &parts[file]);
        let kernels = members().flat_map(|part| part.device.kernels.clone()).collect();
        let variables = members().flat_map(|part| part.device.variables.clone()).collect();
        programs.push(Linked {
            program: Program { host, kernels, variables },
            parts: files.clone(),
            sources: members().map(|part| part.source.clone()).collect(),
            homes: files
                .iter()
                .flat_map(|&file| {
                    (0..parts[file].device.kernels.len()).map(move |index| (file, index))
                })
                .collect(),
        });
    }
    Ok(programs)
}
