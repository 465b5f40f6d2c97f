//! Installs missing parts with the machine's own package managers.
//!
//! A part is built in a scratch folder and renamed into place, under a lock, so that no run ever
//! sees half of one.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{Missing, Part, Toolchain, clang, cuda, sycl, wheels};

pub(crate) const Z3_VERSION: &str = "5.5.0.0";

const CUDA_WHEELS: [&str; 3] =
    ["nvidia-cuda-runtime==13.0.96", "nvidia-cuda-crt==13.0.88", "nvidia-cuda-cccl==13.0.85"];

const LIBDEVICE_WHEEL: &str = "nvidia-nvvm==13.0.88";

/// Khronos's headers, for any vendor's OpenCL.
const OPENCL_WHEEL: &str = "nvidia-cuda-opencl==13.0.85";

/// The versions that belong to CUDA 13.0.
const LIBRARY_WHEELS: [&str; 7] = [
    "nvidia-cublas==13.1.1.3",
    "nvidia-cuda-profiler-api==13.0.85",
    "nvidia-cufft==12.0.0.61",
    "nvidia-curand==10.4.0.35",
    "nvidia-cusolver==12.0.4.66",
    "nvidia-cusparse==12.6.3.3",
    "nvidia-nvtx==13.0.85",
];

const WHEEL_HEADERS: &str = "nvidia/cu13/include";

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error(transparent)]
    Missing(#[from] Missing),
    #[error("cannot install {part} in {}: {cause}", folder.display())]
    Failed { part: Part, folder: PathBuf, cause: io::Error },
}

impl Toolchain {
    /// Installs `part` unless it is there, and returns where it is.
    pub fn install(&self, part: Part) -> Result<PathBuf, InstallError> {
        if self.find(part) == Err(Missing::Absent(part)) {
            let folder = self.data_dir.clone();
            self.install_locked(part).map_err(|cause| InstallError::Failed {
                part,
                folder,
                cause,
            })?;
        }
        Ok(self.find(part)?)
    }

    fn install_locked(&self, part: Part) -> io::Result<()> {
        fs::create_dir_all(&self.data_dir)?;
        let lock = File::create(self.data_dir.join("lock"))?;
        lock.lock()?;
        if self.find(part).is_ok() {
            return Ok(());
        }
        // Only the lock's holder uses this name, so whatever is there is from an interrupted run.
        let scratch = self.data_dir.join("scratch");
        remove_folder(&scratch)?;
        fs::create_dir(&scratch)?;
        let installed = self.install_through(part, &scratch);
        remove_folder(&scratch)?;
        installed
    }

    fn install_through(&self, part: Part, scratch: &Path) -> io::Result<()> {
        let staged = scratch.join("staged");
        match part {
            Part::Clang => match self.install_clang_with_apt() {
                Ok(()) => return Ok(()),
                Err(apt_error) => self.stage_clang_with_conda(&staged, apt_error)?,
            },
            Part::Sycl => {
                let package = format!("dpcpp_linux-64={}", sycl::VERSION);
                self.conda(&package, &staged).unwrap_or_else(|| {
                    let variable = part.variable();
                    let advice = format!("install micromamba, or name an `icpx` in {variable}");
                    Err(io::Error::other(advice))
                })?;
            }
            Part::Z3 => {
                self.pip(&[&format!("z3-solver=={Z3_VERSION}")], scratch)?;
                fs::rename(scratch.join("bin"), &staged)?;
            }
            Part::Cuda => {
                self.pip(&CUDA_WHEELS, scratch)?;
                fs::create_dir_all(staged.join("bin"))?;
                fs::rename(scratch.join(WHEEL_HEADERS), staged.join("include"))?;
                fs::write(staged.join("include").join(cuda::CURAND_HEADER), "")?;
            }
            Part::Libdevice => {
                self.pip(&[LIBDEVICE_WHEEL], scratch)?;
                fs::rename(scratch.join(wheels::CUDA_ROOT).join(cuda::LIBDEVICE), &staged)?;
            }
            Part::OpenCl => {
                self.pip(&[OPENCL_WHEEL], scratch)?;
                fs::rename(scratch.join(WHEEL_HEADERS), &staged)?;
                // The wheel has the C++ bindings under their oldest name alone.
                for name in ["CL/opencl.hpp", "CL/cl2.hpp"] {
                    fs::write(staged.join(name), "#include <CL/cl.hpp>\n")?;
                }
                fs::create_dir_all(self.home_of(part))?;
            }
            Part::CudaLibraries => {
                let root = self.cuda().map_err(io::Error::other)?.root;
                if root.ends_with(wheels::CUDA_ROOT) {
                    return Err(io::Error::other(
                        "install warpvet's wheel with its extra, `cuda-libraries`",
                    ));
                } else if self.home_of(Part::Cuda).canonicalize().ok().as_ref() != Some(&root) {
                    let message = format!("add them to your own toolkit, {}", root.display());
                    return Err(io::Error::other(message));
                }
                self.pip(&LIBRARY_WHEELS, scratch)?;
                fs::rename(scratch.join(WHEEL_HEADERS), &staged)?;
            }
        }
        let home = self.home_of(part);
        remove_folder(&home)?;
        fs::rename(staged, home)
    }

    fn install_clang_with_apt(&self) -> io::Result<()> {
        let apt_get = |arguments: &[&str]| {
            let mut command = self.command("apt-get")?;
            run(command.env("DEBIAN_FRONTEND", "noninteractive").args(arguments))
        };
        apt_get(&["update"])?;
        apt_get(&[
            "install",
            "--yes",
            "--no-install-recommends",
            &format!("clang-{}", clang::MAJOR),
        ])
    }

    fn stage_clang_with_conda(&self, prefix: &Path, apt_error: io::Error) -> io::Result<()> {
        let major = clang::MAJOR;
        self.conda(&format!("clangxx={major}"), prefix).unwrap_or_else(|| {
            Err(io::Error::other(format!(
                "{apt_error}\nRun `sudo apt-get install clang-{major}`, or install \
                 micromamba and try again, or name a clang in {}.",
                Part::Clang.variable()
            )))
        })
    }

    /// Makes an environment with one package of conda-forge, if the machine has a manager for it.
    fn conda(&self, package: &str, prefix: &Path) -> Option<io::Result<()>> {
        let managers = ["micromamba", "mamba", "conda"];
        let mut conda = managers.into_iter().find_map(|name| self.command(name).ok())?;
        conda.args(["create", "--yes", "--override-channels", "--channel", "conda-forge"]);
        Some(run(conda.arg("--prefix").arg(prefix).arg(package)))
    }

    fn pip(&self, wheels: &[&str], target: &Path) -> io::Result<()> {
        let mut python = self.command("python3")?;
        python.args(["-m", "pip", "install", "--no-deps", "--no-compile", "--no-cache-dir"]);
        run(python.args(["--only-binary", ":all:", "--target"]).arg(target).args(wheels))
    }

    fn command(&self, program: &str) -> io::Result<Command> {
        let absent = || io::Error::other(format!("`{program}` is not on PATH"));
        self.on_path(program).next().map(Command::new).ok_or_else(absent)
    }
}

/// Runs `command` quietly. If it fails, the error holds what it printed.
fn run(command: &mut Command) -> io::Result<()> {
    let output = command.stdin(Stdio::null()).output()?;
    if output.status.success() {
        return Ok(());
    }
    let program = command.get_program().display();
    let printed = String::from_utf8_lossy(&output.stderr);
    Err(io::Error::other(format!("`{program}` failed ({}):\n{}", output.status, printed.trim())))
}

fn remove_folder(folder: &Path) -> io::Result<()> {
    if folder.exists() { fs::remove_dir_all(folder) } else { Ok(()) }
}
