//! Turns the stacks that a process recorded into functions and lines.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use addr2line::Loader;
use warpvet_front_ptx::demangle;
use warpvet_ir::finding::Position;
use warpvet_journal::Frame;
use warpvet_report::HostFrame;

/// Parts of the paths of code that is not the user's own.
const LIBRARY_PATHS: [&str; 12] = [
    "/site-packages/",
    "/dist-packages/",
    "/lib/python",
    "<frozen ",
    "<generated",
    "/torchinductor_",
    "/include/cccl/",
    "/include/thrust/",
    "/include/cub/",
    "/include/c++/",
    "/include/CL/",
    "/include/sycl/",
];
/// The starts of the names of what nvcc and its runtime put between a call and the driver.
const GLUE: [&str; 10] = [
    "__tsan_",
    "__wrap_",
    "cuda",
    "__cuda",
    "libcudart_",
    "__device_stub_",
    "__wrapper__device_stub_",
    "__libc_start",
    "_start",
    "(unknown)",
];
/// Parts of the paths of what DPC++ puts between a call and OpenCL.
const SYCL_GLUE: [&str; 4] = ["/include/sycl/", "/libsycl.so", "/libur_loader.", "/libur_adapter_"];

#[derive(Default)]
pub struct Symbols(HashMap<PathBuf, Option<Loader>>);

impl Symbols {
    /// The frames that the user would recognise. nvcc's stub for `kernel` has the kernel's name.
    pub fn stack(&mut self, frames: &[Frame], kernel: Option<&str>) -> Vec<HostFrame> {
        let all = Vec::from_iter(frames.iter().flat_map(|frame| self.resolve(frame)));
        let is_glue = |frame: &&HostFrame| {
            let name = frame.function.as_str();
            let is_api =
                |rest: &str| !rest.starts_with(|next: char| next.is_lowercase() || next == '_');
            let is_runtime = name.strip_prefix("cuda").is_none_or(is_api)
                && GLUE.iter().any(|start| name.starts_with(start));
            let file = frame.position.file.to_string_lossy();
            let is_sycls =
                SYCL_GLUE.iter().any(|part| file.contains(part)) || name.contains("warpvet_hook");
            is_runtime || is_sycls || Some(name) == kernel
        };
        let mut own = Vec::from_iter(all.iter().filter(|frame| !is_glue(frame)).cloned());
        // With no kernel to go by, the stub is known by the mangled name of what it calls.
        let is_stub = |frame: &HostFrame| {
            let name = frame.function.split('<').next().and_then(|path| path.rsplit("::").next());
            let mangled = name.map(|name| format!("{}{name}", name.len())).unwrap_or_default();
            let mut inner =
                all.iter().filter_map(|it| it.function.strip_prefix("__device_stub__Z"));
            inner.any(|inner| inner.contains(&mangled))
        };
        if kernel.is_none() && own.first().is_some_and(is_stub) {
            own.remove(0);
        }
        // A stripped program has nothing better to show than its own name.
        if own.is_empty() { all.into_iter().take(1).collect() } else { own }
    }

    /// One for each function that was inlined there, from the innermost.
    fn resolve(&mut self, frame: &Frame) -> Vec<HostFrame> {
        let place = |file: &Path, line| Position { file: file.into(), line, column: 0 };
        let (file, address) = match frame {
            Frame::Python { file, line, function } => {
                return vec![HostFrame {
                    function: function.clone(),
                    position: place(file, *line),
                }];
            }
            // The byte before a return address is in the call.
            Frame::Native { file, address } => (file, address.saturating_sub(1)),
        };
        let loader = self.0.entry(file.clone()).or_insert_with(|| Loader::new(file).ok()).as_ref();
        let symbol = loader.and_then(|loader| loader.find_symbol(address));
        let name = |own: Option<&str>| own.or(symbol).map_or("(unknown)".into(), demangle);
        let mut inlined = loader.and_then(|loader| loader.find_frames(address).ok());
        let mut found = Vec::new();
        while let Some(Ok(Some(frame))) = inlined.as_mut().map(|frames| frames.next()) {
            let own = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            let line = frame.location.and_then(|at| Some(place(Path::new(at.file?), at.line?)));
            let position = line.unwrap_or_else(|| place(file, 0));
            found.push(HostFrame { function: name(own.as_deref()), position });
        }
        if found.is_empty() {
            found.push(HostFrame { function: name(None), position: place(file, 0) });
        }
        found
    }
}

pub fn is_library(file: &Path) -> bool {
    let path = file.to_string_lossy();
    LIBRARY_PATHS.iter().any(|part| path.contains(part))
}

/// The innermost line of the user's own code, or else the best that there is.
pub fn own_position(stack: &[HostFrame]) -> Option<Position> {
    let rank = |position: &&Position| (is_library(&position.file), position.line == 0);
    stack.iter().map(|frame| &frame.position).min_by_key(rank).cloned()
}
