//! Compiles the two sides of a CUDA program's files, for a run on the simulator.

use std::ffi::OsString;
use std::path::Path;

use warpvet_front_ptx::ModuleVariable;
use warpvet_toolchain::Toolchain;

use crate::clang::{Compiler, Side};
use crate::module::{Global, Module};
use crate::{Dependencies, Error, Options, lift};

/// Of a module that was read [for running](Options::is_for_running).
pub(crate) fn variables(module: &Module) -> Vec<ModuleVariable> {
    const SHARED_SPACE: u32 = 3;
    let describe = |global: &Global| {
        let (mut bytes, mut addresses) = (Vec::new(), Vec::new());
        let value = global.initializer.as_ref();
        value.inspect(|value| lift::flatten(value, 0, &mut bytes, &mut addresses));
        ModuleVariable {
            symbol: global.symbol.clone(),
            bytes: global.ty.bytes,
            is_managed: global.is_managed,
            initial: (value.is_some() && addresses.is_empty()).then_some(bytes),
        }
    };
    let globals = module.globals.values().filter(|global| global.address_space != SHARED_SPACE);
    globals.map(describe).collect()
}

/// The machine code of the host side of a `.cu` file, or of a file of C or C++. `flags` follow the
/// user's. The code gives CUDA's runtime the contents of `image` in place of its kernels.
pub fn host_object(
    path: &Path,
    options: &Options,
    (flags, image): (&[&str], &Path),
    toolchain: &Toolchain,
) -> Result<(Vec<u8>, Dependencies), Error> {
    let text =
        std::fs::read(path).map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
    let side = Side::of_host(path, options);
    let compiler = Compiler::for_host(path, side, options, toolchain)?.making_objects(flags);
    let words = ["-fcuda-include-gpubinary".into(), OsString::from(image)];
    let extra = Vec::from_iter(crate::clang::frontend(words).filter(|_| side == Side::CudaHost));
    compiler.compile(path, &text, &extra).map(|compiled| (compiled.code, compiled.dependencies))
}
