//! Sorts the user's compiler flags by how they can affect a precompiled header.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

pub struct Flag {
    /// The option, with its value if that is a word of its own.
    pub words: Vec<OsString>,
    pub effect: Effect,
}

#[derive(PartialEq, Eq)]
pub enum Effect {
    /// Defines or undefines this macro.
    Macro(String),
    /// Adds a folder to search for headers.
    Folder {
        path: PathBuf,
        is_system: bool,
    },
    /// Includes a file before the source.
    Include,
    Other,
}

pub fn parse(words: &[OsString]) -> Vec<Flag> {
    const WITH_VALUE: [&str; 10] = [
        "-D",
        "-U",
        "-I",
        "-iquote",
        "-isystem",
        "-idirafter",
        "-include",
        "--include=",
        "-imacros",
        "-Xclang",
    ];
    let (mut words, mut flags) = (words.iter(), Vec::new());
    while let Some(word) = words.next() {
        let mut flag = Flag { words: vec![word.clone()], effect: Effect::Other };
        let option =
            WITH_VALUE.iter().find(|option| word.as_bytes().starts_with(option.as_bytes()));
        if let Some(&option) = option {
            let mut value = &word.as_bytes()[option.len()..];
            if value.is_empty()
                && let Some(next) = words.next()
            {
                flag.words.push(next.clone());
                value = next.as_bytes();
            }
            let path = Path::new(std::ffi::OsStr::from_bytes(value)).to_owned();
            let name = value.split(|byte| b"=(".contains(byte)).next().unwrap_or_default();
            flag.effect = match option {
                "-D" | "-U" => Effect::Macro(String::from_utf8_lossy(name).into_owned()),
                "-include" | "--include=" | "-imacros" => Effect::Include,
                "-Xclang" => Effect::Other,
                _ => Effect::Folder { path, is_system: option == "-isystem" },
            };
        }
        flags.push(flag);
    }
    flags
}

pub fn folders(flags: &[Flag]) -> impl Iterator<Item = (&Path, bool)> {
    flags.iter().filter_map(|flag| match &flag.effect {
        Effect::Folder { path, is_system } => Some((path.as_path(), *is_system)),
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_forced_include_is_known() {
        let words = ["-include", "a.h", "-includeb.h", "--include=c.h"].map(OsString::from);
        let is_include = parse(&words).into_iter().map(|flag| flag.effect == Effect::Include);
        assert!(is_include.eq([true; 3]));
    }
}
