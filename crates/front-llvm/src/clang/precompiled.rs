//! A cache of precompiled headers: CUDA's own, and the heavy ones that a file starts with.
//!
//! An entry is built with as few of the user's flags as can matter to it, so that files with
//! different `-D` and `-I` share it. A macro matters if some header tests it, and a folder if it
//! holds something that some header includes. Clang itself notices a header that has changed.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::flags::{self, Effect, Flag};
use super::scan::{self, Leading};
use super::{Compiler, Language, OWN_HEADERS};

/// How many entries are kept. Each takes 10 to 50 MB.
const MAX_ENTRIES: usize = 24;

pub struct Precompiled {
    folder: PathBuf,
    /// The macros that its headers test and the names that they include, one to a line.
    words: String,
}

impl Precompiled {
    pub fn path(&self) -> PathBuf {
        self.folder.join("header.pch")
    }

    /// Has it built again next time.
    pub fn discard(&self) {
        let _ = fs::remove_file(self.folder.join("words"));
    }

    fn tests(&self, name: &str) -> bool {
        self.words.lines().any(|word| word == name)
    }

    fn is_affected_by(&self, flag: &Flag) -> bool {
        match &flag.effect {
            Effect::Macro(name) => name.starts_with('_') || self.tests(name),
            Effect::Folder { path, .. } => {
                let entries = fs::read_dir(path).into_iter().flatten().flatten();
                let names: BTreeSet<_> = entries.map(|entry| entry.file_name()).collect();
                self.words.lines().any(|word| names.contains(std::ffi::OsStr::new(word)))
            }
            Effect::Include | Effect::Other => false,
        }
    }
}

/// Whether a header takes long enough to parse that it is worth an entry.
fn is_heavy(header: &str) -> bool {
    match header.strip_suffix(".h") {
        Some("cuda" | "cuda_runtime" | "cuda_runtime_api" | "cuda_profiler_api") => false,
        Some(name) => {
            let starts = ["cu", "cooperative", "mma", "thrust"].into_iter();
            starts.chain(super::torch::NAMESPACES).any(|start| name.starts_with(start))
        }
        None => {
            !header.starts_with('c')
                || header.contains('/')
                || ["chrono", "complex"].contains(&header)
        }
    }
}

impl Compiler {
    /// SYCL's header dwarfs all others, so one entry serves every file.
    fn is_heavy(&self, header: &str) -> bool {
        match self.language {
            Language::Sycl => header.ends_with("/sycl.hpp"),
            _ => is_heavy(header),
        }
    }

    /// The entry that holds `prelude` and the heavy headers that `source` starts with. Compiling
    /// works without one, so failures are not reported.
    pub(super) fn precompiled(
        &self,
        prelude: &str,
        path: &Path,
        source: &[u8],
    ) -> Option<Precompiled> {
        let mut leading = scan::leading_directives(path, source);
        let is_users = |item: &Leading| {
            let mut folders = flags::folders(&self.user_flags);
            matches!(item, Leading::Header(name) if folders.any(|(folder, _)| folder.join(name).exists()))
        };
        let has_forced = self.user_flags.iter().any(|flag| flag.effect == Effect::Include);
        let end = leading.iter().position(|item| has_forced || is_users(item));
        leading.truncate(end.unwrap_or(leading.len()));
        loop {
            let heavy = |item: &Leading| match item {
                Leading::Header(name) if self.is_heavy(name) => {
                    Some(format!("#include <{name}>\n"))
                }
                _ => None,
            };
            leading.truncate(
                leading.iter().rposition(|item| heavy(item).is_some()).map_or(0, |last| last + 1),
            );
            let entry = self.shared_entry(
                &leading
                    .iter()
                    .filter_map(heavy)
                    .fold(prelude.to_owned(), |text, line| text + &line),
            )?;
            // A macro that the headers test must come before them, so they must wait for it.
            let is_tested =
                |item: &Leading| matches!(item, Leading::Macro(name) if entry.tests(name));
            match leading.iter().position(is_tested) {
                Some(first) => leading.truncate(first),
                None => return Some(entry),
            }
        }
    }

    /// The entry for `header`, with only the flags that affect it.
    fn shared_entry(&self, header: &str) -> Option<Precompiled> {
        let mut used: Vec<bool> =
            self.user_flags.iter().map(|flag| flag.effect == Effect::Other).collect();
        loop {
            let flags = self.user_flags.iter().zip(&used).filter(|(_, used)| **used);
            let entry =
                self.entry(header, &flags.map(|(flag, _)| flag).collect::<Vec<_>>()).ok()?;
            let before = used.clone();
            for (flag, used) in self.user_flags.iter().zip(&mut used) {
                *used = *used || entry.is_affected_by(flag);
            }
            if used == before {
                return Some(entry);
            }
        }
    }

    fn entry(&self, header: &str, flags: &[&Flag]) -> io::Result<Precompiled> {
        let mut command = self.command(&[], flags.iter().copied());
        let program = fs::metadata(command.get_program())?;
        let has_folder = flags.iter().any(|flag| matches!(flag.effect, Effect::Folder { .. }));
        let key = (
            (&command, program.len(), program.modified()?, header),
            has_folder.then(std::env::current_dir).transpose()?,
            ["CPATH", "CPLUS_INCLUDE_PATH"].map(std::env::var_os),
        );
        let folder = self.cache.join(&blake3::hash(format!("{key:?}").as_bytes()).to_hex()[..32]);
        fs::create_dir_all(&folder)?;
        let lock = File::create(folder.join("lock"))?;
        lock.lock()?;
        lock.set_modified(SystemTime::now())?;
        let (words_path, source) = (folder.join("words"), folder.join(OWN_HEADERS[0]));
        // The list ends with a blank line, which shows that the entry is complete.
        if let Some(words) =
            fs::read_to_string(&words_path).ok().filter(|words| words.ends_with("\n\n"))
        {
            return Ok(Precompiled { folder, words });
        }
        evict(&self.cache);
        fs::write(&source, header)?;
        let mut entry = Precompiled { folder, words: String::new() };
        let output = (command.args([
            "-S",
            "-Xclang",
            "-emit-pch",
            "-fpch-instantiate-templates",
            "-H",
            "-o",
        ]))
        .arg(entry.path())
        .arg(&source)
        .output()?;
        if !output.status.success() {
            let _ = fs::remove_dir_all(&entry.folder);
            return Err(io::Error::other("the headers do not compile"));
        }
        let included = String::from_utf8_lossy(&output.stderr);
        let included =
            included.lines().filter_map(|line| line.trim_start_matches('.').strip_prefix(' '));
        let mut words = BTreeSet::new();
        for path in included.map(Path::new).chain([source.as_path()]).collect::<BTreeSet<_>>() {
            scan::directive_words(&fs::read(path)?, &mut words);
        }
        entry.words = words.into_iter().map(|word| word + "\n").chain(["\n".to_owned()]).collect();
        fs::write(words_path, &entry.words)?;
        Ok(entry)
    }
}

/// Removes the entries that were used longest ago.
fn evict(cache: &Path) {
    let last_used =
        |folder: &Path| fs::metadata(folder.join("lock")).and_then(|lock| lock.modified()).ok();
    let mut entries: Vec<PathBuf> =
        fs::read_dir(cache).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    entries.sort_by_cached_key(|folder| std::cmp::Reverse(last_used(folder)));
    for folder in entries.iter().skip(MAX_ENTRIES) {
        let _ = fs::remove_dir_all(folder);
    }
}
