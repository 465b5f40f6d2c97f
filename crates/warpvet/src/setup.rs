//! `warpvet setup`.

use anyhow::Result;
use warpvet_toolchain::{Missing, Part, Toolchain};

use crate::error;
use crate::output::{self, Exit};

/// A part that cannot be installed does not stop the others.
pub fn run(cuda_libraries: bool, sycl: bool) -> Result<Exit> {
    let toolchain = Toolchain::locate();
    let mut exit = Exit::Success;
    let needed =
        [Part::Clang, Part::Z3, Part::Cuda, Part::Libdevice, Part::OpenCl].map(|part| (part, true));
    let optional = [(Part::CudaLibraries, cuda_libraries), (Part::Sycl, sycl)];
    for (part, is_wanted) in needed.into_iter().chain(optional) {
        let found = toolchain.find(part);
        if found.is_err() && !is_wanted {
            let command = part.setup_command();
            output::to_stdout(|out| writeln!(out, "{part}: none; install with `{command}`"))?;
            continue;
        }
        if found == Err(Missing::Absent(part)) {
            output::print_message(&format!("installing {part}"));
        }
        match toolchain.install(part) {
            Ok(path) => output::to_stdout(|out| writeln!(out, "{part}: {}", path.display()))?,
            Err(failure) => {
                output::print_error(&error::describe(&failure.into()));
                exit = Exit::Error;
            }
        }
    }
    Ok(exit)
}
