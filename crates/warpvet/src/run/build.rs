//! Builds the program first, if it is given as source. Each language has a file in `build/`.

mod cuda;
mod flags;
mod instrument;
mod nvcc;
mod opencl;
mod sources;
mod sycl;

use std::ffi::OsString;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use warpvet_journal::Settings;
use warpvet_toolchain::Toolchain;

use self::sources::Sources;
use crate::cache::Cache;
use crate::compiler_flags::CompilerFlags;
use crate::{files, threads};

/// A way to build programs.
struct Language {
    claims: fn(&Job) -> bool,
    /// Gives the command that runs what it has built. It may use rayon.
    build: fn(&Job) -> Result<Command>,
}

/// The first that claims a job builds it.
const LANGUAGES: &[Language] = &[sycl::LANGUAGE, cuda::LANGUAGE, nvcc::LANGUAGE, opencl::LANGUAGE];

/// A program to build.
struct Job<'a> {
    sources: Sources,
    /// From `warpvet.toml`. They give way to the flags that were typed.
    project_flags: &'a CompilerFlags,
    /// What the program will be run with.
    settings: &'a Settings,
    toolchain: Toolchain,
    cache: Cache,
}

impl Job<'_> {
    /// A place for a file that lasts as long as the run.
    fn scratch(&self, name: &str) -> PathBuf {
        self.settings.journals.join(name)
    }

    fn write(&self, name: &str, bytes: &[u8]) -> Result<PathBuf> {
        let path = self.scratch(name);
        std::fs::write(&path, bytes).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    fn write_objects<'o>(
        &self,
        objects: impl IntoIterator<Item = &'o [u8]>,
    ) -> Result<Vec<PathBuf>> {
        let numbered = objects.into_iter().enumerate();
        numbered.map(|(index, object)| self.write(&format!("{index}.o"), object)).collect()
    }

    /// The flags for a front end of warpvet's own, and those for the linker.
    fn split_flags(&self) -> Result<(CompilerFlags, Vec<String>)> {
        let (for_compiler, for_linker) = flags::split(&self.sources.flags);
        let mut flags = CompilerFlags::from_user(for_compiler, &std::env::current_dir()?)?;
        flags.fall_back_on(self.project_flags.clone());
        Ok((flags, for_linker))
    }

    /// Has `link` make the program, unless it has done so before for this `key`. `libraries` are
    /// the user's flags that give it more code.
    fn link(
        &self,
        key: &impl serde::Serialize,
        libraries: &[String],
        link: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let program = self.scratch("program");
        // Any other could change unseen.
        if !libraries.iter().all(|flag| ["-lm", "-lpthread"].contains(&&**flag)) {
            return link(&program).map(|()| program);
        }
        let make = || link(&program).and_then(|()| files::read(&program));
        let code = self.cache.remember(&("program", key), make, |_| true)?;
        self.write("program", &code)?;
        std::fs::set_permissions(&program, Permissions::from_mode(0o700))?;
        Ok(program)
    }

    /// Works on the sources in parallel. The error is the first source's that has one.
    fn compile_each<T: Send>(&self, work: impl Fn(&Path) -> Result<T> + Sync) -> Result<Vec<T>> {
        let results: Vec<_> = self.sources.paths.par_iter().map(|path| work(path)).collect();
        results.into_iter().collect()
    }

    /// Runs a compiler, whose messages go to standard error.
    fn compile(&self, compiler: &mut Command) -> Result<()> {
        let name = Path::new(compiler.get_program()).file_name().unwrap_or_default().to_owned();
        let name = name.display();
        let status = compiler.stdin(Stdio::null()).stdout(std::io::stderr()).status();
        let status = status.with_context(|| format!("cannot run {name} to build the program"))?;
        ensure!(status.success(), "{name} cannot build {}", self.sources.paths[0].display());
        Ok(())
    }
}

/// The first word, if it is a source and not a program.
pub fn first_source(words: &[OsString]) -> Option<&Path> {
    words.first().map(Path::new).filter(|first| sources::is_source(first))
}

/// What `words` run: a program and its arguments, or sources and the compiler's flags, then `--`
/// and the arguments.
pub fn command(
    words: &[OsString],
    project_flags: &CompilerFlags,
    settings: &Settings,
) -> Result<Command> {
    let Some(first) = first_source(words) else {
        let mut command = Command::new(words.first().context("no program is named")?);
        command.args(&words[1..]);
        return Ok(command);
    };
    let (words, arguments) =
        words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    flags::refuse_misplaced(words)?;
    // The pool's threads have ended afterwards, as `child::run` requires.
    let mut command = threads::in_pool(settings.jobs, || {
        let (sources, toolchain) = (Sources::find(words, project_flags)?, Toolchain::locate());
        let cache = Cache::open(None, &toolchain);
        let job = Job { sources, project_flags, settings, toolchain, cache };
        let language = LANGUAGES.iter().find(|language| (language.claims)(&job));
        let language = language.with_context(|| {
            let name = first.display();
            format!("{name} includes no header of CUDA, OpenCL or SYCL that can be found")
        })?;
        (language.build)(&job)
    })?;
    command.args(arguments.iter().skip(1));
    Ok(command)
}
