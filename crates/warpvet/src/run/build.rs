//! Builds the program first, if it is given as source. Each language has a file in `build/`.

mod cuda;
mod instrument;
mod nvcc;
mod opencl;
mod sources;
mod sycl;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use warpvet_journal::Settings;

use self::sources::Sources;
use crate::prove::cache::Cache;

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
    /// The sources and the compiler's flags, as they were typed.
    words: &'a [OsString],
    sources: Sources,
    /// What the program will be run with.
    settings: &'a Settings,
}

impl Job<'_> {
    /// A place for a file that lasts as long as the run.
    fn scratch(&self, name: &str) -> PathBuf {
        self.settings.journals.join(name)
    }

    /// Has `link` make `program`, unless it has done so before for this `key` and these `flags`.
    fn link_cached(
        &self,
        cache: Option<&Cache>,
        key: &impl serde::Serialize,
        flags: &[String],
        program: &Path,
        link: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        // Other inputs could change unseen.
        let is_closed = flags.iter().all(|flag| ["-lm", "-lpthread"].contains(&&**flag));
        let entry = cache.filter(|_| is_closed).and_then(|cache| cache.entry(key));
        if let Some(code) = entry.as_ref().and_then(|entry| entry.read::<Vec<u8>>()) {
            let mut options = std::fs::File::options();
            let file = options.write(true).create_new(true).mode(0o700).open(program);
            return file
                .and_then(|mut file| file.write_all(&code))
                .context("cannot write the program");
        }
        link()?;
        if let Some(entry) = entry {
            entry.write(&crate::files::read(program)?);
        }
        Ok(())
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

/// What `words` run: a program and its arguments, or sources and the compiler's flags, then `--`
/// and the arguments.
pub fn command(words: &[OsString], settings: &Settings) -> Result<Command> {
    let first = Path::new(words.first().context("no program is named")?);
    if !sources::is_source(first) {
        let mut command = Command::new(first);
        command.args(&words[1..]);
        return Ok(command);
    }
    let (words, arguments) =
        words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    let job = Job { words, sources: Sources::find(words)?, settings };
    let language = LANGUAGES.iter().find(|language| (language.claims)(&job));
    let language = language.with_context(|| {
        format!("{} is in no language that can be built for the simulator", first.display())
    })?;
    // The pool's threads have ended afterwards, as `child::run` requires.
    let pool = rayon::ThreadPoolBuilder::new().stack_size(256 << 20).num_threads(settings.jobs);
    let mut command =
        pool.build_scoped(|thread| thread.run(), |pool| pool.install(|| (language.build)(&job)))??;
    command.args(arguments.iter().skip(1));
    Ok(command)
}
