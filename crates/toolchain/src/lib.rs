//! Finds and installs the programs and headers that warpvet uses.
//!
//! Finding a part only looks at files and starts no process. A variable that names a part is
//! final: if it is wrong, that is reported and nothing else is tried.

mod clang;
mod cuda;
mod install;
mod sycl;
mod versions;
mod wheels;

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;

pub use clang::Clang;
pub use cuda::Cuda;
pub use install::InstallError;
pub use sycl::Sycl;

/// Something that warpvet needs and can install.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Clang,
    Z3,
    Cuda,
    /// The headers of cuBLAS, cuRAND, NVTX and their kin. Optional.
    CudaLibraries,
    /// NVIDIA's math library, which code for a real GPU is linked with.
    Libdevice,
    /// The headers of OpenCL's host API.
    OpenCl,
    /// DPC++, the SYCL compiler, with its runtime. Optional.
    Sycl,
}

impl Part {
    /// The variable with which a user names their own copy.
    pub fn variable(self) -> &'static str {
        match self {
            Part::Clang => "WARPVET_CLANG",
            Part::OpenCl => "WARPVET_OPENCL",
            Part::Z3 => "WARPVET_Z3",
            Part::Cuda | Part::CudaLibraries => "WARPVET_CUDA",
            Part::Libdevice => "WARPVET_LIBDEVICE",
            Part::Sycl => "WARPVET_ICPX",
        }
    }

    pub fn setup_command(self) -> &'static str {
        match self {
            Part::CudaLibraries => "warpvet setup --cuda-libraries",
            Part::Sycl => "warpvet setup --sycl",
            _ => "warpvet setup",
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Part::Clang => write!(f, "clang {} with its libLLVM", clang::MAJOR),
            Part::OpenCl => f.write_str("OpenCL's headers"),
            Part::Z3 => f.write_str("the Z3 solver"),
            Part::Cuda => f.write_str("CUDA's headers"),
            Part::CudaLibraries => f.write_str("the headers of CUDA's libraries"),
            Part::Libdevice => f.write_str("libdevice"),
            Part::Sycl => f.write_str("the SYCL compiler DPC++"),
        }
    }
}

/// A part that was not found. Its message says how to get it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Missing {
    #[error("cannot find {0}; install with `{command}`", command = .0.setup_command())]
    Absent(Part),
    #[error(
        "cannot find {part} at {}, which {} names; correct it, or unset it and run `{}`",
        path.display(), part.variable(), part.setup_command()
    )]
    Misnamed { part: Part, path: PathBuf },
}

/// The places where parts are looked for, as the environment gives them.
#[derive(Clone, Debug)]
pub struct Toolchain {
    data_dir: PathBuf,
    cache_dir: PathBuf,
    /// The folders of `PATH`.
    path: Vec<PathBuf>,
    named_clang: Option<PathBuf>,
    named_opencl: Option<PathBuf>,
    named_z3: Option<PathBuf>,
    named_cuda: Option<PathBuf>,
    named_libdevice: Option<PathBuf>,
    named_sycl: Option<PathBuf>,
    /// `CUDA_HOME` and `CUDA_PATH`.
    cuda_homes: Vec<PathBuf>,
    wheels: wheels::Environment,
}

impl Toolchain {
    /// Reads the process's environment.
    pub fn locate() -> Self {
        let wheels = wheels::Environment::of(std::env::current_exe().ok().as_deref());
        Toolchain { wheels, ..Self::from_variables(|name| std::env::var_os(name)) }
    }

    fn from_variables(lookup: impl Fn(&str) -> Option<OsString>) -> Self {
        let path_in = |name: &str| std::path::absolute(lookup(name)?).ok();
        let own_home = path_in("WARPVET_HOME");
        let per_user = |variable: &str, in_home: &str| {
            let home = || std::env::home_dir().unwrap_or_default().join(in_home);
            path_in(variable).unwrap_or_else(home).join("warpvet")
        };
        let own_cache = own_home.as_ref().map(|home| home.join("cache"));
        Toolchain {
            data_dir: own_home.unwrap_or_else(|| per_user("XDG_DATA_HOME", ".local/share")),
            cache_dir: own_cache.unwrap_or_else(|| per_user("XDG_CACHE_HOME", ".cache")),
            path: std::env::split_paths(&lookup("PATH").unwrap_or_default())
                .filter(|folder| folder.is_absolute())
                .collect(),
            named_clang: path_in(Part::Clang.variable()),
            named_opencl: path_in(Part::OpenCl.variable()),
            named_z3: path_in(Part::Z3.variable()),
            named_cuda: path_in(Part::Cuda.variable()),
            named_libdevice: path_in(Part::Libdevice.variable()),
            named_sycl: path_in(Part::Sycl.variable()),
            cuda_homes: ["CUDA_HOME", "CUDA_PATH"].into_iter().filter_map(path_in).collect(),
            wheels: Default::default(),
        }
    }

    /// The folder for files that can be made again, such as precompiled headers. It may not exist.
    pub fn cache_dir(&self) -> PathBuf {
        self.cache_dir.clone()
    }

    pub fn with_cache_dir(self, cache_dir: PathBuf) -> Self {
        Toolchain { cache_dir, ..self }
    }

    pub fn clang(&self) -> Result<Clang, Missing> {
        let name = format!("clang-{}", clang::MAJOR);
        let candidates = (self.on_path(&name))
            .chain([self.home_of(Part::Clang).join("bin").join(&name)])
            .chain(self.on_path("clang"));
        first_found(Part::Clang, &self.named_clang, candidates, Clang::at)
    }

    /// The folders in which the user may have a CUDA toolkit.
    fn toolkits(&self) -> impl Iterator<Item = PathBuf> {
        let beside_nvcc = (self.on_path("nvcc"))
            .filter_map(|nvcc| Some(nvcc.canonicalize().ok()?.parent()?.parent()?.to_owned()));
        self.cuda_homes.iter().cloned().chain(beside_nvcc).chain(["/usr/local/cuda".into()])
    }

    pub fn cuda(&self) -> Result<Cuda, Missing> {
        let candidates =
            self.toolkits().chain(self.wheels.cuda()).chain([self.home_of(Part::Cuda)]);
        first_found(Part::Cuda, &self.named_cuda, candidates, Cuda::at)
    }

    pub fn libdevice(&self) -> Result<PathBuf, Missing> {
        let toolkits =
            self.named_cuda.iter().cloned().chain(self.toolkits()).chain(self.wheels.cuda());
        let folders =
            toolkits.map(|root| root.join(cuda::LIBDEVICE)).chain([self.home_of(Part::Libdevice)]);
        let candidates = folders.map(|folder| folder.join("libdevice.10.bc"));
        first_found(Part::Libdevice, &self.named_libdevice, candidates, |path| {
            path.is_file().then_some(path)
        })
    }

    pub fn sycl(&self) -> Result<Sycl, Missing> {
        let candidates = self.on_path("icpx").chain([self.home_of(Part::Sycl).join("bin/icpx")]);
        first_found(Part::Sycl, &self.named_sycl, candidates, Sycl::at)
    }

    /// The user's own, since warpvet installs none.
    pub fn nvcc(&self) -> Option<PathBuf> {
        self.toolkits().map(|root| root.join("bin/nvcc")).find(|path| path.is_file())
    }

    /// The `z3` program. One on `PATH` is not used unless it is named, since verdicts depend on
    /// the solver's version.
    pub fn z3(&self) -> Result<PathBuf, Missing> {
        let installed = self.wheels.z3().into_iter().chain([self.home_of(Part::Z3).join("z3")]);
        first_found(Part::Z3, &self.named_z3, installed, |path| path.is_file().then_some(path))
    }

    /// The folder that holds `CL/cl.h`.
    pub fn opencl(&self) -> Result<PathBuf, Missing> {
        let candidates =
            ["/usr/local/include".into(), "/usr/include".into(), self.home_of(Part::OpenCl)];
        first_found(Part::OpenCl, &self.named_opencl, candidates, |folder| {
            folder.join("CL/cl.h").is_file().then_some(folder)
        })
    }

    /// Where `part` is.
    pub fn find(&self, part: Part) -> Result<PathBuf, Missing> {
        match part {
            Part::Clang => Ok(self.clang()?.program),
            Part::Z3 => self.z3(),
            Part::Sycl => Ok(self.sycl()?.program),
            Part::Libdevice => self.libdevice(),
            Part::OpenCl => self.opencl(),
            Part::Cuda => Ok(self.cuda()?.root),
            Part::CudaLibraries => self.cuda()?.library_headers().ok_or(Missing::Absent(part)),
        }
    }

    /// The folder that `install` puts `part` in.
    fn home_of(&self, part: Part) -> PathBuf {
        match part {
            Part::Clang => self.data_dir.join(format!("clang-{}", clang::MAJOR)),
            Part::Z3 => self.data_dir.join(format!("z3-{}", install::Z3_VERSION)),
            Part::OpenCl => self.data_dir.join("opencl-3.0/include"),
            Part::Cuda => self.data_dir.join("cuda-13.0"),
            Part::Libdevice => self.data_dir.join("libdevice-13.0"),
            Part::Sycl => self.data_dir.join(format!("dpcpp-{}", sycl::VERSION)),
            Part::CudaLibraries => self.home_of(Part::Cuda).join(cuda::LIBRARIES),
        }
    }

    fn on_path(&self, program: &str) -> impl Iterator<Item = PathBuf> {
        self.path.iter().map(move |folder| folder.join(program)).filter(|path| path.is_file())
    }
}

fn first_found<T>(
    part: Part,
    named: &Option<PathBuf>,
    candidates: impl IntoIterator<Item = PathBuf>,
    examine: impl Fn(PathBuf) -> Option<T>,
) -> Result<T, Missing> {
    match named {
        Some(path) => {
            examine(path.clone()).ok_or_else(|| Missing::Misnamed { part, path: path.clone() })
        }
        None => candidates.into_iter().find_map(examine).ok_or(Missing::Absent(part)),
    }
}

#[cfg(test)]
mod tests;
