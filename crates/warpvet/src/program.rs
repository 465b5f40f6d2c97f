//! From files to whole programs: host code, linked, with the kernels that it can launch.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use warpvet_front_llvm::host::{self, HostFile};
use warpvet_ir::host::Program;
use warpvet_ir::{Kernel, Op};
use warpvet_toolchain::Toolchain;

use crate::cache::Cache;
use crate::load::{Source, front_end};
use crate::output;

/// One file's host code and kernels.
pub struct Part {
    pub source: Arc<Source>,
    pub host: HostFile,
    /// None if the file is another shard's.
    pub device: Option<DeviceCode>,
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
    /// With `has_entries`, the functions that have a `requires` are where programs start.
    pub fn compile_host(
        &self,
        has_entries: bool,
        toolchain: &Toolchain,
        cache: &Cache,
    ) -> Result<HostFile> {
        front_end(&self.path, || {
            let options = self.llvm_options(None);
            let mut file = HostFile::new(&self.path, has_entries, &options, toolchain)?;
            file.compiled = cache.compile(self, &("host", has_entries), || {
                let compiled = file.compile()?;
                let dependencies = compiled.dependencies.clone();
                Ok((compiled, dependencies))
            })?;
            Ok(file)
        })
    }
}

/// The programs of these files that use a device. None starts in a file without its device code.
pub fn link(parts: &[Part], toolchain: &Toolchain) -> Result<Vec<Linked>> {
    let Some(first) = parts.first() else { return Ok(Vec::new()) };
    let files = Vec::from_iter(
        parts
            .iter()
            .map(|part| (&part.host, part.device.as_ref().map(|device| &device.kernels[..]))),
    );
    let mut programs = Vec::new();
    for host::HostCode { host, files, ambiguous } in
        front_end(&first.source.path, || Ok(host::link(&files, toolchain)?))?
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
        let (mut kernels, mut variables, mut homes) = (Vec::new(), Vec::new(), Vec::new());
        for (file, device) in
            files.iter().filter_map(|&file| Some((file, parts[file].device.as_ref()?)))
        {
            kernels.extend_from_slice(&device.kernels);
            variables.extend_from_slice(&device.variables);
            homes.extend((0..device.kernels.len()).map(|index| (file, index)));
        }
        let sources = files.iter().map(|&file| parts[file].source.clone()).collect();
        programs.push(Linked { program: Program { host, kernels, variables }, sources, homes });
    }
    Ok(programs)
}
