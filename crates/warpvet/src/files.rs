//! Reading and replacing files, with errors that name them.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use crate::error::Located;

/// `path` from the root, with `..` resolved as the file system would.
pub fn absolute(path: &Path) -> Result<PathBuf> {
    let has_parent_step = path.components().any(|step| step == Component::ParentDir);
    let resolved = has_parent_step.then(|| path.canonicalize().ok()).flatten();
    let absolute = resolved.map_or_else(|| std::path::absolute(path), Ok);
    absolute.with_context(|| format!("cannot use the path `{}`", path.display()))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// UTF-8, or what a byte order mark says. Other bytes, which only comments hold in practice, become
/// U+FFFD.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read(path)?).0.into_owned())
}

/// Parses `text`, which is that of `path`.
pub fn parse_toml<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Located> {
    toml::from_str(text).map_err(|error| {
        Located::at_offset(path, text, error.span().map_or(0, |span| span.start), error.message())
    })
}

/// Writes `contents` so that no reader sees a part of them. Links and permissions stay.
pub fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    let replace = || -> io::Result<()> {
        let existing = fs::metadata(path).ok();
        // A pipe or a device, such as /dev/stdout, cannot be renamed over.
        if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
            return fs::write(path, contents);
        }
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = target.parent().unwrap_or(&target);
        fs::create_dir_all(folder)?;
        crate::interrupt::unbroken(|| {
            let mut scratch = tempfile::Builder::new()
                .permissions(fs::Permissions::from_mode(0o666))
                .tempfile_in(folder)?;
            if let Some(metadata) = existing {
                scratch.as_file().set_permissions(metadata.permissions())?;
            }
            scratch.write_all(contents)?;
            scratch.persist(&target)?;
            Ok(())
        })
    };
    replace().with_context(|| format!("cannot write {}", path.display()))
}

/// Text as a part of a file's name.
pub fn plain_name(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._".contains(c);
    text.chars().take(80).map(|c| if is_plain(c) { c } else { '_' }).collect()
}
