//! Compiles the two sides of a SYCL program's files, for a run on the simulator.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use serde::{Deserialize, Serialize};
use warpvet_toolchain::Toolchain;

use crate::clang::{Compiler, frontend};
use crate::module::Language;
use crate::{Dependencies, Error, Options, Unit};

/// What the device's compile writes for the host's: the kernels' names and arguments.
const HEADER: &str = "integration_header.h";
const FOOTER: &str = "integration_footer.h";

/// One file of a program.
#[derive(Serialize, Deserialize)]
pub struct Part {
    pub kernels: Unit,
    /// The host's machine code.
    pub object: Vec<u8>,
}

/// The flags with which the device's compile writes those files into `folder`.
pub(crate) fn interface_flags(folder: &Path) -> impl Iterator<Item = OsString> {
    frontend([("header", HEADER), ("footer", FOOTER)].map(|(which, name)| {
        let mut option = OsString::from(format!("-fsycl-int-{which}="));
        option.push(folder.join(name));
        option
    }))
}

/// `host_flags` follow the user's. Both sides see the contracts, which can add to a lambda's captures.
pub fn compile(
    path: &Path,
    options: &Options,
    host_flags: &[&str],
    toolchain: &Toolchain,
) -> Result<(Part, Dependencies), Error> {
    let options = &Options { is_for_running: true, ..options.clone() };
    let (mut kernels, staged) = crate::load_staged(path, options, toolchain)?;
    let written = [("-include", HEADER), ("-include-internal-footer", FOOTER)]
        .map(|(option, name)| (option, staged.folder.path().join(name)));
    let included = written.into_iter().filter(|(_, path)| path.is_file());
    let included = frontend(included.flat_map(|(option, path)| [option.into(), path.into()]));
    let extra = Vec::from_iter(staged.flags.iter().cloned().chain(included));
    let compiler = Compiler::for_sycl_host(path, options, host_flags, toolchain)?;
    let host = compiler.compile(path, &staged.text, &extra)?;
    let mut read = std::mem::take(&mut kernels.dependencies);
    let own = host.dependencies.own.into_iter();
    read.own.extend(own.filter(|path| !path.starts_with(staged.folder.path())));
    Ok((Part { kernels, object: host.code }, read))
}

/// The machine code of a file that has no kernels. Without `has_lines`, no finding names it.
pub fn host_code(
    path: &Path,
    options: &Options,
    (host_flags, has_lines): (&[&str], bool),
    toolchain: &Toolchain,
) -> Result<(Vec<u8>, Dependencies), Error> {
    let compiler = Compiler::for_sycl_host(path, options, host_flags, toolchain)?;
    let extra = Vec::from_iter((!has_lines).then(|| "-g0".into()));
    let compiled = compiler.compile(path, &read(path)?, &extra)?;
    Ok((compiled.code, compiled.dependencies))
}

/// Bitcode for [`Options::linked`].
pub fn device_code(
    path: &Path,
    options: &Options,
    toolchain: &Toolchain,
) -> Result<(Vec<u8>, Dependencies), Error> {
    let compiler = Compiler::new(path, Language::Sycl, options, toolchain)?;
    let compiled = compiler.compile(path, &read(path)?, &[])?;
    Ok((compiled.code, compiled.dependencies))
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })
}

/// The built-ins keep the names that DPC++'s headers give them.
pub(crate) fn bitcode_of_spirv(path: &Path, toolchain: &Toolchain) -> Result<Vec<u8>, Error> {
    let program = toolchain.sycl()?.tool("llvm-spirv");
    let mut command = Command::new(&program);
    command.args(["-r", "--spirv-target-env=SPV-IR", "--spirv-builtin-format=global", "-o", "-"]);
    let output = command.arg(path).stdin(Stdio::null()).output();
    let output = output.map_err(|cause| Error::Clang { program, cause })?;
    let cause = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    let failure = Error::InvalidIr { path: path.to_owned(), cause };
    output.status.success().then_some(output.stdout).ok_or(failure)
}
