//! The front end for CUDA, OpenCL, SYCL and LLVM IR.
//!
//! `clang` compiles source to unoptimised bitcode, `llvm` reads that into a `module`, and `lift`
//! makes each kernel of it a [`Kernel`], with `builtins` for the functions that have no body.

mod builtins;
mod clang;
mod contracts;
mod error;
pub mod host;
mod lift;
mod llvm;
mod module;
pub mod opencl;
mod questions;
pub mod runnable;
pub mod sycl;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use regex::Regex;
use serde::{Deserialize, Serialize};
use warpvet_ir::Kernel;
use warpvet_ir::device::{DEVICES, Device};
use warpvet_toolchain::Toolchain;

pub use clang::ptx::compile_to_ptx;
use clang::templates;
pub use clang::{Compiled, Dependencies};
use contracts::{Contracts, Staged};
pub use error::Error;
use module::{Language, Module};

#[derive(Clone, Debug)]
pub struct Options {
    /// Passed to clang: `-I`, `-D` and so on.
    pub compiler_flags: Vec<OsString>,
    /// Whether the file is CUDA whatever its name, as with nvcc's `-x cu`.
    pub as_cuda: bool,
    pub device: &'static Device,
    /// Preconditions for every kernel, besides those in the source.
    pub requires: Vec<String>,
    /// Kernel templates with their arguments, such as `k<half, 128>`.
    pub instantiate: Vec<String>,
    /// Only kernels whose names match are lifted.
    pub kernel: Option<Regex>,
    /// Whether OpenCL's kernels take what [`opencl`] says that a launch passes, libraries' kernels
    /// are lifted too, and variables that no kernel uses are listed.
    pub is_for_running: bool,
    /// Bitcode whose definitions the file may use.
    pub linked: Vec<Vec<u8>>,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            compiler_flags: Vec::new(),
            as_cuda: false,
            device: &DEVICES[0],
            requires: Vec::new(),
            instantiate: Vec::new(),
            kernel: None,
            is_for_running: false,
            linked: Vec::new(),
        }
    }
}

impl Options {
    fn is_sycl(&self, path: &Path) -> bool {
        self.compiler_flags.iter().any(|flag| flag == "-fsycl")
            || sycl::inclusion(path, &self.compiler_flags) != sycl::Inclusion::No
    }

    fn wants_kernel(&self, name: &str) -> bool {
        self.kernel.as_ref().is_none_or(|pattern| pattern.is_match(name))
    }
}

/// What one file holds. Its lists are empty if [`Options::kernel`] matches nothing in it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Unit {
    /// Normalized.
    pub kernels: Vec<Kernel>,
    /// The parameters of each. Only OpenCL C and SYCL list any.
    pub declared: Vec<Vec<opencl::Declared>>,
    /// The names of those that are left out because a library header defines them, as Thrust's do.
    pub library_kernels: Vec<String>,

    /// The device variables that the kernels use, with their first bytes.
    pub variables: Vec<(String, Vec<u8>)>,
    /// Empty unless [`Options::is_for_running`].
    pub module_variables: Vec<warpvet_front_ptx::ModuleVariable>,
    /// The kernel templates that nothing instantiates.
    pub unchecked: Vec<Template>,
    /// Those of [`Options::instantiate`] whose templates this file names.
    pub instantiated: Vec<String>,
    /// Empty unless the file is source.
    pub dependencies: Dependencies,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Template {
    pub name: String,
    pub path: PathBuf,
    pub line: u32,
}

/// Gives the kernels of a `.cu`, `.cuh`, `.cl`, SYCL, `.ll` or `.bc` file.
pub fn load(path: &Path, options: &Options, toolchain: &Toolchain) -> Result<Unit, Error> {
    load_staged(path, options, toolchain).map(|(unit, _)| unit)
}

/// Also gives the files of its last compile.
fn load_staged(
    path: &Path,
    options: &Options,
    toolchain: &Toolchain,
) -> Result<(Unit, Staged), Error> {
    let mut contents =
        std::fs::read(path).map_err(|cause| Error::Unreadable { path: path.to_owned(), cause })?;
    let language = match path.extension().and_then(|extension| extension.to_str()) {
        _ if options.as_cuda => Some(Language::Cuda),
        Some("cu" | "cuh") => Some(Language::Cuda),
        Some("cl") => Some(Language::OpenCl),
        Some("cpp" | "cc" | "cxx") if options.is_sycl(path) => Some(Language::Sycl),
        Some("ll" | "bc") => None,
        Some("spv") => {
            contents = sycl::bitcode_of_spirv(path, toolchain)?;
            None
        }
        _ => return Err(Error::UnknownLanguage(path.to_owned())),
    };
    if language.is_some() && contents.contains(&0) {
        return Err(Error::Binary(path.to_owned()));
    }
    let template_source = if language == Some(Language::Cuda) { &contents[..] } else { &[] };
    let instantiated = templates::wanted(template_source, &options.instantiate);
    let mut contracts = Contracts::new(path, contents.clone(), language);
    let (module, kernels, names, dependencies, staged) = loop {
        let mut staged = contracts.stage()?;
        staged.text.extend(templates::instantiations(&instantiated).bytes());
        let (module, names, dependencies) =
            read_module(path, &staged, language, options, toolchain)
                .map_err(|error| contracts.explain(error))?;
        let kernels: Vec<Kernel> = module
            .kernels
            .par_iter()
            .map(|entry| lift::lift(&module, entry, path, options.device))
            .collect();
        if names.is_empty() || !contracts.need_another_pass(&staged, &kernels) {
            break (module, kernels, names, dependencies, staged);
        }
    };
    let mut unchecked = templates::unchecked(path, template_source, &names);
    if names.is_empty() && unchecked.is_empty() && !options.is_for_running {
        return Err(Error::NoKernel(path.to_owned()));
    }
    unchecked.retain(|template| options.wants_kernel(&template.name));
    let finished: Vec<_> =
        kernels.into_par_iter().map(|kernel| contracts.finish(kernel, options)).collect();
    let kernels = finished.into_iter().collect::<Result<_, _>>()?;

    let declared = module.kernels.iter().map(|entry| entry.declared.clone()).collect();
    let module_variables = options.is_for_running.then(|| runnable::variables(&module));
    let (variables, library_kernels) = (host::variables(&module), module.library_kernels);
    let unit = Unit {
        kernels,
        declared,
        library_kernels,
        variables,
        module_variables: module_variables.unwrap_or_default(),
        unchecked,
        instantiated,
        dependencies,
    };
    Ok((unit, staged))
}

/// Gives the module with the wanted kernels, the names of all its kernels, and what was read.
/// With no language, the text is LLVM IR.
fn read_module(
    path: &Path,
    staged: &Staged,
    language: Option<Language>,
    options: &Options,
    toolchain: &Toolchain,
) -> Result<(Module, Vec<String>, Dependencies), Error> {
    let library = toolchain.clang()?.library;
    let compiler = language
        .map(|language| clang::Compiler::new(path, language, options, toolchain))
        .transpose()?;
    let mut flags = staged.flags.clone();
    if language == Some(Language::Sycl) {
        flags.extend(sycl::interface_flags(staged.folder.path()));
    }
    // Loading libLLVM takes about as long as compiling a small file.
    let (api, bitcode) = std::thread::scope(|scope| {
        let api = scope.spawn(|| llvm::Api::open(&library));
        let bitcode = compiler.as_ref().map(|clang| clang.compile(path, &staged.text, &flags));
        (api.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), bitcode)
    });
    let bitcode = bitcode.transpose()?;
    let api = api.map_err(|cause| Error::Llvm { library, cause: cause.to_string() })?;
    let request = llvm::Request {
        path,
        ir: bitcode.as_ref().map_or(&staged.text, |compiled| &compiled.code),
        from_source: bitcode.is_some(),
        linked: &options.linked,
        is_library: &|header| match &compiler {
            Some(compiler) => compiler.is_library(header),
            None => clang::is_system_header(header),
        },
        wants_kernel: &|name| options.wants_kernel(name),
        wants_library_kernels: options.is_for_running,
    };
    let invalid = |cause| Error::InvalidIr { path: path.to_owned(), cause };
    let (mut module, names) = llvm::read(&api, &request).map_err(invalid)?;
    if let Some(compiler) = compiler.as_ref().filter(|_| module.has_nonfinite_constant()) {
        flags.extend(clang::strict_floats(staged.folder.path()).map_err(Error::Temporary)?);
        let code = compiler.compile(path, &staged.text, &flags)?.code;
        let request = llvm::Request { ir: &code, ..request };
        module.recover_overflows(&llvm::read(&api, &request).map_err(invalid)?.0);
    }
    module.is_for_running = options.is_for_running;
    module::simplify(&mut module);
    let mut dependencies = bitcode.map(|compiled| compiled.dependencies).unwrap_or_default();
    dependencies.own.retain(|path| !path.starts_with(staged.folder.path()));
    Ok((module, names, dependencies))
}
