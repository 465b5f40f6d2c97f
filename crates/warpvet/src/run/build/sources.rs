//! Finds the sources among a build's words, and what they include, which tells their language.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use regex::bytes::Regex;

use crate::compiler_flags::CompilerFlags;
use crate::files;

const EXTENSIONS: [&str; 5] = ["cu", "cpp", "cc", "cxx", "c"];

pub fn is_source(path: &Path) -> bool {
    !path.as_os_str().as_bytes().starts_with(b"-")
        && path.extension().is_some_and(|own| EXTENSIONS.iter().any(|known| own == *known))
}

pub struct Sources {
    /// At least one, as they were typed.
    pub paths: Vec<PathBuf>,
    /// The other words.
    pub flags: Vec<OsString>,
    /// What they include, themselves or through the user's own headers, whatever the `#if`s say.
    headers: BTreeSet<String>,
}

impl Sources {
    pub fn find(words: &[OsString], project: &CompilerFlags) -> Result<Sources> {
        let (mut paths, mut flags, mut folders) = (Vec::new(), Vec::new(), Vec::new());
        for (index, word) in words.iter().enumerate() {
            let before = words[..index].last().map_or(&[][..], |word| word.as_bytes());
            if is_source(word.as_ref()) && before != b"-include" {
                paths.push(PathBuf::from(word));
                continue;
            }
            let attached = word.as_bytes().strip_prefix(b"-I").map(OsStr::from_bytes);
            folders.extend(attached.or((before == b"-I").then_some(word)).map(Path::new));
            flags.push(word.clone());
        }
        folders.extend(project.clang.iter().filter_map(|it| it.strip_prefix("-I")).map(Path::new));
        let directive = Regex::new(r#"(?m-u)^(?:\xEF\xBB\xBF)?\s*#\s*include\s*[<"]([^>"\n]+)"#)?;
        let (mut headers, mut seen, mut pending) = (BTreeSet::new(), HashSet::new(), paths.clone());
        while let Some(path) = pending.pop() {
            for found in directive.captures_iter(&files::read(&path)?) {
                let places = path.parent().into_iter().chain(folders.iter().copied());
                let mut places = places.map(|folder| folder.join(OsStr::from_bytes(&found[1])));
                let own = places.find(|place| place.is_file()).map(|it| it.canonicalize());
                pending.extend(own.transpose()?.filter(|own| seen.insert(own.clone())));
                headers.insert(String::from_utf8_lossy(&found[1]).into_owned());
            }
        }
        Ok(Sources { paths, flags, headers })
    }

    /// Whether they include a header whose name, as it is written, starts in one of these ways.
    pub fn include(&self, starts: &[&str]) -> bool {
        self.headers.iter().any(|name| starts.iter().any(|start| name.starts_with(start)))
    }

    pub fn uses_cuda(&self) -> bool {
        let is_forced = |flag: &OsString| ["cu", "-xcu", "-x=cu"].iter().any(|own| flag == own);
        self.paths.iter().any(|path| path.extension().is_some_and(|own| own == "cu"))
            || self.flags.iter().any(is_forced)
            || self.include(&["cuda"])
    }
}
