//! Decides which files to check, and with which flags.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use rayon::prelude::*;
use walkdir::WalkDir;
use warpvet_front_llvm::sycl::{self, Inclusion};
use warpvet_ir::device::Device;

use crate::compiler_flags::CompilerFlags;
use crate::program::is_host_source;
use crate::{compile_commands, files, output};

const EXTENSIONS: [&str; 5] = ["cu", "cl", "ptx", "ll", "bc"];

#[derive(Clone)]
pub struct Input {
    /// Absolute.
    pub path: PathBuf,
    pub flags: CompilerFlags,
    /// Whether it is C or C++ that may be part of a CUDA program among the inputs.
    pub is_host_only: bool,
    /// Whether the user named the file itself.
    pub is_named: bool,
    /// The one of several devices that it is being checked for.
    pub device: Option<&'static Device>,
}

impl Input {
    fn new(path: PathBuf, flags: CompilerFlags, named: &HashSet<&Path>) -> Self {
        let is_host_only = is_host_source(&path) && !flags.forces_cuda;
        Input { is_named: named.contains(&*path), is_host_only, path, flags, device: None }
    }

    /// Whether only NVIDIA's devices run it.
    pub fn needs_cuda(&self) -> bool {
        let has = |extension: &str| self.path.extension().is_some_and(|own| own == extension);
        self.is_cuda() || self.is_host_only || has("cuh") || has("ptx")
    }

    /// Beside CUDA, a file that only some builds make SYCL is taken for CUDA's host code.
    fn is_sycl(&self, has_cuda: bool) -> bool {
        let least = if has_cuda { Inclusion::Yes } else { Inclusion::Perhaps };
        let flags = Vec::from_iter(self.flags.clang.iter().map(Into::into));
        self.is_host_only
            && self.path.extension().is_some_and(|own| own != "c")
            && (self.flags.forces_sycl() || sycl::inclusion(&self.path, &flags) >= least)
    }

    pub fn is_cuda(&self) -> bool {
        self.flags.forces_cuda || self.path.extension().is_some_and(|own| own == "cu")
    }
}

/// The files that `paths` name, or that the folders among them hold. With a database, they are
/// its entries below `paths`, or all its entries if there is no path.
pub fn collect(
    paths: &[PathBuf],
    database: Option<&Path>,
    flags: &CompilerFlags,
) -> Result<Vec<Result<Input>>> {
    let paths: Vec<_> = paths.iter().map(|path| files::absolute(path)).collect::<Result<_>>()?;
    let named = HashSet::from_iter(paths.iter().map(PathBuf::as_path));
    let found = match database {
        Some(database) => from_database(database, &paths, flags)?,
        None => Vec::from_iter(
            paths.iter().flat_map(|path| files_at(path)).map(|path| Ok((path?, flags.clone()))),
        ),
    };
    let found =
        found.into_iter().map(|file| file.map(|(path, flags)| Input::new(path, flags, &named)));
    let mut inputs = sort_out(found.collect(), database.is_some());
    let mut seen = HashSet::new();
    inputs.retain(|input| {
        input.as_ref().map_or(true, |input| seen.insert((input.path.clone(), input.flags.clone())))
    });
    let kinds = EXTENSIONS.map(|extension| format!(".{extension}")).join(", ");
    ensure!(
        !inputs.is_empty(),
        "nothing to check: found no file of a kind in {kinds}, and no SYCL"
    );
    Ok(inputs)
}

/// Decides of each file of C or C++ whether it is SYCL, CUDA's host code, or of no concern.
fn sort_out(inputs: Vec<Result<Input>>, is_from_database: bool) -> Vec<Result<Input>> {
    // `-x cu` does not make CUDA of what only happens to be in a folder.
    let is_stray =
        |input: &Input| !is_from_database && !input.is_named && is_host_source(&input.path);
    let has_cuda = inputs.iter().flatten().any(|input| input.is_cuda() && !is_stray(input));
    let mut inputs: Vec<_> = (inputs.into_par_iter())
        .map(|input| {
            input.map(|input| {
                let is_host_only =
                    (input.is_host_only || is_stray(&input)) && !input.is_sycl(has_cuda);
                Input { is_host_only, ..input }
            })
        })
        .collect();
    if has_cuda {
        return inputs;
    }
    let has_kernels = inputs.iter().flatten().any(|input| !input.is_host_only);
    inputs.retain_mut(|input| match input {
        Ok(input) if input.is_host_only && input.is_named => {
            let path = input.path.display();
            if has_kernels {
                output::print_warning(&format!(
                    "{path} is left out: only CUDA's host code is followed"
                ));
            }
            // With nothing else to check, the front end says why it cannot read the file.
            input.is_host_only = false;
            !has_kernels
        }
        Ok(input) => !input.is_host_only,
        Err(_) => true,
    });
    inputs
}

pub fn has_known_extension(path: &Path) -> bool {
    path.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
}

fn files_at(path: &Path) -> Vec<Result<PathBuf>> {
    if !path.is_dir() {
        let exists = path.metadata().with_context(|| format!("cannot read {}", path.display()));
        return vec![exists.map(|_| path.into())];
    }
    let entries = WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(|entry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    });
    let paths = entries.map(|entry| Ok(entry.map_err(|error| anyhow!("{error}"))?.into_path()));
    let is_wanted =
        |path: &PathBuf| (has_known_extension(path) || is_host_source(path)) && path.is_file();
    paths.filter(|path| path.as_ref().map_or(true, is_wanted)).collect()
}

fn from_database(
    database: &Path,
    paths: &[PathBuf],
    own_flags: &CompilerFlags,
) -> Result<Vec<Result<(PathBuf, CompilerFlags)>>> {
    let mut entries = compile_commands::read(database)?;
    entries.retain(|(file, flags)| {
        has_known_extension(file)
            || flags.as_ref().is_ok_and(|flags| flags.forces_cuda || is_host_source(file))
    });
    if !paths.is_empty() {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
        let mut is_listed: HashMap<_, _> = paths.iter().map(|path| (real(path), false)).collect();
        entries.retain(|(file, _)| {
            let mut mark = |path: &Path| is_listed.get_mut(path).map(|it| *it = true);
            real(file).ancestors().filter_map(&mut mark).count() > 0
        });
        if let Some(path) = paths.iter().find(|path| !is_listed[&real(path)]) {
            bail!("{} has no GPU source at {}", database.display(), path.display());
        }
    }
    let inputs = entries.into_iter().map(|(path, build_flags)| {
        let mut flags = own_flags.clone();
        flags.fall_back_on(build_flags?);
        Ok((path, flags))
    });
    Ok(inputs.collect())
}
