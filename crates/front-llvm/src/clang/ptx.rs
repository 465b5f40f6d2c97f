//! Compiles CUDA for a real GPU.

use std::path::Path;

use warpvet_toolchain::Toolchain;

use super::{Compiler, templates};
use crate::module::Language;
use crate::{Error, Options};

/// No product is fused into a sum and no root is approximated, so that every operation rounds as
/// it does in the simulator.
const FLAGS: &[&str] = &[
    "-O2",
    "-g0",
    "-ffp-contract=off",
    "-mllvm",
    "-nvvm-reflect-add=__CUDA_PREC_SQRT=1",
    "-Wno-everything",
    "-Xclang",
    "-mlink-builtin-bitcode",
    "-Xclang",
];

const DEFINITIONS: &str = "\n\nextern \"C\" __host__ __device__ void __warpvet_assume(bool) {}\n";

/// The PTX of a CUDA file, linked with libdevice.
pub fn compile_to_ptx(
    path: &Path,
    options: &Options,
    toolchain: &Toolchain,
) -> Result<String, Error> {
    let mut text =
        std::fs::read(path).map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
    let instances = templates::wanted(&text, &options.instantiate);
    text.extend(DEFINITIONS.bytes().chain(templates::instantiations(&instances).bytes()));
    let mut compiler = Compiler::new(path, Language::Cuda, options, toolchain)?;
    compiler.final_flags =
        FLAGS.iter().map(Into::into).chain([toolchain.libdevice()?.into()]).collect();
    // Older drivers accept this, where the device allows it.
    let is_old = options.device.architecture < 100;
    compiler.final_flags.extend(is_old.then(|| "--cuda-feature=+ptx84".into()));
    compiler.makes_ptx = true;
    Ok(String::from_utf8_lossy(&compiler.compile(path, &text, &[])?.code).into_owned())
}
