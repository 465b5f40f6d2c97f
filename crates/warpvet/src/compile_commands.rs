//! Reads the compilation database that CMake, Meson, Bazel and `bear` write.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::compiler_flags::{self, CompilerFlags};
use crate::error::Located;
use crate::files;

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    command: Option<String>,
    arguments: Option<Vec<String>>,
}

/// Each file in the database at `path`, with its flags or why they cannot be read.
pub fn read(path: &Path) -> Result<Vec<(PathBuf, Result<CompilerFlags>)>> {
    let path = if path.is_dir() { path.join("compile_commands.json") } else { path.into() };
    let entries: Vec<Entry> = serde_json::from_str(&files::read_text(&path)?).map_err(|error| {
        let message = format!("this is no compilation database: {error}");
        Located::new(&path, error.line(), error.column(), message)
    })?;
    let with_flags = |entry: Entry| {
        let folder = files::absolute(&path)?.with_file_name("").join(entry.directory);
        let file = files::absolute(&folder.join(entry.file))?;
        let words = entry.arguments.map(Ok).unwrap_or_else(|| {
            compiler_flags::split(&entry.command.context("it has no `command` or `arguments`")?)
        });
        let flags = (words.and_then(|words| CompilerFlags::from_build(words, &folder)))
            .with_context(|| format!("cannot read the command for {}", file.display()));
        Ok((file, flags))
    };
    entries.into_iter().map(with_flags).collect()
}
